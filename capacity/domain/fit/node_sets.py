"""A pod's filters as sets of nodes, each the bits of one integer.

Saying why a pod fits nowhere takes a hundred small steps, and numpy needs far longer to start each.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec import Struct

from capacity.domain.fit.checks import Rule
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.domains import Mask
from capacity.domain.fit.filters import Filters
from capacity.domain.fit.room import Room

NodeSet = int  # A node's bit is its position in the table.


def bits(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def first_of(nodes: NodeSet) -> int:
    return (nodes & -nodes).bit_length() - 1


class Gate(Struct, gc=False):
    """A `Check`, with the nodes that pass it as a set."""

    rule: Rule
    passes: NodeSet
    key: str
    spares_new_nodes: bool


class Gates:
    def __init__(self, room: Room, demand: Demand, filters: Filters) -> None:
        self._size = len(room.nodes)
        self.everywhere: NodeSet = (1 << self._size) - 1
        groups = [filters.node, filters.ports, filters.spread(), filters.neighbours, filters.devices.checks]
        groups += filters.volumes.filters
        lacking = [room.free(resource) < amount for resource, amount in demand.requests]
        sets = _bits_of_each([*(each.passes for checks in groups for each in checks), *lacking])
        gates = [
            [Gate(each.rule, next(sets), each.key, each.spares_new_nodes) for each in checks]
            for checks in groups
        ]
        self.node, self.ports, self.spread, self.neighbours, self.devices, *self.volume_filters = gates
        self.volumes = [gate for each in self.volume_filters for gate in each]
        self.lacking = dict(zip(demand.requests, sets, strict=True))
        self.has_room = self.everywhere
        for nodes in self.lacking.values():
            self.has_room &= ~nodes

    def passing(self, gates: Iterable[Gate]) -> NodeSet:
        nodes = self.everywhere
        for gate in gates:
            nodes &= gate.passes
        return nodes

    def as_mask(self, nodes: NodeSet) -> Mask:
        packed = np.frombuffer(nodes.to_bytes(self._size // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=self._size, bitorder="little").view(np.bool_)


def _bits_of_each(masks: list[Mask]) -> Iterator[int]:
    packed = np.packbits(np.array(masks), axis=1, bitorder="little")
    data, width = packed.tobytes(), packed.shape[1]
    return (int.from_bytes(data[at * width : (at + 1) * width], "little") for at in range(len(masks)))
