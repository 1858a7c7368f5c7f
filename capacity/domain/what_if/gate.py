"""What keeps a change from passing. Each problem is one sentence."""

from collections.abc import Iterator, Mapping

from capacity.domain.buffers.result import BufferResult
from capacity.domain.phrases import counted
from capacity.domain.pools.outlook import Outlook
from capacity.domain.what_if.answer import Answer
from capacity.domain.what_if.scaling import full_name


def workload_problems(answer: Answer, only_new: bool) -> Iterator[str]:
    """With `only_new`, as many pods may lack a node as lack one today."""
    for change in answer.movement.changes if answer.movement and not answer.unknown else ():
        today = sum(not pod.spec.node_name for pod in change.pods) if only_new else 0
        if change.unserved > today:
            yield f"{full_name(change.key)} would have {counted(change.unserved, 'pod')} that cannot run."
        elif change.stays_stuck:
            yield f"The rollout of {full_name(change.key)} would get stuck."


def buffer_problems(answer: Answer, today: Mapping[str, int]) -> Iterator[str]:
    """`today` has what each buffer was missing before the change, by UID."""
    for each in answer.after.buffers if answer.after else ():
        missing = missing_chunks(each, answer.buffer_outlooks.get(each.buffer.uid, Outlook()))
        if each.size and missing > (before := today.get(each.buffer.uid, 0)):
            name = f"{each.buffer.namespace}/{each.buffer.name}"
            was = f", and lacks {before:,} today" * bool(before)
            size = counted(each.size.before_quota, "spare pod")
            yield f"Buffer {name} would lack {missing:,} of {size}{was}."


def missing_chunks(result: BufferResult, outlook: Outlook) -> int:
    """Those that a quota cuts, or that have no room even after the scale-up that the pools can deliver."""
    if not result.size:
        return 0
    without_room = result.size.before_quota - result.size.replicas + outlook.blocked_pods
    return max(without_room, result.size.before_quota - result.size.within_quota)
