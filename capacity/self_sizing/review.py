"""A self-sizing buffer's last week, from the controller's own state."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from capacity.domain.buffers.result import BufferResult
from capacity.domain.findings import Code, Finding
from capacity.domain.objects import codec
from capacity.domain.self_sizing.backtest import Comparison, compare
from capacity.domain.self_sizing.levels import WEEK, Levels
from capacity.domain.self_sizing.misses import why_missed
from capacity.domain.self_sizing.sizer import Sizer
from capacity.domain.self_sizing.targets import POOL
from capacity.models import Cluster, SizingMemory
from capacity.self_sizing import history
from capacity.self_sizing.memory import VERSION, Memory


class Review(NamedTuple):
    levels: Levels  # These three are of the last week.
    sizes: Levels  # That its target asked for, or would have.
    held: Levels
    comparison: Comparison | None
    sizer: Sizer


def stored_memory(cluster: Cluster, uid: str) -> Memory | None:
    return SizingMemory.read(cluster, Memory, uid=uid, memory__question__version=VERSION).get(uid)


def review(cluster: Cluster, namespace: str, name: str, memory: Memory) -> Review:
    return _review(cluster, namespace, name, codec.encode(memory), history.recorded_until(cluster))


@lru_cache(maxsize=16)  # A page asks many times a minute.
def _review(cluster: Cluster, namespace: str, name: str, stored: bytes, end: int) -> Review:
    memory = codec.decode(stored, Memory)
    sizer, sizes = memory.state()
    end = min(max(end, sizer.minute), sizer.minute + WEEK)
    first = end - WEEK
    levels = history.read_levels(cluster, memory.members, min(sizer.reads_from(end), first), end)
    sizes = sizes.then(sizer.advance(levels, memory.most)).between(first, end)
    levels, held = levels.between(first, end), history.read_held(cluster, namespace, name, first, end)
    return Review(levels, sizes, Levels(first, held), compare(levels, sizes.pods, sizer.lead, first), sizer)


def missed(cluster: Cluster, result: BufferResult, memory: Memory, since: datetime) -> Iterator[Finding]:
    """Sets the waits that were measured against the target, for the time in which its size has applied."""
    found, percent = history.read_waits(cluster, memory.members, since), memory.question.percent
    if not found.misses(percent):
        return
    seen = review(cluster, result.buffer.namespace, result.buffer.name, memory)
    first = max(int(history.minute_of(since)), seen.levels.first)
    levels, sizes, held = (each.between(first, each.end) for each in (seen.levels, seen.sizes, seen.held))
    lead, arrival = memory.question.lead, memory.arrival_seconds
    cause, fix = why_missed(found, percent, levels, sizes.pods, held.pods, lead, arrival).value
    # Its namespace's team sees the finding, and a pool's figure is of other teams' pods too.
    share = "too few" if memory.question.serves == POOL else f"{found.share:.0%} of"
    problem = f"misses its target of {percent:g}%: {share} new pods found room, as {cause}"
    yield result.finding(Code.TARGET_MISSED, problem, fix)
