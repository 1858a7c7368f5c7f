"""Which workloads stand above a pod, also in a dump that leaves some of them out."""

from capacity.domain.cluster.owners import MAX_OWNER_DEPTH, controllers_above
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects.meta import KubeObject, group_of
from capacity.domain.objects.workloads import WorkloadKey, parent_name

BARE_POD = "Pod"


def controllers_of(obj: KubeObject, snapshot: Snapshot, depth: int = MAX_OWNER_DEPTH) -> list[WorkloadKey]:
    """Lists them, the nearest first. Where a UID leads nowhere, it goes on by name."""
    above = [*controllers_above(obj, snapshot.by_uid)]
    chain = [
        WorkloadKey(obj.namespace, group_of(each.api_version), each.kind, each.name) for each, _ in above
    ]
    if not above or above[-1][1] or len(chain) >= depth:
        return chain
    if namesake := snapshot.workloads.get(last := chain[-1]):
        return chain + controllers_of(namesake, snapshot, depth - len(chain))
    deployment = last._replace(kind="Deployment", name=parent_name(last.name))
    return [*chain, deployment] if last.kind == "ReplicaSet" and deployment in snapshot.workloads else chain


def maker_of(pod: KubeObject, snapshot: Snapshot) -> WorkloadKey:
    """Finds the workload that would make a pod again, which for a ReplicaSet's is the one above that."""
    chain = controllers_of(pod, snapshot) or [WorkloadKey(pod.namespace, "", BARE_POD, pod.name)]
    return chain[1] if chain[0].kind == "ReplicaSet" and len(chain) > 1 else chain[0]
