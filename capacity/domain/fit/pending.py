"""Real pods that wait for a node. They get room before any buffer does."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit import unverified
from capacity.domain.fit.demand import Claim, Demand, NewClaim, demand_of_pod
from capacity.domain.fit.held_room import Holders
from capacity.domain.fit.room import Room
from capacity.domain.names import FARGATE_SCHEDULER
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import find_condition, oldest_first
from capacity.domain.objects.pods import Pod, PodSpec


def place_pending_pods(
    snapshot: Snapshot, room: Room, pods: Iterable[Pod] | None = None, holders: Holders | None = None
) -> None:
    """`pods` replaces the snapshot's, and `holders` its placeholders and pause pods."""
    waiting, holders = [], holders or Holders.every(snapshot)
    for pod in snapshot.pending_pods.values() if pods is None else pods:
        if pod.status.nominated_node_name in room.nodes.index:
            # The scheduler holds this node for it while the pods that it preempted leave.
            room.occupy(demand_of_pod(pod), {pod.status.nominated_node_name: 1})
        else:
            waiting.append(pod)
    for spec, demand, count in alike_in_order(waiting, snapshot):
        holders.place(room, spec, demand, count)


def alike_in_order(pods: Iterable[Pod], snapshot: Snapshot) -> Iterator[tuple[PodSpec, Demand, int]]:
    """Runs of pods that look for a node, in the scheduler's order: by priority, then by age."""
    # Fargate makes a machine for each of its pods.
    looking = (
        pod for pod in pods if not pod.spec.scheduling_gates and pod.spec.scheduler_name != FARGATE_SCHEDULER
    )
    runs = groupby(
        sorted(looking, key=scheduling_order),
        lambda pod: (pod.spec.priority, pod.spec.preemption_policy, _demand_while_pending(pod, snapshot)),
    )
    for (*_, demand), run in runs:
        first, *others = run
        yield first.spec, demand, 1 + len(others)


def _demand_while_pending(pod: Pod, snapshot: Snapshot) -> Demand:
    """Where the scheduler refused it for something that Headroom cannot see, the scheduler's word stands."""
    demand = demand_of_pod(pod)
    if demand.claims:  # The claims of its ephemeral volumes exist by now, and may be bound.
        named = {
            each: Claim(pod.namespace, f"{pod.name}-{each.volume}")
            for each in demand.claims
            if isinstance(each, NewClaim)
        }
        made = {new: claim for new, claim in named.items() if snapshot.get(kinds.CLAIM, *claim)}
        demand = demand._replace(
            claims=tuple(
                made.get(each, each) if isinstance(each, NewClaim) else each for each in demand.claims
            )
        )
    condition = find_condition(pod.status.conditions, "PodScheduled")
    cause = condition.message if condition and pod.is_unschedulable else ""
    if cause == unverified.VOLUMES and demand.claims and not snapshot.storage.unverified(demand.claims):
        cause = ""
    return demand._replace(obstacle=f"the scheduler refuses it for its {cause}") if cause else demand


def scheduling_order(pod: Pod) -> tuple[int, object]:
    return -(pod.spec.priority or 0), oldest_first(pod)
