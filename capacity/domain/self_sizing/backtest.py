"""What a self-sizing buffer would have held over a history, beside the best fixed size."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import numpy as np

from capacity.domain.self_sizing.levels import DAY, UNKNOWN, WEEK, Counts, Levels
from capacity.domain.self_sizing.members import Member
from capacity.domain.self_sizing.replay import Replay, Score
from capacity.domain.self_sizing.sizer import Sizer


class Comparison(NamedTuple):
    minutes: Annotated[int, "That are scored."]
    new_pods: int
    own: Annotated[Score, "Of the buffer that sizes itself."]
    fixed: Annotated[Score, "Of the fixed size that reaches the same share, chosen in hindsight."]

    @property
    def saving(self) -> float | None:
        return self.fixed.mean_size / self.own.mean_size if self.own.mean_size else None


class Backtest(NamedTuple):
    levels: Levels
    sizes: Counts  # For the same minutes.
    comparison: Comparison | None  # None while there is too little history.
    sizer: Sizer  # Ready for the next minute.
    since: int  # The first minute that is scored.


def backtest(levels: Levels, percent: float, lead: int, most: int | None = None) -> Backtest:
    """Scores from the eighth day, so that a week is learnt first, or a short history from its first size."""
    sizer = Sizer(percent / 100, lead, levels.first)
    sizes = sizer.advance(levels, most)
    began = levels.first + int(levels.known.argmax()) if len(sizes) else levels.first
    since = began + WEEK if levels.end - began > WEEK + DAY else began
    return Backtest(levels, sizes, compare(levels, sizes, lead, since), sizer, since)


def compare(levels: Levels, sizes: Counts, lead: int, since: int) -> Comparison | None:
    if not (sizes != UNKNOWN).any() or not (replay := Replay(levels, sizes, lead, since)).new_pods:
        return None
    own = replay.score(np.maximum(sizes, 0))
    return Comparison(replay.minutes, replay.new_pods, own, replay.best_fixed(own.share))


def separate_size(shared: Backtest, parts: Iterable[tuple[Counts, Member]]) -> float:
    """Adds up the best fixed sizes that would give each workload the share that they have together."""
    assert shared.comparison, "there is a share to reach"
    total = 0.0
    for pods, member in parts:
        replay = Replay(Levels(shared.levels.first, pods), shared.sizes, shared.sizer.lead, shared.since)
        if replay.new_pods:
            total += replay.best_fixed(shared.comparison.own.share).mean_size * member.weight
    return total


def coming_day(sizer: Sizer, levels: Levels, most: int | None) -> tuple[Counts, Counts]:
    """Gives the pods and sizes of a day like the same one last week, or else like the last one."""
    pods = np.full(DAY, levels.filled[-1])
    for back in (DAY, WEEK):
        earlier = levels.between(levels.end - back, levels.end - back + DAY)
        pods = np.where(earlier.known, earlier.pods, pods)
    return pods, sizer.trial(levels.then(pods), most)
