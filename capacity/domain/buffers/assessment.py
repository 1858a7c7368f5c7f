"""Every decision about a cluster's buffers, for the tasks and `plan` alike."""

from dataclasses import dataclass, replace
from datetime import datetime

from capacity.domain.boost.loans import room_without_loans
from capacity.domain.buffers.evaluation import place_buffers, placeholders_by_node, size_buffers
from capacity.domain.buffers.findings import buffer_findings
from capacity.domain.buffers.managed_template import find_managed_template
from capacity.domain.buffers.result import BufferResult
from capacity.domain.buffers.status import BufferVerdict
from capacity.domain.buffers.writers import Rivals
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.findings import Finding, ObjectRef, Severity
from capacity.domain.fit.pending import place_pending_pods
from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject, Malformed
from capacity.domain.pause_pods.findings import pause_pod_findings
from capacity.domain.placeholders.caps import InjectionPolicy
from capacity.domain.placeholders.injection import Injection, plan_injection, remembered_injector
from capacity.domain.placeholders.restraint import Restraint


@dataclass
class BufferAssessment:
    verdicts: list[BufferVerdict]
    malformed: list[Malformed]
    findings: list[Finding]
    rivals: Rivals
    injection: Injection | None = None


def assess_buffers(
    snapshot: Snapshot,
    now: datetime,
    rivals: Rivals | None = None,
    inject: InjectionPolicy | None = None,
    restraint: Restraint | None = None,
) -> BufferAssessment:
    rivals = (rivals or Rivals()).seeing(snapshot.all(kinds.BUFFER))
    results = size_buffers(snapshot, now, rivals)
    if snapshot.can_read(kinds.NODE) and snapshot.can_read(kinds.POD):
        room = snapshot.room()
        place_pending_pods(snapshot, room)
        place_buffers(results, snapshot, room)
        if snapshot.boosted_pods and any(each.shortfall for each in results):
            _count_loans(results, snapshot)

    held = placeholders_by_node(snapshot)
    verdicts = [
        BufferVerdict(
            result,
            rivals.of(result.buffer),
            find_managed_template(result.buffer, snapshot),
            running_placeholders=held[result.buffer.uid].total(),
        )
        for result in results
    ]
    assessment = BufferAssessment(
        verdicts,
        malformed=[obj for kind, obj in snapshot.malformed.values() if kind is kinds.BUFFER],
        findings=[finding for verdict in verdicts for finding in buffer_findings(verdict)],
        rivals=rivals,
    )
    assessment.findings += [_malformed(kind, obj) for kind, obj in snapshot.malformed.values()]
    assessment.findings += pause_pod_findings(snapshot, verdicts)
    assessment.findings += snapshot.misplaced.findings(snapshot.by_uid)
    if inject and snapshot.can_read(kinds.BUFFER) and snapshot.can_read(kinds.POD):
        assessment.injection = plan_injection(verdicts, snapshot, inject, restraint or Restraint(), now)
        assessment.findings += remembered_injector(rivals)
        assessment.findings += assessment.injection.findings
    return assessment


def _count_loans(results: list[BufferResult], snapshot: Snapshot) -> None:
    afterwards = [replace(each, unverified=[]) for each in results]
    place_buffers(afterwards, snapshot, room_without_loans(snapshot))
    for result, later in zip(results, afterwards, strict=True):
        result.on_loan = max(0, (later.ready_replicas or 0) - (result.ready_replicas or 0))


def _malformed(kind: Kind[KubeObject], obj: Malformed) -> Finding:
    return Finding(
        "malformed-object",
        Severity.CRITICAL if kind is kinds.BUFFER else Severity.WARNING,
        f"{kind.name} {obj.name} cannot be read, and is left out of every decision: {obj.error}",
        "Correct that field.",
        (ObjectRef(kind.name, obj.namespace, obj.name),),
    )
