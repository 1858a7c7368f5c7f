"""Every decision about a cluster's buffers, for the tasks and `plan` alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from capacity.domain.buffers.evaluation import size_namespace
from capacity.domain.buffers.findings import buffer_findings
from capacity.domain.buffers.managed_template import find_managed_template
from capacity.domain.buffers.outlooks import Foreseen, NodeSearch, node_search, unasked, with_outlook
from capacity.domain.buffers.pause_pods import pause_pod_findings
from capacity.domain.buffers.placeholders.caps import InjectionPolicy
from capacity.domain.buffers.placeholders.injection import (
    Injection,
    plan_injection,
    remembered_injector,
    share_caps,
)
from capacity.domain.buffers.placeholders.restraint import Restraint
from capacity.domain.buffers.placing import place_buffers, placeholders_by_node
from capacity.domain.buffers.result import BufferResult
from capacity.domain.buffers.rivalry import with_holders
from capacity.domain.buffers.status import BufferVerdict
from capacity.domain.buffers.writers import Rivals
from capacity.domain.cluster.journal import Kept, Mark, Reuse
from capacity.domain.cluster.loans import borrowers
from capacity.domain.cluster.misplaced import misplaced_findings
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.steering import Steering
from capacity.domain.findings import Code, Finding, ObjectRef, Severity
from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import Condition, KubeObject, Malformed, oldest_first
from capacity.domain.pools.bookings import booking_findings
from capacity.domain.pools.outlook import ON_LOAN
from capacity.domain.simulation.forecast import Scenario, Trail, simulate


class _Sized(NamedTuple):
    verdicts: list[BufferVerdict]  # Without their fit.
    is_local: bool  # Only a change in their namespace bears on them, and not the time or other pods.


@dataclass
class BufferAssessment:
    verdicts: list[BufferVerdict] = field(default_factory=list)
    malformed: list[Malformed] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    rivals: Rivals = field(default_factory=Rivals)
    injection: Injection | None = None
    search: NodeSearch | None = field(default=None, compare=False)  # Left for the caller to run.
    # The work that the next assessment may reuse.
    steering: Steering | None = field(default=None, compare=False)
    mark: Mark = field(default=Mark(), compare=False)
    sized: dict[str, _Sized] = field(default_factory=dict, compare=False)
    today: Trail | None = field(default=None, compare=False)
    later: Trail | None = field(default=None, compare=False)  # Once the boosts have ended.
    kept: Kept = field(default_factory=dict, compare=False)


def assess_buffers(
    snapshot: Snapshot,
    now: datetime,
    rivals: Rivals | None = None,
    inject: InjectionPolicy | None = None,
    restraint: Restraint | None = None,
    earlier: BufferAssessment | None = None,
    foreseen: Mapping[str, Foreseen] | None = None,
) -> BufferAssessment:
    """Sizes and places every buffer, and plans its placeholders.

    An `earlier` one changes no answer. It saves work, and an unchanged verdict stays the same object.
    With what an earlier search has `foreseen`, the search for nodes is left to the caller.
    """
    rivals, earlier = (rivals or Rivals()).seeing(snapshot.all(kinds.BUFFER)), earlier or BufferAssessment()
    reuse, changed = Reuse(earlier.kept), snapshot.journal.since(earlier.mark)
    if changed is None or rivals != earlier.rivals:
        earlier, changed = BufferAssessment(), []
    found = BufferAssessment(rivals=rivals, mark=snapshot.journal.mark, kept=reuse.kept)

    found.steering = snapshot.steering
    touched = {each.namespace for each in changed} | _steered_anew(earlier.steering, snapshot)
    for namespace in snapshot.namespaces_with(kinds.BUFFER):
        known = earlier.sized.get(namespace)
        holds = known and known.is_local and namespace not in touched
        found.sized[namespace] = known if known and holds else _size(namespace, snapshot, now, rivals, known)
    unplaced = [verdict for each in found.sized.values() for verdict in each.verdicts]
    unplaced.sort(key=lambda each: oldest_first(each.result.buffer))
    results = sized = [each.result for each in unplaced]
    writers = [each.writers for each in unplaced]
    shares = share_caps(zip(sized, writers, strict=True), snapshot, inject) if inject else None

    if snapshot.can_read(kinds.NODE) and snapshot.can_read(kinds.POD):
        today = simulate(snapshot, now, earlier=earlier.today)
        results = with_holders(place_buffers(sized, today, reuse), today.room, reuse)
        held_back = unasked(zip(results, writers, strict=True), shares.granted if shares else {}, snapshot)
        search, outlooks = node_search(results, today, held_back), foreseen or {}
        if search and (foreseen is None or search.is_quick):
            outlooks, search = reuse("outlooks", search.inputs, search.run), None
        results = [with_outlook(each, outlooks, reuse) for each in results]
        found.today, found.search = today.trail, search
        if snapshot.boosted_pods and any(each.shortfall for each in results):
            later = simulate(snapshot, now, Scenario(repaid=borrowers(snapshot)), earlier.later)
            results, found.later = (
                [*map(_with_loan, results, place_buffers(sized, later, Reuse()))],
                later.trail,
            )
    provisioning: dict[str, Condition] = {}
    if inject and shares and snapshot.can_read(kinds.BUFFER) and snapshot.can_read(kinds.POD):
        buffers = [*zip(results, writers, strict=True)]
        found.injection = plan_injection(
            buffers, snapshot, inject, shares, restraint or Restraint(), now, reuse
        )
        found.findings += remembered_injector(rivals) + found.injection.findings
        provisioning = found.injection.provisioning
    held = snapshot.of_holders(placeholders_by_node)
    for result, each in zip(results, unplaced, strict=True):
        uid = result.buffer.uid
        parts = (
            result,
            each.writers,
            each.managed_template,
            provisioning.get(uid),
            held[uid].total() if uid in held else 0,
        )
        verdict, findings = reuse(uid, parts, _judge, *parts)
        found.verdicts.append(verdict)
        found.findings += findings
    found.malformed = [obj for kind, obj in snapshot.malformed.values() if kind is kinds.BUFFER]
    found.findings += [_malformed(kind, obj) for kind, obj in snapshot.malformed.values()]
    found.findings += booking_findings(snapshot, now)
    found.findings += pause_pod_findings(snapshot, found.verdicts)
    found.findings += misplaced_findings(snapshot)
    return found


def _steered_anew(before: Steering | None, snapshot: Snapshot) -> set[str]:
    """Finds the namespaces in which a learnt size has changed, or what Headroom may do with one."""
    if (now := snapshot.steering) == before:
        return set()
    if not (now and before) or now._replace(learnt={}) != before._replace(learnt={}):
        return {*snapshot.namespaces_with(kinds.BUFFER)}
    changed = (snapshot.by_uid(uid) for uid, _ in now.learnt.items() ^ before.learnt.items())
    return {each.namespace for each in changed if each}


def _size(
    namespace: str, snapshot: Snapshot, now: datetime, rivals: Rivals, earlier: _Sized | None
) -> _Sized:
    results = size_namespace(namespace, snapshot, now, rivals)
    verdicts = [
        BufferVerdict(each, rivals.of(each.buffer), find_managed_template(each.buffer, snapshot))
        for each in results
    ]
    is_local = not any(
        each.schedule
        or each.unreadable
        or (
            (ref := each.buffer.spec.scalable_ref) and not ref.api_group
        )  # It is read by the autoscaler's rule.
        or (each.chunk and (each.chunk.demand.claims or not each.chunk.admitted.is_local))
        for each in results
    )
    return _Sized(earlier.verdicts if earlier and earlier.verdicts == verdicts else verdicts, is_local)


def _with_loan(result: BufferResult, later: BufferResult) -> BufferResult:
    on_loan = (later.ready_replicas or 0) - (result.ready_replicas or 0)
    if on_loan <= 0:
        return result
    return replace(result, on_loan=on_loan, foreseen=result.foreseen if later.shortfall else ON_LOAN)


def _judge(*parts: Any) -> tuple[BufferVerdict, list[Finding]]:
    verdict = BufferVerdict(*parts)
    return verdict, [*buffer_findings(verdict)]


def _malformed(kind: Kind[KubeObject], obj: Malformed) -> Finding:
    return Finding(
        Code.MALFORMED_OBJECT,
        f"{kind.name} {obj.name} cannot be read, and is left out of every decision: {obj.error}",
        "Correct that field.",
        (ObjectRef(kind.name, obj.namespace, obj.name),),
        graded=Severity.CRITICAL if kind is kinds.BUFFER else Severity.WARNING,
    )
