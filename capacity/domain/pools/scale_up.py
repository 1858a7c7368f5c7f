"""Which nodes the autoscalers would add for some pods, round by round as they do.

In each round one of them asks for nodes, the pods are placed, and the nodes that got a pod are kept.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import or_

import numpy as np

from capacity.domain.causes import Cause, CauseCode, Remedy
from capacity.domain.cluster.held_room import Holders
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.domains import Counts
from capacity.domain.fit.room import Room
from capacity.domain.names import HOSTNAME_LABEL, ZONE_LABEL
from capacity.domain.pools.batches import Batch
from capacity.domain.pools.blueprints import Blueprint, milli_requests
from capacity.domain.pools.groups import EXPENDABLE_BELOW
from capacity.domain.pools.growth import Added, Growth, Seats, Trial
from capacity.domain.pools.karpenter import listed_zones, why_ignored
from capacity.domain.pools.market import Market
from capacity.domain.pools.model import GROUP, Pool, Pools
from capacity.domain.pools.packing import Claim, Packing

# A round costs as much as placing this many batches, and one more for every few that wait.
_WORK_A_ROUND, _FEW = 20, 10
_TIED = Cause(
    CauseCode.NO_ROOM, Remedy.MAKE_ROOM_THERE, detail="a DaemonSet's pod needs room on its own node"
)

Round = tuple[Trial, list[Batch]]  # The nodes that an autoscaler asks for at once, and whom they may help.


class ScaleUp:
    """Those who ask later share the limits, and the nodes that were added for earlier ones."""

    def __init__(self, pools: Pools, room: Room, holders: Holders) -> None:
        self.pools, self.growth, self.surroundings = pools, Growth(room, holders), room.surroundings
        self.left = pools.left.copy()  # Of each limit.
        self.arriving: set[str] = set()  # The names of the added nodes that are on their way already.
        self.bought: Counter[Blueprint] = Counter()  # The other added nodes.
        self.asked: dict[Blueprint, Counter[str]] = defaultdict(Counter)  # By their pods, in thousandths.
        self._unclaimed = Counter(each for pool in pools.pools if not pool.doubt for each in pool.arriving)
        # Each blueprint's place in `Pools.usable`. A node that Karpenter has launched already has none.
        self.positions = pools.positions
        self._zones: dict[object, set[int]] = {}  # Those in which a pool has machines that suit some pods.
        self._is_group = pools.is_of_a_group

    def serve(self, batches: Sequence[Batch]) -> list[Batch]:
        """Copies of those that wait, with the pods that find a node then."""
        waiting = [each for each in batches if each.waiting]
        served = [Batch(each.origin, each.spec, each.demand, each.waiting) for each in waiting]
        for copy, each in zip(served, waiting, strict=True):
            if each.is_daemon:
                copy.demand = copy.demand._replace(obstacle=_TIED)
        # The autoscalers serve whoever waits, and pack the largest pods first.
        self._grow(sorted(served, key=lambda each: (-each.priority, each.origin, -each.demand.cpu)))
        for copy, each in zip(served, waiting, strict=True):
            copy.is_asked_about = each.is_asked_about
            requests = milli_requests(copy.demand).items()
            for name in copy.nodes.keys() & self.growth.made_from.keys():
                asked = self.asked[self.growth.made_from[name]]
                for resource, amount in requests:
                    asked[resource] += amount * copy.nodes[name]
        return served

    def _grow(self, order: Sequence[Batch]) -> None:
        growth, tried = self.growth, np.zeros(len(self.pools.usable), np.bool_)
        growth.begin_anew(len(order))
        if order and (self._unclaimed or growth.made_from):
            earlier = {*growth.made_from}
            trial = growth.search(dict(self._unclaimed), order, self._within_arriving)
            self._unclaimed -= Counter(growth.keep(trial, order))
            self.arriving |= growth.made_from.keys() - earlier
        waiting = [each for each in order if self.pools.usable and not each.demand.obstacle]
        while waiting := [each for each in waiting if each.waiting]:
            if not (found := self._of_node_pools(waiting) or self._of_groups(waiting, tried)):
                growth.cut_short |= growth.is_spent and any(self.holding(each).any() for each in waiting)
                return
            trial, helped = found
            kept = growth.keep(trial, helped)
            self.bought.update(kept)
            for each, count in kept.items():
                self.left -= self.pools.costs[:, self.positions[each]] * count
            tried[:] &= not kept  # A node elsewhere may have lifted a spread rule.
            tried[[self.positions[each] for each in trial.added if each not in kept]] = True
            growth.spend(_WORK_A_ROUND + len(waiting) // _FEW)

    def _of_node_pools(self, waiting: Sequence[Batch]) -> Round | None:
        """Karpenter buys for all pods at once, a machine for each claim that it has packed."""
        if self._is_group.all():
            return None
        market, around = self.market, self.surroundings
        asking = [each for each in waiting if not (why_ignored(each) or around.volume_obstacle(each.demand))]
        while claims := Packing(market, self.growth, self.left.tolist()).pack(asking):
            added, seats = self._launch(claims)
            # Pods that it bought nothing for may still use the room that is left.
            bought = reduce(or_, (market.only_best(each.options) for each in claims))
            helped = [each for each in waiting if bought & market.suiting(each.demand, around.storage)]
            trial = self.growth.attempt(added, helped, seats)
            placed = {id(each) for each, copy in zip(helped, trial.batches, strict=True) if copy.placed}
            if placed >= seats.keys():
                return trial, helped
            # The scheduler keeps some off these nodes, so the others need less.
            asking = [each for each in asking if id(each) in placed or id(each) not in seats]
        return None

    def _launch(self, claims: Sequence[Claim]) -> tuple[Added, Seats]:
        added: Counter[Blueprint] = Counter()
        seats: Seats = defaultdict(dict)
        for claim in claims:
            _, blueprint = self.pools.usable[self.market.best(claim.options)]
            for batch, pods in claim.pods.items():
                seats[batch][blueprint, added[blueprint]] = pods
            added[blueprint] += 1
        return added, seats

    def _of_groups(self, waiting: Sequence[Batch], tried: np.ndarray) -> Round | None:
        """Cluster Autoscaler grows one group at a time."""
        if self.growth.is_spent or not (self._is_group.any() and (chosen := self._choose(waiting, tried))):
            return None
        added, helped = chosen
        is_least = len(added) == 1 and not any(each.demand.terms for each in helped)
        return self.growth.search(added, helped, self._within_limits, is_least), helped

    @cached_property
    def market(self) -> Market:
        return Market(self.pools)

    def would_take(self, batch: Batch, blueprints: Sequence[Blueprint]) -> bool:
        """Whether new nodes of these would take one of its pods, were there no limits."""
        if not self.growth.room.looks_past_its_node(batch.demand):
            return True
        positions = [self.positions[each] for each in blueprints]
        one = Batch(batch.origin, batch.spec, batch.demand, 1)
        if not self._is_group[positions].any():
            offered = self.market.among(np.isin(np.arange(len(self._is_group)), positions))
            claims = Packing(self.market, self.growth, [2**62] * len(self.left), offered).pack([one])
            positions = [self.market.best(each.options) for each in claims]
        order = self._in_each_domain(positions, [batch.demand])
        added = {self.pools.usable[at][1]: 1 for at in order}
        return bool(self.growth.attempt(added, [one]).placed) if added else self.growth.is_spent

    def holding(self, batch: Batch) -> Counts:
        """How many of its pods an empty node of each blueprint holds."""
        holds = self.pools.offers.holding(batch.demand, self.surroundings.storage)
        if self.surroundings.asks_for_devices(batch.demand):
            models = [each.model for _, each in self.pools.usable]
            holds = np.minimum(holds, self.surroundings.by_devices_when_empty(batch.demand, models))
        if self.is_one_a_node(batch.demand):
            holds = np.minimum(holds, 1)
        holds = holds * self._is_group if why_ignored(batch) else holds
        return holds * ~self._is_group if batch.priority < EXPENDABLE_BELOW else holds

    def on_bought_nodes(self, batch: Batch) -> Counter[Blueprint]:
        """Counts its pods on the added nodes that are not on their way yet."""
        made_from, landed = self.growth.made_from, Counter[Blueprint]()
        for name, pods in batch.nodes.items():
            if name in made_from and name not in self.arriving:
                landed[made_from[name]] += pods
        return landed

    def too_few_values(self, pool: Pool, batch: Batch) -> str:
        """A label of which the pool's known machines for these pods have fewer values than `minValues`."""
        if not pool.min_values:
            return ""
        suiting = self.market.suiting(batch.demand, self.surroundings.storage)
        return self.market.too_few(pool, suiting & self.market.pools[pool])

    def is_one_a_node(self, demand: Demand) -> bool:
        selects = self.surroundings.selects
        return bool(demand.ports) or any(
            term.topology_key == HOSTNAME_LABEL and selects(term, demand.identity)
            for term in demand.anti_affinity
        )

    def fixes_zone(self, batch: Batch, blueprint: Blueprint) -> bool:
        """Whether the pods or the pool leave such a node no other zone. Elsewhere the cloud picks one."""
        pools, demand, at = self.pools, batch.demand, self.positions.get(blueprint)
        terms = (*demand.affinity, *(each.term for each in demand.spreads))
        if at is None:
            return True
        pool, _ = pools.usable[at]
        if any(each.topology_key == ZONE_LABEL for each in terms):
            return pool.counts_on(blueprint.model.zone)
        # A NodePool that lists no zones may reach more than those that have had a node.
        is_listed = pool.kind == GROUP or listed_zones(pool)
        if not (is_listed or ZONE_LABEL in demand.node_rules.label_keys or demand.claims or pools.lost_zones):
            return False
        if (key := (pool, demand.node_rules, demand.tolerations, demand.claims)) not in self._zones:
            suits = pools.offers.suiting(demand, self.surroundings.storage) & pools.offered_by(pool)
            self._zones[key] = {*pools.offers.domains(ZONE_LABEL).of_node[suits].tolist()}
        return self._zones[key] <= {pools.offers.domains(ZONE_LABEL).of_node[at]}

    def _choose(self, waiting: Sequence[Batch], tried: np.ndarray) -> tuple[Added, list[Batch]] | None:
        """The group that goes first, the fewest nodes that could do, and the batches that it helps."""
        pools, allowed = self.pools, self.pools.allowed(self.left)
        holds = np.array([self.holding(each) for each in waiting]) * (self._is_group & (allowed > 0) & ~tried)
        pods = np.array([each.waiting for each in waiting])[:, None] * (holds > 0)
        if not (candidates := np.flatnonzero(pods.sum(axis=0))).size:
            return None
        asked = {name: _requests(waiting, name) @ pods for name in ("cpu", "memory", "pods")}
        by_resource = [asked[name] / np.maximum(pools.offers.allocatable(name), 1) for name in asked]
        exact = np.max([*by_resource, *(pods / np.maximum(holds, 1))], axis=0)
        needed = np.ceil(exact - 1e-9).astype(np.int64)
        traits = pools.traits
        # The default expander takes the group that wastes the least.
        used = (asked["cpu"] / traits.cores + asked["memory"] / traits.memory) / np.maximum(needed, 1)
        ranks = [-used.round(9), needed, ~traits.is_spot, traits.price, traits.cores, traits.memory]
        order = candidates[np.lexsort([each[candidates] for each in reversed(ranks)])].tolist()
        together = self._in_each_domain(
            order, [each.demand for each, count in zip(waiting, pods[:, order[0]], strict=True) if count]
        )
        added = {pools.usable[at][1]: -(-int(needed[at]) // len(together)) for at in together}
        return added, [each for each, counts in zip(waiting, pods[:, together], strict=True) if counts.any()]

    def _in_each_domain(self, order: Sequence[int], demands: Sequence[Demand]) -> list[int]:
        """Pods with rules about zones need nodes in several at once."""
        keys = sorted({term.topology_key for each in demands for term in each.terms} - {HOSTNAME_LABEL})
        best: dict[object, int] = {}
        for at in order if keys else order[:1]:
            best.setdefault((*map(self.pools.usable[at][1].model.metadata.labels.get, keys),), at)
        return [*best.values()]

    def _within_arriving(self, added: Added) -> Added:
        return {each: min(count, self._unclaimed[each]) for each, count in added.items()}

    def _within_limits(self, added: Added) -> Added:
        """Where blueprints share a limit, they take turns."""
        left, kept = self.left.copy(), dict.fromkeys(added, 0)
        while open_ := [each for each in added if kept[each] < added[each] and self._most(each, left)]:
            for each in open_:
                count = min(added[each] - kept[each], -(-self._most(each, left) // (2 * len(open_) - 1)))
                kept[each] += count
                left = left - self.pools.costs[:, self.positions[each]] * count
        return kept

    def _most(self, blueprint: Blueprint, left: Counts) -> int:
        return int(self.pools.allowed(left, [self.positions[blueprint]])[0])


def _requests(batches: Sequence[Batch], resource: str) -> np.ndarray:
    return np.array([dict(each.demand.requests).get(resource, 0) for each in batches], np.float64)
