"""What keeps a pod off the nodes, and what would end that.

It narrows the nodes from the outside in: those that the pod selects, those that its rules leave, their size,
their state and their room. So a remedy is never named for nodes that an outer rule forbids anyway.
"""

import numpy as np
from msgspec.structs import replace

from capacity.domain.causes import Cause, CauseCode, Remedy
from capacity.domain.fit import filters as rules
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.filters import Filters
from capacity.domain.fit.node_sets import Gate, Gates, NodeSet, bits, first_of
from capacity.domain.fit.room import Room
from capacity.domain.fit.taints import CORDONED, DOWN, tolerating
from capacity.domain.names import HOSTNAME_LABEL
from capacity.domain.objects.pods import Toleration
from capacity.domain.objects.selectors import to_text

_CORDON, _AILING = tolerating(*CORDONED), tolerating(*DOWN)
_MOST_NAMED = 3
_ADDING = (Remedy.ADD_NODES, Remedy.ADD_NODES_OR_SHRINK_PODS, Remedy.ADD_BIGGER_NODE)
_count = int.bit_count


def diagnose(room: Room, demand: Demand, filters: Filters, gates: Gates, is_fragmented: bool) -> Cause:
    """Finds the cause for a pod that no node of the room takes."""
    if not room.nodes:
        return Cause(CauseCode.NO_NODES, Remedy.ADD_NODES)
    first, *others = dict.fromkeys(_Diagnosis(room, demand, filters, gates, is_fragmented).causes())
    return first._replace(also=tuple(others)) if others else first


class _Diagnosis:
    def __init__(
        self, room: Room, demand: Demand, filters: Filters, gates: Gates, is_fragmented: bool
    ) -> None:
        self._room, self._nodes, self._demand = room, room.nodes, demand
        self._filters, self._gates = filters, gates
        self._more_room = Remedy.ADD_NODES_OR_SHRINK_PODS if is_fragmented else Remedy.ADD_NODES
        checks = gates.ports + gates.volumes + gates.neighbours + gates.spread
        self._of_places = [each for each in checks if not each.spares_new_nodes]
        self._of_own_pods = [each for each in checks if each.spares_new_nodes]
        self._has_devices = self._is_equipped = gates.passing(gates.devices)
        self._has_room = gates.has_room & self._has_devices
        if self._has_devices != gates.everywhere:
            # A node's devices are part of its size, and the free ones are part of its room.
            by_devices = room.surroundings.by_devices_when_empty(demand, room.nodes.nodes)
            self._is_equipped |= bits(room.nodes.everywhere() & (by_devices > 0))
        self._is_big = bits(room.nodes.big_enough_for(demand)) & self._is_equipped
        self._is_free = self._has_room & gates.passing(self._of_own_pods)
        self._is_usable = gates.passing(gates.node)
        self._must_share_a_node = False

    def causes(self) -> list[Cause]:
        selected = next(each.passes for each in self._gates.node if each.rule is rules.NODE_AFFINITY)
        among = selected or self._gates.everywhere
        found, narrowing = [], []
        for check in self._of_places:
            passes, ties = check.passes, self._ties_it(check)
            if ties:  # No new node would do, so one of these must be able to.
                passes = passes & self._is_big & (self._is_usable | self._is_free)
            if not among & passes:
                found.append(self._impossible(check, among))
                continue
            self._must_share_a_node |= ties
            # An affinity rule also bounds where a new node may be, though it leaves all of today's.
            if among & ~passes or check.rule is rules.AFFINITY:
                narrowing.append(replace(check, passes=passes))
                among = among & passes
        if not selected:
            return [*self._unselected(narrowing, among), *found]
        if among & self._is_usable & self._is_free:
            # With nothing found, a limit on all its volumes together stops it.
            return found or [Cause(CauseCode.VOLUME, Remedy.MEND_VOLUMES)]
        inner = [self._placed_by(each, narrowing, among) for each in self._on_these(among, selected)]
        roomy = selected & self._is_usable & self._is_free
        if binding := next((each for each in narrowing if roomy & ~each.passes), None):
            return [*found, *self._despite_room(binding, roomy, among, inner)]
        return [*found, *inner]

    def _ties_it(self, check: Gate) -> bool:
        """Whether the rule wants it on the very nodes of some other pods."""
        return (check.rule, check.key) == (
            rules.AFFINITY,
            HOSTNAME_LABEL,
        ) and not self._filters.starts_its_group

    def _unselected(self, narrowing: list[Gate], among: NodeSet) -> list[Cause]:
        """The causes where no node has what it selects. Its other rules would leave it these."""
        asked = self._demand.node_rules
        labels = to_text(asked.selector)[:200] if asked.any_of is None else ""
        where = self._where(narrowing, among)
        found = [Cause(CauseCode.SELECTOR, Remedy.ADD_SELECTED_NODE, detail=labels, where=where)]
        if self._must_share_a_node:
            found.append(Cause(CauseCode.AFFINITY, Remedy.START_ITS_NEIGHBOURS, key=HOSTNAME_LABEL))
        return found

    def _impossible(self, check: Gate, among: NodeSet) -> Cause:
        """The cause for a rule that none of these nodes meets, whatever its room."""
        cause = Cause(check.rule.code, key=check.key)
        if check.rule.code is CauseCode.ANTI_AFFINITY:
            return cause._replace(remedy=Remedy.ADD_DOMAIN, number=len(self._values(check.key, among)))
        if check.rule is rules.SPREAD_LABEL:
            return cause._replace(remedy=Remedy.LABEL_NODES)
        if check.rule is rules.SPREAD:
            skew = next(each for each in self._filters.skews if each.rule.term.topology_key == check.key)
            if (domains := int(np.count_nonzero(skew.eligible))) < skew.rule.min_domains:
                return cause._replace(remedy=Remedy.ADD_DOMAIN, number=domains, total=skew.rule.min_domains)
        remedies = {
            CauseCode.SPREAD: Remedy.LOOSEN_SPREAD,
            CauseCode.AFFINITY: Remedy.START_ITS_NEIGHBOURS,
        }
        return cause._replace(remedy=remedies.get(cause.code, Remedy.MEND_VOLUMES))

    def _despite_room(self, check: Gate, roomy: NodeSet, among: NodeSet, inner: list[Cause]) -> list[Cause]:
        """The causes where a rule keeps the pod off nodes that have room, and leaves it these."""
        cause = Cause(check.rule.code, key=check.key, number=_count(roomy))
        if check.rule is rules.SPREAD:
            skew = next(each for each in self._filters.skews if each.rule.term.topology_key == check.key)
            tolerated = self._tolerated_with(_CORDON + _AILING)
            if not (skew.rule.honors_taints or among & tolerated):
                honoring = tuple(each._replace(honors_taints=True) for each in self._demand.spreads)
                if self._room.capacity(self._demand._replace(spreads=honoring)).any():
                    return [self._about(among, cause.code, Remedy.HONOR_TAINTS)._replace(key=check.key)]
        return [cause, *inner]

    def _placed_by(self, cause: Cause, narrowing: list[Gate], among: NodeSet) -> Cause:
        """Says where a new node must be, or that none would do as the pod is tied to these."""
        if cause.remedy not in _ADDING:
            return cause
        demand, storage = self._demand, self._room.surroundings.storage
        asked = [demand.node_rules, *(storage.rules_of(demand.claims) if storage and demand.claims else ())]
        is_tied = self._must_share_a_node or any(each.named_nodes is not None for each in asked)
        is_tied |= _count(among) <= _MOST_NAMED and any(HOSTNAME_LABEL in each.label_keys for each in asked)
        if is_tied:
            return cause._replace(remedy=Remedy.MAKE_ROOM_THERE, names=self._names(among))
        return cause._replace(where=self._where(narrowing, among)) if narrowing else cause

    def _where(self, narrowing: list[Gate], among: NodeSet) -> tuple[tuple[str, str], ...]:
        labels = self._nodes.nodes[first_of(among)].metadata.labels
        keys = sorted({each.key for each in narrowing} & labels.keys() - {HOSTNAME_LABEL})
        return tuple((key, labels[key]) for key in keys)

    def _on_these(self, among: NodeSet, selected: NodeSet) -> list[Cause]:
        """Why none of the nodes that its rules leave takes it."""
        big = among & self._is_big
        if not big:
            return [self._too_small(among)]
        usable = big & self._is_usable
        if not (unusable := big & ~usable):
            return [self._full(usable)]
        schedulable = bits(self._nodes.schedulable(self._demand.tolerations))
        cordoned = unusable & self._tolerated_with(_CORDON)
        ailing = unusable & ~cordoned & self._tolerated_with(_AILING) & schedulable
        tainted = unusable & ~cordoned & ~ailing
        states = [
            (cordoned, CauseCode.CORDONED, Remedy.UNCORDON),
            (ailing, CauseCode.NODE_NOT_READY, Remedy.REPAIR),
        ]
        curable = [
            self._about(free, code, remedy)
            for nodes, code, remedy in states
            if (free := nodes & self._is_free)
        ]
        if usable:
            cause = self._full(usable)
            if curable:
                return [cause._replace(remedy=Remedy.NONE), curable[0]]
            # Without a selector, other pools' tainted nodes are no news.
            behind = tainted & self._is_free if selected != self._gates.everywhere else 0
            return [cause, *([self._about(behind, CauseCode.TAINT)] if behind else [])]
        if curable:
            return [curable[0]._replace(total=_count(big))]
        if among & self._is_usable and not cordoned | ailing:
            return [self._too_small(among & self._is_usable), self._about(tainted, CauseCode.TAINT)]
        if free := tainted & self._is_free & schedulable:
            return [self._about(free, CauseCode.TAINT, Remedy.TOLERATE)._replace(total=_count(big))]
        # One cure alone would not do.
        if not cordoned | ailing:  # A new node like them would have their taint.
            cause = self._about(tainted, CauseCode.TAINT, Remedy.TOLERATE)._replace(total=_count(big))
            if free := tainted & self._is_free:
                return [cause, self._about(free, CauseCode.CORDONED, Remedy.UNCORDON)]
            return [cause, self._full(tainted)]
        nodes, code, _ = next(each for each in states if each[0])
        return [self._about(nodes, code, Remedy.ADD_NODES)._replace(total=_count(big))]

    def _too_small(self, among: NodeSet) -> Cause:
        if not among & self._is_equipped:
            return self._of_devices(among, Remedy.ADD_NODE_WITH_DEVICES)
        among = among & self._is_equipped
        cause = Cause(CauseCode.NO_NODE_BIG_ENOUGH, Remedy.ADD_BIGGER_NODE, _count(among), len(self._nodes))
        for resource, amount in self._demand.requests:
            sizes = self._nodes.allocatable(resource)
            if (most := int(sizes[self._gates.as_mask(among)].max())) < amount:
                return cause._replace(resource=resource, amount=amount, most=most)
            among = among & bits(sizes >= amount)
        raise AssertionError("none of them is big enough")

    def _full(self, usable: NodeSet) -> Cause:
        """Why these take no more: their resources, or else the pods that are on them."""
        if roomy := usable & self._has_room:
            check = max(self._of_own_pods, key=lambda each: _count(roomy & ~each.passes))
            return Cause(check.rule.code, Remedy.ADD_NODES, _count(roomy), key=check.key)
        lacking = {request: _count(usable & nodes) for request, nodes in self._gates.lacking.items()}
        resource, amount = most = max(lacking, key=lacking.__getitem__)
        if _count(usable & ~self._has_devices) >= max(lacking[most], 1):
            return self._of_devices(usable & ~self._has_devices, Remedy.FREE_DEVICES)
        counts, names = (lacking[most], _count(usable)), self._names(usable)
        return Cause(
            CauseCode.NO_ROOM, self._more_room, *counts, resource=resource, amount=amount, names=names
        )

    def _of_devices(self, nodes: NodeSet, remedy: Remedy) -> Cause:
        """Names the class and the count too, where the pod has just one request."""
        cause, devices = self._about(nodes, CauseCode.DEVICE, remedy), self._room.surroundings.devices
        asks = devices.own_need(self._demand).asks if devices else []
        counts = [count for ask in asks for _, count in ask.choices]
        if len(counts) != 1 or any(each.is_shared for each in self._demand.devices):
            return cause
        return cause._replace(resource=asks[0].device_class, amount=counts[0])

    def _about(self, nodes: NodeSet, code: CauseCode, remedy: Remedy = Remedy.NONE) -> Cause:
        return Cause(code, remedy, _count(nodes), names=self._names(nodes))

    def _names(self, nodes: NodeSet) -> tuple[str, ...]:
        names: list[str] = []
        while nodes and len(names) < _MOST_NAMED:
            names.append(self._nodes.names[first_of(nodes)])
            nodes &= nodes - 1
        return tuple(names)

    def _tolerated_with(self, more: tuple[Toleration, ...]) -> NodeSet:
        return bits(self._nodes.tolerated(self._demand.tolerations + more))

    def _values(self, key: str, among: NodeSet) -> set[int]:
        domains = self._nodes.domains(key)
        return {*domains.of_node[self._gates.as_mask(among) & domains.labelled].tolist()}
