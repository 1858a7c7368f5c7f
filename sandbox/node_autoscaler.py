"""Stands in for Cluster Autoscaler, with one node group that it grows."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from sandbox import builders
from sandbox.api import Api, Object
from sandbox.autoscaler_status import GroupState, status_config_map
from sandbox.objects import find_condition, full_name, is_finished, is_ready
from sandbox.room import Room
from sandbox.stand_in import StandIn

EXPENDABLE_BELOW = -10
GROUP_LABEL = "eks.amazonaws.com/nodegroup"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
# The scheduler backs off for up to 10 s, so a pod may stay Unschedulable that long beside its new node.
SETTLING_SECONDS = 15
STATUS_SECONDS = 10


class NodeAutoscaler(StandIn):
    def __init__(
        self,
        api: Api,
        *,
        group: str = "auto",
        shape: Mapping[str, Any] | None = None,
        zones: Sequence[str] = ("zone-a", "zone-b", "zone-c"),
        max_nodes: int = 3,
        scale_up_delay: float = 0,
        scale_down_after: float | None = 10,
        underused_below: float = 0.5,
        interval: float = 0.5,
        speaks_for: Sequence["NodeAutoscaler"] = (),
    ) -> None:
        """`shape` holds keywords of `builders.node`. With `scale_down_after=None` no node is drained.

        It adds up to `max_nodes` to those that have the group's label. Any other group is at its maximum,
        unless it is that of an autoscaler that this one `speaks_for` in the cluster's one status.
        """
        super().__init__(api, interval)
        self.added: list[str] = []
        self.removed: list[str] = []
        self.evicted: list[str] = []  # as namespace/name
        self._group, self._reporting = group, [self, *speaks_for]
        for each in speaks_for:
            each._reporting = []
        self._shape = {**(shape or {}), "labels": {**(shape or {}).get("labels", {}), GROUP_LABEL: group}}
        self._zones = zones
        self._max_nodes = max_nodes
        self._scale_up_delay = scale_up_delay
        self._scale_down_after = scale_down_after
        self._underused_below = underused_below
        self._upcoming: list[tuple[float, Object]] = []
        self._joined: dict[str, float] = {}
        self._unneeded_since: dict[str, float] = {}
        self._reported: tuple[float, list[GroupState]] = (0, [])

    def step(self) -> None:
        self._add_due_nodes()
        nodes = self.api.list("Node")
        pods = [pod for pod in self.api.list("Pod") if _is_live(pod)]
        names = {node["metadata"]["name"] for node in nodes}
        self._joined = {name: when for name, when in self._joined.items() if name in names}
        self._scale_up(nodes, pods)
        self._scale_down(nodes, pods)
        if self._reporting:
            self._report(nodes)

    def _add_due_nodes(self) -> None:
        while self._upcoming and self._upcoming[0][0] <= time.monotonic():
            name = self.api.apply(self._upcoming[0][1])["metadata"]["name"]
            self._upcoming.pop(0)
            self._joined[name] = time.monotonic()
            self.added.append(name)

    def _scale_up(self, nodes: list[Object], pods: list[Object]) -> None:
        now = time.monotonic()
        settling = {name for name, when in self._joined.items() if now - when < SETTLING_SECONDS}
        rooms = [room for room in _rooms(nodes, pods) if room.name in settling]
        rooms += [Room(node) for _, node in self._upcoming]
        for pod in filter(_needs_a_node, pods):
            if any(room.take(pod) for room in rooms):
                continue
            if len(self._joined) + len(self._upcoming) >= self._max_nodes:
                return
            if room := next((room for room in map(Room, self._next_nodes()) if room.take(pod)), None):
                rooms.append(room)
                self._upcoming.append((now + self._scale_up_delay, room.node))

    def _next_nodes(self) -> list[Object]:
        """The next node in each zone, starting with the zone whose turn it is."""
        count = len(self.added) + len(self._upcoming)
        turn = count % len(self._zones)
        zones = [*self._zones[turn:], *self._zones[:turn]]
        return [builders.node(f"{self._group}-{count + 1}", zone=zone, **self._shape) for zone in zones]

    def _scale_down(self, nodes: list[Object], pods: list[Object]) -> None:
        if self._scale_down_after is None:
            return
        now = time.monotonic()
        # The scheduler may still be backing off from a pod that an empty node is there for.
        waiting = [pod for pod in pods if _needs_a_node(pod)]
        awaited = {room.name for room in _rooms(nodes, pods) if any(room.take(pod) for pod in waiting)}
        candidates = [name for name in self._joined if name not in awaited]
        unneeded = [name for name in candidates if self._is_unneeded(name, _rooms(nodes, pods))]
        self._unneeded_since = {name: self._unneeded_since.get(name, now) for name in unneeded}
        for name, since in self._unneeded_since.items():
            if now - since >= self._scale_down_after:
                self._drain(name)
                return  # One at a time, since the others counted on the same room.

    def _is_unneeded(self, name: str, rooms: list[Room]) -> bool:
        own = next(room for room in rooms if room.name == name)
        others = [r for r in rooms if r is not own and is_ready(r.node) and not _is_cordoned(r.node)]
        return own.utilisation < self._underused_below and all(
            pod["metadata"].get("annotations", {}).get(SAFE_TO_EVICT) != "false"
            and any(room.take(pod) for room in others)
            for pod in own.pods
            if not _is_expendable(pod) and not _is_daemon(pod)
        )

    def _drain(self, name: str) -> None:
        self.api.patch("Node", name, {"spec": {"unschedulable": True}})
        for pod in self.api.list("Pod"):
            if pod["spec"].get("nodeName") == name and _is_live(pod) and not _is_daemon(pod):
                self.api.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"], grace=0)
                self.evicted.append(full_name(pod))
        self.api.delete("Node", name)
        self.removed.append(name)

    def _state(self, own: tuple[str, ...]) -> GroupState:
        most = len(own) - len(self._joined) + self._max_nodes
        return GroupState(self._group, own, len(self._upcoming), most, len(self._unneeded_since))

    def _report(self, nodes: list[Object]) -> None:
        members: dict[str, tuple[str, ...]] = {each._group: () for each in self._reporting}
        for node in nodes:
            if group := node["metadata"].get("labels", {}).get(GROUP_LABEL):
                members[group] = (*members.get(group, ()), node["metadata"]["name"])
        state = [each._state(members.pop(each._group)) for each in self._reporting]
        state += [GroupState(group, names, 0, len(names), 0) for group, names in members.items()]
        when, reported = self._reported
        if state != reported or time.monotonic() - when >= STATUS_SECONDS:
            self.api.apply(status_config_map(state, nodes))
            self._reported = (time.monotonic(), state)


def _rooms(nodes: list[Object], pods: list[Object]) -> list[Room]:
    bound: dict[str, list[Object]] = {}
    for pod in pods:
        bound.setdefault(pod["spec"].get("nodeName", ""), []).append(pod)
    return [Room(node, bound.get(node["metadata"]["name"], [])) for node in nodes]


def _needs_a_node(pod: Object) -> bool:
    return (
        find_condition(pod, "PodScheduled").get("reason") == "Unschedulable"
        and not pod["status"].get("nominatedNodeName")
        and not _is_expendable(pod)
    )


def _is_live(pod: Object) -> bool:
    return not is_finished(pod) and "deletionTimestamp" not in pod["metadata"]


def _is_expendable(pod: Object) -> bool:
    return pod["spec"].get("priority", 0) < EXPENDABLE_BELOW


def _is_daemon(pod: Object) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", []))


def _is_cordoned(node: Object) -> bool:
    return node["spec"].get("unschedulable", False)
