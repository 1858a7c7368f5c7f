"""Each short buffer's outlook. Pending pods get new nodes first, and then the buffers in their order."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import structs

from capacity.domain.buffers.result import BufferResult
from capacity.domain.buffers.writers import PROVISIONING, Writers
from capacity.domain.cluster.journal import Reuse
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.demand import Demand, relaxations
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import find_condition
from capacity.domain.objects.requests import spec_requests
from capacity.domain.pools.batches import Batch
from capacity.domain.pools.outlook import NOT_YET, Doubt, Outlook, Verdict, outlook_of
from capacity.domain.simulation.forecast import Forecast


class Unasked(NamedTuple):
    """Spare pods for which nothing may ask the autoscaler."""

    pods: int
    reason: str


class Foreseen(NamedTuple):
    """A buffer's outlook, and the size and shape that it holds for."""

    asked: str
    outlook: Outlook


class NodeSearch(NamedTuple):
    """The search for the short buffers' nodes. Run it before the snapshot changes."""

    inputs: object  # While these stay equal, so does its answer.
    run: Callable[[], dict[str, Foreseen]]  # By the buffer's UID.
    is_quick: bool  # There are no pools to search.


def unasked(
    buffers: Iterable[tuple[BufferResult, Writers]],
    granted: Mapping[str, tuple[int, str]],
    snapshot: Snapshot,
) -> dict[str, Unasked]:
    """Finds those of each short buffer, by its UID. `granted` are the placeholders under the caps."""
    found = {}
    for result, writers in (each for each in buffers if each[0].shortfall):
        lacking, (placeholders, cap) = (
            sum(each.waiting for each in result.lacking),
            granted.get(result.buffer.uid, (0, "")),
        )
        if cap:
            reason = f"its placeholders stop at {placeholders:,}, under {cap}"
            found[result.buffer.uid] = Unasked(min(lacking, (result.replicas or 0) - placeholders), reason)
        elif reason := _overlooked_by_karpenter(result, writers, snapshot):
            found[result.buffer.uid] = Unasked(lacking, reason)
    return found


def _overlooked_by_karpenter(result: BufferResult, writers: Writers, snapshot: Snapshot) -> str:
    """Its own buffer controller goes by the bare template, without sidecars or defaults."""
    said = find_condition(result.buffer.status.conditions, PROVISIONING)
    if said and (said.status, said.reason) == ("True", "FitsExistingCapacity"):
        return "Karpenter finds that the bare template's pods fit already, so it adds no node"
    if not (result.chunk and any("karpenter" in each for each in (writers.injector, writers.controller))):
        return ""
    ref, workload = result.buffer.spec.pod_template_ref, result.chunk.workload
    source = ref and snapshot.get(kinds.POD_TEMPLATE, result.buffer.namespace, ref.name)
    template = source.template if source else workload.spec.template if workload else None
    bare = spec_requests(template.spec) if template else {}
    if writers.injector and any(amount > bare.get(name, 0) for name, amount in result.chunk.requests.items()):
        return "Karpenter adds nodes for the bare template, which asks for less than the real pods do"
    return ""


def node_search(
    results: list[BufferResult],
    forecast: Forecast,
    held_back: Mapping[str, Unasked] | None = None,
    reuse: Reuse | None = None,
) -> NodeSearch | None:
    """Prepares the search, if one of the buffers that were placed on this forecast is short."""
    short = {each.buffer.uid: (_asked(each), each.lacking) for each in results if each.shortfall}
    if not short:
        return None
    snapshot, pools = forecast.snapshot, forecast.pools
    refused, pending = snapshot.refused_buffers, forecast.waiting if pools.pools else []

    def run() -> dict[str, Foreseen]:
        scale_up, found = forecast.scale_up(), {}
        scale_up.serve(pending)
        for uid, (asked, batches) in short.items():
            if pools.pools and (rest := (held_back or {}).get(uid)):
                outlook = _beside(rest, outlook_of(scale_up.serve(_without(batches, rest.pods)), scale_up))
            else:
                outlook = outlook_of(scale_up.serve(batches), scale_up)
            found[uid] = Foreseen(asked, outlook.despite(refused.get(uid, "")))
        return found

    every = [*pending, *(each for _, batches in short.values() for each in batches)]
    neighbours: object = None
    if any(each.demand.claims or forecast.room.surroundings.asks_for_devices(each.demand) for each in every):
        neighbours = snapshot.journal.mark
    elif pools.pools:
        given = every, forecast.trail
        neighbours = (reuse or Reuse())("neighbours", given, _seen_of_todays_nodes, every, forecast)
    lacking = [(each.demand, each.priority, each.waiting) for each in pending]
    inputs = pools if pools.pools else pools.unread, lacking, short, held_back, refused, neighbours
    return NodeSearch(inputs, run, is_quick=not pools.pools)


def _seen_of_todays_nodes(batches: Sequence[Batch], forecast: Forecast) -> object:
    """All that the search reads of the pods on today's nodes. Most changes there leave it as it is.

    New nodes alone decide on most pods. Under a rule about other pods, these count, and so does the room
    on each node that such a rule may open.
    """
    room, era = forecast.replay.whole_room(), forecast.snapshot.journal.mark.era
    around, demands = room.surroundings, [*map(_with_preferences, batches)]
    if not any(map(room.looks_past_its_node, demands)):
        return era
    seen: dict[object, object] = {}
    for at, layer in enumerate(around.layers):
        for demand in demands:
            for term in demand.terms:
                selected = layer.selected_by(term, around.namespace_labels)
                seen |= {(at, each): dict(nodes) for each, nodes in selected if (at, each) not in seen}
            for term in layer.repellers_of(demand.identity, around.namespace_labels):
                if (at, term) not in seen:
                    seen[at, term] = dict(layer.repellers[term])
            for port in demand.ports:
                seen[at, port] = [*map(dict, layer.clashing_with(port))]
    sizes = {each.requests: each for each in demands}
    has_room = np.any([room.by_resources(each) for each in sizes.values()], axis=0)
    free = {
        name: (room.free(name) * has_room).tobytes() for name in {name for each in sizes for name, _ in each}
    }
    return era, forecast.holders, seen, free


def _with_preferences(batch: Batch) -> Demand:
    """Karpenter holds a pod to its preferences first."""
    has_rules = batch.spec.affinity or batch.spec.topology_spread_constraints
    return next(relaxations(batch.demand, batch.spec)) if has_rules else batch.demand


def _without(batches: Sequence[Batch], pods: int) -> list[Batch]:
    """Leaves out this many of the last pods."""
    kept, left = [], sum(each.count for each in batches) - pods
    for each in batches:
        kept.append(replace(each, count=max(min(each.count, left), 0)))
        left -= each.count
    return kept


def _beside(rest: Unasked, outlook: Outlook) -> Outlook:
    """Adds the pods that nothing asks for to the outlook of the others."""
    blocked, in_doubt = outlook.blocked_pods + rest.pods, outlook.pods_in_doubt + rest.pods
    outlook = structs.replace(outlook, blocked_pods=blocked, pods_in_doubt=in_doubt)
    if outlook.verdict in (Verdict.BLOCKED, Verdict.UNKNOWN):
        return outlook
    return structs.replace(outlook, verdict=Verdict.UNKNOWN, reason=rest.reason, reason_code=Doubt.NOT_ASKED)


def with_outlook(result: BufferResult, foreseen: Mapping[str, Foreseen], reuse: Reuse) -> BufferResult:
    """Gives a short buffer its outlook, unless that was worked out for another size or shape."""
    if not result.shortfall:
        return result
    known = foreseen.get(uid := result.buffer.uid)
    outlook = known.outlook if known and known.asked == _asked(result) else NOT_YET
    return reuse((uid, Outlook), (result, outlook), lambda: replace(result, foreseen=outlook))


def _asked(result: BufferResult) -> str:
    return f"{result.replicas} {result.chunk and hash(result.chunk.demand)}"
