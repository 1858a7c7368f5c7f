"""All that the NodePools can buy. A set of offers is the bits of one integer, with the best buy lowest.

A claim narrows thousands of offers with each pod that it takes, and that is then one `&`.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np

from capacity.domain.fit.demand import Demand
from capacity.domain.fit.domains import Counts, Mask
from capacity.domain.fit.node_sets import bits
from capacity.domain.fit.storage import Storage
from capacity.domain.fit.taints import tolerates
from capacity.domain.names import ZONE_LABEL
from capacity.domain.objects.pods import Toleration
from capacity.domain.pools.model import KARPENTER, Pool, Pools

Options = int


class Ladder:
    """The offers by their amount of one thing."""

    def __init__(self, amounts: Counts) -> None:
        self._rungs: list[int] = np.unique(amounts).tolist()
        self._from = cache(lambda rung: bits(amounts >= self._rungs[rung]) if rung < len(self._rungs) else 0)

    def at_least(self, amount: int) -> Options:
        return self._from(bisect_left(self._rungs, amount))

    def most(self, options: Options) -> int:
        above = bisect_left(range(len(self._rungs)), True, key=lambda rung: not options & self._from(rung))
        return self._rungs[above - 1]


class Market:
    def __init__(self, pools: Pools) -> None:
        self._all, traits = pools, pools.traits
        # The cloud launches spot where it may, and no device that can be done without.
        self._order = np.lexsort((traits.memory, traits.cores, traits.price, ~traits.is_spot, traits.devices))
        usable = [each for each in pools.pools if each.kind == KARPENTER and not (each.stopped or each.doubt)]
        # Among equal weights, Karpenter takes the last name first.
        usable.sort(key=lambda each: (each.weight, each.name), reverse=True)
        self.pools = {each: self.among(pools.offered_by(each)) for each in usable}
        costs = pools.costs[:, self._order]
        self._limits = {
            pool: {
                at: Ladder(costs[at]) for at in np.flatnonzero(pools.costs @ pools.offered_by(pool)).tolist()
            }
            for pool in usable
        }
        self._room = cache(lambda resource: Ladder(pools.offers.allocatable(resource)[self._order]))
        self.welcoming = cache(self._welcoming)
        self._suiting: dict[object, Options] = {}
        self.by_label = cache(self._by_label)
        self.too_few = cache(self._too_few)

    def among(self, mask: Mask) -> Options:
        """The offers that a mask over `Pools.usable` picks."""
        return bits(mask[self._order])

    def suiting(self, demand: Demand, storage: Storage | None) -> Options:
        """Those that hold one such pod, by its resources, its node rules and its volumes."""
        key = demand.node_rules, demand.tolerations, demand.claims
        if key not in self._suiting:
            self._suiting[key] = self.among(self._all.offers.suiting(demand, storage))
        return self.holding(self._suiting[key], demand.requests, 1, {})

    def values_in(self, pool: Pool, key: str) -> set[str]:
        """The values that its nodes may have of a label, whether or not a machine is known with each."""
        listed = {*pool.choices(key), *([pool.labels[key]] if key in pool.labels else ())}
        offered = {value for value, each in self.by_label(key).items() if each & self.pools[pool]}
        return offered | listed - (self._all.lost_zones if key == ZONE_LABEL else frozenset())

    def best(self, options: Options) -> int:
        """The position in `Pools.usable` of the one that would be launched."""
        return int(self._order[self.only_best(options).bit_length() - 1])

    @staticmethod
    def only_best(options: Options) -> Options:
        return options & -options

    def holding(
        self, options: Options, requests: Iterable[tuple[str, int]], pods: int, used: Mapping[str, int]
    ) -> Options:
        """Those with room for this many more pods."""
        for resource, amount in requests:
            if not (
                options := options & self._room(resource).at_least(used.get(resource, 0) + pods * amount)
            ):
                break
        return options

    def most(self, resource: str, options: Options) -> int:
        """What the largest of these has for pods."""
        return self._room(resource).most(options)

    def within(self, pool: Pool, left: list[int]) -> Options:
        """The pool's offers that what is left of each limit allows."""
        options = self.pools[pool]
        for at, costs in self._limits[pool].items():
            options &= ~costs.at_least(max(left[at], 0) + 1)
        return options

    def set_aside(self, pool: Pool, options: Options, left: list[int]) -> None:
        """Takes the largest of these off the limits, as Karpenter does until it knows what it got."""
        for at, costs in self._limits[pool].items():
            left[at] -= costs.most(options)

    def _welcoming(self, tolerations: tuple[Toleration, ...]) -> Options:
        """The offers of the pools whose every taint is tolerated, `PreferNoSchedule` too."""
        return sum(
            options
            for pool, options in self.pools.items()
            if all(tolerates(tolerations, each) for each in pool.taints)
        )

    def _by_label(self, key: str) -> dict[str, Options]:
        domains = self._all.offers.domains(key)
        offers = {value: self.among(domains.of_node == at) for at, value in enumerate(domains.values)}
        return dict(sorted(offers.items()))

    def _too_few(self, pool: Pool, options: Options) -> str:
        """A label of which these have fewer values than the pool's `minValues`, if there is one."""
        for key, least in pool.min_values.items():
            if sum(bool(options & each) for each in self.by_label(key).values()) < least:
                return key
        return ""
