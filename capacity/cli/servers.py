"""One process each. `up` runs them all on one machine."""

import signal
import socket
import threading
import warnings
from typing import Any

import click

from capacity.cli.environment import apply_flags, choose_clusters, host_option, port_option, start_django
from capacity.config import config
from capacity.errors import HeadroomError


@click.command()
@host_option
@port_option
def web(**flags: str | None) -> None:
    """Serve the dashboard and the API."""
    apply_flags(**flags)
    require_free_port(config().host, config().port)
    choose_clusters()
    from gunicorn.app.base import BaseApplication

    class Server(BaseApplication):
        def load_config(self) -> None:
            options = {
                "bind": address(config().host, config().port),
                "worker_class": "gthread",
                "threads": 8,
                "graceful_timeout": 2,
                "loglevel": "warning",
                "control_socket_disable": True,
            }
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            from capacity.site.wsgi import application

            return application

    Server().run()


@click.command()
def watch() -> None:
    """Keep the mirror of each cluster current."""
    choose_clusters()
    start_django()
    from capacity.services.watching import watch_clusters
    from capacity.store.clusters import register_clusters

    _require_redis()
    watch_clusters(register_clusters(config().context), stop_on_signals())


@click.command()
def worker() -> None:
    """Run Celery's tasks."""
    _celery("worker", "--without-gossip", "--without-mingle", "--without-heartbeat")


@click.command()
def beat() -> None:
    """Ask for the periodic tasks."""
    _celery("beat")


COMMANDS = (web, watch, worker, beat)


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def require_free_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise HeadroomError(
            f"cannot listen on {address(host, port)} ({cause}): choose another with --port or --host"
        ) from error


def stop_on_signals() -> threading.Event:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def _require_redis() -> None:
    if not config().redis_url:
        raise HeadroomError("HEADROOM_REDIS_URL is not set: set it to a URL such as redis://host:6379/0")


def _celery(*arguments: str) -> None:
    _require_redis()
    choose_clusters()
    start_django()
    from celery.exceptions import SecurityWarning
    from celery.signals import setup_logging

    from capacity.site.celery import app

    setup_logging.connect(lambda **_: None, weak=False)  # Django's settings have done it.
    warnings.simplefilter("ignore", SecurityWarning)  # It is about pickle, and only JSON is accepted.
    app.start(["--quiet", *arguments])
