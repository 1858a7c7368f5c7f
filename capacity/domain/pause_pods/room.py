"""The room of pause pods. A snapshot counts it as spare; these are the cases where it is not."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from contextlib import contextmanager

from capacity.domain.fit.demand import Demand, demand_of_pod
from capacity.domain.fit.room import Room
from capacity.domain.objects.pods import Pod, PodSpec
from capacity.domain.snapshot import Snapshot


class PauseRoom:
    """The pause pods that are on nodes, less those whose UIDs are in `without`."""

    def __init__(self, snapshot: Snapshot, without: Container[str] = ()) -> None:
        self._nodes: dict[tuple[int, Demand], Counter[str]] = defaultdict(Counter)  # By priority and demand.
        for pod in snapshot.pause_pods.values():
            if pod.spec.node_name and pod.uid not in without:
                self._nodes[snapshot.priority_of(pod.spec), demand_of_pod(pod)][pod.spec.node_name] += 1

    def requested(self) -> defaultdict[str, Counter[str]]:
        """By resource and node, in the scheduler's units."""
        totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (_, demand), nodes in self._nodes.items():
            for resource, amount in demand.requests:
                totals[resource].update({node: amount * count for node, count in nodes.items()})
        return totals

    def occupy(self, room: Room) -> None:
        for (_, demand), nodes in self._nodes.items():
            room.occupy(demand, nodes)

    @contextmanager
    def closed_to(self, spec: PodSpec, room: Room) -> Iterator[None]:
        """Meanwhile, the pause pods that such a pod could not displace take their room."""
        staying = [
            (demand, nodes)
            for (priority, demand), nodes in self._nodes.items()
            if not spec.can_preempt(priority)
        ]
        for demand, nodes in staying:
            room.occupy(demand, nodes)
        yield
        for demand, nodes in staying:
            room.occupy(demand, {node: -count for node, count in nodes.items()})


def room_for_boosts(snapshot: Snapshot) -> Room:
    """A boost leaves pause pods where they are: an evicted one would bring a node."""
    room = snapshot.room()
    PauseRoom(snapshot).occupy(room)
    return room


def pending_with_pause_pods(snapshot: Snapshot) -> dict[str, Pod]:
    """Those that a boost must not keep from a node, by UID."""
    waiting = {
        uid: pod for uid, pod in snapshot.pause_pods.items() if pod.is_active and not pod.spec.node_name
    }
    return snapshot.pending_pods | waiting
