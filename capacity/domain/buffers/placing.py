"""Places the virtual pods of sized buffers."""

from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

from capacity.domain import names
from capacity.domain.admission.unchecked import Topic, Unchecked
from capacity.domain.buffers.result import BufferResult, ZoneFit
from capacity.domain.cluster.held_room import Holders
from capacity.domain.cluster.journal import Reuse
from capacity.domain.cluster.machines import shares_of
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.distribution import MOST_STEPS
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.fit.room import Placement, Room
from capacity.domain.fit.shortfall import beyond_resources, shortfall_of
from capacity.domain.fit.steps import Inputs, Placed
from capacity.domain.pools.batches import Batch, Origin
from capacity.domain.simulation.forecast import Forecast

_HELD = "held"


class _Fit(NamedTuple):
    sized: BufferResult
    requests: list[Inputs]  # For the pods that its placeholders do not stand for.
    outcomes: list[Placed]
    placed: BufferResult


def place_buffers(sized: list[BufferResult], forecast: Forecast, reuse: Reuse) -> list[BufferResult]:
    """Places them in the room that real pods leave. What its placeholders hold stays a buffer's own.

    Where the forecast has an earlier trail, have its replay `catch_up` before reading its room.
    """
    snapshot, replay, room = forecast.snapshot, forecast.replay, forecast.room
    held = snapshot.of_holders(placeholders_by_node)
    pause_pods = snapshot.of_holders(Holders.pause_pods)
    earlier: dict[str, _Fit] = reuse.last(_Fit) or {}
    earlier_nodes: NodeTable = reuse.last(NodeTable)
    has_same_nodes, has_pause_pods = earlier_nodes is room.nodes, bool(pause_pods.occupancy.used)

    def keep(request: Inputs) -> Placed:
        return Placed(room.place(request.demand, request.pods, within=request.more))

    def add(request: Inputs) -> Placed:
        demand, count, (name, spec) = request
        with pause_pods.closed_to(spec, room) if has_pause_pods else nullcontext():
            added = room.place(demand, count, sample_for=name)
            if added.count == count:
                return Placed(added)
            added.looked_at = room.few_selected_by(demand)  # Its cause reads cordoned nodes' room too.
            why = beyond_resources if added.cut_short else shortfall_of
            return Placed(added, why(room, demand, count - added.count))

    def keep_held(uid: str, result: BufferResult) -> tuple[list[Inputs], list[Placed]]:
        nodes, rest, outcomes = held[uid], [], list[Placed]()
        for index, request in enumerate(_requests(result, snapshot)):
            if outcomes:
                nodes = nodes - Counter(outcomes[-1].placement.nodes)
            asked = Inputs(request.demand, request.pods, nodes)
            outcomes.append(replay.step((uid, index, _HELD), asked, keep, is_lazy=True))
            rest.append(Inputs(request.demand, request.pods - outcomes[-1].placement.count, request.more))
        return rest, outcomes

    def fit(uid: str, result: BufferResult, known: _Fit | None) -> _Fit:
        if not (result.chunk and result.size):
            return _Fit(result, [], [], result)
        requests, outcomes = kept.get(uid) or (_requests(result, snapshot), [])
        spec, lacking = result.chunk.template.spec, []
        beside = pause_pods.in_the_way_of(spec) if has_pause_pods else None
        for index, request in enumerate(requests):
            if request.pods:
                outcomes.append(outcome := replay.step((uid, index), request, add, beside, is_lazy=True))
                if outcome.shortfall:
                    pods = request.pods - outcome.placement.count
                    lacking.append(Batch(Origin.NEW, spec, request.demand, pods))
        if not known or known[:3] != (result, requests, outcomes):
            placed = _with_fit(result, outcomes, lacking, room)
        elif has_same_nodes or _has_the_same_machines(known.placed, earlier_nodes, room.nodes):
            return known
        else:
            placed = _with_fit(result, outcomes, lacking, room)
        return _Fit(result, requests, outcomes, known.placed if known and known.placed == placed else placed)

    by_uid = {each.buffer.metadata.uid: each for each in sized}
    kept = {uid: keep_held(uid, each) for uid, each in by_uid.items() if uid in held}
    fits, held_before = {}, reuse.last(_HELD) or ()
    for uid, result in by_uid.items():
        known = earlier.get(uid)
        is_same = known and known.sized is result and has_same_nodes and len(known.requests) == 1
        if known and is_same and uid not in kept and uid not in held_before and replay.keep((uid, 0)):
            fits[uid] = known
        else:
            fits[uid] = fit(uid, result, known)
    reuse.keep(_Fit, fits)
    reuse.keep(NodeTable, room.nodes)
    reuse.keep(_HELD, kept)
    return [each.placed for each in fits.values()]


def placeholders_by_node(snapshot: Snapshot) -> dict[str, Counter[str]]:
    """By their buffer's UID."""
    held: dict[str, Counter[str]] = defaultdict(Counter)
    for pod in snapshot.placeholders.values():
        if pod.spec.node_name and pod.is_active:
            held[pod.metadata.labels[names.BUFFER_UID_LABEL]][pod.spec.node_name] += 1
    return held


def _requests(result: BufferResult, snapshot: Snapshot) -> list[Inputs]:
    if not (result.chunk and result.size):
        return []
    obstacle = result.refusal
    more = f"{result.buffer.namespace}/{result.buffer.name}", result.chunk.template.spec
    runs = result.chunk.demands(result.size.replicas, snapshot)
    return [
        Inputs(each._replace(obstacle=obstacle) if obstacle else each, count, more) for each, count in runs
    ]


def _has_the_same_machines(result: BufferResult, one: NodeTable, other: NodeTable) -> bool:
    names = result.placement.nodes if result.placement else ()
    return all(one.nodes[one.index[name]] is other.nodes[other.index[name]] for name in names)


def _with_fit(result: BufferResult, outcomes: list[Placed], lacking: list[Batch], room: Room) -> BufferResult:
    assert result.chunk, "it has a size"
    total = sum((each.placement for each in outcomes), Placement())
    nodes = ((room.nodes.nodes[room.nodes.index[name]], count) for name, count in total.nodes.items())
    past_bound = f"spare pods past the first {MOST_STEPS:,} under several topology rules"
    unplaced = [Unchecked(Topic.STEP_LIMIT, None, past_bound)] if total.cut_short else []
    return replace(
        result,
        placement=total,
        lacking=tuple(lacking),
        machines=shares_of(result.chunk.requests, nodes),
        shortfall=next((each.shortfall for each in reversed(outcomes) if each.shortfall), None),
        unchecked=result.unchecked + unplaced,
    )


def fit_by_zone(placed: list[BufferResult], room: Room, reuse: Reuse) -> dict[str, list[ZoneFit]]:
    """Counts nodes and spare pods, by the buffer's UID. One cordon changes this for all, and little else."""
    uids, nodes, storage = (
        [each.buffer.metadata.uid for each in placed],
        room.nodes,
        room.surroundings.storage,
    )
    inputs = ((each, nodes, each.chunk and each.chunk.demand.claims and storage) for each in placed)
    found = reuse.each(ZoneFit, uids, inputs, lambda result, *_: _by_zone(result, room))
    return dict(zip(uids, found, strict=True))


def _by_zone(result: BufferResult, room: Room) -> list[ZoneFit]:
    if not (result.chunk and (placement := result.placement)):
        return []
    demand, nodes = result.chunk.demand, room.nodes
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
