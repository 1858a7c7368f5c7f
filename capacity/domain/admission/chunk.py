"""The pod that a buffer holds room for, from whichever reference it has."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from capacity.domain.admission.admitted import Admitted, admit
from capacity.domain.admission.edits import has_new_template, pod_template_of
from capacity.domain.admission.unchecked import Topic, Unchecked, in_words, named
from capacity.domain.admission.webhooks import as_admitted_before
from capacity.domain.admission.witnesses import Witness, template_behind
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import NotReadyError, find_workload, require_readable, workload_key
from capacity.domain.fit.demand import Claim, Demand, NewClaim, demand_of_spec
from capacity.domain.names import HOSTNAME_LABEL
from capacity.domain.objects import kinds
from capacity.domain.objects.boost_record import labels_before_boost, spec_before_boost
from capacity.domain.objects.buffers import CapacityBuffer, ScalableRef
from capacity.domain.objects.meta import LabelSelector, SelectorRequirement
from capacity.domain.objects.pods import (
    Affinity,
    Pod,
    PodAffinity,
    PodAffinityTerm,
    PodSpec,
    Template,
    TemplateMetadata,
)
from capacity.domain.objects.requests import Amounts, spec_requests
from capacity.domain.objects.workloads import Workload

# Upstream names the core group `core` when it reads a template, and leaves it empty to read a scale.
_HAS_TEMPLATE = {
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps", "StatefulSet"),
    ("batch", "Job"),
    ("core", "ReplicationController"),
}
_REVISION_LABELS = {
    "Deployment": "pod-template-hash",
    "Rollout": "rollouts-pod-template-hash",
    "StatefulSet": "controller-revision-hash",
}


@dataclass(frozen=True)
class Chunk:
    namespace: str
    template: Template  # As the API server would admit it.
    source: str
    admitted: Admitted
    requests: Amounts
    workload: Workload | None = None
    workload_replicas: int | None = None
    unread: tuple[str, ...] = ()  # The fields of its template that Headroom does not follow.

    @cached_property
    def demand(self) -> Demand:
        """Work out one pod's demand, with its claims from a StatefulSet's templates yet to be made."""
        spec = self.template.spec
        if not (templates := self._claim_templates):
            return demand_of_spec(self.namespace, self.template.metadata.labels, spec)
        others = tuple(each for each in spec.volumes if each.name not in templates)
        demand = demand_of_spec(self.namespace, self.template.metadata.labels, replace(spec, volumes=others))
        return demand._replace(claims=(*demand.claims, *templates.values()))

    def demands(
        self, count: int, snapshot: Snapshot, running: Collection[str] = ()
    ) -> list[tuple[Demand, int]]:
        """List so many more pods' demands, in runs. A StatefulSet's pod gets the claims of its namesake.

        They follow the workload's replicas or, given the names of its `running` pods, fill the gaps.
        """
        if not (self.workload and self._claim_templates):
            return [(self.demand, count)]
        name, first = self.workload.name, self.workload.spec.ordinals.start
        taken = {int(ordinal) for each in running if (ordinal := each.rpartition("-")[2]).isdecimal()}
        if not running:
            first += self.workload_replicas or 0
        kept: dict[int, dict[NewClaim, Claim]] = defaultdict(dict)
        for claim in snapshot.in_namespace(kinds.CLAIM, self.namespace):
            stem, _, ordinal = claim.name.rpartition("-")
            new = (
                self._claim_templates.get(stem.removesuffix(f"-{name}"))
                if stem.endswith(f"-{name}")
                else None
            )
            if new and ordinal.isdecimal() and int(ordinal) not in taken:
                # Its place among the pods to come.
                place = int(ordinal) - first - sum(first <= each < int(ordinal) for each in taken)
                if int(ordinal) >= first and place < count:
                    kept[place][new] = Claim(self.namespace, claim.name)
        runs, done = [], 0
        for place, claims in sorted(kept.items()):
            own = tuple(
                claims.get(each, each) if isinstance(each, NewClaim) else each for each in self.demand.claims
            )
            runs += [(self.demand, place - done), (self.demand._replace(claims=own), 1)]
            done = place + 1
        return [run for run in (*runs, (self.demand, count - done)) if run[1]]

    def unverified(self, count: int, snapshot: Snapshot, running: Collection[str] = ()) -> list[str]:
        return in_words(self.unchecked(count, snapshot, running))

    def unchecked(self, count: int, snapshot: Snapshot, running: Collection[str] = ()) -> list[Unchecked]:
        found = [*named(Topic.FIELD, self.unread), *self.admitted.unchecked]
        if self.demand.claims:
            shared = [each for each in self.demand.claims if isinstance(each, Claim)]
            are_shared = count > 1 or any(each in snapshot.occupancy.claims for each in shared)
            for demand, _ in self.demands(max(count, 1), snapshot, running):
                for claim in demand.claims:
                    doubts = snapshot.storage.unverified((claim,), are_shared and claim in shared)
                    # A claim that now asks for something else is in doubt anew.
                    subject = claim, snapshot.storage.need_of(claim)
                    found += (Unchecked(Topic.CLAIM, subject, words) for words in doubts)
        return found

    @cached_property
    def _claim_templates(self) -> dict[str, NewClaim]:
        templates = self.workload.spec.volume_claim_templates if self.workload else ()
        return {
            each.metadata.name: NewClaim.of(each.metadata.name, each.spec, each.metadata.annotations)
            for each in templates
        }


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
    chunk = _chunk(namespace, source.template, f"PodTemplate {name}", snapshot)
    return dataclasses.replace(chunk, unread=source.unread_in_pods)


def chunk_of_workload(workload: Workload, snapshot: Snapshot, from_pods: bool = True) -> Chunk | None:
    """Shape one more of a workload's pods: like the newest that it owns, or else like its template."""
    newest = snapshot.newest_pod(workload) if from_pods else None
    return snapshot.cached(
        workload.uid,
        (workload, (newest, snapshot.admission_rules)),
        lambda: _chunk_like(newest, workload, snapshot),
        holds=lambda chunk: chunk is None or chunk.admitted.is_lasting,
    )


def chunk_to_come(workload: Workload, snapshot: Snapshot) -> Chunk | None:
    """Shape a pod that the workload will make: of its new template, where a manifest has given it one."""
    template = pod_template_of(workload)
    if not (template and has_new_template(workload, snapshot)):
        return chunk_of_workload(workload, snapshot)
    newest, kept = snapshot.newest_pod(workload), None
    if newest and (behind := template_behind(newest, snapshot)):
        kept = as_admitted_before(template, Witness(newest, behind), snapshot)
    template = kept or template
    # Rules with `matchLabelKeys` tell the new pods from the old by this label.
    revision = {_REVISION_LABELS[workload.kind]: "new"} if workload.kind in _REVISION_LABELS else {}
    metadata = replace(template.metadata, labels=template.metadata.labels | revision)
    source, like, spec = f"the new template of {workload.key}", newest if kept else None, template.spec
    if newest and workload.spec.strategy and workload.spec.strategy.avoids_stable_pods:
        spec = _apart_from(newest, spec)
    return _chunk(workload.namespace, Template(metadata, spec), source, snapshot, workload, 0, like)


def _apart_from(stable: Pod, spec: PodSpec) -> PodSpec:
    """Add the rule by which Argo keeps a Rollout's new pods off the nodes of the stable ones."""
    is_old = SelectorRequirement(_REVISION_LABELS["Rollout"], "NotIn", ("new",))
    term = PodAffinityTerm(HOSTNAME_LABEL, LabelSelector(labels_before_boost(stable), (is_old,)))
    affinity = spec.affinity or Affinity()
    rules = affinity.pod_anti_affinity or PodAffinity()
    rules = replace(rules, required=(*rules.required, term))
    return replace(spec, affinity=replace(affinity, pod_anti_affinity=rules))


def _chunk_like(newest: Pod | None, workload: Workload, snapshot: Snapshot) -> Chunk | None:
    namespace, own = workload.namespace, workload.spec.template
    if newest:
        replicas = workload.status.replicas if workload.status else workload.desired_replicas
        template = template_of(newest, own.metadata.annotations if own else {})
        source = f"the newest pod of {workload.key}"
        return _chunk(namespace, template, source, snapshot, workload, replicas, newest)
    if own:
        source = f"the template of {workload.key}"
        return _chunk(namespace, own, source, snapshot, workload, workload.desired_replicas)
    return None


def _from_workload(namespace: str, ref: ScalableRef, snapshot: Snapshot) -> Chunk:
    if not ref.api_group and ("apps", ref.kind) in _HAS_TEMPLATE and snapshot.count(kinds.NODE_POOL):
        ref = replace(ref, api_group="apps")  # Karpenter reads it so, unlike Cluster Autoscaler.
    workload = find_workload(workload_key(namespace, ref), snapshot)
    kind = (ref.api_group, ref.kind)
    has_scale = not kinds.lacks_scale(*kind) and kind != ("core", "ReplicationController")
    if has_scale:
        require_readable(kinds.POD, "", namespace, snapshot)
    if kind not in _HAS_TEMPLATE:
        if not has_scale:
            raise NotReadyError(f"a {ref.kind} has no scale subresource; use a podTemplateRef")
        if not snapshot.newest_pod(workload):
            hint = "; set apiGroup to core to use its template" if ref.kind == "ReplicationController" else ""
            raise NotReadyError(f"{workload.key} owns no pod to take the shape from{hint}")
    chunk = chunk_of_workload(workload, snapshot, from_pods=has_scale)
    if chunk is None:
        raise NotReadyError(f"{workload.key} has no pod template")
    return chunk


def template_of(pod: Pod, annotations: dict[str, str] | None = None) -> Template:
    """Make the template of the pod that would take its place: on no node, and without its boost."""
    metadata = TemplateMetadata(labels_before_boost(pod), annotations or {})
    return Template(metadata, replace(spec_before_boost(pod), node_name=""))


def _chunk(
    namespace: str,
    template: Template,
    source: str,
    snapshot: Snapshot,
    workload: Workload | None = None,
    replicas: int | None = None,
    like: Pod | None = None,
) -> Chunk:
    if not template.spec.containers:
        raise NotReadyError(f"{source} has no containers")
    # A virtual pod has no node and no deadline, so `Terminating` quotas never apply to it.
    spec = replace(template.spec, node_name="", active_deadline_seconds=None)
    admitted = admit(replace(template, spec=spec), namespace, snapshot, like)
    return Chunk(
        namespace,
        replace(template, spec=admitted.spec),
        source,
        admitted,
        spec_requests(admitted.spec),
        workload,
        replicas,
        workload.unread_in_pods if workload else (),
    )
