"""Whether pods wait because another booster boosted them or their neighbours."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice

from capacity.domain.boost.bounds import pod_cpu
from capacity.domain.boost.decision import Candidate
from capacity.domain.boost.loans import cpu_on_loan, spec_after_boost
from capacity.domain.boost.owners import Owner
from capacity.domain.boost.record import Booster, Outcome, foreign_record
from capacity.domain.boost.sightings import previews
from capacity.domain.boost.view import View
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.demand import Demand, demand_of_spec
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.quantity import format_milli
from capacity.domain.phrases import counted
from capacity.domain.waits.starts import workload_of

_MOST_DECIDED = 8  # Each decision looks at every node.
_SMALLER = "Make the boost smaller, or let Headroom boost, which grants only what fits."


def blame_on_boosts(
    waiting: Sequence[Pod], workload: str, snapshot: Snapshot, view: View | None, now: datetime
) -> str:
    """Of one workload's pods that find no room. It is empty unless some would without those boosts."""
    boosted = [(pod, record) for pod in snapshot.boosted_pods.values() if (record := foreign_record(pod))]
    if not boosted:
        return ""
    first, own = waiting[0], unboosted_demand(waiting[0])
    today = snapshot.room().place(snapshot.demand_of(first), len(waiting)).count

    def gain_without(boosts: Iterable[Pod]) -> str:
        room, on_loan = snapshot.room(), Counter[str]()
        for pod in boosts:
            on_loan[pod.spec.node_name] += cpu_on_loan(pod)
        room.release((("cpu", 1),), on_loan)
        fitting = room.place(own, len(waiting)).count
        return f"{fitting:,} of {counted(len(waiting), 'waiting pod')} would fit" if fitting > today else ""

    siblings = [
        pod
        for pod, _ in boosted
        if (pod.namespace, workload_of(pod, snapshot)) == (first.namespace, workload)
    ]
    if (record := foreign_record(first)) and (gain := gain_without(siblings)):
        sizes = " to ".join(format_milli("cpu", each) for each in (own.cpu, pod_cpu(first.spec).request))
        grant = _grant(sorted(siblings, key=oldest_first), workload, record.booster, view, now)
        blame = f"It waits because {record.booster} boosted it from {sizes} CPU."
        return f"{blame} With the whole workload unboosted, {gain}.{grant} {_SMALLER}"
    if gain := gain_without(pod for pod, _ in boosted):
        boosters = " and ".join(sorted({each.booster for pod, each in boosted if cpu_on_loan(pod)}))
        blame = f"It waits for room that {boosters} lent to other starting pods."
        return f"{blame} Without any boost, {gain}. {_SMALLER}"
    return ""


def unboosted_demand(pod: Pod) -> Demand:
    """Without another booster's boost. One of Headroom's stays."""
    spec = spec_after_boost(pod) if foreign_record(pod) else pod.spec
    return demand_of_spec(pod.namespace, pod.metadata.labels, spec)


def _grant(pods: list[Pod], workload: str, booster: Booster, view: View | None, now: datetime) -> str:
    """What the webhook's own decision gives them under the same policy, in today's room."""
    if not (pods and view and now <= view.fresh_until):
        return ""
    matching = view.policies.matching(pods[0].namespace, pods[0].metadata.labels, workload)
    if not (policy := next((each for each in matching if each.upstream == booster), None)):
        return ""
    candidates = [Candidate(pod, policy, Owner(workload), view, ()) for pod in pods]
    records = [record for _, record, _ in islice(previews(candidates, view, now), _MOST_DECIDED)]
    if all(each.outcome == Outcome.SKIPPED for each in records):
        grant = f"no boost, as {records[0].reason}"
    else:
        sizes = [each.reservation(record).request for each, record in zip(candidates, records, strict=False)]
        grant = " to ".join(format_milli("cpu", each) for each in sorted({min(sizes), max(sizes)})) + " CPU"
    to_whom = f" its first {len(records)} pods" if len(pods) > len(records) else ""
    return f" Headroom would have granted{to_whom} {grant}."
