"""Why the API server would refuse a pod. Room for such a pod is of no use."""

from collections.abc import Iterator

from capacity.domain import quotas
from capacity.domain.defaulting import limit_range_items
from capacity.domain.objects import kinds
from capacity.domain.objects.cluster import LimitRangeItem
from capacity.domain.objects.kinds import KindState
from capacity.domain.objects.pods import PodSpec
from capacity.domain.quantity import millis
from capacity.domain.requests import Amounts, spec_limits, spec_requests
from capacity.domain.snapshot import Snapshot


def pod_refusals(spec: PodSpec, namespace: str, snapshot: Snapshot) -> list[str]:
    """`spec` has its defaults already."""
    found = [
        *_by_limit_ranges(spec, limit_range_items(snapshot, namespace)),
        *_by_quotas(spec, namespace, snapshot),
    ]
    name = spec.priority_class_name
    # Files often leave the class out, so only a cluster's own list proves it missing.
    is_listed = snapshot.kind_states.get(kinds.PRIORITY_CLASS.name) == KindState.SYNCED
    if name and is_listed and not snapshot.get(kinds.PRIORITY_CLASS, "", name):
        found.append(f"PriorityClass {name} is not found")
    return list(dict.fromkeys(found))


def outside_range(item: LimitRangeItem, requests: Amounts, limits: Amounts) -> Iterator[tuple[str, str]]:
    """Each resource that breaks a rule, with what the rule allows."""
    for resource, least in item.min.items():
        if requests.get(resource, 0) < least.milli:
            yield resource, f"at least {least} {resource}"
    for resource, most in item.max.items():
        if max(requests.get(resource, 0), limits.get(resource, 0)) > most.milli:
            yield resource, f"at most {most} {resource}"
    for resource, ratio in item.max_limit_request_ratio.items():
        if limits.get(resource, 0) * 1000 > ratio.milli * requests.get(resource, 0):
            yield resource, f"a {resource} limit of at most {ratio} times the request"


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


def _by_quotas(spec: PodSpec, namespace: str, snapshot: Snapshot) -> Iterator[str]:
    """A quota on CPU or memory wants that figure from every container."""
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
