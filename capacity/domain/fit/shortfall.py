"""Why the next pod does not fit."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from capacity.domain.fit.causes import MORE_OR_FEWER, Reason, binding_cause
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.filters import passing
from capacity.domain.fit.nodes import Check, Mask
from capacity.domain.fit.room import Room


class ShortfallKind(StrEnum):
    NO_ROOM = "no_room"
    FRAGMENTATION = "fragmentation"  # The room exists, in pieces smaller than one pod.
    CONSTRAINTS = "constraints"  # A rule keeps the pod off the nodes that have room.
    BLOCKED = "blocked"  # No node is at fault: the pod is refused, or one of its claims cannot be used.


@dataclass(frozen=True)
class Cause:
    cause: str
    nodes: int


@dataclass(frozen=True)
class Shortfall:
    kind: ShortfallKind
    causes: tuple[Cause, ...]
    total_nodes: int
    stranded: int  # How many more would fit if the usable nodes' leftovers were in one piece.
    reason: Reason

    @property
    def message(self) -> str:
        """As kube-scheduler would put it."""
        if not self.total_nodes:
            return "no nodes available to schedule pods"
        if self.kind == ShortfallKind.BLOCKED:
            return f"0/{self.total_nodes} nodes are available: {self.causes[0].cause}"
        causes = ", ".join(sorted(f"{each.nodes} {each.cause}" for each in self.causes))
        return f"0/{self.total_nodes} nodes are available: {causes}"


def explain(room: Room, demand: Demand, missing: int) -> Shortfall:
    filters = room.surroundings.filters(demand)
    if filters.obstacle and room.nodes:
        reason = Reason(
            f"No node can take it: {filters.obstacle}.", "Correct that. More nodes would not help."
        )
        return Shortfall(
            ShortfallKind.BLOCKED, (Cause(filters.obstacle, len(room.nodes)),), len(room.nodes), 0, reason
        )
    after_volumes = filters.spread() + filters.neighbours
    causes: Counter[str] = Counter()

    # A node is counted at the first filter that it fails, but under every resource that it lacks.
    reached = _count_failures(causes, room.nodes.everywhere(), filters.node + filters.ports)
    for resource, amount in demand.requests:
        lack = "Too many pods" if resource == "pods" else f"Insufficient {resource}"
        causes[lack] = int(np.count_nonzero(reached & (room.free(resource) < amount)))
    has_room = room.by_resources(demand) > 0
    reached = reached & has_room
    for checks in filters.volumes.filters:
        for check in checks:
            _count_failures(causes, reached, [check])
        reached = reached & passing(room.nodes, checks)
    _count_failures(causes, reached, after_volumes)

    suitable = passing(room.nodes, filters.node)
    usable = suitable & passing(room.nodes, filters.ports + filters.volumes.checks + after_volumes)
    stranded = min(
        int(np.maximum(room.free(resource)[usable], 0).sum(dtype=np.float64) // amount)
        for resource, amount in demand.requests
    )
    if room.nodes and ((suitable & has_room).any() or not suitable.any()):
        kind = ShortfallKind.CONSTRAINTS
    else:
        kind = ShortfallKind.FRAGMENTATION if stranded >= missing else ShortfallKind.NO_ROOM
    ranked = sorted(causes.items(), key=lambda each: (-each[1], each[0]))
    return Shortfall(
        kind,
        tuple(Cause(*each) for each in ranked if each[1]),
        len(room.nodes),
        stranded,
        binding_cause(room, demand, filters, kind == ShortfallKind.FRAGMENTATION),
    )


def beyond_resources(room: Room, demand: Demand, missing: int) -> Shortfall | None:
    """A shortfall that resources alone prove, without placing any pod."""
    if int(room.by_resources(demand).sum()) >= missing:
        return None
    cause = Cause("node(s) lack the resources for so many", len(room.nodes))
    reason = Reason("The nodes have too little room for so many.", MORE_OR_FEWER)
    return Shortfall(ShortfallKind.NO_ROOM, (cause,), len(room.nodes), 0, reason)


def _count_failures(causes: Counter[str], reached: Mask, checks: list[Check]) -> Mask:
    for reason, passes in checks:
        causes[reason] += int(np.count_nonzero(reached & ~passes))
        reached = reached & passes
    return reached
