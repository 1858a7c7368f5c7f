"""What the API server itself adds to a pod spec."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from operator import is_

import msgspec
from msgspec.structs import replace

from capacity.domain import names
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.taints import DOWN
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.cluster import LimitRangeItem, Namespace
from capacity.domain.objects.pods import Container, PodSpec, Requirements, Toleration
from capacity.domain.objects.quantity import millis, quantity_of
from capacity.domain.objects.requests import sum_containers

_DEFAULT_TOLERATIONS = tuple(
    Toleration(key, "Exists", effect="NoExecute", toleration_seconds=300) for key in DOWN
)


def with_defaults(spec: PodSpec, namespace: str, snapshot: Snapshot) -> PodSpec:
    spec = with_field_defaults(spec)
    spec = _with_limit_range_defaults(spec, limit_range_items(snapshot, namespace))
    spec = _with_namespace_rules(spec, snapshot.get(kinds.NAMESPACE, "", namespace))
    spec = _with_default_tolerations(spec)
    spec = _with_priority(spec, snapshot)
    return _with_runtime_class(spec, snapshot)


def limit_range_items(snapshot: Snapshot, namespace: str) -> list[LimitRangeItem]:
    return [item for each in snapshot.in_namespace(kinds.LIMIT_RANGE, namespace) for item in each.spec.limits]


def with_field_defaults(spec: PodSpec) -> PodSpec:
    """Add the defaults that need no other object. They come before admission."""

    def defaulted(container: Container) -> Container:
        limits = container.resources.limits
        ports = container.ports
        if not spec.host_network and limits.keys() <= container.resources.requests.keys():
            return container
        if spec.host_network:
            ports = tuple(replace(port, host_port=port.host_port or port.container_port) for port in ports)
        requests = limits | container.resources.requests
        return replace(container, resources=Requirements(requests, limits), ports=ports)

    spec = map_containers(spec, defaulted)
    if not (spec.resources and spec.resources.limits):
        return spec
    # A missing pod-level request is the containers' sum where they have one, and only then the limit.
    summed = sum_containers(spec, lambda container: millis(container.resources.requests))
    from_containers = {name: quantity_of(name, summed[name]) for name in ("cpu", "memory") if name in summed}
    requests = spec.resources.limits | from_containers | spec.resources.requests
    return replace(spec, resources=Requirements(requests, spec.resources.limits))


def map_containers(spec: PodSpec, change: Callable[[Container], Container]) -> PodSpec:
    """Give the very same spec if no container changes, as most do not."""
    containers, inits = tuple(map(change, spec.containers)), tuple(map(change, spec.init_containers))
    if all(map(is_, containers + inits, spec.containers + spec.init_containers)):
        return spec
    return replace(spec, containers=containers, init_containers=inits)


def _with_limit_range_defaults(spec: PodSpec, items: Iterable[LimitRangeItem]) -> PodSpec:
    defaults = Requirements()
    for item in items:
        if item.type == "Container":
            # A LimitRange is itself defaulted in this way when it is stored.
            limits = item.max | item.default
            requests = item.min | limits | item.default_request
            defaults = Requirements(requests | defaults.requests, limits | defaults.limits)

    def defaulted(container: Container) -> Container:
        own = container.resources
        return replace(
            container, resources=Requirements(defaults.requests | own.requests, defaults.limits | own.limits)
        )

    return map_containers(spec, defaulted) if defaults.requests or defaults.limits else spec


def node_selectors_of(namespace: Namespace | None) -> Iterator[tuple[str, str]]:
    """Yield the labels that PodNodeSelector, or OpenShift for a project, asks of every pod's node."""
    annotations = namespace.metadata.annotations if namespace else {}
    for key in names.NODE_SELECTOR_ANNOTATIONS:
        for pair in filter(str.strip, annotations.get(key, "").split(",")):
            label, _, value = pair.partition("=")
            yield label.strip(), value.strip()


def with_tolerations(spec: PodSpec, more: Iterable[Toleration]) -> PodSpec:
    added = tuple(each for each in more if each not in spec.tolerations)
    return replace(spec, tolerations=spec.tolerations + added) if added else spec


def with_node_selector(spec: PodSpec, more: Mapping[str, str]) -> PodSpec:
    """Add to a pod's node selector. Its own value stays where the two conflict, which is a refusal."""
    return replace(spec, node_selector={**more, **(spec.node_selector or {})} or None)


def _with_namespace_rules(spec: PodSpec, namespace: Namespace | None) -> PodSpec:
    if namespace is None or not namespace.metadata.annotations:
        return spec
    spec = with_tolerations(spec, tolerations_in(namespace, names.TOLERATIONS_ANNOTATION))
    return with_node_selector(spec, dict(node_selectors_of(namespace)))


def tolerations_in(namespace: Namespace | None, annotation: str) -> tuple[Toleration, ...]:
    with suppress(msgspec.DecodeError, RecursionError):
        if namespace and (text := namespace.metadata.annotations.get(annotation)):
            return codec.decode(text, tuple[Toleration, ...])
    return ()


def _with_default_tolerations(spec: PodSpec) -> PodSpec:
    tolerated = {each.key for each in spec.tolerations if each.effect in ("NoExecute", "")}
    missing = () if "" in tolerated else [each for each in _DEFAULT_TOLERATIONS if each.key not in tolerated]
    return with_tolerations(spec, missing)


def _with_priority(spec: PodSpec, snapshot: Snapshot) -> PodSpec:
    if spec.priority_class_name:
        chosen = snapshot.get(kinds.PRIORITY_CLASS, "", spec.priority_class_name)
    else:
        defaults = (each for each in snapshot.all(kinds.PRIORITY_CLASS) if each.global_default)
        chosen = min(defaults, key=lambda each: (each.value, each.name), default=None)
    if chosen is None:
        return spec
    return replace(
        spec,
        priority_class_name=chosen.name,
        priority=chosen.value,
        preemption_policy=spec.preemption_policy or chosen.preemption_policy,
    )


def _with_runtime_class(spec: PodSpec, snapshot: Snapshot) -> PodSpec:
    runtime = snapshot.get(kinds.RUNTIME_CLASS, "", spec.runtime_class_name)
    if runtime is None:
        return spec
    spec = with_tolerations(spec, runtime.scheduling.tolerations)
    spec = with_node_selector(spec, runtime.scheduling.node_selector)
    return replace(spec, overhead=spec.overhead or runtime.overhead.pod_fixed or None)
