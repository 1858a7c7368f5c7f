"""Keeps Headroom from answering another program's writes with writes of its own, without end."""

from datetime import datetime, timedelta
from hashlib import sha256

from msgspec.structs import replace

from capacity.domain.buffers.status import SIZING_CONDITIONS, BufferVerdict
from capacity.domain.buffers.writers import AVAILABLE, PROVISIONING, Writers
from capacity.domain.objects.buffers import BufferStatus
from capacity.domain.objects.codec import encode
from capacity.domain.objects.meta import Condition, FrozenSlim, find_condition
from capacity.domain.self_sizing.targets import CONDITION as SIZED

# Headroom puts an undone status back at once. If that is undone too, a program is at work and not a person:
# Headroom then waits this long, and twice as long each further time.
_PAUSE = timedelta(minutes=10)


class Written(FrozenSlim, frozen=True):
    """What Headroom last wrote to a buffer's status. It is stored: only add to it."""

    digest: str = ""
    at: datetime | None = None
    over: str = ""  # The resourceVersion that it replaced.
    restored: int = 0
    is_contested: bool = False
    announced: str = ""  # The status and the reason of `CapacityAvailable` in the last Event.


def next_write(
    verdict: BufferVerdict, status: BufferStatus, earlier: Written, now: datetime
) -> tuple[bool, Written]:
    """Whether to write this status, and what to remember once that is done."""
    buffer, since = verdict.result.buffer, now - (earlier.at or now)
    if status == buffer.status:
        has_held = earlier.restored and since > _PAUSE
        return False, replace(earlier, restored=0, is_contested=False) if has_held else earlier
    digest, version = _digest(status, verdict.writers), buffer.metadata.resource_version
    written = replace(earlier, digest=digest, at=now, over=version)
    if digest != earlier.digest:
        return True, written
    if version == earlier.over:
        return False, earlier  # The mirror does not show the last write yet.
    if earlier.restored and since < _PAUSE * 2 ** min(earlier.restored - 1, 20):
        return False, replace(earlier, is_contested=True)
    return True, replace(written, restored=earlier.restored + 1)


def news(before: BufferStatus, after: BufferStatus, earlier: Written) -> Condition | None:
    """`CapacityAvailable`, if its status or its reason is new. A new count alone is not worth an Event."""
    old, new = (find_condition(status.conditions, AVAILABLE) for status in (before, after))
    return new if new and gist(new) != (earlier.announced or (old and gist(old))) else None


def gist(condition: Condition) -> str:
    return f"{condition.status} {condition.reason}"


def _digest(status: BufferStatus, writers: Writers) -> str:
    """Of what Headroom has to say. An injector that gave up on a buffer must hear again that it is ready."""
    own = (*SIZING_CONDITIONS, SIZED, *([] if writers.has_marked else [PROVISIONING]))
    said = {
        each.type: replace(each, last_transition_time=None) for each in status.conditions if each.type in own
    }
    has_given_up = any(each.type == PROVISIONING and "FailedTo" in each.reason for each in status.conditions)
    return sha256(encode([replace(status, conditions=()), said, has_given_up])).hexdigest()[:16]
