"""Fills a room step by step. A step that nothing has touched since the last pass keeps its outcome.

The outcome is the one that working it out again would give, so no answer depends on history.
"""

from collections.abc import Callable, Collection, Hashable, Iterable

from capacity.domain.fit.demand import Demand, demand_of_pod
from capacity.domain.fit.occupancy import Occupancy
from capacity.domain.fit.room import Deal, Room
from capacity.domain.fit.steps import Inputs, Placed, Step, StepIndex, Steps
from capacity.domain.fit.storage import bears_on_volumes
from capacity.domain.objects.cluster import Node
from capacity.domain.objects.meta import KubeObject
from capacity.domain.objects.pods import Pod

_SOMEWHERE = {"": 1}


class Replay:
    def __init__(
        self, room: Room, earlier: Steps | None = None, changed: Collection[KubeObject] = ()
    ) -> None:
        """`changed` has every object that came, changed or went since the `earlier` steps were taken.

        With those, the room ends up with the right resources, but not with every pod's labels and ports.
        """
        self.room = room
        self._earlier = earlier or Steps()
        self._index = earlier.index() if earlier else StepIndex()
        self.steps = Steps(self._index if earlier else None)
        self._in_order, self._next = [*self._earlier], 0
        # The steps that were kept, while the room lacks their resources, and while it lacks the rest.
        self._untaken: dict[Hashable, Step] = {}
        self._unshown: dict[Hashable, int] = {}
        # Where the room may be other than it was at this point of the last pass, and the steps that may care.
        self._nodes: set[str] = set()
        self._pods = Occupancy()
        self._suspects = {*self._earlier.fleeting}
        self._has_other_volumes = False
        self._node_versions: dict[str, list[Node]] = {}
        for each in changed if earlier else ():
            self._notice(each)
        self._has_same_domains = all(map(_differ_in_state_only, self._node_versions.values()))

    def keep(self, key: Hashable) -> bool:
        """Takes a step whose inputs are as they were, if no change can reach it. `catch_up` must follow."""
        if key in self._suspects or self._next >= len(self._in_order) or self._in_order[self._next] != key:
            return False
        self.steps[key] = self._untaken[key] = self._earlier[key]
        self._unshown[key] = self._next
        self._next += 1
        return True

    def step(
        self,
        key: Hashable,
        request: Inputs,
        place: Callable[[Inputs], Placed],
        beside: Occupancy | None = None,
        is_lazy: bool = False,
    ) -> Placed:
        """`place` takes the room. While it tries a sample of nodes, it counts the pods `beside` too.

        If it `is_lazy`, the room may lack its resources until `catch_up`.
        """
        known, demand = self._advance_to(key), request.demand
        if known and known.request == request and self._still_holds(key, known, beside):
            self.steps[key] = self._untaken[key] = known
            self._unshown[key] = self._next - 1
            if not is_lazy:
                self.catch_up()
                if demand.anti_affinity:  # Pending pods are grouped by whether such a rule tells them apart.
                    self._show([key])
            return known.outcome
        self.catch_up()
        if demand.requests and self._unshown:
            self._show(self._index.seen_by(demand))
        outcome = place(request)
        before = (known.request.demand, known.outcome.placement.nodes) if known else (demand, {})
        if self._earlier and before != (demand, outcome.placement.nodes):
            self._touch(*before)
            self._touch(demand, outcome.placement.nodes)
        self.steps[key] = Step(request, outcome)
        self.steps.new.append(key)
        if outcome.placement.cut_short or self.room.surroundings.asks_for_devices(demand):
            self.steps.fleeting.add(key)
        return outcome

    def catch_up(self) -> None:
        """Takes the resources of the steps that were kept."""
        if kept := self._untaken.values():
            self.room.take_all(
                [(each.request.demand.requests, each.outcome.placement.nodes) for each in kept]
            )
            self._untaken.clear()

    def whole_room(self) -> Room:
        """With every pod's labels and ports. Take no more steps."""
        self.catch_up()
        self._show([*self._unshown])
        return self.room

    def _advance_to(self, key: Hashable) -> Step | None:
        """Finds the earlier step of this key. Those that it passes over are gone."""
        if key not in self._earlier:
            return None
        try:
            position = self._in_order.index(key, self._next)
        except ValueError:  # It comes later than it did.
            return None
        for request, outcome in map(self._earlier.__getitem__, self._in_order[self._next : position]):
            self._touch(request.demand, outcome.placement.nodes)
        self._next = position + 1
        return self._earlier[key]

    def _show(self, keys: Iterable[Hashable]) -> None:
        """Adds what other pods' rules see of kept steps. That is most of the work, and few ask for it."""
        for key in sorted(self._unshown.keys() & keys, key=self._unshown.__getitem__):
            request, outcome = self.steps[key]
            self.room.occupy(request.demand._replace(requests=()), outcome.placement.nodes)
            del self._unshown[key]

    def _notice(self, changed: KubeObject) -> None:
        if bears_on_volumes(changed):
            self._touch_volumes()
        if isinstance(changed, Pod):
            nodes = {changed.spec.node_name, changed.status.nominated_node_name} - {""}
            self._touch(demand_of_pod(changed), nodes)
        elif isinstance(changed, Node):
            if not self._node_versions:
                self._suspects.update(self._in_order)
            self._node_versions.setdefault(changed.name, []).append(changed)
            self._nodes.add(changed.name)

    def _touch(self, demand: Demand, nodes: Collection[str]) -> None:
        if not nodes:
            return
        if demand.claims:
            self._touch_volumes()
        if new := {*nodes} - self._nodes:
            self._nodes |= new
            self._suspects |= self._index.looking_at(new)
        if demand.identity not in self._pods.pods:
            self._pods.add_pods(demand.identity, _SOMEWHERE)
            self._suspects |= self._index.selecting(demand.identity)
        for term in demand.anti_affinity:
            if term not in self._pods.repellers:
                self._pods.add_repellers(term, _SOMEWHERE)
                self._suspects |= self._index.selected_by(term)

    def _touch_volumes(self) -> None:
        if not self._has_other_volumes:
            self._has_other_volumes = True
            self._suspects |= self._index.with_claims

    def _still_holds(self, key: Hashable, step: Step, beside: Occupancy | None) -> bool:
        if key not in self._suspects:
            return True
        demand, placement = step.request.demand, step.outcome.placement
        if key in self._earlier.fleeting or (demand.claims and self._has_other_volumes):
            return False
        looked_at, sample = placement.looked_at, placement.sample
        if self._node_versions and not (sample and self._is_same_sample(demand, sample)):
            return False
        is_touched = bool(self._nodes) and (looked_at is None or not self._nodes.isdisjoint(looked_at))
        if is_touched and (demand.ports or not (sample and self._holds_as_many(demand, sample, beside))):
            return False
        labels = self.room.surroundings.namespace_labels
        if self._pods.repellers_of(demand.identity, labels):
            return False
        return not any(self._pods.selected_by(term, labels) for term in demand.terms)

    def _is_same_sample(self, demand: Demand, sample: Deal) -> bool:
        """Whether the changes to nodes leave a step the nodes that it had, under the rules that it had."""
        if not sample.is_plain and (
            not self._has_same_domains or any(each.honors_taints for each in demand.spreads)
        ):
            return False
        if not (name := sample.picked_by):
            return self._node_versions.keys().isdisjoint(sample.most) and sample.is_given
        return self.room.has_many_nodes_for(demand) and (
            self.room.nodes.ring(demand, name, len(sample.most)) == [*sample.most]
        )

    def _holds_as_many(self, demand: Demand, sample: Deal, beside: Occupancy | None) -> bool:
        for node in self._nodes.intersection(sample.holds):
            at, holds = self.room.nodes.index[node], sample.most[node]
            held = self._held_on(node, beside)
            for resource, amount in demand.requests:
                free = int(self.room.free(resource)[at]) - held.get(resource, 0)
                holds = min(holds, max(free // amount, 0))
            if holds != sample.holds[node]:
                return False
        return True

    def _held_on(self, node: str, beside: Occupancy | None) -> dict[str, int]:
        """Adds up what is taken on a node and the room does not show."""
        held = {resource: used.get(node, 0) for resource, used in beside.used.items()} if beside else {}
        for key in self._index.placed_on[node]:
            if step := self._untaken.get(key):
                pods = step.outcome.placement.nodes.get(node, 0)
                for resource, amount in step.request.demand.requests:
                    held[resource] = held.get(resource, 0) + amount * pods
        return held


def _differ_in_state_only(versions: list[Node]) -> bool:
    """Whether a node kept its labels. One that came or went is in the journal an odd number of times."""
    labels = versions[0].metadata.labels
    return len(versions) % 2 == 0 and all(each.metadata.labels == labels for each in versions)
