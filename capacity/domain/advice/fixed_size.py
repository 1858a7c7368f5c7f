"""The smallest fixed buffer that would have absorbed a share of a workload's bursts, by the replay."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Annotated, NamedTuple

import numpy as np

from capacity.domain.cluster.machines import Shares
from capacity.domain.cost.bursts import Burst, Stretch, bursts_in
from capacity.domain.cost.idle import Idle, Prices
from capacity.domain.cost.sums import Held, Sums
from capacity.domain.reports import Mark, Report
from capacity.domain.self_sizing.levels import Counts, Levels
from capacity.domain.self_sizing.replay import drawn
from capacity.domain.slots import HOUR

DEFAULT_SHARE = 90
LONGEST_ARRIVAL = 24 * HOUR
FEWEST_BURSTS = 6
_WEEK = 7 * 24 * HOUR
_MOST_SIZES = 60  # On the curve.


class Chunk(NamedTuple):
    millicores: int
    bytes: int
    hourly_cost: float | None = None

    def priced(self, places: Sequence[Shares], prices: Prices | None) -> "Chunk":
        """Give it the mean price of the pods in `places`, or with none of them the flat price."""
        if prices is None:
            return self
        counts = [int(sum(pods for pods, _ in each.values())) for each in places]
        held = (
            Held(0, count, count, self.millicores, self.bytes, each)
            for count, each in (zip(counts, places, strict=True) if any(counts) else [(1, {})])
        )
        cost, left_out = reduce(Sums.plus, (each.over(HOUR) for each in held)).price(prices)
        return self._replace(hourly_cost=None if cost is None or left_out else cost / max(sum(counts), 1))


class Trial(NamedTuple):
    """How a buffer of one size would have fared."""

    size: Annotated[int, "Spare pods."]
    absorbed_earlier: int
    absorbed_later: int
    idle_pod_hours: Annotated[float, Mark.UNLISTED]
    idle_core_hours: Annotated[float, "Over `observed_seconds`."]
    idle_gib_hours: float
    cost: Annotated[float | None, "Null unless all of that room has a price."]


class Backtest(NamedTuple):
    needs: Annotated[list[int], Mark.UNLISTED]  # For each burst, the smallest buffer that absorbs it.
    earlier: Annotated[int, "The bursts that the size is fitted to."]
    later: Annotated[int, "The bursts that it is scored on."]
    recommended: Trial
    today: Trial
    curve: list[Trial]


class Advice(Report, kw_only=True):
    share: int
    observed_seconds: int
    seen: Annotated[list[Burst], Mark.UNLISTED]
    bursts: int
    bursts_lacking: int
    seconds_lacking: Annotated[int | None, "For those bursts, at the pace so far."]
    backtest: Annotated[Backtest | None, "Null while bursts or `arrival` are lacking."]
    cautions: list[str]


def advise(
    levels: Levels, lead: int | None, share: int, today: int, chunk: Chunk, minute: int = 60
) -> Advice:
    """Find the size that absorbs `share` percent of the bursts, and score it beside `today`'s chunks.

    A node takes `lead` minutes, and a minute takes `minute` seconds.
    """
    # The first minute after a gap was seen only in part.
    is_whole = levels.known & np.append(False, levels.known[:-1])
    observed = int(is_whole.sum()) * minute
    bursts = [burst for each in _stretches(levels, minute) for burst in bursts_in(each)]
    lacking, backtest = max(FEWEST_BURSTS - len(bursts), 0), None
    if lead and not lacking:
        draws = drawn(levels, lead)
        needs = [max(int(draws[int(at / minute) - levels.first]) for at in each.moments) for each in bursts]
        backtest = _backtest(needs, draws[is_whole], share, today, chunk, minute)
    return Advice(
        share=share,
        observed_seconds=observed,
        seen=bursts,
        bursts=len(bursts),
        bursts_lacking=lacking,
        # A pace takes two bursts to show.
        seconds_lacking=lacking * observed // len(bursts) if lacking and len(bursts) > 1 else None,
        backtest=backtest,
        cautions=_cautions(backtest, share, observed) if backtest else [],
    )


def _stretches(levels: Levels, minute: int) -> Iterator[Stretch]:
    for run in levels.runs():
        moves = (0, *np.flatnonzero(run.change).tolist())
        yield Stretch([((run.first + at) * minute, int(run.pods[at])) for at in moves], run.end * minute)


def _backtest(needs: list[int], draws: Counts, share: int, today: int, chunk: Chunk, minute: int) -> Backtest:
    split = len(needs) * 2 // 3
    earlier, later = sorted(needs[:split]), sorted(needs[split:])
    heights, minutes = np.unique(draws, return_counts=True)

    def trial(size: int) -> Trial:
        idle = float(np.maximum(size - heights, 0) @ minutes) * minute
        absorbed = bisect_right(earlier, size), bisect_right(later, size)
        cost = None if chunk.hourly_cost is None else chunk.hourly_cost * idle / HOUR
        return Trial(
            size, *absorbed, idle / HOUR, *Idle.of(idle * chunk.millicores, idle * chunk.bytes), cost
        )

    recommended = earlier[-(-share * split // 100) - 1]
    spread = range(0, max(needs), max(needs) // _MOST_SIZES + 1)
    curve = [trial(size) for size in sorted({*spread, max(needs), recommended, today})]
    return Backtest(needs, split, len(later), trial(recommended), trial(today), curve)


def _cautions(backtest: Backtest, share: int, observed_seconds: float) -> list[str]:
    cautions = []
    if backtest.recommended.absorbed_later * 100 < share * backtest.later:
        cautions.append(f"On the later bursts it falls short of {share}%, so it may be too small.")
    if share < 100 and backtest.earlier * (100 - share) < 100:
        cautions.append(
            f"The {backtest.earlier} earlier bursts are too few to tell {share}% from all of them."
        )
    if observed_seconds < _WEEK:
        cautions.append("Less than a week was observed, so daily or weekly peaks may be missing.")
    return cautions
