"""Which pods go, and which look for a node. Each pod has one part: none is counted twice."""

from collections import Counter
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field, replace
from functools import partial

from msgspec import structs

from capacity.domain.admission.chunk import Chunk, chunk_to_come
from capacity.domain.admission.device_claims import unverified_devices
from capacity.domain.admission.edits import asks_for_the_same, pod_template_of
from capacity.domain.admission.next_pod import doubts_about_next
from capacity.domain.admission.node_name import bound_to
from capacity.domain.admission.recommendations import as_recommended
from capacity.domain.admission.replacements import replacements, successor_of
from capacity.domain.admission.webhooks import denying_policies
from capacity.domain.cluster.ownership import BARE_POD, controllers_of
from capacity.domain.cluster.pod_groups import Role
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import NotReadyError
from capacity.domain.fit.demand import demand_of_pod
from capacity.domain.fit.shortfall import Shortfall
from capacity.domain.fit.unverified import unverified_constraints
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import find_condition, oldest_first
from capacity.domain.objects.pods import Pod, Template
from capacity.domain.objects.requests import spec_requests
from capacity.domain.objects.workloads import CustomObject, WorkloadKey
from capacity.domain.phrases import counted
from capacity.domain.pools.batches import Batch, Origin
from capacity.domain.pools.node_overhead import as_daemon
from capacity.domain.pools.outlook import FITS_NOW, Outlook
from capacity.domain.simulation.forecast import Forecast, Scenario
from capacity.domain.simulation.pending import pending_batches
from capacity.domain.simulation.preemption import Loss
from capacity.domain.simulation.wording import Explanation
from capacity.domain.what_if.question import MOST_PODS, WhatIfError
from capacity.domain.what_if.scaling import Scaling, Target, full_name

Chains = dict[tuple[str, ...], list[WorkloadKey]]  # A pod's controllers, by the reference to its owner.


@dataclass
class Change:
    """What happens to one workload, or to a pod that has none."""

    key: WorkloadKey
    target: Target | None = None
    pods: list[Pod] = field(default_factory=list)  # All of them where it is scaled, or else the lost ones.
    removed: list[Pod] = field(default_factory=list)  # By a scale-down.
    replaced: list[Pod] = field(default_factory=list)  # By a rollout, in the order of keeping.
    displaced: list[Pod] = field(default_factory=list)
    pending: list[Pod] = field(default_factory=list)
    new: int = 0
    chunk: Chunk | None = None  # The shape of the new ones.
    batches: list[Batch] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    is_unproven: bool = False  # Among those is whether the cluster accepts its manifest at all.
    suited: Set[str] | None = None  # The nodes that a DaemonSet runs on.
    outlook: Outlook = FITS_NOW  # For its own pods that lack a node.
    losses: list[Loss] = field(default_factory=list)  # The pods that its own would preempt.
    stuck: Explanation | None = None  # Why its rollout stops on today's nodes.
    stays_stuck: bool = False  # Even after that scale-up.

    @property
    def gone(self) -> list[Pod]:
        return self.removed + self.replaced

    @property
    def replicas(self) -> int:
        """The pods that it would have, where it is scaled. Those that are refused never exist."""
        return len(self.pods) - len(self.gone) + self.new - sum(each.refused for each in self.batches)

    def find_shortfalls(self, forecast: Forecast) -> None:
        waiting = [each for each in self.batches if each.waiting and not each.shortfall]
        for earlier, batch in zip([None, *waiting], waiting, strict=False):
            batch.shortfall = (earlier and _shortfall_like(earlier, batch)) or forecast.shortfall(batch)


@dataclass
class Movement:
    changes: list[Change]

    @property
    def batches(self) -> list[Batch]:
        """By their workload's name, which decides among equals, where the scheduler follows no rule."""
        return [batch for change in self.changes for batch in change.batches]


def movement_of(scaling: Scaling, start: Scenario, snapshot: Snapshot) -> Movement:
    """Works out what the new sizes and the `start`'s lost nodes do to each workload's pods."""
    lost = start.lost
    changes = {key: Change(key, target) for key, target in scaling.targets.items()}
    chains: Chains = snapshot.cached("controllers by owner", snapshot.journal.mark, dict)
    workload_of = partial(_workload_of, scaling=scaling, snapshot=snapshot, chains=chains)
    for key, pods in _scaled_pods(scaling, lost, snapshot, workload_of):
        changes[key].pods += pods
    for pod in (pod for node in lost for pod in snapshot.pods.movable_on(node)):
        if (key := workload_of(pod)) not in scaling.targets:
            (changes.get(key) or changes.setdefault(key, Change(key))).pods.append(pod)

    ordered = [changes[key] for key in sorted(changes, key=lambda key: (key.namespace, key.name, key))]
    for change in ordered:
        change.pods.sort(key=oldest_first)
        _shape(change, lost, snapshot)
        _assign_parts(change, lost)
    _require_within_limit(ordered)

    for change in ordered:
        _add_displaced(change, snapshot)
        _add_new(change, snapshot)
        if change.pending:
            looking = (pod for pod in change.pending if not start.is_nominated(pod, snapshot))
            change.batches += pending_batches(start.unboosted(looking), snapshot)
            pod = change.pending[0]
            change.unverified += unverified_constraints(pod.spec)
            change.unverified += snapshot.storage.unverified(demand_of_pod(pod).claims)
            change.unverified += unverified_devices(demand_of_pod(pod), snapshot)
    return Movement(ordered)


def _shortfall_like(earlier: Batch, batch: Batch) -> Shortfall | None:
    """Displaced and new pods are mostly alike. Their number only tells whether the leftovers would do."""
    found = earlier.shortfall
    if not found or (found.stranded >= earlier.waiting) != (found.stranded >= batch.waiting):
        return None
    own, other = ((each.demand, each.spec, each.open_nodes) for each in (batch, earlier))
    return found if own == other else None


def _scaled_pods(
    scaling: Scaling, lost: Set[str], snapshot: Snapshot, workload_of: Callable[[Pod], WorkloadKey]
) -> Iterator[tuple[WorkloadKey, list[Pod]]]:
    """Yield the pods that count towards the scaled workloads' sizes, their pause pods too."""
    has_daemons = any(key.kind == kinds.DAEMON_SET.name for key in scaling.targets)
    for namespace in {key.namespace for key in scaling.targets}:
        for group in snapshot.pods.groups_in(namespace):
            model = group.model
            if not model.is_active or group.role is Role.PLACEHOLDER:
                continue
            # A pod without an owner is a workload by its own name, which the model lacks.
            is_bare = not model.metadata.owner_references
            for like in group.pods() if is_bare else [model]:
                if (key := workload_of(like)) in scaling.targets:
                    pods = [like] if is_bare else group.pods()
                    if model.goes_with_its_node:
                        pods = [pod for pod in pods if has_daemons and pod.spec.node_name not in lost]
                    yield key, pods


def _workload_of(pod: Pod, scaling: Scaling, snapshot: Snapshot, chains: Chains) -> WorkloadKey:
    """The controller that is scaled, or else the topmost."""
    if (owner := pod.metadata.likely_controller) is None:
        return WorkloadKey(pod.namespace, "", BARE_POD, pod.name)
    if (reference := (pod.namespace, owner.kind, owner.name, owner.uid)) not in chains:
        chains[reference] = controllers_of(pod, snapshot)
    return next(filter(scaling.targets.__contains__, chains[reference]), chains[reference][-1])


def _shape(change: Change, lost: Set[str], snapshot: Snapshot) -> None:
    """Of its new pods. A DaemonSet has as many as nodes suit that shape."""
    if (target := change.target) and target.workload.doubt:
        change.unverified.append(target.workload.doubt)
    if not target or (target.replicas <= len(change.pods) and not target.rolls):
        return
    try:
        change.chunk = chunk_to_come(target.workload, snapshot)
        if change.chunk is None and isinstance(target.workload, CustomObject):
            raise NotReadyError("none runs, and Headroom does not know what this kind makes")
        if change.chunk is None:
            raise NotReadyError(f"{change.key} has neither a pod nor a template to take the shape from")
    except NotReadyError as error:
        if not (target.hpa or target.is_edit):
            raise WhatIfError("scale", f"{full_name(change.key)}: {error}") from error
        change.unverified.append(
            f"its {counted(target.replicas - len(change.pods), 'new pod')}, left out as {error}"
        )
        return
    template = change.chunk.template
    if (spec := as_recommended(template.spec, change.key, snapshot)) != template.spec:
        change.chunk = replace(
            change.chunk, template=Template(template.metadata, spec), requests=spec_requests(spec)
        )
    if (written := pod_template_of(target.workload)) and written.spec.node_name:
        change.chunk = bound_to(change.chunk, written.spec.node_name)
    if change.key.kind == kinds.DAEMON_SET.name:
        nodes, demand = snapshot.node_table, as_daemon(change.chunk.demand)
        suited = nodes.matching(demand.node_rules) & nodes.tolerated(demand.tolerations)
        change.suited = nodes.to_names(suited * 1).keys() - lost
        change.target = replace(target, replicas=len(change.suited))


def _assign_parts(change: Change, lost: Set[str]) -> None:
    kept = change.pods
    if target := change.target:
        replicas = min(target.replicas, target.workload.spec.completions or target.replicas)
        if replicas < len(kept):
            kept = _in_keeping_order(change, lost)
            kept, change.removed = kept[:replicas], kept[replicas:]
        if target.rolls and not target.workload.replaces_on_delete:
            strategy = target.workload.spec.update_strategy
            stay = strategy.rolling_update.partition if strategy else 0
            kept = _in_keeping_order(replace(change, pods=kept), lost)
            kept, change.replaced = kept[:stay], kept[stay:]
        change.new = replicas - len(kept) if change.chunk else 0
    change.displaced = [pod for pod in kept if pod.spec.node_name in lost]
    change.pending = [pod for pod in kept if not pod.spec.node_name]


def _in_keeping_order(change: Change, lost: Set[str]) -> list[Pod]:
    """A controller that scales down deletes from the end of this list."""
    if change.key.kind == "StatefulSet":
        return sorted(change.pods, key=lambda pod: (len(pod.name), pod.name))
    on_node = Counter(pod.spec.node_name for pod in change.pods)

    def rank(pod: Pod) -> tuple[object, ...]:
        node, ready = pod.spec.node_name, find_condition(pod.status.conditions, "Ready")
        return (
            not node,
            node in lost,
            not (ready and ready.status == "True"),
            on_node[node],
            oldest_first(pod),
        )

    return sorted(change.pods, key=rank)


def _require_within_limit(changes: list[Change]) -> None:
    if (total := sum(change.new for change in changes)) > MOST_PODS:
        largest = max(changes, key=lambda change: change.new)
        target = largest.target
        raise WhatIfError(
            "hpa_max" if target and target.hpa else "manifests" if target and target.is_edit else "scale",
            f"that is {total:,} new pods, past a what-if's limit of {MOST_PODS:,}; "
            f"{largest.new:,} are of {full_name(largest.key)}, so scale it to fewer",
        )


def _add_displaced(change: Change, snapshot: Snapshot) -> None:
    for pod, count in replacements(change.displaced):
        successor = successor_of(pod, change.key, snapshot, count > 1)
        batch = Batch(Origin.DISPLACED, successor.spec, successor.demand, count, workload=successor.maker)
        if successor.refusal:
            batch.refused, batch.refusal = count, successor.refusal
        change.batches.append(batch)
        change.unverified += successor.unverified


def _add_new(change: Change, snapshot: Snapshot) -> None:
    if not (change.target and change.chunk and change.new):
        return
    workload, gone = change.target.workload, {pod.uid for pod in change.replaced}
    chunk = replace(change.chunk, workload_replicas=0)
    running = [pod.name for pod in change.pods if pod.uid not in gone]
    # A chunk is a spare pod, which has no deadline. A real one has, and that decides its quotas.
    model = pod_template_of(workload) or next(iter(change.pods), chunk.template)
    spec = structs.replace(chunk.template.spec, active_deadline_seconds=model.spec.active_deadline_seconds)
    # An operator gives each pod that it replaces the claims of the old one.
    heirs = change.replaced if isinstance(workload, CustomObject) and chunk.demand.claims else []
    runs = [(chunk.demand._replace(claims=demand_of_pod(pod).claims), 1) for pod in heirs]
    others = change.new - len(heirs)
    for demand, count in (*runs, *(chunk.demands(others, snapshot, running) if others else ())):
        batch = Batch(Origin.NEW, spec, demand, count, workload=change.key)
        if change.suited is not None:
            kept = {pod.uid for pod in change.pods} - {pod.uid for pod in change.gone}
            batch.open_nodes = change.suited - {pod.spec.node_name for pod in change.pods if pod.uid in kept}
            batch.demand = as_daemon(demand)
        change.batches.append(batch)
    change.unverified += chunk.unverified(others, snapshot, running) if others else chunk.admitted.unverified
    if change.target.is_edit or change.target.rolls or not change.pods:
        is_as_it_runs = not change.target.rolls or asks_for_the_same(workload, snapshot)
        like = change.pods[-1] if change.pods and is_as_it_runs else None
        change.unverified += denying_policies(workload, chunk.template.metadata.labels, like, snapshot)
    if change.pods and not change.target.rolls:
        change.unverified += doubts_about_next(change.pods[-1], snapshot)
    if doubt := snapshot.doubts.get(change.key) or snapshot.unproven.get(change.key):
        change.unverified.append(doubt)
        change.is_unproven = change.key not in snapshot.doubts
    if workload.status and workload.status.replicas and not change.pods:
        change.unverified.append(
            f"its {counted(workload.status.replicas, 'pod')} of today, not found or taking no room"
        )
