"""A buffer's result as plain data: the one shape that the database, the API and `plan` share."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec

from capacity.domain.buffers.result import BufferResult, BufferState, ZoneFit
from capacity.domain.buffers.sizing import Size
from capacity.domain.buffers.status import BufferVerdict, condition_documents
from capacity.domain.buffers.writers import Writers
from capacity.domain.cluster.machines import Shares
from capacity.domain.fit.demand import scheduler_units
from capacity.domain.fit.shortfall import Rejection
from capacity.domain.names import OWNER_SIZE_ANNOTATION
from capacity.domain.objects.buffers import BufferMetadata, CapacityBuffer
from capacity.domain.objects.codec import to_document
from capacity.domain.objects.meta import Malformed
from capacity.domain.objects.owner_size import owners_spec
from capacity.domain.objects.quantity import format_amounts
from capacity.domain.pools.outlook import Outlook
from capacity.domain.reports import Big, Mark, Name, Report, Stored, WorkloadName
from capacity.domain.schedules.standing import ScheduleReport
from capacity.domain.self_sizing.targets import TargetReport


class BufferReport(Report, kw_only=True):
    namespace: Name
    name: Name
    state: BufferState
    ready: bool
    reason: str
    replicas: int | None
    ready_replicas: int | None
    limited_by_quota: bool = False
    workload: WorkloadName
    source: str
    chunk: dict[str, str]
    chunk_cpu: Annotated[Big, "Millicores.", Mark.UNLISTED] = 0
    chunk_memory: Annotated[Big, "Bytes.", Mark.UNLISTED] = 0
    sizing: dict[str, Any] | None
    schedule: Annotated[ScheduleReport | None, "Null without the schedule annotation."]
    target: Annotated[TargetReport | None, "Null without the target annotation."] = None
    shortfall: tuple[Rejection, ...]
    shortfall_kind: Annotated[str, Stored(16)]
    shortfall_message: str
    cause_code: Annotated[str, "A stable word for the cause.", Stored(32)]
    cause: Annotated[str, "Why it is short, limited or not ready, in plain words."]
    fix: Annotated[str, "What would end that."]
    held_by: Annotated[list[tuple[str, str]], Mark.UNLISTED]
    outlook: Outlook
    zones: list[ZoneFit]
    unverified: list[str]
    depends_on_order: bool = False
    placement: Annotated[dict[str, int], "Virtual pods by node name.", Mark.UNLISTED]
    placeholders: Annotated[int, "Placeholder pods that are running."] = 0
    on_loan: Annotated[int, "Spare pods whose room startup boosts have borrowed."] = 0
    controller: Annotated[str, "Another controller that sizes it.", Stored(128)]
    injector: Annotated[str, "An autoscaler that injects it.", Stored(128)]
    spec: Annotated[dict[str, Any], "As its owner wrote it, also while Headroom resizes it."]
    conditions: list[dict[str, Any]]


class BufferRow(BufferReport, kw_only=True):
    """With what `plan` leaves out: the machines that its room is on, and what it takes to edit the buffer."""

    machines: Annotated[Shares, Mark.UNLISTED]
    uid: Annotated[str, Stored(128)]
    labels: dict[str, str]
    annotations: dict[str, str]
    terminating: Annotated[bool, "It is deleted, and stays only because of a finalizer."] = False


def report_buffer(verdict: BufferVerdict, zones: Mapping[str, list[ZoneFit]]) -> BufferReport:
    result = verdict.result
    buffer, chunk, shortfall = result.buffer, result.chunk, result.shortfall
    requests = chunk.requests if chunk else {}
    return BufferReport(
        namespace=buffer.namespace,
        name=buffer.name,
        state=result.state,
        ready=result.ready,
        reason=result.reason,
        replicas=result.replicas,
        ready_replicas=result.ready_replicas,
        limited_by_quota=bool(result.size and result.size.limited_by_quota),
        workload=result.workload,
        source=chunk.source if chunk else "",
        chunk=format_amounts(requests),
        chunk_cpu=scheduler_units("cpu", requests.get("cpu", 0)),
        chunk_memory=scheduler_units("memory", requests.get("memory", 0)),
        sizing=to_document(result.size),
        schedule=result.schedule,
        target=result.target,
        shortfall=shortfall.rejections if shortfall else (),
        shortfall_kind=shortfall.kind.value if shortfall else "",
        shortfall_message=shortfall.message if shortfall else "",
        cause_code=verdict.explanation.cause_code,
        cause=verdict.explanation.cause,
        fix=verdict.explanation.fix,
        held_by=[*result.held_by],
        outlook=result.outlook,
        zones=zones.get(buffer.uid, []),
        unverified=result.unverified,
        depends_on_order=bool(result.placement and result.placement.depends_on_order),
        placement=result.placement.nodes if result.placement else {},
        placeholders=verdict.running_placeholders,
        on_loan=result.on_loan,
        controller=verdict.writers.controller,
        injector=verdict.writers.injector,
        spec=to_document(owners_spec(buffer)),
        conditions=condition_documents(verdict.conditions),
    )


def buffer_row(found: BufferVerdict | Malformed, zones: Mapping[str, list[ZoneFit]]) -> BufferRow:
    metadata = found.metadata if isinstance(found, Malformed) else found.result.buffer.metadata
    if isinstance(found, Malformed):
        buffer = CapacityBuffer(BufferMetadata(found.name, namespace=found.namespace))
        found = BufferVerdict(BufferResult(buffer, f"it is malformed: {found.error}"), Writers())
    return BufferRow(
        **msgspec.structs.asdict(report_buffer(found, zones)),
        machines=found.result.machines,
        uid=metadata.uid,
        labels=metadata.labels,
        terminating=bool(metadata.deletion_timestamp),
        annotations={key: text for key, text in metadata.annotations.items() if key != OWNER_SIZE_ANNOTATION},
    )


def virtual_pods(
    buffer: str, replicas: int, placement: Mapping[str, int], start: int, stop: int
) -> Iterator[tuple[str, str | None]]:
    """List the names and nodes of one range of virtual pods, the placed ones first. No other is made."""
    stop, passed = min(stop, replicas), 0
    for node, count in [*sorted(placement.items()), (None, replicas)]:
        for index in range(max(start, passed), min(stop, passed + count)):
            yield f"capacity-buffer-{buffer}-{index + 1}", node
        passed += count


def size_in(sizing: Mapping[str, Any]) -> Size:
    """Read a report's `sizing` back."""
    return msgspec.convert(sizing, Size)
