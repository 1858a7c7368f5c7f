"""Machine types and their prices: those of the operator's file, and those that a cluster has had."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from capacity.domain.objects.cluster import Node
from capacity.domain.objects.meta import Resources

CAPACITY_TYPE_LABEL = "karpenter.sh/capacity-type"
_SPOT_LABELS = {
    (CAPACITY_TYPE_LABEL, "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
}


class MachineType(NamedTuple):
    capacity: Resources  # Empty where its row has only prices.
    allocatable: Resources
    labels: dict[str, str]
    on_demand: float | None  # For an hour.
    spot: float | None


Catalogue = Mapping[str, MachineType]


class Sample(NamedTuple):
    """A node that stands for those of its pool, type and zone."""

    pool: str
    node: Node

    @property
    def key(self) -> tuple[str, str, str, bool]:
        return self.pool, self.node.instance_type, self.node.zone, is_spot(self.node)


class Supply(NamedTuple):
    catalogue: Catalogue = {}
    remembered: tuple[Sample, ...] = ()  # The last seen first.
    seconds: Mapping[str, int] = {}  # By pool, the usual wait for a node.


def is_spot(node: Node) -> bool:
    return any(node.metadata.labels.get(key) == value for key, value in _SPOT_LABELS)


def price_of(node: Node, catalogue: Catalogue) -> float | None:
    known = catalogue.get(node.instance_type)
    return known and (known.spot if is_spot(node) else known.on_demand)


def _price_of_room(requests: Mapping[str, int], node: Node, catalogue: Catalogue) -> float | None:
    """A pod's share of its node's price, by the resource of which it takes the most."""
    shares = [
        amount / has.milli
        for name, amount in requests.items()
        if (has := node.allocatable.get(name)) and has.milli
    ]
    price = price_of(node, catalogue)
    return None if price is None else price * min(max(shares, default=0), 1)


class Priced(NamedTuple):
    """Those of some pods that are on nodes of a known price, and what their room costs."""

    pods: int = 0
    hourly_cost: float = 0.0


def priced(requests: Mapping[str, int], nodes: Iterable[tuple[Node, int]], catalogue: Catalogue) -> Priced:
    found = [
        (count, each)
        for node, count in nodes
        if (each := _price_of_room(requests, node, catalogue)) is not None
    ]
    # To three digits, so that a move between like nodes is no change.
    return Priced(
        sum(count for count, _ in found), float(f"{sum(count * each for count, each in found):.3g}")
    )
