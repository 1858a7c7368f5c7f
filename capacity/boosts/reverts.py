"""Takes boosts back, and rescues boosted pods that find no node. It needs no lease and no database."""

import logging
import time
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from django.db import Error
from django.utils import timezone
from redis import RedisError

from capacity.config import Power, config
from capacity.domain.boosts.patches import UNLABELLING_PATCH, closing_patch, recall_patch
from capacity.domain.boosts.recall import boosts_to_recall
from capacity.domain.boosts.revert import Step, next_step
from capacity.domain.boosts.waiting import awaits_autoscaler, without_prospects
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects import kinds
from capacity.domain.objects.boost_record import OPEN_LABEL
from capacity.domain.objects.pods import Pod
from capacity.domain.pools.decisions import SOURCES, refusals_in
from capacity.engine import jobs
from capacity.engine.alarms import alarms
from capacity.engine.children import search_of
from capacity.engine.ownership import Run
from capacity.kube.client import Client, KubeError, client_for
from capacity.kube.inspection import events_from, list_all
from capacity.kube.objects import mark, resize, with_latest
from capacity.mirror.snapshots import current_snapshot
from capacity.models.mirror import STALE_AFTER
from capacity.redis import redis_client, redis_key
from capacity.store.connections import release_connection

logger = logging.getLogger(__name__)

_AT_ONCE = 8
_EVENTS_EVERY_SECONDS = 5
_REST_AFTER_REFUSAL_SECONDS = 5


def revert(run_for: Callable[[str], Run | None], cluster_name: str) -> None:
    if Power.BOOST not in config().allow:
        return
    client = client_for(cluster_name)
    try:
        pods, recalled = _boosted_pods(run_for, client)
    except KubeError as error:
        logger.debug("Reverts in %s wait for the API server: %s", cluster_name, error)
        return
    if pods:
        alarms.set(cluster_name, jobs.REVERT)
    # Pods without a node come first: a rescue races the node autoscaler.
    due = sorted((pod for pod in pods if _step(pod, recalled)), key=lambda pod: bool(pod.spec.node_name))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(partial(_attend_to, client, recalled), due))


def keep_reverting_without_owners(owned: Container[str]) -> None:
    """Ask for the reverts of each cluster that has no owner. Its alarms ended with that worker."""
    while jobs.REVERT.is_allowed:
        time.sleep(jobs.REVERT.pace_seconds)
        with suppress(RedisError):
            for cluster in config().context:
                if cluster not in owned and not jobs.owner_queue(cluster):
                    jobs.request(cluster, jobs.REVERT)


def carry_out(client: Client, pod: Pod, step: Step) -> None:
    if step.is_recall:
        pod = mark(client, pod, recall_patch(step.record))
    if step.resize:
        pod = resize(client, pod, step.resize)
    # A pod without a node has no kubelet to wait for. That it is bound at once is no conflict.
    if step.is_rescue:
        pod.metadata.resource_version = ""
    if pod.is_finished:
        mark(client, pod, UNLABELLING_PATCH)
    elif not step.resize or step.is_rescue:
        mark(client, pod, closing_patch(step.record, step.is_rescue))


def _boosted_pods(run_for: Callable[[str], Run | None], client: Client) -> tuple[list[Pod], set[str]]:
    """With the UIDs of those to end early, which takes a current mirror."""
    try:
        if (run := run_for(client.context)) and run.cluster.is_listed_and_current:
            with current_snapshot(run, is_urgent=True) as snapshot:
                labelled = {pod.uid: pod for pod in snapshot.pods.where(_has_open_label)}
                pods = [*(snapshot.boosted_pods | labelled).values()]
                early = boosts_to_recall(snapshot, timezone.now()) | _without_prospects(run, snapshot)
                can_read = snapshot.can_read(kinds.POD)
            if can_read and run.cluster.synced_at:
                stale_in = run.cluster.synced_at + STALE_AFTER - timezone.now()
                alarms.set(client.context, jobs.REVERT, after=stale_in.total_seconds())
                return pods, early | _declined(run, [*filter(awaits_autoscaler, pods)])
    except Error as error:
        logger.debug("Reverts in %s go on without the database: %s", client.context, error)
    release_connection()
    alarms.set(client.context, jobs.REVERT)  # Without a mirror, no change will ask for it.
    return list_all(client, kinds.POD, label=OPEN_LABEL), set()


def _without_prospects(run: Run, snapshot: Snapshot) -> set[str]:
    """The UIDs of the waiting pods for which the last search found that no node will come."""
    search, now = search_of(run, jobs.REVERT, set[str]), timezone.now()
    if waiting := {uid for uid, pod in snapshot.boosted_pods.items() if awaits_autoscaler(pod)}:
        search.renew(snapshot.journal.mark, lambda: {*without_prospects(snapshot, now)})
    else:
        search.forget()
    return waiting & (search.latest or set())


def _declined(run: Run, waiting: list[Pod]) -> set[str]:
    """Where Events cannot be read, a pod waits its time."""
    declined = set[str]()
    if waiting and run.is_due("refusals"):
        run.rest("refusals", _EVENTS_EVERY_SECONDS)
        for namespace in {each.namespace for each in waiting}:
            with suppress(KubeError):
                declined.update(refusals_in(events_from(run.client, SOURCES.values(), namespace)))
    return declined & {each.uid for each in waiting}


def _step(pod: Pod, recalled: set[str]) -> Step | None:
    return next_step(pod, timezone.now(), config().trim_other_boosts, pod.uid in recalled)


def _attend_to(client: Client, recalled: set[str], pod: Pod) -> None:
    """Whatever goes wrong with this pod, the others have their turn."""

    def advance(latest: Pod) -> None:
        if step := _step(latest, recalled):  # Decided again, since the mirror may be behind.
            carry_out(client, latest, step)

    resting = redis_key(client.context, "revert-refused", pod.uid)
    if redis_client().exists(resting):
        return
    try:
        with_latest(client, pod, advance)
    except Exception as error:
        if isinstance(error, KubeError) and (error.is_outage or error.status in (404, 409)):
            logger.debug("The revert of %s/%s waits for the next run: %s", pod.namespace, pod.name, error)
            return
        logger.warning("Cannot revert the boost of %s/%s: %s", pod.namespace, pod.name, error)
        redis_client().set(resting, 1, ex=_REST_AFTER_REFUSAL_SECONDS)


def _has_open_label(pod: Pod) -> bool:
    """Say whether it has the label of a boost, which a finished one may still have."""
    return OPEN_LABEL in pod.metadata.labels
