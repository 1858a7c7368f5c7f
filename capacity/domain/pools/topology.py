"""A pod's rules about other pods, as Karpenter applies them to nodes that it has yet to choose."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
from msgspec.structs import astuple

from capacity.domain.fit.demand import Demand, Spread, Term
from capacity.domain.fit.domains import Counts
from capacity.domain.fit.occupancy import Occupancy
from capacity.domain.fit.room import Room
from capacity.domain.fit.spread import Skew
from capacity.domain.fit.taints import tolerates
from capacity.domain.names import HOSTNAME_LABEL
from capacity.domain.pools.growth import Growth
from capacity.domain.pools.market import Market, Options


class Tally(dict[str, int]):
    """Counts by name. A search makes many thousands, and a `Counter` is slow to make."""

    def __missing__(self, name: str) -> int:
        return 0

    def add(self, more: Mapping[str, int]) -> None:
        for name, count in more.items():
            self[name] += count


@dataclass
class Rule(ABC):
    """It narrows a claim's options to the domains where the next pod may go."""

    domains: Mapping[str, Options] | None  # None where each node is a domain.
    counts_itself: bool
    pods: Tally = field(default_factory=Tally)

    @abstractmethod
    def narrow(self, claim: str, options: Options) -> Options: ...

    def count(self, claim: str, options: Options, pods: int) -> None:
        """Pods count only once their claim's domain is settled."""
        if len(reached := self.reached(claim, options)) == 1:
            self.pods[next(iter(reached))] += pods

    def reached(self, claim: str, options: Options) -> dict[str, Options]:
        if self.domains is None:
            return {claim: options}
        return {value: there for value, each in self.domains.items() if (there := each & options)}


class Apart(Rule):
    def narrow(self, claim: str, options: Options) -> Options:
        if self.domains is None:
            return 0 if self.pods.get(claim) else options
        return options - sum(each for value, each in self.reached(claim, options).items() if self.pods[value])

    def count(self, claim: str, options: Options, pods: int) -> None:
        """Pods close every domain that their claim may yet land in."""
        for value in self.reached(claim, options):
            self.pods[value] += pods


class Near(Rule):
    def narrow(self, claim: str, options: Options) -> Options:
        reached = self.reached(claim, options)
        if self.counts_itself and not self.pods:
            return next(iter(reached.values()), 0)
        return sum(each for value, each in reached.items() if self.pods[value])


@dataclass
class Even(Rule):
    max_skew: int = 1
    compared: Iterable[str] = ()  # The domains that take part in the minimum.

    def narrow(self, claim: str, options: Options) -> Options:
        reached = self.reached(claim, options)
        emptiest = self.emptiest(reached)
        return 0 if emptiest is None else reached[emptiest]

    def emptiest(self, values: Iterable[str]) -> str | None:
        """The one of these domains with the fewest pods, unless even that one has too many."""
        value = min(values, key=self.pods.__getitem__, default=None)
        most = min(map(self.pods.__getitem__, self.compared), default=0) + self.max_skew
        return value if value is not None and self.pods[value] + self.counts_itself <= most else None


class Topology:
    """Makes the rules, with the pods that count for each: those on nodes, and those on claims."""

    def __init__(self, market: Market, growth: Growth, options_of: Callable[[str], Options]) -> None:
        self._market, self._growth, self._options_of = market, growth, options_of
        self._selects = growth.room.surroundings.selects
        self._compared: dict[object, list[str]] = {}
        self.claimed = Occupancy()  # By the claim's name.

    @cached_property
    def room(self) -> Room:
        """It costs in proportion to the cluster, so only a rule that counts pods on nodes asks for it."""
        return self._growth.whole_room()

    def imposed_on(self, demand: Demand) -> Iterator[Rule]:
        """The rules that come from its host ports, and from other pods' anti-affinity."""
        for port in demand.ports:
            yield self._with(Apart(None, True), self.claimed.clashing_with(port))
        around = self._growth.room.surroundings
        for term in around.repellers_of(demand.identity, self._growth.pods, self.claimed):
            if term not in demand.anti_affinity:
                rule = Apart(self._domains(term), False)
                self._add_repellers(rule, term)
                yield rule

    def apart(self, term: Term, demand: Demand) -> Rule:
        rule = Apart(self._domains(term), self._selects(term, demand.identity))
        if rule.domains is not None:
            rule.pods.add(self._by_domain(term, self.room.surroundings.count((term,))))
        if rule.counts_itself and term in demand.anti_affinity:
            self._add_repellers(rule, term)
        return self._with(rule, self._selected(term))

    def near(self, term: Term, demand: Demand) -> Rule:
        on_nodes = self._by_domain(term, self.room.surroundings.count((term,)))
        rule = Near(self._domains(term), self._selects(term, demand.identity), on_nodes)
        return self._with(rule, self._selected(term))

    def even(self, spread: Spread, demand: Demand) -> Even:
        """Its domains are those of every NodePool, also of one that the pod cannot use."""
        term = spread.term
        rule = Even(self._domains(term), self._selects(term, demand.identity), max_skew=spread.max_skew)
        if rule.domains is not None:
            (skew,) = self.room.surroundings.skews(demand._replace(spreads=(spread,)))
            rule.pods.update(zip(skew.domains.values, skew.pods.tolist(), strict=False))
            # The selector has no say in which domains there are.
            scope = term.topology_key, astuple(spread)[2:], demand.node_rules, demand.tolerations
            if scope not in self._compared:
                self._compared[scope] = self._domains_compared(spread, demand, skew)
            rule.compared = self._compared[scope]
        self._with(rule, self._selected(term))
        return rule

    def _domains_compared(self, spread: Spread, demand: Demand, skew: Skew) -> list[str]:
        key, values = spread.term.topology_key, {*compress(skew.domains.values, skew.eligible)}
        for pool in self._market.pools:
            if not spread.honors_taints or all(tolerates(demand.tolerations, each) for each in pool.taints):
                values |= self._market.values_in(pool, key)
        compared = [each for each in values if demand.node_rules.allows(key, each)]
        return compared if len(compared) >= spread.min_domains else []

    def room_by_domain(self, term: Term, demand: Demand) -> Tally:
        """How many such pods the nodes in each domain would take, but for the spread over domains."""
        if not self.room.has_resources_for(demand):
            return Tally()
        by_node = tuple(each for each in demand.spreads if each.term.topology_key == HOSTNAME_LABEL)
        capacity = self.room.capacity(demand._replace(spreads=by_node))
        for each in by_node:
            capacity = np.minimum(capacity, each.max_skew)
        return self._by_domain(term, capacity)

    def _domains(self, term: Term) -> Mapping[str, Options] | None:
        return None if term.topology_key == HOSTNAME_LABEL else self._market.by_label(term.topology_key)

    def _by_domain(self, term: Term, per_node: Counts) -> Tally:
        domains = self.room.nodes.domains(term.topology_key)
        totals = domains.total(per_node)[:-1]
        return Tally({domains.values[at]: int(totals[at]) for at in np.flatnonzero(totals > 0).tolist()})

    def _selected(self, term: Term) -> Iterator[Mapping[str, int]]:
        return (pods for _, pods in self.claimed.selected_by(term, self.room.surroundings.namespace_labels))

    def _add_repellers(self, rule: Rule, term: Term) -> None:
        if rule.domains is not None:
            rule.pods.add(self._by_domain(term, self.room.surroundings.repelling(term)))
        self._with(rule, [self.claimed.repellers.get(term, {})])

    def _with(self, rule: Rule, on_claims: Iterable[Mapping[str, int]]) -> Rule:
        for claims in on_claims:
            for claim, pods in claims.items():
                rule.count(claim, self._options_of(claim), pods)
        return rule
