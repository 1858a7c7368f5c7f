"""What buffers' idle room came to, beside the bursts that it absorbed."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate, pairwise
from math import inf
from typing import NamedTuple

from capacity.domain.history.bursts import (
    RECORDING_LAG,
    Period,
    Replicas,
    bursts_in,
    chunks_drawn,
    stretches_of,
)
from capacity.domain.history.idle import HOUR, Idle

HOURS_TO_CALL_UNUSED = 20  # Most of a day, so that a range of 24 hours with a restart in it can tell.


class Use(StrEnum):
    UNUSED = "unused"
    DRAWN_ON = "drawn_on"
    TOO_EARLY = "too_early"
    UNKNOWN = "unknown"
    NO_ROOM = "no_room"


class Held(NamedTuple):
    """A buffer's room, until its next sample."""

    at: float
    wanted: int | None
    fitting: int | None  # None while the buffer is deleted or not ready, or its fit is unknown.
    millicores: int  # Of one chunk.
    bytes: int
    hourly_cost: float = 0  # Of the `priced` chunks: those on nodes whose price is known.
    priced: int = 0


@dataclass(frozen=True)
class BufferHistory:
    namespace: str
    name: str
    held: Sequence[Held]
    workload: str = ""  # Empty for a PodTemplate's buffer, and for a deleted one.
    replicas: Sequence[Replicas] = ()
    was_boosted: bool = False  # A boost of its workload may have spent its room.
    is_deleted: bool = False

    @property
    def is_of_pause_pods(self) -> bool:
        return "/" in self.name  # They are named Kind/name, and no buffer is.


@dataclass(frozen=True)
class BufferCost:
    history: BufferHistory
    observed_hours: float  # In which its fit was known.
    idle: Idle
    bursts: dict[float, bool] | None  # Whether it absorbed each, by its start. None where that is not known.
    use: Use
    why: str
    at_node_prices: float = 0
    unpriced: Idle = Idle(0, 0)  # The part of `idle` that was on other nodes.  # noqa: RUF009


class Total(NamedTuple):
    buffers: int
    unused: int
    idle: Idle
    bursts: int | None
    absorbed: int | None


class Observed:
    """The periods in which a cluster was observed, in order and apart."""

    def __init__(self, periods: Sequence[Period]) -> None:
        self.periods = periods
        self._starts = [start for start, _ in periods]
        self._sums = [*accumulate(end - start for start, end in periods)]

    def seconds_until(self, moment: float) -> float:
        last = bisect_right(self._starts, moment) - 1
        return self._sums[last] - max(self.periods[last][1] - moment, 0) if last >= 0 else 0


def cost_of(history: BufferHistory, observed: Observed) -> BufferCost:
    clock = [*(observed.seconds_until(each.at) for each in history.held), observed.seconds_until(inf)]
    known = holding = cpu = memory = money = other_cpu = other_memory = 0.0
    for held, (start, end) in zip(history.held, pairwise(clock), strict=True):
        if held.fitting is not None:
            known += end - start
            holding += end - start if held.fitting else 0
            cpu += (end - start) * held.fitting * held.millicores
            memory += (end - start) * held.fitting * held.bytes
            money += (end - start) * held.hourly_cost / HOUR
            other_cpu += (end - start) * (held.fitting - held.priced) * held.millicores
            other_memory += (end - start) * (held.fitting - held.priced) * held.bytes
    bursts, was_drawn_on, followed = _meet_bursts(history, observed)
    use, why = _use(history, was_drawn_on, holding, followed)
    return BufferCost(
        history,
        known / HOUR,
        Idle.of(cpu, memory),
        bursts if followed else None,
        use,
        why,
        money,
        Idle.of(other_cpu, other_memory),
    )


def _meet_bursts(history: BufferHistory, observed: Observed) -> tuple[dict[float, bool], bool, float]:
    """The bursts, whether any found room, and the seconds for which the workload was followed.

    A sample of the buffer may show a scale-up before that is recorded. So the pods of the last
    `RECORDING_LAG` are set against the room from before it.
    """
    times = [each.at for each in history.held]

    def room_before(moment: float) -> int | None:
        index = bisect_right(times, moment - RECORDING_LAG)
        return history.held[index - 1].fitting if index else None

    absorbed, was_drawn_on, followed = {}, False, 0.0
    for stretch in stretches_of(history.replicas, observed.periods):
        followed += stretch.seconds
        if bursts := bursts_in(stretch):
            drawn = chunks_drawn(stretch, RECORDING_LAG)
            for burst in bursts:
                rooms = {at: room_before(at) for at in burst.moments}
                was_drawn_on |= any(rooms.values())
                if rooms[burst.start] is not None:
                    absorbed[burst.start] = all(drawn[at] <= (room or 0) for at, room in rooms.items())
    return absorbed, was_drawn_on, followed


def _use(history: BufferHistory, was_drawn_on: bool, holding: float, followed: float) -> tuple[Use, str]:
    if was_drawn_on:
        return Use.DRAWN_ON, ""
    if not holding:
        return Use.NO_ROOM, "No chunk of it was seen to fit."
    if history.is_of_pause_pods:
        return Use.UNKNOWN, "These are hand-made pause pods, which name no workload that they are for."
    if history.is_deleted:
        return Use.UNKNOWN, "It is deleted, and its workload is not on record."
    if not history.workload:
        return Use.UNKNOWN, "A PodTemplate names no workload, so draws cannot be known."
    if history.was_boosted:
        return Use.UNKNOWN, "No burst drew on it, but startup boosts may have."
    if any(_lost_room(*pair) for pair in pairwise(history.held)):
        return Use.UNKNOWN, "No burst drew on it, but it lost room to other pods or with a node."
    if min(holding, followed) < HOURS_TO_CALL_UNUSED * HOUR:
        return (
            Use.TOO_EARLY,
            f"No draw, but the range has under {HOURS_TO_CALL_UNUSED} hours of it.",
        )
    return Use.UNUSED, "Its workload never scaled up into it, and it never lost room."


def _lost_room(before: Held, after: Held) -> bool:
    return after.fitting is not None and after.fitting < min(before.fitting or 0, after.wanted or 0)


def total_of(costs: Iterable[tuple[str, BufferCost]]) -> Total:
    """Of buffers with their clusters. A burst counts once, however many buffers its workload has."""
    buffers = unused = 0
    cores = gibs = 0.0
    by_workload: defaultdict[tuple[str, str, str], list[dict[float, bool]]] = defaultdict(list)
    for cluster, cost in costs:
        buffers, unused = buffers + 1, unused + (cost.use is Use.UNUSED)
        cores, gibs = cores + cost.idle.core_hours, gibs + cost.idle.gib_hours
        if cost.bursts is not None:
            by_workload[cluster, cost.history.namespace, cost.history.workload].append(cost.bursts)
    if not by_workload:
        return Total(buffers, unused, Idle(cores, gibs), None, None)
    bursts = sum(len({start for each in met for start in each}) for met in by_workload.values())
    absorbed = sum(len({at for each in met for at in each if each[at]}) for met in by_workload.values())
    return Total(buffers, unused, Idle(cores, gibs), bursts, absorbed)
