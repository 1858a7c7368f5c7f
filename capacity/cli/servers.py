"""One process each. `up` runs them all on one machine."""

import signal
import sys
import threading
import warnings
from importlib import import_module

from capacity.cli.environment import (
    address,
    apply_flags,
    choose_clusters,
    choose_mode,
    host_option,
    port_option,
    require_free_port,
    require_metrics_port,
    start_django,
)
from capacity.cli.group import headroom
from capacity.config import Power, config
from capacity.errors import HeadroomError


@headroom.command()
@host_option
@port_option
def web(**flags: str | None) -> None:
    """Serve the dashboard and the API."""
    apply_flags(**flags)
    choose_mode(production=True, serves_pages=True)
    require_free_port(config().host, config().port)
    require_metrics_port()
    choose_clusters()
    from capacity.cli.gunicorn_server import Server

    bind = [address(config().host, port) for port in (config().port, config().metrics_port) if port]
    Server(
        lambda: import_module("capacity.site.wsgi").application,
        bind=bind,
        threads=18,  # What-ifs and previews may keep twelve waiting for a worker.
        keepalive=620,  # A load balancer must be first to close an idle connection, and waits up to 600 s.
    ).run()


@headroom.command()
def webhook() -> None:
    """Serve the admission webhook that boosts pods."""
    settings = config()
    files = {
        "certfile": settings.webhook_cert_dir / "tls.crt",
        "keyfile": settings.webhook_cert_dir / "tls.key",
    }
    if Power.BOOST not in settings.allow:
        raise HeadroomError("the webhook needs the boost permission: add it to HEADROOM_ALLOW")
    if not all(path.is_file() for path in files.values()):
        raise HeadroomError(
            f"{settings.webhook_cert_dir} lacks tls.crt or tls.key: set HEADROOM_WEBHOOK_CERT_DIR"
        )
    _require_redis()
    require_free_port(settings.webhook_host, settings.webhook_port, "HEADROOM_WEBHOOK_PORT")
    choose_clusters()
    _configure_logging()
    from capacity.cli.gunicorn_server import Server
    from capacity.webhook.app import Webhook

    Server(
        lambda: Webhook(config().context),
        bind=address(settings.webhook_host, settings.webhook_port),
        threads=32,
        keepalive=120,  # Longer than the API server keeps an idle connection, so it never finds one closed.
        **{name: str(path) for name, path in files.items()},
    ).run()


@headroom.command()
def watch() -> None:
    """Watch each cluster, and keep Headroom's copy of it current."""
    choose_mode(production=True)
    choose_clusters()
    start_django()
    from capacity.mirror.clusters import register_clusters
    from capacity.mirror.watcher import watch_clusters
    from capacity.store.connections import once_database_answers

    _require_redis()
    clusters = once_database_answers(lambda: register_clusters(config().context))
    watch_clusters(clusters, _stop_on_signals())


@headroom.command()
def worker() -> None:
    """Run the jobs that size buffers, end boosts and check HPAs."""
    choose_mode(production=True)
    _require_redis()
    choose_clusters()
    start_django()
    from celery.exceptions import SecurityWarning
    from celery.signals import setup_logging

    from capacity.site.celery import app

    setup_logging.connect(lambda **_: None, weak=False)  # Django's settings have done it.
    warnings.simplefilter("ignore", SecurityWarning)  # It is about pickle, and only JSON is accepted.
    # Celery's own command line would load a shell and a highlighter, which take 8 MB.
    running = app.Worker(quiet=True, without_gossip=True, without_mingle=True, without_heartbeat=True)
    running.start()
    sys.exit(running.exitcode)


@headroom.command()
def beat() -> None:
    """Start the workers' periodic jobs."""
    _require_redis()
    _configure_logging()
    from celery.beat import Service

    from capacity.engine.jobs import Scheduler
    from capacity.site.celery import app

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Celery's own command would load Django and every task, and beat sends only their names.
    Service(app, scheduler_cls=Scheduler).start()


def _configure_logging() -> None:
    """Do for a process without Django what its settings would."""
    from logging.config import dictConfig

    from capacity.site.logs import logging_config

    dictConfig(logging_config())


def _stop_on_signals() -> threading.Event:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def _require_redis() -> None:
    if not config().redis_url:
        raise HeadroomError("HEADROOM_REDIS_URL is not set: set it to a URL such as redis://host:6379/0")
