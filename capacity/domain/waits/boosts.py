"""Whether pods wait because they or their neighbours were boosted."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from itertools import islice

from capacity.domain.boosts.decision import Candidate
from capacity.domain.boosts.sightings import previews
from capacity.domain.boosts.tracking import printable
from capacity.domain.boosts.view import Owner, View
from capacity.domain.causes import Cause, CauseCode, Remedy
from capacity.domain.cluster.families import workload_of
from capacity.domain.cluster.loans import borrowers, cpu_on_loan, spec_after_boost
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects.boost_record import Booster, BoostOutcome, BoostRecord, open_record
from capacity.domain.objects.cpu import pod_cpu
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.quantity import format_milli
from capacity.domain.pools.batches import Batch
from capacity.domain.simulation.forecast import Forecast

Key = tuple[str, str]  # A namespace and a workload.
_MOST_DECIDED = 8  # Each decision looks at every node.


class Boosts:
    """`without` simulates the waiting pods with some boosts ended, and gives their batches by workload."""

    def __init__(
        self,
        snapshot: Snapshot,
        view: View | None,
        now: datetime,
        without: Callable[[Mapping[str, Pod]], tuple[Forecast, Mapping[Key, list[Batch]]]],
    ) -> None:
        self._snapshot, self._view, self._now, self._without = snapshot, view, now, without
        self._boosted = borrowers(snapshot)

    def blame(self, key: Key, waiting: Sequence[Pod], placed: int) -> Cause | None:
        """Finds the boosts' part in the wait of a workload's pods, of which `placed` find room as it is."""
        if not self._boosted:
            return None
        snapshot, first = self._snapshot, waiting[0]
        sizes = pod_cpu(spec_after_boost(first)).request, pod_cpu(first.spec).request
        record = open_record(first) if sizes[0] < sizes[1] else None
        if record:
            own = [
                pod for pod in self._boosted.values() if (pod.namespace, workload_of(pod, snapshot)) == key
            ]
            batches = self._without({pod.uid: pod for pod in own})[1][key]
            if (fitting := sum(each.placed for each in batches)) > placed:
                grant = _grant(sorted(own, key=oldest_first), key[1], record.booster, self._view, self._now)
                cause = _by([record])._replace(number=fitting, total=len(waiting))
                return cause._replace(most=sizes[0], amount=sizes[1], detail=grant)
        forecast, batches = self._without_any[0], self._without_any[1][key]
        nodes, fitting = (
            {node for each in batches for node in each.nodes},
            sum(each.placed for each in batches),
        )
        there = (pod for pod in self._boosted.values() if pod.spec.node_name in nodes and cpu_on_loan(pod))
        if fitting > placed and (lenders := [*filter(None, map(open_record, there))]):
            return _by(lenders)._replace(number=fitting, total=len(waiting))
        if record and (short := next((each for each in batches if each.waiting), None)):
            cause = forecast.shortfall(short).cause
            return cause._replace(also=(*cause.also, _by([record])._replace(remedy=Remedy.NONE)))
        return None

    @cached_property
    def _without_any(self) -> tuple[Forecast, Mapping[Key, list[Batch]]]:
        """All workloads share it, so that no room is promised to two."""
        return self._without(self._boosted)


def _by(records: list[BoostRecord]) -> Cause:
    """Names who boosted. Headroom's own boost may bear a VPA's marks too, so the record decides."""
    names = {
        f"Headroom, for {printable(each.policy, 320)},"
        if each.booster == Booster.HEADROOM
        else each.booster.value
        for each in records
    }
    is_own = all(each.booster == Booster.HEADROOM for each in records)
    remedy = Remedy.TRIM_OWN_BOOST if is_own else Remedy.TRIM_OTHER_BOOST
    return Cause(CauseCode.BOOST, remedy, names=tuple(sorted(names))[:3])


def _grant(pods: list[Pod], workload: str, booster: Booster, view: View | None, now: datetime) -> str:
    """What the webhook's own decision gives them under the same policy, in today's room."""
    if booster == Booster.HEADROOM or not (pods and view and now <= view.fresh_until):
        return ""
    matching = view.policies.matching(pods[0].namespace, pods[0].metadata.labels, workload)
    if not (policy := next((each for each in matching if each.upstream == booster), None)):
        return ""
    candidates = [Candidate(pod, policy, Owner(workload), view, ()) for pod in pods]
    records = [record for _, record, _ in islice(previews(candidates, view, now), _MOST_DECIDED)]
    if all(each.outcome == BoostOutcome.SKIPPED for each in records):
        grant = f"no boost, as {records[0].reason}"
    else:
        sizes = [each.reservation(record).request for each, record in zip(candidates, records, strict=False)]
        grant = " to ".join(format_milli("cpu", each) for each in sorted({min(sizes), max(sizes)})) + " CPU"
    to_whom = f"its first {len(records)} pods " if len(pods) > len(records) else ""
    return to_whom + grant
