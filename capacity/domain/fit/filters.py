"""The scheduler's filters, in its order and its words."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from capacity.domain.fit.demand import Demand, HostPort, Identity, Term
from capacity.domain.fit.nodes import Check, Counts, Mask, NodeTable
from capacity.domain.fit.occupancy import Occupancy
from capacity.domain.fit.spread import Skew
from capacity.domain.fit.storage import Storage
from capacity.domain.fit.volumes import VolumeFit, Volumes

NOT_NAMED = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
UNSCHEDULABLE = "node(s) were unschedulable"
TAINTS = "node(s) had untolerated taint(s)"
NODE_AFFINITY = "node(s) didn't match Pod's node affinity/selector"
PORTS = "node(s) didn't have free ports for the requested pod ports"
SPREAD = "node(s) didn't match pod topology spread constraints"
SPREAD_LABEL = SPREAD + " (missing required label)"
AFFINITY = "node(s) didn't match pod affinity rules"
ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
REPELLED = "node(s) didn't satisfy existing pods anti-affinity rules"


@dataclass
class Filters:
    """Every rule but resources, which the scheduler checks after `ports` and before `volumes`."""

    obstacle: str  # Why the scheduler looks at no node.
    node: list[Check]
    ports: list[Check]
    volumes: VolumeFit
    skews: list[Skew]
    neighbours: list[Check]
    starts_its_group: bool  # Its affinity selects only itself, so the first pod picks the domain.

    def spread(self) -> list[Check]:
        return [
            check
            for skew in self.skews
            for check in ((SPREAD_LABEL, skew.domains.labelled), (SPREAD, skew.allowed_nodes()))
        ]


def passing(nodes: NodeTable, checks: list[Check]) -> Mask:
    mask = nodes.everywhere()
    for _, passes in checks:
        mask &= passes
    return mask


@dataclass
class Surroundings:
    nodes: NodeTable
    layers: tuple[Occupancy, ...]  # Only their sum counts: one may take off what another has.
    namespace_labels: Mapping[str, Mapping[str, str]]
    storage: Storage | None = None  # Without it, claims are passed over.

    @property
    def volumes(self) -> Volumes | None:
        return Volumes(self.storage, self.nodes, self.layers) if self.storage else None

    def volume_fit(self, demand: Demand) -> VolumeFit:
        return self.volumes.fit(demand.claims) if demand.claims and self.volumes else VolumeFit()

    def filters(self, demand: Demand) -> Filters:
        neighbours, starts_its_group = self._affinity(demand)
        neighbours += [
            (ANTI_AFFINITY, ~self._near(term.topology_key, self._count((term,))))
            for term in demand.anti_affinity
        ]
        neighbours += self._repelled(demand.identity)
        volumes = self.volume_fit(demand)
        return Filters(
            obstacle=demand.obstacle or volumes.obstacle,
            node=[
                *self._named(demand),
                (UNSCHEDULABLE, self.nodes.schedulable(demand.tolerations)),
                (TAINTS, self.nodes.tolerated(demand.tolerations)),
                (NODE_AFFINITY, self.nodes.matching(demand.node_rules)),
            ],
            ports=[(PORTS, self._using(port) == 0) for port in demand.ports],
            volumes=volumes,
            skews=self._skews(demand),
            neighbours=neighbours,
            starts_its_group=starts_its_group,
        )

    def selects(self, term: Term, identity: Identity) -> bool:
        return term.selects(identity, self.namespace_labels)

    def _named(self, demand: Demand) -> list[Check]:
        names = demand.node_rules.named_nodes
        return [] if names is None else [(NOT_NAMED, self.nodes.named(names))]

    def _count(self, terms: tuple[Term, ...], with_terminating: bool = True) -> Counts:
        """The pods on each node that all of these terms select."""
        return self.nodes.to_array(
            *(
                layer.pods[identity]
                for layer in self.layers
                for identity in layer.candidates_for(terms[0])
                if (with_terminating or not identity.terminating)
                and all(self.selects(term, identity) for term in terms)
            )
        )

    def _using(self, port: HostPort) -> Counts:
        return self.nodes.to_array(*(nodes for layer in self.layers for nodes in layer.clashing_with(port)))

    def _near(self, topology_key: str, pods: Counts) -> Mask:
        return self.nodes.domains(topology_key).sharing_with(pods)

    def _affinity(self, demand: Demand) -> tuple[list[Check], bool]:
        if not demand.affinity:
            return [], False
        pods = self._count(demand.affinity)
        near = [self._near(term.topology_key, pods) for term in demand.affinity]
        is_first = not any(mask.any() for mask in near) and all(
            self.selects(term, demand.identity) for term in demand.affinity
        )
        if is_first:
            near = [self.nodes.domains(term.topology_key).labelled for term in demand.affinity]
        return [(AFFINITY, mask) for mask in near], is_first

    def _repelled(self, identity: Identity) -> list[Check]:
        terms = {term for layer in self.layers for term in layer.repellers_for(identity)}
        return [
            (REPELLED, ~self._near(term.topology_key, self._repelling(term)))
            for term in terms
            if self.selects(term, identity)
        ]

    def _repelling(self, term: Term) -> Counts:
        return self.nodes.to_array(*(layer.repellers.get(term, {}) for layer in self.layers))

    def _skews(self, demand: Demand) -> list[Skew]:
        all_domains = [self.nodes.domains(rule.term.topology_key) for rule in demand.spreads]
        skews = []
        for rule, domains in zip(demand.spreads, all_domains, strict=True):
            counted = np.logical_and.reduce([each.labelled for each in all_domains])
            if rule.honors_affinity:
                counted &= self.nodes.matching(demand.node_rules)
            if rule.honors_taints:
                counted &= self.nodes.tolerated(demand.tolerations)
            # The scheduler counts no pod for an empty selector.
            selects_any = bool(rule.term.selector)
            pods = self._count((rule.term,), with_terminating=False) if selects_any else self.nodes.zeros()
            skews.append(
                Skew(
                    rule,
                    domains,
                    pods=domains.total(pods * counted),
                    eligible=domains.nodes_in_each(counted) > 0,
                    counts_itself=selects_any and self.selects(rule.term, demand.identity),
                )
            )
        return skews
