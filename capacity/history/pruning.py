"""Deletes and downsamples old history, in short transactions so that no other writer waits long."""

from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any, NamedTuple

from django.contrib.admin.models import LogEntry
from django.contrib.sessions.models import Session
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from knox.models import AuthToken

from capacity.config import config
from capacity.domain.history import downsampling
from capacity.domain.objects import kinds
from capacity.domain.slots import HOUR, slot_of
from capacity.engine.leases import HeldLease
from capacity.engine.ownership import Run
from capacity.history.boost_counts import count_new_boosts
from capacity.history.samples import by_time
from capacity.mirror.rows import forget_deletions
from capacity.models import (
    Boost,
    BufferSample,
    Change,
    Cluster,
    Event,
    Machine,
    MirroredObject,
    NodeArrival,
    Observation,
    PodFamily,
    ProposalSample,
    PruningProgress,
    ReplicaSample,
    ScalerMemory,
    SlowStart,
)
from capacity.models.history import Importable, RollUp
from capacity.redis import redis_client, redis_key

ROWS_PER_BATCH = 500
# A backlog beyond these waits for the next run.
MOST_BATCHES = 200
MOST_HOURS = 48
MOST_SLOW_STARTS = 5000
IMPORTED_DAYS = 800  # They outlast the rest, so that last year's peak counts.

_HOUR = timedelta(hours=1)


class _Samples(NamedTuple):
    """A table whose rows are written on a change, and hold until the next of their series."""

    model: Any
    series: tuple[str, ...]
    figures: tuple[str, ...]
    worth_keeping: Callable[[Any], set[int]] | None  # Without it, all are.
    ends_series: Q


_SAMPLES = (
    _Samples(
        BufferSample,
        ("namespace", "name"),
        ("state", "replicas", "ready_replicas"),
        downsampling.of_buffer,
        Q(state=BufferSample.DELETED),
    ),
    _Samples(ReplicaSample, ("namespace", "workload", "is_imported"), (), None, Q(replicas=None)),
    _Samples(
        ProposalSample,
        ("namespace", "workload", "name"),
        ("label_selector", "owner_reference"),
        downsampling.of_counts,
        Q(label_selector=None, owner_reference=None),
    ),
)
_THINNED = [each for each in _SAMPLES if each.worth_keeping]


def prune(run: Run) -> None:
    cluster, lease = run.cluster, run.lease
    # Readers have had the time since the last run to see the deletions from before it.
    earlier = redis_client().set(redis_key(cluster.name, "revision-at-pruning"), cluster.revision, get=True)
    if earlier:
        with lease.fenced():
            forget_deletions(cluster, min(int(earlier), cluster.revision))
    if cluster.is_listed_and_current:
        hpas = MirroredObject.objects.filter(cluster=cluster, kind=kinds.HPA.name).values("uid")
        ScalerMemory.objects.filter(cluster=cluster).exclude(uid__in=hpas).delete()
    prune_history(cluster, lease, timezone.now())


def prune_history(cluster: Cluster, lease: HeldLease, now: datetime) -> None:
    """Delete and downsample old history, then old entries of the change log and expired credentials."""
    settings = config()
    progress, _ = PruningProgress.objects.get_or_create(cluster=cluster)
    cut = now - timedelta(days=settings.history_days)
    _expire(cluster.pk, lease, cut, now, is_imported=False)
    _expire(cluster.pk, lease, min(cut, now - timedelta(days=IMPORTED_DAYS)), now, is_imported=True)
    _delete(SlowStart.objects.filter(cluster=cluster).order_by("-pk")[MOST_SLOW_STARTS:], lease)
    _expire_boosts(progress, lease, cut)
    # Only the next run deletes what this one counts, so a scrape under way misses nothing.
    count_new_boosts(progress)
    with lease.fenced():
        progress.save(update_fields=["last_counted_boost", "boosts"])
    _downsample(progress, lease, now - timedelta(days=settings.full_detail_days))
    logged = now - timedelta(days=settings.change_log_days)
    _delete(Change.objects.filter(cluster=cluster, at__lt=logged), lease)
    _delete(LogEntry.objects.filter(action_time__lt=logged), lease)
    _delete(Session.objects.filter(expire_date__lt=now), lease)
    _delete(AuthToken.objects.filter(expiry__lt=now), lease)


def _expire(cluster: int, lease: HeldLease, cut: datetime, now: datetime, is_imported: bool) -> None:
    """Delete what was observed, or what was imported, before the `cut`."""

    def rows(model: Any) -> QuerySet[Any]:
        if issubclass(model, Importable):
            return model.objects.filter(is_imported=is_imported)
        return model.objects.none() if is_imported else model.objects.all()

    # First, so that no chart takes the time before the cut for a quiet one.
    spans = rows(Observation).filter(cluster=cluster)
    _delete(spans.filter(end__lt=cut), lease)
    with lease.fenced():
        spans.filter(start__lt=cut, end__gte=cut).update(start=cut)

    for table in _SAMPLES:
        old = by_time(rows(table.model), [cluster]).filter(at__lt=cut)
        later = table.model.objects.filter(
            Q(at__gt=OuterRef("at")) | Q(pk__gt=OuterRef("pk")),
            cluster=cluster,
            at__lt=cut,
            at__gte=OuterRef("at"),
            **{name: OuterRef(name) for name in table.series},
        )
        # A live series keeps the value that held at the cut. Oldest first, or an ended one could revive.
        _delete(old.filter(Q(Exists(later)) | table.ends_series).order_by("at", "pk"), lease)

    for roll_up in RollUp.__subclasses__():
        for size, kept in roll_up.KEPT.items():
            slot = timedelta(seconds=size)
            oldest = max(cut, now - kept - slot) if kept else cut
            _delete(rows(roll_up).filter(cluster=cluster, resolution=size, at__lt=oldest - slot), lease)
    for model in (Event, Machine, NodeArrival, PodFamily, SlowStart):
        _delete(by_time(rows(model), [cluster]).filter(at__lt=cut), lease)


def _expire_boosts(progress: PruningProgress, lease: HeldLease, cut: datetime) -> None:
    """Delete the old boosts that are counted. One whose pod runs stays, or it would be recorded again."""
    pod = MirroredObject.objects.filter(cluster=progress.cluster_id, kind=kinds.POD.name, uid=OuterRef("uid"))
    counted = by_time(Boost.objects.filter(pk__lte=progress.last_counted_boost), [progress.cluster_id])
    _delete(counted.filter(~Exists(pod), settled_at__lt=cut), lease)


def _downsample(progress: PruningProgress, lease: HeldLease, until: datetime) -> None:
    """Thin each whole hour before `until`, once."""
    until = slot_of(until, HOUR)
    for _ in range(MOST_HOURS):
        start = _next_hour(progress, until)
        if start is None:
            break
        for table in _THINNED:
            spare = _spare_samples(table, progress.cluster_id, start)
            for first in range(0, len(spare), ROWS_PER_BATCH):
                _delete_batch(table.model, spare[first : first + ROWS_PER_BATCH], lease)
        progress.thinned_until = start + _HOUR
        with lease.fenced():
            progress.save(update_fields=["thinned_until"])


def _next_hour(progress: PruningProgress, until: datetime) -> datetime | None:
    waiting = Q(at__lt=until)
    if progress.thinned_until:
        waiting &= Q(at__gte=progress.thinned_until)
    samples = [by_time(table.model.objects.filter(waiting), [progress.cluster_id]) for table in _THINNED]
    oldest = [each.order_by("at").values_list("at", flat=True).first() for each in samples]
    return min((slot_of(each, HOUR) for each in oldest if each), default=None)


def _spare_samples(table: _Samples, cluster: int, start: datetime) -> list[int]:
    rows = by_time(table.model.objects.filter(at__gte=start, at__lt=start + _HOUR), [cluster])
    assert table.worth_keeping
    width = len(table.series)
    ordered = sorted(rows.values_list(*table.series, "at", "pk", *table.figures))
    spare = []
    for _, group in groupby(ordered, lambda row: row[:width]):
        samples = [row[width + 1 :] for row in group]
        kept = table.worth_keeping([sample[1:] for sample in samples])
        spare += [sample[0] for index, sample in enumerate(samples) if index not in kept]
    return spare


def _delete(rows: QuerySet[Any], lease: HeldLease) -> None:
    for _ in range(MOST_BATCHES):
        batch = list(rows.values_list("pk", flat=True)[:ROWS_PER_BATCH])
        if batch:
            _delete_batch(rows.model, batch, lease)
        if len(batch) < ROWS_PER_BATCH:
            return


def _delete_batch(model: Any, batch: list[Any], lease: HeldLease) -> None:
    with lease.fenced():
        model.objects.filter(pk__in=batch).delete()
