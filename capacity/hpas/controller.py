"""Reviews a cluster's HPAs and VPAs as their metrics arrive, and scales the HPAs that are handed over."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import inf

from django.utils import timezone
from msgspec.structs import replace

from capacity.config import Power, config
from capacity.domain.cluster.journal import Mark
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import NotReadyError, selector_of
from capacity.domain.hpas.assessment import ScalerAssessment, assess_scalers, namespaces_with_scalers
from capacity.domain.hpas.findings import standing_still
from capacity.domain.hpas.readings import metrics_of
from capacity.domain.hpas.review import Mode, find_target
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.buffers import CapacityBuffer
from capacity.domain.objects.pods import Pod, PodTemplate
from capacity.engine import jobs
from capacity.engine.alarms import alarms
from capacity.engine.ownership import Run
from capacity.engine.powers import held_powers, powers_elsewhere
from capacity.history.replicas import record_proposals
from capacity.hpas.polling import Poller, Queries, Query
from capacity.hpas.scaler import Scaler
from capacity.kube.kubeconfig import kubectl_context
from capacity.mirror.snapshots import current_snapshot
from capacity.models import Cluster, Hpa, Vpa
from capacity.store.results import RowChanges, by_name, save_findings

_BATCH_SECONDS = 0.015  # Other jobs get the snapshot in between.
_RUN_SECONDS = 0.5  # Then new HPAs come first again.


@dataclass
class _Namespace:
    queries: Queries = field(default_factory=dict)
    reviewed_at: datetime | None = None
    is_due: bool = True


@dataclass
class _Known:
    mark: Mark = field(default_factory=Mark)
    may_scale: bool | None = None
    namespaces: dict[str, _Namespace] | None = None


def review_scalers(run: Run) -> None:
    cluster, powers, known = run.cluster, held_powers(run), run.kept(_Known)
    if not cluster.is_listed_and_current or powers is None:
        return
    poller, scaler, started = run.kept(Poller, cluster.name), run.kept(Scaler), timezone.now()
    scaler.begin(run)
    namespaces, changed = _follow_changes(run, known, Power.SCALE in powers | powers_elsewhere(run))
    for name in poller.advance({query for each in namespaces.values() for query in each.queries.values()}):
        namespaces[name].is_due = True
    # Pods change all the time, and a namespace with no metric to poll must follow them too.
    overdue = started - timedelta(seconds=config().poll_seconds + 2)
    due = [
        name
        for name, each in namespaces.items()
        if (each.is_due or (each.reviewed_at or overdue) <= overdue)
        and not poller.is_worth_waiting_for(each.queries)
    ]
    due.sort(key=lambda name: (name in changed, started - (namespaces[name].reviewed_at or overdue)))
    deadline = time.monotonic() + _RUN_SECONDS
    while due and time.monotonic() < deadline and cluster.mirror_is_current:
        _review_some(run, namespaces, due, bool(known.may_scale))
    scaler.finish(run, namespaces.keys())
    if due:
        run.request(jobs.REVIEW_SCALERS)
    times = [each.reviewed_at for each in namespaces.values()]
    if namespaces:
        oldest = min(each or overdue for each in times)
        is_waiting = any(each.is_due for each in namespaces.values())
        wait = 0 if is_waiting else min((oldest - overdue).total_seconds(), poller.seconds_to_next_poll())
        alarms.set(cluster.name, jobs.REVIEW_SCALERS, after=wait)
    # A namespace that waits for its first review is too new to make the others stale.
    if all(times) or (cluster.reviewed_at and any(times)):
        with run.lease.fenced():
            Cluster.objects.filter(pk=cluster.pk).update(
                reviewed_at=min(filter(None, times), default=started)
            )


def _follow_changes(run: Run, known: _Known, may_scale: bool) -> tuple[dict[str, _Namespace], set[str]]:
    """List every namespace with a scaler, and those in which something other than a pod has changed."""
    with current_snapshot(run) as snapshot:
        names, objects = namespaces_with_scalers(snapshot), snapshot.journal.since(known.mark)
        changed = {*names}
        if objects is not None and may_scale == known.may_scale:
            changed &= {
                each.namespace for each in objects if not isinstance(each, Pod | PodTemplate | CapacityBuffer)
            }
        namespaces = {name: (known.namespaces or {}).get(name) or _Namespace() for name in names}
        for name in changed:
            namespaces[name].queries, namespaces[name].is_due = _queries(snapshot, name), True
        mark = snapshot.journal.mark
    if known.namespaces is None or known.namespaces.keys() - namespaces.keys():
        with run.lease.fenced():
            stored = (
                model.objects.filter(cluster=run.cluster).values_list("namespace", flat=True)
                for model in (Hpa, Vpa)
            )
            _store(
                run, ScalerAssessment(), {}, {name for each in stored for name in each} - namespaces.keys()
            )
    known.mark, known.may_scale, known.namespaces = mark, may_scale, namespaces
    return namespaces, changed


def _queries(snapshot: Snapshot, namespace: str) -> Queries:
    queries = {}
    for hpa in snapshot.in_namespace(kinds.HPA, namespace):
        with suppress(NotReadyError):  # Its review says why.
            pods = selector_of(find_target(hpa, snapshot))
            for index, metric in enumerate(metrics_of(hpa)):
                asked = () if metric.is_of_resource else (codec.encode(metric), pods)
                queries[hpa.name, index] = Query(namespace, *asked)
    return queries


def _review_some(run: Run, namespaces: dict[str, _Namespace], due: list[str], may_scale: bool) -> None:
    """Review a batch of namespaces, taken from the end of `due`."""
    poller, found, done = run.kept(Poller), ScalerAssessment(), list[str]()
    asked_at: dict[tuple[str, str], float] = {}  # Of each HPA's oldest reading.
    with current_snapshot(run) as snapshot:
        now = timezone.now()
        deadline = time.monotonic() + _BATCH_SECONDS
        context = kubectl_context(run.cluster.name)
        while due and (not done or time.monotonic() < deadline):
            done.append(name := due.pop())
            queries = namespaces[name].queries
            # An HPA that has just been edited must not get the answers for its old metrics.
            queries = {
                key: each for key, each in _queries(snapshot, name).items() if queries.get(key) == each
            }
            readings, defaults = poller.readings(name, queries), config().boosting.defaults
            found.extend(assess_scalers(snapshot, name, readings, now, defaults, may_scale, context))
            for (hpa, _), query in queries.items():
                asked_at[name, hpa] = min(asked_at.get((name, hpa), inf), poller.asked_at(query))
        may_scale = may_scale and snapshot.can_read(kinds.HPA)
    found.findings += [each for review in found.reviews for each in standing_still(review, context)]
    if may_scale and Power.SCALE in (held_powers(run) or ()):
        decisions = run.kept(Scaler).scale_all(run, found, asked_at, done)
    else:
        scaled = by_name(each for each in found.hpas if each.mode == Mode.SCALING)
        decisions = (
            dict.fromkeys(scaled, "another installation of Headroom holds the scale permission, and decides")
            if may_scale
            else {}
        )
    with run.lease.fenced():
        _store(run, found, decisions, {*done})
    for name in done:
        namespaces[name].reviewed_at, namespaces[name].is_due = now, False


def _store(run: Run, found: ScalerAssessment, decisions: dict[str, str], namespaces: set[str]) -> None:
    hpas = {key: replace(each, decision=decisions.get(key, "")) for key, each in by_name(found.hpas).items()}
    rows = RowChanges(Hpa, run.cluster, hpas, namespace__in=namespaces)
    record_proposals(run.cluster, rows, timezone.now())
    rows.save()
    RowChanges(Vpa, run.cluster, by_name(found.vpas), namespace__in=namespaces).save()
    save_findings(run.cluster, jobs.REVIEW_SCALERS.name, found.findings, namespaces)
