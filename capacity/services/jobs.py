"""The work that Celery does for each cluster. Requests for a job are coalesced, and one runs at a time."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass

from kombu.exceptions import OperationalError
from redis import RedisError

from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject
from capacity.models import Cluster
from capacity.site.celery import app
from capacity.store import leases
from capacity.store.leases import HeldLease, LeaseLostError
from capacity.store.redis import redis_client, redis_key

logger = logging.getLogger(__name__)

# A request whose task was lost holds the next one back this long.
_REQUEST_SECONDS = 8
_PAUSE_BETWEEN_RUNS = 0.1


@dataclass(frozen=True)
class Job:
    name: str
    every_seconds: float
    on_change_of: Collection[Kind[KubeObject]] = ()

    @property
    def task_name(self) -> str:
        return f"headroom.{self.name}"


RESYNC = Job("resync", 5)
LOOK_UP = Job("look_up", 5, (kinds.BUFFER,))
RECONCILE = Job("reconcile", 5, kinds.BY_NAME.values())
REVIEW_SCALERS = Job("review_scalers", 5, (kinds.HPA, kinds.VPA))
PRUNE = Job("prune", 300)
JOBS = (RESYNC, LOOK_UP, RECONCILE, REVIEW_SCALERS, PRUNE)


def request(job: Job, cluster: Cluster) -> None:
    try:
        if redis_client().set(_request_key(job, cluster), 1, nx=True, ex=_REQUEST_SECONDS):
            _send(job, cluster)
    except (RedisError, OperationalError) as error:
        logger.debug("Could not ask for %s of %s, which beat will do: %s", job.name, cluster, error)


def announce_changes(cluster: Cluster, changed: Collection[Kind[KubeObject]]) -> None:
    for job in JOBS:
        if any(kind in job.on_change_of for kind in changed):
            request(job, cluster)


def run_alone(job: Job, cluster: Cluster, work: Callable[[Cluster, HeldLease], None]) -> None:
    lease = leases.acquire(cluster, job.name)
    if lease is None:
        return  # The holder sees the request when it is done.
    try:
        redis_client().delete(_request_key(job, cluster))
        work(cluster, lease)
    except LeaseLostError:
        logger.warning("Another worker took over %s of %s", job.name, cluster)
    finally:
        lease.release()
    if redis_client().exists(_request_key(job, cluster)):
        _send(job, cluster, _PAUSE_BETWEEN_RUNS)


def _send(job: Job, cluster: Cluster, countdown: float | None = None) -> None:
    app.send_task(job.task_name, [cluster.name], countdown=countdown)


def _request_key(job: Job, cluster: Cluster) -> str:
    return redis_key(cluster.name, "requested", job.name)
