"""Whether real pods found room as often as the target asks, and if not, why."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

import numpy as np

from capacity.domain.self_sizing.backtest import compare
from capacity.domain.self_sizing.levels import UNKNOWN, Counts, Levels

_FEWEST_PODS, _FEWEST_WAITS = 20, 5
_MARGIN = 1.6  # Of the waits that the target allows. Pods wait in lumps, so a little more is chance.


class Measured(NamedTuple):
    pods: float = 0
    waited: float = 0  # For room, and not only for the moment that it takes to preempt a placeholder.
    wait_seconds: float = 0  # Of those.

    @property
    def share(self) -> float | None:
        return 1 - self.waited / self.pods if self.pods else None

    def misses(self, percent: float) -> bool:
        allowed = _MARGIN * (1 - percent / 100) * self.pods
        return self.pods >= _FEWEST_PODS and self.waited >= _FEWEST_WAITS and self.waited > allowed


class Miss(Enum):
    """Why, and what to do."""

    CUT = (
        "it held less than it asked for, because of its limits, a quota, a cap or its schedule",
        "Raise what cuts it, or lower the target.",
    )
    SURGES = (
        "pods came in surges that their history did not foretell",
        "It learns from them. For a surge that you know of, add a window to its schedule.",
    )
    LATE_NODES = (
        "nodes took much longer to come than it plans for, or none came",
        "See whether its pool is at a limit, and whether an autoscaler reads the buffer or its placeholders.",
    )
    OTHER_PODS = (
        "its size covered the scale-ups, so other pods took the room, or its own could not use it",
        "Let it serve the pool if other pods share its nodes. Rollouts and drains take room too.",
    )


def measured(parts: Iterable[tuple[Measured, float]]) -> Measured:
    """Adds up workloads, each by the share of its pods that is served."""
    total = sum((np.multiply(each, share) for each, share in parts), np.zeros(len(Measured._fields)))
    return Measured(*total.tolist())


def why_missed(
    found: Measured, percent: float, levels: Levels, sizes: Counts, held: Counts, lead: int, arrival: float
) -> Miss:
    """Replays the `sizes` that it asked for, and those that it `held`, over the same minutes."""

    def share_with(counts: Counts) -> float:
        scored = compare(levels, np.where(sizes == UNKNOWN, UNKNOWN, counts), lead, levels.first)
        return scored.own.share if scored else 1

    asked, gap = share_with(sizes), percent / 100 - (found.share or 0)
    if asked - share_with(np.minimum(held, sizes)) > gap / 2:
        return Miss.CUT
    if percent / 100 - asked > gap / 2:
        return Miss.SURGES
    return Miss.LATE_NODES if found.wait_seconds > 2 * arrival * found.waited else Miss.OTHER_PODS
