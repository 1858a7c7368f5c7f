"""The pod that a buffer holds room for, from whichever reference it has."""

from dataclasses import dataclass
from functools import cached_property
from operator import is_

from msgspec.structs import replace

from capacity.domain.boost.record import labels_before_boost, spec_before_boost
from capacity.domain.defaulting import as_admitted
from capacity.domain.fit.demand import Demand, demand_of_spec
from capacity.domain.fit.unverified import unverified_constraints
from capacity.domain.objects import kinds
from capacity.domain.objects.buffers import CapacityBuffer, ScalableRef
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.pods import Pod, Template, TemplateMetadata
from capacity.domain.objects.workloads import Workload, WorkloadKey
from capacity.domain.requests import Amounts, spec_requests
from capacity.domain.snapshot import Snapshot
from capacity.domain.targets import NotReadyError, find_workload, require_readable

# Upstream names the core group `core` when it reads a template, and leaves it empty to read a scale.
_HAS_TEMPLATE = {
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps", "StatefulSet"),
    ("batch", "Job"),
    ("core", "ReplicationController"),
}


@dataclass(frozen=True)
class Chunk:
    namespace: str
    template: Template  # As the API server would admit it.
    source: str
    unverified: tuple[str, ...]
    workload: Workload | None = None
    workload_replicas: int | None = None

    @cached_property
    def requests(self) -> Amounts:
        return spec_requests(self.template.spec)

    @cached_property
    def demand(self) -> Demand:
        return demand_of_spec(self.namespace, self.template.metadata.labels, self.template.spec)


def resolve_chunk(buffer: CapacityBuffer, snapshot: Snapshot) -> Chunk:
    spec, namespace = buffer.spec, buffer.namespace
    if spec.pod_template_ref and spec.scalable_ref:
        raise NotReadyError("podTemplateRef and scalableRef exclude each other; remove one")
    if spec.scalable_ref:
        return _from_workload(namespace, spec.scalable_ref, snapshot)
    if not spec.pod_template_ref:
        raise NotReadyError("it has neither a podTemplateRef nor a scalableRef")
    name = spec.pod_template_ref.name
    require_readable(kinds.POD_TEMPLATE, name, namespace, snapshot)
    source = snapshot.get(kinds.POD_TEMPLATE, namespace, name)
    if source is None:
        raise NotReadyError(f"PodTemplate {name} is not found in namespace {namespace}")
    return _chunk(namespace, source.template, f"PodTemplate {name}", snapshot)


def workload_key(namespace: str, ref: ScalableRef) -> WorkloadKey:
    return WorkloadKey(namespace, "" if ref.api_group == "core" else ref.api_group, ref.kind, ref.name)


def chunk_of_workload(workload: Workload, snapshot: Snapshot, from_pods: bool = True) -> Chunk | None:
    """One more of its pods: like the newest that it owns, or else like its template."""
    newest = max(snapshot.pods_owned_by(workload), key=oldest_first, default=None) if from_pods else None
    # Objects are replaced and never changed, so the same objects give the same chunk.
    inputs, known = (workload, newest, snapshot.admission_rules), snapshot.derived.get(workload.uid)
    if known is None or not all(map(is_, inputs, known[0])):
        known = snapshot.derived[workload.uid] = inputs, _chunk_like(newest, workload, snapshot)
    return known[1]


def _chunk_like(newest: Pod | None, workload: Workload, snapshot: Snapshot) -> Chunk | None:
    namespace, own = workload.namespace, workload.spec.template
    if newest:
        replicas = workload.status.replicas if workload.status else workload.desired_replicas
        template = template_of(newest, own.metadata.annotations if own else {})
        return _chunk(namespace, template, f"the newest pod of {workload.key}", snapshot, workload, replicas)
    if own:
        source = f"the template of {workload.key}"
        return _chunk(namespace, own, source, snapshot, workload, workload.desired_replicas)
    return None


def _from_workload(namespace: str, ref: ScalableRef, snapshot: Snapshot) -> Chunk:
    workload = find_workload(workload_key(namespace, ref), snapshot)
    kind = (ref.api_group, ref.kind)
    has_scale = not kinds.lacks_scale(*kind) and kind != ("core", "ReplicationController")
    if has_scale:
        require_readable(kinds.POD, "", namespace, snapshot)
    if kind not in _HAS_TEMPLATE:
        if not has_scale:
            raise NotReadyError(f"a {ref.kind} has no scale subresource; use a podTemplateRef")
        if not snapshot.pods_owned_by(workload):
            hint = "; set apiGroup to core to use its template" if ref.kind == "ReplicationController" else ""
            raise NotReadyError(f"{workload.key} owns no pod to take the shape from{hint}")
    chunk = chunk_of_workload(workload, snapshot, from_pods=has_scale)
    if chunk is None:
        raise NotReadyError(f"{workload.key} has no pod template")
    return chunk


def template_of(pod: Pod, annotations: dict[str, str] | None = None) -> Template:
    """What would take its place: on no node, and without its boost."""
    metadata = TemplateMetadata(labels_before_boost(pod), annotations or {})
    return Template(metadata, replace(spec_before_boost(pod), node_name=""))


def _chunk(
    namespace: str,
    template: Template,
    source: str,
    snapshot: Snapshot,
    workload: Workload | None = None,
    replicas: int | None = None,
) -> Chunk:
    if not template.spec.containers:
        raise NotReadyError(f"{source} has no containers")
    # A virtual pod has no node and no deadline, so `Terminating` quotas never apply to it.
    spec = as_admitted(
        replace(template.spec, node_name="", active_deadline_seconds=None), namespace, snapshot
    )
    unverified = unverified_constraints(spec)
    if workload and not any(volume.persistent_volume_claim for volume in spec.volumes):
        claims = workload.spec.volume_claim_templates
        unverified += [f"volume {claim.metadata.name} (volume claim template)" for claim in claims]
    runtime = spec.runtime_class_name
    if runtime and not snapshot.get(kinds.RUNTIME_CLASS, "", runtime):
        unverified.append(f"RuntimeClass {runtime}, which is not found")
    return Chunk(namespace, replace(template, spec=spec), source, tuple(unverified), workload, replicas)
