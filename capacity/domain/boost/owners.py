"""A pod's controller: which workload it stands for, and how many pods it is going to make."""

from typing import NamedTuple

from capacity.domain.cluster.snapshot import MAX_OWNER_DEPTH, Snapshot
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import KubeObject, group_of
from capacity.domain.objects.workloads import Workload


class Owner(NamedTuple):
    workload: str = ""  # The topmost controller, as Kind/name.
    replicas: int = 0
    pods: int = 0  # Those that exist, less those whose reservations still stand for them.


def topmost_controller(obj: KubeObject, snapshot: Snapshot) -> str:
    """As the VPA has it: the last in the chain that is well known or scalable."""
    top = str(obj.key) if isinstance(obj, Workload) else ""
    for _ in range(MAX_OWNER_DEPTH):
        if (reference := obj.metadata.controller) is None:
            break
        parent = snapshot.by_uid(reference.uid)
        is_scalable = isinstance(parent, Workload) and parent.spec.replicas is not None
        if (
            is_scalable
            or kinds.find_watched(group_of(reference.api_version), reference.kind) in kinds.WORKLOADS
        ):
            top = f"{reference.kind}/{reference.name}"
        if parent is None:
            break
        obj = parent
    return top


def replicas_of(owner: Workload) -> int:
    """How many pods it runs side by side. A DaemonSet's never compete for a node."""
    if owner.kind == "DaemonSet":
        return 0
    return min(owner.desired_replicas, owner.spec.completions or owner.desired_replicas)
