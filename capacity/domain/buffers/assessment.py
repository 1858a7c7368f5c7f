"""Every decision about a cluster's buffers, for the tasks and `plan` alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import repeat
from typing import Any

from capacity.domain.buffers.findings import buffer_findings
from capacity.domain.buffers.outlooks import Foreseen, NodeSearch, Unasked, node_search, unasked, with_outlook
from capacity.domain.buffers.pause_pods import pause_pod_findings
from capacity.domain.buffers.placeholders.caps import InjectionPolicy
from capacity.domain.buffers.placeholders.injection import (
    Injection,
    plan_injection,
    remembered_injector,
    share_caps,
)
from capacity.domain.buffers.placeholders.restraint import Restraint
from capacity.domain.buffers.placing import fit_by_zone, place_buffers, placeholders_by_node
from capacity.domain.buffers.result import BufferResult, ZoneFit
from capacity.domain.buffers.rivalry import with_holders
from capacity.domain.buffers.sizes import Sizes, current_sizes
from capacity.domain.buffers.status import BufferVerdict
from capacity.domain.buffers.writers import Rivals, is_injected_by_another
from capacity.domain.cluster.journal import Kept, Reuse
from capacity.domain.cluster.loans import borrowers
from capacity.domain.cluster.misplaced import misplaced_findings
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.findings import Code, Finding, ObjectRef, Severity
from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import Condition, KubeObject, Malformed
from capacity.domain.pools.bookings import booking_findings
from capacity.domain.pools.outlook import ON_LOAN
from capacity.domain.simulation.forecast import Forecast, Scenario, Trail, simulate


@dataclass
class BufferAssessment:
    verdicts: list[BufferVerdict] = field(default_factory=list)
    malformed: list[Malformed] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    zones: dict[str, list[ZoneFit]] = field(default_factory=dict)  # By the UIDs of those that were placed.
    rivals: Rivals = field(default_factory=Rivals)
    injection: Injection | None = None
    search: NodeSearch | None = field(default=None, compare=False)  # Left for the caller to run.
    by_uid: dict[str, BufferVerdict] = field(default_factory=dict, compare=False)  # The same verdicts.
    # The work that the next assessment may reuse.
    sizes: Sizes = field(default_factory=Sizes, compare=False)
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
    earlier, rivals = earlier or BufferAssessment(), rivals or Rivals()
    reuse, marked = Reuse(earlier.kept), [*snapshot.where(is_injected_by_another)]
    rivals = reuse(Rivals, (rivals, marked), rivals.seeing, marked)
    sizes = current_sizes(snapshot, now, rivals, earlier.sizes)
    found = BufferAssessment(rivals=rivals, sizes=sizes, kept=reuse.kept)

    uids, unplaced = [*sizes.verdicts], sizes.verdicts.values()
    results = sized = [each.result for each in unplaced]
    writers = [each.writers for each in unplaced]
    shares = share_caps(sized, writers, snapshot, inject, reuse) if inject else None

    if snapshot.can_read(kinds.NODE) and snapshot.can_read(kinds.POD):
        today = simulate(snapshot, now, earlier=earlier.today)
        results, found.today = place_buffers(sized, today, reuse), today.trail
        found.zones = fit_by_zone(results, today.room, reuse)
        if any(each.shortfall for each in results):
            held_back = unasked(
                zip(results, writers, strict=True), shares.granted if shares else {}, snapshot
            )
            results, found.search = _explain_shortfalls(results, today, held_back, foreseen, reuse)
            if snapshot.boosted_pods:
                later = simulate(snapshot, now, Scenario(repaid=borrowers(snapshot)), earlier.later)
                repaid, found.later = place_buffers(sized, later, reuse.apart("later")), later.trail
                results = reuse.each("loans", uids, zip(results, repaid, strict=True), _with_loan)
    provisioning: dict[str, Condition] = {}
    if inject and shares and snapshot.can_read(kinds.BUFFER) and snapshot.can_read(kinds.POD):
        restraint = restraint or Restraint()
        found.injection = plan_injection(results, writers, snapshot, inject, shares, restraint, now, reuse)
        found.findings += remembered_injector(rivals) + found.injection.findings
        provisioning = found.injection.provisioning
    templates, running = [each.managed_template for each in unplaced], snapshot.of_holders(_running)
    parts = zip(
        results,
        writers,
        templates,
        map(provisioning.get, uids),
        map(running.get, uids, repeat(0)),
        strict=True,
    )
    for verdict, findings in reuse.each(BufferVerdict, uids, parts, _judge):
        found.verdicts.append(verdict)
        found.findings += findings
    found.by_uid = dict(zip(uids, found.verdicts, strict=True))
    found.malformed = [obj for kind, obj in snapshot.malformed.values() if kind is kinds.BUFFER]
    found.findings += [_malformed(kind, obj) for kind, obj in snapshot.malformed.values()]
    found.findings += booking_findings(snapshot, now)
    found.findings += pause_pod_findings(snapshot, found.verdicts)
    found.findings += misplaced_findings(snapshot)
    return found


def _explain_shortfalls(
    placed: list[BufferResult],
    today: Forecast,
    held_back: Mapping[str, Unasked],
    foreseen: Mapping[str, Foreseen] | None,
    reuse: Reuse,
) -> tuple[list[BufferResult], NodeSearch | None]:
    """Gives each short buffer its rivals and its outlook. A search that is left to do is returned too."""
    today.replay.catch_up()
    results = reuse("holders", (placed, today.trail), with_holders, placed, today.room)
    search, outlooks = node_search(results, today, held_back, reuse), foreseen or {}
    if search and (foreseen is None or search.is_quick):
        outlooks, search = reuse("outlooks", search.inputs, search.run), None
    return [with_outlook(each, outlooks, reuse) if each.shortfall else each for each in results], search


def _running(snapshot: Snapshot) -> dict[str, int]:
    return {uid: nodes.total() for uid, nodes in snapshot.of_holders(placeholders_by_node).items()}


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
