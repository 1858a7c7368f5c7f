"""Reads recorded and imported history by the minute, for the controller and for every backtest."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from zlib import crc32

import numpy as np
from django.db.models import Max, Q, QuerySet, Sum
from django.utils import timezone

from capacity.config import config
from capacity.domain.cluster.families import Key
from capacity.domain.cost.bursts import RECORDING_LAG
from capacity.domain.self_sizing.forecast import HISTORY
from capacity.domain.self_sizing.levels import DAY, UNKNOWN, Counts, Levels, Step, by_minute, summed
from capacity.domain.self_sizing.members import Member
from capacity.domain.self_sizing.misses import Measured, measured
from capacity.domain.self_sizing.replay import lead_of
from capacity.domain.slots import moment
from capacity.domain.waits.starts import SLOW_SECONDS, Room
from capacity.history.observations import Span, spans_of
from capacity.history.samples import by_time, held_at, read_steps
from capacity.history.totals import within
from capacity.models import BufferSample, Cluster, Observation, Pending, ReplicaSample, WaitTotal
from capacity.models.mirror import STALE_AFTER

_ASSUMED_MINUTES = 3  # For a node, until one has been seen to arrive.
_MOST_UNIMPORTED = 0.2
_LAG = timedelta(seconds=RECORDING_LAG)


def minute_of(at: datetime) -> float:
    return at.timestamp() / config().sizing_minute_seconds


def time_of(minute: float) -> datetime:
    return moment(minute * config().sizing_minute_seconds)


def recorded_until(cluster: Cluster) -> int:
    """The first minute that may still get samples."""
    return int(minute_of(cluster.inventoried_at or timezone.now())) + 1


def lead_for(arrival_seconds: int) -> int:
    """Adds half a minute, as pods come at any moment of one."""
    minute = config().sizing_minute_seconds
    return lead_of(arrival_seconds + minute / 2, minute)


def arrival_or_usual(measured: int | None) -> int:
    return measured or _ASSUMED_MINUTES * config().sizing_minute_seconds


def start_for(name: str, end: int) -> int:
    """Gives each buffer's days their own beginning, so that not all are fitted at once."""
    return end - HISTORY - (end - crc32(name.encode())) % DAY


def read_levels(cluster: Cluster, members: Sequence[Member], first: int, end: int) -> Levels:
    by_member = zip(read_pods(cluster, members, first, end), members, strict=True)
    return Levels(first, summed(((pods, each.weight) for pods, each in by_member), end - first))


def read_pods(cluster: Cluster, members: Sequence[Member], first: int, end: int) -> Iterable[Counts]:
    """Yields each member's pods. What Headroom observed wins over what was imported."""
    window = Span(time_of(first - 1), time_of(end - 1))
    seen = {each: seen_in(cluster, each, first, end) for each in (True, False)}
    if seen[True].any() and not _imports_cover(cluster, members):
        seen[True][:] = False
    # The two may not have the same workloads, so the step from one to the other is no news of pods.
    seen[True][:-1] &= ~seen[False][1:]
    seen[True][1:] &= ~seen[False][:-1]
    for member in members:
        pods = np.full(end - first, UNKNOWN)
        for is_imported, minutes in seen.items():
            if minutes.any():
                samples = _samples(cluster, member.key, is_imported)
                steps = _by_minutes(read_steps(samples, ["replicas"], window))
                pods = np.where(minutes, by_minute(steps, first, end), pods)
        yield pods


class LatestPods:
    """Follows many workloads from minute to minute, with one query for them all."""

    def __init__(self) -> None:
        self._first, self._last_row = 0, 0
        self._held: dict[Key, int | None] = {}  # Before the first minute.
        self._steps: defaultdict[Key, list[Step]] = defaultdict(list)

    def begin_at(self, first: int) -> None:
        """Forgets the steps before this minute."""
        if first != self._first:
            for key, steps in self._steps.items():
                while steps and steps[0][0] <= first - 1:
                    self._held[key] = steps.pop(0)[1]
            self._steps = defaultdict(list, {key: steps for key, steps in self._steps.items() if steps})
            self._first = first

    def refresh(self, cluster: Cluster) -> set[Key]:
        """Reads the new samples, and says whose they are."""
        rows = by_time(ReplicaSample.objects.filter(is_imported=False), [cluster.pk])
        rows = rows.filter(at__gt=time_of(self._first - 1), pk__gt=self._last_row).order_by("pk")
        changed = set()
        for pk, namespace, workload, at, count in rows.values_list(
            "pk", "namespace", "workload", "at", "replicas"
        ):
            self._steps[namespace, workload].append((minute_of(at), count))
            self._last_row = pk
            changed.add((namespace, workload))
        return changed

    def has_moved(self, keys: Iterable[Key]) -> bool:
        return not self._steps.keys().isdisjoint(keys)

    def levels(self, cluster: Cluster, members: Sequence[Member], end: int) -> Counts:
        """Adds the members up for each minute from the first, whether or not that was observed."""
        return summed(
            ((self._pods(cluster, each.key, end), each.weight) for each in members), end - self._first
        )

    def _pods(self, cluster: Cluster, key: Key, end: int) -> Counts:
        if key not in self._held:
            last = held_at(time_of(self._first - 1), _samples(cluster, key, False))
            self._held[key] = next(iter(last.values_list("replicas", flat=True)), None)
        if key in self._steps:
            return by_minute([(self._first - 1, self._held[key]), *self._steps[key]], self._first, end)
        return np.full(end - self._first, UNKNOWN if self._held[key] is None else self._held[key])


def read_held(cluster: Cluster, namespace: str, name: str, first: int, end: int) -> Counts:
    """Reads the sizes that a buffer really had."""
    samples = BufferSample.objects.filter(cluster=cluster, namespace=namespace, name=name)
    steps = read_steps(samples, ["replicas"], Span(time_of(first - 1), time_of(end - 1)))
    return np.where(seen_in(cluster, False, first, end), by_minute(_by_minutes(steps), first, end), UNKNOWN)


def read_waits(cluster: Cluster, members: Sequence[Member], since: datetime) -> Measured:
    """Reads the last week's waits from `since` on, with the pods that still wait."""
    now = timezone.now()
    slot = WaitTotal.sizes_kept((now - since).total_seconds())[0]
    window = Span(max(moment(-(-since.timestamp() // slot) * slot), now - timedelta(days=7)), now)
    shares = defaultdict[Key, float](float, {(each.namespace, each.waits_as): each.share for each in members})
    totals = WaitTotal.objects.filter(
        within(window),
        cluster=cluster,
        is_imported=False,
        namespace__in={namespace for namespace, _ in shares},
        **({"workload__in": {workload for _, workload in shares}} if len(shares) < 100 else {}),
    )
    # A pod that preempts a placeholder is unschedulable for a moment too.
    waited = Q(room=Room.NEW_NODE) | Q(waited__gt=0, seconds__gte=SLOW_SECONDS)
    sums = (Sum("pods"), *(Sum(name, filter=waited, default=0) for name in ("waited", "wait_seconds")))
    rows = totals.exclude(room=Room.GATED).values_list("namespace", "workload").order_by()
    rows = rows.annotate(**{f"sum_{at}": each for at, each in enumerate(sums)})
    parts = [(Measured(*map(float, row[2:])), shares[row[:2]]) for row in rows]
    for each in Pending.objects.filter(cluster=cluster):
        for created, is_unschedulable, pods in each.created:
            seconds = now.timestamp() - created
            if is_unschedulable and created >= int(since.timestamp()) and seconds >= SLOW_SECONDS:
                parts.append((Measured(pods, pods, pods * seconds), shares[each.namespace, each.workload]))
    return measured(parts)


def imports_mark(cluster: Cluster) -> int:
    """Changes with each import."""
    spans = Observation.objects.filter(cluster=cluster, is_imported=True)
    return int(spans.aggregate(total=Sum("pk", default=0))["total"])


def _imports_cover(cluster: Cluster, members: Sequence[Member]) -> bool:
    """Whether imports have most of their pods. They have no Jobs, and would make a CI pool look calm."""
    if len(members) < 2:
        return True
    lacking = total = 0.0
    for member in members:
        most = _samples(cluster, member.key, False).aggregate(most=Max("replicas"))["most"] or 0
        total += most * member.weight
        lacking += 0 if _samples(cluster, member.key, True).exists() else most * member.weight
    return lacking <= _MOST_UNIMPORTED * total


def _samples(cluster: Cluster, key: Key, is_imported: bool) -> QuerySet[ReplicaSample]:
    return ReplicaSample.objects.filter(
        cluster=cluster, namespace=key[0], workload=key[1], is_imported=is_imported
    )


def _by_minutes(steps: Sequence[tuple[float, ...]]) -> list[Step]:
    seconds = config().sizing_minute_seconds
    return [(at / seconds, None if count is None else int(count)) for at, count in steps]


def seen_in(cluster: Cluster, is_imported: bool, first: int, end: int) -> np.ndarray:
    """Marks the minutes at which the samples are true."""
    now, minutes = timezone.now(), np.arange(first, end)
    window = Span(time_of(first) - _LAG - STALE_AFTER, now)
    seen = np.zeros(len(minutes), np.bool_)
    for span in spans_of(Observation.objects.filter(is_imported=is_imported), [cluster], window)[cluster.pk]:
        # What changed in a gap is recorded after it, and a span that is still growing trails the clock.
        start = span.start + _LAG
        last = now if not is_imported and now - span.end < STALE_AFTER else span.end
        low, high = minutes.searchsorted(minute_of(start)), minutes.searchsorted(minute_of(last), "right")
        seen[low:high] = True
    return seen
