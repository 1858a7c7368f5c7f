"""The what-if from end to end, for `plan`, the API and the page alike."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime

from capacity.domain.buffers.evaluation import Resized, size_buffers
from capacity.domain.buffers.outlooks import node_search, with_outlook
from capacity.domain.buffers.placing import place_buffers
from capacity.domain.buffers.result import BufferResult
from capacity.domain.buffers.writers import Rivals
from capacity.domain.causes import Cause
from capacity.domain.cluster.held_room import Holders
from capacity.domain.cluster.journal import Reuse
from capacity.domain.cluster.loans import borrowers
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import malformed_kinds, missing_pods, unlisted
from capacity.domain.fit.domains import Counts
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.names import HOSTNAME_LABEL
from capacity.domain.objects import kinds, selectors
from capacity.domain.objects.selectors import Selector
from capacity.domain.objects.workloads import WorkloadKey
from capacity.domain.phrases import first_few
from capacity.domain.pools.batches import Batch, Origin
from capacity.domain.pools.limits import limit_within_error
from capacity.domain.pools.model import GROUP, Pools
from capacity.domain.pools.outlook import FITS_NOW, Outlook, Verdict, outlooks_of, short_name
from capacity.domain.pools.reading import samples_of
from capacity.domain.simulation.forecast import Forecast, Scenario, simulate
from capacity.domain.what_if.admission import refuse_pods
from capacity.domain.what_if.device_rivals import doubt_contested_devices, doubt_room_lost_to_unverified
from capacity.domain.what_if.drain_report import report_drain
from capacity.domain.what_if.more_nodes import MoreNodes, more_nodes
from capacity.domain.what_if.movement import Movement, movement_of
from capacity.domain.what_if.node_shapes import sites_of
from capacity.domain.what_if.orders import doubt_tight_fits
from capacity.domain.what_if.preferences import defeated_preferences
from capacity.domain.what_if.question import Drain, Question, WhatIfError
from capacity.domain.what_if.result import DrainReport
from capacity.domain.what_if.rollouts import roll_out
from capacity.domain.what_if.scaling import is_from_files, may_lack, scaling_of

_SHAPING_KINDS = (kinds.QUOTA, kinds.LIMIT_RANGE, kinds.NAMESPACE, kinds.PRIORITY_CLASS)
_STILL_COUNTED = (
    "Lost nodes count as deleted. While they are only NotReady, their zones still count for topology "
    "spread, and fewer pods may find a node."
)


@dataclass(frozen=True)
class State:
    """The cluster with all its pods and buffers placed."""

    nodes: NodeTable
    free: list[dict[str, Counts]]  # After the running pods, after the others, and after the held room.
    buffers: list[BufferResult]


@dataclass
class Answer:
    unknown: str = ""  # Why nothing could be placed.
    movement: Movement | None = None
    lost: Set[str] = frozenset()
    batches: Sequence[Batch] = ()  # With the pending pods that only compete for room.
    forecast: Forecast | None = None  # A brief answer leaves it to say why pods need a new node.
    before: State | None = None
    after: State | None = None
    more_nodes: MoreNodes | None = None
    outlook: Outlook | None = None
    drain: DrainReport | None = None
    unverified: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # Those of them that kept pods out of the question.
    notes: list[str] = field(default_factory=list)
    is_of_a_change: bool = False
    refused: Set[WorkloadKey] = frozenset()  # The change's objects that the cluster would refuse.


def answer(
    question: Question,
    snapshot: Snapshot,
    now: datetime,
    rivals: Rivals | None = None,
    before: State | None = None,
) -> Answer:
    """Tries the question on the snapshot. `before` is the cluster before manifests were laid over it."""
    if not snapshot.can_read(kinds.POD):
        return Answer("Headroom cannot list pods")
    scaling = scaling_of(question, snapshot)
    has_nodes = snapshot.can_read(kinds.NODE)
    if not has_nodes and not is_from_files(snapshot):
        return Answer("Headroom cannot list nodes")
    start = _start_of(question, snapshot)
    movement = movement_of(scaling, start, snapshot)
    quotas, changes = refuse_pods(movement, snapshot), movement.changes
    left_out = [*scaling.unverified, *(missing_pods(snapshot) if movement.batches else ())]
    result = Answer("", movement, start.lost, left_out=left_out, notes=scaling.notes)
    result.is_of_a_change, result.refused = question.applies_edits, snapshot.refused
    result.unverified = [*scaling.unverified, *missing_pods(snapshot), *_unseen(question, snapshot)]
    if has_nodes and not snapshot.count(kinds.POD) and may_lack(kinds.POD, snapshot):
        # Manifests may be tried on bare nodes.
        if not (question.scales or question.hpa_max or start.lost or question.drain):
            result.notes.append("The input has no pods, so its nodes are taken as empty.")
        else:
            result.unverified.append("running pods: the input has none, so the nodes are taken as empty")
    if not has_nodes:
        return replace(result, unknown="the input has no nodes")

    gone = [pod for change in changes for pod in change.gone]
    own = {pod.uid for change in changes for pod in change.pending}
    sizes = {each.key: each.target.replicas for each in changes if each.target}
    scenario = replace(start, gone=gone, added=movement.batches, left_out=own, sizes=sizes)
    forecast = simulate(snapshot, now, scenario)
    result.batches, result.forecast = forecast.batches, forecast
    doubt_contested_devices(movement, forecast)
    doubt_room_lost_to_unverified(movement, forecast)
    doubt_tight_fits(movement, forecast)
    if not question.is_brief:
        result.notes += defeated_preferences(movement, forecast.room, forecast.holders)
    result.outlook, result.more_nodes = end, _ = _foresee(movement, forecast, question.is_brief)
    for change in changes:
        if not (question.is_brief and change.outlook.verdict == Verdict.FITS_AFTER_SCALE_UP):
            change.find_shortfalls(forecast)
    way = roll_out(movement, forecast) if any(change.replaced for change in changes) else None
    if way and not end.blocked_pods and (way.verdict != Verdict.FITS_AFTER_SCALE_UP or way.nodes > end.nodes):
        result.outlook = way
    spreads = (
        rule for each in movement.batches if each.origin is not Origin.PENDING for rule in each.demand.spreads
    )
    if start.lost and any(not rule.honors_taints for rule in spreads):
        result.notes.append(_STILL_COUNTED)
    if forecast.preemption.cut_short:
        result.notes.append("It takes too many preemptions to work all out, so more pods may find a node.")
    if question.drain:
        _add_drain(result, question.drain, forecast)
    if question.is_brief:
        return result

    resized = {
        each.key: Resized(each.replicas, each.chunk if each.target.rolls else None)
        for each in changes
        if each.target
    }
    sized = size_buffers(snapshot, now, rivals or Rivals(), quotas, resized)
    result.after = _settled(forecast, sized, question.applies_edits)
    result.before = before or state_before(snapshot, now, rivals, question.applies_edits)
    return result


def state_before(snapshot: Snapshot, now: datetime, rivals: Rivals | None, is_for_change: bool) -> State:
    """Places today's pods and buffers just as an answer would, so that only the question can differ."""
    forecast = simulate(snapshot, now, Scenario(repaid=borrowers(snapshot) if is_for_change else {}))
    return _settled(forecast, size_buffers(snapshot, now, rivals or Rivals()), is_for_change)


def _start_of(question: Question, snapshot: Snapshot) -> Scenario:
    """A change outlasts every boost, so those have no say in it."""
    repaid = borrowers(snapshot) if question.applies_edits else {}
    lost = {
        name
        for each in question.without_nodes.items()
        for name in _matching("without_nodes", *each, snapshot)
    }
    lost |= question.lost
    return Scenario(lost, [*question.without_nodes.values()], repaid=repaid, preempts=question.preempts)


def _add_drain(result: Answer, drain: Drain, end: Forecast) -> None:
    """Drains the cluster as the rest of the question leaves it."""
    snapshot = end.snapshot
    if not (nodes := _matching("drain", drain.nodes, drain.selector, snapshot) - end.scenario.lost):
        raise WhatIfError("drain", f"every node that {drain.nodes[:200]!r} matches is lost already")
    result.drain = report_drain(drain, nodes, end.scenario, snapshot, end.now, result.unverified)
    if drain.surge > result.drain.surge:
        result.notes.append(f"A surge is part of a batch, so it is taken as {result.drain.surge:,}.")
    if not snapshot.count(kinds.DISRUPTION_BUDGET) and may_lack(kinds.DISRUPTION_BUDGET, snapshot):
        result.notes.append(
            "The input has no PodDisruptionBudget. If the cluster has some, use `headroom dump`."
        )


def _foresee(movement: Movement, forecast: Forecast, is_brief: bool) -> tuple[Outlook, MoreNodes | None]:
    """Finds the autoscaler's nodes for the pods that are left, and then those that someone could add."""
    asked = [each for each in forecast.waiting if each.is_asked_about]
    if not (asked or forecast.losses or _refusals(movement.batches)):
        return FITS_NOW, None
    scale_up, scenario, snapshot = forecast.scale_up(), forecast.scenario, forecast.snapshot
    # Pods that wait already get their nodes first, and their share of the limits.
    earlier = scale_up.serve([each for each in forecast.waiting if asked and not each.is_asked_about])
    theirs, served = {*scale_up.growth.made_from}, scale_up.serve(asked)
    before_victims = {*scale_up.growth.made_from}
    forecast.foresee_losses(scale_up)
    theirs |= scale_up.growth.made_from.keys() - before_victims
    copies = {id(batch): copy for batch, copy in zip(asked, served, strict=True)}
    of_changes = [
        ([copies[id(each)] for each in change.batches if each.waiting], _refusals(change.batches))
        for change in movement.changes
    ]
    outlook, *outlooks = outlooks_of([(served, _refusals(movement.batches)), *of_changes], scale_up)
    for change, own in zip(movement.changes, outlooks, strict=True):
        change.outlook, change.losses = own, forecast.losses_to(change.batches)
    if not asked:
        return outlook, None
    # Pods of one shape come to the same count in any order.
    placed = (*(each for each in forecast.batches if each.is_asked_about), *earlier, *served)
    compete = len({each.demand.shape for each in placed if each.placed}) > 1
    if compete and not outlook.blocked_pods and (limit := limit_within_error(served, scale_up)):
        doubt = (
            f"whether {limit.kind} {short_name(limit.name)} can add enough nodes, as it has {limit}, and "
            "workloads that compete for new nodes may take more than the outlook counts"
        )
        for change in movement.changes:
            change.unverified += [doubt] * bool(change.outlook.nodes)
    if is_brief:
        return outlook, None
    pooled, short = _pooled(forecast.pools, snapshot), {each.demand for each in asked}
    sites = sites_of(snapshot, pooled, scenario.lost, scenario.lost_selectors, short)
    return outlook, more_nodes(scale_up.growth, [*earlier, *served], sites, theirs)


def _refusals(batches: Sequence[Batch]) -> list[tuple[int, Cause]]:
    return [(each.refused, each.refusal) for each in batches if each.refusal and each.refused]


def _settled(forecast: Forecast, sized: list[BufferResult], needs_outlooks: bool) -> State:
    """Gives the buffers what real pods leave."""
    snapshot, free, reuse = forecast.snapshot, [forecast.free_beside_running_pods(), forecast.free()], Reuse()
    buffers = place_buffers(sized, forecast, reuse)
    if needs_outlooks and (search := node_search(buffers, forecast)):
        foreseen = search.run()
        buffers = [with_outlook(each, foreseen, reuse) for each in buffers]
    gone = {pod.uid for pod in forecast.scenario.gone}
    Holders(snapshot, (pod for uid, pod in snapshot.pause_pods.items() if uid not in gone)).occupy(
        forecast.room
    )
    return State(forecast.room.nodes, [*free, forecast.free()], buffers)


def _pooled(pools: Pools, snapshot: Snapshot) -> set[str]:
    """The nodes of which a limit may forbid more. Any node may be in a group that cannot be matched."""
    if any(each.kind == GROUP and not each.is_complete and each.limits[0].used for each in pools.pools):
        return {*snapshot.node_table.names}
    names = {each.name for each in pools.pools}
    return {node for node, pool in samples_of(snapshot)[1].items() if pool in names} if names else set()


def _matching(field: str, text: str, selector: Selector, snapshot: Snapshot) -> set[str]:
    nodes = snapshot.node_table
    if found := {node.name for node in nodes.nodes if selectors.matches(selector, node.metadata.labels)}:
        return found
    is_a_name = text in nodes.index
    hint = (
        f"for that node, write {HOSTNAME_LABEL}=NAME" if is_a_name else _values_of(selector[0].key, snapshot)
    )
    raise WhatIfError(field, f"{text[:200]!r} matches no node; {hint}")


def _values_of(key: str, snapshot: Snapshot) -> str:
    nodes = snapshot.node_table.nodes
    values = sorted({node.metadata.labels[key] for node in nodes if key in node.metadata.labels})
    if not values:
        return f"none has the label {key[:200]}" if nodes else "there are none"
    return f"{key} has the values {first_few(values)}"


def _unseen(question: Question, snapshot: Snapshot) -> list[str]:
    read = [*_SHAPING_KINDS, *kinds.WORKLOADS, kinds.BUFFER]
    if question.applies_edits:  # These may change or refuse a pod that no running one is like.
        read += (kinds.WEBHOOKS, *kinds.POLICIES)
    unseen, scalers = unlisted(read, snapshot), [kinds.HPA] * question.hpa_max
    unseen += malformed_kinds(snapshot, lambda kind, _: kind in (*read, *scalers, kinds.POD, kinds.NODE))
    return unseen
