"""What pods waited in a range, by workload: the one shape of the pages and the API."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from itertools import chain
from typing import Annotated, Any

from django.db.models import Max, Model, Q, QuerySet, Sum
from django.utils import timezone

from capacity.access.visibility import Viewer, visible
from capacity.domain.reports import Mark
from capacity.domain.slots import moment
from capacity.domain.waits.figures import percentile
from capacity.domain.waits.starts import Room
from capacity.history.observations import Span, observations
from capacity.history.series import Series, bars
from capacity.history.totals import in_slots, outwards, within
from capacity.models import Cluster, Pending, PodFamily, SlowStart, WaitTotal, Workload

BANDS = (1, 10, 60, 300)  # Seconds, for the chart.


@dataclass
class Waits:
    cluster: Cluster
    namespace: str
    workload: str
    pods: Annotated[int, "Created in the range, or still without a node at its start."] = 0
    pending: Annotated[int, "Without a node now."] = 0
    waited: Annotated[int, "Those that were unschedulable, unless held room served them within 2 s."] = 0
    wait_seconds: Annotated[int, "Of them all, with the pending ones so far."] = 0
    max_seconds: int | None = None
    cause: Annotated[str, "Why the oldest pending pod has no node."] = ""
    cause_code: Annotated[str, "A stable word for the cause."] = ""
    by_room: Annotated[Counter[str], f"Pods by {', '.join(Room)}."] = field(default_factory=Counter)
    has_page: Annotated[bool, Mark.UNLISTED] = False  # A bare pod has none, nor a workload that is gone.
    _by_seconds: Counter[int] = field(default_factory=Counter)
    _ready: int = 0
    _ready_seconds: int = 0

    def add(self, pods: int, waited: bool, seconds: int, seconds_in_range: float) -> None:
        """Count alike pods that the range's totals lack."""
        self.pods, self.waited = self.pods + pods, self.waited + pods * waited
        self.wait_seconds += pods * int(seconds_in_range)
        self.max_seconds = max(self.max_seconds or 0, seconds)
        self._by_seconds[seconds] += pods

    @property
    def p50_seconds(self) -> Annotated[int | None, "From creation to a node, or so far."]:
        return percentile(self._by_seconds, 0.5, self.max_seconds or 0)

    @property
    def p95_seconds(self) -> Annotated[int | None, "From creation to a node, or so far."]:
        return percentile(self._by_seconds, 0.95, self.max_seconds or 0)

    @property
    def mean_ready_seconds(self) -> Annotated[float | None, "From a node to Ready."]:
        return self._ready_seconds / self._ready if self._ready else None


@dataclass(frozen=True)
class WaitQuery:
    user: Viewer
    clusters: Sequence[Cluster]
    window: Span
    narrowed: Q = field(default_factory=Q)  # By namespace or workload.

    def rows(self, model: type[Model]) -> QuerySet[Any]:
        return visible(self.user, model).filter(self.narrowed, cluster__in=self.clusters)

    @cached_property
    def begun_earlier(self) -> list[SlowStart]:
        """List the waits that began before the range's first total, and ended within the range or later."""
        earlier = self.rows(SlowStart).filter(at__lt=moment(outwards(self.window)[0]))
        longest = timedelta(seconds=earlier.aggregate(most=Max("seconds", default=0))["most"])
        recent = earlier.filter(at__gt=self.window.start - longest)
        return [each for each in recent if each.at + timedelta(seconds=each.seconds) > self.window.start]

    def ranking(self) -> list[Waits]:
        """Rank workloads by their time spent waiting. Pass those that are shown to `describe`."""
        clusters, found = {each.pk: each for each in self.clusters}, dict[tuple[Any, ...], Waits]()
        totals = (
            self.rows(WaitTotal).filter(within(self.window)).values_list("cluster", "namespace", "workload")
        )
        for *key, pods, waited, seconds in totals.annotate(
            Sum("pods"), Sum("waited"), Sum("wait_seconds")
        ).order_by():
            found[*key] = Waits(clusters[key[0]], key[1], key[2], int(pods), 0, int(waited), int(seconds))

        def row_of(each: Pending | SlowStart) -> Waits:
            key = each.cluster_id, each.namespace, each.workload
            return found.setdefault(key, Waits(clusters[each.cluster_id], each.namespace, each.workload))

        start, end = (each.timestamp() for each in self.window)
        for slow in self.begun_earlier:
            row = row_of(slow)
            row.add(1, slow.waited, slow.seconds, min(slow.at.timestamp() + slow.seconds, end) - start)
            row.by_room[slow.room] += 1
        for each in self.rows(Pending).filter(since__lte=self.window.end):
            row = row_of(each)
            row.pending, row.cause, row.cause_code = each.pods, each.cause, each.cause_code
            seen = ((row.cluster.stale and row.cluster.synced_at) or timezone.now()).timestamp()
            for created, is_unschedulable, pods in each.created:
                if created <= end:
                    so_far, in_range = int(seen - created), min(seen, end) - max(created, start)
                    row.add(pods, is_unschedulable, max(so_far, 0), max(in_range, 0))
        return sorted(
            found.values(),
            key=lambda row: (-row.wait_seconds, -row.waited, row.namespace, row.workload, row.cluster.name),
        )

    def describe(self, shown: Sequence[Waits]) -> Sequence[Waits]:
        by_key = {(each.cluster.pk, each.namespace, each.workload): each for each in shown}
        among = {
            f"{name}__in": {"", *(getattr(each, name) for each in shown)}
            for name in ("namespace", "workload")
        }
        totals = self.rows(WaitTotal).filter(within(self.window), **among)
        groups = totals.values_list("cluster", "namespace", "workload", "room", "seconds").order_by()
        for *key, room, seconds, pods, longest, ready, ready_seconds in groups.annotate(
            Sum("pods"), Max("longest"), Sum("ready"), Sum("ready_seconds")
        ):
            if row := by_key.get(tuple(key)):
                row.by_room[room] += int(pods)
                row._ready += int(ready)
                row._ready_seconds += int(ready_seconds)
                row._by_seconds[seconds] += int(pods)
                row.max_seconds = max(row.max_seconds or 0, longest)
        lasting = self.rows(Workload).filter(**among).values_list("cluster", "namespace", "workload")
        families = self.rows(PodFamily).filter(**among, workload__endswith="-")
        for key in {*lasting, *families.values_list("cluster", "namespace", "workload")} & by_key.keys():
            by_key[key].has_page = True
        return shown

    def series(self) -> Series:
        """Count pods by the first of `BANDS` that holds their wait. Their own timestamps bridge any gap."""
        start, end = (each.timestamp() for each in self.window)
        age = timezone.now().timestamp() - start
        # A slot outlasts its time by one of its size, so a range of just that time still has them all.
        size = next(each for each in WaitTotal.KEPT if each in WaitTotal.sizes_kept(age - each))
        totals = self.rows(WaitTotal).filter(in_slots(size, start // size * size, end))
        ended = [*totals.values_list("at", "seconds").annotate(Sum("pods")).order_by()]
        # A wait that began before the first slot is drawn in it.
        earlier = (each for each in self.begun_earlier if each.at < moment(start // size * size))
        ended += [(self.window.start, each.seconds, 1) for each in earlier]
        counts = [
            (at, str(next((each for each in BANDS if seconds <= each), "more")), int(pods))
            for at, seconds, pods in ended
        ]
        for created, _, pods in chain.from_iterable(self.rows(Pending).values_list("created", flat=True)):
            if created <= end:
                counts.append((moment(max(created, start)), "pending", pods))
        segments, (observed, _) = bars(counts, size), observations(self.user, self.clusters, self.window)
        first = min([observed.start, *(each.start for each in segments)])  # Before that, nothing is known.
        return Series(Span(max(first, self.window.start), self.window.end), segments, [])
