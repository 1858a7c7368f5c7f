"""The HPA controller's replica calculation for one metric.

It uses floats in the controller's order, since the rounding shows: 28/50 * 25 comes to 15.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from math import ceil
from operator import attrgetter
from typing import NamedTuple

from capacity.domain.hpas.readings import MetricSample, Reading
from capacity.domain.objects.hpas import Behavior, MetricSource, MetricSpec
from capacity.domain.objects.meta import find_condition
from capacity.domain.objects.pods import Pod, PodSpec
from capacity.domain.objects.quantity import format_milli
from capacity.domain.objects.requests import spec_requests

_TOLERANCE = 0.1
_CPU_INITIALIZATION = timedelta(seconds=300)
_READINESS_DELAY = timedelta(seconds=30)
_MOST_REPLICAS = 2**31 - 1
_SIZED_PARTS = attrgetter("spec.containers", "spec.init_containers", "spec.resources")


class MetricError(Exception):
    """Why the controller gets no proposal from this metric."""


class Proposal(NamedTuple):
    replicas: int | None = None
    value: str = ""  # The metric as the HPA's status would show it.
    error: str = ""


@dataclass(frozen=True)
class Situation:
    replicas: int  # The target's spec.
    status_replicas: int
    behavior: Behavior
    now: datetime

    def tolerates(self, ratio: float) -> bool:
        down, up = (
            rules.tolerance.milli / 1000 if rules.tolerance else _TOLERANCE
            for rules in (self.behavior.scale_down, self.behavior.scale_up)
        )
        return 1.0 - down <= ratio <= 1.0 + up


def propose(metric: MetricSpec, pods: Sequence[Pod], reading: Reading, at: Situation) -> Proposal:
    if reading.unavailable or reading.error:
        return Proposal(error=reading.error)
    try:
        if metric.type in ("Object", "External"):
            proposal = _from_total(metric.source, pods, reading.samples, at)
        elif metric.is_of_resource or metric.type == "Pods":
            proposal = _from_pods(metric, pods, reading.samples, at)
        else:
            raise MetricError(f"the metric type {metric.type!r} is unknown")
    except MetricError as error:
        return Proposal(error=str(error))
    return proposal._replace(replicas=max(0, min(proposal.replicas or 0, _MOST_REPLICAS)))


def containers_without_request(spec: PodSpec, source: MetricSource) -> list[str]:
    """Name the containers that lack the request. One is enough to fail a Utilization metric."""
    if spec.resources and spec.resources.requests and not source.container:
        return [] if source.name in spec_requests(spec) else [each.name for each in spec.containers]
    counted = (each for each in spec.running_containers if source.container in ("", each.name))
    return [each.name for each in counted if source.name not in each.resources.requests]


def lacks_container(specs: Sequence[PodSpec], source: MetricSource) -> bool:
    """Say whether a ContainerResource metric names a container that none of these runs."""
    running = (each.name for spec in specs for each in spec.running_containers)
    return bool(source.container and specs) and source.container not in running


def request_of(pod: Pod, source: MetricSource) -> int:
    spec = pod.spec
    if lacking := containers_without_request(spec, source):
        raise MetricError(f"missing request for {source.name} in container {lacking[0]} of Pod {pod.name}")
    if spec.resources and spec.resources.requests and not source.container:
        return spec_requests(spec).get(source.name, 0)
    counted = (each for each in spec.running_containers if source.container in ("", each.name))
    return sum(each.resources.requests[source.name].milli for each in counted)


def _from_pods(
    metric: MetricSpec, pods: Sequence[Pod], samples: Mapping[str, MetricSample], at: Situation
) -> Proposal:
    source = metric.source
    usage, unready, missing = _classify(pods, samples, metric.is_of_resource and source.name == "cpu", at.now)
    if not usage:
        raise MetricError("no ready pod has this metric" if pods else "no pod is selected")
    level, target, assumed, show = _measure(source, pods)

    first = level(usage)
    ratio, value = first / target, show(first)
    rises_with_unready = bool(unready) and ratio > 1.0
    if not (missing or rises_with_unready):
        return Proposal(at.replicas if at.tolerates(ratio) else ceil(ratio * len(usage)), value)

    # Pods without a figure are assumed to argue against the change.
    if ratio < 1.0:
        usage |= {name: assumed(name) for name in missing}
    elif ratio > 1.0:
        usage |= dict.fromkeys(missing + unready, 0)
    adjusted = level(usage) / target
    replicas = ceil(adjusted * len(usage))
    has_crossed = ratio < 1.0 < adjusted or adjusted < 1.0 < ratio
    is_contrary = (adjusted < 1.0 and replicas > at.replicas) or (adjusted > 1.0 and replicas < at.replicas)
    return Proposal(at.replicas if at.tolerates(adjusted) or has_crossed or is_contrary else replicas, value)


class _Measure(NamedTuple):
    level: Callable[[Mapping[str, int]], int]
    target: int
    assumed: Callable[[str], int]  # The usage of a pod without a sample, on the way down.
    show: Callable[[int], str]


def _measure(source: MetricSource, pods: Sequence[Pod]) -> _Measure:
    if average := source.target.average_value:
        return _Measure(
            lambda usage: sum(usage.values()) // len(usage),
            _positive(average.milli),
            lambda _: average.milli,
            lambda level: format_milli(source.name, level),
        )
    target = _positive(source.target.average_utilization)
    requests: dict[str, int] = {}
    for _, (first, *others) in groupby(pods, _SIZED_PARTS):  # Replicas mostly repeat the pod before them.
        requests |= dict.fromkeys(
            [each.metadata.name for each in (first, *others)], request_of(first, source)
        )

    def utilization(usage: Mapping[str, int]) -> int:
        if not (requested := sum(requests[name] for name in usage)):
            raise MetricError(f"the pods request no {source.name}")
        return sum(usage.values()) * 100 // requested

    return _Measure(utilization, target, lambda name: requests[name] * max(100, target) // 100, "{}%".format)


def _classify(
    pods: Sequence[Pod], samples: Mapping[str, MetricSample], is_cpu: bool, now: datetime
) -> tuple[dict[str, int], list[str], list[str]]:
    """Return the usage of the pods that count, then the unready pods and those without a sample."""
    usage, unready, missing = {}, [], []
    for pod in pods:
        if pod.metadata.deletion_timestamp or pod.status.phase == "Failed":
            continue
        sample = samples.get(pod.name)
        if pod.status.phase == "Pending" or (sample and is_cpu and _is_warming_up(pod, sample, now)):
            unready.append(pod.name)
        elif sample is None:
            missing.append(pod.name)
        else:
            usage[pod.name] = sample.milli
    return usage, unready, missing


def _is_warming_up(pod: Pod, sample: MetricSample, now: datetime) -> bool:
    ready, started = find_condition(pod.status.conditions, "Ready"), pod.status.start_time
    if ready is None or started is None:
        return True
    changed = ready.last_transition_time
    if now - started < _CPU_INITIALIZATION:
        return ready.status == "False" or bool(changed and (sample.at or now) - changed < sample.window)
    return ready.status == "False" and (changed is None or changed - started < _READINESS_DELAY)


def _from_total(
    source: MetricSource, pods: Sequence[Pod], samples: Mapping[str, MetricSample], at: Situation
) -> Proposal:
    if not samples:
        raise MetricError("the metrics API returned no value")
    total = sum(sample.milli for sample in samples.values())
    value = format_milli("", total)
    if average := source.target.average_value:
        target = _positive(average.milli)
        is_steady = at.status_replicas and at.tolerates(total / (float(target) * at.status_replicas))
        return Proposal(at.status_replicas if is_steady else ceil(total / target), value)
    ratio = total / _positive(source.target.value.milli if source.target.value else None)
    if not at.replicas:
        return Proposal(ceil(ratio), value)
    if at.tolerates(ratio):
        return Proposal(at.replicas, value)
    if not pods:
        raise MetricError("no pod is selected")
    conditions = (
        find_condition(pod.status.conditions, "Ready") for pod in pods if pod.status.phase == "Running"
    )
    return Proposal(ceil(ratio * sum(bool(each and each.status == "True") for each in conditions)), value)


def _positive(target: int | None) -> int:
    if not target or target < 0:
        raise MetricError("the metric has no positive target")
    return target
