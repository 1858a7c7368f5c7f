"""What the commands share. Flags become `HEADROOM_*` variables, which its children read too."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import click

from capacity.config import config, parse_setting, variable
from capacity.errors import HeadroomError

data_dir_option = click.option(
    "--data-dir", metavar="FOLDER", help="Where the database and the secret key are kept."
)
port_option = click.option("--port", metavar="N", help="The dashboard's port.  [default: 8000]")
host_option = click.option(
    "--host", metavar="ADDRESS", help="The address to listen on.  [default: 127.0.0.1]"
)
kubeconfig_option = click.option(
    "--kubeconfig", metavar="FILE", help="The kubeconfig.  [default: as for kubectl]"
)
context_option = click.option(
    "--context",
    multiple=True,
    metavar="NAME",
    help="A kubectl context. Repeat it for more clusters.  [default: the current one]",
)
allow_option = click.option(
    "--allow",
    metavar="PERMISSIONS",
    help="What Headroom may write, separated by commas: author, reconcile, inject, boost, scale and resize. "
    "`all` grants every one but resize.  [default: none]",
)


def apply_flags(**flags: object) -> None:
    for name, value in flags.items():
        if value is None or value == ():
            continue
        text = ",".join(value) if isinstance(value, tuple) else str(value)
        if text.strip():
            parse_setting(name, text.strip(), f"--{name.replace('_', '-')}")
        os.environ[variable(name)] = text
    config.cache_clear()
    config()


def choose_mode(production: bool, serves_pages: bool = False) -> None:
    """Pin the mode, for the command's children too. `production` is the command's default."""
    from capacity.site.production import require_hosts, secret_key

    apply_flags(production=os.environ.get(variable("production"), "").strip() or production)
    if config().production:
        secret_key(config())
        if serves_pages:
            require_hosts(config())


def choose_clusters() -> None:
    """Pin the contexts, so that a later `kubectl config use-context` moves nothing."""
    from capacity.kube.kubeconfig import chosen_contexts

    apply_flags(context=chosen_contexts())


def start_django() -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "capacity.site.settings"
    django.setup()


def migrate() -> None:
    from django.core.management import call_command

    with explaining_database_errors():
        call_command("migrate", verbosity=0, skip_checks=True)


@contextmanager
def explaining_database_errors() -> Iterator[None]:
    from django.db import Error

    try:
        yield
    except Error as error:
        cause = " ".join(str(error).split())
        raise HeadroomError(
            f"the database cannot be used ({cause}): check it, or restore a backup"
        ) from error


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def require_free_port(host: str, port: int, flag: str = "--port or --host") -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise HeadroomError(
            f"cannot listen on {address(host, port)} ({cause}): choose another with {flag}"
        ) from error


def require_metrics_port() -> None:
    if config().metrics_port == config().port:
        raise HeadroomError("HEADROOM_METRICS_PORT is the dashboard's port: set it to another")
    if config().metrics_port:
        require_free_port(config().host, config().metrics_port, "HEADROOM_METRICS_PORT")
