"""Headroom's settings, from `HEADROOM_*` variables. docs/settings.md describes each one."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import platformdirs

from capacity.domain.boost import options
from capacity.domain.boost.record import LONGEST_SECONDS, Booster
from capacity.domain.grants import Grant, parse_grants
from capacity.domain.history.idle import Prices
from capacity.domain.names import NAMESPACE_NAME
from capacity.domain.placeholders import caps
from capacity.domain.quantity import parse_milli
from capacity.domain.requests import Amounts
from capacity.errors import HeadroomError

T = TypeVar("T")

_PREFIX = "HEADROOM_"
_HOST = r"(?i)[a-z0-9.*-]+|\[[0-9a-f:.]+\]"  # Django matches no other, and would refuse every request.


class Power(StrEnum):
    AUTHOR = "author"
    RECONCILE = "reconcile"
    INJECT = "inject"
    BOOST = "boost"
    SCALE = "scale"


def _setting(default: T, parse: Callable[[str], T], expected: str, secret: bool = False) -> T:
    return field(
        default_factory=lambda: default, repr=not secret, metadata={"parse": parse, "expected": expected}
    )


def _text(default: str = "", secret: bool = False) -> str:
    return _setting(default, str, "text", secret)


def _split(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def _names() -> tuple[str, ...]:
    return _setting((), _split, "names separated by commas")


def _matching(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text):
        raise ValueError(text)
    return text


def _all_matching(pattern: str, expected: str) -> tuple[str, ...]:
    return _setting((), lambda text: tuple(_matching(pattern, each) for each in _split(text)), expected)


def _namespace(default: str = "") -> str:
    return _setting(default, lambda text: _matching(NAMESPACE_NAME.pattern, text), "the name of a namespace")


def _number(default: int, least: int = 0, most: int = 2**31 - 1) -> int:
    def parse(text: str) -> int:
        if not least <= int(text) <= most:
            raise ValueError(text)
        return int(text)

    return _setting(default, parse, f"a whole number from {least} to {most}")


def _price() -> float | None:
    def parse(text: str) -> float | None:
        return float(_matching(r"[0-9]{1,9}(\.[0-9]+)?|\.[0-9]+", text))

    return _setting(None, parse, "a price such as 0.035, with a point and no currency")


def _choice(default: str, *others: str) -> str:
    choices = {choice.lower(): choice for choice in (default, *others)}
    return _setting(default, lambda text: choices[text.lower()], "one of " + ", ".join(choices.values()))


def _url(expected: str, *schemes: str, path: str = ".*") -> str:
    def parse(text: str) -> str:
        _matching(path, urlsplit(text).path)
        if not text.startswith(tuple(f"{scheme}://" for scheme in schemes)):
            raise ValueError(text)
        if urlsplit(text).port == 0 or not (urlsplit(text).hostname or urlsplit(text).path):
            raise ValueError(text)
        return text

    return _setting("", parse, f"a URL such as {expected}", secret=True)


def _database_url(text: str) -> str:
    url = urlsplit(text)
    # An unescaped password spills into the later parts, which error messages quote.
    is_whole = url.port != 0 and url.path.strip("/") and "@" not in url.path + url.query + url.fragment
    if url.scheme not in ("postgres", "postgresql") or not is_whole:
        raise ValueError(text)
    return text


def _cap(default: str) -> Amounts:
    expected = "amounts such as pods=50,cpu=20,memory=64Gi"
    return _setting(caps.parse_cap(default), lambda text: caps.parse_cap(default, text), expected)


def _folder(default: Path) -> Path:
    return _setting(default, lambda text: Path(text).expanduser().absolute(), "a folder")


def _switch() -> bool:
    meanings = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
        ("false", "no", "off", "0"), False
    )
    return _setting(False, lambda text: meanings[text.lower()], "true or false")


def _millicores(text: str) -> int:
    if not 0 <= parse_milli(text) <= 10**9:
        raise ValueError(text)
    return parse_milli(text)


def _boosters(text: str) -> tuple[str, ...] | None:
    if text.lower() in ("auto", "none"):
        return None if text.lower() == "auto" else ()
    known = {each.value: each.value for each in (Booster.VPA, Booster.STARTUP_CPU_BOOST)}
    return tuple(known[name] for name in _split(text.lower()))


def _powers(text: str) -> frozenset[Power]:
    named = _split(text.lower())
    powers = frozenset(Power(name) for name in named if name != "all")
    return frozenset(Power) if "all" in named else powers


@dataclass(frozen=True)
class Config:
    allow: frozenset[Power] = _setting(
        frozenset(), _powers, f"all, or some of {', '.join(Power)}, separated by commas"
    )
    kubeconfig: str = _text()
    context: tuple[str, ...] = _names()
    data_dir: Path = _folder(platformdirs.user_data_path("headroom"))
    host: str = _text("127.0.0.1")
    port: int = _number(8000, 1, 65535)
    allowed_hosts: tuple[str, ...] = _all_matching(
        _HOST, "host names without a scheme or a port, such as headroom.example.com,[::1]"
    )
    secret_key: str = _text(secret=True)
    database_url: str = _setting(
        "",
        _database_url,
        "a URL such as postgres://user:password@host:5432/name, with special characters percent-encoded",
        secret=True,
    )
    production: bool = _switch()
    plain_http: bool = _switch()
    proxy_count: int = _number(0, 0, 10)
    requests_per_minute: int = _number(3000, 1, 100_000)
    oidc_issuer: str = _url("https://login.example.com", "https", "http")
    oidc_client_id: str = _text()
    oidc_client_secret: str = _text(secret=True)
    oidc_scopes: str = _text("openid profile email")
    oidc_groups_claim: str = _text("groups")
    oidc_groups: tuple[Grant, ...] = _setting(
        (), parse_grants, 'JSON such as [{"group": "shop", "role": "editor", "namespaces": ["shop"]}]'
    )
    redis_url: str = _url("redis://host:6379/0", "redis", "rediss", path="(/[0-9]*)?")
    log_level: str = _choice("INFO", "DEBUG", "WARNING", "ERROR")
    log_format: str = _choice("text", "json")
    metrics_port: int = _number(0, 0, 65535)
    history_days: int = _number(90, 1, 36500)
    full_detail_days: int = _number(30, 1, 36500)
    change_log_days: int = _number(400, 1, 36500)
    resync_seconds: int = _number(600, 10)
    take_over_from: tuple[str, ...] = _names()
    inject_namespaces: tuple[str, ...] = _all_matching(
        NAMESPACE_NAME.pattern, "namespaces separated by commas"
    )
    inject_namespace_cap: Amounts = _cap(caps.NAMESPACE_CAP)
    inject_cluster_cap: Amounts = _cap(caps.CLUSTER_CAP)
    pause_image: str = _text(caps.InjectionPolicy.image)
    namespace: str = _namespace()
    autoscaler_namespace: str = _namespace("kube-system")
    webhook_url: str = _url("https://host:8443", "https")
    webhook_host: str = _text("127.0.0.1")
    webhook_port: int = _number(8443, 1, 65535)
    webhook_cert_dir: Path = _folder(Path("/etc/headroom/tls"))
    max_allowed_cpu_boost: int = _setting(0, _millicores, "a CPU quantity such as 4 or 2500m")
    boost_paused: bool = _switch()
    boost_when_short: str = _choice(*options.WHEN_SHORT)
    boost_with_autoscaler: str = _choice(*options.WITH_AUTOSCALER)
    boost_cpu_limit: str = _choice(*options.CPU_LIMIT)
    boost_buffers: tuple[str, ...] = _names()
    boost_deadline_seconds: int = _number(600, 1, LONGEST_SECONDS)
    other_boosters: tuple[str, ...] | None = _setting(
        None, _boosters, "auto, none, or some of vpa and startup-cpu-boost, separated by commas"
    )
    trim_other_boosts: bool = _switch()
    scale_down_hold_seconds: int = _number(60)
    core_hour_price: float | None = _price()
    gib_hour_price: float | None = _price()
    currency: str = _setting(
        "", lambda text: _matching("[A-Za-z]{3}", text).upper(), "a code of three letters, such as USD"
    )
    demo: bool = _switch()

    @property
    def prices(self) -> Prices | None:
        if self.core_hour_price is None and self.gib_hour_price is None:
            return None
        return Prices(self.currency, self.core_hour_price, self.gib_hour_price)

    @property
    def boosting(self) -> options.BoostSettings:
        defaults = options.Options(
            self.boost_when_short,
            self.boost_with_autoscaler,
            self.boost_cpu_limit,
            self.boost_buffers,
            self.boost_deadline_seconds,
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
    """Only near misses: Kubernetes and Compose set variables of their own that start the same way."""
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
            try:
                values[setting.name] = setting.metadata["parse"](text)
            except (ValueError, KeyError) as error:
                shown = f"is {text!r}" if setting.repr else "is not valid"
                expected = setting.metadata["expected"]
                raise HeadroomError(f"{variable(setting.name)} {shown}: set it to {expected}") from error
    settings = Config(**values)
    if settings.prices and not settings.currency:
        raise HeadroomError(
            f"a price is set without its currency: set {variable('currency')}, such as to USD"
        )
    return settings


def _require_whole_oidc(settings: Config) -> None:
    parts = ("oidc_issuer", "oidc_client_id", "oidc_client_secret", "oidc_groups")
    missing = [variable(name) for name in parts if not getattr(settings, name)]
    if 0 < len(missing) < len(parts):
        raise HeadroomError(f"single sign-on is set up only in part: set {' and '.join(missing)} too")


@cache
def config() -> Config:
    settings = load(os.environ)
    _require_whole_oidc(settings)
    return settings
