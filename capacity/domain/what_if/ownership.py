"""Which workloads stand above a pod, also in a dump that leaves some of them out."""

from capacity.domain.cluster.snapshot import MAX_OWNER_DEPTH, Snapshot
from capacity.domain.objects.meta import KubeObject, group_of
from capacity.domain.objects.workloads import WorkloadKey, parent_name


def controllers_of(obj: KubeObject, snapshot: Snapshot) -> list[WorkloadKey]:
    """The nearest first."""
    chain: list[WorkloadKey] = []
    while (reference := obj.metadata.likely_controller) and len(chain) < MAX_OWNER_DEPTH:
        key = WorkloadKey(obj.namespace, group_of(reference.api_version), reference.kind, reference.name)
        chain.append(key)
        if (parent := snapshot.by_uid(reference.uid) or snapshot.workloads.get(key)) is None:
            deployment = key._replace(kind="Deployment", name=parent_name(key.name))
            if key.kind == "ReplicaSet" and deployment in snapshot.workloads:
                chain.append(deployment)
            break
        obj = parent
    return chain
