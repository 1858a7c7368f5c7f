"""Which placeholders should exist, and the creations and deletions that lead there."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count, islice, repeat
from typing import NamedTuple

from msgspec.structs import replace

from capacity.domain import names
from capacity.domain.buffers.placeholders.caps import CapLedger, InjectionPolicy
from capacity.domain.buffers.placeholders.restraint import BLIP, Replaced, Restraint, may_replace
from capacity.domain.buffers.placeholders.shape import Shape, not_carried_over, shape_of
from capacity.domain.buffers.result import BufferResult
from capacity.domain.buffers.rivalry import Precedence
from capacity.domain.buffers.writers import PROVISIONING, Rivals, Writers
from capacity.domain.cluster.journal import Reuse
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.findings import Code, Finding, ObjectRef
from capacity.domain.fit.taints import AILING, tolerating
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import Condition, find_condition, oldest_first
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.requests import spec_requests
from capacity.domain.phrases import counted

_OF_AILING_NODES = tolerating(*AILING)
_STUCK_AFTER = timedelta(seconds=30)  # A finalizer may hold a deleted placeholder for good.


class Shares(NamedTuple):
    granted: dict[str, tuple[int, str]]  # By the buffer's UID: its placeholders, and the cap on the rest.
    kept: set[str]  # The UIDs of the placeholders that buffers keep while they cannot be sized.


@dataclass
class Injection:
    lacks_namespace: bool = False
    lacks_priority_class: bool = False
    delete: list[Pod] = field(default_factory=list)
    create: list[tuple[Shape, str]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    provisioning: dict[str, Condition] = field(default_factory=dict)  # By the buffer's UID.
    is_wanted: bool = False  # Some buffer has chunks for Headroom to inject.
    replaced: dict[str, Replaced] = field(default_factory=dict)  # These two are for the next `Restraint`.
    ailing_since: dict[str, datetime] = field(default_factory=dict)


def share_caps(
    results: list[BufferResult],
    writers: list[Writers],
    snapshot: Snapshot,
    policy: InjectionPolicy,
    reuse: Reuse,
) -> Shares:
    """Shares the caps out among the buffers. Earlier ones come first."""
    existing = snapshot.of_holders(_by_buffer) if any(each.unreadable for each in results) else {}
    given = results, writers, existing, policy, not _unsafe_priority_class(snapshot)
    return reuse(Shares, given, _share_caps, *given)


def _share_caps(
    results: list[BufferResult],
    all_writers: list[Writers],
    existing: Mapping[str, list[Pod]],
    policy: InjectionPolicy,
    is_safe: bool,
) -> Shares:
    ledger, shares = CapLedger(policy), Shares({}, set())
    for result, writers in zip(results, all_writers, strict=True):
        buffer, namespace = result.buffer, result.buffer.metadata.namespace
        if writers.injector or not policy.allows(namespace):
            continue
        if result.unreadable:
            # Not seeing a buffer's workload is no reason to give its room up, but the caps still hold.
            pods = _deletable(existing.get(buffer.uid, []))
            for pod in sorted(pods, key=_holding_room_first):
                if ledger.grant(namespace, spec_requests(pod.spec), 1)[0]:
                    shares.kept.add(pod.uid)
        elif (
            result.chunk
            and result.replicas
            and is_safe
            and not (result.refusal or buffer.metadata.deletion_timestamp)
        ):
            shares.granted[buffer.uid] = ledger.grant(namespace, result.chunk.requests, result.replicas)
    return shares


def plan_injection(
    results: list[BufferResult],
    writers: list[Writers],
    snapshot: Snapshot,
    policy: InjectionPolicy,
    shares: Shares,
    restraint: Restraint,
    now: datetime,
    reuse: Reuse,
) -> Injection:
    """Plans each buffer's placeholders, within its share of the caps."""
    injection = Injection(
        lacks_namespace=not snapshot.get(kinds.NAMESPACE, "", names.PLACEHOLDER_NAMESPACE),
        lacks_priority_class=not snapshot.get(kinds.PRIORITY_CLASS, "", names.PLACEHOLDER_PRIORITY_CLASS),
        findings=_unsafe_priority_class(snapshot),
        replaced=dict(restraint.replaced),
    )
    uids = [each.buffer.metadata.uid for each in results]
    by_uid, existing = dict(zip(uids, results, strict=True)), dict(snapshot.of_holders(_by_buffer))
    granted = {uid: pods for uid, (pods, _) in shares.granted.items() if pods}
    chunks = ((uid, by_uid[uid].chunk) for uid in granted)
    dropped = {uid: ", ".join(not_carried_over(chunk, snapshot)) for uid, chunk in chunks if chunk}
    # The same object as last time is quicker to compare, once for each buffer.
    common = repeat(reuse(InjectionPolicy, terms := (not injection.findings, policy), lambda: terms))
    inputs = zip(
        results, writers, common, map(shares.granted.get, uids), map(dropped.get, uids), strict=False
    )
    for uid, (condition, findings) in zip(
        uids, reuse.each(PROVISIONING, uids, inputs, _explain), strict=True
    ):
        injection.findings += findings
        if condition:
            injection.provisioning[uid] = condition

    waits = not existing and restraint.awaits_injector(any(each.controller for each in writers), now)
    precedence = Precedence(snapshot.node_table)
    for uid in [each for each in uids if each in granted or each in existing]:
        result, pods, wanted = by_uid[uid], existing.pop(uid, []), granted.get(uid, 0)
        if result.unreadable:
            injection.delete += [pod for pod in _deletable(pods) if pod.uid not in shares.kept]
            continue
        injection.is_wanted |= wanted > 0
        if wanted and waits:
            message = "an autoscaler is given a few seconds to show whether it injects buffers itself"
            injection.provisioning[uid] = Condition(PROVISIONING, "False", "AwaitingAutoscaler", message)
            wanted = 0
        # Room that a boost has borrowed comes back by itself: a placeholder for it would buy a node.
        if result.on_loan:
            fit = result.ready_replicas or 0
            wanted -= min(wanted, fit + result.on_loan) - min(wanted, fit)
        if wanted:
            landed = sum(bool(pod.spec.node_name) and pod.is_active for pod in pods)
            if (allowed := precedence.allowed(result, wanted, len(_deletable(pods)), landed)) < wanted:
                wanted, said = allowed, injection.provisioning[uid]
                message = f"{said.message}; those that do not fit wait until an older buffer has its room"
                injection.provisioning[uid] = replace(said, message=message)
        if wanted and result.chunk:
            rules = snapshot.admission_rules, policy.image, result.chunk.demand.claims and snapshot.storage
            shape = reuse(
                (uid, Shape), (result, rules), shape_of, result.buffer, result.chunk, policy.image, snapshot
            )
            faulty, ailing = reuse(
                (uid, Pod), (pods, shape, snapshot.node_table), _faulty, pods, shape, snapshot
            )
            injection.ailing_since |= {pod.uid: restraint.ailing_since.get(pod.uid, now) for pod in ailing}
            lost = [pod for pod in ailing if now - injection.ailing_since[pod.uid] >= BLIP]
            replaced = _to_replace(injection, result, faulty + lost, shape, now)
            alive = sum(now - (pod.metadata.deletion_timestamp or now) < _STUCK_AFTER for pod in pods)
            given = pods, shape, wanted, replaced, alive
            delete, create = reuse((uid, Injection), given, _converge, *given)
            injection.delete += delete
            injection.create += create
        elif pods:
            injection.delete += _deletable(pods)
    # A pod of a wanted name is that placeholder, whatever admission did to its labels.
    coming = {name for _, name in injection.create}
    injection.delete += [
        pod for pods in existing.values() for pod in _deletable(pods) if pod.name not in coming
    ]
    return injection


def remembered_injector(rivals: Rivals) -> list[Finding]:
    if not rivals.injector:
        return []
    return [
        Finding(
            Code.INJECTOR_REMEMBERED,
            f"{rivals.injector} was seen to inject this cluster's buffers, so Headroom makes no placeholders",
            f"Nothing, while it does. If it is gone, add {rivals.injector} to HEADROOM_TAKE_OVER_FROM.",
            (ObjectRef("Cluster", "", "buffers"),),
        )
    ]


def unattended_placeholders(snapshot: Snapshot) -> list[Finding]:
    """For a Headroom without the `inject` power: those of an earlier run go on holding nodes."""
    if not (pods := _deletable(snapshot.placeholders.values())):
        return []
    return [
        Finding(
            Code.PLACEHOLDERS_UNATTENDED,
            f"The cluster has {counted(len(pods), 'placeholder')}, which this Headroom cannot resize or "
            "remove without the inject permission",
            "Unless another Headroom keeps them, start this one with --allow inject, or run "
            "`headroom uninstall`.",
            (ObjectRef(kinds.NAMESPACE.name, "", names.PLACEHOLDER_NAMESPACE),),
        )
    ]


def _explain(
    result: BufferResult,
    writers: Writers,
    common: tuple[bool, InjectionPolicy],
    grant: tuple[int, str] | None,
    dropped: str | None,
) -> tuple[Condition | None, list[Finding]]:
    """Why the buffer gets this many placeholders."""
    buffer, chunk, replicas = result.buffer, result.chunk, result.replicas
    (is_safe, policy), (wanted, cap) = common, grant or (0, "")
    findings: list[Finding] = []

    def none(reason: str, message: str) -> tuple[Condition, list[Finding]]:
        return Condition(PROVISIONING, "False", reason, message), findings

    if result.unreadable or writers.injector or buffer.metadata.deletion_timestamp:
        return None, []
    if chunk is None or replicas is None:
        # As upstream, a buffer that was never ready gets no such condition.
        was_injected = find_condition(buffer.status.conditions, PROVISIONING)
        return none("NotReadyForProvisioning", result.reason) if was_injected else (None, [])
    if not replicas:
        return none("BufferIsEmpty", "the buffer has no spare pods")
    if result.refusal:
        return none("FailedToMakeFakePods", f"its real pods would be refused: {result.refusal.detail}")
    if not is_safe:
        return none("FailedToMakeFakePods", "the placeholders' PriorityClass is unsafe")
    if not policy.allows(buffer.namespace):
        message = f"namespace {buffer.namespace} may not hold room with placeholders"
        fix = "Ask the operator to add the namespace to HEADROOM_INJECT_NAMESPACES."
        findings.append(result.finding(Code.PLACEHOLDERS_NOT_ALLOWED, f"has no placeholders: {message}", fix))
        return none("FailedToMakeFakePods", message)

    message = f"placeholders are asked for {wanted} of {replicas} spare pods" + (
        f", under {cap}" if cap else ""
    )
    if cap:
        fix = (
            "Make the buffer smaller, or ask the operator to raise HEADROOM_INJECT_NAMESPACE_CAP "
            "or HEADROOM_INJECT_CLUSTER_CAP."
        )
        findings.append(result.finding(Code.PLACEHOLDERS_CAPPED, f"is capped: {message}", fix))
    if not wanted:
        return none("FailedToMakeFakePods", message)
    if dropped:
        message += f"; not carried over: {dropped}"
        findings.append(
            result.finding(
                Code.PLACEHOLDERS_DIFFER,
                f"has placeholders without these rules of its pods: {dropped}",
                "They may hold room that a real pod cannot use. Go by those that fit, which follow the "
                "pod's own rules, or narrow the nodes with a node selector.",
            )
        )
    return Condition(PROVISIONING, "True", "FakePodsInjected", message), findings


def _faulty(pods: list[Pod], shape: Shape, snapshot: Snapshot) -> tuple[list[Pod], list[Pod]]:
    """Those that have ended or may no longer use their node, and those whose node is only ailing."""
    nodes, faulty, ailing = snapshot.node_table, [], []
    for pod in filter(shape.has_made, _deletable(pods)):
        # By its own spec, as admission may have given it rules that the chunk lacks.
        demand, at = snapshot.demand_of(pod), nodes.index.get(pod.spec.node_name)
        patient = demand._replace(tolerations=demand.tolerations + _OF_AILING_NODES)
        if pod.is_finished or (at is not None and not nodes.suitable_for(patient)[at]):
            faulty.append(pod)
        elif at is not None and not nodes.suitable_for(demand)[at]:
            ailing.append(pod)
    return faulty, ailing


def _to_replace(
    injection: Injection, result: BufferResult, faulty: list[Pod], shape: Shape, now: datetime
) -> set[str]:
    """By their UIDs."""
    if not faulty:
        return set()
    uid = result.buffer.uid
    may, injection.replaced[uid] = may_replace(
        faulty, shape.digest, injection.replaced.get(uid, Replaced()), now
    )
    if may:
        return {pod.uid for pod in faulty}
    injection.findings.append(
        result.finding(
            Code.PLACEHOLDERS_FAILING,
            "has placeholders that keep ending, or landing on nodes that they may not use",
            f"See why with `kubectl -n {names.PLACEHOLDER_NAMESPACE} describe pod {faulty[0].name}`. "
            "Headroom replaces them ever more slowly; delete them to try again now.",
        )
    )
    return set()


def _converge(
    pods: list[Pod], shape: Shape, wanted: int, faulty: set[str], alive: int
) -> tuple[list[Pod], list[tuple[Shape, str]]]:
    """Those to delete, and those to create.

    One is replaced only once it has gone, under the lowest free name. So creations that the mirror does not
    show yet are asked for again by the same names, and there are never more than are wanted.
    """
    usable = [pod for pod in _deletable(pods) if shape.has_made(pod) and pod.uid not in faulty]
    kept = sorted(usable, key=_holding_room_first)[:wanted]
    kept_uids, taken = {pod.uid for pod in kept}, {pod.name for pod in pods}
    surplus = _deletable(pod for pod in pods if pod.uid not in kept_uids)
    free = (name for name in map(shape.pod_name, count(1)) if name not in taken)
    return surplus, [(shape, name) for name in islice(free, max(wanted - alive, 0))]


def _holding_room_first(pod: Pod) -> tuple[bool, object]:
    return pod.is_finished or not pod.spec.node_name, oldest_first(pod)


def _deletable(pods: Iterable[Pod]) -> list[Pod]:
    return [pod for pod in pods if not pod.metadata.deletion_timestamp]


def _by_buffer(snapshot: Snapshot) -> dict[str, list[Pod]]:
    pods = defaultdict(list)
    for pod in snapshot.placeholders.values():
        pods[pod.metadata.labels[names.BUFFER_UID_LABEL]].append(pod)
    return pods


def _unsafe_priority_class(snapshot: Snapshot) -> list[Finding]:
    found = snapshot.get(kinds.PRIORITY_CLASS, "", names.PLACEHOLDER_PRIORITY_CLASS)
    if found is None or (
        names.PLACEHOLDER_PRIORITY <= found.value < 0 and found.preemption_policy == "Never"
    ):
        return []
    return [
        Finding(
            Code.PLACEHOLDER_PRIORITY_UNSAFE,
            f"No placeholders are made: their PriorityClass has the value {found.value} and the "
            f"preemptionPolicy {found.preemption_policy}",
            f"Create it again with a value from {names.PLACEHOLDER_PRIORITY} to -1 and "
            "preemptionPolicy: Never.",
            (ObjectRef(kinds.PRIORITY_CLASS.name, "", found.name),),
        )
    ]
