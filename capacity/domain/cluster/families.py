"""Pods that count as one workload, though each may have an owner of its own, as a CI system's Jobs do."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from capacity.domain.cluster.owners import controllers_above, topmost_owner
from capacity.domain.cluster.ownership import BARE_POD
from capacity.domain.cluster.pod_groups import PodGroup, Role
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects import kinds
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.workloads import Workload, parent_name

Key = tuple[str, str]  # A namespace, and Kind/name.

_LASTING = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "DaemonSet", "CronJob")
_MIXED = re.compile(r"(?=[a-z]*[0-9]+[a-z]|[a-z]+[0-9]{3})[a-z0-9]{5,}")  # But not amd64 or base64.
_RANDOM = r"[bcdfghj-np-tv-xz24-9]{5}|[0-9]{6,}"  # The API server draws from those letters.
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RUN_OF_A_CRON_JOB = re.compile(r"Job/(.+)-[0-9]{8}")


class Family(NamedTuple):
    """What is remembered of a workload's pods, so that a buffer can serve it while it has none."""

    namespace: str
    workload: str  # As its replicas are recorded.
    waits_as: str  # As its waits are, which go by the topmost owner.
    pod: Pod  # A recent one.
    pools: dict[str, float]  # The share of its pods in each.
    is_counted: bool  # It has no replicas.


def family_name(workload: str) -> str:
    """Cuts a Kind/name off at its generated part. What is left ends in a hyphen, as no real name does."""
    kind, _, name = workload.partition("/")
    if kind in _LASTING:
        return workload
    first, *parts = _UUID.sub("0", name).removesuffix("-").split("-")
    parts = [*takewhile(lambda each: not _MIXED.fullmatch(each), parts)]
    # Other kinds' numbers more often tell lasting things apart, such as two databases.
    generated = _RANDOM + "|[0-9]+" * (kind in ("Job", BARE_POD))
    while parts and re.fullmatch(generated, parts[-1]):
        parts.pop()
    stem = "-".join([first, *parts])
    return workload if stem == name else f"{kind}/{stem}-"


def workload_of(pod: Pod, snapshot: Snapshot) -> str:
    """Names its topmost owner as Kind/name, also where that is not mirrored yet, or gone."""
    owner = topmost_owner(pod, snapshot.by_uid) or f"{BARE_POD}/{pod.metadata.generate_name or pod.name}"
    revision = pod.metadata.labels.get("pod-template-hash")
    if revision and owner.startswith("ReplicaSet/") and owner.endswith(f"-{revision}"):
        owner = f"Deployment/{parent_name(owner.partition('/')[2])}"
    elif (run := _RUN_OF_A_CRON_JOB.fullmatch(owner)) and snapshot.get(
        kinds.BY_NAME["CronJob"], pod.namespace, run[1]
    ):
        owner = f"CronJob/{run[1]}"
    return owner[:320]


def family_of(pod: Pod, snapshot: Snapshot) -> str:
    return family_name(workload_of(pod, snapshot))


def scaled_owner(pod: Pod, snapshot: Snapshot) -> str | None:
    """Names the topmost owner that has replicas. Those are recorded in place of a count of its pods."""
    above = [each for _, each in controllers_above(pod, snapshot.by_uid) if _has_replicas(each)]
    return str(above[-1].key) if above and isinstance(above[-1], Workload) else None


def counted_pods(snapshot: Snapshot) -> Counter[Key]:
    """Counts the pods of each family that has no replicas, whether they run or wait for a node."""
    counts = Counter[Key]()
    for group in filter(takes_room, snapshot.pods.groups_where(may_lack_replicas)):
        if not scaled_owner(group.model, snapshot):
            for pod, count in named_pods(group):
                counts[pod.namespace, family_of(pod, snapshot)] += count
    return counts


def named_pods(group: PodGroup) -> Iterable[tuple[Pod, int]]:
    """Gives pods that stand for a group, each with a count. Without an owner, each has its own name."""
    if group.model.metadata.owner_references:
        return [(group.newest(), group.count)]
    return ((pod, 1) for pod in group.pods())


def takes_room(group: PodGroup) -> bool:
    """Whether its pods are such as spare room is for. One behind a scheduling gate looks for none yet."""
    pod = group.model
    is_real = group.role in (Role.BOUND, Role.PENDING) and pod.is_active
    return is_real and not (pod.goes_with_its_node or pod.spec.scheduling_gates)


def may_lack_replicas(pod: Pod) -> bool:
    owner = pod.metadata.likely_controller
    return owner is None or owner.kind not in _LASTING


def _has_replicas(owner: object) -> bool:
    if not isinstance(owner, Workload) or owner.kind in kinds.WITHOUT_SCALE:
        return False
    return owner.kind in _LASTING or owner.spec.replicas is not None
