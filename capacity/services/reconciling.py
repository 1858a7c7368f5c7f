"""Sizes and places a cluster's buffers, stores the results, and writes what the powers allow."""

from datetime import datetime

from django.utils import timezone

from capacity.config import Power, config
from capacity.domain.buffers.assessment import BufferAssessment, assess_buffers
from capacity.domain.buffers.report import report_buffer, report_identity, report_malformed_buffer
from capacity.domain.objects import kinds
from capacity.domain.placeholders.injection import unattended_placeholders
from capacity.models import Buffer, Cluster
from capacity.services import jobs, publishing
from capacity.services.buffer_writes import write_buffer, write_placeholders
from capacity.services.writing import ClusterWriter
from capacity.store.history import record_buffers
from capacity.store.leases import HeldLease
from capacity.store.results import RowChanges, by_name, save_findings
from capacity.store.snapshots import current_snapshot


def reconcile(cluster: Cluster, lease: HeldLease) -> None:
    if not cluster.listed_at:
        return  # No decision is made before the first sync.
    halted = publishing.halted_workloads(cluster, timezone.now())
    with current_snapshot(cluster) as snapshot:
        now = timezone.now()
        assessment = assess_buffers(snapshot, now, config().take_over_from, config().injection)
        if Power.INJECT not in config().allow:
            assessment.findings += unattended_placeholders(snapshot)
        view = publishing.build_view(cluster, snapshot, assessment, halted, now)
        counts = {
            kind.plural: snapshot.count(kind) if snapshot.can_read(kind) else None
            for kind in (kinds.NODE, kinds.POD)
        }
        sees_buffers = snapshot.can_read(kinds.BUFFER)
    lease.keep()
    publishing.publish(cluster, view)
    with lease.fenced():
        if cluster.mirror_is_current and sees_buffers:
            _store(cluster, assessment, now)
        Cluster.objects.filter(pk=cluster.pk).update(reconciled_at=now, **counts)
    with ClusterWriter(cluster, jobs.RECONCILE, lease) as writer:
        sizes = Power.RECONCILE in config().allow
        if assessment.injection:
            write_placeholders(writer, assessment.injection)
        if sees_buffers and (sizes or assessment.injection):
            for verdict in assessment.verdicts:
                write_buffer(writer, verdict, sizes, now)


def _store(cluster: Cluster, assessment: BufferAssessment, now: datetime) -> None:
    reports = by_name(
        [
            *(report_buffer(each) | report_identity(each.result.buffer) for each in assessment.verdicts),
            *(report_malformed_buffer(each) | report_identity(each) for each in assessment.malformed),
        ]
    )
    rows = RowChanges(Buffer, cluster, reports)
    record_buffers(cluster, reports, rows, now)
    rows.save()
    save_findings(cluster, jobs.RECONCILE.name, assessment.findings)
