"""The scheduler's filters, in its order and its words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from capacity.domain.causes import Cause, CauseCode
from capacity.domain.fit.checks import Check, Rule
from capacity.domain.fit.demand import Demand, HostPort, Identity, Term
from capacity.domain.fit.devices.claims import Devices
from capacity.domain.fit.devices.use import DeviceFit, DeviceUse
from capacity.domain.fit.domains import Counts, Domains, Mask
from capacity.domain.fit.nodes import MOST_PER_NODE, NodeTable, SpreadScope
from capacity.domain.fit.occupancy import Occupancy, PerNode
from capacity.domain.fit.spread import Skew
from capacity.domain.fit.storage import Storage
from capacity.domain.fit.volumes import VolumeFit, Volumes
from capacity.domain.names import HOSTNAME_LABEL
from capacity.domain.objects.cluster import Node

NOT_NAMED = Rule(CauseCode.SELECTOR, "node(s) didn't satisfy plugin(s) [NodeAffinity]")
UNSCHEDULABLE = Rule(CauseCode.CORDONED, "node(s) were unschedulable")
TAINTS = Rule(CauseCode.TAINT, "node(s) had untolerated taint(s)")
NODE_AFFINITY = Rule(CauseCode.SELECTOR, "node(s) didn't match Pod's node affinity/selector")
PORTS = Rule(CauseCode.HOST_PORT, "node(s) didn't have free ports for the requested pod ports")
SPREAD = Rule(CauseCode.SPREAD, "node(s) didn't match pod topology spread constraints")
SPREAD_LABEL = Rule(CauseCode.SPREAD, f"{SPREAD.words} (missing required label)")
AFFINITY = Rule(CauseCode.AFFINITY, "node(s) didn't match pod affinity rules")
ANTI_AFFINITY = Rule(CauseCode.ANTI_AFFINITY, "node(s) didn't match pod anti-affinity rules")
REPELLED = Rule(CauseCode.ANTI_AFFINITY, "node(s) didn't satisfy existing pods anti-affinity rules")
_FEW = 48  # For pods on up to so many nodes, a loop is quicker than numpy.
_ANY_VOLUMES, _ANY_DEVICES = VolumeFit(), DeviceFit()


class Filters(Struct):
    """Every rule but resources, which the scheduler checks after `ports` and before `volumes`."""

    obstacle: Cause | None  # Why the scheduler looks at no node.
    node: list[Check]
    ports: list[Check]
    volumes: VolumeFit
    skews: list[Skew]
    neighbours: list[Check]
    devices: DeviceFit
    # Its affinity selects only itself, or its pods share a new claim. So the first pod picks the place.
    starts_its_group: bool

    def spread(self) -> list[Check]:
        return [
            Check(rule, passes, skew.rule.term.topology_key)
            for skew in self.skews
            for rule, passes in ((SPREAD_LABEL, skew.domains.labelled), (SPREAD, skew.allowed_nodes()))
        ]


def passing(nodes: NodeTable, checks: list[Check]) -> Mask:
    mask = nodes.everywhere()
    for check in checks:
        mask &= check.passes
    return mask


@dataclass
class Surroundings:
    nodes: NodeTable
    layers: tuple[Occupancy, ...]  # Only their sum counts: one may take off what another has.
    namespace_labels: Mapping[str, Mapping[str, str]]
    storage: Storage | None = None  # Without it, claims are passed over.
    devices: Devices | None = None  # And so are claims on devices.
    _last_of_nodes: tuple[object, list[Check]] = field(default=(None, []), init=False, compare=False)

    @property
    def volumes(self) -> Volumes | None:
        return Volumes(self.storage, self.nodes, self.layers) if self.storage else None

    def volume_fit(self, demand: Demand) -> VolumeFit:
        return self.volumes.fit(demand.claims) if demand.claims and self.volumes else _ANY_VOLUMES

    def volume_obstacle(self, demand: Demand) -> Cause | None:
        return self.volumes.obstacle(demand.claims) if demand.claims and self.volumes else None

    def asks_for_devices(self, demand: Demand) -> bool:
        return self.devices is not None and self.devices.are_asked_by(demand)

    def device_fit(self, demand: Demand) -> DeviceFit:
        if not (self.devices and self.asks_for_devices(demand)):
            return _ANY_DEVICES
        return DeviceUse(self.devices, self.nodes, self.layers).fit(demand)

    def by_devices_when_empty(self, demand: Demand, nodes: Sequence[Node]) -> Counts | int:
        """How many such pods the devices of each of these nodes would serve, if no claim held any."""
        if not (self.devices and self.asks_for_devices(demand)):
            return MOST_PER_NODE
        table = NodeTable(nodes)
        pods = DeviceUse(self.devices, table, ()).when_empty(demand)
        return pods[[table.index[each.name] for each in nodes]]

    def filters(self, demand: Demand) -> Filters:
        neighbours, starts_its_group = self._affinity(demand)
        neighbours += [self._apart(ANTI_AFFINITY, term, self.count((term,))) for term in demand.anti_affinity]
        neighbours += self._repelled(demand.identity)
        volumes, devices = self.volume_fit(demand), self.device_fit(demand)
        return Filters(
            obstacle=demand.obstacle or volumes.obstacle or devices.obstacle,
            node=self._of_nodes(demand),
            ports=[Check(PORTS, self._using(port) == 0, spares_new_nodes=True) for port in demand.ports],
            volumes=volumes,
            skews=self.skews(demand),
            neighbours=neighbours,
            devices=devices,
            starts_its_group=starts_its_group or devices.is_first,
        )

    def selects(self, term: Term, identity: Identity) -> bool:
        return term.selects(identity, self.namespace_labels)

    def repellers_of(self, identity: Identity, *more: Occupancy) -> set[Term]:
        """The anti-affinity terms that select such a pod, of its own pods and of `more`."""
        found: set[Term] = set()
        for layer in self.layers + more:
            found.update(layer.repellers_of(identity, self.namespace_labels))
        return found

    def _of_nodes(self, demand: Demand) -> list[Check]:
        """The checks that no other pod has a say in. Most pods have those of the last one."""
        nodes, rules, tolerations = asked = self.nodes, demand.node_rules, demand.tolerations
        if asked != self._last_of_nodes[0]:
            names = rules.named_nodes
            checks = [
                *([] if names is None else [Check(NOT_NAMED, nodes.named(names))]),
                Check(UNSCHEDULABLE, nodes.schedulable(tolerations)),
                Check(TAINTS, nodes.tolerated(tolerations)),
                Check(NODE_AFFINITY, nodes.matching(rules)),
            ]
            self._last_of_nodes = asked, checks
        return self._last_of_nodes[1]

    def count(self, terms: tuple[Term, ...]) -> Counts:
        """The pods on each node that all of these terms select."""
        return self.nodes.to_array(*self._selected(terms))

    def _selected(self, terms: tuple[Term, ...], with_terminating: bool = True) -> list[PerNode]:
        first, others = terms[0], terms[1:]
        return [
            nodes
            for layer in self.layers
            if layer.pods
            for identity, nodes in layer.selected_by(first, self.namespace_labels)
            if with_terminating or not identity.terminating
            if not others or all(self.selects(term, identity) for term in others)
        ]

    def _using(self, port: HostPort) -> Counts:
        return self.nodes.to_array(*(nodes for layer in self.layers for nodes in layer.clashing_with(port)))

    def _near(self, topology_key: str, pods: Counts) -> Mask:
        return self.nodes.domains(topology_key).sharing_with(pods)

    def _apart(self, rule: Rule, term: Term, pods: Counts) -> Check:
        key = term.topology_key
        return Check(rule, self.nodes.domains(key).apart_from(pods), key, key == HOSTNAME_LABEL)

    def _affinity(self, demand: Demand) -> tuple[list[Check], bool]:
        if not demand.affinity:
            return [], False
        pods = self.count(demand.affinity)
        near = [self._near(term.topology_key, pods) for term in demand.affinity]
        is_first = not any(mask.any() for mask in near) and all(
            self.selects(term, demand.identity) for term in demand.affinity
        )
        if is_first:
            near = [self.nodes.domains(term.topology_key).labelled for term in demand.affinity]
        keys = (term.topology_key for term in demand.affinity)
        return [Check(AFFINITY, *each) for each in zip(near, keys, strict=True)], is_first

    def _repelled(self, identity: Identity) -> list[Check]:
        checks = [self._apart(REPELLED, each, self.repelling(each)) for each in self.repellers_of(identity)]
        if len(checks) > 1:  # A cause names the first that binds, and a set has no order.
            checks.sort(key=lambda each: (each.key, each.passes.tobytes()))
        return checks

    def repelling(self, term: Term) -> Counts:
        return self.nodes.to_array(
            *[layer.repellers.get(term, {}) for layer in self.layers if layer.repellers]
        )

    def _by_domain(self, domains: Domains, pods: list[PerNode], counted: Mask) -> Counts:
        if sum(map(len, pods)) > _FEW:
            return domains.total(self.nodes.to_array(*pods), counted)
        totals, index = np.zeros(len(domains.values) + 1, np.int64), self.nodes.index
        cells, of_node, is_counted = totals.data, domains.of_node.data, counted.data
        for nodes in pods:
            for name, count in nodes.items():
                if (at := index.get(name)) is not None and is_counted[at]:
                    cells[of_node[at]] += count
        return totals

    def skews(self, demand: Demand) -> list[Skew]:
        keys, skews = tuple(rule.term.topology_key for rule in demand.spreads), []
        for rule, key in zip(demand.spreads, keys, strict=True):
            node_rules = demand.node_rules if rule.honors_affinity else None
            tolerations = demand.tolerations if rule.honors_taints else None
            counted, eligible = self.nodes.spread_over(SpreadScope(key, keys, node_rules, tolerations))
            domains = self.nodes.domains(key)
            # The scheduler counts no pod for an empty selector.
            selects_any = bool(rule.term.selector)
            pods = self._selected((rule.term,), with_terminating=False) if selects_any else []
            skews.append(
                Skew(
                    rule,
                    domains,
                    pods=self._by_domain(domains, pods, counted),
                    eligible=eligible,
                    counts_itself=selects_any and self.selects(rule.term, demand.identity),
                )
            )
        return skews
