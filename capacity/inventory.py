"""Lists a cluster's workloads and nodes for the pages, and records how workloads scale and nodes arrive."""

import time
from dataclasses import dataclass, field
from math import inf

from django.utils import timezone

from capacity.domain.buffers.result import BufferResult
from capacity.domain.cluster.journal import Mark
from capacity.domain.history.arrivals import new_arrivals
from capacity.domain.inventory.nodes import nodes_touched, report_nodes
from capacity.domain.inventory.workloads import named_workloads, report_workload, workloads_touched
from capacity.engine.ownership import Run
from capacity.history.arrivals import recent_arrivals, record_arrivals
from capacity.history.buffers import span_under_way
from capacity.history.replicas import record_replicas
from capacity.mirror.snapshots import Assessed, current_snapshot
from capacity.models import Cluster, Node, Workload
from capacity.store.results import RowChanges

# What admission would add to a workload without pods is learnt from others, which no change of its own shows.
_IN_FULL_SECONDS = 60


@dataclass
class _Known:
    mark: Mark = field(default_factory=Mark)
    buffers: list[BufferResult] = field(default_factory=list)
    in_full_at: float = -inf


def take_inventory(run: Run) -> None:
    cluster, known, assessment = run.cluster, run.kept(_Known), run.kept(Assessed).latest
    if not (cluster.is_listed_and_current and assessment):
        return
    buffers, started = [each.result for each in assessment.verdicts], time.monotonic()
    span, recorded = span_under_way(cluster, timezone.now()), recent_arrivals(cluster, timezone.now())
    with current_snapshot(run) as snapshot:
        now, mark, changed = timezone.now(), snapshot.journal.mark, snapshot.journal.since(known.mark)
        names = (
            {*snapshot.node_table.names}
            if changed is None
            else nodes_touched(changed, known.buffers, buffers)
        )
        in_full = changed is None or started - known.in_full_at > _IN_FULL_SECONDS
        touched = snapshot.workloads.keys() if in_full else workloads_touched(changed or [], snapshot)
        workloads = named_workloads(snapshot.workloads[key] for key in touched if key in snapshot.workloads)
        reports = {f"{each.namespace}/{each.key}": report_workload(each, snapshot) for each in workloads}
        nodes = {report["name"]: report for report in report_nodes(snapshot, buffers, names)}
        arrivals = [*new_arrivals(snapshot, recorded, span.start, now)] if span else []
        keys = {} if in_full else {"key__in": [f"{key.namespace}/{key}" for key in touched]}
    rows = RowChanges(Workload, cluster, reports, **keys)
    node_rows = RowChanges(Node, cluster, nodes, **({} if changed is None else {"key__in": names}))
    with run.lease.fenced():
        record_replicas(cluster, rows, now)
        record_arrivals(cluster, arrivals)
        rows.save()
        node_rows.save()
        Cluster.objects.filter(pk=cluster.pk).update(inventoried_at=now)
    known.mark, known.buffers, known.in_full_at = mark, buffers, started if in_full else known.in_full_at
