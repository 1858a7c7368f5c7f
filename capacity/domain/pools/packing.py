"""One pass of Karpenter over the pods that wait: it packs them into claims, and buys a machine for each."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import Generic, TypeVar

from capacity.domain.fit.demand import Demand, relaxations
from capacity.domain.pools.batches import Batch
from capacity.domain.pools.growth import Growth
from capacity.domain.pools.market import Market, Options
from capacity.domain.pools.model import Pool
from capacity.domain.pools.topology import Even, Rule, Tally, Topology

T = TypeVar("T")

_STEPS_A_BATCH = 50  # A step tries one pod on one claim.


@dataclass(eq=False)
class Claim:
    """A node to be, with the offers that would still hold all its pods."""

    name: str
    pool: Pool
    options: Options
    used: Tally = field(default_factory=Tally)
    pods: dict[int, int] = field(default_factory=dict)  # By the batch's id.
    size: int = 0


@dataclass
class _Wish:
    """What a pod asks for, with some of its preferences given up."""

    demand: Demand
    options: Options
    rules: list[Rule]
    queue: list[tuple[int, str]] | None = None  # A heap of the claims that may take it, the emptiest first.
    spare: Tally | None = None  # Room on nodes that a spread rule keeps it from, by domain.


class _Rules(Generic[T]):
    """Makes each of a pod's rules once, as its wishes count pods together."""

    def __init__(self, make: Callable[[T, Demand], Rule], demand: Demand) -> None:
        self._make, self._demand = make, demand
        self._made: dict[T, Rule] = {}

    def of(self, terms: Sequence[T]) -> Iterator[Rule]:
        for term in terms:
            if (rule := self._made.get(term)) is None:
                rule = self._made[term] = self._make(term, self._demand)
            yield rule


class Packing:
    def __init__(self, market: Market, growth: Growth, left: list[int], offered: Options = -1) -> None:
        """`left` is what is left of each limit. Only what is `offered` is bought."""
        self._market, self._growth, self._left, self._offered = market, growth, left, offered
        self.claims: dict[str, Claim] = {}
        self._topology = Topology(market, growth, lambda name: self.claims[name].options)
        self._by_size: list[tuple[int, str]] = []  # Sorted, so that a copy of it is a heap.
        # The claims that are left out of it for lack of CPU, in a heap with the one that has the most first.
        self._nearly_full: list[tuple[int, str]] = []
        self._steps, self._is_out_of_work, self._most_claims = 0, growth.is_spent, growth.nodes_left

    def pack(self, batches: Sequence[Batch]) -> list[Claim]:
        """The largest pods go first. A higher priority goes before them, as it would get the nodes."""

        def rank(batch: Batch) -> tuple[int, int, int]:
            return -batch.priority, -batch.demand.cpu, -dict(batch.demand.requests).get("memory", 0)

        for batch in sorted(batches, key=rank):
            if not self._is_spent():
                self._pack(batch)
        return [*self.claims.values()]

    def _pack(self, batch: Batch) -> None:
        demand, waiting, seats = batch.demand, batch.waiting, Tally()
        self._steps += _STEPS_A_BATCH // 5
        while self._nearly_full and -self._nearly_full[0][0] >= demand.cpu:
            _, name = heappop(self._nearly_full)
            insort(self._by_size, (self.claims[name].size, name))
        wishes = self._wishes(batch)
        # The first wish has every rule, and a pod counts for those that it gave up too.
        counting = [each for wish in wishes[:1] for each in wish.rules if each.counts_itself]
        while waiting and not self._is_spent():
            for wish in wishes:
                # The scheduler has tried the nodes, so only a pod on a claim can have opened one.
                if seats and self._goes_to_a_node(wish, batch, wishes):
                    waiting -= 1
                    break
                if claim := self._claim_for(wish) or self._new_claim(wish, wishes):
                    pods = self._fill(claim, wish, 1 if counting or len(wish.queue or ()) > 1 else waiting)
                    for rule in counting:
                        rule.count(claim.name, claim.options, pods)
                    claim.pods[id(batch)] = seats[claim.name] = seats[claim.name] + pods
                    waiting -= pods
                    break
            else:
                break
        if seats:
            self._topology.claimed.add(demand._replace(requests=()), seats)

    def _wishes(self, batch: Batch) -> list[_Wish]:
        """What Karpenter tries for each pod, in order. It puts up with `PreferNoSchedule` last."""
        market, topology, demand = self._market, self._topology, batch.demand
        storage = self._growth.room.surroundings.storage
        if not (possible := market.suiting(demand, storage) & self._offered):
            return []
        apart, near = _Rules(topology.apart, demand), _Rules(topology.near, demand)
        even = _Rules(topology.even, demand)
        imposed, welcoming = [*topology.imposed_on(demand)], market.welcoming(demand.tolerations)
        wishes = []
        for each in relaxations(demand, batch.spec):
            rules = [*imposed, *apart.of(each.anti_affinity), *near.of(each.affinity), *even.of(each.spreads)]
            is_narrower = each.node_rules != demand.node_rules
            options = possible & market.suiting(each, storage) if is_narrower else possible
            wishes.append(_Wish(each, options & welcoming, rules))
        if options & ~welcoming:
            wishes.append(_Wish(each, options, wishes[-1].rules))
        return wishes

    def _goes_to_a_node(self, wish: _Wish, batch: Batch, wishes: Sequence[_Wish]) -> bool:
        """Seats the pod on a node that there is, if its spread rule has come to allow one with room."""
        if not batch.demand.spreads or wish.spare == {}:
            return False
        spreads = zip(
            batch.demand.spreads, (each for each in wish.rules if isinstance(each, Even)), strict=False
        )
        for spread, rule in spreads:
            if rule.domains is None:
                continue
            if wish.spare is None:
                with self._growth.holders.closed_to(batch.spec, self._topology.room):
                    wish.spare = self._topology.room_by_domain(spread.term, wish.demand)
            roomy = [domain for domain, pods in wish.spare.items() if pods > 0]
            if not roomy or (value := rule.emptiest(roomy)) is None:
                return False
            rule.pods[value] += rule.counts_itself
            for each in wishes:
                if each.spare:
                    each.spare[value] -= 1
            self._steps += 1
            return True
        return False

    def _claim_for(self, wish: _Wish) -> Claim | None:
        """The claim with the fewest pods that takes one more, narrowed for it."""
        if wish.queue is None:
            wish.queue = self._by_size.copy()
            self._steps += len(self.claims) // 100
        queue, later, found = wish.queue, [], None
        while queue and not found:
            size, name = heappop(queue)
            if not (claim := self.claims[name]).options & wish.options:
                continue
            if size != claim.size:
                heappush(queue, (claim.size, name))
                continue
            options, may_change = self._narrowed(claim, wish)
            if options:
                claim.options, found = options, claim
            if options or may_change:
                later.append((size, name))
            else:
                self._shelve_if_full(claim, wish.demand.cpu)
        for each in later:
            heappush(queue, each)
        return found

    def _shelve_if_full(self, claim: Claim, cpu: int) -> None:
        """Spares the next pods a try of this claim, until they are small enough for it."""
        left = self._market.most("cpu", claim.options) - claim.used["cpu"]
        if left < cpu and (claim.size, claim.name) in self._by_size:
            self._by_size.remove((claim.size, claim.name))
            heappush(self._nearly_full, (-left, claim.name))

    def _new_claim(self, wish: _Wish, wishes: Sequence[_Wish]) -> Claim | None:
        """A claim in the first pool that can take the pod."""
        for pool, offered in self._market.pools.items():
            if not offered & wish.options:
                continue
            claim = Claim(f"+{len(self.claims):05}", pool, self._market.within(pool, self._left))
            claim.options, _ = self._narrowed(claim, wish)
            if claim.options:
                self._market.set_aside(pool, claim.options, self._left)
                self.claims[claim.name] = claim
                insort(self._by_size, (0, claim.name))
                for each in wishes:
                    if each.queue is not None:
                        heappush(each.queue, (0, claim.name))
                return claim
        return None

    def _narrowed(self, claim: Claim, wish: _Wish) -> tuple[Options, bool]:
        """Its options with one more pod; and if there are none, whether a later pod may find some."""
        self._steps += 1 + len(wish.rules)
        options = self._market.holding(claim.options & wish.options, wish.demand.requests, 1, claim.used)
        for rule in wish.rules if options else ():
            if not (options := rule.narrow(claim.name, options)):
                return 0, isinstance(rule, Even) and rule.domains is not None
        return (options if self._is_enough(claim.pool, options) else 0), False

    def _fill(self, claim: Claim, wish: _Wish, most: int) -> int:
        """Adds the pod that it was narrowed for and as many more as fit, and says how many."""

        def options_with(pods: int) -> Options:
            return self._market.holding(claim.options, wish.demand.requests, pods, claim.used)

        def is_too_many(pods: int) -> bool:
            return not self._is_enough(claim.pool, options_with(pods))

        pods = 1 + bisect_left(range(2, most + 1), True, key=is_too_many)
        self._steps += most.bit_length()
        if pods > 1:
            claim.options = options_with(pods)
        del self._by_size[bisect_left(self._by_size, (claim.size, claim.name))]
        claim.size += pods
        insort(self._by_size, (claim.size, claim.name))
        for resource, amount in wish.demand.requests:
            claim.used[resource] += pods * amount
        return pods

    def _is_enough(self, pool: Pool, options: Options) -> bool:
        return options != 0 and not (pool.min_values and self._market.too_few(pool, options))

    def _is_spent(self) -> bool:
        if self._steps >= _STEPS_A_BATCH:
            work, self._steps = divmod(self._steps, _STEPS_A_BATCH)
            self._growth.spend(work)
            self._is_out_of_work = self._growth.is_spent
        return self._is_out_of_work or len(self.claims) >= self._most_claims
