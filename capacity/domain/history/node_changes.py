"""What happened to nodes between two looks, and which buffers it bore on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from capacity.domain.buffers.result import BufferResult
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.fit.taints import CORDONED, DOWN, tolerating
from capacity.domain.inventory.nodes import NodeState
from capacity.domain.phrases import first_few
from capacity.domain.scale_down.review import LEAVING

_OF_STATE = *CORDONED, *DOWN
_OUT_OF_SERVICE = tolerating(*_OF_STATE, *LEAVING)


class Happening(Enum):
    """Each has its verb for one node, and for several."""

    JOINED = "joined", "joined"
    DELETED = "was deleted", "were deleted"
    CORDONED = "was cordoned", "were cordoned"
    UNCORDONED = "was uncordoned", "were uncordoned"
    NOT_READY = "went NotReady", "went NotReady"
    READY = "became Ready", "became Ready"
    TAINTED = "got the taint", "got the taint"
    UNTAINTED = "lost the taint", "lost the taint"
    RELABELLED = "got other labels", "got other labels"


class Standing(NamedTuple):
    is_ready: bool
    is_cordoned: bool
    taints: set[str]  # Those that keep pods off, and do not just repeat the two above.
    labels: Mapping[str, str]

    @classmethod
    def of(cls, state: str, cordoned: bool, taints: Sequence[str], labels: Mapping[str, str]) -> "Standing":
        """Reads these fields of a node's report."""
        own = (each for each in taints if each.rpartition(":")[0].partition("=")[0] not in _OF_STATE)
        return cls(
            state != NodeState.NOT_READY,
            cordoned or state == NodeState.CORDONED,
            {each for each in own if not each.endswith(":PreferNoSchedule")},
            labels,
        )


class NodeChange(NamedTuple):
    what: Happening
    nodes: list[str]
    taint: str = ""

    def __str__(self) -> str:
        of_one, of_several = (f"{each} {self.taint}".rstrip() for each in self.what.value)
        if len(self.nodes) == 1:
            return f"Node {self.nodes[0]} {of_one}"
        return f"{len(self.nodes):,} nodes {of_several}: {first_few(self.nodes)}"

    @property
    def is_loss(self) -> bool:
        return self.what in (Happening.DELETED, Happening.CORDONED, Happening.NOT_READY, Happening.TAINTED)

    def by_buffer(
        self, buffers: Sequence[BufferResult], before: NodeTable, after: NodeTable
    ) -> Iterator[tuple[BufferResult, "NodeChange"]]:
        """Yield the buffers that had room on these nodes, and the short ones that could use them."""
        for buffer in buffers:
            nodes = set(buffer.placement.nodes.keys() & self.nodes) if buffer.placement else set()
            if buffer.chunk and self.what is Happening.RELABELLED and (buffer.shortfall or nodes):
                old, new = (self._of_use(buffer.chunk.demand, each) for each in (before, after))
                nodes = (old ^ new) if buffer.shortfall else nodes - new
            elif buffer.chunk and buffer.shortfall:
                nodes |= self._of_use(buffer.chunk.demand, before if self.is_loss else after)
            if nodes:
                yield buffer, self._replace(nodes=sorted(nodes))

    def _of_use(self, demand: Demand, table: NodeTable) -> set[str]:
        """Names the nodes that could hold such a pod, if they were in service."""
        holds = table.could_hold(demand._replace(tolerations=demand.tolerations + _OUT_OF_SERVICE))
        return {name for name in self.nodes if name in table.index and holds[table.index[name]]}


def node_changes(before: Mapping[str, Standing], after: Mapping[str, Standing]) -> list[NodeChange]:
    """Compare two standings of nodes, by name. Nodes that did the same make one change."""
    groups = defaultdict(list)
    for name in sorted(before.keys() | after.keys()):
        for each in _happenings(before.get(name), after.get(name)):
            groups[each].append(name)
    return [NodeChange(what, nodes, taint) for (what, taint), nodes in groups.items()]


def _happenings(old: Standing | None, new: Standing | None) -> Iterator[tuple[Happening, str]]:
    if not (old and new):
        yield Happening.JOINED if new else Happening.DELETED, ""
        return
    if old.is_ready != new.is_ready:
        yield Happening.READY if new.is_ready else Happening.NOT_READY, ""
    if old.is_cordoned != new.is_cordoned:
        yield Happening.CORDONED if new.is_cordoned else Happening.UNCORDONED, ""
    if old.labels != new.labels:
        yield Happening.RELABELLED, ""
    yield from ((Happening.TAINTED, each) for each in sorted(new.taints - old.taints))
    yield from ((Happening.UNTAINTED, each) for each in sorted(old.taints - new.taints))
