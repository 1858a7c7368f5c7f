"""The objects of all files, each once, as a cluster would hold them after `kubectl apply`."""

from msgspec.structs import replace

from capacity.domain.admission.quotas import usage_of
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.hpas.handover import DISABLED, owners_policies
from capacity.domain.intake.documents import has_uid_of_manifest, uid_of_manifest
from capacity.domain.intake.programs import Programs
from capacity.domain.objects import kinds
from capacity.domain.objects.buffers import CapacityBuffer
from capacity.domain.objects.cluster import Node, NodeStatus, ResourceQuota
from capacity.domain.objects.hpas import HorizontalPodAutoscaler
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject
from capacity.domain.objects.pods import Pod, PodStatus
from capacity.domain.objects.storage import PersistentVolume, PersistentVolumeClaim
from capacity.domain.objects.workloads import ARGO_ROLLOUT, CustomObject, Workload, WorkloadKey
from capacity.plan.custom_objects import as_edit, as_owner, with_defaults


class Inventory:
    def __init__(self, snapshot: Snapshot, is_change: bool, programs: Programs) -> None:
        """Unless all of it `is_change`, only what has no UID or replaces an earlier object is."""
        self._snapshot, self._is_change, self._programs = snapshot, is_change, programs
        self._implied: set[str] = set()
        self._rescaled: set[WorkloadKey] = set()
        self._uncounted: list[ResourceQuota] = []
        self._custom: dict[WorkloadKey, CustomObject] = {}  # These wait for the last file.
        self._new_hpas: set[str] = set()
        self._of_keda: dict[tuple[str, str], HorizontalPodAutoscaler] = {}

    def find(self, kind: Kind[KubeObject], obj: KubeObject) -> KubeObject | None:
        """Find the object that this one would replace."""
        if isinstance(obj, Workload):
            return self._snapshot.workloads.get(obj.key)
        return self._snapshot.get(kind, obj.metadata.namespace, obj.metadata.name)

    def apply(self, kind: Kind[KubeObject], obj: KubeObject, is_implied: bool = False) -> None:
        """The last one of a name wins, but one that the files only imply yields to one that they state."""
        snapshot, earlier = self._snapshot, self.find(kind, obj)
        if isinstance(earlier, Workload) and isinstance(obj, Workload):
            self._programs.digest(earlier, obj)
        if isinstance(obj, CustomObject) and (earlier or self._is_edit(kind, obj)):
            self._custom[obj.key] = obj
            return
        if is_implied and isinstance(obj, HorizontalPodAutoscaler):
            self._of_keda[obj.namespace, obj.name] = obj
        if is_implied and earlier and earlier.uid not in self._implied and not self._is_change:
            return
        if (holder := snapshot.by_uid(obj.metadata.uid)) and holder != earlier:
            # A dumped object that was copied and renamed is a new one.
            obj.metadata.uid, obj.metadata.creation_timestamp = uid_of_manifest(kind, obj), None
        if earlier and self._is_edit(kind, obj):
            _keep_what_the_cluster_set(earlier, obj)
        if isinstance(obj, Workload) and (earlier or self._is_edit(kind, obj)):
            snapshot.edited.setdefault(obj.key, earlier if isinstance(earlier, Workload) else None)
        elif isinstance(obj, HorizontalPodAutoscaler) and (earlier or self._is_edit(kind, obj)):
            self._rescaled.add(WorkloadKey.of_target(obj.namespace, obj.spec.scale_target_ref))
            if self._is_change and not earlier:
                self._new_hpas.add(obj.uid)
        elif isinstance(obj, ResourceQuota) and not obj.status.hard:
            self._uncounted.append(obj)
        uid = obj.metadata.uid
        (self._implied.add if is_implied else self._implied.discard)(uid)
        snapshot.put(kind, obj)

    def apply_stored(self, kind: Kind[KubeObject], obj: KubeObject) -> None:
        """Apply a cluster's node, pod, volume or workload. One that replaces nothing is simply added."""
        if self.find(kind, obj) or self._snapshot.by_uid(obj.metadata.uid):
            self.apply(kind, obj)
        else:
            self._snapshot.put_new(kind, obj)

    def delete(self, kind: Kind[KubeObject], obj: KubeObject) -> None:
        """Deletes the object of this one's name, with its pods."""
        snapshot = self._snapshot
        if earlier := snapshot.get(kind, obj.namespace, obj.name):
            for pod in (each for each in snapshot.children_of(earlier) if isinstance(each, Pod)):
                snapshot.remove(kinds.POD, pod.uid)
            snapshot.remove(kind, earlier.uid)

    def _is_edit(self, kind: Kind[KubeObject], obj: KubeObject) -> bool:
        return self._is_change or has_uid_of_manifest(kind, obj)

    def follow_references(self) -> None:
        """After each file."""
        snapshot, edited = self._snapshot, self._snapshot.edited
        for key in self._rescaled & snapshot.workloads.keys():
            edited.setdefault(key, snapshot.workloads[key])
        for rollout in [
            each for each in snapshot.all(kinds.CUSTOM_WORKLOAD) if each.key[1:3] == ARGO_ROLLOUT
        ]:
            spec, ref = rollout.spec, rollout.spec.workload_ref
            spec, program = replace(spec, replicas=rollout.desired_replicas), rollout.program
            if source := ref and snapshot.workloads.get(WorkloadKey.of_target(rollout.namespace, ref)):
                if source.key in edited:
                    edited.setdefault(rollout.key, rollout)
                spec = replace(
                    spec, template=source.spec.template, selector=spec.selector or source.spec.selector
                )
                self._programs.digest(source)
                program = source.program
            snapshot.put(kinds.CUSTOM_WORKLOAD, replace(rollout, spec=spec, program=program))

    def finish(self) -> None:
        """After the last file, as any may have pods or HPAs."""
        for obj in self._custom.values():
            parent = obj.defaults_from and WorkloadKey.of_target(obj.namespace, obj.defaults_from)
            found = self._custom.get(parent) or self._snapshot.workloads.get(parent) if parent else None
            for part in (with_defaults(obj, found), *obj.parts):
                self._apply_custom(part)
        self.follow_references()
        for hpa in self._snapshot.all(kinds.HPA):
            self._keep_the_size_of(hpa)
        self._count_new_quotas()
        for hpa in self._of_keda.values():
            if hpa.is_paused:  # KEDA deletes even an HPA that the input has.
                self.apply(kinds.HPA, hpa)

    def _apply_custom(self, obj: CustomObject) -> None:
        snapshot, obj = self._snapshot, as_owner(obj, self._snapshot)
        kind = kinds.find_watched(obj.key.group, obj.kind) or kinds.CUSTOM_WORKLOAD
        if before := snapshot.workloads.get(obj.key):
            _keep_what_the_cluster_set(before, obj)
        after, today = as_edit(obj, before, snapshot)
        snapshot.edited[obj.key] = today
        snapshot.put(kind, after)

    def _keep_the_size_of(self, hpa: HorizontalPodAutoscaler) -> None:
        """An active HPA undoes a manifest's `replicas`. A new one may want any size, so the larger counts."""
        snapshot, key = self._snapshot, WorkloadKey.of_target(hpa.namespace, hpa.spec.scale_target_ref)
        if not (before := snapshot.edited.get(key)):
            return
        workload = snapshot.workloads[key]
        live, stated, policies = before.desired_replicas, workload.desired_replicas, owners_policies(hpa)
        is_off = not live or not (stated or hpa.scaled_object) or hpa.is_paused
        is_blind = any(
            (each.type, each.status) == ("ScalingActive", "False") for each in hpa.status.conditions
        )
        if (
            is_off
            or is_blind
            or live == stated
            or (policies.up if stated < live else policies.down) == DISABLED
        ):
            return
        if stated < live or hpa.uid not in self._new_hpas:
            snapshot.overruled[key] = hpa.name, stated
            kind = kinds.find_watched(key.group, key.kind) or kinds.CUSTOM_WORKLOAD
            snapshot.put(kind, replace(workload, spec=replace(workload.spec, replicas=live)))

    def _count_new_quotas(self) -> None:
        for quota in self._uncounted:
            used = usage_of(quota, self._snapshot.in_namespace(kinds.POD, quota.namespace))
            quota.status = replace(quota.status, used=used | quota.status.used)


def _keep_what_the_cluster_set(live: KubeObject, applied: KubeObject) -> None:
    """A workload's or a buffer's status is left out: it describes a size that is about to change."""
    metadata = applied.metadata
    metadata.uid = live.uid
    metadata.creation_timestamp = live.metadata.creation_timestamp or metadata.creation_timestamp
    metadata.owner_references = metadata.owner_references or live.metadata.owner_references
    if isinstance(live, Workload) and isinstance(applied, Workload) and applied.spec.replicas is None:
        applied.spec.replicas = live.spec.replicas
    elif isinstance(live, ResourceQuota) and isinstance(applied, ResourceQuota):
        applied.status = replace(applied.status, used=applied.status.used or live.status.used)
    elif isinstance(live, Node) and isinstance(applied, Node) and applied.status == NodeStatus():
        applied.status = live.status
    elif isinstance(live, Pod) and isinstance(applied, Pod) and applied.status == PodStatus():
        applied.status = live.status
        applied.spec.node_name = applied.spec.node_name or live.spec.node_name
    elif not isinstance(applied, Workload | CapacityBuffer | Node | Pod) and hasattr(live, "status"):
        setattr(applied, "status", live.status)  # noqa: B010
    if isinstance(live, PersistentVolumeClaim) and isinstance(applied, PersistentVolumeClaim):
        metadata.annotations = live.metadata.annotations | metadata.annotations
        applied.spec.volume_name = applied.spec.volume_name or live.spec.volume_name
        if applied.spec.storage_class_name is None:
            applied.spec.storage_class_name = live.spec.storage_class_name
    elif isinstance(live, PersistentVolume) and isinstance(applied, PersistentVolume):
        applied.spec.claim_ref = applied.spec.claim_ref or live.spec.claim_ref
