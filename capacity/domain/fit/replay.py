"""Fills a room step by step. A step that nothing has touched since the last pass keeps its outcome.

The outcome is the one that working it out again would give, so no answer depends on history.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import NamedTuple

from capacity.domain.fit.demand import Demand, Term, demand_of_pod
from capacity.domain.fit.occupancy import PerNode
from capacity.domain.fit.room import Placement, Room
from capacity.domain.fit.shortfall import Shortfall
from capacity.domain.objects.cluster import Node
from capacity.domain.objects.meta import KubeObject
from capacity.domain.objects.pods import Pod

_EVERY_NAMESPACE = "*"


class Outcome(NamedTuple):
    placement: Placement
    shortfall: Shortfall | None = None


class Step(NamedTuple):
    position: int
    demand: Demand
    asked: object
    outcome: Outcome


Steps = dict[Hashable, Step]


class Replay:
    def __init__(
        self, room: Room, earlier: Steps | None = None, changed: Collection[KubeObject] = ()
    ) -> None:
        """`changed` has every object that came, changed or went since the `earlier` steps were taken.

        With those, the room is fit only for its steps: it leaves out what none of them needs.
        """
        self.room = room
        self.steps: Steps = {}
        self._earlier = {} if any(isinstance(each, Node) for each in changed) else earlier or {}
        self._in_order, self._next = [*self._earlier.values()], 0
        # Where the room may be other than it was at this point of the last pass.
        self._nodes: set[str] = set()
        self._pods_of: set[str] = set()
        self._repelled: set[str] = set()
        self._unshown: dict[str, list[tuple[Demand, PerNode]]] = defaultdict(list)  # By namespace.
        for pod in changed if self._earlier else ():
            if isinstance(pod, Pod):
                self._touch(demand_of_pod(pod), {pod.spec.node_name, pod.status.nominated_node_name} - {""})

    def step(
        self, key: Hashable, demand: Demand, asked: object, place: Callable[..., Outcome], *arguments: object
    ) -> Outcome:
        """`place` takes room for such pods. `asked` is all else that it goes by, beside the room."""
        known = self._earlier.get(key)
        if known and known.position < self._next:
            known = None
        if known:
            for gone in self._in_order[self._next : known.position]:
                self._touch(gone.demand, gone.outcome.placement.nodes)
            self._next = known.position + 1
        if known and (known.demand, known.asked) == (demand, asked) and self._is_untouched(known):
            outcome = known.outcome
            self._take_again(demand, outcome.placement.nodes)
        else:
            self._show_pods_to(demand)
            outcome = place(*arguments)
            nodes = outcome.placement.nodes
            if self._earlier and not (
                known and (known.demand, known.outcome.placement.nodes) == (demand, nodes)
            ):
                self._touch(demand, nodes)
                if known:
                    self._touch(known.demand, known.outcome.placement.nodes)
        self.steps[key] = Step(len(self.steps), demand, asked, outcome)
        return outcome

    def _take_again(self, demand: Demand, nodes: PerNode) -> None:
        """Only its resources at once. The rest is most of the work, and few later steps ask for it."""
        index, namespace = self.room.nodes.index, demand.identity.namespace
        for resource, amount in demand.requests:
            free = self.room.free(resource).data  # For a few nodes this is far quicker than numpy.
            for node, count in nodes.items():
                free[index[node]] -= amount * count
        is_seen_elsewhere = demand.anti_affinity and {*_namespaces(demand.anti_affinity)} != {namespace}
        self._unshown[_EVERY_NAMESPACE if demand.ports or is_seen_elsewhere else namespace].append(
            (demand, nodes)
        )

    def _show_pods_to(self, demand: Demand) -> None:
        seen = {demand.identity.namespace, *_namespaces(demand.terms)}
        for namespace in [*self._unshown] if _EVERY_NAMESPACE in seen else (*seen, _EVERY_NAMESPACE):
            for earlier, nodes in self._unshown.pop(namespace, ()):
                self.room.occupy(earlier._replace(requests=()), nodes)

    def _touch(self, demand: Demand, nodes: Collection[str]) -> None:
        if nodes:
            self._nodes.update(nodes)
            self._pods_of.update((demand.identity.namespace, _EVERY_NAMESPACE))
            self._repelled.update(_namespaces(demand.anti_affinity))

    def _is_untouched(self, step: Step) -> bool:
        demand, placement = step.demand, step.outcome.placement
        if demand.claims or placement.cut_short:
            return False
        if self._nodes and (placement.looked_at is None or not self._nodes.isdisjoint(placement.looked_at)):
            return False
        return self._repelled.isdisjoint((demand.identity.namespace, _EVERY_NAMESPACE)) and not (
            (terms := demand.terms) and self._pods_of.intersection(_namespaces(terms))
        )


def _namespaces(terms: Iterable[Term]) -> Iterable[str]:
    return (
        name
        for term in terms
        for name in (term.namespaces if term.names_its_namespaces else [_EVERY_NAMESPACE])
    )
