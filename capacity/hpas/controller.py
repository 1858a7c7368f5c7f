"""Reviews a cluster's HPAs and VPAs on fresh metrics, and scales the HPAs that are handed over."""

from contextlib import suppress

from django.utils import timezone

from capacity.config import Power, config
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import NotReadyError, selector_of
from capacity.domain.hpa.assessment import ScalerAssessment, assess_scalers, namespaces_with_scalers
from capacity.domain.hpa.findings import standing_still
from capacity.domain.hpa.readings import Readings, metrics_of
from capacity.domain.hpa.review import find_target
from capacity.domain.objects import kinds, selectors
from capacity.domain.objects.hpas import MetricSpec
from capacity.engine import jobs
from capacity.engine.leases import HeldLease
from capacity.engine.writes import ClusterWriter
from capacity.history.replicas import record_proposals
from capacity.hpas.scaler import Scaler
from capacity.kube.client import client_for
from capacity.kube.kubeconfig import kubectl_context
from capacity.kube.metrics import MetricReader
from capacity.mirror.snapshots import current_snapshot
from capacity.models import Cluster, Hpa, Vpa
from capacity.store.results import RowChanges, by_name, save_findings

Wanted = dict[tuple[str, int], tuple[MetricSpec, selectors.Selector]]


def review_scalers(cluster: Cluster, lease: HeldLease) -> None:
    if not cluster.is_listed_and_current:
        return
    with current_snapshot(cluster) as snapshot:
        wanted = {each: _wanted_metrics(snapshot, each) for each in namespaces_with_scalers(snapshot)}
        sees_hpas = snapshot.can_read(kinds.HPA)
    settings, found, context = config(), ScalerAssessment(), kubectl_context(cluster.name)
    reader, may_scale = MetricReader(client_for(cluster.name)), Power.SCALE in settings.allow
    # A namespace at a time, so that the metrics are fresh and other jobs get the snapshot in between.
    for namespace, metrics in wanted.items():
        lease.keep()
        readings = _poll(reader, namespace, metrics)
        with current_snapshot(cluster) as snapshot:
            if not cluster.mirror_is_current:
                return
            now, defaults = timezone.now(), settings.boosting.defaults
            found.extend(assess_scalers(snapshot, namespace, readings, now, defaults, may_scale, context))

    hpas = by_name(each | {"decision": ""} for each in found.hpas)
    with ClusterWriter(cluster, jobs.REVIEW_SCALERS, lease) as writer:
        if may_scale and sees_hpas:
            for key, reason in Scaler(cluster, lease, writer).scale_all(found.reviews, hpas).items():
                hpas[key]["decision"] = reason
    with lease.fenced():
        rows = RowChanges(Hpa, cluster, hpas)
        record_proposals(cluster, rows, timezone.now())
        rows.save()
        RowChanges(Vpa, cluster, by_name(found.vpas)).save()
        unscaled = [finding for review in found.reviews for finding in standing_still(review, context)]
        save_findings(cluster, jobs.REVIEW_SCALERS.name, found.findings + unscaled)


def _wanted_metrics(snapshot: Snapshot, namespace: str) -> Wanted:
    wanted: Wanted = {}
    for hpa in snapshot.in_namespace(kinds.HPA, namespace):
        with suppress(NotReadyError):  # Its review says why.
            pods = selector_of(find_target(hpa, snapshot))
            wanted |= {(hpa.name, index): (metric, pods) for index, metric in enumerate(metrics_of(hpa))}
    return wanted


def _poll(reader: MetricReader, namespace: str, wanted: Wanted) -> Readings:
    others = {
        key: reader.read(namespace, *each) for key, each in wanted.items() if not each[0].is_of_resource
    }
    pods, unavailable = reader.read_pods(namespace) if len(others) < len(wanted) else ({}, "")
    return Readings(pods, unavailable, others)
