"""Sizes and places a cluster's buffers, stores the results, and writes what the powers allow."""

from collections.abc import Mapping
from datetime import datetime

from django.utils import timezone

from capacity.boosts import publishing
from capacity.buffers.memory import Memory, known_rivals, read_memories, save_memories
from capacity.buffers.writes import write_buffer, write_placeholders
from capacity.config import Power, config
from capacity.domain.boost.surroundings import Survey
from capacity.domain.buffers.assessment import BufferAssessment, assess_buffers
from capacity.domain.buffers.findings import condition_not_kept
from capacity.domain.buffers.report import report_buffer, report_identity, report_malformed_buffer
from capacity.domain.objects import codec, kinds
from capacity.domain.placeholders.injection import unattended_placeholders
from capacity.domain.placeholders.restraint import Restraint
from capacity.engine import jobs
from capacity.engine.leases import HeldLease
from capacity.engine.writes import ClusterWriter
from capacity.history.buffers import record_buffers
from capacity.mirror.snapshots import current_snapshot
from capacity.models import Buffer, Cluster
from capacity.store.results import RowChanges, by_name, save_findings


def reconcile(cluster: Cluster, lease: HeldLease) -> None:
    if not cluster.listed_at:
        return  # No decision is made before the first sync.
    halted = publishing.halted_workloads(cluster, timezone.now())
    rivals, memories, sizes = known_rivals(cluster), read_memories(cluster), Power.RECONCILE in config().allow
    with current_snapshot(cluster) as snapshot:
        now = timezone.now()
        assessment = assess_buffers(snapshot, now, rivals, config().injection, _restraint(cluster, memories))
        if Power.INJECT not in config().allow:
            assessment.findings += unattended_placeholders(snapshot)
        for verdict in assessment.verdicts if sizes else ():
            written = memories.get(verdict.result.buffer.uid, Memory()).written
            assessment.findings += condition_not_kept(verdict, written.is_contested)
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
        is_wanted = assessment.injection is not None and assessment.injection.is_wanted
        Cluster.objects.filter(pk=cluster.pk).update(
            reconciled_at=now,
            injector=assessment.rivals.injector,
            first_wanted_at=cluster.first_wanted_at or (now if is_wanted else None),
            **counts,
        )
    with ClusterWriter(cluster, jobs.RECONCILE, lease) as writer:
        if assessment.injection:
            write_placeholders(writer, assessment.injection)
        if not (sees_buffers and (sizes or assessment.injection)):
            return
        remembered, replaced = {}, assessment.injection.replaced if assessment.injection else {}
        for verdict in assessment.verdicts:
            earlier = memories.get(uid := verdict.result.buffer.uid, Memory())
            written = write_buffer(writer, verdict, sizes, earlier.written, now)
            remembered[uid] = Memory(written, replaced.get(uid, earlier.replaced))
    if remembered != memories:
        with lease.fenced():
            save_memories(cluster, memories, remembered)


def _restraint(cluster: Cluster, memories: Mapping[str, Memory]) -> Restraint:
    survey = codec.convert(cluster.survey, Survey)
    may_have_injector = bool(survey.autoscaler) or survey.can_resize is None  # Or it is not surveyed yet.
    return Restraint(
        may_have_injector, cluster.first_wanted_at, {uid: each.replaced for uid, each in memories.items()}
    )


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
