"""The pods that wait for a node now, by workload, and a finding for those that have waited long."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from capacity.domain.boost.record import foreign_record
from capacity.domain.boost.view import View
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.findings import Finding, ObjectRef, Severity
from capacity.domain.fit.batches import Batch, Origin
from capacity.domain.fit.held_room import Holders
from capacity.domain.fit.pending import alike_in_order, place_pending_pods
from capacity.domain.fit.replay import Replay
from capacity.domain.fit.room import Room
from capacity.domain.fit.shortfall import ShortfallKind, explain
from capacity.domain.names import FARGATE_SCHEDULER
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.pods import Pod
from capacity.domain.phrases import counted
from capacity.domain.pools.outlook import Outlook, Verdict, outlook_of
from capacity.domain.pools.reading import pools_of
from capacity.domain.pools.scale_up import ScaleUp
from capacity.domain.waits.other_boosters import blame_on_boosts, unboosted_demand
from capacity.domain.waits.starts import cause_of, is_measured, workload_of

CODE = "pods-pending"
LONG = timedelta(minutes=2)
_MOST_EXPLAINED = 50

Waiting = Mapping[tuple[str, str], list[Pod]]  # By namespace and workload, the oldest first.


def waiting_pods(snapshot: Snapshot) -> Waiting:
    groups = defaultdict(list)
    for pod in sorted(snapshot.pending_pods.values(), key=oldest_first):
        if pod.metadata.creation_timestamp and is_measured(pod, snapshot):
            groups[pod.namespace, workload_of(pod, snapshot)].append(pod)
    return groups


def report_waiting(waiting: Waiting) -> Iterator[dict[str, Any]]:
    for (namespace, workload), pods in waiting.items():
        created = Counter((int(oldest_first(pod)[0].timestamp()), pod.is_unschedulable) for pod in pods)
        yield {
            "namespace": namespace,
            "workload": workload,
            "pods": len(pods),
            "since": oldest_first(pods[0])[0],
            "unschedulable_since": next(
                (oldest_first(each)[0] for each in pods if each.is_unschedulable), None
            ),
            "cause": cause_of(pods[0]),
            "created": [[*key, count] for key, count in created.items()],
        }


def waiting_long(waiting: Waiting, now: datetime) -> Waiting:
    """A pod behind a scheduling gate waits by design."""
    found = {
        key: [pod for pod in pods if now - oldest_first(pod)[0] >= LONG and not pod.spec.scheduling_gates]
        for key, pods in waiting.items()
    }
    return {key: pods for key, pods in found.items() if pods}


def explanations(
    waiting: Waiting, snapshot: Snapshot, view: View | None, now: datetime
) -> dict[tuple[str, str], str]:
    """For the longest waiting, what to expect or to do."""
    left = place_pending_pods(snapshot, replay := Replay(snapshot.room()))
    scale_up = ScaleUp(pools_of(snapshot, now), replay.room, snapshot.of_holders(Holders.every))
    lacking = Counter[object]()  # By shape, as pods of several workloads are placed together.
    for _, demand, count in left:
        lacking[demand[1:]] += count
    found = {}
    for key, pods in [*waiting.items()][:_MOST_EXPLAINED]:
        batches = [
            Batch(Origin.PENDING, first.spec, demand, min(count, lacking[demand[1:]]))
            for first, demand, count in alike_in_order(pods, snapshot)
            if lacking[demand[1:]]
        ]
        if batches:
            blame = blame_on_boosts(pods, key[1], snapshot, view, now)
            found[key] = _advice(pods[0], batches, blame, replay.room, scale_up)
        else:
            found[key] = _not_for_want_of_room(pods[0])
    return found


def _not_for_want_of_room(pod: Pod) -> str:
    if pod.spec.scheduler_name == FARGATE_SCHEDULER:
        return "Fargate makes a machine for it, so the nodes' room has no say. Read the pod's events."
    if node := pod.status.nominated_node_name:
        return f"The scheduler holds {node} for it. See whether the pods that it preempted there are ending."
    return str(Outlook(reason="by the rules that Headroom evaluates, today's nodes have room"))


def _advice(oldest: Pod, batches: list[Batch], blame: str, room: Room, scale_up: ScaleUp) -> str:
    if blame:
        return f"{blame} {outlook_of(scale_up.serve(batches), scale_up)}"
    is_boosted = foreign_record(oldest) is not None
    shortfall = explain(room, unboosted_demand(oldest) if is_boosted else batches[0].demand, batches[0].count)
    cause, fix, _ = shortfall.reason
    cause = f"It would not fit without its boost either. {cause}" if is_boosted else cause
    if shortfall.kind == ShortfallKind.BLOCKED:
        return f"{cause} {fix}"
    outlook = outlook_of(scale_up.serve(batches), scale_up)
    return str(outlook) if outlook.verdict == Verdict.FITS_AFTER_SCALE_UP else f"{cause} {outlook} {fix}"


def pending_findings(waiting: Waiting, explained: Mapping[tuple[str, str], str]) -> Iterator[Finding]:
    for (namespace, workload), pods in waiting.items():
        (kind, _, name), since = workload.partition("/"), oldest_first(pods[0])[0]
        cause = cause_of(pods[0]) or f"the scheduler {pods[0].spec.scheduler_name} has not looked at it"
        yield Finding(
            CODE,
            Severity.WARNING,
            f"{workload} has {counted(len(pods), 'pod')} Pending since {since:%F %T} UTC: {cause}",
            explained.get(
                (namespace, workload), "Ask a what-if for this workload to see whether nodes will come."
            ),
            (ObjectRef(kind[:64], namespace, name[:253]),),
            workload,
        )
