"""Each short buffer's outlook. Pending pods get new nodes first, and then the buffers in their order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from capacity.domain.buffers.result import BufferResult
from capacity.domain.cluster.journal import Reuse
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.batches import Batch, Origin
from capacity.domain.fit.held_room import Holders
from capacity.domain.fit.pending import Alike
from capacity.domain.fit.replay import Replay
from capacity.domain.pools.outlook import Outlook, outlook_of
from capacity.domain.pools.reading import pools_of
from capacity.domain.pools.scale_up import ScaleUp

# Outlooks share the limits, so one change means working all out again. With many, that waits its turn.
_FEW, _REST_FOR_EACH, _LONGEST_REST = 20, timedelta(milliseconds=40), timedelta(seconds=20)
_NOT_YET = Outlook(reason="it is being worked out")


class _Foreseen(NamedTuple):
    at: datetime
    short: Mapping[str, Sequence[Batch]]
    outlooks: dict[str, Outlook]


def with_outlooks(
    results: list[BufferResult],
    waiting: Sequence[Alike],
    snapshot: Snapshot,
    replay: Replay,
    now: datetime,
    reuse: Reuse,
) -> list[BufferResult]:
    """`waiting` are the pending pods that found no room on the replay's nodes."""
    short = {each.buffer.uid: each.lacking for each in results if each.shortfall}
    if not short:
        return results
    pools, refused = pools_of(snapshot, now), snapshot.refused_buffers
    room = replay.whole_room() if pools.pools else replay.room
    pending = [
        Batch(Origin.PENDING, first.spec, demand, pods) for first, demand, pods in waiting if pools.pools
    ]

    def foresee() -> _Foreseen:
        scale_up = ScaleUp(pools, room, snapshot.of_holders(Holders.pause_pods))
        scale_up.serve(pending)
        found = {uid: outlook_of(scale_up.serve(batches), scale_up) for uid, batches in short.items()}
        return _Foreseen(now, short, {uid: each.despite(refused.get(uid, "")) for uid, each in found.items()})

    last: _Foreseen | None = reuse.earlier("outlooks")
    rest = min(len(short) * _REST_FOR_EACH, _LONGEST_REST)
    if last and pools.pools and len(short) > _FEW and timedelta() <= now - last.at < rest:
        reuse("outlooks", object(), lambda: last)
        outlooks = {
            uid: last.outlooks[uid] if last.short.get(uid) == short[uid] else _NOT_YET for uid in short
        }
    else:
        # New nodes alone decide on most pods, so a change on today's nodes seldom changes an outlook.
        every = (*pending, *(each for batches in short.values() for each in batches))
        has_neighbours = any(
            each.demand.claims or (pools.pools and room.looks_past_its_node(each.demand)) for each in every
        )
        inputs = (
            object() if has_neighbours else (pools if pools.pools else pools.unread, pending, short, refused)
        )
        outlooks = reuse("outlooks", inputs, foresee).outlooks
    return [
        reuse(
            (uid, Outlook),
            (each, outlooks[uid]),
            lambda each, found: replace(each, foreseen=found),
            each,
            outlooks[uid],
        )
        if (uid := each.buffer.uid) in outlooks
        else each
        for each in results
    ]
