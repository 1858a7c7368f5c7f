"""The metrics that an HPA reads, and what was read for them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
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
        source, known = metric.source, self.pods
        samples = {name: each for name in pods if name in known and (each := _sample(known[name], source))}
        return Reading(samples, self.pods_unavailable)


def metrics_of(hpa: HorizontalPodAutoscaler) -> tuple[MetricSpec, ...]:
    """List an HPA's metrics, with the API server's default."""
    target = MetricTarget(
        "Utilization", average_utilization=hpa.spec.target_cpu_utilization or _DEFAULT_UTILIZATION
    )
    return hpa.spec.metrics or (MetricSpec("Resource", resource=MetricSource("cpu", target=target)),)


def _sample(metrics: PodMetrics, source: MetricSource) -> MetricSample | None:
    """Sum a pod's usage. None unless every container that counts has reported the resource."""
    total = None
    for container in metrics.containers:
        if source.container in ("", container.name):
            if (used := container.usage.get(source.name)) is None:
                return None
            total = (total or 0) + used.milli
    return None if total is None else MetricSample(total, metrics.timestamp, _window(metrics.window[:40]))


@lru_cache(maxsize=256)  # Every pod's sample states its window.
def _window(text: str) -> timedelta:
    return timedelta(seconds=min(go_seconds(text) or 0, 10**6))
