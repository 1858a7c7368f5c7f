"""Why the next pod does not fit."""

from enum import StrEnum

import numpy as np
from msgspec import Struct

from capacity.domain.causes import Cause, CauseCode, Remedy
from capacity.domain.fit.checks import Rule
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.diagnosis import diagnose
from capacity.domain.fit.domains import Mask
from capacity.domain.fit.node_sets import Gate, Gates, NodeSet
from capacity.domain.fit.room import Room


class ShortfallKind(StrEnum):
    NO_ROOM = "no_room"
    FRAGMENTATION = "fragmentation"  # The room exists, in pieces smaller than one pod.
    CONSTRAINTS = "constraints"  # A rule keeps the pod off the nodes that have room.
    BLOCKED = "blocked"  # No node is at fault: the pod is refused, or one of its claims cannot be used.


class Rejection(Struct, frozen=True, gc=False):
    """One part of the scheduler's message."""

    cause: str
    cause_code: str
    nodes: int


class Shortfall(Struct, frozen=True, gc=False):
    kind: ShortfallKind
    rejections: tuple[Rejection, ...]
    total_nodes: int
    stranded: int  # How many more would fit if the usable nodes' leftovers were in one piece.
    cause: Cause

    @property
    def message(self) -> str:
        """As kube-scheduler would put it."""
        if not self.total_nodes:
            return "no nodes available to schedule pods"
        if self.kind == ShortfallKind.BLOCKED:
            return f"0/{self.total_nodes} nodes are available: {self.rejections[0].cause}"
        causes = ", ".join(sorted(f"{each.nodes} {each.cause}" for each in self.rejections))
        return f"0/{self.total_nodes} nodes are available: {causes}"


def shortfall_of(room: Room, demand: Demand, missing: int) -> Shortfall:
    """Says why `missing` more such pods find no node in the room."""
    filters = room.surroundings.filters(demand)
    if (obstacle := filters.obstacle) and room.nodes:
        refused = "the API server would refuse the pod: " * (
            obstacle.code in (CauseCode.REFUSED, CauseCode.QUOTA)
        )
        rejection = Rejection(refused + obstacle.detail, obstacle.code.value, len(room.nodes))
        return Shortfall(ShortfallKind.BLOCKED, (rejection,), len(room.nodes), 0, obstacle)
    gates = Gates(room, demand, filters)
    after_volumes = gates.spread + gates.neighbours
    causes: dict[Rule, int] = {}

    # A node is counted at the first filter that it fails, but under every resource that it lacks.
    reached = _count_failures(causes, gates.everywhere, gates.node + gates.ports)
    for (resource, _), lacking in gates.lacking.items():
        lack = "Too many pods" if resource == "pods" else f"Insufficient {resource}"
        if failing := reached & lacking:
            causes[Rule(CauseCode.NO_ROOM, lack)] = failing.bit_count()
    reached &= gates.has_room
    for checks in gates.volume_filters:
        for check in checks:
            _count_failures(causes, reached, [check])
        reached &= gates.passing(checks)
    _count_failures(causes, reached, after_volumes + gates.devices)

    suitable = gates.passing(gates.node)
    usable = gates.as_mask(suitable & gates.passing(gates.ports + gates.volumes + after_volumes))
    stranded = _in_one_piece(room, demand, usable)
    if gates.devices:
        stranded = min(stranded, int((usable * filters.devices.per_node).sum()))
    if room.nodes and (suitable & gates.has_room & gates.passing(gates.devices) or not suitable):
        kind = ShortfallKind.CONSTRAINTS
    else:
        can_move = demand.node_rules.named_nodes is None
        kind = ShortfallKind.FRAGMENTATION if can_move and stranded >= missing else ShortfallKind.NO_ROOM
    ranked = sorted(causes.items(), key=lambda each: (-each[1], each[0].words))
    return Shortfall(
        kind,
        tuple(Rejection(rule.words, rule.code.value, count) for rule, count in ranked),
        len(room.nodes),
        stranded,
        diagnose(room, demand, filters, gates, kind == ShortfallKind.FRAGMENTATION),
    )


def beyond_resources(room: Room, demand: Demand, missing: int) -> Shortfall | None:
    """A shortfall that resources alone prove, without placing any pod."""
    if int(room.by_resources(demand).sum()) >= missing:
        return None
    cause = Cause(CauseCode.NO_ROOM, Remedy.ADD_NODES)
    rejection = Rejection("node(s) lack the resources for so many", cause.code.value, len(room.nodes))
    return Shortfall(ShortfallKind.NO_ROOM, (rejection,), len(room.nodes), 0, cause)


def _in_one_piece(room: Room, demand: Demand, nodes: Mask) -> int:
    """Count the pods that the leftovers of these nodes would hold together."""
    left = np.array([room.free(name) for name, _ in demand.requests], np.float64)
    totals = np.maximum(left, 0, out=left).dot(nodes).tolist()
    return min([int(total // amount) for total, (_, amount) in zip(totals, demand.requests, strict=True)])


def _count_failures(causes: dict[Rule, int], reached: NodeSet, gates: list[Gate]) -> NodeSet:
    for gate in gates:
        if failing := reached & ~gate.passes:
            causes[gate.rule] = causes.get(gate.rule, 0) + failing.bit_count()
            reached ^= failing
    return reached
