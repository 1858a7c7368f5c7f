"""What a buffer would do, by the same assessment that reconciliation makes."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from msgspec.structs import replace

from capacity.domain.authoring.evictions import Evictions, likely_evictions
from capacity.domain.authoring.gitops import gitops_warning
from capacity.domain.buffers.assessment import BufferAssessment, assess_buffers
from capacity.domain.buffers.placeholders.caps import InjectionPolicy
from capacity.domain.buffers.report import BufferRow, buffer_row
from capacity.domain.buffers.result import BufferResult
from capacity.domain.buffers.writers import Rivals
from capacity.domain.cluster.families import Family
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.findings import ref
from capacity.domain.intake.documents import Manifest, as_yaml, read_manifest
from capacity.domain.names import OWNER_SIZE_ANNOTATION
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import KubeObject
from capacity.domain.reports import Mark, as_document
from capacity.domain.schedules.week import Week, coming_week
from capacity.domain.self_sizing.members import Clientele, clientele_of


@dataclass(frozen=True)
class Preview:
    report: Annotated[BufferRow, Mark.UNLISTED]
    limited_by: str
    findings: list[str]
    evictions: Annotated[Evictions | None, "Set if its new nodes are likely to get unprotected pods evicted."]
    gitops: Annotated[str, "Set if a tool may undo the change."]
    stale: Annotated[str, "Why the figures may be out of date."]
    yaml: str
    week: Annotated[Week | None, Mark.UNLISTED]
    clientele: Annotated[Clientele | None, Mark.UNLISTED] = None  # Of one with a target.


def preview_buffer(
    snapshot: Snapshot,
    now: datetime,
    manifest: Manifest,
    template: Manifest | None = None,
    stale: str = "",
    rivals: Rivals | None = None,
    inject: InjectionPolicy | None = None,
    removed_annotations: Collection[str] = (),
    earlier: BufferAssessment | None = None,
    families: Collection[Family] = (),
) -> Preview:
    """Assess a draft among the other buffers. It is put into the snapshot, which must be a copy."""
    buffer = _read(manifest)
    stored = snapshot.get(kinds.BUFFER, buffer.namespace, buffer.name)
    if stored and not manifest["metadata"].get("uid"):
        # An edit keeps the buffer's age, by which it gets quota and room, and its placeholders.
        kept = {
            key: text for key, text in stored.metadata.annotations.items() if key not in removed_annotations
        }
        kept.pop(OWNER_SIZE_ANNOTATION, None)  # The draft's spec is the owner's.
        buffer.metadata = replace(stored.metadata, annotations=kept | buffer.metadata.annotations)
    snapshot.put(kinds.BUFFER, buffer)
    if template:
        snapshot.put(kinds.POD_TEMPLATE, _read(template))
    assessment = assess_buffers(snapshot, now, rivals, inject, earlier=earlier)
    verdict = next(each for each in assessment.verdicts if each.result.buffer.uid == buffer.uid)
    metadata = buffer.metadata
    report, chunk, clientele = buffer_row(verdict, assessment.zones), verdict.result.chunk, None
    if chunk and report.target and report.target.percent:
        clientele = clientele_of(verdict.result.buffer, report.target.serves, chunk, families, snapshot)
    return Preview(
        report,
        _limited_by(verdict.result),
        [
            f"{each.message.removesuffix('.')}. {each.fix}"
            for each in assessment.findings
            if each.objects[0] == ref(buffer) and not each.part_of
        ],
        likely_evictions(verdict.result, snapshot),
        gitops_warning(metadata.labels, metadata.annotations),
        stale,
        as_yaml(*filter(None, (template, manifest))),
        coming_week(metadata.annotations, as_document(report.schedule), report.sizing, now),
        clientele,
    )


def _read(manifest: Manifest) -> KubeObject:
    found = read_manifest(manifest)
    assert found, "buffers and PodTemplates are kinds that decisions read"
    return found[1]


def _limited_by(result: BufferResult) -> str:
    size, spec = result.size, result.buffer.spec
    if not size:
        return ""
    if size.quotas:
        tightest = size.quotas[0]
        admitted = f"{size.replicas:,} of {size.before_quota:,}"
        return f"ResourceQuota {tightest.quota} admits {admitted}, by {tightest.key}."
    asked = size.asked
    if spec.limits and size.cap is not None and (asked is None or size.cap < asked):
        wanted = "" if asked is None else f" of {asked:,}"
        return (
            f"The limit of {spec.limits[size.cap_resource]} {size.cap_resource} allows {size.cap:,}{wanted}."
        )
    if result.schedule and result.schedule.window:
        return f"The schedule's open window, {result.schedule.window}."
    if size.learnt is not None:
        return f"Its target, which asks for {size.learnt:,} now."
    if size.share is not None and size.share == size.wanted:
        return f"{spec.percentage}% of {size.workload_replicas} replicas, rounded up."
    return f"The count of {size.wanted:,}; no limit or quota holds it back."
