"""The kinds of node that a cluster has, and copies of them as they would join it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.demand import Demand, NodeRules
from capacity.domain.fit.node_overhead import daemon_demands, overhead_of
from capacity.domain.names import HOSTNAME_LABEL, ZONE_LABEL
from capacity.domain.objects import selectors
from capacity.domain.objects.cluster import Node, NodeSpec, Taint
from capacity.domain.objects.selectors import Selector

_INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"
# These say how one node is doing, and a new one has none.
_PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupt",
    "karpenter.sh/unregistered",
)
_MILLI_GIB = 1000 * 2**30


class Shape(NamedTuple):
    instance_type: str
    amounts: tuple[tuple[str, int], ...]
    taints: tuple[Taint, ...]
    labels: tuple[str | None, ...]  # Only those that the pods ask about.


@dataclass(frozen=True, eq=False)
class Pool:
    """The nodes of one shape in one place."""

    shape: Shape
    zone: str
    domains: tuple[str | None, ...]  # Its values of the pods' other topology keys.
    model: Node
    overhead: tuple[Demand, ...]  # The pods that come with each node.

    _copies: list[Node] = field(default_factory=list, compare=False)

    def nodes(self, count: int) -> list[Node]:
        """Each is made once, as a search asks for thousands of them again and again."""
        self._copies.extend(_copy_of(self.model, number) for number in range(len(self._copies), count))
        return self._copies[:count]


def pools_of(
    snapshot: Snapshot,
    lost: Set[str],
    lost_selectors: Iterable[Selector],
    demands: Collection[Demand],
) -> list[Pool]:
    """The largest first. A lost node can be a model, unless its whole zone or its copy would be lost too."""
    nodes = snapshot.node_table.nodes
    zones = {"", *(zone_of(node) for node in nodes if node.name not in lost)}
    keys = _telling(key for each in demands for key in _label_keys(each.node_rules))
    topologies = _telling(key for each in demands for key in _topology_keys(each))
    members: defaultdict[tuple[Shape, str, tuple[str | None, ...]], list[Node]] = defaultdict(list)
    for node in nodes:
        if node.name in lost:
            labels = _copy_of(node, 0).metadata.labels
            if zone_of(node) not in zones or any(selectors.matches(each, labels) for each in lost_selectors):
                continue
        members[_shape_of(node, keys), zone_of(node), (*map(node.metadata.labels.get, topologies),)].append(
            node
        )
    daemons = daemon_demands(snapshot)
    pools = []
    for place, alike in sorted(members.items(), key=lambda each: -len(each[1])):
        model = min(alike, key=lambda node: (node.name in lost, node.spec.unschedulable, not node.is_ready))
        overhead = overhead_of(_copy_of(model, 0), snapshot.pods_of_node(model.name), daemons)
        pools.append(Pool(*place, model, tuple(overhead.values())))
    return pools


def zone_of(node: Node) -> str:
    return node.metadata.labels.get(ZONE_LABEL, "")


def _copy_of(node: Node, number: int) -> Node:
    name = f"{node.name}+{number}"  # No real name has a plus sign.
    metadata = replace(node.metadata, name=name, labels=node.metadata.labels | {HOSTNAME_LABEL: name})
    return replace(node, metadata=metadata, spec=NodeSpec(taints=_lasting_taints(node)))


def _lasting_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(
        taint
        for taint in node.spec.taints
        if taint.effect != "PreferNoSchedule" and not taint.key.startswith(_PASSING_TAINTS)
    )


def _telling(keys: Iterable[str]) -> list[str]:
    return sorted({*keys} - {HOSTNAME_LABEL, ZONE_LABEL})


def _topology_keys(demand: Demand) -> Iterable[str]:
    return (term.topology_key for term in demand.terms)


def _label_keys(rules: NodeRules) -> Iterable[str]:
    return (
        each.key
        for terms in (rules.selector, *(term.labels for term in rules.any_of or ()))
        for each in terms
    )


def _shape_of(node: Node, keys: list[str]) -> Shape:
    """Machines of one type differ by a few megabytes."""
    amounts = tuple(
        (name, round(amount.milli / _MILLI_GIB) if name in ("memory", "ephemeral-storage") else amount.milli)
        for name, amount in sorted(node.allocatable.items())
        if amount.milli
    )
    labels = node.metadata.labels
    return Shape(
        labels.get(_INSTANCE_TYPE_LABEL, ""), amounts, _lasting_taints(node), (*map(labels.get, keys),)
    )
