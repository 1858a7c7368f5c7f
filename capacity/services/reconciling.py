"""Sizes and places a cluster's buffers, stores the results, and writes what the powers allow."""

from datetime import datetime
from functools import partial

from django.utils import timezone

from capacity.config import Power, config
from capacity.domain.buffers import managed_template
from capacity.domain.buffers.assessment import BufferAssessment, assess_buffers
from capacity.domain.buffers.report import report_buffer, report_malformed_buffer
from capacity.domain.buffers.status import BufferVerdict
from capacity.domain.findings import ref
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import KubeObject
from capacity.kube.buffers import write_status, write_template
from capacity.models import Buffer, Cluster
from capacity.services import jobs
from capacity.services.writing import ClusterWriter
from capacity.store.history import record_buffers
from capacity.store.leases import HeldLease
from capacity.store.results import Report, RowChanges, by_name, save_findings
from capacity.store.snapshots import current_snapshot


def reconcile(cluster: Cluster, lease: HeldLease) -> None:
    if not cluster.listed_at:
        return  # No decision is made before the first sync.
    with current_snapshot(cluster) as snapshot:
        now = timezone.now()
        assessment = assess_buffers(snapshot, config().take_over_from)
        counts = {
            kind.plural: snapshot.count(kind) if snapshot.can_read(kind) else None
            for kind in (kinds.NODE, kinds.POD)
        }
        sees_buffers = snapshot.can_read(kinds.BUFFER)
    with lease.fenced():
        if cluster.mirror_is_current and sees_buffers:
            _store(cluster, assessment, now)
        Cluster.objects.filter(pk=cluster.pk).update(reconciled_at=now, **counts)
    with ClusterWriter(cluster, jobs.RECONCILE, lease) as writer:
        if sees_buffers and Power.RECONCILE in config().allow:
            for verdict in assessment.verdicts:
                _write(writer, verdict, now)


def _store(cluster: Cluster, assessment: BufferAssessment, now: datetime) -> None:
    reports = by_name(
        [
            *(report_buffer(each) | _identity(each.result.buffer) for each in assessment.verdicts),
            *(report_malformed_buffer(each) | _identity(each) for each in assessment.malformed),
        ]
    )
    rows = RowChanges(Buffer, cluster, reports)
    record_buffers(cluster, reports, rows, now)
    rows.save()
    save_findings(cluster, jobs.RECONCILE.name, assessment.findings)


def _identity(buffer: KubeObject) -> Report:
    metadata = buffer.metadata
    return {
        "uid": metadata.uid,
        "resource_version": metadata.resource_version,
        "labels": metadata.labels,
        "annotations": metadata.annotations,
    }


def _write(writer: ClusterWriter, verdict: BufferVerdict, now: datetime) -> None:
    result = verdict.result
    buffer, existing, generation = result.buffer, verdict.managed_template, None
    if verdict.writers.controller or result.unreadable or buffer.metadata.deletion_timestamp:
        return
    if result.chunk and existing and managed_template.is_current(existing, buffer, result.chunk.template):
        generation = existing.metadata.generation
    elif result.chunk:
        manifest = managed_template.managed_template_manifest(buffer, result.chunk.template)
        write = partial(write_template, manifest=manifest, existing=existing)
        generation = writer.attempt("write the managed PodTemplate", ref(buffer), write)
        if generation is None:
            return  # A status without its template would promise what no autoscaler can provide.
    status = verdict.status(True, generation, now)
    if status != buffer.status:
        writer.attempt("write the status", ref(buffer), partial(write_status, buffer=buffer, status=status))
