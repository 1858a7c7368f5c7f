"""Advises on the size of a workload's buffer, from the history that a user may see."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from capacity.access.visibility import Viewer, visible
from capacity.domain.history.advice import Advice, Chunk, advise
from capacity.domain.history.arrivals import ArrivalTime, Basis, usual_arrival
from capacity.domain.history.bursts import Stretch, stretches_of
from capacity.history.arrivals import latest_arrivals
from capacity.history.observations import Span, observations
from capacity.history.samples import downsampled_until, periods, read_series, shortened
from capacity.models import Buffer, ReplicaSample, Workload

LOOKS_BACK = timedelta(days=30)
MOST_SAMPLES = 20_000


class WorkloadAdvice(NamedTuple):
    workload: Workload
    advice: Advice
    since: datetime
    arrival: ArrivalTime | None  # The one that the advice rests on.
    observed_arrival: ArrivalTime | None
    buffers: list[Buffer]
    today: int  # Their chunks together.


def has_bursts(workload: Workload) -> bool:
    """Whether its replicas are recorded."""
    return workload.replicas is not None and workload.kind != "Job"


def advise_on(user: Viewer, workload: Workload, share: int, arrival_seconds: int | None) -> WorkloadAdvice:
    place = {"cluster": workload.cluster, "namespace": workload.namespace, "workload": workload.workload}
    buffers = [*visible(user, Buffer).filter(**place).order_by("name")]
    today = sum(each.replicas or 0 for each in buffers)
    observed = usual_arrival(latest_arrivals(user, workload.cluster))
    arrival = ArrivalTime(arrival_seconds, Basis.GIVEN) if arrival_seconds else observed
    since, stretches = _history(user, workload, place)
    chunk = Chunk(workload.pod_cpu, workload.pod_memory)
    advice = advise(stretches, arrival.seconds if arrival else None, share, today, chunk)
    return WorkloadAdvice(workload, advice, since, arrival, observed, buffers, today)


def _history(user: Viewer, workload: Workload, place: dict[str, object]) -> tuple[datetime, list[Stretch]]:
    """Only in full detail: downsampling joins a slow climb into one step, which would ask for too much."""
    now, cluster = timezone.now(), workload.cluster
    start = max(filter(None, (now - LOOKS_BACK, downsampled_until([cluster]))))
    samples = visible(user, ReplicaSample).filter(**place)
    window, observed = observations(user, [cluster], shortened(Span(start, now), samples, MOST_SAMPLES))
    series = read_series(samples, [Workload.objects.filter(pk=workload.pk)], "workload", ["replicas"], window)
    replicas = series.get((cluster.pk, workload.namespace, workload.workload), [])
    return window.start, [*stretches_of(replicas, periods(observed[cluster.pk]))]
