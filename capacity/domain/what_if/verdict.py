"""Whether a what-if or a change passes, for `plan`, the API and the page alike."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from capacity.domain.acceptances import acceptances_in
from capacity.domain.admission.chunk import chunk_of_workload
from capacity.domain.admission.edits import asks_for_the_same
from capacity.domain.boosts.findings import fit_findings, policy_findings
from capacity.domain.boosts.options import BoostSettings, Options
from capacity.domain.buffers.assessment import BufferAssessment, assess_buffers
from capacity.domain.buffers.findings import room_findings
from capacity.domain.buffers.result import BufferResult
from capacity.domain.buffers.writers import Rivals
from capacity.domain.cluster.budgets import budget_findings
from capacity.domain.cluster.ownership import BARE_POD
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.findings import Accepted, Code, Finding, Severity
from capacity.domain.hpas.assessment import ScalerAssessment, assess_scalers, namespaces_with_scalers
from capacity.domain.hpas.readings import Readings
from capacity.domain.objects import kinds
from capacity.domain.objects.hpas import PodMetrics
from capacity.domain.objects.meta import KubeObject
from capacity.domain.objects.workloads import Workload, WorkloadKey
from capacity.domain.phrases import counted, sentence
from capacity.domain.pools.outlook import Verdict
from capacity.domain.pools.reading import pools_of
from capacity.domain.pools.report import pool_findings
from capacity.domain.simulation.wording import explain
from capacity.domain.what_if.answer import Answer, State, state_before
from capacity.domain.what_if.drain_report import problems_in
from capacity.domain.what_if.movement import Change
from capacity.domain.what_if.scaling import full_name

# Buffers are compared by their spare pods, with the change's pods in place.
_OF_ROOM = (Code.BUFFER_SHORT, Code.BUFFER_BLOCKED)

Usage = dict[str, dict[str, PodMetrics]]  # By namespace and name.


class Audit(NamedTuple):
    buffers: BufferAssessment
    scalers: ScalerAssessment
    findings: list[Finding]
    accepted: Callable[[Finding], Accepted | None]

    def excuses(self, result: BufferResult) -> bool:
        """Whether its team has accepted all that keeps a buffer from holding its room."""
        found = room_findings(result)
        return bool(found) and all(map(self.accepted, found))


class Base(NamedTuple):
    """The cluster before a change. What is wrong with it already fails no change."""

    state: State | None
    findings: list[Finding]

    @classmethod
    def of(
        cls, snapshot: Snapshot, now: datetime, findings: list[Finding], rivals: Rivals | None = None
    ) -> "Base":
        can_place = snapshot.can_read(kinds.NODE) and snapshot.can_read(kinds.POD)
        return cls(state_before(snapshot, now, rivals, is_for_change=True) if can_place else None, findings)

    def new_among(self, findings: Sequence[Finding]) -> list[Finding]:
        known = {*map(_identity, self.findings)}
        return [each for each in findings if _identity(each) not in known and each.code not in _OF_ROOM]


def audit(snapshot: Snapshot, now: datetime, usage: Usage, rivals: Rivals | None = None) -> Audit:
    """Decides on every buffer, HPA and boost policy, and asks no cluster for anything."""
    buffers, scalers = assess_buffers(snapshot, now, rivals), ScalerAssessment()
    for namespace in namespaces_with_scalers(snapshot):
        metrics = usage.get(namespace, {})
        readings = Readings(metrics, "" if metrics else "the input has no PodMetrics for the namespace")
        scalers.extend(assess_scalers(snapshot, namespace, readings, now, Options()))
    acceptances = acceptances_in(snapshot)
    findings = [
        *acceptances.mistakes,
        *buffers.findings,
        *scalers.findings,
        *policy_findings(snapshot),
        *fit_findings(snapshot, BoostSettings(Options()), now),
        *pool_findings(pools_of(snapshot, now)),
        *budget_findings(snapshot),
    ]
    return Audit(buffers, scalers, findings, partial(acceptances.of, now=now))


def problems_of(
    answer: Answer, snapshot: Snapshot, base: Base | None = None, after: Audit | None = None
) -> list[str]:
    """Lists what keeps it from passing. With a `base`, `after` is the audit after the change."""
    changes = answer.movement.changes if answer.movement and not answer.unknown else []
    problems = [problem for each in changes if (problem := _of_workload(each, snapshot, bool(base)))]
    problems += (problem for each in changes for problem in _of_victims(each))
    problems += problems_in(answer.drain) if answer.drain else []
    if base:
        problems += _of_buffers(answer, after)
    if base and after:
        problems += (
            f"{each.message.removesuffix('.')}."
            for each in base.new_among(after.findings)
            if each.severity is Severity.CRITICAL and not after.accepted(each)
        )
    return problems


def unchecked_in(answer: Answer, snapshot: Snapshot, base: Base | None = None) -> list[str]:
    """Lists what could not be checked of the pods and buffers that the question brings."""
    if answer.unknown:
        is_of_manifests_alone = answer.movement and not base
        return [] if is_of_manifests_alone else [f"Whether it fits: {answer.unknown}."]
    changes = [
        each
        for each in (answer.movement.changes if answer.movement else ())
        if not _runs_today(each, snapshot)
    ]
    found = [
        f"{full_name(each.key)}: {', '.join(doubts)}." for each in changes if (doubts := doubts_about(each))
    ]
    # A rollout's surge needs its nodes even where the pods ask for what they do today.
    if answer.outlook and answer.outlook.doubt and not any(each.outlook.doubt for each in changes):
        found.append(f"The rollout: {answer.outlook.doubt}.")
    named = {each.key for each in changes if each.is_unproven}
    found += (f"{full_name(key)}: {doubt}." for key, doubt in snapshot.unproven.items() if key not in named)
    buffers = [*_brought_buffers(answer, snapshot, bool(base))]
    for each in buffers:
        if doubts := [each.reason] if each.unreadable else each.unverified:
            found.append(f"Buffer {each.buffer.namespace}/{each.buffer.name}: {', '.join(doubts)}.")
    brings_pods = any(each.new or each.displaced for each in changes)
    unseen = answer.unverified if brings_pods or buffers else answer.left_out
    if answer.drain:
        unseen = answer.drain.unverified
    return [*found, *map(sentence, unseen)]


def doubts_about(change: Change) -> list[str]:
    """Lists what is not evaluated of one workload."""
    doubts = [
        *change.unverified,
        *filter(None, [change.outlook.doubt]),
        *(change.target.workload.unread if change.target and change.target.is_edit else ()),
    ]
    for loss in (each for each in change.losses if not each.may_wait):
        of_victims = filter(None, (*loss.unverified, loss.outlook.doubt))
        doubts += (f"for the preempted {full_name(loss.workload)}, {each}" for each in of_victims)
    if change.key.kind == BARE_POD and change.displaced:
        doubts.append("its return, as no controller would make it again")
    return [*dict.fromkeys(doubts)]


def is_new_beside_a_dump(buffer: KubeObject, snapshot: Snapshot) -> bool:
    """Whether it is only a manifest, among nodes that a cluster gave."""
    nodes = snapshot.node_table.nodes
    return not buffer.metadata.creation_timestamp and any(
        each.metadata.creation_timestamp for each in nodes[:1]
    )


def _runs_today(change: Change, snapshot: Snapshot) -> bool:
    """Whether its pods are evidence enough: it runs, and a manifest asks for no more or other ones."""
    if not (target := change.target) or not target.is_edit or change.displaced:
        return False
    before = snapshot.edited.get(change.key)
    # These have as many pods as there are nodes, or none between their runs.
    is_as_big = (
        before and change.key.kind in kinds.WITHOUT_SCALE and _sizes(before) == _sizes(target.workload)
    )
    return bool(is_as_big or target.replicas <= len(change.pods)) and asks_for_the_same(
        target.workload, snapshot
    )


def _sizes(workload: Workload) -> tuple[object, ...]:
    spec = workload.spec.job_template.spec if workload.spec.job_template else workload.spec
    return spec.parallelism, spec.completions, workload.spec.suspend


def _brought_buffers(answer: Answer, snapshot: Snapshot, has_base: bool) -> Iterator[BufferResult]:
    """Those that a change adds, edits or leaves with a new doubt."""
    today = {each.buffer.uid: each for each in answer.before.buffers} if answer.before else {}
    for each in answer.after.buffers if answer.after and answer.is_of_a_change else ():
        before = today.get(each.buffer.uid)
        is_as_before = (
            before
            and before.buffer.spec == each.buffer.spec
            and all(doubt in before.unchecked for doubt in each.unchecked)
        )
        if not is_as_before or (not has_base and is_new_beside_a_dump(each.buffer, snapshot)):
            yield each


def _of_workload(change: Change, snapshot: Snapshot, only_new: bool) -> str:
    """With `only_new`, as many of an edited workload's pods may lack a node as lack one today."""
    name, unserved = full_name(change.key), change.outlook.blocked_pods
    only_new &= bool(change.target and change.target.is_edit)
    if only_new and 0 < unserved <= _lacking_of_this_shape(change, snapshot):
        return ""  # Its rollout may stop too, but on the pods that cannot run today.
    if unserved > (sum(not pod.spec.node_name for pod in change.pods) if only_new else 0):
        return f"{name} would have {counted(unserved, 'pod')} that cannot run."
    return f"The rollout of {name} would get stuck." if change.stays_stuck else ""


def unserved_victims(change: Change) -> Counter[WorkloadKey]:
    """Counts the pods that it preempts and that get no other node."""
    unserved = Counter[WorkloadKey]()
    for loss in (each for each in change.losses if not each.may_wait):
        unserved[loss.workload] += loss.for_good + loss.outlook.blocked_pods
    return +unserved


def _of_victims(change: Change) -> Iterator[str]:
    for victim, pods in unserved_victims(change).items():
        yield (
            f"{full_name(change.key)} would preempt {counted(pods, 'pod')} of {full_name(victim)} "
            "that would get no other node."
        )


def _lacking_of_this_shape(change: Change, snapshot: Snapshot) -> int:
    """The pods that a workload lacks today, if its new ones ask the scheduler for what the old ones do."""
    before = snapshot.edited.get(change.key)
    old = before and chunk_of_workload(before, snapshot)
    if not (before and old and change.chunk and change.pods):
        return 0
    asks = [
        (each.requests, each.node_rules, {*each.tolerations} - {*old.demand.tolerations}, each.ports)
        for each in (old.demand, change.chunk.demand)
    ]
    running = sum(bool(pod.spec.node_name) for pod in change.pods)
    is_alike = asks[0] == asks[1] and old.demand.devices == change.chunk.demand.devices
    return max(before.desired_replicas, len(change.pods)) - running if is_alike else 0


def _of_buffers(answer: Answer, after: Audit | None) -> Iterator[str]:
    today = {each.buffer.uid: _missing(each) for each in answer.before.buffers} if answer.before else {}
    for each in answer.after.buffers if answer.after else ():
        if each.size and (missing := _missing(each)) > (before := today.get(each.buffer.uid, 0)):
            if after and after.excuses(each):
                continue
            name = f"{each.buffer.namespace}/{each.buffer.name}"
            was = f", and lacks {before:,} today" * bool(before)
            size = counted(each.size.before_quota, "spare pod")
            _, cause, fix = explain(each.cause, each.outlook if each.shortfall else None)
            yield f"Buffer {name} would lack {missing:,} of {size}{was}. {cause} {fix}"


def _missing(result: BufferResult) -> int:
    """The spare pods that a quota cuts, or that have no room even after the pools' scale-up."""
    if not (size := result.size):
        return 0
    outlook = result.outlook
    # An outlook that the autoscaler has contradicted counts no pods, and promises none either.
    is_open = outlook.verdict == Verdict.UNKNOWN and not outlook.blocked_pods
    blocked = sum(each.count for each in result.lacking) if is_open else outlook.blocked_pods
    return max(size.before_quota - size.replicas + blocked, size.before_quota - size.within_quota)


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.severity, finding.objects[0]
