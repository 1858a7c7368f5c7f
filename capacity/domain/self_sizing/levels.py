"""How many pods there were in each minute. All self-sizing goes by these."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Counts = NDArray[np.int64]
Reals = NDArray[np.float64]
Step = tuple[float, int | None]  # A minute, with its fraction, and the pods from then on.

UNKNOWN = -1
HOUR, DAY, WEEK = 60, 1440, 7 * 1440  # In minutes.
MOST_PODS = 1_000_000


@dataclass(frozen=True)
class Levels:
    first: int  # Minutes since 1970.
    pods: Counts  # `UNKNOWN` where nobody looked, or nothing existed yet.

    @property
    def end(self) -> int:
        return self.first + len(self.pods)

    def between(self, first: int, end: int) -> "Levels":
        """Cuts these minutes out. Those that it does not have are unknown."""
        pods = np.full(max(end - first, 0), UNKNOWN)
        if (low := max(first, self.first)) < (high := min(end, self.end)):
            pods[low - first : high - first] = self.pods[low - self.first : high - self.first]
        return Levels(first, pods)

    def runs(self) -> list["Levels"]:
        """Splits it at its gaps, into runs of known minutes."""
        edges = np.flatnonzero(np.diff(self.known, prepend=False, append=False)).reshape(-1, 2).tolist()
        return [Levels(self.first + low, self.pods[low:high]) for low, high in edges]

    def then(self, later: Counts) -> "Levels":
        return Levels(self.first, np.concatenate([self.pods, later]))

    @cached_property
    def known(self) -> NDArray[np.bool_]:
        return self.pods != UNKNOWN

    @cached_property
    def filled(self) -> Counts:
        """Each unknown minute has the pods of the last known one, or else of the first."""
        latest = np.maximum.accumulate(np.where(self.known, np.arange(len(self.pods)), self.known.argmax()))
        return np.maximum(self.pods[latest], 0)

    @cached_property
    def change(self) -> Counts:
        """Since the minute before. What changed in a gap has no minute, and so does not count."""
        change = np.zeros_like(self.pods)
        change[1:] = (self.pods[1:] - self.pods[:-1]) * (self.known[1:] & self.known[:-1])
        return change

    @cached_property
    def new(self) -> Counts:
        return np.maximum(self.change, 0)


def by_minute(steps: Sequence[Step], first: int, end: int) -> Counts:
    """Gives each minute the most pods that a step set during the one before, or else those that remain.

    So a pod that ran for seconds counts too.
    """
    minutes = np.ceil([at for at, _ in steps]).astype(np.int64) - first
    counts = np.array([UNKNOWN if each is None else min(each, MOST_PODS) for _, each in steps], np.int64)
    pods = np.append(UNKNOWN, counts)[np.searchsorted(minutes, np.arange(end - first), "right")]
    inside = (minutes >= 0) & (minutes < end - first)
    np.maximum.at(pods, minutes[inside], counts[inside])
    return pods


def summed(weighted: Iterable[tuple[Counts, float]], minutes: int) -> Counts:
    """Adds up workloads, each by the spare pods that one of its pods takes."""
    total, exists = np.zeros(minutes), np.zeros(minutes, np.bool_)
    for pods, weight in weighted:
        total += np.maximum(pods, 0) * weight
        exists |= pods != UNKNOWN
    return np.where(exists, np.ceil(np.minimum(total, MOST_PODS) - 1e-6), UNKNOWN).astype(np.int64)


def trailing(values: NDArray[Any], minutes: int) -> Any:
    """For each minute, a view of it and those before it, along a new last axis. The first is repeated."""
    padded = np.concatenate([np.repeat(values[:1], minutes - 1, axis=0), values])
    return sliding_window_view(padded, minutes, axis=0)
