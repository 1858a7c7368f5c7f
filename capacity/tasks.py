"""Celery's tasks: one for each job in `capacity.engine.jobs`, and beat's, which asks for them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from celery.signals import worker_init
from kombu.exceptions import OperationalError as BrokerError
from redis import RedisError

from capacity.boosts.reverts import revert
from capacity.boosts.survey import survey
from capacity.boosts.tracking import track_boosts
from capacity.buffers.controller import reconcile
from capacity.config import config
from capacity.engine import jobs
from capacity.history.pruning import prune
from capacity.hpas.controller import review_scalers
from capacity.inventory import take_inventory
from capacity.kube import client
from capacity.mirror.custom_workloads import look_up
from capacity.mirror.resync import resync
from capacity.site.celery import app
from capacity.store import connections

logger = logging.getLogger(__name__)

_OUTAGES: tuple[type[Exception], ...] = (*connections.OUTAGES, RedisError, BrokerError)


@worker_init.connect
def _keep_clusters_apart(sender: Any, **_: object) -> None:
    """Jobs that wait on a hung cluster take no thread and no connection from the others."""
    # Each job runs once at a time for a cluster. A thread starts only when none is idle.
    sender.concurrency = len(jobs.JOBS) * (len(config().context) + 1)
    connections.share_connections()
    client.before_each_request.append(connections.release_connection)


@app.task(name="headroom.request_everywhere")
def request_everywhere(job_name: str) -> None:
    """Each cluster gets a task of its own, so that a slow one delays no other."""
    job = next(each for each in jobs.JOBS if each.name == job_name)
    for cluster in config().context:
        jobs.request(job, cluster)


def _register(
    job: jobs.Job, work: Callable[..., None], run: Callable[..., None] = jobs.run_under_lease
) -> None:
    @app.task(name=job.task_name)
    def task(cluster_name: str) -> None:
        with _surviving_outages(job):
            if cluster_name in config().context:
                run(job, cluster_name, work)

    app.add_periodic_task(job.every_seconds, request_everywhere.s(job.name), name=job.name, expires=30)


@contextmanager
def _surviving_outages(job: jobs.Job) -> Iterator[None]:
    try:
        yield
    except _OUTAGES as error:
        logger.warning("The job %s waits for the database or Redis: %s", job.name, error)


_register(jobs.RESYNC, resync)
_register(jobs.LOOK_UP, look_up)
_register(jobs.RECONCILE, reconcile)
_register(jobs.REVIEW_SCALERS, review_scalers)
_register(jobs.SURVEY, survey)
_register(jobs.REVERT, revert, jobs.run)
_register(jobs.TRACK_BOOSTS, track_boosts)
_register(jobs.TAKE_INVENTORY, take_inventory)
_register(jobs.PRUNE, prune)
