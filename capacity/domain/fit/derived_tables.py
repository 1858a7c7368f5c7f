"""Tables that are made from another, and take their arrays from it instead of reading every node."""

from collections.abc import Iterable
from functools import cached_property
from itertools import compress

import numpy as np

from capacity.domain.fit.demand import NodeRules
from capacity.domain.fit.domains import Counts, Domains, Mask, inhabited
from capacity.domain.fit.nodes import CORDON, NodeTable, kept
from capacity.domain.fit.occupancy import Occupancy
from capacity.domain.fit.taints import tolerates
from capacity.domain.objects.cluster import Node
from capacity.domain.objects.pods import Toleration


def updated_table(earlier: NodeTable, nodes: Iterable[Node]) -> NodeTable:
    """Makes the table of these nodes. It reads only those that the earlier one does not have as they are."""
    table, known = NodeTable(nodes), {*map(id, earlier.nodes)}
    both = JoinedTable(earlier, NodeTable(each for each in table.nodes if id(each) not in known))
    order = np.fromiter(map(both.index.__getitem__, table.names), np.int64)
    for resource in [*earlier.known["allocatable"]]:  # Other threads may be using it.
        table.known["allocatable"][resource] = both.allocatable(resource)[order]
    for key in [*earlier.known["domains"]]:
        domains = both.domains(key)
        table.known["domains"][key] = _in_order_of_appearance(domains.values, domains.of_node[order])
    return table


def _in_order_of_appearance(values: list[str], of_node: Counts) -> Domains:
    """Numbers the domains as a new table would, since their order breaks ties."""
    present, first = np.unique(of_node[of_node < len(values)], return_index=True)
    in_order = present[np.argsort(first)]
    numbers = np.full(len(values) + 1, len(in_order), np.int64)
    numbers[in_order] = np.arange(len(in_order))
    return Domains([values[each] for each in in_order.tolist()], numbers[of_node])


class JoinedTable(NodeTable):
    """A large table with a few more nodes after its own. It costs in proportion to the few."""

    def __init__(self, first: NodeTable, second: NodeTable) -> None:
        super().__init__(())
        self._parts = first, second
        self.nodes, self.names = first.nodes + second.nodes, first.names + second.names
        self.index = first.index | {name: len(first) + at for name, at in second.index.items()}

    @cached_property
    def _uncordoned(self) -> Mask:
        return np.concatenate([each._uncordoned for each in self._parts])

    @kept
    def allocatable(self, resource: str) -> Counts:
        return np.concatenate([each.allocatable(resource) for each in self._parts])

    @kept
    def tolerated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        return np.concatenate([each.tolerated(tolerations) for each in self._parts])

    @kept
    def matching(self, rules: NodeRules) -> Mask:
        return np.concatenate([each.matching(rules) for each in self._parts])

    @kept
    def domains(self, key: str) -> Domains:
        (first, second), known = (each.domains(key) for each in self._parts), self._parts[0]._domain_ids(key)
        new = {value: at for at, value in enumerate((v for v in second.values if v not in known), len(known))}
        nameless = len(known) + len(new)
        ids = np.array([*(known.get(value, new.get(value)) for value in second.values), nameless], np.int64)
        of_node = np.concatenate([np.where(first.labelled, first.of_node, nameless), ids[second.of_node]])
        return Domains([*first.values, *new], of_node)


class MaskedTable(NodeTable):
    """A table some of whose nodes are absent or cordoned. Each keeps its position, so it costs little."""

    def __init__(self, whole: NodeTable, absent: Iterable[str], cordoned: Iterable[str] = ()) -> None:
        super().__init__(())
        self.nodes, self.names, self.index = whole.nodes, whole.names, whole.index
        self.known["allocatable"], self._used_by = whole.known["allocatable"], whole._used_by
        self._whole, self._present, self._open = whole, ~whole.named(absent), ~whole.named(cordoned)

    @cached_property
    def _uncordoned(self) -> Mask:
        return self._whole._uncordoned & self._open

    @cached_property
    def _hashes(self) -> tuple[Counts, Counts]:
        return self._whole._hashes

    @kept
    def tolerated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        return self._whole.tolerated(tolerations) & (self._open | tolerates(tolerations, CORDON))

    @kept
    def matching(self, rules: NodeRules) -> Mask:
        return self._whole.matching(rules) & self._present

    @kept
    def domains(self, key: str) -> Domains:
        whole = self._whole.domains(key)
        # An absent node is in no domain.
        return inhabited(whole.values, np.where(self._present, whole.of_node, len(whole.values)))


class ReducedTable(NodeTable):
    """A table less some of its nodes. It takes its arrays from the whole one, and so reads no node."""

    def __init__(self, whole: NodeTable, lost: Iterable[str]) -> None:
        super().__init__(())
        self._whole, self.kept = whole, ~whole.named(lost)
        stays = self.kept.tolist()
        self.nodes, self.names = [*compress(whole.nodes, stays)], [*compress(whole.names, stays)]
        self.index = dict(zip(self.names, range(len(self.names)), strict=True))

    def used_by(self, pods: Occupancy) -> dict[str, Counts]:
        if pods not in self._used_by:
            self._used_by[pods] = {name: used[self.kept] for name, used in self._whole.used_by(pods).items()}
        return self._used_by[pods]

    @cached_property
    def _uncordoned(self) -> Mask:
        return self._whole._uncordoned[self.kept]

    @cached_property
    def _hashes(self) -> tuple[Counts, Counts]:
        hashes = self._whole._hashes[0][self.kept]
        return hashes, np.argsort(hashes, kind="stable")

    @kept
    def allocatable(self, resource: str) -> Counts:
        return self._whole.allocatable(resource)[self.kept]

    @kept
    def tolerated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        return self._whole.tolerated(tolerations)[self.kept]

    @kept
    def matching(self, rules: NodeRules) -> Mask:
        return self._whole.matching(rules)[self.kept]

    @kept
    def domains(self, key: str) -> Domains:
        whole = self._whole.domains(key)
        return inhabited(whole.values, whole.of_node[self.kept])
