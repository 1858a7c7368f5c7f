"""Pods of one controller are nearly the same, so they share their equal parts and their demand.

That is what lets 150,000 pods fit in a few hundred megabytes.
"""

from sys import intern

from msgspec.structs import replace

from capacity.domain.fit.demand import Demand, demand_of_pod
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.requests import pending_resize


class Siblings:
    def __init__(self) -> None:
        self._latest: dict[str, tuple[Pod, Demand]] = {}  # By their first owner's UID.

    def adopt(self, pod: Pod) -> Demand:
        """Swap the pod's parts for equal ones that are held already, and return its demand."""
        _intern_words(pod)
        if not pod.metadata.owner_references:
            return demand_of_pod(pod)
        owner = pod.metadata.owner_references[0].uid
        latest = self._latest.get(owner)
        if latest is None or not _share(pod, latest[0]):
            latest = self._latest[owner] = pod, demand_of_pod(pod)
        return latest[1]

    def forget(self, owner: str) -> None:
        self._latest.pop(owner, None)


def _intern_words(pod: Pod) -> None:
    pod.metadata.namespace = intern(pod.metadata.namespace)
    pod.spec.node_name, pod.status.phase = intern(pod.spec.node_name), intern(pod.status.phase)
    for condition in pod.status.conditions:
        condition.type, condition.status = intern(condition.type), intern(condition.status)


def _share(pod: Pod, sibling: Pod) -> bool:
    """Say whether the scheduler sees them alike."""
    spec = replace(sibling.spec, node_name=pod.spec.node_name)
    if alike := spec == pod.spec:
        pod.spec = spec
    else:
        # A StatefulSet's pods differ in their volumes, and a DaemonSet's in their affinity.
        _share_fields(pod.spec, sibling.spec, "containers", "init_containers", "tolerations")
    _share_fields(pod.metadata, sibling.metadata, "generate_name", "owner_references", "annotations")
    alike &= _share_fields(pod.metadata, sibling.metadata, "namespace", "labels", "deletion_timestamp")
    alike &= _share_fields(pod.status, sibling.status, "container_statuses", "init_container_statuses")
    return alike and pending_resize(pod) == pending_resize(sibling)


def _share_fields(own: object, theirs: object, *names: str) -> bool:
    all_equal = True
    for name in names:
        if getattr(own, name) == (value := getattr(theirs, name)):
            setattr(own, name, value)
        else:
            all_equal = False
    return all_equal
