"""Real pods that wait for a node. They get room before any buffer does."""

from itertools import groupby

from capacity.domain.fit.demand import demand_of_pod
from capacity.domain.fit.room import Room
from capacity.domain.objects.meta import oldest_first
from capacity.domain.snapshot import Snapshot


def place_pending_pods(snapshot: Snapshot, room: Room) -> None:
    """In the scheduler's order: by priority, then by age."""
    waiting = [pod for pod in snapshot.pending_pods.values() if not pod.spec.scheduling_gates]
    waiting.sort(key=lambda pod: (-(pod.spec.priority or 0), oldest_first(pod)))
    for demand, pods in groupby(waiting, demand_of_pod):
        room.place(demand, len(list(pods)))
