"""The nodes as arrays, in name order. A table never changes, so it keeps its masks."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary
from zlib import crc32

import numpy as np

from capacity.domain.fit.demand import Demand, NodeRules, NodeTerm, scheduler_units
from capacity.domain.fit.domains import Counts, Domains, Mask
from capacity.domain.fit.occupancy import Occupancy
from capacity.domain.fit.taints import tolerates
from capacity.domain.objects.cluster import Node, Taint
from capacity.domain.objects.pods import Toleration
from capacity.domain.objects.selectors import Requirement, Selector

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
Table = TypeVar("Table", bound="NodeTable")

# A node's count stays below this, so that sums and ranks of counts stay inside int64.
MOST_PER_NODE = 2**31
_ABSURD = 2**62  # Larger amounts are cut to this, for the same reason.
_FEW = 16  # For up to so many nodes, a loop is quicker than numpy.
CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")
_MOST_CACHED = 4096


class SpreadScope(NamedTuple):
    """What decides which nodes a spread rule looks at. What it does not honour is None."""

    key: str
    all_keys: tuple[str, ...]  # Of all the pod's spread rules.
    node_rules: NodeRules | None
    tolerations: tuple[Toleration, ...] | None


def kept(compute: Callable[[Table, K], T]) -> Callable[[Table, K], T]:
    """Has a table keep a method's answers, which callers share and must not change.

    `functools.cache` would tie the table into a cycle, and it would linger until a full collection.
    """
    name = compute.__name__

    def answer(table: Table, key: K) -> T:
        known: dict[K, T] = table.known[name]
        if (value := known.get(key)) is None:
            if len(known) >= _MOST_CACHED:
                known.clear()
            value = known[key] = compute(table, key)
        return value

    return answer


class NodeTable:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = sorted(nodes, key=lambda node: node.name)
        self.names = [node.name for node in self.nodes]
        self.index = {name: position for position, name in enumerate(self.names)}
        self.known: dict[str, dict[Any, Any]] = defaultdict(dict)  # By the name of a `kept` method.
        self._used_by: WeakKeyDictionary[Occupancy, dict[str, Counts]] = WeakKeyDictionary()

    def __len__(self) -> int:
        return len(self.nodes)

    def zeros(self) -> Counts:
        return np.zeros(len(self.nodes), np.int64)

    def everywhere(self) -> Mask:
        return self._everywhere.copy()

    def to_array(self, *by_node_name: Mapping[str, int]) -> Counts:
        """The sum of these counts on each node. Counts on unknown nodes are left out."""
        array = self.zeros()
        cells, index = array.data, self.index
        for counts in by_node_name:
            if len(counts) > _FEW:
                positions, amounts = self.locate(counts)
                array[positions] += amounts
            else:
                for name, count in counts.items():
                    if name in index:
                        cells[index[name]] += min(count, _ABSURD)
        return array

    def used_by(self, pods: Occupancy) -> dict[str, Counts]:
        """By resource, of pods that never change."""
        if pods not in self._used_by:
            self._used_by[pods] = {resource: self.to_array(used) for resource, used in pods.used.items()}
        return self._used_by[pods]

    def locate(self, by_node_name: Mapping[str, int]) -> tuple[Counts, Counts]:
        """The positions of the known nodes among these, and their counts."""
        size = len(by_node_name)
        positions = np.fromiter(map(self.index.get, by_node_name, repeat(-1)), np.int64, size)
        try:
            counts = np.fromiter(by_node_name.values(), np.int64, size)
        except OverflowError:  # Thousands of absurd requests on one node.
            counts = np.array([min(count, _ABSURD) for count in by_node_name.values()], np.int64)
        known = positions >= 0
        return positions[known], counts[known]

    def to_names(self, per_node: Counts) -> dict[str, int]:
        (positions,) = (per_node != 0).nonzero()
        names = (self.names[position] for position in positions.tolist())
        return dict(zip(names, per_node[positions].tolist(), strict=True))

    def named(self, names: Iterable[str]) -> Mask:
        return self.to_array(dict.fromkeys(names, 1)) > 0

    def suitable_for(self, demand: Demand) -> Mask:
        """By the rules that do not depend on other pods."""
        return self._suitable((demand.node_rules, demand.tolerations))

    def big_enough_for(self, demand: Demand) -> Mask:
        """When they are empty."""
        big = self._everywhere
        for resource, amount in demand.requests:
            if amount > self._smallest(resource):  # Most pods are smaller than every node.
                big = big & (self.allocatable(resource) >= amount)
        return big

    def could_hold(self, demand: Demand) -> Mask:
        return self.suitable_for(demand) & self.big_enough_for(demand)

    def suitable_per_domain(self, demand: Demand, key: str) -> list[int]:
        return self._suitable_per_domain((demand.node_rules, demand.tolerations, key))

    def ring(self, demand: Demand, name: str, count: int) -> list[str]:
        """Up to `count` suitable nodes, in an order that depends only on their names and on this name."""
        hashes, names = self._rings((demand.node_rules, demand.tolerations))
        start = bisect(hashes, crc32(name.encode()))
        found = names[start : start + count]
        return found + names[: min(count - len(found), start)]

    def schedulable(self, tolerations: tuple[Toleration, ...]) -> Mask:
        return self.everywhere() if tolerates(tolerations, CORDON) else self._uncordoned

    @cached_property
    def unbounded(self) -> Counts:
        return np.full(len(self), MOST_PER_NODE, np.int64)

    @cached_property
    def _everywhere(self) -> Mask:
        return np.ones(len(self), np.bool_)

    @cached_property
    def taints(self) -> set[Taint]:
        return {taint for taints in self._taint_sets[0] for taint in taints}

    @cached_property
    def label_keys(self) -> set[str]:
        return {key for node in self.nodes for key in node.metadata.labels}

    @cached_property
    def _uncordoned(self) -> Mask:
        return np.array([not node.spec.unschedulable for node in self.nodes], np.bool_)

    @cached_property
    def _taint_sets(self) -> tuple[list[tuple[Taint, ...]], Counts]:
        ids: dict[tuple[Taint, ...], int] = {}
        of_node = [ids.setdefault(node.spec.taints, len(ids)) for node in self.nodes]
        return list(ids), np.array(of_node, np.int64)

    @kept
    def _smallest(self, resource: str) -> int:
        return int(self.allocatable(resource).min(initial=_ABSURD))

    @kept
    def _domain_ids(self, key: str) -> dict[str, int]:
        return {value: at for at, value in enumerate(self.domains(key).values)}

    @kept
    def _suitable(self, asked: tuple[NodeRules, tuple[Toleration, ...]]) -> Mask:
        rules, tolerations = asked
        return self.matching(rules) & self.tolerated(tolerations) & self.schedulable(tolerations)

    @kept
    def _rings(self, asked: tuple[NodeRules, tuple[Toleration, ...]]) -> tuple[Sequence[int], list[str]]:
        hashes, order = self._hashes
        positions = order[self._suitable(asked)[order]]
        return hashes[positions].data, [*map(self.names.__getitem__, positions.tolist())]

    @cached_property
    def _hashes(self) -> tuple[Counts, Counts]:
        """Each node's, and the nodes in their order. Neighbours by name share a zone or a pool too often."""
        hashes = np.array([crc32(name.encode()) for name in self.names], np.int64)
        return hashes, np.argsort(hashes, kind="stable")

    @kept
    def _suitable_per_domain(self, asked: tuple[NodeRules, tuple[Toleration, ...], str]) -> list[int]:
        return self.domains(asked[2]).nodes_in_each(self._suitable(asked[:2])).tolist()

    @kept
    def spread_over(self, scope: SpreadScope) -> tuple[Mask, Mask]:
        """The nodes whose pods count towards a spread rule, and the domains that have such a node."""
        counted = self.everywhere()
        for key in scope.all_keys:
            counted &= self.domains(key).labelled
        if scope.node_rules is not None:
            counted &= self.matching(scope.node_rules)
        if scope.tolerations is not None:
            counted &= self.tolerated(scope.tolerations)
        return counted, self.domains(scope.key).nodes_in_each(counted) > 0

    @kept
    def allocatable(self, resource: str) -> Counts:
        amounts = [each.milli if (each := node.allocatable.get(resource)) else 0 for node in self.nodes]
        units = {milli: scheduler_units(resource, milli) for milli in {*amounts}}
        return np.fromiter(map(units.__getitem__, amounts), np.int64)

    @kept
    def domains(self, key: str) -> Domains:
        labels = [node.metadata.labels.get(key) for node in self.nodes]
        values = [value for value in dict.fromkeys(labels) if value is not None]
        ids = dict(zip([*values, None], range(len(values) + 1), strict=True))
        return Domains(values, np.fromiter(map(ids.__getitem__, labels), np.int64))

    @kept
    def tolerated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        taint_sets, of_node = self._taint_sets
        accepted = [
            all(taint.effect == "PreferNoSchedule" or tolerates(tolerations, taint) for taint in taints)
            for taints in taint_sets
        ]
        return np.array(accepted, np.bool_)[of_node]

    @kept
    def matching(self, rules: NodeRules) -> Mask:
        mask = self._selected(rules.selector)
        if rules.any_of is not None:
            in_any = ~self.everywhere()
            for term in rules.any_of:
                if term.labels or term.fields:  # An empty term matches no node.
                    in_any |= self._in_term(term)
            mask &= in_any
        return mask

    def _in_term(self, term: NodeTerm) -> Mask:
        mask = self._selected(term.labels)
        for requirement in term.fields:  # The only field is metadata.name.
            named = self.named(requirement.values)
            mask &= named if requirement.operator == "In" else ~named
        return mask

    def _selected(self, selector: Selector) -> Mask:
        mask = self.everywhere()
        for requirement in selector:
            mask &= self._meeting(requirement)
        return mask

    def _meeting(self, requirement: Requirement) -> Mask:
        domains = self.domains(requirement.key)
        if requirement.operator == "In":  # Each local volume names its own node, among thousands of names.
            ids = self._domain_ids(requirement.key)
            return np.isin(domains.of_node, [ids[value] for value in requirement.values if value in ids])
        accepted = [requirement.accepts(value) for value in [*domains.values, None]]
        return np.array(accepted, np.bool_)[domains.of_node]
