"""Which workloads stand above a pod, also in a dump that leaves some of them out."""

from capacity.domain.objects.meta import KubeObject, OwnerReference, group_of
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.workloads import WorkloadKey
from capacity.domain.snapshot import MAX_OWNER_DEPTH, Snapshot

_MIRROR_ANNOTATION = "kubernetes.io/config.mirror"


def goes_with_its_node(pod: Pod) -> bool:
    is_owned_so = any(each.kind in ("DaemonSet", "Node") for each in pod.metadata.owner_references)
    return is_owned_so or _MIRROR_ANNOTATION in pod.metadata.annotations


def controller_of(obj: KubeObject) -> OwnerReference | None:
    """Manifests that are written by hand seldom mark their one owner as the controller."""
    return obj.metadata.controller or next(iter(obj.metadata.owner_references), None)


def controllers_of(obj: KubeObject, snapshot: Snapshot) -> list[WorkloadKey]:
    """The nearest first."""
    chain: list[WorkloadKey] = []
    while (reference := controller_of(obj)) and len(chain) < MAX_OWNER_DEPTH:
        key = WorkloadKey(obj.namespace, group_of(reference.api_version), reference.kind, reference.name)
        chain.append(key)
        if (parent := snapshot.by_uid(reference.uid) or snapshot.workloads.get(key)) is None:
            # A Deployment names its ReplicaSets after itself and a hash.
            deployment = key._replace(kind="Deployment", name=key.name.rpartition("-")[0])
            if key.kind == "ReplicaSet" and deployment in snapshot.workloads:
                chain.append(deployment)
            break
        obj = parent
    return chain
