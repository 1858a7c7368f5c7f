"""Lists a cluster's workloads and nodes for the pages, and records how workloads scale and nodes arrive."""

from django.utils import timezone

from capacity.domain.history.arrivals import new_arrivals
from capacity.domain.inventory.nodes import PlacedBuffer, report_nodes
from capacity.domain.inventory.workloads import named_workloads, report_workload
from capacity.engine.leases import HeldLease
from capacity.history.arrivals import recent_arrivals, record_arrivals
from capacity.history.buffers import span_under_way
from capacity.history.replicas import record_replicas
from capacity.mirror.snapshots import current_snapshot
from capacity.models import Buffer, Cluster, Node, Workload
from capacity.store.results import RowChanges


def take_inventory(cluster: Cluster, lease: HeldLease) -> None:
    if not cluster.is_listed_and_current:
        return
    stored = Buffer.objects.filter(cluster=cluster).order_by("key").values_list(*PlacedBuffer._fields)
    buffers = [PlacedBuffer(*row) for row in stored]
    span, recorded = span_under_way(cluster, timezone.now()), recent_arrivals(cluster, timezone.now())
    with current_snapshot(cluster) as snapshot:
        nodes = {report["name"]: report for report in report_nodes(snapshot, buffers)}
        reports = {
            f"{each.namespace}/{each.key}": report_workload(each, snapshot)
            for each in named_workloads(snapshot)
        }
        arrivals = [*new_arrivals(snapshot, recorded, span.start, timezone.now())] if span else []
    rows, node_rows = RowChanges(Workload, cluster, reports), RowChanges(Node, cluster, nodes)
    with lease.fenced():
        record_replicas(cluster, rows, timezone.now())
        record_arrivals(cluster, arrivals)
        rows.save()
        node_rows.save()
