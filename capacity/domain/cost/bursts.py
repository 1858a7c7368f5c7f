"""A workload's bursts."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

RECORDING_LAG = 20  # A change of replicas is recorded up to this many seconds late.
LONGEST_PAUSE = 300  # Between two scale-ups of one burst.

Period = tuple[float, float]
Replicas = tuple[float, int | None]  # They hold until the next, and are None once the workload is deleted.


class Stretch(NamedTuple):
    """A time in which every change of the replicas was seen."""

    steps: list[tuple[float, int]]
    end: float


class Burst(NamedTuple):
    """Scale-ups with neither a scale-down nor a long pause between them."""

    base: int
    peak: int
    moments: list[float]

    @property
    def start(self) -> float:
        return self.moments[0]


def stretches_of(samples: Sequence[Replicas], observed: Sequence[Period]) -> Iterator[Stretch]:
    times = [at for at, _ in samples]
    for resumed, end in observed:
        start = resumed + RECORDING_LAG  # What changed in a gap is recorded after it, as if it were one step.
        if start >= end:
            continue
        first = bisect_right(times, start)
        held = [(start, samples[first - 1][1])] if first else []
        steps: list[tuple[float, int]] = []
        for at, replicas in (*held, *samples[first : bisect_right(times, end)]):
            if replicas is not None:
                steps.append((at, replicas))
            elif steps:
                yield Stretch(steps, at)
                steps = []
        if steps:
            yield Stretch(steps, end)


def bursts_in(stretch: Stretch) -> list[Burst]:
    bursts: list[Burst] = []
    is_rising = False
    for (_, before), (at, after) in pairwise(stretch.steps):
        if after < before:
            is_rising = False
        elif after > before:
            if is_rising and at - bursts[-1].moments[-1] <= LONGEST_PAUSE:
                bursts[-1].moments.append(at)
                bursts[-1] = bursts[-1]._replace(peak=after)
            else:
                bursts.append(Burst(before, after, [at]))
            is_rising = True
    return bursts
