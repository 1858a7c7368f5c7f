"""The job that measures starts. It needs no power."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils import timezone

from capacity.domain.cluster.journal import Mark
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.pods import Pod
from capacity.domain.simulation.wording import Explanation
from capacity.domain.slots import moment
from capacity.domain.waits import pending
from capacity.domain.waits.boosts import Key
from capacity.domain.waits.figures import HISTOGRAM_BOUNDS
from capacity.domain.waits.starts import FIRST_LOOK_BACK, SLOW_SECONDS, Meter, Progress, Ready, Start
from capacity.engine import jobs
from capacity.engine.alarms import alarms
from capacity.engine.children import search_of
from capacity.engine.ownership import Run
from capacity.history.totals import add_to_totals
from capacity.mirror.snapshots import Assessed, current_snapshot
from capacity.models import Cluster, Pending, SlowStart, WaitProgress
from capacity.store.boost_views import ViewReader
from capacity.store.results import RowChanges, save_findings

_EXPLAIN_EVERY_SECONDS = 15
_EXPLAINED_AFTER = timedelta(seconds=5)  # Most pods have a node by then.


@dataclass
class _Known:
    meter: Meter | None = None
    mark: Mark = field(default_factory=Mark)
    pods: object = None  # The pending ones, when they were last listed.
    waiting: pending.Waiting = field(default_factory=dict)
    findings: object = None
    said: object = None


def progress_of(cluster: Cluster, since: datetime) -> WaitProgress:
    fresh = {"measured_since": since, "meter": codec.encode(Progress(since.timestamp())).decode()}
    return WaitProgress.objects.get_or_create(cluster=cluster, defaults=fresh)[0]


def record_waits(run: Run) -> None:
    cluster, known, assessment = run.cluster, run.kept(_Known), run.kept(Assessed).latest
    if not cluster.is_listed_and_current:
        return
    row = progress_of(cluster, timezone.now() - timedelta(seconds=FIRST_LOOK_BACK))
    # If this run fails, the next goes on from what is stored.
    meter, mark, known.meter = known.meter, known.mark if known.meter else Mark(), None
    meter, is_new = meter or Meter(codec.decode(row.meter, Progress)), not meter
    explained = search_of(run, jobs.RECORD_WAITS, list[tuple[Key, Explanation]])
    is_due = run.is_due("explanations")
    is_needed = is_due and pending.waiting_long(known.waiting, timezone.now(), _EXPLAINED_AFTER)
    view = run.kept(ViewReader, cluster.name).refresh() if is_needed else None
    with current_snapshot(run) as snapshot:
        if not snapshot.can_read(kinds.POD):
            return
        now, changed, known.mark = timezone.now(), snapshot.journal.since(mark), snapshot.journal.mark
        buffers = (each.result for each in (assessment.verdicts if assessment else ()))
        meter.draws.notice(buffers, snapshot, now.timestamp())
        seen = snapshot.all(kinds.POD) if changed is None else reversed(changed)
        pods = (each for each in seen if isinstance(each, Pod))
        found = [*meter.see(pods, snapshot, now, is_new), *meter.settle(snapshot, now)]
        if has_news := (listed := [*snapshot.pending_pods.values()]) != known.pods or is_new:
            known.waiting = pending.waiting_pods(snapshot)
        soon = pending.waiting_long(known.waiting, now, _EXPLAINED_AFTER)
        long = pending.waiting_long(soon, now)
        if not soon:
            explained.forget()
            run.rest("explanations", 0)
        elif is_due:
            explained.renew(now, lambda: [*pending.explanations(soon, snapshot, view, now).items()])
            run.rest("explanations", _EXPLAIN_EVERY_SECONDS)
    said = dict(explained.latest or ())
    has_news |= said != known.said
    reports = pending.report_waiting(known.waiting, said) if has_news else ()
    rows = has_news and RowChanges(
        Pending, cluster, {f"{each['namespace']}/{each['workload']}": each for each in reports}
    )
    findings = [*pending.pending_findings(long, said)]
    state = codec.encode_unsorted(meter.progress).decode()
    if found or rows or state != row.meter or findings != known.findings:
        with run.lease.fenced():
            _store(cluster, row, state, found)
            if rows:
                rows.save()
            if findings != known.findings:
                save_findings(cluster, jobs.RECORD_WAITS.name, findings)
    if meter.progress.open or listed:
        alarms.set(cluster.name, jobs.RECORD_WAITS)
    known.meter, known.pods, known.findings, known.said = meter, listed, findings, said


def _store(cluster: Cluster, row: WaitProgress, state: str, found: Sequence[Start | Ready]) -> None:
    add_to_totals(cluster, found)
    starts = [each for each in found if isinstance(each, Start)]
    for each in starts:
        counts = row.histogram.setdefault(each.room, [0] * (len(HISTOGRAM_BOUNDS) + 2))
        counts[0] += each.seconds
        counts[1 + bisect_left(HISTOGRAM_BOUNDS, each.seconds)] += 1
    row.meter = state
    row.save(update_fields=["meter", "histogram"])
    SlowStart.objects.bulk_create(
        SlowStart(**_identity(cluster, each), seconds=each.seconds, cause=each.cause, room=each.room)
        for each in starts
        if _is_slow(each)
    )
    for start, seconds in (each for each in found if isinstance(each, Ready) and _is_slow(each.start)):
        SlowStart.objects.filter(**_identity(cluster, start)).update(ready_seconds=seconds)


def _is_slow(start: Start) -> bool:
    """Tell whether a start is listed as slow."""
    return start.seconds >= (2 if start.waited else SLOW_SECONDS)


def _identity(cluster: Cluster, start: Start) -> dict[str, object]:
    place = {"cluster": cluster, "namespace": start.namespace, "workload": start.workload}
    return place | {"at": moment(start.created), "pod": start.pod}
