"""Gives a buffer that another controller sizes its target's or schedule's size, through `spec.replicas`."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from capacity.domain.buffers.result import BufferResult
from capacity.domain.findings import Code, Finding
from capacity.domain.intake.documents import own_annotations
from capacity.domain.objects.buffers import CapacityBuffer
from capacity.domain.objects.codec import encode
from capacity.domain.objects.meta import FrozenSlim
from capacity.domain.objects.owner_size import owner_size, resizing_patch

_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(hours=1), timedelta(days=1)


class Resized(FrozenSlim, frozen=True):
    """What Headroom remembers of its writes to a buffer's spec. It is stored: only add to it."""

    over: str = ""  # While the spec should be Headroom's, the resourceVersion that its write replaced.
    undone: int = 0
    paused_until: datetime | None = None
    annotations: str = ""  # Their digest when the pause began. An edit of them ends it.

    def is_paused(self, now: datetime) -> bool:
        return self.paused_until is not None and now < self.paused_until


def noticed(buffer: CapacityBuffer, earlier: Resized, now: datetime) -> Resized:
    """Backs off when another program has put the owner's size back, twice as long each time."""
    digest = sha256(encode(own_annotations(buffer.metadata.annotations))).hexdigest()[:16]
    if (until := earlier.paused_until) and (digest != earlier.annotations or now > until + _LONGEST_PAUSE):
        earlier = Resized(earlier.over)
    if earlier.is_paused(now) or not _is_undone(buffer, earlier):
        return earlier
    pause = min(_FIRST_PAUSE * 2 ** min(earlier.undone, 10), _LONGEST_PAUSE)
    return Resized("", earlier.undone + 1, now.replace(microsecond=0) + pause, digest)


def next_resize(
    result: BufferResult, has_controller: bool, earlier: Resized, now: datetime
) -> dict[str, Any] | None:
    """Makes the merge patch that is due, if one is. A buffer that cannot be read keeps what it has."""
    buffer, size, kept = result.buffer, result.size, owner_size(result.buffer)
    if result.unreadable or buffer.metadata.deletion_timestamp:
        return None
    if not (has_controller and size and size.is_steered) or earlier.is_paused(now):
        return resizing_patch(buffer, None) if kept else None
    is_learnt, spec = size.scheduled is None, buffer.spec
    is_written = kept and (kept.written, kept.is_learnt) == (size.replicas, is_learnt)
    if is_written and (spec.replicas, spec.percentage) == (size.replicas, None):
        return None
    return resizing_patch(buffer, size.replicas, is_learnt)


def undone_finding(result: BufferResult, resized: Resized, now: datetime) -> Iterator[Finding]:
    if resized.is_paused(now):
        yield result.finding(
            Code.RESIZE_UNDONE,
            "keeps its spec's size: another program put that back, so Headroom leaves it until "
            f"{resized.paused_until:%Y-%m-%d %H:%M} UTC",
            "Have that program ignore /spec/replicas and /spec/percentage. In Argo CD, list them under "
            "ignoreDifferences and set RespectIgnoreDifferences=true. With Flux or Helm, take both out of "
            "the manifest, and give the buffer limits.",
        )


def said_once(findings: list[Finding]) -> list[Finding]:
    """Where Headroom has backed off, that is why a target or a schedule cannot apply."""
    undone = {each.objects for each in findings if each.code is Code.RESIZE_UNDONE}
    implied = Code.TARGET_CANNOT_APPLY, Code.SCHEDULE_CANNOT_APPLY
    return [each for each in findings if not (each.code in implied and each.objects in undone)]


def _is_undone(buffer: CapacityBuffer, earlier: Resized) -> bool:
    spec, kept = buffer.spec, owner_size(buffer)
    if kept is None:  # The whole buffer was replaced.
        return earlier.over not in ("", buffer.metadata.resource_version)
    if kept.written is None:
        return False
    has_percentage_back = kept.percentage is not None and spec.percentage == kept.percentage
    return has_percentage_back or spec.replicas == kept.replicas != kept.written
