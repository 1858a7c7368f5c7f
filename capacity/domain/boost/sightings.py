"""The pods that boost history has not recorded yet, each with the decision that it got or would have got."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from capacity.domain.boost.burst import Reservation
from capacity.domain.boost.decision import Candidate, choose_policy, decide
from capacity.domain.boost.owners import Owner
from capacity.domain.boost.record import BoostRecord, record_of
from capacity.domain.boost.revert import condition_since
from capacity.domain.boost.tracking import BoostState, explained
from capacity.domain.boost.view import View
from capacity.domain.cluster.owners import topmost_controller
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.demand import demand_of_pod
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.pods import Pod

Sighting = tuple[Pod, BoostRecord, BoostState | None]

UNSEEN = "the webhook was not running yet, did not answer, or had no data on this policy"
_TIMESTAMP_STEP = timedelta(seconds=1)
_LONGEST_WAIT_FOR_SIBLINGS = timedelta(seconds=30)


def sightings(
    pods: Iterable[Pod], snapshot: Snapshot, view: View, may_boost: bool, now: datetime, viewed_at: datetime
) -> Iterator[Sighting]:
    """`view` shows the cluster as it was at `viewed_at`, or later."""
    unmarked = []
    for pod in sorted(pods, key=oldest_first):
        if record := record_of(pod):
            yield pod, explained(pod, record, snapshot, view.policies), None
        elif pod.namespace in view.policies.namespaces and pod.is_active:
            workload = topmost_controller(pod, snapshot.by_uid)
            policy = choose_policy(pod, workload, view)
            if policy and oldest_first(policy.source)[0] <= oldest_first(pod)[0]:
                unmarked.append(Candidate(pod, policy, Owner(workload), view, ()))
    if may_boost:
        yield from ((each.pod, decide(each, now, UNSEEN), BoostState.UNBOOSTED) for each in unmarked)
    elif _is_informed(view, now) and (arrived := _arrived(unmarked, viewed_at)):
        yield from _previews(arrived, view, now)


def _is_informed(view: View, now: datetime) -> bool:
    """A preview is recorded once, and unlike an admission it can wait for the data."""
    return view.rules.survey.can_resize is not None and now <= view.fresh_until


def _arrived(candidates: list[Candidate], viewed_at: datetime) -> list[Candidate]:
    """Those whose room the view counts as taken. A burst waits for its last pod, to be judged as one."""

    def age(candidate: Candidate) -> timedelta:
        pod = candidate.pod
        return viewed_at - (condition_since(pod, "PodScheduled") or oldest_first(pod)[0])

    arriving = {each.owner_uid or each.pod.uid for each in candidates if age(each) < _TIMESTAMP_STEP}
    return [
        each
        for each in candidates
        if (each.owner_uid or each.pod.uid) not in arriving or age(each) > _LONGEST_WAIT_FOR_SIBLINGS
    ]


def _previews(candidates: list[Candidate], view: View, now: datetime) -> Iterator[Sighting]:
    """Admits them again in their order, to the room that there would be without them."""
    room = view.room()
    for each in candidates:
        room.release(demand_of_pod(each.pod).requests, {each.pod.spec.node_name: 1})
    before = replace(view, usage=view.usage.with_free(room))
    burst_sizes = Counter(each.owner_uid for each in candidates)
    reserved: list[Reservation] = []
    for each in candidates:
        pod = each.pod.unscheduled()
        siblings = burst_sizes[each.owner_uid] if each.owner_uid else 1
        candidate = Candidate(
            pod, each.policy, each.owner._replace(replicas=siblings), before, list(reserved)
        )
        record = decide(candidate, now)
        record.id = pod.uid
        reserved.append(candidate.reservation(record))
        yield each.pod, record, BoostState.PREVIEW
