"""Every decision about a cluster's buffers, for the tasks and `plan` alike."""

from collections.abc import Collection
from dataclasses import dataclass

from capacity.domain.buffers.evaluation import place_buffers, size_buffers
from capacity.domain.buffers.managed_template import find_managed_template
from capacity.domain.buffers.status import BufferVerdict
from capacity.domain.buffers.writers import find_writers
from capacity.domain.findings import Finding
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import Malformed
from capacity.domain.pending import place_pending_pods
from capacity.domain.snapshot import Snapshot


@dataclass
class BufferAssessment:
    verdicts: list[BufferVerdict]
    malformed: list[Malformed]
    findings: list[Finding]


def assess_buffers(snapshot: Snapshot, taken_over: Collection[str] = ()) -> BufferAssessment:
    results = size_buffers(list(snapshot.all(kinds.BUFFER)), snapshot)
    if snapshot.can_read(kinds.NODE) and snapshot.can_read(kinds.POD):
        room = snapshot.room()
        place_pending_pods(snapshot, room)
        place_buffers(results, snapshot, room)
    verdicts = [
        BufferVerdict(
            each, find_writers(each.buffer, taken_over), find_managed_template(each.buffer, snapshot)
        )
        for each in results
    ]
    malformed = [obj for kind, obj in snapshot.malformed.values() if kind is kinds.BUFFER]
    return BufferAssessment(verdicts, malformed, [])
