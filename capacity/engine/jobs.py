"""The work that Celery does for each cluster, and its way to the worker that owns the cluster."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from hashlib import sha256
from itertools import compress

from celery import beat
from kombu.exceptions import OperationalError
from redis import RedisError

from capacity.config import Power, config
from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject
from capacity.redis import redis_client, redis_key
from capacity.site.celery import app

logger = logging.getLogger(__name__)

SHARED_QUEUE: str = app.conf.task_default_queue
REQUEST_EVERYWHERE, DROP_MIRRORS = "headroom.request_everywhere", "headroom.drop_abandoned_mirrors"
# A request whose task was lost holds the next one back this long.
_REQUEST_SECONDS = 5
_MOST_WAITING = 1_000
_ABANDONED_SECONDS = 600  # Nobody ever reads the queue of a worker that has died.

JOBS: list["Job"] = []  # As they are declared, which is the order in which they are asked for.


@dataclass(frozen=True, eq=False)
class Job:
    name: str
    every_seconds: float  # Beat's period: a safety net under the changes and alarms that start it.
    on_change_of: Collection[Kind[KubeObject]] = ()
    # Where its runs are costly, they start up to this far apart, so that buffers and reverts stay prompt.
    gap_seconds: float = 0
    pace_seconds: float = 0  # Alarms start it at most this often.
    needs: Power | None = None

    def __post_init__(self) -> None:
        JOBS.append(self)

    @property
    def task_name(self) -> str:
        return f"headroom.{self.name}"

    @property
    def is_allowed(self) -> bool:
        return self.needs is None or self.needs in config().allow


REVERT = Job("revert", 5, (kinds.POD,), pace_seconds=1, needs=Power.BOOST)
RECONCILE = Job("reconcile", 5, kinds.BY_NAME.values())
LOOK_UP = Job("look_up", 30, (kinds.BUFFER, kinds.HPA, kinds.VPA), 3, pace_seconds=5)
HOLD_POWERS = Job("hold_powers", 10, pace_seconds=5)
REVIEW_SCALERS = Job("review_scalers", 10, (kinds.HPA, kinds.VPA), 0.5, pace_seconds=1)
SURVEY = Job("survey", 30, (kinds.WEBHOOKS,), pace_seconds=2)
TAKE_INVENTORY = Job("take_inventory", 10, pace_seconds=2)
PUBLISH = Job("publish", 30, gap_seconds=1, pace_seconds=2)  # Each reconciliation asks for it.
BOOST_RESTARTS = Job("boost_restarts", 30, pace_seconds=1, needs=Power.BOOST)
TRACK_BOOSTS = Job("track_boosts", 30, pace_seconds=2)
RECORD_WAITS = Job("record_waits", 30, pace_seconds=1)
KEEP_SIZES = Job("keep_sizes", 30)  # Each inventory asks for it, where a buffer has a target.
REVIEW_POOLS = Job("review_pools", 30, pace_seconds=5)
TRY_FAILURES = Job("try_failures", 30, pace_seconds=5)
SUM_COSTS = Job("sum_costs", 10)
WITHDRAW = Job("withdraw", 30, pace_seconds=5)
RESYNC = Job("resync", 10, pace_seconds=5)
PRUNE = Job("prune", 300)
OF_DECISIONS = (REVERT, LOOK_UP, HOLD_POWERS, RECONCILE, REVIEW_SCALERS, SURVEY, TAKE_INVENTORY)
# Any change may concern these, so they run at their pace for as long as the cluster changes.
FOLLOWERS = (
    *(LOOK_UP, REVIEW_SCALERS, SURVEY, TAKE_INVENTORY),
    *(BOOST_RESTARTS, TRACK_BOOSTS, RECORD_WAITS, REVIEW_POOLS, TRY_FAILURES, WITHDRAW),
)


def route_key(cluster: str) -> str:
    """Make the key that names the queue of the cluster's owner, while that worker lives."""
    return redis_key(cluster, "owner")


def owner_queue(cluster: str) -> str:
    return bytes(redis_client().get(route_key(cluster)) or b"").decode()


def request(cluster: str, *wanted: Job) -> None:
    """Ask for jobs, coalescing the requests. Without an owner only reverts run, on any worker."""
    try:
        queue = owner_queue(cluster) or SHARED_QUEUE
        wanted = tuple(job for job in wanted if job.is_allowed and (queue != SHARED_QUEUE or job is REVERT))
        flags = redis_client().pipeline(transaction=False)
        for job in wanted:
            flags.set(request_key(job, cluster, queue), 1, nx=True, ex=_REQUEST_SECONDS)
        for job in compress(wanted, flags.execute()):
            send(job, cluster, queue)
    except (RedisError, OperationalError) as error:
        logger.debug("Could not ask for the jobs of %s, which beat will do: %s", cluster, error)


def announce_changes(cluster: str, changed: Collection[Kind[KubeObject]]) -> None:
    request(cluster, *(job for job in JOBS if any(kind in job.on_change_of for kind in changed)))


def send(job: Job, cluster: str, queue: str) -> None:
    _send_unless_waiting(job.task_name, [cluster, queue], queue)


class Scheduler(beat.Scheduler):
    """Beat's. It keeps no file, and sends a task only if the last one has been taken."""

    def setup_schedule(self) -> None:
        for seconds in {job.every_seconds for job in JOBS}:
            names = [job.name for job in JOBS if job.every_seconds == seconds]
            self.add(name=f"every {seconds} s", task=REQUEST_EVERYWHERE, schedule=seconds, args=names)
        self.add(name="drop mirrors", task=DROP_MIRRORS, schedule=PRUNE.every_seconds, args=[])

    def adjust(self, seconds: float, drift: float = 0) -> float:
        """Keep to the time. Celery wakes 10 ms early, and then spins until the task is due."""
        return seconds

    def apply_async(self, entry: beat.ScheduleEntry, *_: object, **__: object) -> None:
        self.reserve(entry)
        _send_unless_waiting(entry.task, [*entry.args], SHARED_QUEUE)


def _send_unless_waiting(task: str, arguments: list[str], queue: str) -> None:
    """Sends a task, unless the queue holds the same one, so that Redis does not fill while no worker runs."""
    mark = sha256(repr((task, arguments)).encode()).hexdigest()
    if not any(mark.encode() in message for message in redis_client().lrange(queue, 0, _MOST_WAITING)):
        app.send_task(task, arguments, queue=queue, headers={"mark": mark})
        redis_client().expire(queue, _ABANDONED_SECONDS)


def request_key(job: Job, cluster: str, queue: str) -> str:
    return redis_key(cluster, "requested", job.name, queue)


def backlog(clusters: Iterable[str]) -> int:
    queues = {SHARED_QUEUE, *filter(None, map(owner_queue, clusters))}
    return sum(redis_client().llen(queue) for queue in queues)
