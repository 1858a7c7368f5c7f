"""Finds nodes for the batches."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set

from capacity.domain.fit.demand import Demand, demand_of_pod
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.fit.room import Room
from capacity.domain.pause_pods.room import PauseRoom
from capacity.domain.pending import place_pending_pods
from capacity.domain.snapshot import Snapshot
from capacity.domain.what_if.batches import Batch
from capacity.domain.what_if.movement import Movement

_MOST_ROUNDS = 5


def vacated_room(movement: Movement, lost: Set[str], snapshot: Snapshot) -> Room:
    """Without the lost nodes and the removed pods. No rule counts a pod whose node is not in the table."""
    nodes = snapshot.node_table
    room = snapshot.room().branch(
        NodeTable(each for each in nodes.nodes if each.name not in lost) if lost else nodes
    )
    removed: defaultdict[Demand, Counter[str]] = defaultdict(Counter)
    for change in movement.changes:
        for pod in change.removed:
            # A pause pod has no room to give back: the snapshot counts it as spare.
            if pod.spec.node_name in room.nodes.index and pod.uid not in snapshot.pause_pods:
                removed[demand_of_pod(pod)][pod.spec.node_name] -= 1
    for demand, counts in removed.items():
        room.occupy(demand, counts)
    place_pending_pods(snapshot, room, movement.nominated)
    return room


def place_batches(room: Room, batches: Sequence[Batch], pause_room: PauseRoom) -> None:
    """As the scheduler does, try again those whose rules may be met by pods that came after them."""
    for _ in range(_MOST_ROUNDS):
        if not sum([_place(room, batch, pause_room) for batch in batches]):
            return
        batches = [each for each in batches if each.waiting and (each.demand.affinity or each.demand.spreads)]


def _place(room: Room, batch: Batch, pause_room: PauseRoom) -> int:
    before = batch.placed
    while True:
        with pause_room.closed_to(batch.spec, room):
            placement = room.place(batch.demand, batch.waiting)
        batch.placed += placement.count
        batch.depends_on_order |= placement.depends_on_order
        if not placement.cut_short:
            return batch.placed - before
