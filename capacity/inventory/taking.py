"""Lists workloads, nodes and pools for the pages, and records scalings and what happens to nodes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils import timezone

from capacity.config import config
from capacity.domain.buffers.result import BufferResult
from capacity.domain.cluster.budgets import budget_findings
from capacity.domain.cluster.held_room import held_by_pause_pods
from capacity.domain.cluster.journal import Mark
from capacity.domain.cluster.machines import SampleNode
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.history.arrivals import new_arrivals, once_gated
from capacity.domain.inventory.nodes import nodes_touched, report_nodes
from capacity.domain.inventory.workloads import named_workloads, report_workload, workloads_touched
from capacity.domain.objects import kinds
from capacity.domain.objects.workloads import WorkloadKey
from capacity.domain.pools.reading import machines_to_remember, pools_of, samples_of
from capacity.domain.pools.report import pool_findings, report_pools
from capacity.domain.scale_down.pins import Pin
from capacity.domain.slots import slot_of
from capacity.domain.why.uncreated import refused_pods
from capacity.engine import jobs
from capacity.engine.alarms import alarms
from capacity.engine.ownership import Run
from capacity.history.buffers import record_pause_pods, recorded_pause_pods, span_under_way
from capacity.history.families import FamilyRecorder
from capacity.history.nodes import (
    read_supply,
    recent_arrivals,
    record_arrivals,
    record_nodes,
    remember_machines,
)
from capacity.history.pools import record_pools
from capacity.history.replicas import record_replicas
from capacity.mirror.snapshots import Assessed, Pinned, Supplied, current_snapshot
from capacity.models import Cluster, Node, Pool, PoolTotal, Workload
from capacity.store.results import Report, RowChanges, save_findings

# What admission would add to a workload without pods is learnt from others, which no change of its own shows.
_IN_FULL_SECONDS = 60
_REVIEWED_IN_A_RUN = 400
_REPORTED_AT_ONCE = 100  # Every other job waits while the snapshot is held.
_REMEMBER_SECONDS = 24 * 3600
_TICK = timedelta(milliseconds=1)


@dataclass
class _Known:
    mark: Mark = field(default_factory=Mark)
    buffers: list[BufferResult] = field(default_factory=list)
    machines: list[SampleNode] | None = None
    owners: Mapping[str, str] = field(default_factory=dict)
    pins: Mapping[str, list[Pin]] = field(default_factory=dict)
    table: NodeTable | None = None
    pause_pods: Mapping[tuple[str, str], Report] | None = None
    pools_slot: datetime | None = None
    families: FamilyRecorder = field(default_factory=FamilyRecorder)
    gated: set[str] = field(default_factory=set)
    unreviewed: list[WorkloadKey] = field(default_factory=list)


def take_inventory(run: Run) -> None:
    cluster, known, assessed = run.cluster, run.kept(_Known), run.kept(Assessed)
    if not (cluster.is_listed_and_current and (assessment := assessed.latest)):
        return
    buffers = [each.result for each in assessment.verdicts]
    span, recorded = span_under_way(cluster, timezone.now()), recent_arrivals(cluster, timezone.now())
    with current_snapshot(run) as snapshot:
        now, mark, changed = timezone.now(), snapshot.journal.mark, snapshot.journal.since(known.mark)
        names = (
            {*snapshot.node_table.names}
            if changed is None
            else nodes_touched(changed, known.buffers, buffers)
        )
        owners = samples_of(snapshot)[1]
        if owners is not known.owners:  # A pool can be seen after its nodes.
            names |= {name for name, pool in owners.items() if known.owners.get(name) != pool}
        if (pins := run.kept(Pinned).latest) is not known.pins:
            names |= {name for name in owners if pins.get(name) != known.pins.get(name)}
        in_full = changed is None
        if not (in_full or known.unreviewed) and run.is_due("all workloads"):
            known.unreviewed = [*snapshot.workloads]
        turn = known.unreviewed[-_REVIEWED_IN_A_RUN:]
        touched = [
            *(snapshot.workloads if changed is None else {*workloads_touched(changed, snapshot), *turn})
        ]
        nodes = {report.name: report for report in report_nodes(snapshot, buffers, names, pins)}
        table, knows_nodes = snapshot.node_table, snapshot.can_read(kinds.NODE)
        # A node's event comes before the shortfall that reconciliation has already recorded for it.
        nodes_seen_at = assessed.nodes_seen_at or now
        assessed.nodes, assessed.nodes_seen_at = table, None
        known.gated = once_gated(snapshot, known.gated)
        arrivals = [*new_arrivals(snapshot, recorded, known.gated, span.start, now)] if span else []
        pools = pools_of(snapshot, now)
        findings = [*pool_findings(pools), *budget_findings(snapshot)]
        of_pools = {each.name: each for each in report_pools(pools, snapshot, now)}
        machines, pause_pods = machines_to_remember(snapshot), held_by_pause_pods(snapshot)
        census = known.families.take(changed, snapshot)
    _list_workloads(run, touched, in_full, now)
    node_rows = RowChanges(Node, cluster, nodes, **({} if changed is None else {"key__in": names}))
    pool_rows = RowChanges(Pool, cluster, of_pools)
    has_news = machines != known.machines or run.is_due("machines")
    recorded_pods = recorded_pause_pods(cluster) if known.pause_pods is None else known.pause_pods
    pools_slot = slot_of(now, min(PoolTotal.KEPT))
    with run.lease.fenced():
        remember_machines(cluster, machines if has_news else [], now)
        record_pause_pods(cluster, pause_pods, recorded_pods, now)
        save_findings(cluster, jobs.TAKE_INVENTORY.name, findings)
        due = of_pools if pools_slot != known.pools_slot else pool_rows.changed
        record_pools(cluster, (of_pools[name] for name in due), now)
        pool_rows.save()
        known.families.record(cluster, census, now)
        record_arrivals(cluster, arrivals)
        if cluster.inventoried_at and knows_nodes:
            record_nodes(
                cluster, node_rows, known.buffers, (known.table or table, table), nodes_seen_at - _TICK
            )
        node_rows.save()
        Cluster.objects.filter(pk=cluster.pk).update(inventoried_at=now)
    if has_news or arrivals:
        run.kept(Supplied).latest, known.machines = read_supply(cluster), machines
        run.rest("machines", _REMEMBER_SECONDS)
    del known.unreviewed[-_REVIEWED_IN_A_RUN:]
    if known.unreviewed:
        alarms.set(cluster.name, jobs.TAKE_INVENTORY)
    elif in_full or turn:
        run.rest("all workloads", _IN_FULL_SECONDS)
    known.pause_pods, known.owners, known.table, known.pools_slot = pause_pods, owners, table, pools_slot
    known.families.settle(census)
    if any(each.target for each in (*buffers, *known.buffers)):
        run.request(jobs.KEEP_SIZES)
        minute = config().sizing_minute_seconds  # The first inventory of each one closes the last.
        alarms.set(cluster.name, jobs.TAKE_INVENTORY, after=minute - now.timestamp() % minute)
    known.mark, known.buffers, known.pins = mark, buffers, pins


def _list_workloads(run: Run, touched: Sequence[WorkloadKey], are_all: bool, now: datetime) -> None:
    """Store the rows of these workloads, and delete those of the ones that have gone."""
    by_row: dict[str, list[WorkloadKey]] = defaultdict(list)  # Two groups may have a kind of one name.
    for key in touched:
        by_row[f"{key.namespace}/{key}"].append(key)
    stored = Workload.objects.filter(cluster=run.cluster).values_list("key", flat=True) if are_all else ()
    names = sorted({*by_row, *stored})
    for start in range(0, len(names), _REPORTED_AT_ONCE):
        among = names[start : start + _REPORTED_AT_ONCE]
        with current_snapshot(run) as snapshot:
            found = filter(None, (snapshot.workloads.get(key) for name in among for key in by_row[name]))
            reports = {
                f"{each.namespace}/{each.key}": report_workload(each, snapshot, refused_pods(each, snapshot))
                for each in named_workloads(found)
            }
        rows = RowChanges(Workload, run.cluster, reports, key__in=among)
        if rows.changed or rows.removed:
            with run.lease.fenced():
                record_replicas(run.cluster, rows, now)
                rows.save()
