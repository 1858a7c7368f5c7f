"""Real pods that wait for a node. They get room before any buffer does."""

from collections.abc import Iterable
from itertools import groupby

from capacity.domain.fit.demand import demand_of_pod
from capacity.domain.fit.room import Room
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.pods import Pod
from capacity.domain.snapshot import Snapshot


def place_pending_pods(snapshot: Snapshot, room: Room, pods: Iterable[Pod] | None = None) -> None:
    """In the scheduler's order: by priority, then by age. `pods` replaces the snapshot's."""
    waiting = []
    for pod in snapshot.pending_pods.values() if pods is None else pods:
        if pod.status.nominated_node_name in room.nodes.index:
            # The scheduler holds this node for it while the pods that it preempted leave.
            room.occupy(demand_of_pod(pod), {pod.status.nominated_node_name: 1})
        elif not pod.spec.scheduling_gates:
            waiting.append(pod)
    waiting.sort(key=scheduling_order)
    for demand, alike in groupby(waiting, demand_of_pod):
        room.place(demand, len(list(alike)))


def scheduling_order(pod: Pod) -> tuple[int, object]:
    return -(pod.spec.priority or 0), oldest_first(pod)
