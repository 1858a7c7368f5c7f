"""A node as it would join the cluster, and how many pods of a kind it would hold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from capacity.domain.fit.demand import Demand
from capacity.domain.fit.domains import Counts, Mask
from capacity.domain.fit.nodes import MOST_PER_NODE, NodeTable
from capacity.domain.fit.storage import Storage
from capacity.domain.fit.taints import AILING, CORDONED
from capacity.domain.names import HOSTNAME_LABEL, ZONE_LABEL
from capacity.domain.objects.cluster import Node, NodeSpec, NodeStatus, Taint
from capacity.domain.objects.meta import Metadata
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.quantity import millis, quantity_of
from capacity.domain.pools.node_overhead import Overhead, overheads_of

# These say how one node is doing, and a new one has none.
_PASSING_TAINTS = (
    *(*CORDONED, *AILING, "node.kubernetes.io/out-of-service", "NodeWithImpairedVolumes"),
    *("node.cloudprovider.kubernetes.io/", "node.cilium.io/agent-not-ready"),
    *("ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler"),
    *(f"{each}-taint.cluster-autoscaler.kubernetes.io/" for each in ("status", "startup", "ignore")),
    *("karpenter.sh/disrupt", "karpenter.sh/unregistered", "aws-node-termination-handler/"),
    *(
        "ebs.csi.aws.com/agent-not-ready",
        "efs.csi.aws.com/agent-not-ready",
        "eks.amazonaws.com/unschedulable",
    ),
    *("remediator.aks.microsoft.com/", "remediator.kubernetes.azure.com/"),
    *("cloud.google.com/impending-node-termination", "node.cluster.x-k8s.io/"),
)


@dataclass(frozen=True, eq=False)
class Blueprint:
    model: Node  # Its name tells it from the other blueprints.
    overhead: tuple[Demand, ...]  # The pods that come with each node.
    like: str  # The node that it was taken from, or else its machine type.
    pool: str = ""
    _copies: list[Node] = field(default_factory=list)

    def nodes(self, start: int, count: int) -> list[Node]:
        """Each is made once, as a search asks for thousands of them again and again."""
        numbers = range(len(self._copies), start + count)
        self._copies.extend(new_node(self.model, f"{self.model.name}+{number}") for number in numbers)
        return self._copies[start : start + count]

    @property
    def is_listed(self) -> bool:
        """Whether it is known only from the list of machine types."""
        return self.like == self.model.instance_type

    @property
    def emptied(self) -> Node:
        """With the room that its own pods leave as its allocatable."""
        return without(self.model, self.overhead)


def new_node(like: Node, name: str, labels: Mapping[str, str] | None = None) -> Node:
    """No real name has a plus sign, so give it one. Its limit of attached disks goes by the UID."""
    metadata = Metadata(
        name,
        uid=like.uid,
        labels={**(like.metadata.labels if labels is None else labels), HOSTNAME_LABEL: name},
    )
    return Node(
        metadata, NodeSpec(taints=lasting_taints(like)), NodeStatus(like.allocatable, like.status.capacity)
    )


def lasting_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(
        taint
        for taint in node.spec.taints
        if taint.effect != "PreferNoSchedule" and not taint.key.startswith(_PASSING_TAINTS)
    )


def milli_requests(demand: Demand) -> dict[str, int]:
    """In thousandths, as nodes and limits have their amounts."""
    return {name: amount * (1 if name == "cpu" else 1000) for name, amount in demand.requests}


def without(node: Node, pods: Iterable[Demand]) -> Node:
    left = millis(node.allocatable)
    for name, amount in (request for each in pods for request in milli_requests(each).items()):
        left[name] = max(left.get(name, 0) - amount, 0)
    allocatable = {name: quantity_of(name, milli) for name, milli in left.items()}
    return replace(node, status=NodeStatus(allocatable, node.capacity))


def in_zone(labels: Mapping[str, str], zone: str, there: Mapping[str, str]) -> dict[str, str]:
    """Drivers and clouds have labels of their own for the zone. `there` are those of a node in it."""
    own = labels.get(ZONE_LABEL, "")
    if zone == own:
        return dict(labels)
    kept = {
        key: zone if "zone" in key else value
        for key, value in labels.items()
        if "zone" not in key or value == own
    }
    return kept | {key: value for key, value in there.items() if "zone" in key} | {ZONE_LABEL: zone}


def blueprints_of(
    pool: str, models: Sequence[tuple[Node, str, Sequence[Pod]]], daemons: Overhead
) -> list[Blueprint]:
    """Each model comes with what it is like, and with the pods that go with that node."""
    overheads = overheads_of([(model, pods) for model, _, pods in models], daemons)
    return [
        Blueprint(model, tuple(overhead.values()), like, pool)
        for (model, like, _), overhead in zip(models, overheads, strict=True)
    ]


class Offers(NodeTable):
    """Empty nodes as arrays, in the order given."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        super().__init__(())
        self.nodes, self.names = [*nodes], [each.name for each in nodes]
        self.index = {name: position for position, name in enumerate(self.names)}

    @classmethod
    def of(cls, blueprints: Iterable[Blueprint]) -> "Offers":
        """Each with the room that its own pods leave, which a type has in every zone."""
        rooms: dict[tuple[int, ...], NodeStatus] = {}
        nodes = []
        for each in blueprints:
            if (key := (id(each.model.status), *map(id, each.overhead))) not in rooms:
                rooms[key] = each.emptied.status
            nodes.append(replace(each.model, status=rooms[key]))
        return cls(nodes)

    def suiting(self, demand: Demand, storage: Storage | None = None) -> Mask:
        suits = self.suitable_for(demand)
        for rules in storage.rules_of(demand.claims) if storage and demand.claims else ():
            suits = suits & self.matching(rules)
        return suits

    def holding(self, demand: Demand, storage: Storage | None = None) -> Counts:
        """By resources and node rules alone."""
        counts = self.suiting(demand, storage) * MOST_PER_NODE
        for resource, amount in demand.requests:
            counts = np.minimum(counts, self.allocatable(resource) // amount)
        return counts
