"""The work that Celery does for each cluster. Requests for a job are coalesced, and one runs at a time."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass

from kombu.exceptions import OperationalError
from redis import RedisError

from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject
from capacity.engine import leases
from capacity.engine.leases import HeldLease, LeaseLostError
from capacity.models import Cluster
from capacity.redis import redis_client, redis_key
from capacity.site.celery import app

logger = logging.getLogger(__name__)

# A request whose task was lost holds the next one back this long.
_REQUEST_SECONDS = 8
_PAUSE_BETWEEN_RUNS = 0.05
_REST_PER_CPU_SECOND, _LONGEST_REST_SECONDS = 25, 15


@dataclass(frozen=True)
class Job:
    name: str
    every_seconds: float
    on_change_of: Collection[Kind[KubeObject]] = ()
    gives_way: bool = False  # On a large cluster it runs less often, so that buffers and reverts stay prompt.

    @property
    def task_name(self) -> str:
        return f"headroom.{self.name}"


RESYNC = Job("resync", 5)
LOOK_UP = Job("look_up", 5, (kinds.BUFFER, kinds.HPA), gives_way=True)
RECONCILE = Job("reconcile", 5, kinds.BY_NAME.values())
REVIEW_SCALERS = Job("review_scalers", 5, (kinds.HPA, kinds.VPA), gives_way=True)
SURVEY = Job("survey", 5, (kinds.WEBHOOKS,))
REVERT = Job("revert", 1, (kinds.POD,))
TRACK_BOOSTS = Job("track_boosts", 2, gives_way=True)
TAKE_INVENTORY = Job("take_inventory", 2, gives_way=True)
PRUNE = Job("prune", 300)
JOBS = (REVERT, RESYNC, LOOK_UP, RECONCILE, REVIEW_SCALERS, SURVEY, TRACK_BOOSTS, TAKE_INVENTORY, PRUNE)

_running: dict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)


def request(job: Job, cluster: str) -> None:
    try:
        if redis_client().set(_request_key(job, cluster), 1, nx=True, ex=_REQUEST_SECONDS):
            _send(job, cluster)
    except (RedisError, OperationalError) as error:
        logger.debug("Could not ask for %s of %s, which beat will do: %s", job.name, cluster, error)


def announce_changes(cluster: Cluster, changed: Collection[Kind[KubeObject]]) -> None:
    for job in JOBS:
        if any(kind in job.on_change_of for kind in changed):
            request(job, cluster.name)


def run(job: Job, cluster: str, work: Callable[[str], None]) -> None:
    """For work that is safe beside itself in another worker. It needs no database."""
    running = _running[job.name, cluster]
    if not running.acquire(blocking=False):
        return  # The run under way sees the request when it is done.
    try:
        redis_client().delete(_request_key(job, cluster))
        work(cluster)
    finally:
        running.release()
    _repeat_if_requested(job, cluster)


def run_under_lease(job: Job, cluster_name: str, work: Callable[[Cluster, HeldLease], None]) -> None:
    cluster = Cluster.objects.filter(name=cluster_name).first()
    lease = cluster and leases.acquire(cluster, job.name)
    if not (cluster and lease):
        return  # The holder sees the request when it is done.
    started = time.thread_time()
    try:
        redis_client().delete(_request_key(job, cluster_name))
        work(cluster, lease)
    except LeaseLostError:
        logger.warning("Another worker took over %s of %s", job.name, cluster)
    finally:
        lease.release()
    rest = min((time.thread_time() - started) * _REST_PER_CPU_SECOND, _LONGEST_REST_SECONDS)
    if job.gives_way and rest > job.every_seconds:
        # As if it were requested already, so that further requests are dropped for that long.
        redis_client().set(_request_key(job, cluster_name), 1, px=int(rest * 1000))
    else:
        _repeat_if_requested(job, cluster_name)


def _repeat_if_requested(job: Job, cluster: str) -> None:
    if redis_client().exists(_request_key(job, cluster)):
        _send(job, cluster, _PAUSE_BETWEEN_RUNS)


def _send(job: Job, cluster: str, countdown: float | None = None) -> None:
    app.send_task(job.task_name, [cluster], countdown=countdown)


def _request_key(job: Job, cluster: str) -> str:
    return redis_key(cluster, "requested", job.name)
