"""Fills the time that is neither observed nor imported, a day to a transaction. So it can be run again."""

from collections import Counter
from collections.abc import Callable, Iterator

from django.db import transaction

from capacity.domain.history.bursts import Period
from capacity.domain.history.slots import DAY
from capacity.domain.waits.starts import Start
from capacity.errors import HeadroomError
from capacity.history.observations import Span, gaps_in, spans_of
from capacity.history.samples import periods
from capacity.history.waits import add_to_totals, moment
from capacity.importing.prometheus import STEP
from capacity.importing.series import KubeStateMetrics
from capacity.models import Cluster, ImportedReplicas, ImportedSpan, NodeArrival, Observation
from capacity.waits.recording import progress_of

_DAYS_BETWEEN_OPENINGS = 30  # So that pruning the oldest days loses no later size.


def import_history(
    source: KubeStateMetrics, cluster: Cluster, window: Span, advance: Callable[[float], None]
) -> Counter[str]:
    """`advance` is told how many seconds of the window are done."""
    counts, measured_since = Counter[str](), progress_of(cluster, window.end).measured_since.timestamp()
    previous_end = 0.0
    for index, (start, end) in enumerate(_days_to_fill(cluster, window)):
        for first, last in source.scraped(start, end):
            with_all = first != previous_end or not index % _DAYS_BETWEEN_OPENINGS
            changes, previous_end = [*source.replicas(first, last, with_all)], last
            has_waits = first < measured_since and not source.lacks_for_waits
            starts, arrivals = source.starts(first, min(last, measured_since)) if has_waits else ([], [])
            with transaction.atomic():
                _claim(cluster, Span(moment(first), moment(last)))
                ImportedReplicas.objects.bulk_create(
                    (
                        ImportedReplicas(
                            cluster=cluster,
                            namespace=namespace,
                            workload=workload,
                            at=moment(at),
                            replicas=count,
                        )
                        for namespace, workload, at, count in changes
                    ),
                    batch_size=2000,
                )
                add_to_totals(cluster, starts, is_imported=True)
                NodeArrival.objects.bulk_create(
                    (NodeArrival(cluster=cluster, is_imported=True, **each._asdict()) for each in arrivals),
                    ignore_conflicts=True,
                )
            counts.update(seconds=int(last - first), sizes=len(changes), arrivals=len(arrivals))
            counts["starts"] += sum(isinstance(each, Start) for each in starts)
        advance(end - window.start.timestamp())
    return counts


def _days_to_fill(cluster: Cluster, window: Span) -> Iterator[Period]:
    known = [
        span
        for model in (Observation, ImportedSpan)
        for span in spans_of(model.objects.all(), [cluster], window)[cluster.pk]
    ]
    for start, end in periods(gaps_in(window, [sorted(known)])):
        start, end = -(-start // STEP) * STEP, end // STEP * STEP
        for first in range(int(start), int(end), DAY):
            yield first, min(first + DAY, end)


def _claim(cluster: Cluster, span: Span) -> None:
    Cluster.objects.select_for_update().get(pk=cluster.pk)
    if ImportedSpan.objects.filter(cluster=cluster, start__lt=span.end, end__gt=span.start).exists():
        raise HeadroomError("another import is under way for this cluster: wait for it to end")
    ImportedSpan.objects.create(cluster=cluster, start=span.start, end=span.end)
