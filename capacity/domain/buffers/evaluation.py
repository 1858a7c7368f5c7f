"""Sizes every buffer of a cluster, then places its virtual pods."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from capacity.domain import names
from capacity.domain.admission.quotas import QuotaLedger
from capacity.domain.admission.refusals import pod_refusals
from capacity.domain.buffers.chunk import Chunk, resolve_chunk
from capacity.domain.buffers.managed_template import find_managed_template, foreign_owner
from capacity.domain.buffers.result import BufferResult, ZoneFit
from capacity.domain.buffers.sizing import size_buffer
from capacity.domain.buffers.writers import Rivals
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import CannotReadError, NotReadyError, malformed_kinds, unlisted
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.distribution import MOST_STEPS
from capacity.domain.fit.held_room import Holders
from capacity.domain.fit.room import Placement, Room
from capacity.domain.fit.shortfall import beyond_resources, explain
from capacity.domain.objects import kinds
from capacity.domain.objects.buffers import CapacityBuffer
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.workloads import WorkloadKey
from capacity.domain.schedules.parsing import ANNOTATION as SCHEDULE
from capacity.domain.schedules.standing import Standing, standing_of

# Without these, a chunk's size or its room may be other than it looks.
_SHAPING_KINDS = (kinds.QUOTA, kinds.LIMIT_RANGE, kinds.NAMESPACE)


def size_buffers(
    snapshot: Snapshot,
    now: datetime,
    rivals: Rivals,
    ledger: QuotaLedger | None = None,
    replicas: Mapping[WorkloadKey, int] | None = None,
) -> list[BufferResult]:
    """The oldest first, with ties by namespace and name. That is also the order in which they get room.

    A what-if gives the quota that its pods take in `ledger`, and its workloads' new `replicas`.
    """
    ledger = ledger or QuotaLedger()
    return [
        _size(buffer, _schedule(buffer, snapshot, now, rivals), snapshot, ledger, replicas or {})
        for buffer in sorted(snapshot.all(kinds.BUFFER), key=oldest_first)
    ]


def place_buffers(results: list[BufferResult], snapshot: Snapshot, room: Room) -> None:
    """Fill in each result's fit. What placeholders already hold stays their buffer's, whatever its age."""
    held, pause_pods = placeholders_by_node(snapshot), Holders.pause_pods(snapshot)
    sized = [(each, each.chunk, _runs(each, snapshot)) for each in results if each.chunk and each.size]
    kept = [_keep_held(room, runs, held.get(each.buffer.uid)) for each, _, runs in sized]
    for (result, chunk, runs), placements in zip(sized, kept, strict=True):
        total = Placement()
        with pause_pods.closed_to(chunk.template.spec, room):
            for (demand, count), placement in zip(runs, placements, strict=True):
                added = room.place(demand, count - placement.count)
                total += placement + added
                missing = count - placement.count - added.count
                if added.cut_short:
                    result.shortfall = beyond_resources(room, demand, missing)
                    result.unverified.append(
                        f"chunks past the first {MOST_STEPS:,} under several topology rules"
                    )
                elif missing:
                    result.shortfall = explain(room, demand, missing)
        result.placement, result.zones = total, _fit_by_zone(room, chunk, total)


def _runs(result: BufferResult, snapshot: Snapshot) -> list[tuple[Demand, int]]:
    runs = result.chunk.demands(result.replicas or 0, snapshot) if result.chunk else []
    if result.refusals:
        obstacle = f"the API server would refuse the pod: {result.refusals[0]}"
        return [(demand._replace(obstacle=obstacle), count) for demand, count in runs]
    return runs


def _keep_held(room: Room, runs: list[tuple[Demand, int]], nodes: Counter[str] | None) -> list[Placement]:
    placements = []
    for demand, count in runs:
        placements.append(room.place(demand, count, within=nodes) if nodes else Placement())
        nodes = nodes and nodes - Counter(placements[-1].nodes)
    return placements


def placeholders_by_node(snapshot: Snapshot) -> dict[str, Counter[str]]:
    """By their buffer's UID."""
    held: dict[str, Counter[str]] = defaultdict(Counter)
    for pod in snapshot.placeholders.values():
        if pod.spec.node_name and pod.is_active:
            held[pod.metadata.labels[names.BUFFER_UID_LABEL]][pod.spec.node_name] += 1
    return held


def _schedule(buffer: CapacityBuffer, snapshot: Snapshot, now: datetime, rivals: Rivals) -> Standing | None:
    if not buffer.metadata.annotations.get(SCHEDULE, "").strip():
        return None
    controller = rivals.of(buffer).controller
    if not (controller or buffer.has_active_strategy):
        controller = f"the controller of {buffer.spec.provisioning_strategy}"
    return standing_of(buffer, controller, snapshot, now)


def _size(
    buffer: CapacityBuffer,
    schedule: Standing | None,
    snapshot: Snapshot,
    ledger: QuotaLedger,
    replicas: Mapping[WorkloadKey, int],
) -> BufferResult:
    result = BufferResult(buffer, schedule=schedule)
    if not buffer.has_active_strategy:
        result.reason = f"its strategy {buffer.spec.provisioning_strategy} belongs to another controller"
        return result
    try:
        _require_own_template(buffer, snapshot)
        chunk = resolve_chunk(buffer, snapshot)
        if replicas and chunk.workload and chunk.workload.key in replicas:
            chunk = replace(chunk, workload_replicas=replicas[chunk.workload.key])
        result.chunk = chunk
        quotas = snapshot.in_namespace(kinds.QUOTA, buffer.namespace)
        result.size = size_buffer(buffer.spec, chunk, quotas, ledger, schedule.replicas if schedule else None)
    except NotReadyError as error:
        result.reason, result.unreadable = str(error), isinstance(error, CannotReadError)
        return result
    result.refusals = pod_refusals(chunk.template.spec, buffer.namespace, snapshot)
    result.unverified = [
        *chunk.unverified(result.size.replicas, snapshot),
        *_unseen(buffer.namespace, snapshot),
    ]
    return result


def _unseen(namespace: str, snapshot: Snapshot) -> list[str]:
    """What Headroom could not read, and might make the buffer smaller or take its room."""
    return unlisted(_SHAPING_KINDS, snapshot) + malformed_kinds(
        snapshot,
        lambda kind, obj: kind is kinds.POD or (kind in _SHAPING_KINDS and obj.namespace == namespace),
    )


def _require_own_template(buffer: CapacityBuffer, snapshot: Snapshot) -> None:
    template = find_managed_template(buffer, snapshot)
    if template and (owner := foreign_owner(template, buffer)):
        raise NotReadyError(f"PodTemplate {template.name} belongs to {owner}; rename it or the buffer")


def _fit_by_zone(room: Room, chunk: Chunk, placement: Placement) -> list[ZoneFit]:
    nodes, demand = room.nodes, chunk.demand
    zones = nodes.domains(names.ZONE_LABEL)
    if demand.claims:
        counts = zones.nodes_in_each(room.suitable_for(demand)).tolist()
    else:
        counts = nodes.suitable_per_domain(demand, names.ZONE_LABEL)
    placed = [0] * len(counts)
    for node, count in placement.nodes.items():
        placed[zones.of_node[nodes.index[node]]] += count
    fits = [ZoneFit(*each) for each in zip([*zones.values, ""], counts, placed, strict=True)]
    return sorted((each for each in fits if each.zone or each.nodes), key=lambda each: each.zone)
