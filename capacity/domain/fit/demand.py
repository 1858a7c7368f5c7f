"""A pod as the scheduler sees it. Hashable, so that equal pods share their work."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self, TypeVar

from msgspec import Struct
from msgspec.structs import astuple, replace

from capacity.domain import names
from capacity.domain.causes import Cause
from capacity.domain.objects import selectors
from capacity.domain.objects.meta import LabelSelector
from capacity.domain.objects.pods import (
    Affinity,
    ClaimSpec,
    NodeAffinity,
    NodeSelector,
    Pod,
    PodAffinity,
    PodAffinityTerm,
    PodSpec,
    PreferredNodeTerm,
    PreferredPodTerm,
    Toleration,
)
from capacity.domain.objects.requests import Amounts, pod_requests, spec_requests
from capacity.domain.objects.selectors import Requirement, Selector

# Far above any node, and low enough that sums stay inside int64.
_LARGEST_AMOUNT = 2**52
ANY_ADDRESS = "0.0.0.0"
Weighted = TypeVar("Weighted", PreferredNodeTerm, PreferredPodTerm)


class _Key(Struct, frozen=True, cache_hash=True, gc=False, array_like=True):
    """A named tuple that keeps its hash, as placing one pod looks it up dozens of times."""

    def _replace(self, **changes: Any) -> Self:
        return replace(self, **changes)


class Identity(_Key, frozen=True):
    """What other pods' rules can see of a pod."""

    namespace: str
    labels: tuple[tuple[str, str], ...]  # Sorted. A set would take six times the memory.
    terminating: bool = False


class Term(_Key, frozen=True):
    topology_key: str
    selector: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector = selectors.NOTHING

    @property
    def names_its_namespaces(self) -> bool:
        return self.namespace_selector == selectors.NOTHING

    def selects(self, pod: Identity, namespace_labels: Mapping[str, Mapping[str, str]]) -> bool:
        if pod.namespace not in self.namespaces:
            labels = {"kubernetes.io/metadata.name": pod.namespace, **namespace_labels.get(pod.namespace, {})}
            if not selectors.matches(self.namespace_selector, labels):
                return False
        return selectors.matches(self.selector, dict(pod.labels))


class Spread(_Key, frozen=True):
    term: Term
    max_skew: int
    min_domains: int
    honors_affinity: bool
    honors_taints: bool


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str


class NodeTerm(NamedTuple):
    labels: Selector
    fields: Selector


class NodeRules(_Key, frozen=True):
    selector: Selector = ()
    any_of: tuple[NodeTerm, ...] | None = None

    @property
    def label_keys(self) -> set[str]:
        keys = {each.key for each in self.selector}
        return keys.union(each.key for term in self.any_of for each in term.labels) if self.any_of else keys

    def allows(self, key: str, value: str) -> bool:
        """Whether what they ask of this one label lets it have this value."""
        terms = [term.labels for term in self.any_of] if self.any_of else [()]
        return any(
            all(each.accepts(value) for each in self.selector + term if each.key == key) for term in terms
        )

    @property
    def named_nodes(self) -> frozenset[str] | None:
        """Where every term names its nodes, the scheduler looks at no others."""
        named = [[each.values for each in term.fields if each.operator == "In"] for term in self.any_of or ()]
        if not (named and all(named)):
            return None
        return frozenset(name for in_term in named for name in frozenset.intersection(*in_term))


class Claim(NamedTuple):
    """A claim by its name, which all such pods share."""

    namespace: str
    name: str


class NewClaim(NamedTuple):
    """What a claim asks for. From a template, each pod gets one of its own."""

    volume: str
    storage_class: str | None
    size: int
    access_modes: frozenset[str]
    volume_mode: str
    selector: Selector

    @classmethod
    def of(cls, volume: str, spec: ClaimSpec, annotations: Mapping[str, str]) -> "NewClaim":
        size = spec.resources.requests.get("storage")
        return cls(
            volume,
            annotations.get(names.CLASS_ANNOTATION, spec.storage_class_name),
            size.milli if size else 0,
            frozenset(spec.access_modes),
            spec.volume_mode,
            selectors.from_label_selector(spec.selector or LabelSelector()),
        )


class DeviceClaim(NamedTuple):
    """A ResourceClaimTemplate, from which each pod gets a claim, or a ResourceClaim that they all share."""

    namespace: str
    name: str
    is_shared: bool = False


class Demand(_Key, frozen=True):
    identity: Identity
    requests: tuple[tuple[str, int], ...]  # In the scheduler's units, with the pod itself as one of "pods".
    node_rules: NodeRules = NodeRules()
    tolerations: tuple[Toleration, ...] = ()
    ports: tuple[HostPort, ...] = ()
    affinity: tuple[Term, ...] = ()
    anti_affinity: tuple[Term, ...] = ()
    spreads: tuple[Spread, ...] = ()
    claims: tuple[Claim | NewClaim, ...] = ()
    obstacle: Cause | None = None  # Why no node can take it, where that is known before any is looked at.
    devices: tuple[DeviceClaim, ...] = ()  # `Devices.are_asked_by` also knows of extended resources.

    @property
    def terms(self) -> tuple[Term, ...]:
        """Those of all its rules about other pods."""
        terms = self.affinity + self.anti_affinity
        return terms + tuple(rule.term for rule in self.spreads) if self.spreads else terms

    @property
    def shape(self) -> tuple[object, ...]:
        """All of it but its labels."""
        return astuple(self)[1:]

    @property
    def cpu(self) -> int:
        return dict(self.requests).get("cpu", 0)


_NO_AFFINITY, _ANY_NODE = Affinity(), NodeRules()


def scheduler_units(resource: str, milli: int) -> int:
    """Millicores for CPU, and whole units, rounded up, for the rest."""
    return min(milli if resource == "cpu" else -(-milli // 1000), _LARGEST_AMOUNT)


def demand_of_pod(pod: Pod) -> Demand:
    terminating = pod.metadata.deletion_timestamp is not None
    return _demand(pod.namespace, pod.metadata.labels, pod.spec, pod_requests(pod), terminating)


def demand_of_spec(namespace: str, labels: Mapping[str, str], spec: PodSpec) -> Demand:
    return _demand(namespace, labels, spec, spec_requests(spec), terminating=False)


def _demand(
    namespace: str, labels: Mapping[str, str], spec: PodSpec, amounts: Amounts, terminating: bool
) -> Demand:
    affinity = spec.affinity or _NO_AFFINITY
    requests = {name: scheduler_units(name, milli) for name, milli in amounts.items() if milli > 0}
    requests["pods"] = 1
    ports = [
        HostPort(port.protocol, port.host_port, port.host_ip or ANY_ADDRESS)
        for container in spec.running_containers
        for port in container.ports
        if port.host_port
    ]
    return Demand(
        identity=Identity(namespace, tuple(sorted(labels.items())), terminating),
        requests=tuple(sorted(requests.items())),
        node_rules=_node_rules(spec, affinity) if spec.node_selector or affinity.node_affinity else _ANY_NODE,
        tolerations=spec.tolerations,
        ports=tuple(ports),
        affinity=_terms(affinity.pod_affinity, namespace, labels),
        anti_affinity=_terms(affinity.pod_anti_affinity, namespace, labels),
        spreads=_spreads(spec, "DoNotSchedule", namespace, labels),
        claims=tuple(dict.fromkeys(_claims(namespace, spec))) if spec.volumes else (),
        devices=tuple(_device_claims(namespace, spec)) if spec.resource_claims else (),
    )


def _device_claims(namespace: str, spec: PodSpec) -> Iterator[DeviceClaim]:
    for claim in spec.resource_claims:
        if name := claim.resource_claim_name or claim.resource_claim_template_name:
            yield DeviceClaim(namespace, name, is_shared=bool(claim.resource_claim_name))


def _claims(namespace: str, spec: PodSpec) -> Iterator[Claim | NewClaim]:
    for volume in spec.volumes:
        if volume.persistent_volume_claim:
            yield Claim(namespace, volume.persistent_volume_claim.claim_name)
        elif volume.ephemeral:
            template = volume.ephemeral.volume_claim_template
            yield NewClaim.of(volume.name, template.spec, template.metadata.annotations)


def _node_rules(spec: PodSpec, affinity: Affinity) -> NodeRules:
    selector = selectors.from_labels(spec.node_selector) if spec.node_selector else ()
    if not (affinity.node_affinity and affinity.node_affinity.required):
        return NodeRules(selector)
    return NodeRules(selector, node_terms(affinity.node_affinity.required))


def only_on(demand: Demand, nodes: Iterable[str]) -> Demand:
    """Ties a pod to these nodes, as a DaemonSet's controller does."""
    named = Requirement("metadata.name", "In", frozenset(nodes))
    return demand._replace(node_rules=NodeRules(any_of=(NodeTerm((), (named,)),)))


def node_terms(required: NodeSelector) -> tuple[NodeTerm, ...]:
    return tuple(
        NodeTerm(
            selectors.from_expressions(term.match_expressions), selectors.from_expressions(term.match_fields)
        )
        for term in required.node_selector_terms
    )


def relaxations(demand: Demand, spec: PodSpec) -> Iterator[Demand]:
    """Gives the pod with its preferences as rules, and then with one fewer each time, in Karpenter's order.

    Karpenter reads only the first of the required node terms that are left, and the heaviest preferred one.
    """
    affinity, rules = spec.affinity or Affinity(), demand.node_rules
    kinds = affinity.node_affinity, affinity.pod_affinity, affinity.pod_anti_affinity
    has_only_rules = all(
        each.when_unsatisfiable != "ScheduleAnyway" for each in spec.topology_spread_constraints
    )
    if has_only_rules and not (rules.any_of or any(each and each.preferred for each in kinds)):
        yield demand
        return
    namespace, labels = demand.identity.namespace, dict(demand.identity.labels)
    required = [*(rules.any_of or ())]
    near, apart = (
        [_term(each.pod_affinity_term, namespace, labels) for each in _heaviest_first(kind.preferred)]
        for kind in (affinity.pod_affinity or PodAffinity(), affinity.pod_anti_affinity or PodAffinity())
    )
    nodes = [
        selectors.from_expressions(each.preference.match_expressions)
        for each in _heaviest_first((affinity.node_affinity or NodeAffinity()).preferred)
    ]
    spreads = [*_spreads(spec, "ScheduleAnyway", namespace, labels)]
    while True:
        yield demand._replace(
            node_rules=NodeRules(
                rules.selector + (nodes[0] if nodes else ()), rules.any_of and (required[0],)
            ),
            affinity=(*demand.affinity, *near),
            anti_affinity=(*demand.anti_affinity, *apart),
            spreads=(*demand.spreads, *spreads),
        )
        if len(required) > 1:
            del required[0]
        elif preferences := near or apart or nodes or spreads:
            del preferences[0]
        else:
            return


def _heaviest_first(terms: Iterable[Weighted]) -> list[Weighted]:
    return sorted(terms, key=lambda each: -each.weight)


def _spreads(spec: PodSpec, when: str, namespace: str, labels: Mapping[str, str]) -> tuple[Spread, ...]:
    return tuple(
        Spread(
            Term(
                each.topology_key,
                _selector(each.label_selector, labels, each.match_label_keys),
                frozenset((namespace,)),
            ),
            each.max_skew,
            each.min_domains or 1,
            honors_affinity=each.node_affinity_policy != "Ignore",
            honors_taints=each.node_taints_policy == "Honor",
        )
        for each in spec.topology_spread_constraints
        if each.when_unsatisfiable == when
    )


def _terms(affinity: PodAffinity | None, namespace: str, labels: Mapping[str, str]) -> tuple[Term, ...]:
    return tuple(_term(each, namespace, labels) for each in affinity.required) if affinity else ()


def _term(term: PodAffinityTerm, namespace: str, labels: Mapping[str, str]) -> Term:
    return Term(
        term.topology_key,
        _selector(term.label_selector, labels, term.match_label_keys, term.mismatch_label_keys),
        frozenset(term.namespaces or (() if term.namespace_selector else (namespace,))),
        selectors.from_label_selector(term.namespace_selector),
    )


def _selector(
    selector: LabelSelector | None,
    labels: Mapping[str, str],
    same_keys: tuple[str, ...],
    other_keys: tuple[str, ...] = (),
) -> Selector:
    """The selector narrowed by the pod's own values of `matchLabelKeys` and `mismatchLabelKeys`."""
    written = selectors.from_label_selector(selector)
    if not (same_keys or other_keys):
        return written
    # A stored pod has `matchLabelKeys` merged in already, with the values that it had at creation.
    merged = {each.key for each in (selector.match_expressions if selector else ()) if each.operator == "In"}
    same_keys = tuple(key for key in same_keys if key not in merged)
    return written + tuple(
        Requirement(key, operator, frozenset((labels[key],)))
        for operator, keys in (("In", same_keys), ("NotIn", other_keys))
        for key in keys
        if key in labels
    )
