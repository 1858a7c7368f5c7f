"""Sizes every buffer of a cluster."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from capacity.domain.admission.chunk import Chunk, resolve_chunk
from capacity.domain.admission.device_claims import device_charges
from capacity.domain.admission.quotas import QuotaLedger
from capacity.domain.admission.refusals import pod_refusal
from capacity.domain.admission.unchecked import Topic, Unchecked, named
from capacity.domain.buffers.managed_template import find_managed_template, foreign_owner
from capacity.domain.buffers.result import BufferResult
from capacity.domain.buffers.sizing import size_buffer
from capacity.domain.buffers.writers import Rivals
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import (
    CannotReadError,
    NotReadyError,
    malformed_kinds,
    missing_pods,
    unlisted,
)
from capacity.domain.names import OWNER_SIZE_ANNOTATION, SCHEDULE_ANNOTATION, shape_template_name
from capacity.domain.objects import kinds
from capacity.domain.objects.buffers import BufferSpec, CapacityBuffer
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.owner_size import owner_size, owners_spec
from capacity.domain.objects.workloads import WorkloadKey
from capacity.domain.schedules.standing import standing_of
from capacity.domain.self_sizing.targets import has_target, standing_of_target

# Without these, a chunk's size or its room may be other than it looks.
_SHAPING_KINDS = (kinds.QUOTA, kinds.LIMIT_RANGE, kinds.NAMESPACE)
_SAVING = timedelta(seconds=10)


class Resized(NamedTuple):
    replicas: int
    chunk: Chunk | None  # Where its pods get a new shape.


def size_buffers(
    snapshot: Snapshot,
    now: datetime,
    rivals: Rivals,
    ledger: QuotaLedger | None = None,
    resized: Mapping[WorkloadKey, Resized] | None = None,
) -> list[BufferResult]:
    """The oldest first, with ties by namespace and name. That is also the order in which they get room.

    A what-if gives the quota that its pods take in `ledger`, and the workloads that it has `resized`.
    """
    namespaces = snapshot.namespaces_with(kinds.BUFFER)
    sized = (
        each for name in namespaces for each in size_namespace(name, snapshot, now, rivals, ledger, resized)
    )
    return sorted(sized, key=lambda each: oldest_first(each.buffer))


def size_namespace(
    namespace: str,
    snapshot: Snapshot,
    now: datetime,
    rivals: Rivals,
    ledger: QuotaLedger | None = None,
    resized: Mapping[WorkloadKey, Resized] | None = None,
) -> list[BufferResult]:
    """Its buffers share its quotas, and the oldest comes first."""
    ledger = ledger or QuotaLedger()
    buffers = sorted(snapshot.in_namespace(kinds.BUFFER, namespace), key=oldest_first)
    return [size_one(each, snapshot, now, rivals, ledger, resized) for each in buffers]


def _awaits_its_shape(buffer: CapacityBuffer, snapshot: Snapshot, now: datetime) -> bool:
    """The form writes a new buffer a moment before the PodTemplate that it owns."""
    created, ref = buffer.metadata.creation_timestamp, buffer.spec.pod_template_ref
    return bool(
        created
        and abs(now - created) < _SAVING
        and ref
        and ref.name == shape_template_name(buffer.name)
        and not snapshot.get(kinds.POD_TEMPLATE, buffer.namespace, ref.name)
    )


def size_one(
    buffer: CapacityBuffer,
    snapshot: Snapshot,
    now: datetime,
    rivals: Rivals,
    ledger: QuotaLedger,
    resized: Mapping[WorkloadKey, Resized] | None = None,
) -> BufferResult:
    """Sizes a buffer within the quota that `ledger` leaves, and reserves its part."""
    if _awaits_its_shape(buffer, snapshot, now):
        return BufferResult(buffer, "its pod shape is being saved", unreadable=True)
    result, spec = _steered(buffer, rivals, snapshot, now)
    scheduled = result.schedule.replicas if result.schedule else None
    learnt = result.target.replicas if result.target and result.target.applies else None
    if not buffer.has_active_strategy:
        result.reason = f"its strategy {buffer.spec.provisioning_strategy} belongs to another controller"
        return result
    try:
        _require_own_template(buffer, snapshot)
        chunk = resolve_chunk(buffer, snapshot)
        if resized and chunk.workload and (to := resized.get(chunk.workload.key)):
            chunk = replace(to.chunk or chunk, workload_replicas=to.replicas)
        result.chunk = chunk
        quotas = snapshot.in_namespace(kinds.QUOTA, buffer.namespace)
        result.size = size_buffer(spec, chunk, quotas, ledger, scheduled, learnt)
    except NotReadyError as error:
        result.reason, result.unreadable = str(error), isinstance(error, CannotReadError)
        return result
    of_devices = device_charges(chunk.template.spec, buffer.namespace, snapshot)
    runs = chunk.demands(result.size.within_quota, snapshot) if chunk.demand.claims or of_devices else []
    claims = [(snapshot.storage.new_claims(demand.claims), count) for demand, count in runs]
    if claims and (blocking := ledger.admit_claims(quotas, claims, of_devices)):
        result.size = replace(result.size, blocking_quota=blocking)
    new = (claim for each, _ in claims for claim in each)
    result.refusal = pod_refusal(chunk.template.spec, buffer.namespace, snapshot, new)
    result.unchecked = [
        *chunk.unchecked(result.size.replicas, snapshot),
        *_unseen(buffer.namespace, snapshot),
    ]
    return result


def _steered(
    buffer: CapacityBuffer, rivals: Rivals, snapshot: Snapshot, now: datetime
) -> tuple[BufferResult, BufferSpec]:
    """Starts a result with what its schedule and target ask for, and gives the spec that they overrule."""
    result, annotations, steering = BufferResult(buffer), buffer.metadata.annotations, snapshot.steering
    has_schedule = bool(annotations.get(SCHEDULE_ANNOTATION, "").strip())
    if not (has_schedule or has_target(annotations) or OWNER_SIZE_ANNOTATION in annotations):
        return result, buffer.spec
    is_own = buffer.has_active_strategy and not rivals.of(buffer).controller
    if steering:
        may_resize = steering.may_resize and buffer.uid not in steering.backed_off
    else:
        may_resize = bool((kept := owner_size(buffer)) and kept.written == buffer.spec.replicas)
    is_resized = may_resize and buffer.has_active_strategy and not is_own
    if has_schedule:
        result.schedule = standing_of(buffer, is_own or is_resized, snapshot, now)
    if has_target(annotations):
        applies = is_resized or (is_own and (steering is None or steering.may_size))
        result.target = standing_of_target(buffer, applies, snapshot)
    return result, owners_spec(buffer) if may_resize else buffer.spec


def _unseen(namespace: str, snapshot: Snapshot) -> list[Unchecked]:
    """What Headroom could not read, and might make the buffer smaller or take its room."""
    found = [
        Unchecked(Topic.UNLISTED_KIND, kind.name, words)
        for kind in _SHAPING_KINDS
        for words in unlisted([kind], snapshot)
    ]
    malformed = malformed_kinds(
        snapshot,
        lambda kind, obj: kind is kinds.POD or (kind in _SHAPING_KINDS and obj.namespace == namespace),
    )
    missing = [Unchecked(Topic.MISSING_PODS, None, words) for words in missing_pods(snapshot)]
    return found + named(Topic.MALFORMED_KIND, malformed) + missing


def _require_own_template(buffer: CapacityBuffer, snapshot: Snapshot) -> None:
    template = find_managed_template(buffer, snapshot)
    if template and (owner := foreign_owner(template, buffer)):
        raise NotReadyError(f"PodTemplate {template.name} belongs to {owner}; rename it or the buffer")
