"""Pause pods as boosts see them: their room is taken."""

from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.held_room import Holders
from capacity.domain.fit.room import Room
from capacity.domain.objects.pods import Pod


def room_for_boosts(snapshot: Snapshot) -> Room:
    """A boost leaves pause pods where they are: an evicted one would bring a node."""
    room = snapshot.room()
    snapshot.of_holders(Holders.pause_pods).occupy(room)
    return room


def pending_with_pause_pods(snapshot: Snapshot) -> dict[str, Pod]:
    """Those that a boost must not keep from a node, by UID."""
    waiting = {
        uid: pod for uid, pod in snapshot.pause_pods.items() if pod.is_active and not pod.spec.node_name
    }
    return snapshot.pending_pods | waiting
