"""Buffers that want the same room."""

from dataclasses import replace

import numpy as np

from capacity.domain.buffers.result import BufferResult
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.fit.room import Room
from capacity.domain.fit.taints import CORDONED, DOWN, tolerating
from capacity.domain.pools.outlook import Doubt, Verdict

_MOST_NAMED = 5
# A node that is cordoned or down may come back, with room for whoever waits.
_PASSING = tolerating(*CORDONED, *DOWN)


def with_holders(placed: list[BufferResult], room: Room) -> list[BufferResult]:
    """Each that lacks room gets the buffers without which a node would take one more of its pods."""
    if not any(map(_lacks_room, placed)):
        return placed
    shares = [
        (owner, room.nodes.index[node], count)
        for owner, each in enumerate(placed)
        for node, count in (each.placement.nodes.items() if each.placement else ())
    ]
    owners, nodes, counts = np.array(shares, np.int64).reshape(-1, 3).T
    requests = [dict(each.chunk.demand.requests) if each.chunk else {} for each in placed]
    without: dict[str, np.ndarray] = {}  # By resource: what each share's node would have left without it.

    def holders(own: int, result: BufferResult) -> tuple[tuple[str, str], ...]:
        assert result.chunk, "it has a shortfall"
        helps = room.suitable_for(result.chunk.demand)[nodes] & (owners != own)
        for resource, amount in result.chunk.demand.requests:
            if resource not in without:
                each = np.array([asked.get(resource, 0) for asked in requests], np.int64)
                without[resource] = room.free(resource)[nodes] + counts * each[owners]
            helps &= without[resource] >= amount
        found = (placed[owner].buffer for owner in np.unique(owners[helps])[:_MOST_NAMED])
        return tuple((buffer.namespace, buffer.name) for buffer in found)

    return [
        replace(result, held_by=found) if _lacks_room(result) and (found := holders(at, result)) else result
        for at, result in enumerate(placed)
    ]


def _lacks_room(result: BufferResult) -> bool:
    return bool(result.shortfall and result.shortfall.cause.is_lack_of_room)


class Precedence:
    """The scheduler gives freed room to any pending placeholder, whatever its buffer's age.

    So while an older buffer waits for some nodes, a newer one has no placeholder pending for them, other
    than those that an autoscaler may add a node for. Ask it about each buffer, the oldest first.
    """

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._lacked = ~nodes.everywhere()  # By an older buffer that is short.
        self._awaited = ~nodes.everywhere()  # By one whose placeholders fit, and have yet to land.
        self._homeless: list[Demand] = []  # Of older buffers that none of today's nodes could hold.

    def allowed(self, result: BufferResult, wanted: int, existing: int, landed: int) -> int:
        if not (wanted and result.chunk and result.placement) or landed >= wanted:
            return wanted
        demand, fit, outlook = result.chunk.demand, result.placement.count, result.outlook
        usable = self._nodes.could_hold(demand._replace(tolerations=demand.tolerations + _PASSING))
        if result.shortfall and (outlook.verdict == Verdict.BLOCKED or outlook.reason_code is Doubt.NO_POOL):
            # Those that have landed stay, though their node may be down for a moment.
            useful = max(fit, landed, (result.replicas or 0) - outlook.blocked_pods)
            if (usable & self._lacked).any() or (not usable.any() and self._would_share(demand)):
                wanted = min(wanted, useful)
            elif (usable & self._awaited).any():
                wanted = min(wanted, max(useful, existing))
        elif outlook.reason_code is Doubt.NOT_YET and (usable & (self._lacked | self._awaited)).any():
            wanted = min(wanted, max(fit, existing))
        if wanted > fit:
            self._lacked |= usable if _lacks_room(result) else usable & ~self._nodes.could_hold(demand)
            self._homeless += [] if usable.any() else [demand]
        if landed < min(fit, wanted):
            self._awaited |= usable
        return wanted

    def _would_share(self, demand: Demand) -> bool:
        """Only where any node for it would do for an older one, or it could wait for ever behind that."""
        asked = dict(demand.requests)
        return any(
            (each.node_rules, each.tolerations, each.claims) == (demand.node_rules, demand.tolerations, ())
            and all(amount <= asked.get(resource, 0) for resource, amount in each.requests)
            for each in self._homeless
        )
