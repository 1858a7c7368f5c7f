"""Fills a room step by step. A step that nothing has touched since the last pass keeps its outcome.

The outcome is the one that working it out again would give, so no answer depends on history.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, NamedTuple

from capacity.domain.fit.demand import Demand, Identity, Term, demand_of_pod
from capacity.domain.fit.occupancy import Occupancy, PerNode
from capacity.domain.fit.room import Deal, Placement, Room
from capacity.domain.fit.shortfall import Shortfall
from capacity.domain.objects.cluster import Node
from capacity.domain.objects.meta import KubeObject
from capacity.domain.objects.pods import Pod

_EVERY_NAMESPACE = "*"


class Placed(NamedTuple):
    placement: Placement
    shortfall: Shortfall | None = None
    displacing: int = 0  # Those that took the room of placeholders or pause pods.


class Inputs(NamedTuple):
    """All that a step goes by, beside the room."""

    demand: Demand
    pods: int
    more: Any = None


class Step(NamedTuple):
    position: int
    request: Inputs
    outcome: Placed


Steps = dict[Hashable, Step]


class Replay:
    def __init__(
        self, room: Room, earlier: Steps | None = None, changed: Collection[KubeObject] = ()
    ) -> None:
        """`changed` has every object that came, changed or went since the `earlier` steps were taken.

        With those, the room ends up with the right resources, but not with every pod's labels and ports.
        """
        self.room = room
        self.steps: Steps = {}
        self._earlier = earlier or {}
        self._in_order, self._next = [*self._earlier.values()], 0
        self._unshown: dict[str, list[tuple[Demand, PerNode]]] = defaultdict(list)  # By namespace.
        # Where the room may be other than it was at this point of the last pass.
        self._nodes = {each.name for each in changed if isinstance(each, Node)}
        self._has_other_nodes = bool(self._nodes)
        self._pods: dict[str, set[Identity]] = defaultdict(set)  # These two are by namespace.
        self._repellers: dict[str, set[Term]] = defaultdict(set)
        for pod in changed if self._earlier else ():
            if isinstance(pod, Pod):
                self._touch(demand_of_pod(pod), {pod.spec.node_name, pod.status.nominated_node_name} - {""})

    def step(
        self,
        key: Hashable,
        request: Inputs,
        place: Callable[[Inputs], Placed],
        beside: Occupancy | None = None,
    ) -> Placed:
        """`place` takes the room. While it tries a sample of nodes, it counts the pods `beside` too."""
        known, demand = self._earlier.get(key), request.demand
        if known and known.position < self._next:
            known = None
        if known:
            for gone in self._in_order[self._next : known.position]:
                self._touch(gone.request.demand, gone.outcome.placement.nodes)
            self._next = known.position + 1
        if known and known.request == request and self._still_holds(demand, known.outcome.placement, beside):
            outcome = known.outcome
            # The rest of a pod is most of the work, and few later steps ask for it.
            self.room.take(demand.requests, outcome.placement.nodes)
            namespace = demand.identity.namespace
            if demand.ports or (demand.anti_affinity and {*_namespaces(demand.anti_affinity)} != {namespace}):
                namespace = _EVERY_NAMESPACE
            self._unshown[namespace].append((demand, outcome.placement.nodes))
        else:
            if demand.requests and self._unshown:
                self._show_pods_in({demand.identity.namespace, *_namespaces(demand.terms)})
            outcome = place(request)
            before = (known.request.demand, known.outcome.placement.nodes) if known else (demand, {})
            if self._earlier and before != (demand, outcome.placement.nodes):
                self._touch(*before)
                self._touch(demand, outcome.placement.nodes)
        self.steps[key] = Step(len(self.steps), request, outcome)
        return outcome

    def whole_room(self) -> Room:
        """With every pod's labels and ports. Take no more steps."""
        self._show_pods_in({_EVERY_NAMESPACE})
        return self.room

    def _show_pods_in(self, seen: set[str]) -> None:
        for namespace in [*self._unshown] if _EVERY_NAMESPACE in seen else (*seen, _EVERY_NAMESPACE):
            for earlier, nodes in self._unshown.pop(namespace, ()):
                self.room.occupy(earlier._replace(requests=()), nodes)

    def _touch(self, demand: Demand, nodes: Collection[str]) -> None:
        if nodes:
            self._nodes.update(nodes)
            for namespace in (demand.identity.namespace, _EVERY_NAMESPACE):
                self._pods[namespace].add(demand.identity)
            for term in demand.anti_affinity:
                for namespace in _namespaces([term]):
                    self._repellers[namespace].add(term)

    def _still_holds(self, demand: Demand, placement: Placement, beside: Occupancy | None) -> bool:
        if demand.claims or placement.cut_short or self.room.surroundings.asks_for_devices(demand):
            return False
        if not self._nodes:
            return True
        looked_at, sample = placement.looked_at, placement.sample
        if self._has_other_nodes and not (sample and self._is_same_sample(demand, sample)):
            return False
        is_touched = looked_at is None or not self._nodes.isdisjoint(looked_at)
        if is_touched and (demand.ports or not (sample and self._holds_as_many(demand, sample, beside))):
            return False
        identity, selects = demand.identity, self.room.surroundings.selects
        for namespace in (identity.namespace, _EVERY_NAMESPACE):
            if namespace in self._repellers and any(
                selects(term, identity) for term in self._repellers[namespace]
            ):
                return False
        for term in demand.terms:
            if any(selects(term, pod) for name in _namespaces([term]) for pod in self._pods.get(name, ())):
                return False
        return True

    def _is_same_sample(self, demand: Demand, sample: Deal) -> bool:
        name = sample.picked_by
        return (
            bool(name)
            and self.room.has_many_nodes_for(demand)
            and self.room.nodes.ring(demand, name, len(sample.most)) == [*sample.most]
        )

    def _holds_as_many(self, demand: Demand, sample: Deal, beside: Occupancy | None) -> bool:
        used = beside.used if beside else {}
        for node in self._nodes.intersection(sample.holds):
            at, holds = self.room.nodes.index[node], sample.most[node]
            for resource, amount in demand.requests:
                free = int(self.room.free(resource)[at]) - used.get(resource, {}).get(node, 0)
                holds = min(holds, max(free // amount, 0))
            if holds != sample.holds[node]:
                return False
        return True


def _namespaces(terms: Iterable[Term]) -> Iterable[str]:
    return (
        name
        for term in terms
        for name in (term.namespaces if term.names_its_namespaces else [_EVERY_NAMESPACE])
    )
