"""Scores sizes against the pods that came.

A size asks for room for itself and that minute's pods. Room is there once it has been asked for during all
of the `lead`, the minutes that a node takes, and goes as soon as it is not. A new pod above it waits.
"""

from bisect import bisect_left
from math import ceil
from typing import Annotated, NamedTuple

import numpy as np

from capacity.domain.self_sizing.levels import UNKNOWN, Counts, Levels, trailing

LONGEST_LEAD = 60
_IDLE_MINUTES = 10  # Cluster Autoscaler keeps a node for so long after it was last needed.


class Score(NamedTuple):
    share: Annotated[float, "Of new pods, from 0 to 1, those that found room at once."]
    mean_size: Annotated[float, "Spare pods."]
    bought_per_day: Annotated[float, "Pods' worth of new nodes, if idle ones go after 10 minutes."]


def lead_of(arrival_seconds: float, minute_seconds: float = 60) -> int:
    return min(max(ceil(arrival_seconds / minute_seconds), 1), LONGEST_LEAD)


def waiting(levels: Levels, sizes: Counts, lead: int) -> Counts:
    """Counts each minute's new pods that wait. `sizes` has a row a minute, and a column for each policy."""
    return np.clip(_above_room(levels, sizes, lead), 0, levels.new[:, None])


def drawn(levels: Levels, lead: int) -> Counts:
    """Counts each minute's spare pods that are taken and not yet back. At that fixed size none waits."""
    taken = np.zeros_like(levels.pods)
    for run in levels.runs():  # What changed in a gap took nothing.
        above = _above_room(run, np.zeros_like(run.pods)[:, None], lead)[:, 0]
        taken[run.first - levels.first : run.end - levels.first] = np.maximum(above, 0)
    return taken


def _above_room(levels: Levels, sizes: Counts, lead: int) -> Counts:
    pods = levels.filled[:, None]
    room: Counts = trailing(pods + sizes, lead + 1)[..., :-1].min(axis=-1)
    return pods - room


class Replay:
    """The minutes from `since` on that were seen and had a size, for all of their lead too."""

    def __init__(self, levels: Levels, sizes: Counts, lead: int, since: int) -> None:
        self._levels, self._lead = levels, lead
        self._counted = trailing(levels.known & (sizes != UNKNOWN), lead + 1).all(axis=-1)
        self._counted[: max(since - levels.first, 0)] = False
        self.minutes = int(self._counted.sum())
        self.new_pods = int(levels.new[self._counted].sum())

    def score(self, sizes: Counts) -> Score:
        kept = trailing(self._levels.filled + sizes, _IDLE_MINUTES).max(axis=-1)
        bought = np.maximum(np.diff(kept, prepend=kept[0]), 0)[self._counted]
        return Score(self._share(sizes), float(sizes[self._counted].mean()), float(bought.mean()) * 1440)

    def best_fixed(self, share: float) -> Score:
        """Finds the fixed size that reaches this share in hindsight, between two whole sizes."""

        def share_of(size: int) -> float:
            return self._share(np.full(len(self._counted), size))

        size = bisect_left(range(int(self._levels.filled.max()) + 1), share, key=share_of)
        above = self.score(np.full(len(self._counted), size))
        if not size:
            return above
        part = (above.share - share) / (above.share - share_of(size - 1))
        return above._replace(share=share, mean_size=size - part)

    def _share(self, sizes: Counts) -> float:
        waited = waiting(self._levels, sizes[:, None], self._lead)[self._counted].sum()
        return 1 - float(waited) / max(self.new_pods, 1)
