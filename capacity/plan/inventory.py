"""The objects of all files, each once, as a cluster would hold them after `kubectl apply`."""

from msgspec.structs import replace

from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects.cluster import Node, NodeStatus, ResourceQuota
from capacity.domain.objects.documents import synthetic_uid
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject, group_of
from capacity.domain.objects.pods import Pod, PodStatus
from capacity.domain.objects.workloads import Workload

Identity = tuple[str, str, str, str]  # Group, kind, namespace and name.


class Inventory:
    def __init__(self) -> None:
        self.snapshot = Snapshot()
        self._objects: dict[Identity, KubeObject] = {}
        self._identities: dict[str, Identity] = {}  # By UID.
        self._stated: set[Identity] = set()

    def apply(self, kind: Kind[KubeObject], obj: KubeObject, is_implied: bool = False) -> None:
        """The last one of a name wins, but one that the files only imply yields to one that they state."""
        type_ = (
            (group_of(obj.api_version), obj.kind) if isinstance(obj, Workload) else (kind.group, kind.name)
        )
        identity = (*type_, obj.namespace, obj.name)
        if not is_implied:
            self._stated.add(identity)
        elif identity in self._stated:
            return
        if self._identities.setdefault(obj.uid, identity) != identity:
            # A dumped object that was copied and renamed is a new one.
            obj.metadata.uid, obj.metadata.creation_timestamp = synthetic_uid(*identity), None
        if (earlier := self._objects.get(identity)) and obj.uid == synthetic_uid(*identity):
            _keep_what_the_cluster_set(earlier, obj)
        self._objects[identity] = obj
        self.snapshot.put(kind, obj)


def _keep_what_the_cluster_set(live: KubeObject, applied: KubeObject) -> None:
    """A workload's status is left out: it describes the size that the manifest is about to change."""
    metadata = applied.metadata
    metadata.uid = live.uid
    metadata.creation_timestamp = live.metadata.creation_timestamp or metadata.creation_timestamp
    metadata.owner_references = metadata.owner_references or live.metadata.owner_references
    if isinstance(live, ResourceQuota) and isinstance(applied, ResourceQuota):
        applied.status = replace(applied.status, used=applied.status.used or live.status.used)
    elif isinstance(live, Node) and isinstance(applied, Node) and applied.status == NodeStatus():
        applied.status = live.status
    elif isinstance(live, Pod) and isinstance(applied, Pod) and applied.status == PodStatus():
        applied.status = live.status
        applied.spec.node_name = applied.spec.node_name or live.spec.node_name
