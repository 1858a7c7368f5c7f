"""What happened to nodes between two looks, and which buffers it bore on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from capacity.domain.buffers.result import BufferResult
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.inventory.nodes import NodeState
from capacity.domain.phrases import first_few


class Happening(Enum):
    """Each has its verb for one node, and for several."""

    JOINED = "joined", "joined"
    DELETED = "was deleted", "were deleted"
    CORDONED = "was cordoned", "were cordoned"
    UNCORDONED = "was uncordoned", "were uncordoned"
    NOT_READY = "went NotReady", "went NotReady"
    READY = "became Ready", "became Ready"


_LOST = {NodeState.CORDONED.value: Happening.CORDONED, NodeState.NOT_READY.value: Happening.NOT_READY}


class NodeChange(NamedTuple):
    what: Happening
    nodes: list[str]

    def __str__(self) -> str:
        of_one, of_several = self.what.value
        if len(self.nodes) == 1:
            return f"Node {self.nodes[0]} {of_one}"
        return f"{len(self.nodes):,} nodes {of_several}: {first_few(self.nodes)}"

    @property
    def is_loss(self) -> bool:
        return self.what in (Happening.DELETED, *_LOST.values())

    def by_buffer(
        self, buffers: Sequence[BufferResult], table: NodeTable
    ) -> Iterator[tuple[BufferResult, "NodeChange"]]:
        """Yield the buffers that had room on these nodes, and the short ones that could use them."""
        for buffer in buffers:
            nodes = set(buffer.placement.nodes.keys() & self.nodes) if buffer.placement else set()
            if buffer.shortfall and buffer.chunk:
                holds = table.could_hold(buffer.chunk.demand)
                nodes.update(name for name in self.nodes if name in table.index and holds[table.index[name]])
            if nodes:
                yield buffer, self._replace(nodes=sorted(nodes))


def node_changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[NodeChange]:
    """Compare two states of nodes, by name. Nodes that did the same make one change."""
    groups = defaultdict(list)
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        if old != new:
            groups[_happening(old, new)].append(name)
    return [NodeChange(*each) for each in groups.items()]


def _happening(old: str | None, new: str | None) -> Happening:
    if new is None:
        return Happening.DELETED
    if old is None:
        return Happening.JOINED
    return _LOST.get(new, Happening.UNCORDONED if old == NodeState.CORDONED else Happening.READY)
