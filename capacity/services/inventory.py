"""Lists a cluster's workloads for the pages, and records how they scale."""

from django.utils import timezone

from capacity.domain.inventory import named_workloads, report_workload
from capacity.models import Cluster, Workload
from capacity.store.leases import HeldLease
from capacity.store.replica_history import record_replicas
from capacity.store.results import RowChanges
from capacity.store.snapshots import current_snapshot


def take_inventory(cluster: Cluster, lease: HeldLease) -> None:
    if not (cluster.listed_at and cluster.mirror_is_current):
        return
    with current_snapshot(cluster) as snapshot:
        workloads = list(named_workloads(snapshot))
    reports = {f"{each.namespace}/{each.key}": report_workload(each) for each in workloads}
    with lease.fenced():
        rows = RowChanges(Workload, cluster, reports)
        record_replicas(cluster, rows, timezone.now())
        rows.save()
