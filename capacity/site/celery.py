from typing import Any

from celery import Celery
from celery.signals import worker_ready

from capacity.config import config

# Celery's support for Django would open the database anew for every task, which costs more than most do.
app = Celery("headroom", broker=config().redis_url, include=["capacity.tasks"], fixups=[])
app.set_default()
app.conf.update(
    task_default_queue="headroom",
    task_ignore_result=True,
    # One more try replaces a dead connection. Beat asks for every job again, so no message is worth more.
    task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
    # Celery would verify no certificate. Options in the URL replace this, and verify unless they say not to.
    broker_use_ssl=config().redis_url.startswith("rediss://") and {"ssl_cert_reqs": "required"},
    broker_pool_limit=1,  # Each connection that has gone silent would cost a timeout of its own.
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,
    broker_transport_options={
        # A connection that has gone silent is replaced within about five seconds.
        "socket_timeout": 3,
        "health_check_interval": 2,
        "socket_connect_timeout": 2,
        "max_retries": 1,
        "ack_emulation": False,  # It would keep a copy of each message, for a task that is asked for again.
    },
    # Threads share the snapshot of each cluster that the worker owns.
    worker_pool="threads",
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)


@worker_ready.connect
def _stop_quietly(sender: Any, **_: object) -> None:
    """Replace Celery's own handler, which prints "Warm shutdown" whatever the log level."""
    from celery.apps.worker import install_worker_term_handler

    install_worker_term_handler(sender.controller, verbose=False)
