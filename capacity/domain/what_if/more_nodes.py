"""How many nodes would close the gap. Every count that is given was tried, by placing the pods on them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from capacity.domain.fit.held_room import Holders
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.fit.room import Room
from capacity.domain.what_if.batches import Batch
from capacity.domain.what_if.node_shapes import Pool, Shape
from capacity.domain.what_if.placing import place_batches

MOST_ADDED_NODES = 5_000
_MOST_POOLS = 300
# In batches placed. Each trial also pays for its node table, and for pods that are placed one at a time.
_MOST_WORK = 12_000
_NODES_A_BATCH, _STEPS_A_BATCH = 40, 10

Added = dict[Pool, int]


@dataclass(frozen=True)
class MoreNodes:
    added: Added
    placed: int  # Of the pods that had no node.
    cut_short: bool  # The search stopped at a limit, so fewer nodes may do, or more may place more.


@dataclass(frozen=True)
class _Trial:
    added: Added
    placed: int
    has_spare_nodes: bool  # A node of each pool stays empty, so more of them would change nothing.


def more_nodes(room: Room, batches: Sequence[Batch], pools: Sequence[Pool], holders: Holders) -> MoreNodes:
    """Of one shape where that does it, or else of several."""
    waiting = [batch for batch in batches if batch.waiting]
    estimate, has_untried = _Estimate(room, waiting, pools[:_MOST_POOLS]), len(pools) > _MOST_POOLS
    if not estimate.shapes:
        return MoreNodes({}, 0, has_untried)
    search = _Search(room, estimate.helped, holders)
    best = search.grow(estimate.first_guess(estimate.shapes[:1]))
    if (
        best.placed < search.goal
        and (mixed := estimate.first_guess(estimate.shapes)).keys() - best.added.keys()
    ):
        best = max(best, search.grow(mixed), key=lambda trial: trial.placed)
    added = {pool: count for pool, count in search.shrink(best).items() if count}
    return MoreNodes(added, best.placed, search.cut_short or has_untried)


class _Estimate:
    """By resources and node rules alone: which pools can take each batch, and on how many nodes."""

    def __init__(self, room: Room, batches: Sequence[Batch], pools: Sequence[Pool]) -> None:
        empty = _with_added(room, dict.fromkeys(pools, 1), NodeTable(()))
        positions = [empty.nodes.index[pool.nodes(1)[0].name] for pool in pools]
        self.helped: list[Batch] = []
        self._shares: list[dict[Pool, float]] = []  # Nodes for each batch that is asked about.
        pods: Counter[Shape] = Counter()
        cores: defaultdict[Shape, float] = defaultdict(float)
        for batch in batches:
            holds = (empty.by_resources(batch.demand) * empty.suitable_for(batch.demand))[positions]
            shares = {pools[at]: batch.waiting / int(holds[at]) for at in np.flatnonzero(holds).tolist()}
            if shares:
                self.helped.append(batch)
            if shares and batch.is_asked_about:
                self._shares.append(shares)
                for shape, nodes in {pool.shape: nodes for pool, nodes in shares.items()}.items():
                    pods[shape] += batch.waiting
                    cores[shape] += nodes * dict(shape.amounts).get("cpu", 0)

        def rank(shape: Shape) -> tuple[float, ...]:
            """The most pods, no devices that can be done without, and then the fewest cores."""
            cpu = dict(shape.amounts).get("cpu", 0) or 1
            devices = sum("/" in name for name, _ in shape.amounts)
            return -pods[shape], devices, ceil(round(cores[shape] / cpu, 6)) * cpu, -cpu

        self.shapes = sorted(pods, key=rank)

    def first_guess(self, shapes: Sequence[Shape]) -> Added:
        """In each place, a batch goes to the first of these shapes that can take it."""
        order = {shape: position for position, shape in enumerate(shapes)}
        nodes: defaultdict[Pool, float] = defaultdict(float)
        for shares in self._shares:
            usable = sorted(
                (pool for pool in shares if pool.shape in order), key=lambda pool: -order[pool.shape]
            )
            by_place = {(pool.zone, pool.domains): pool for pool in usable}
            for pool in by_place.values():
                nodes[pool] += shares[pool] / len(by_place)
        return {
            pool: ceil(nodes[pool]) for pool in sorted(nodes, key=lambda pool: (order[pool.shape], pool.zone))
        }


class _Search:
    def __init__(self, room: Room, batches: Sequence[Batch], holders: Holders) -> None:
        self._room, self._batches, self._holders, self._work = room, batches, holders, 0
        self.goal = sum(batch.waiting for batch in batches if batch.is_asked_about)
        self.cut_short = False

    def grow(self, added: Added) -> _Trial:
        """Doubles the nodes until more would place no more."""
        while True:
            total = sum(added.values())
            if total > MOST_ADDED_NODES:
                added = {pool: count * MOST_ADDED_NODES // total for pool, count in added.items()}
            trial = self._try(added)
            if trial.placed == self.goal or trial.has_spare_nodes:
                return trial
            if total >= MOST_ADDED_NODES or self._work > 2 * _MOST_WORK:
                self.cut_short = True
                return trial
            added = {pool: 2 * count for pool, count in added.items()}

    def shrink(self, best: _Trial) -> Added:
        """All pools together, so that zones stay even, and then each by itself."""
        added = self._bisect(dict.fromkeys(best.added, 0), best.added, best.placed)
        for pool in reversed(best.added):
            if added[pool] and self._does(fewer := added | {pool: added[pool] - 1}, best.placed):
                added = self._bisect(added | {pool: -1}, fewer, best.placed)
        return added

    def _bisect(self, too_few: Added, enough: Added, placed: int) -> Added:
        while (
            placed
            and (middle := {pool: (too_few[pool] + enough[pool] + 1) // 2 for pool in enough}) != enough
        ):
            too_few, enough = (too_few, middle) if self._does(middle, placed) else (middle, enough)
        return enough if placed else dict.fromkeys(enough, 0)

    def _does(self, added: Added, placed: int) -> bool:
        self.cut_short |= self._work > _MOST_WORK
        return self._work <= _MOST_WORK and self._try(added).placed >= placed

    def _try(self, added: Added) -> _Trial:
        room = _with_added(self._room, added, self._room.nodes)
        slots = room.free("pods").copy()
        batches = [replace(each, count=each.waiting, refused=0, placed=0) for each in self._batches]
        place_batches(room, batches, self._holders)
        steps = sum(batch.placed for batch in batches if batch.depends_on_order)
        self._work += len(batches) + len(room.nodes) // _NODES_A_BATCH + steps // _STEPS_A_BATCH + len(added)
        is_empty = room.free("pods") == slots
        spare = all((is_empty & room.nodes.named(_names(*each))).any() for each in added.items())
        return _Trial(added, sum(batch.placed for batch in batches if batch.is_asked_about), spare)


def _with_added(room: Room, added: Mapping[Pool, int], nodes: NodeTable) -> Room:
    new = (node for pool, count in added.items() for node in pool.nodes(count))
    larger = room.branch(NodeTable((*nodes.nodes, *new)))
    for pool, count in added.items():
        on_each = dict.fromkeys(_names(pool, count), 1)
        for demand in pool.overhead:
            larger.occupy(demand, on_each)
    return larger


def _names(pool: Pool, count: int) -> list[str]:
    return [node.name for node in pool.nodes(count)]
