"""What an API server would refuse, and no decision can go on with. In a dump it is bad input."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from capacity.domain.authoring.rules import quantity_problems, spec_problems
from capacity.domain.findings import Code, Finding, ref
from capacity.domain.intake.documents import Manifest
from capacity.domain.objects import kinds
from capacity.domain.objects.buffers import BufferSpec, CapacityBuffer
from capacity.domain.objects.codec import convert
from capacity.domain.objects.hpas import HorizontalPodAutoscaler
from capacity.domain.objects.meta import KubeObject, group_of
from capacity.domain.objects.pods import Pod, PodSpec, PodTemplate
from capacity.domain.objects.vpas import VerticalPodAutoscaler
from capacity.domain.objects.workloads import Workload

BUFFER_VERSIONS = tuple(map(kinds.BUFFER.api_version, kinds.BUFFER.versions))
_HPA_VERSIONS = ("autoscaling/v2", "autoscaling/v2beta2", "autoscaling/v1")
# Where autoscaling/v1 keeps what it has no field for.
_V1_ANNOTATIONS = ("autoscaling.alpha.kubernetes.io/metrics", "autoscaling.alpha.kubernetes.io/behavior")


def refusal_of(obj: KubeObject) -> str:
    """Give the first, which names its field."""
    if isinstance(obj, Pod):
        return _pod_refusal("spec", obj.spec)
    if isinstance(obj, Workload) and obj.spec.template:
        return _pod_refusal("spec.template.spec", obj.spec.template.spec)
    if isinstance(obj, PodTemplate):
        return _pod_refusal("template.spec", obj.template.spec)
    return next(_other_refusals(obj), "")


def _other_refusals(obj: KubeObject) -> Iterator[str]:
    if isinstance(obj, CapacityBuffer):
        yield from (problem.message for problem in spec_problems(obj.spec))
    elif isinstance(obj, HorizontalPodAutoscaler):
        if obj.spec.max_replicas < (least := max(1, obj.spec.min_replicas)):
            yield f"spec.maxReplicas must be at least {least}"
    elif isinstance(obj, VerticalPodAutoscaler):
        for path, boost in obj.startup_boosts.items():
            if boost.cpu and boost.cpu.quantity is not None:
                problems = quantity_problems(f"{path}.cpu.quantity", boost.cpu.quantity)
                yield from (problem.message for problem in problems)


@lru_cache(maxsize=1000)
def type_refusal(api_version: str, kind: str) -> str:
    """A misspelt Node would otherwise be passed over as an unrelated kind, and change the answer."""
    group = group_of(api_version)
    if not group and _letters(kind) == "list":  # Its items would all be passed over.
        return f"{api_version} {kind} is misspelt: write apiVersion: v1, kind: List"
    for known in (each for each in kinds.WATCHED if _letters(each.name) == _letters(kind)):
        # A custom resource's group has a dot, so no other workload can be meant.
        is_meant = _letters(known.group) == _letters(group) or (known in kinds.WORKLOADS and "." not in group)
        if is_meant and (known.group, known.name) != (group, kind):
            right = f"apiVersion: {known.api_version()}, kind: {known.name}"
            return f"{api_version} {kind} is misspelt: write {right}"
    return ""


def _letters(text: str) -> str:
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", text)).casefold()


def needs_manifest(api_version: str, kind: str) -> bool:
    """Whether `manifest_refusals` has anything to check."""
    return kind == kinds.BUFFER.name or (kind == kinds.HPA.name and api_version != kinds.HPA.api_version())


def manifest_refusals(manifest: Manifest) -> Iterator[str]:
    """What the decoded object does not show."""
    version = manifest["apiVersion"]
    if manifest["kind"] == kinds.BUFFER.name:
        if version not in BUFFER_VERSIONS:
            yield f"apiVersion must be {' or '.join(BUFFER_VERSIONS)}"
        if manifest.get("spec") is None:
            yield "spec is missing"
    elif manifest["kind"] == kinds.HPA.name:
        if version not in _HPA_VERSIONS:
            yield f"apiVersion must be {' or '.join(_HPA_VERSIONS)}"
        annotations = convert(manifest, KubeObject).metadata.annotations
        if version == "autoscaling/v1" and annotations.keys() & _V1_ANNOTATIONS:
            yield "it keeps metrics or behavior in annotations: dump it with `kubectl get hpa.v2.autoscaling`"


def unknown_field_findings(buffer: KubeObject, spec: dict[str, Any]) -> Iterator[Finding]:
    """Not a refusal, since a cluster may have a newer CRD. More often it is a typing error."""
    known = BufferSpec.__struct_encode_fields__
    if unknown := sorted(spec.keys() - known):
        yield Finding(
            Code.BUFFER_UNKNOWN_FIELD,
            f"Buffer {buffer.name} has fields that are ignored: spec.{', spec.'.join(unknown)}",
            f"Check the spelling. The fields are {', '.join(known)}.",
            (ref(buffer),),
        )


def _pod_refusal(path: str, spec: PodSpec) -> str:
    for field, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers):
            resources = container.resources
            for side, amounts in (("limits", resources.limits), ("requests", resources.requests)):
                for resource, amount in amounts.items():
                    if amount.milli < 0:
                        where = f"{path}.{field}[{index}].resources.{side}.{resource}"
                        return f"{amount} is negative - at `{where}`"
    for index, rule in enumerate(spec.topology_spread_constraints):
        at = f"{path}.topologySpreadConstraints[{index}]"
        if rule.when_unsatisfiable not in ("DoNotSchedule", "ScheduleAnyway"):
            return f"{at}.whenUnsatisfiable must be DoNotSchedule or ScheduleAnyway"
        if rule.max_skew < 1:
            return f"{at}.maxSkew must be at least 1"
    return ""
