"""Gives each buffer with a target its size, once a minute. A child process does each day's fit."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import numpy as np
from django.utils import timezone
from msgspec.structs import astuple, replace

from capacity.config import config
from capacity.domain.buffers.result import BufferResult
from capacity.domain.cluster.families import Family, Key
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.steering import Learnt, TargetState
from capacity.domain.findings import Finding, ref
from capacity.domain.objects.codec import encode
from capacity.domain.self_sizing.levels import DAY, UNKNOWN, WEEK, Levels
from capacity.domain.self_sizing.members import Member, clientele_of
from capacity.domain.self_sizing.sizer import Sizer
from capacity.engine import jobs
from capacity.engine.children import Child
from capacity.engine.ownership import Run
from capacity.history.families import read_families
from capacity.mirror.snapshots import Assessed, LearntSizes, current_snapshot
from capacity.models import Cluster, PodFamily, SizingMemory
from capacity.self_sizing import history
from capacity.self_sizing.memory import VERSION, Memory, Question
from capacity.self_sizing.review import missed, stored_memory
from capacity.store.results import save_findings
from capacity.store.upserts import digest

logger = logging.getLogger(__name__)

_FIT_SECONDS = 60
_RETRY_SECONDS = 60
_BUSY_SECONDS = 2  # After so long a run ends, and the next goes on.
_REVIEW_MINUTES = 15
_NOT_BEGUN = (TargetState.TOO_LITTLE_HISTORY, TargetState.NO_PODS)


@dataclass
class _Kept:
    memory: Memory
    sizer: Sizer
    levels: Levels  # The latest, as far as its sizer reads back.
    learnt: Learnt = field(default_factory=Learnt)
    learnt_at: float = field(default_factory=time.monotonic)
    missed: list[Finding] = field(default_factory=list)

    def note(self, size: int, pods: int) -> None:
        """Takes a minute's size. A minute that nobody saw changes nothing."""
        if size != UNKNOWN:
            self.learnt, self.learnt_at = Learnt(TargetState.LEARNT, size, pods), time.monotonic()
        elif not self.sizer.has_learnt:
            state = TargetState.TOO_LITTLE_HISTORY if self.memory.members else TargetState.NO_PODS
            self.learnt, self.learnt_at = Learnt(state), time.monotonic()


@dataclass
class _Known:
    kept: dict[str, _Kept] = field(default_factory=dict)  # By the buffer's UID, as is the next.
    wanted: dict[str, Memory] = field(default_factory=dict)  # Each without a state.
    unfitted: set[str] = field(default_factory=set)
    end: int = 0
    pods: history.LatestPods = field(default_factory=history.LatestPods)
    families: dict[Key, Family] = field(default_factory=dict)
    families_at: datetime | None = None
    findings: list[Finding] | None = None


def keep_sizes(run: Run) -> None:
    cluster, known, assessed = run.cluster, run.kept(_Known), run.kept(Assessed).latest
    if not (cluster.is_listed_and_current and assessed and cluster.inventoried_at):
        return
    results = {each.result.buffer.uid: each.result for each in assessed.verdicts if each.result.target}
    results = {uid: each for uid, each in results.items() if each.target and each.target.percent}
    end, started = history.recorded_until(cluster), time.monotonic()
    if known.findings is None or known.wanted.keys() - results.keys():
        _forget_others(run, known, results)
    if not known.kept:  # Nothing was followed meanwhile.
        known.pods = history.LatestPods()
        known.pods.begin_at(max(known.end, end))
    changed = known.pods.refresh(cluster) if results else set()
    if end > known.end or any(_is_new(each, known.wanted.get(uid)) for uid, each in results.items()):
        _look(run, known, results)
        _step(cluster, known, end)
        _review(cluster, known, results, end)
        known.end = max(known.end, end)
        known.pods.begin_at(known.end)
        _react(cluster, known, known.kept.values())
        _publish(run, known)
    elif changed:
        moved = (
            each for each in known.kept.values() if any(one.key in changed for one in each.memory.members)
        )
        _react(cluster, known, moved)
        _publish(run, known)
    # One that has a size and lacks only the day's fit comes before one that must read all its history.
    for uid in sorted(_behind(known), key=lambda uid: uid not in known.kept):
        if time.monotonic() - started > _BUSY_SECONDS:
            run.request(jobs.KEEP_SIZES)
            break
        if run.is_due(f"fit {uid}"):
            _catch_up(run, known, uid, results[uid])
            _publish(run, known)
    findings = [finding for each in known.kept.values() for finding in each.missed]
    if findings != known.findings:
        with run.lease.fenced():
            save_findings(cluster, jobs.KEEP_SIZES.name, findings)
        known.findings = findings


def _forget_others(run: Run, known: _Known, results: Mapping[str, BufferResult]) -> None:
    stored = SizingMemory.objects.filter(cluster=run.cluster)
    if gone := {*stored.values_list("uid", flat=True)} - results.keys():
        with run.lease.fenced():
            stored.filter(uid__in=gone).delete()
    known.wanted = {uid: each for uid, each in known.wanted.items() if uid in results}
    known.kept = {uid: each for uid, each in known.kept.items() if uid in results}


def _is_new(result: BufferResult, wanted: Memory | None) -> bool:
    return bool(result.chunk) and not (wanted and _asked(result) == astuple(wanted.question)[:3])


def _asked(result: BufferResult) -> tuple[float, str, str]:
    """Gives the first fields of its `Question`."""
    assert result.target, "only those with a target are kept"
    percent, serves, chunk = result.target.percent or 0, result.target.serves, result.chunk
    if not (serves and chunk):
        return percent, result.workload, ""
    pod = chunk.template.spec
    return (
        percent,
        serves,
        str(digest(encode([chunk.requests, pod.node_selector, pod.affinity, pod.tolerations]))),
    )


def _look(run: Run, known: _Known, results: Mapping[str, BufferResult]) -> None:
    """Works out what each buffer should be learning, from the cluster as it is now."""
    if not results:
        return
    imports, fresh = history.imports_mark(run.cluster), _follow_families(run.cluster, known, results)
    with current_snapshot(run) as snapshot:
        for uid, result in results.items():
            earlier = known.wanted.get(uid)
            if wanted := _wanted(result, earlier, imports, fresh, known.families, snapshot):
                known.wanted[uid] = wanted
    changed = {}
    for uid, kept in known.kept.items():
        wanted = known.wanted[uid]
        if wanted.question == kept.memory.question and (memory := _brought_up(kept.memory, wanted)):
            kept.memory = changed[uid] = memory
    if changed:
        with run.lease.fenced():
            SizingMemory.write(run.cluster, changed)


def _follow_families(cluster: Cluster, known: _Known, results: Mapping[str, BufferResult]) -> list[Family]:
    """Returns those that are new or have changed."""
    if not any(each.target and each.target.serves for each in results.values()):
        return []
    rows = PodFamily.objects.filter(cluster=cluster, at__lte=cluster.inventoried_at)
    fresh = read_families(rows.filter(at__gt=known.families_at) if known.families_at else rows)
    known.families |= {each[:2]: each for each in fresh}
    known.families_at = cluster.inventoried_at
    return fresh


def _wanted(
    result: BufferResult,
    earlier: Memory | None,
    imports: int,
    fresh: Sequence[Family],
    families: Mapping[Key, Family],
    snapshot: Snapshot,
) -> Memory | None:
    if not (result.chunk and result.target):
        return None
    serves, known = result.target.serves, []
    if earlier and serves and not _is_new(result, earlier):
        renewed = {each[:2] for each in fresh}
        known = [each for each in earlier.members if each.key not in renewed]
    else:
        fresh = [*families.values()]
    members, most, measured = clientele_of(result.buffer, serves, result.chunk, fresh, snapshot)
    members, arrival = known + members, history.arrival_or_usual(measured)
    question = Question(*_asked(result), history.lead_for(arrival), imports, VERSION)
    applies = result.target.applies and result.target.state not in _NOT_BEGUN
    return Memory(question, members, arrival, bool(measured), most, timezone.now() if applies else None)


def _brought_up(memory: Memory, wanted: Memory) -> Memory | None:
    """Takes in new members, but no new weights before the next fit: those would look like new pods."""
    counted = {each.key for each in memory.members}
    members: list[Member] = memory.members + [each for each in wanted.members if each.key not in counted]
    since = wanted.applies_since and (memory.applies_since or wanted.applies_since)
    later = replace(wanted, members=members, applies_since=since, sizer=memory.sizer, sizes=memory.sizes)
    return None if later == memory else later


def _step(cluster: Cluster, known: _Known, end: int) -> None:
    """Gives the new minutes their sizes, where that takes no fit."""
    due = [each for each in known.kept.values() if each.levels.end == known.end < end]
    if due := [each for each in due if not each.sizer.fits_before(end)]:
        seen = history.seen_in(cluster, False, known.end, end)
    for kept in due:
        new = np.where(seen, known.pods.levels(cluster, kept.memory.members, end), UNKNOWN)
        kept.levels = kept.levels.then(new).between(kept.sizer.reads_from(end), end)
        kept.note(int(kept.sizer.advance(kept.levels, kept.memory.most)[-1]), int(new[-1]))


def _react(cluster: Cluster, known: _Known, among: Iterable[_Kept]) -> None:
    """Sizes for the minute under way, as the pods are by now, so that a change need not wait for its end."""
    for kept in among:
        if kept.levels.end == known.end and known.pods.has_moved(each.key for each in kept.memory.members):
            pods = known.pods.levels(cluster, kept.memory.members, known.end + 1)
            kept.note(int(kept.sizer.trial(kept.levels.then(pods), kept.memory.most)[-1]), int(pods[-1]))


def _behind(known: _Known) -> Iterator[str]:
    for uid, wanted in known.wanted.items():
        kept = known.kept.get(uid)
        if not kept or kept.levels.end < known.end or kept.memory.question != wanted.question:
            yield uid


def _catch_up(run: Run, known: _Known, uid: str, result: BufferResult) -> None:
    """Goes on from what is stored, or else from the beginning of its history."""
    cluster, end, wanted = run.cluster, known.end, known.wanted[uid]
    stored = stored_memory(cluster, uid)
    sizer = Sizer(
        wanted.question.percent / 100, wanted.question.lead, history.start_for(wanted.question.serves, end)
    )
    memory, sizes = wanted, Levels(sizer.start, np.zeros(0, np.int64))
    if stored and stored.question == wanted.question and 0 <= end - stored.state()[0].minute < WEEK:
        memory, (sizer, sizes) = _brought_up(stored, wanted) or stored, stored.state()
    if sizer.fits_before(end):
        memory = replace(memory, members=wanted.members)
    levels = history.read_levels(cluster, memory.members, max(sizer.reads_from(end), sizer.start), end)
    if sizer.fits_before(end):
        fitted = Child(partial(_advanced, memory, sizer, sizes, levels), _FIT_SECONDS).value(Memory)
        if not fitted:
            logger.warning(
                "%s: the fit of %s did not finish, and is tried again", cluster, ref(result.buffer)
            )
            known.unfitted.add(uid)
            run.rest(f"fit {uid}", _RETRY_SECONDS)
            return
        with run.lease.fenced():
            SizingMemory.write(cluster, {uid: fitted})
        memory, (sizer, sizes) = fitted, fitted.state()
    sizes = sizes.then(sizer.advance(levels, memory.most))
    kept = _Kept(memory, sizer, levels.between(sizer.reads_from(end), end))
    if earlier := known.kept.get(uid):
        kept.missed = earlier.missed
    # After a restart, the last minutes may be those that nobody saw.
    latest = sizes.pods[-max(LearntSizes.LASTS_SECONDS // config().sizing_minute_seconds, 1) :]
    for size, pods in zip(latest.tolist(), levels.between(end - len(latest), end).pods.tolist(), strict=True):
        kept.note(size, pods)
    known.kept[uid] = kept
    known.unfitted.discard(uid)
    _react(cluster, known, [kept])


def _advanced(memory: Memory, sizer: Sizer, sizes: Levels, levels: Levels) -> Memory:
    sizes = sizes.then(sizer.advance(levels, memory.most))
    return memory.with_state(sizer, sizes.pods[-WEEK - DAY :])


def _review(cluster: Cluster, known: _Known, results: Mapping[str, BufferResult], end: int) -> None:
    """Sets real waits against the target, for a part of the buffers each minute."""
    for turn, (uid, kept) in enumerate(known.kept.items()):
        if not (since := kept.memory.applies_since):
            kept.missed = []
        elif (end - turn) % _REVIEW_MINUTES < end - known.end:
            kept.missed = [*missed(cluster, results[uid], kept.memory, since)]


def _publish(run: Run, known: _Known) -> None:
    """Hands the sizes to reconciliation. One that is not worked out yet keeps its last."""
    sizes, now = run.kept(LearntSizes, run.cluster), time.monotonic()
    before = sizes.current()
    latest = {uid: before[uid] for uid in known.wanted.keys() & before.keys()}
    latest |= dict.fromkeys(known.unfitted - known.kept.keys(), Learnt(TargetState.STALE))
    for uid, kept in known.kept.items():
        if now - kept.learnt_at > sizes.LASTS_SECONDS:
            latest[uid] = Learnt(TargetState.STALE)
        elif kept.learnt.state is not TargetState.STARTING:
            latest[uid] = kept.learnt
    sizes.latest, sizes.at = latest, now
    if latest != before:
        run.request(jobs.RECONCILE)
