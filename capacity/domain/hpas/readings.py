"""The metrics that an HPA reads, and what was read for them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from capacity.domain.objects.durations import go_seconds
from capacity.domain.objects.hpas import (
    HorizontalPodAutoscaler,
    MetricSource,
    MetricSpec,
    MetricTarget,
    PodMetrics,
)

_DEFAULT_UTILIZATION = 80


class MetricSample(NamedTuple):
    milli: int
    at: datetime | None = None
    window: timedelta = timedelta()


@dataclass(frozen=True)
class Reading:
    """One metric's samples: by pod name, or under any key for an Object or External metric."""

    samples: Mapping[str, MetricSample] = field(default_factory=dict)
    unavailable: str = ""  # Why Headroom could not ask. It says nothing about the HPA.
    error: str = ""  # The metrics API refused, as it would refuse the controller.


@dataclass
class Readings:
    """One namespace's."""

    pods: Mapping[str, PodMetrics] = field(default_factory=dict)
    pods_unavailable: str = ""
    others: Mapping[tuple[str, int], Reading] = field(default_factory=dict)  # By HPA name and metric index.

    def of(
        self, hpa: HorizontalPodAutoscaler, index: int, metric: MetricSpec, pods: Iterable[str]
    ) -> Reading:
        if not metric.is_of_resource:
            return self.others.get(
                (hpa.name, index), Reading(unavailable=f"{metric.type} metrics are read only from a cluster")
            )
        samples = {name: _sample(self.pods[name], metric.source) for name in pods if name in self.pods}
        return Reading({name: each for name, each in samples.items() if each}, self.pods_unavailable)


def metrics_of(hpa: HorizontalPodAutoscaler) -> tuple[MetricSpec, ...]:
    """List an HPA's metrics, with the API server's default."""
    target = MetricTarget(
        "Utilization", average_utilization=hpa.spec.target_cpu_utilization or _DEFAULT_UTILIZATION
    )
    return hpa.spec.metrics or (MetricSpec("Resource", resource=MetricSource("cpu", target=target)),)


def _sample(metrics: PodMetrics, source: MetricSource) -> MetricSample | None:
    """Sum a pod's usage. None unless every container that counts has reported the resource."""
    usage = [
        each.usage.get(source.name) for each in metrics.containers if source.container in ("", each.name)
    ]
    if not usage or None in usage:
        return None
    seconds = go_seconds(metrics.window[:40]) or 0
    return MetricSample(
        sum(each.milli for each in usage if each), metrics.timestamp, timedelta(seconds=min(seconds, 10**6))
    )
