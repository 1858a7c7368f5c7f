"""What held room and boosts bought, from measured starts."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any

from django.db.models import QuerySet, Sum

from capacity.domain.slots import DAY
from capacity.domain.waits.figures import Payoff, Tally, payoff_of, price_of_loan
from capacity.domain.waits.starts import Room
from capacity.history.observations import Span
from capacity.history.totals import within
from capacity.models import Cluster, PodFamily, WaitTotal

Key = tuple[Any, ...]
OWN_WORKLOADS, WHOLE_CLUSTER = "workloads", "cluster"
_FAMILY = "cluster", "namespace", "waits_as"


@dataclass(frozen=True)
class BoostLine:
    """One policy on one workload."""

    cluster: Cluster
    namespace: str
    policy: str
    workload: str
    pods_served: Annotated[int, "Boosted pods that became Ready."]
    served_seconds: Annotated[float | None, "Their mean time from a node to Ready."]
    pods_compared: Annotated[int, "The workload's unboosted starts that had room."]
    compared_seconds: float | None
    estimated_seconds_saved: float | None
    lent_core_hours: Annotated[float, "Until Ready."]
    cost: Annotated[float | None, "At the flat price of a core."]


def buffer_payoffs(totals: QuerySet[WaitTotal], window: Span) -> dict[Key, tuple[Payoff, str]]:
    """Work out what each buffer saved, and beside whose waits, by cluster, namespace and name."""
    place = "cluster", "namespace", "workload"
    waited = _tallies(totals.filter(within(window), room=Room.NEW_NODE), place, "pods", "wait_seconds")
    served = _tallies(
        totals.filter(within(window)).exclude(holder=""), (*place, "holder"), "pods", "wait_seconds"
    )
    by_buffer: defaultdict[Key, dict[Key, Tally]] = defaultdict(dict)
    for (*workload, holder), tally in served.items():
        by_buffer[workload[0], *holder.split("/", 1)][*workload] = tally
    pools = _pools_by_workload({key[0] for key in by_buffer} & {key[0] for key in waited})
    others = _Others(waited, pools)
    return {key: others.payoff_to(key[0], own) for key, own in by_buffer.items()}


class _Others:
    """The pods that waited for a new node, with which those that a buffer served are compared."""

    def __init__(self, waited: Mapping[Key, Tally], pools: Callable[[Key], frozenset[str]]) -> None:
        self._waited, self._pools = waited, pools
        self._by_pools: defaultdict[tuple[int, frozenset[str]], Tally] = defaultdict(Tally)
        for key, tally in waited.items():
            self._by_pools[key[0], pools(key)] = self._by_pools[key[0], pools(key)].plus(tally)

    def payoff_to(self, cluster: int, served: Mapping[Key, Tally]) -> tuple[Payoff, str]:
        own = _total(served.values())
        if (alike := _total(self._waited[each] for each in served if each in self._waited)).pods:
            return payoff_of(own, alike), OWN_WORKLOADS
        # Another pool's nodes may take far longer, as those with GPUs do.
        its = frozenset[str]().union(*map(self._pools, served))
        near = _total(
            each for (at, pools), each in self._by_pools.items() if at == cluster and pools and pools <= its
        )
        return payoff_of(own, near), WHOLE_CLUSTER * bool(near.pods)


def _pools_by_workload(clusters: Collection[int]) -> Callable[[Key], frozenset[str]]:
    """Look up where a workload's pods run. Without a record, that is known only where there is one pool."""
    # The query is made even for no cluster, so that a page's number of queries never varies.
    rows = PodFamily.objects.filter(cluster__in=[0, *clusters])
    known, every = defaultdict[Key, set[str]](set), defaultdict[int, set[str]](set)
    rules = "pod__spec__nodeSelector", "pod__spec__affinity__nodeAffinity"
    for cluster, namespace, workload, shares, *own in rows.values_list(*_FAMILY, "pools", *rules):
        # Nodes of no autoscaler's pool are told apart by how the pods choose them.
        pools = [each or json.dumps(own, sort_keys=True) for each in shares]
        known[cluster, namespace, workload].update(pools)
        every[cluster].update(pools)
    only = {cluster: every[cluster] or {""} for cluster in clusters if len(every[cluster]) < 2}
    return lambda key: frozenset(known.get(key) or only.get(key[0]) or ())


def _total(tallies: Iterable[Tally]) -> Tally:
    return reduce(Tally.plus, tallies, Tally())


def boost_lines(
    totals: QuerySet[WaitTotal], window: Span, clusters: dict[int, Cluster], core_hour: float | None
) -> list[BoostLine]:
    """Compare boosted starts with the workload's unboosted ones of any time that full nodes did not hurt."""
    place = ("cluster", "namespace", "workload")
    boosted = totals.filter(within(window), ready__gt=0).exclude(policy="")
    plain = totals.filter(
        resolution=DAY, policy="", is_crowded=False, workload__in=boosted.values("workload")
    )
    compared, lines = _tallies(plain, place, "ready", "ready_seconds"), []
    groups = boosted.values_list(*place, "policy").order_by()
    for *key, policy, pods, seconds, lent in groups.annotate(
        Sum("ready"), Sum("ready_seconds"), Sum("lent_millicore_seconds")
    ):
        payoff = payoff_of(Tally(int(pods), int(seconds)), compared.get(tuple(key), Tally()))
        lines.append(
            BoostLine(
                clusters[key[0]],
                key[1],
                policy,
                key[2],
                *payoff,
                lent / 3.6e6,
                price_of_loan(lent, core_hour),
            )
        )
    return sorted(
        lines, key=lambda each: (-(each.estimated_seconds_saved or 0), each.namespace, each.workload)
    )


def _tallies(totals: QuerySet[WaitTotal], by: tuple[str, ...], pods: str, seconds: str) -> dict[Key, Tally]:
    groups = totals.values_list(*by).annotate(Sum(pods), Sum(seconds)).order_by()
    return {row[:-2]: Tally(*map(int, row[-2:])) for row in groups}
