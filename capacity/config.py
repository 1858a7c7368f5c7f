"""Headroom's settings, from `HEADROOM_*` variables. docs/settings.md describes each one."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import platformdirs

from capacity import config_fields as expect
from capacity.domain.boosts import options
from capacity.domain.buffers.placeholders import caps
from capacity.domain.cluster.machines import Catalogue, Price
from capacity.domain.cost.idle import Prices
from capacity.domain.installation.grants import Grant, parse_grants
from capacity.domain.names import NAMESPACE_NAME
from capacity.domain.objects.boost_record import LONGEST_SECONDS, Booster
from capacity.domain.objects.quantity import parse_milli
from capacity.domain.objects.requests import Amounts
from capacity.errors import HeadroomError
from capacity.plan.machine_types import load_catalogue

_PREFIX = "HEADROOM_"
_HOST = r"(?i)[a-z0-9.*-]+|\[[0-9a-f:.]+\]"  # Django matches no other, and would refuse every request.


class Power(StrEnum):
    AUTHOR = "author"
    RECONCILE = "reconcile"
    INJECT = "inject"
    BOOST = "boost"
    SCALE = "scale"
    RESIZE = "resize"  # It changes what owners wrote, so `all` leaves it out.


def _database_url(text: str) -> str:
    url = urlsplit(text)
    # An unescaped password spills into the later parts, which error messages quote.
    is_whole = url.port != 0 and url.path.strip("/") and "@" not in url.path + url.query + url.fragment
    if url.scheme not in ("postgres", "postgresql") or not is_whole:
        raise ValueError(text)
    return text


def _millicores(text: str) -> int:
    if not 0 <= parse_milli(text) <= 10**9:
        raise ValueError(text)
    return parse_milli(text)


def _boosters(text: str) -> tuple[str, ...] | None:
    if text.lower() in ("auto", "none"):
        return None if text.lower() == "auto" else ()
    known = {each.value: each.value for each in (Booster.VPA, Booster.STARTUP_CPU_BOOST)}
    return tuple(known[name] for name in expect.split(text.lower()))


def _powers(text: str) -> frozenset[Power]:
    named = expect.split(text.lower())
    powers = frozenset(Power(name) for name in named if name != "all")
    return powers | {*Power} - {Power.RESIZE} if "all" in named else powers


@dataclass(frozen=True)
class Config:
    allow: frozenset[Power] = expect.custom(
        frozenset(), _powers, f"all, or some of {', '.join(Power)}, separated by commas"
    )
    kubeconfig: str = expect.any_text()
    context: tuple[str, ...] = expect.names()
    data_dir: Path = expect.folder(platformdirs.user_data_path("headroom"))
    host: str = expect.any_text("127.0.0.1")
    port: int = expect.number(8000, 1, 65535)
    allowed_hosts: tuple[str, ...] = expect.all_matching(
        _HOST, "host names without a scheme or a port, such as headroom.example.com,[::1]"
    )
    secret_key: str = expect.any_text(secret=True)
    database_url: str = expect.custom(
        "",
        _database_url,
        "a URL such as postgres://user:password@host:5432/name, with special characters percent-encoded",
        secret=True,
    )
    production: bool = expect.switch()
    plain_http: bool = expect.switch()
    proxy_count: int = expect.number(0, 0, 10)
    requests_per_minute: int = expect.number(3000, 1, 100_000)
    oidc_issuer: str = expect.url("https://login.example.com", "https", "http")
    oidc_client_id: str = expect.any_text()
    oidc_client_secret: str = expect.any_text(secret=True)
    oidc_scopes: str = expect.any_text("openid profile email")
    oidc_groups_claim: str = expect.any_text("groups")
    oidc_groups: tuple[Grant, ...] = expect.custom(
        (), parse_grants, 'JSON such as [{"group": "shop", "role": "editor", "namespaces": ["shop"]}]'
    )
    redis_url: str = expect.url("redis://host:6379/0", "redis", "rediss", path="(/[0-9]*)?")
    log_level: str = expect.choice("INFO", "DEBUG", "WARNING", "ERROR")
    log_format: str = expect.choice("text", "json")
    metrics_port: int = expect.number(0, 0, 65535)
    metrics_open: bool = expect.switch(True)
    metrics_token: str = expect.any_text(secret=True)
    history_days: int = expect.number(90, 1, 36500)
    full_detail_days: int = expect.number(30, 1, 36500)
    change_log_days: int = expect.number(400, 1, 36500)
    resync_seconds: int = expect.number(600, 10)
    poll_seconds: int = expect.number(15, 1, 20)
    take_over_from: tuple[str, ...] = expect.names()
    inject_namespaces: tuple[str, ...] = expect.all_matching(
        NAMESPACE_NAME.pattern, "namespaces separated by commas"
    )
    inject_namespace_cap: Amounts = expect.cap(caps.NAMESPACE_CAP)
    inject_cluster_cap: Amounts = expect.cap(caps.CLUSTER_CAP)
    pause_image: str = expect.any_text(caps.InjectionPolicy.image)
    namespace: str = expect.namespace()
    process: str = expect.choice("all", "web", "watch", "worker", "beat", "webhook")
    autoscaler_namespace: str = expect.namespace("kube-system")
    webhook_url: str = expect.url("https://host:8443", "https")
    webhook_host: str = expect.any_text("127.0.0.1")
    webhook_port: int = expect.number(8443, 1, 65535)
    webhook_cert_dir: Path = expect.folder(Path("/etc/headroom/tls"))
    max_allowed_cpu_boost: int = expect.custom(0, _millicores, "a CPU quantity such as 4 or 2500m")
    boost_paused: bool = expect.switch()
    boost_when_short: str = expect.choice(*options.WHEN_SHORT)
    boost_with_autoscaler: str = expect.choice(*options.WITH_AUTOSCALER)
    boost_cpu_limit: str = expect.choice(*options.CPU_LIMIT)
    boost_buffers: tuple[str, ...] = expect.names()
    boost_deadline_seconds: int = expect.number(600, 1, LONGEST_SECONDS)
    boost_on_restart: str = expect.choice(*options.ON_RESTART)
    other_boosters: tuple[str, ...] | None = expect.custom(
        None, _boosters, "auto, none, or some of vpa and startup-cpu-boost, separated by commas"
    )
    trim_other_boosts: bool = expect.switch()
    scale_down_hold_seconds: int = expect.number(60)
    sizing_minute_seconds: int = expect.number(60, 1, 60)
    core_hour_price: float | None = expect.price()
    gib_hour_price: float | None = expect.price()
    machine_types: str = expect.any_text()
    currency: str = expect.custom(
        "", lambda text: expect.matching("[A-Za-z]{3}", text).upper(), "a code of three letters, such as USD"
    )
    demo: bool = expect.switch()

    @cached_property
    def catalogue(self) -> Catalogue:
        return load_catalogue(self.machine_types) if self.machine_types else {}

    @property
    def prices(self) -> Prices | None:
        by_type = any(price != Price() for each in self.catalogue.values() for price in each.prices.values())
        if self.core_hour_price is None and self.gib_hour_price is None and not by_type:
            return None
        return Prices(self.currency, self.core_hour_price, self.gib_hour_price, self.catalogue)

    @property
    def boosting(self) -> options.BoostSettings:
        defaults = options.Options(
            self.boost_when_short,
            self.boost_with_autoscaler,
            self.boost_cpu_limit,
            self.boost_buffers,
            self.boost_deadline_seconds,
            self.boost_on_restart,
        )
        return options.BoostSettings(
            defaults,
            self.max_allowed_cpu_boost,
            self.boost_paused,
            self.other_boosters,
            self.trim_other_boosts,
        )

    @property
    def injection(self) -> caps.InjectionPolicy | None:
        if Power.INJECT not in self.allow:
            return None
        return caps.InjectionPolicy(
            self.pause_image, self.inject_namespaces, self.inject_namespace_cap, self.inject_cluster_cap
        )


def variable(name: str) -> str:
    return _PREFIX + name.upper()


def _refuse_misspellings(environment: Mapping[str, str]) -> None:
    """Refuse variables that nearly match a setting. Kubernetes and Compose set others with our prefix."""
    known = [*(each.name for each in fields(Config)), "cache_dir"]
    for name in environment:
        if name.startswith(_PREFIX):
            meant = get_close_matches(name.removeprefix(_PREFIX).lower(), known, n=1, cutoff=0.85)
            if meant and variable(meant[0]) != name:
                raise HeadroomError(
                    f"{name} is not a setting: rename it to {variable(meant[0])}, or unset it"
                )


def load(environment: Mapping[str, str]) -> Config:
    _refuse_misspellings(environment)
    values: dict[str, Any] = {}
    for setting in fields(Config):
        if text := environment.get(variable(setting.name), "").strip():
            values[setting.name] = parse_setting(setting.name, text, variable(setting.name))
    settings = Config(**values)
    if (settings.core_hour_price, settings.gib_hour_price) != (None, None) and not settings.currency:
        raise HeadroomError(
            f"a price is set without its currency: set {variable('currency')}, such as to USD"
        )
    return settings


def parse_setting(name: str, text: str, given_as: str) -> Any:
    """Read one setting. A refusal names the variable or the flag that it was `given_as`."""
    setting = next(each for each in fields(Config) if each.name == name)
    try:
        return setting.metadata["parse"](text)
    except (ValueError, KeyError) as error:
        shown = f"is {text!r}" if setting.repr else "is not valid"
        raise HeadroomError(f"{given_as} {shown}: set it to {setting.metadata['expected']}") from error


def _require_whole_oidc(settings: Config) -> None:
    parts = ("oidc_issuer", "oidc_client_id", "oidc_client_secret", "oidc_groups")
    missing = [variable(name) for name in parts if not getattr(settings, name)]
    if 0 < len(missing) < len(parts):
        raise HeadroomError(f"single sign-on is set up only in part: set {' and '.join(missing)} too")


@cache
def config() -> Config:
    settings = load(os.environ)
    _require_whole_oidc(settings)
    _ = settings.catalogue  # A bad row stops the start, and not a later job.
    return settings
