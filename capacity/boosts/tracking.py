"""Keeps the history of boosts, from what the mirror shows of their pods."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from capacity.config import Power, config
from capacity.domain.boosts import findings
from capacity.domain.boosts.restarts import KnownRestarts
from capacity.domain.boosts.sightings import restart_sighting, sightings
from capacity.domain.boosts.tracking import (
    CUT_SHORT_STATES,
    OPEN_STATES,
    BoostState,
    explained,
    is_settled,
    report_decision,
    report_progress,
)
from capacity.domain.boosts.view import View
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects import kinds
from capacity.domain.objects.boost_record import Booster, open_record, own_record, record_of
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.pods import Pod
from capacity.engine import jobs
from capacity.engine.alarms import alarms
from capacity.engine.ownership import Run
from capacity.mirror.snapshots import current_snapshot
from capacity.models import Boost, Cluster, Event
from capacity.models.mirror import STALE_AFTER
from capacity.store.boost_views import ViewReader
from capacity.store.results import save_findings

_LOOK_BACK = timedelta(minutes=2)
_GIVEN_BACK: dict[str, str] = {
    BoostState.REVERTED: "",
    BoostState.RECALLED: " early, as another pod needed the room",
    BoostState.RESCUED: " before starting, as no node had room for it",
}
# The record of a pod that was Ready does not say which it was.
_EARLY = " before it was due: another pod needed the room, or the boost permission was withdrawn"
_CLOCKS_DIFFER = timedelta(seconds=5)
_NEVER_BOOSTED = (BoostState.UNBOOSTED, BoostState.PREVIEW)


def track_boosts(run: Run) -> None:
    cluster, lease = run.cluster, run.lease
    view, now = run.kept(ViewReader, cluster.name).refresh(), timezone.now()
    if not (view and cluster.is_listed_and_current):
        return
    may_boost, viewed_at = Power.BOOST in config().allow, view.fresh_until - STALE_AFTER
    stored = Boost.objects.filter(cluster=cluster)
    followed = list(stored.filter(settled_at=None))
    recorded = {
        *stored.filter(at__gte=now - _LOOK_BACK, restart=0).values_list("uid", flat=True),
        *(row.uid for row in followed if not row.restart),
    }
    known_restarts = run.kept(KnownRestarts, of=jobs.TRACK_BOOSTS)
    with current_snapshot(run) as snapshot:
        if not snapshot.can_read(kinds.POD):
            return
        pods = {pod.uid: pod for pod in snapshot.pods.created_since(now - _LOOK_BACK)} | snapshot.boosted_pods
        unrecorded = [pod for uid, pod in pods.items() if uid not in recorded]
        restarted = known_restarts.news(snapshot, view, now)
        restarts = [*filter(None, (restart_sighting(each, snapshot, may_boost, now) for each in restarted))]
        added = [
            Boost(cluster=cluster, **report_decision(pod, record), state=state or "")
            for pod, record, state in (
                *sightings(unrecorded, snapshot, view, may_boost, now, viewed_at),
                *restarts,
            )
        ]
        lent = [row for row in followed if row.state in OPEN_STATES]
        not_due = {row.uid for row in lent if row.due_at and row.due_at > now + _CLOCKS_DIFFER}
        changed = [row for row in followed if _update(row, snapshot, view, now)]
        for row in added:
            _update(row, snapshot, view, now)
        found = [
            *findings.policy_findings(snapshot),
            *findings.overdue_findings(snapshot, view.policies, now),
            *findings.obstacle_findings(view.rules),
        ]
        under_policies = any(pod.namespace in view.policies.namespaces for pod in unrecorded)
        if lent or restarted or under_policies or snapshot.boosted_pods:
            alarms.set(cluster.name, jobs.TRACK_BOOSTS)
    # Another booster's marks can outlast both the look back and the row's last change.
    settled = set(stored.filter(uid__in=[row.uid for row in added]).values_list("uid", "restart"))
    added = [row for row in added if (row.uid, row.restart) not in settled]
    cut_short = [row for row in added if row.state in CUT_SHORT_STATES]  # Before it was first seen.
    with lease.fenced():
        Boost.objects.bulk_create(added, ignore_conflicts=True)
        for row in changed:
            row.save()
        Event.objects.bulk_create(
            [*_events(cluster, added), *_reverts(cluster, lent + cut_short, not_due, now)]
        )
        save_findings(cluster, jobs.TRACK_BOOSTS.name, found)
    for pod, _, _ in restarts:
        known_restarts.add(pod)
    if any(row.was_infeasible for row in (*added, *changed)):
        run.request(jobs.PUBLISH)  # It halts that workload's boosts.


def has_unread_record(cluster: Cluster, pod: Pod, now: datetime) -> bool:
    """Whether history has yet to learn from the pod how its last start began or ended."""
    if not (record := own_record(pod)):
        return False
    states = Boost.objects.filter(cluster=cluster, uid=pod.uid).values_list("state", flat=True)
    if not states:
        return not record.restart and oldest_first(pod)[0] >= now - _LOOK_BACK
    return not open_record(pod) and any(each in OPEN_STATES for each in states)


def _update(row: Boost, snapshot: Snapshot, view: View, now: datetime) -> bool:
    pod = snapshot.by_uid(row.uid)
    progress: dict[str, Any]
    if isinstance(pod, Pod) and not _is_superseded(row, pod):
        record = record_of(pod)
        record = record and explained(pod, record, snapshot, view.policies)
        progress = report_progress(
            pod, record, BoostState(row.state) if row.state in _NEVER_BOOSTED else None
        )
        progress["ready_at"] = row.ready_at or progress["ready_at"]  # The first time counts.
        began = row.at if row.restart else progress["scheduled_at"]
        if progress["ready_at"] and began:
            progress["ready_at"] = max(progress["ready_at"], began)  # It may stay Ready through a restart.
            progress["seconds_to_ready"] = (progress["ready_at"] - began).total_seconds()
        progress["settled_at"] = now if is_settled(pod, progress, row.at, now) else None
    else:
        state = BoostState.GONE if row.state in OPEN_STATES else row.state
        progress = {"state": state, "on_loan_cpu": 0, "due_at": None, "settled_at": now}
    if progress["state"] not in (*OPEN_STATES, *_NEVER_BOOSTED):
        progress["ended_at"] = row.ended_at or now
    progress["was_infeasible"] = row.was_infeasible or progress["state"] == BoostState.INFEASIBLE
    changes = {name: value for name, value in progress.items() if getattr(row, name) != value}
    for name, value in changes.items():
        setattr(row, name, value)
    return bool(changes)


def _is_superseded(row: Boost, pod: Pod) -> bool:
    """Tell whether a later start has replaced the row's. An open boost lasts as long as its record."""
    if row.restart and (row.state in _NEVER_BOOSTED or row.booster != Booster.HEADROOM):
        return pod.restarts > row.restart
    record = record_of(pod)
    return bool(record and record.restarts > row.restart and row.state not in _NEVER_BOOSTED)


def _events(cluster: Cluster, added: list[Boost]) -> list[Event]:
    """Make one event for each workload's pods that arrived together."""
    groups: dict[tuple[str, str, str, bool], list[Boost]] = defaultdict(list)
    for row in added:
        if row.state != BoostState.PREVIEW:
            groups[row.namespace, row.workload, row.outcome, row.restart > 0].append(row)
    events = []
    for (_, _, outcome, is_restart), rows in groups.items():
        first = rows[0]
        pods = f"Pod {first.pod}" if len(rows) == 1 else f"{len(rows)} pods"
        pods += " restarted" * is_restart
        message = f"{pods}: {outcome.replace('_', '-')} boost" + (f"; {first.reason}" if first.reason else "")
        events.append(
            Event(
                cluster=cluster, at=first.at, category=Event.Category.BOOST, message=message, **_about(first)
            )
        )
    return events


def _reverts(cluster: Cluster, rows: list[Boost], not_due: set[str], now: datetime) -> Iterator[Event]:
    """Make one event for each workload whose pods gave their boosts back together."""
    groups: dict[tuple[str, str, str], list[Boost]] = defaultdict(list)
    for row in rows:
        if row.state in _GIVEN_BACK:
            how = _GIVEN_BACK[row.state] or _EARLY * (row.uid in not_due)
            groups[row.namespace, row.workload or row.pod, how].append(row)
    for (_, _, how), (first, *others) in groups.items():
        pods = f"{1 + len(others)} pods" if others else f"Pod {first.pod}"
        message = f"{pods} gave the boost back{how}"
        yield Event(cluster=cluster, at=now, category=Event.Category.REVERT, message=message, **_about(first))


def _about(row: Boost) -> dict[str, str]:
    kind, _, name = (row.workload or f"Pod/{row.pod}").partition("/")
    return {"namespace": row.namespace, "kind": kind[:64], "name": name[:253], "workload": row.workload}
