"""What the API server would make of a pod spec, worked out locally so that no dry run is needed."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from capacity.domain.objects import kinds
from capacity.domain.objects.cluster import LimitRangeItem
from capacity.domain.objects.pods import Container, PodSpec, Requirements, Toleration
from capacity.domain.quantity import millis, quantity_of
from capacity.domain.requests import sum_containers
from capacity.domain.snapshot import Snapshot

_DEFAULT_TOLERATIONS = tuple(
    Toleration(f"node.kubernetes.io/{state}", "Exists", effect="NoExecute", toleration_seconds=300)
    for state in ("not-ready", "unreachable")
)


def as_admitted(spec: PodSpec, namespace: str, snapshot: Snapshot) -> PodSpec:
    spec = with_field_defaults(spec)
    spec = _with_limit_range_defaults(spec, limit_range_items(snapshot, namespace))
    spec = _with_default_tolerations(spec)
    spec = _with_priority(spec, snapshot)
    return _with_runtime_class(spec, snapshot)


def limit_range_items(snapshot: Snapshot, namespace: str) -> list[LimitRangeItem]:
    return [item for each in snapshot.in_namespace(kinds.LIMIT_RANGE, namespace) for item in each.spec.limits]


def with_field_defaults(spec: PodSpec) -> PodSpec:
    """The defaults that need no other object. They come before admission."""

    def defaulted(container: Container) -> Container:
        limits = container.resources.limits
        ports = container.ports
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
    return replace(
        spec,
        containers=tuple(map(change, spec.containers)),
        init_containers=tuple(map(change, spec.init_containers)),
    )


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

    return map_containers(spec, defaulted)


def _with_default_tolerations(spec: PodSpec) -> PodSpec:
    missing = tuple(
        default
        for default in _DEFAULT_TOLERATIONS
        if not any(
            own.key in (default.key, "") and own.effect in ("NoExecute", "") for own in spec.tolerations
        )
    )
    return replace(spec, tolerations=spec.tolerations + missing)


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
    added = tuple(each for each in runtime.scheduling.tolerations if each not in spec.tolerations)
    return replace(
        spec,
        overhead=spec.overhead or runtime.overhead.pod_fixed or None,
        node_selector=(runtime.scheduling.node_selector | (spec.node_selector or {})) or None,
        tolerations=spec.tolerations + added,
    )
