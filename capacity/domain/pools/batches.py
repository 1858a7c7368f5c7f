"""Pods that look for a node, in batches that the scheduler sees alike."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import count, islice

from capacity.domain.causes import Cause
from capacity.domain.cluster.held_room import Holders
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.occupancy import Occupancy
from capacity.domain.fit.replay import Replay
from capacity.domain.fit.room import Placement, Room
from capacity.domain.fit.shortfall import Shortfall
from capacity.domain.fit.steps import Inputs, Placed
from capacity.domain.objects.pods import Pod, PodSpec
from capacity.domain.objects.workloads import WorkloadKey

_MOST_ROUNDS = 5


class Origin(IntEnum):
    """In the order in which pods of one priority get room."""

    PENDING = 0  # It waits already.
    DISPLACED = 1
    NEW = 2


@dataclass
class Batch:
    origin: Origin
    spec: PodSpec
    demand: Demand
    count: int
    is_asked_about: bool = True  # Other pending pods only compete for room.
    first: Pod | None = field(default=None, compare=False)  # The oldest, of pods that exist.
    open_nodes: Set[str] | None = None  # Those that have yet to get their pod, of a DaemonSet.
    workload: WorkloadKey | None = None  # The one that makes them, of pods that do not exist yet.
    refused: int = 0  # Those that the API server would not create.
    refusal: Cause | None = None
    placed: int = 0
    displacing: int = 0  # Those of the placed that took the room of placeholders or pause pods.
    nodes: Mapping[str, int] = field(default_factory=dict)
    shortfall: Shortfall | None = None
    depends_on_order: bool = False
    choice: int = field(default=0, compare=False)  # The nodes that would have taken it, if it is one pod.

    @property
    def waiting(self) -> int:
        return self.count - self.refused - self.placed

    @property
    def priority(self) -> int:
        return self.spec.priority or 0

    @property
    def is_daemon(self) -> bool:
        return self.open_nodes is not None

    def unplaced(self) -> "Batch":
        """Copies it as it was before any of its pods was placed."""
        open_nodes = None if self.open_nodes is None else {*self.open_nodes, *self.nodes}
        return replace(self, open_nodes=open_nodes, placed=0, displacing=0, nodes={}, shortfall=None)

    def land(self, nodes: Mapping[str, int]) -> None:
        """Counts this many more of its pods as placed on each node."""
        self.placed += sum(nodes.values())
        self.nodes = Counter(self.nodes) + Counter(nodes) if self.nodes else nodes
        self.open_nodes = self.open_nodes and self.open_nodes - nodes.keys()


def place_batches(replay: Replay, batches: Sequence[Batch], holders: Holders) -> None:
    """Places them in order. As the scheduler does, it tries again those whose rules later pods may meet."""
    for attempt in range(_MOST_ROUNDS):
        groups = _by_shape(batches, replay.room, holders)
        if not sum([_place(replay, group, holders, attempt) for group in groups]):
            return
        batches = [each for each in batches if each.waiting and (each.demand.affinity or each.demand.spreads)]
        batches = [each for each in batches if replay.room.has_resources_for(each.demand)]


def _place(replay: Replay, group: list[Batch], holders: Holders, attempt: int) -> int:
    """Places batches of one shape as one, and says how many pods found a node."""
    (batch, *others), before = group, sum(each.placed for each in group)
    first, spec = batch.first, batch.spec
    name = f"{first.namespace}/{first.name}" if first else ""

    def place(inputs: Inputs) -> Placed:
        free, held = holders.place(replay.room, spec, inputs.demand, inputs.pods, name, batch.open_nodes)
        return Placed(free if free.count == inputs.pods else free + held, displacing=held.count)

    for part in count():
        key = first.uid if first else id(batch), attempt, part
        pods = sum(each.waiting for each in group)
        inputs = Inputs(batch.demand, pods, (spec.priority, spec.preemption_policy))
        placement, _, displacing = replay.step(key, inputs, place, holders.occupancy)
        batch.displacing += displacing
        batch.choice = placement.choice
        batch.depends_on_order |= placement.depends_on_order
        if others and placement.nodes:
            _share_out(replay, group, placement.nodes, key)
        else:
            batch.land(placement.nodes)
        if not placement.cut_short:
            break
    return sum(each.placed for each in group) - before


def _share_out(replay: Replay, group: list[Batch], nodes: Mapping[str, int], key: object) -> None:
    """Gives each batch its part, and its own labels, as all were placed under those of the first."""

    def label(inputs: Inputs) -> Placed:
        replay.room.occupy(inputs.demand, inputs.more)
        return Placed(Placement(inputs.more, looked_at=()))

    slots = Counter(nodes).elements()
    shares = [Counter(islice(slots, each.waiting)) for each in group]
    lent = {node: own - pods for node, pods in nodes.items() if (own := shares[0].get(node, 0)) < pods}
    for batch, share, relabelled in zip(group, shares, [lent, *shares[1:]], strict=True):
        batch.land(share)
        if relabelled and batch.first:
            replay.step(
                (key, batch.first.uid), Inputs(Demand(batch.demand.identity, ()), 0, relabelled), label
            )


def _by_shape(batches: Sequence[Batch], room: Room, holders: Holders) -> Iterable[list[Batch]]:
    """Groups the pending pods that differ only in their labels, unless a rule tells them apart."""
    if not any(each.first for each in batches):
        return ([each] for each in batches)
    coming, around = Occupancy(), room.surroundings
    for term in {term for each in batches for term in each.demand.anti_affinity}:
        coming.add_repellers(term, {"": 1})
    held = holders.occupancy
    shapes: dict[object, list[Batch]] = defaultdict(list)
    for batch in batches:
        spec, demand = batch.spec, batch.demand
        is_seen = demand.terms or around.repellers_of(demand.identity, held, coming)
        shape = spec.priority, spec.preemption_policy, demand.shape
        shapes[shape if batch.first and not is_seen else id(batch)].append(batch)
    return shapes.values()
