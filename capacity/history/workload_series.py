"""A workload's replicas and proposals, and the timeline's events, as series."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from django.db.models import QuerySet

from capacity.access.visibility import Viewer, visible
from capacity.history.observations import Span, gaps_in, observations, spans_of
from capacity.history.series import MAX_SAMPLES, Segment, Series, cut
from capacity.models import Cluster, Event, ImportedReplicas, ImportedSpan, ProposalSample, ReplicaSample

MAX_EVENTS = 10_000
_BARS = 60


def replica_series(
    user: Viewer, cluster: Cluster, namespace: str, workload: str, hpa: str, window: Span
) -> Series:
    """A figure is absent while it is not known. Without `hpa`, the proposals are of any HPA that it had."""
    place = {"cluster": cluster, "namespace": namespace, "workload": workload}
    proposals = visible(user, ProposalSample).filter(**place, **({"name": hpa} if hpa else {}))
    sources = (
        _samples(visible(user, ReplicaSample).filter(**place), window, "replicas"),
        _samples(proposals, window, "label_selector", "owner_reference"),
    )
    start = max([window.start, *(each[0]["at"] for each in sources if len(each) >= MAX_SAMPLES)])
    truncated = start > window.start
    window, observed = observations(user, [cluster], asked := Span(start, window.end))
    steps = []
    latest: dict[str, Any] = {}
    for sample in sorted(chain(*sources), key=lambda each: each["at"]):
        latest |= sample
        steps.append((latest.pop("at"), {name: each for name, each in latest.items() if each is not None}))
    imported = spans_of(visible(user, ImportedSpan), [cluster], asked)[cluster.pk]
    known = _samples(visible(user, ImportedReplicas).filter(**place), asked, "replicas")
    earlier = cut(
        [(each.pop("at"), each if each["replicas"] is not None else {}) for each in known], imported
    )
    window = Span(min([window.start, *(each.start for each in earlier[:1])]), window.end)
    segments = sorted([*earlier, *cut(steps, observed[cluster.pk])], key=lambda each: each.start)
    return Series(window, segments, gaps_in(window, [sorted(imported + observed[cluster.pk])]), truncated)


def _samples(rows: QuerySet[Any], window: Span, *fields: str) -> list[dict[str, Any]]:
    """Oldest first, from the one that holds when the window opens."""
    newest = rows.order_by("-at", "-pk").values("at", *fields)
    return [*newest.filter(at__range=window)[:MAX_SAMPLES], *newest.filter(at__lt=window.start)[:1]][
        :MAX_SAMPLES
    ][::-1]


def event_series(user: Viewer, clusters: Sequence[Cluster], events: QuerySet[Event], window: Span) -> Series:
    """Events counted by category."""
    found = [*events.filter(at__range=window).order_by("-at").values_list("at", "category")[:MAX_EVENTS]]
    if truncated := len(found) == MAX_EVENTS:
        window = Span(found[-1][0], window.end)
    window, observed = observations(user, clusters, window)
    step = max(round((window.end - window.start).total_seconds() / _BARS), 1)
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for at, category in found:
        counts[int(at.timestamp()) // step * step][category] += 1
    segments = [
        Segment(datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(start + step, UTC), counts[start])
        for start in sorted(counts)
    ]
    return Series(window, segments, gaps_in(window, observed.values()), truncated)
