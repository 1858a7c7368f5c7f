"""What an autoscaler really decided, by its Events. Limits such as --max-nodes-total show nowhere else."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from capacity.domain import names
from capacity.domain.cluster.owners import topmost_owner
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects import kinds
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.pools import Event

SOURCES = {kinds.AUTOSCALER_STATUS: "cluster-autoscaler", kinds.NODE_POOL: "karpenter"}
_REFUSALS = ("NotTriggerScaleUp", "FailedScheduling")
_PROMISES = ("TriggeredScaleUp", "Nominated")
# Karpenter's Nominated names a node for each pod, which would flood the timeline.
_WORTH_SHOWING = (
    *_REFUSALS,
    *("TriggeredScaleUp", "ScaledUpGroup", "FailedToScaleUpGroup", "ScaleUpTimedOut", "MaxNodesTotalReached"),
    *("FailedScaleUp", "InsufficientCapacityError", "NodeClassNotReady", "NoCompatibleInstanceTypes"),
)


class Said(NamedTuple):
    namespace: str
    kind: str
    name: str
    workload: str
    message: str


def refusals_in(events: Iterable[Event]) -> dict[str, str]:
    """By UID, the objects for which the last word was that no node is added."""
    decided = (each for each in events if each.reason in (*_REFUSALS, *_PROMISES) and each.last_timestamp)
    ordered = sorted(decided, key=lambda each: (each.last_timestamp, each.reason in _PROMISES))
    last = {each.involved_object.uid: each for each in ordered}
    return {uid: each.message[:300] for uid, each in last.items() if each.reason in _REFUSALS}


def refused_buffers(events: Iterable[Event], snapshot: Snapshot) -> dict[str, str]:
    """By UID, those that were refused themselves or by a placeholder that still waits."""
    found = {}
    for uid, message in refusals_in(events).items():
        if (pod := snapshot.placeholders.get(uid)) and pod.is_unschedulable:
            found[pod.metadata.labels[names.BUFFER_UID_LABEL]] = message
        elif isinstance(snapshot.by_uid(uid), kinds.BUFFER.struct):
            found[uid] = message
    return found


def worth_showing(events: Iterable[Event], snapshot: Snapshot) -> Iterator[tuple[datetime, Said]]:
    """What is said of a pod is said of its buffer or workload, so that siblings make one line."""
    for each in events:
        if each.reason not in _WORTH_SHOWING or not (at := each.metadata.creation_timestamp):
            continue
        about, workload = each.involved_object, ""
        subject = "" if about.kind == "ConfigMap" else about.namespace, about.kind, about.name
        if isinstance(pod := snapshot.by_uid(about.uid), Pod):
            if pod.is_placeholder and (
                buffer := snapshot.by_uid(pod.metadata.labels[names.BUFFER_UID_LABEL])
            ):
                subject = buffer.namespace, kinds.BUFFER.name, buffer.name
            elif workload := topmost_owner(pod, snapshot.by_uid) or "":
                subject = pod.namespace, *workload.partition("/")[::2]
        elif about.kind == kinds.POD.name:
            continue  # It has gone, and so its owner is not known.
        yield at, Said(*subject, workload, f"{each.reason}: {each.message[:1000]}")
