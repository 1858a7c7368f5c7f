"""A boost's changes to its pod, as the API server takes them."""

from typing import Any

from msgspec.structs import replace

from capacity.domain.names import VPA_BOOST_ANNOTATION_PREFIX
from capacity.domain.objects import kinds
from capacity.domain.objects.boost_record import ANNOTATION, OPEN_LABEL, Booster, BoostOutcome, BoostRecord
from capacity.domain.objects.codec import encode, to_document
from capacity.domain.objects.cpu import Cpus, with_cpus
from capacity.domain.objects.pods import Pod, Requirements
from capacity.domain.objects.quantity import format_cpu

Document = dict[str, Any]

UNLABELLING_PATCH: Document = {"metadata": {"labels": {OPEN_LABEL: None}}}


def admission_patch(pod: Pod, record: BoostRecord) -> list[Document]:
    """Build the boost's JSON patch. It writes labels and annotations whole, so `pod` must have them all."""
    annotations, patch = {ANNOTATION: str(record)}, []
    boosted = with_cpus(pod.spec, record.grants).containers
    for index, (before, after) in enumerate(zip(pod.spec.containers, boosted, strict=True)):
        if before == after:
            continue
        for field in ("requests", "limits"):
            if (amounts := getattr(after.resources, field)) != getattr(before.resources, field):
                patch.append(_set(f"/spec/containers/{index}/resources/{field}", to_document(amounts)))
        if _is_vpa_boost(record):
            annotations[VPA_BOOST_ANNOTATION_PREFIX + before.name] = _vpa_annotation(before.resources)
    if record.booster == Booster.HEADROOM and record.outcome != BoostOutcome.SKIPPED:
        patch.append(_set("/metadata/labels", pod.metadata.labels | {OPEN_LABEL: "true"}))
    return [*patch, _set("/metadata/annotations", pod.metadata.annotations | annotations)]


def resize_patch(cpus: Cpus) -> Document:
    """Build a strategic merge patch for `pods/resize`, which names nothing but CPU."""
    containers = [
        {
            "name": name,
            "resources": {"requests": {"cpu": format_cpu(cpu.request)}}
            | ({} if cpu.limit is None else {"limits": {"cpu": format_cpu(cpu.limit)}}),
        }
        for name, cpu in cpus.items()
    ]
    return {"spec": {"containers": containers}}


def restart_patch(record: BoostRecord) -> Document:
    """Build the merge patch that records a restart. It goes first, so no boost lacks its way back."""
    label = None if record.outcome == BoostOutcome.SKIPPED else "true"
    return {"metadata": {"labels": {OPEN_LABEL: label}, "annotations": {ANNOTATION: str(record)}}}


def recall_patch(record: BoostRecord) -> Document:
    """Build the merge patch that marks a boost as recalled. It goes before the resize, which may fail."""
    return {"metadata": {"annotations": {ANNOTATION: str(replace(record, recalled=True))}}}


def closing_patch(record: BoostRecord, rescued: bool) -> Document:
    """Build the merge patch that ends a boost. The record stays, so this start is not boosted again."""
    ended = replace(record, ended="rescued" if rescued else "reverted")
    # The VPA leaves a pod alone for as long as it has these.
    marks = {VPA_BOOST_ANNOTATION_PREFIX + name: None for name in record.containers if _is_vpa_boost(record)}
    return {"metadata": {"labels": {OPEN_LABEL: None}, "annotations": {ANNOTATION: str(ended), **marks}}}


def _is_vpa_boost(record: BoostRecord) -> bool:
    return record.booster == Booster.HEADROOM and record.policy.startswith(f"{kinds.VPA.name}/")


def _vpa_annotation(resources: Requirements) -> str:
    parts = {"requests": resources.requests, "limits": resources.limits}
    kept = {
        part: {name: amounts[name] for name in amounts.keys() & {"cpu", "memory"}}
        for part, amounts in parts.items()
    }
    return encode(kept).decode()


def _set(path: str, value: object) -> Document:
    return {"op": "add", "path": path, "value": value}
