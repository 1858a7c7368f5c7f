"""Stores what a cluster's HPAs and VPAs say."""

from capacity.domain.objects import kinds
from capacity.domain.objects.codec import to_document
from capacity.domain.objects.hpas import HorizontalPodAutoscaler
from capacity.domain.objects.vpas import VerticalPodAutoscaler
from capacity.models import Cluster, Hpa, Vpa
from capacity.store.leases import HeldLease
from capacity.store.results import Report, RowChanges, by_name
from capacity.store.snapshots import current_snapshot


def review_scalers(cluster: Cluster, lease: HeldLease) -> None:
    if not cluster.listed_at:
        return
    with current_snapshot(cluster) as snapshot:
        hpas = by_name(map(_report_hpa, snapshot.all(kinds.HPA)))
        vpas = by_name(map(_report_vpa, snapshot.all(kinds.VPA)))
    with lease.fenced():
        RowChanges(Hpa, cluster, hpas).save()
        RowChanges(Vpa, cluster, vpas).save()


def _report_hpa(hpa: HorizontalPodAutoscaler) -> Report:
    return {
        "namespace": hpa.namespace,
        "name": hpa.name,
        "workload": str(hpa.spec.scale_target_ref),
        "min_replicas": hpa.spec.min_replicas,
        "max_replicas": hpa.spec.max_replicas,
        "current_replicas": hpa.status.current_replicas,
        "desired_replicas": hpa.status.desired_replicas,
    }


def _report_vpa(vpa: VerticalPodAutoscaler) -> Report:
    return {
        "namespace": vpa.namespace,
        "name": vpa.name,
        "workload": str(vpa.spec.target_ref),
        "mode": vpa.spec.update_policy.update_mode,
        "recommendation": to_document(vpa.recommendations),
        "boost_policy": to_document(vpa.spec.startup_boost),
    }
