"""What webhooks and admission policies do to a pod, going by what they added to the pods that run."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from capacity.domain.admission.defaults import (
    map_containers,
    with_defaults,
    with_node_selector,
    with_tolerations,
)
from capacity.domain.admission.devices import toleration_for
from capacity.domain.admission.known_injectors import INJECTORS, Injector
from capacity.domain.admission.unchecked import Topic, Unchecked
from capacity.domain.admission.witnesses import Witness, template_behind, witnesses_everywhere, witnesses_in
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects import kinds, selectors
from capacity.domain.objects.boost_record import spec_before_boost
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.pods import Container, Pod, PodSpec, Requirements, Template
from capacity.domain.objects.policies import MatchResources
from capacity.domain.objects.quantity import QuantityError, is_extended, quantity
from capacity.domain.objects.selectors import Selector
from capacity.domain.objects.workloads import Workload

_SWITCHES = frozenset(key for each in INJECTORS for key in (*each.pod_switches, *each.namespace_switches))
# These add variables, volumes or readiness gates, or change the CPU in ways that Headroom follows itself.
_HARMLESS = (
    *("identity", "iam-for-pods", "azure-wi-", "elbv2.k8s.aws", "vpc.k8s.aws", "pod-ready.common-webhooks"),
    *("vpa.k8s.io", "cpuboost", "kube-headroom"),
)
_OF_INJECTORS = ("inject", "sidecar")
_MADE_BY = {"Deployment": "ReplicaSet", "Rollout": "ReplicaSet", "CronJob": "Job"}

Added = Iterable[tuple[Container, bool]]


class _Webhook(NamedTuple):
    """One that is none of the known injectors', and may change what a pod asks of a node. Or a policy."""

    name: str
    namespaces: Selector
    pods: Selector
    is_selective: bool  # It is named as an injector or is opted into, so other namespaces say nothing of it.
    since: datetime | None
    policy: str = ""  # Its kind, if it is a policy.
    sees: frozenset[str] = frozenset()  # The kinds that a policy matches.


@dataclass
class Mutation:
    spec: PodSpec
    unchecked: list[Unchecked] = field(default_factory=list)
    is_learnt: bool = False  # It depends on other pods, and not on the rules alone.
    is_local: bool = True  # Those pods are all of its own namespace.


def mutate(template: Template, namespace: str, snapshot: Snapshot, like: Pod | None) -> Mutation:
    """Apply webhooks to a template. `like` is the running pod behind it, which has been through them."""
    mutation, home = Mutation(template.spec), snapshot.get(kinds.NAMESPACE, "", namespace)
    marked = (template.metadata, home.metadata) if home else (template.metadata,)
    has_switch = not all(
        _SWITCHES.isdisjoint(keys) for each in marked for keys in (each.labels, each.annotations)
    )
    for injector in INJECTORS if has_switch else ():
        if injector.applies_to(template, home) and not _containers_of(injector, mutation.spec):
            mutation.is_learnt = True
            _inject(mutation, injector, template, namespace, snapshot)

    webhooks = _called_for(template.metadata.labels, namespace, snapshot)
    if like:
        mutation.unchecked += (
            _unshown(each) for each in webhooks if each.is_selective and not _saw(each, like)
        )
    else:
        mutation.is_learnt = True
        _learn(mutation, template, webhooks, namespace, snapshot)
    return mutation


def injector_switches(template: Template) -> set[tuple[str, str]]:
    """Pick the labels and annotations that an injector may go by."""
    marks = template.metadata.labels | template.metadata.annotations
    words = *_OF_INJECTORS, *(each.word for each in INJECTORS)
    return {(key, value) for word in words for key, value in marks.items() if word in key}


def as_admitted_before(template: Template, witness: Witness, snapshot: Snapshot) -> Template | None:
    """Add to a new template what its running pod got. None if the injectors' switches changed."""

    def resized(container: Container) -> Container:
        name = container.name
        is_as_before = name in running and name in asked and asked[name] == container.resources
        return replace(container, resources=running[name]) if is_as_before else container

    if injector_switches(template) != injector_switches(witness.template):
        return None
    asked, running = (
        {each.name: each.resources for each, _ in spec.listed_containers}
        for spec in (witness.template.spec, spec_before_boost(witness.pod))
    )
    effects = _effects([witness], snapshot)._replace(containers=witness.added_containers)
    return replace(template, spec=effects.applied_to(map_containers(template.spec, resized)))


def may_be_mutated(labels: Mapping[str, str], namespace: str, snapshot: Snapshot) -> bool:
    """Say whether something whose effect is not known may change such a pod."""
    return any(
        each.policy != kinds.VALIDATING_POLICY.name for each in _called_for(labels, namespace, snapshot)
    )


def denying_policies(
    workload: Workload, labels: Mapping[str, str], like: Pod | None, snapshot: Snapshot
) -> Iterator[str]:
    """Name the validating policies that may refuse a workload or its new pods, which have these labels.

    Only `like`, a pod of its own with the same shape, shows that one lets such pods in.
    """
    made = {kinds.POD.name, _MADE_BY.get(workload.kind)}
    for each in _in_namespace(workload.namespace, snapshot):
        sees_it = workload.kind in each.sees and selectors.matches(each.pods, workload.metadata.labels)
        sees_pods = each.sees & made and selectors.matches(each.pods, labels)
        is_open = sees_it or (sees_pods and not (like and _saw(each, like)))
        if each.policy == kinds.VALIDATING_POLICY.name and is_open:
            yield _unshown(each).words


def _inject(
    mutation: Mutation, injector: Injector, template: Template, namespace: str, snapshot: Snapshot
) -> None:
    home = snapshot.get(kinds.NAMESPACE, "", namespace)
    sizing = injector.sizing(template, home)

    def injected_pods() -> list[tuple[Added, dict[str, str]]]:
        """List each different sizing once, with the containers of its newest pod."""
        found: dict[frozenset[tuple[str, str]], Added] = {}
        for pod in sorted(snapshot.in_namespace(kinds.POD, namespace), key=oldest_first):
            if containers := _containers_of(injector, pod.spec):
                behind = template_behind(pod, snapshot) or Template()
                found[frozenset(injector.sizing(behind, home).items())] = containers
        return [(containers, dict(theirs)) for theirs, containers in found.items()]

    # A pod shows the injector's own default for what it leaves unset.
    shown = [
        each for each in snapshot.memo(namespace, injector, injected_pods) if each[1].keys() <= sizing.keys()
    ]
    sidecar = injector.containers[0]
    if shown:
        added = min(shown, key=lambda each: each[1] != sizing)[0]
    else:
        added = [(Container(sidecar, image=sidecar), False)] if sizing else []
        words = f"the containers that {injector.name} injects, which no running pod shows"
        mutation.unchecked.append(Unchecked(Topic.INJECTOR, injector.name, words))

    def sized(container: Container) -> Container:
        requests, limits = dict(container.resources.requests), dict(container.resources.limits)
        for resource, text in sizing.items() if container.name == sidecar else ():
            with suppress(QuantityError):
                requests[resource] = quantity(text)
                limits.pop(resource, None)
        return replace(container, resources=Requirements(requests, limits))

    mutation.spec = _with_containers(mutation.spec, [(sized(each), is_init) for each, is_init in added])


def _learn(
    mutation: Mutation, template: Template, webhooks: list[_Webhook], namespace: str, snapshot: Snapshot
) -> None:
    """Learn from the namespace's pods that the same webhooks saw, with the same switches."""

    def find_alike() -> list[Witness]:
        return [
            each
            for each in witnesses_in(namespace, snapshot)
            if _switches(each.template) == switches
            and _called_for(each.template.metadata.labels, namespace, snapshot) == webhooks
        ]

    switches = _switches(template)
    alike = snapshot.memo(namespace, (switches, *webhooks), find_alike)
    if alike:
        effects = snapshot.memo(namespace, (Mutation, switches, *webhooks), lambda: _effects(alike, snapshot))
        mutation.spec = effects.applied_to(mutation.spec)
        mutation.unchecked += effects.unchecked
    for webhook in webhooks:
        if webhook.is_selective:
            is_shown = bool(alike) and _saw(webhook, alike[0].pod)
        else:
            mutation.is_local &= bool(alike) and not webhook.policy
            is_shown_here = bool(alike) and (not webhook.policy or _saw(webhook, alike[0].pod))
            is_shown = is_shown_here or _adds_nothing_elsewhere(webhook, snapshot)
        if not is_shown:
            mutation.unchecked.append(_unshown(webhook))


class _Effects(NamedTuple):
    containers: Added
    rules: PodSpec  # Only its node selector and tolerations count.
    unchecked: list[Unchecked]

    def applied_to(self, spec: PodSpec) -> PodSpec:
        spec = with_tolerations(_with_containers(spec, self.containers), self.rules.tolerations)
        return with_node_selector(spec, self.rules.node_selector or {})


def _effects(alike: list[Witness], snapshot: Snapshot) -> _Effects:
    """Collect the newest pod's added containers, and the rules that were added to every pod."""
    containers = [_unknown_containers(each) for each in alike]
    everywhere = set.intersection(*({each.name for each, _ in added} for added in containers))
    disputed = {each.name for added in containers for each, _ in added if each.resources != Requirements()}
    why = "which admission added to only some of the namespace's pods"
    unchecked = [
        Unchecked(Topic.CONTAINER, name, f"container {name}, {why}") for name in sorted(disputed - everywhere)
    ]
    labels, tolerations = [], []
    # Their own controller adds rules to a DaemonSet's pods.
    for each in (each for each in alike if not each.pod.goes_with_its_node):
        spec, expected = each.pod.spec, with_defaults(each.template.spec, each.pod.namespace, snapshot)
        labels.append((spec.node_selector or {}).items() - (expected.node_selector or {}).items())
        tolerations.append({*spec.tolerations} - {*expected.tolerations})
    rules = PodSpec(
        node_selector=dict(sorted(set.intersection(*labels))) if labels else None,
        tolerations=tuple(
            each
            for each in (sorted(set.intersection(*tolerations), key=str) if tolerations else ())
            # The API server adds these for what that pod asked for.
            if not (is_extended(each.key) and each == toleration_for(each.key))
            and not each.key.startswith("node.kubernetes.io/")
        ),
    )
    return _Effects(containers[0], rules, unchecked)


def _adds_nothing_elsewhere(webhook: _Webhook, snapshot: Snapshot) -> bool:
    def find() -> bool:
        seen = (
            each
            for each in witnesses_everywhere(snapshot)
            if webhook in _called_for(each.template.metadata.labels, each.pod.namespace, snapshot)
            and (not webhook.policy or _saw(webhook, each.pod))
        )
        return any(not _unknown_containers(each) for each in seen)

    return snapshot.memo("", webhook, find)


def _called_for(labels: Mapping[str, str], namespace: str, snapshot: Snapshot) -> list[_Webhook]:
    return [each for each in _in_namespace(namespace, snapshot) if selectors.matches(each.pods, labels)]


def _in_namespace(namespace: str, snapshot: Snapshot) -> list[_Webhook]:
    def find() -> list[_Webhook]:
        own = {"kubernetes.io/metadata.name": namespace, **snapshot.namespace_labels.get(namespace, {})}
        every = (*_unknown_webhooks(snapshot), *_policies(snapshot))
        return [each for each in every if selectors.matches(each.namespaces, own)]

    return snapshot.memo(namespace, _Webhook, find)


def _unknown_webhooks(snapshot: Snapshot) -> Iterator[_Webhook]:
    known = (*_HARMLESS, *(each.word for each in INJECTORS))
    for configuration in snapshot.in_namespace(kinds.WEBHOOKS, ""):
        for webhook in configuration.webhooks:
            names = f"{configuration.name} {webhook.name}"
            if webhook.sees_new_pods and not any(word in names for word in known):
                namespaces = selectors.from_label_selector(webhook.namespace_selector)
                pods = selectors.from_label_selector(webhook.object_selector)
                since = configuration.metadata.creation_timestamp
                yield _Webhook(webhook.name, namespaces, pods, _is_selective(names, namespaces + pods), since)


def _policies(snapshot: Snapshot) -> Iterator[_Webhook]:
    """Yield a policy for each binding that can change or refuse a pod or its workload."""
    for kind, bindings in (
        (kinds.MUTATING_POLICY, kinds.MUTATING_BINDING),
        (kinds.VALIDATING_POLICY, kinds.VALIDATING_BINDING),
    ):
        for binding in snapshot.in_namespace(bindings, ""):
            policy = snapshot.get(kind, "", binding.spec.policy_name)
            if not policy or (
                kind is kinds.VALIDATING_POLICY and "Deny" not in binding.spec.validation_actions
            ):
                continue
            wide, narrow = policy.spec.match_constraints, binding.spec.match_resources
            if not (sees := _matched_kinds(wide) & _matched_kinds(narrow if narrow.resource_rules else wide)):
                continue
            read = selectors.from_label_selector
            namespaces = read(wide.namespace_selector) + read(narrow.namespace_selector)
            pods = read(wide.object_selector) + read(narrow.object_selector)
            is_selective = _is_selective(policy.name, namespaces + pods)
            # One that is only a manifest has seen no pod yet.
            since = max(oldest_first(each)[0] for each in (policy, binding))
            yield _Webhook(policy.name, namespaces, pods, is_selective, since, kind.name, frozenset(sees))


def _is_selective(name: str, selector: Selector) -> bool:
    is_opted_into = any(each.operator in ("In", "Exists") for each in selector)
    return is_opted_into or any(word in name for word in _OF_INJECTORS)


def _matched_kinds(match: MatchResources) -> set[str]:
    return {
        kind.name
        for kind in (kinds.POD, *kinds.WORKLOADS)
        for rule in match.resource_rules
        if {kind.group, "*"} & {*rule.api_groups}
        and {kind.plural, "*", "*/*"} & {*rule.resources}
        and {"CREATE", "*"} & {*rule.operations}
    }


def _saw(webhook: _Webhook, pod: Pod) -> bool:
    created = pod.metadata.creation_timestamp
    return not (webhook.since and created and created < webhook.since)


def _unshown(webhook: _Webhook) -> Unchecked:
    if webhook.policy:
        words = f"what the {webhook.policy} {webhook.name} does to it, which no running pod shows"
    else:
        words = f"what the webhook {webhook.name} adds, which no running pod shows"
    return Unchecked(Topic.WEBHOOK, (webhook.policy, webhook.name), words)


def _switches(template: Template) -> frozenset[tuple[str, str]]:
    """Pick the labels and annotations that look like an unknown injector's."""
    switches = injector_switches(template)
    return frozenset(each for each in switches if not any(known.word in each[0] for known in INJECTORS))


def _containers_of(injector: Injector, spec: PodSpec) -> list[tuple[Container, bool]]:
    return [entry for entry in spec.listed_containers if entry[0].name.startswith(injector.containers)]


def _unknown_containers(witness: Witness) -> list[tuple[Container, bool]]:
    known = tuple(name for each in INJECTORS for name in each.containers)
    return [entry for entry in witness.added_containers if not entry[0].name.startswith(known)]


def _with_containers(spec: PodSpec, added: Added) -> PodSpec:
    own = {each.name for each, _ in spec.listed_containers}
    new = [entry for entry in added if entry[0].name not in own]
    return replace(
        spec,
        containers=(*spec.containers, *(each for each, is_init in new if not is_init)),
        init_containers=(*(each for each, is_init in new if is_init), *spec.init_containers),
    )
