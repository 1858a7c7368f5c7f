"""Why the API server would refuse a pod. Room for such a pod is of no use."""

from collections.abc import Iterable, Iterator
from itertools import product

from capacity.domain import names
from capacity.domain.admission import quotas
from capacity.domain.admission.defaults import limit_range_items, node_selectors_of, tolerations_in
from capacity.domain.causes import Cause, CauseCode, Remedy
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.demand import NewClaim
from capacity.domain.objects import kinds
from capacity.domain.objects.cluster import LimitRangeItem, Namespace
from capacity.domain.objects.kinds import KindState
from capacity.domain.objects.pods import PodSpec, Toleration
from capacity.domain.objects.quantity import millis
from capacity.domain.objects.requests import Amounts, spec_limits, spec_requests


def pod_refusal(
    spec: PodSpec, namespace: str, snapshot: Snapshot, claims: Iterable[NewClaim] = ()
) -> Cause | None:
    """Find what refuses the pod. `spec` has its defaults, and `claims` are those to be made for it."""
    ranges, home = limit_range_items(snapshot, namespace), snapshot.get(kinds.NAMESPACE, "", namespace)
    broken = [
        *_by_limit_ranges(spec, ranges),
        *_by_claim_limits(claims, ranges),
        *_by_namespace(spec, home),
        *_by_validation(spec),
        *_by_quotas(spec, namespace, snapshot),
        *(_by_node_selectors(spec, namespace, snapshot) if spec.node_selector else ()),
    ]
    found = [Cause(CauseCode.REFUSED, Remedy.CHANGE_POD, detail=each) for each in dict.fromkeys(broken)]
    for kind, name in (
        (kinds.PRIORITY_CLASS, spec.priority_class_name),
        (kinds.RUNTIME_CLASS, spec.runtime_class_name),
    ):
        # Files often leave the class out, so only a cluster's own list proves it missing.
        if (
            name
            and snapshot.kind_states.get(kind.name) == KindState.SYNCED
            and not snapshot.get(kind, "", name)
        ):
            found.append(
                Cause(CauseCode.REFUSED, Remedy.CREATE_CLASS, detail=f"{kind.name} {name} is not found")
            )
    return found[0]._replace(also=tuple(found[1:])) if found else None


def outside_range(item: LimitRangeItem, requests: Amounts, limits: Amounts) -> Iterator[tuple[str, str]]:
    """Yield each resource that breaks a rule, with what the rule allows."""
    for resource, least in item.min.items():
        if requests.get(resource, 0) < least.milli:
            yield resource, f"at least {least} {resource}"
    for resource, most in item.max.items():
        if max(requests.get(resource, 0), limits.get(resource, 0)) > most.milli:
            yield resource, f"at most {most} {resource}"
    for resource, ratio in item.max_limit_request_ratio.items():
        if limits.get(resource, 0) * 1000 > ratio.milli * requests.get(resource, 0):
            yield resource, f"a {resource} limit of at most {ratio} times the request"


def _by_claim_limits(claims: Iterable[NewClaim], items: list[LimitRangeItem]) -> Iterator[str]:
    for claim, item in product(claims, items):
        if item.type == kinds.CLAIM.name:
            for _, rule in outside_range(item, {"storage": claim.size}, {}):
                yield f"a LimitRange allows a claim {rule}"


def _by_namespace(spec: PodSpec, namespace: Namespace | None) -> Iterator[str]:
    if namespace and namespace.metadata.deletion_timestamp:
        yield f"namespace {namespace.name} is being deleted"
    allowed = tolerations_in(namespace, names.ALLOWED_TOLERATIONS_ANNOTATION)
    for own in spec.tolerations if allowed else ():
        if not any(_covers(each, own) for each in allowed):
            yield f"its namespace's tolerationsWhitelist lacks its toleration for {own.key or 'every taint'}"


def _covers(allowed: Toleration, own: Toleration) -> bool:
    is_any_value = allowed.operator == "Exists"
    return (
        allowed.effect in ("", own.effect)
        and (allowed.key == own.key or (is_any_value and not allowed.key))
        and (is_any_value or (own.operator != "Exists" and allowed.value == own.value))
    )


def _by_validation(spec: PodSpec) -> Iterator[str]:
    """Find requests above their limits. A template passes, and its pod may get a lower default limit."""
    for container in spec.containers + spec.init_containers:
        for resource, limit in container.resources.limits.items():
            if (request := container.resources.requests.get(resource)) and request.milli > limit.milli:
                yield f"container {container.name} requests {request} {resource}, above its limit of {limit}"


def _by_node_selectors(spec: PodSpec, namespace: str, snapshot: Snapshot) -> Iterator[str]:
    demanded = {f"namespace {namespace}": [*node_selectors_of(snapshot.get(kinds.NAMESPACE, "", namespace))]}
    if runtime := snapshot.get(kinds.RUNTIME_CLASS, "", spec.runtime_class_name):
        demanded[f"RuntimeClass {runtime.name}"] = [*runtime.scheduling.node_selector.items()]
    for source, labels in demanded.items():
        for label, value in labels:
            if (own := (spec.node_selector or {}).get(label, value)) != value:
                yield f"its node selector {label}={own} conflicts with {label}={value} of {source}"


def _by_limit_ranges(spec: PodSpec, items: list[LimitRangeItem]) -> Iterator[str]:
    for item in items:
        resources = [each.resources for each in spec.containers + spec.init_containers]
        scopes = {
            "Container": [(millis(each.requests), millis(each.limits)) for each in resources],
            "Pod": [(spec_requests(spec), spec_limits(spec))],
        }
        for requests, limits in scopes.get(item.type, ()):
            for _, rule in outside_range(item, requests, limits):
                yield f"a LimitRange allows a {item.type.lower()} {rule}"
            for resource in sorted((item.max.keys() | item.max_limit_request_ratio.keys()) - limits.keys()):
                yield f"a LimitRange requires a {resource} limit of a {item.type.lower()}"


def _by_quotas(spec: PodSpec, namespace: str, snapshot: Snapshot) -> Iterator[str]:
    """Find the quotas on CPU or memory whose figure some container does not state."""
    if spec.resources:
        return
    for quota in quotas.applicable(snapshot.in_namespace(kinds.QUOTA, namespace), spec):
        for key in quotas.left_in(quota):
            field, _, resource = key.rpartition(".")
            if resource in ("cpu", "memory") and field in ("", "requests", "limits"):
                stated = (
                    getattr(each.resources, field or "requests")
                    for each in spec.containers + spec.init_containers
                )
                if not all(resource in each for each in stated):
                    yield f"ResourceQuota {quota.name} requires {key} of every container"
