"""A pod's controller: which workload it stands for, and how many pods it is going to make."""

from typing import NamedTuple

from capacity.domain.objects.workloads import Workload


class Owner(NamedTuple):
    workload: str = ""  # The topmost controller, as Kind/name.
    replicas: int = 0
    pods: int = 0  # Those that exist, less those whose reservations still stand for them.


def replicas_of(owner: Workload) -> int:
    """How many pods it runs side by side. A DaemonSet's never compete for a node."""
    if owner.kind == "DaemonSet":
        return 0
    return min(owner.desired_replicas, owner.spec.completions or owner.desired_replicas)
