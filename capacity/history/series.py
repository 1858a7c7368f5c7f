"""History as figures over spans of time, cut to the spans in which a cluster was observed."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise, zip_longest
from typing import NamedTuple

from django.db.models import QuerySet, Sum

from capacity.access.visibility import Viewer, is_limited_to_namespaces, visible
from capacity.history.observations import Span, gaps_in, observations
from capacity.models import Buffer, BufferSample, Cluster, Totals
from capacity.models.mirror import RESULTS_STALE_AFTER

MAX_SLOTS = 750
MAX_SAMPLES = 2000

Figures = Mapping[str, int]
Step = tuple[datetime, Figures]  # It holds until the next.
StepsByCluster = dict[int, dict[datetime, Figures]]


class Segment(NamedTuple):
    start: datetime
    end: datetime
    figures: Figures


@dataclass(frozen=True)
class Series:
    window: Span
    segments: list[Segment]
    gaps: list[Span]  # Where at least one of the clusters was not observed.
    truncated: bool = False  # The window is shorter than asked for, to hold at most MAX_SAMPLES.


def totals_series(user: Viewer, clusters: Sequence[Cluster], namespace: str, window: Span) -> Series:
    """The buffers of the clusters summed, in one namespace or in all."""
    window, observed = observations(user, clusters, window)
    seconds = (window.end - window.start).total_seconds()
    coarsest = Totals.RESOLUTIONS[-1]
    resolution = next((each for each in Totals.RESOLUTIONS if seconds / each <= MAX_SLOTS), coarsest)
    slot = timedelta(seconds=resolution)
    rows = visible(user, Totals).filter(
        cluster__in=clusters, resolution=resolution, at__range=(window.start - slot, window.end)
    )
    if is_limited_to_namespaces(user):
        steps = _summed_namespaces(rows.filter(namespace=namespace) if namespace else rows, slot)
    else:
        steps = _one_namespace(rows, namespace or Totals.WHOLE_CLUSTER)
    parts = [
        part for cluster, spans in observed.items() for part in cut(sorted(steps[cluster].items()), spans)
    ]
    return Series(window, _summed(parts), gaps_in(window, observed.values()))


def _one_namespace(rows: QuerySet[Totals], namespace: str) -> StepsByCluster:
    steps: StepsByCluster = defaultdict(dict)
    rows = rows.filter(namespace__in={namespace, Totals.WHOLE_CLUSTER})
    for cluster, row_namespace, at, *counts in rows.values_list(
        "cluster", "namespace", "at", *Totals.FIGURES
    ):
        if row_namespace == namespace:
            steps[cluster][at] = dict(zip(Totals.FIGURES, counts, strict=True))
        else:  # A slot that has only the cluster's row is one in which the namespace had no buffers.
            steps[cluster].setdefault(at, {})
    return steps


def _summed_namespaces(rows: QuerySet[Totals], slot: timedelta) -> StepsByCluster:
    steps: StepsByCluster = defaultdict(dict)
    sums = rows.exclude(namespace=Totals.WHOLE_CLUSTER).values_list("cluster", "at")
    for cluster, at, *counts in sums.annotate(*(Sum(each) for each in Totals.FIGURES)).order_by("at"):
        steps[cluster][at] = dict(zip(Totals.FIGURES, map(int, counts), strict=True))
    # Without the cluster's row, only a long silence shows that the last buffer has gone.
    silence = slot + RESULTS_STALE_AFTER
    for by_time in steps.values():
        for at, following in zip_longest([*by_time], [*by_time][1:]):
            if following is None or following - at > silence:
                by_time[at + silence] = {}
    return steps


def buffer_series(user: Viewer, buffer: Buffer, window: Span) -> Series:
    samples = visible(user, BufferSample).filter(
        cluster=buffer.cluster, namespace=buffer.namespace, name=buffer.name
    )
    samples = samples.order_by("-at", "-pk")
    found = [*samples.filter(at__range=window)[:MAX_SAMPLES]]
    if truncated := len(found) == MAX_SAMPLES:
        window = Span(found[-1].at, window.end)
    else:
        found += samples.filter(at__lt=window.start)[:1]
    window, observed = observations(user, [buffer.cluster], window)
    steps = [(sample.at, _sample_figures(sample)) for sample in reversed(found)]
    segments = _summed(cut(steps, observed[buffer.cluster_id]))
    return Series(window, segments, gaps_in(window, observed.values()), truncated)


def _sample_figures(sample: BufferSample) -> Figures:
    wanted, placed = sample.replicas or 0, sample.ready_replicas
    figures = {sample.state: 1, "wanted": wanted, "placeholders": sample.placeholders}
    return figures | ({"fit_unknown": wanted} if placed is None else {"placed": placed})


def cut(steps: Sequence[Step], spans: Iterable[Span]) -> list[Segment]:
    times = [at for at, _ in steps]
    segments = []
    for span in spans:
        for index in range(max(bisect_right(times, span.start) - 1, 0), bisect_right(times, span.end)):
            start = max(times[index], span.start)
            end = min(times[index + 1], span.end) if index + 1 < len(times) else span.end
            if start < end:
                segments.append(Segment(start, end, steps[index][1]))
    return segments


def _summed(parts: Iterable[Segment]) -> list[Segment]:
    """Segments that do not overlap, with equal neighbours joined."""
    changes: dict[datetime, Counter[str]] = defaultdict(Counter)
    for part in parts:
        figures = {**part.figures, "clusters": 1}
        changes[part.start].update(figures)
        changes[part.end].subtract(figures)
    running: Counter[str] = Counter()
    segments: list[Segment] = []
    for start, end in pairwise(sorted(changes)):
        running.update(changes[start])
        if segments and segments[-1].end == start and segments[-1].figures == running:
            segments[-1] = segments[-1]._replace(end=end)
        elif running["clusters"]:
            segments.append(Segment(start, end, +running))
    return segments
