"""Reports what the buffers that a user may see have cost: the one shape of the page, its CSV and the API."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Model, QuerySet

from capacity.access.visibility import Viewer, visible
from capacity.config import config
from capacity.domain.history.cost import BufferCost, BufferHistory, Held, Observed, cost_of, total_of
from capacity.domain.history.idle import Prices
from capacity.history.observations import Span, gaps_in, observations
from capacity.history.samples import by_time, downsampled_until, periods, read_series, shortened
from capacity.models import Boost, Buffer, BufferSample, Cluster, ReplicaSample

MOST_SAMPLES = 100_000  # Of buffers, and as many of replicas.
_HELD = ("replicas", "ready_replicas", "chunk_cpu", "chunk_memory", "hourly_cost", "priced_chunks")


@dataclass(frozen=True)
class Line:
    """Of one buffer, of a namespace's, or of all."""

    buffers: int
    unused: int
    idle_core_hours: float
    idle_gib_hours: float
    cost: float | None
    unpriced_core_hours: float  # On nodes without a price, where no flat price stands in.
    bursts: int | None
    absorbed: int | None


@dataclass(frozen=True)
class NamespaceLine(Line):
    cluster: Cluster
    namespace: str


@dataclass(frozen=True)
class BufferLine(NamespaceLine):
    name: str
    workload: str
    pause_pods: bool
    deleted: bool
    observed_hours: float
    use: str
    why: str


@dataclass(frozen=True)
class CostReport:
    window: Span
    truncated: bool  # The window is shorter than asked for, to hold at most MOST_SAMPLES.
    downsampled: bool
    has_gaps: bool
    prices: Prices | None
    total: Line
    namespaces: list[NamespaceLine]  # The costliest first, as are the buffers.
    buffers: list[BufferLine]


def cost_report(user: Viewer, clusters: Sequence[Cluster], namespace: str, asked: Span) -> CostReport:
    def rows(model: type[Model]) -> QuerySet[Any]:
        if namespace:
            return visible(user, model).filter(cluster__in=clusters, namespace=namespace)
        return by_time(visible(user, model), [each.pk for each in clusters])

    buffers, samples = rows(Buffer), rows(BufferSample)
    scalings = rows(ReplicaSample).filter(workload__in=buffers.values("workload"))
    affordable = shortened(shortened(asked, samples, MOST_SAMPLES), scalings, MOST_SAMPLES)
    window, spans = observations(user, clusters, affordable)

    live = {row[:3]: row[3] for row in buffers.values_list("cluster", "namespace", "name", "workload")}
    deletions = samples.filter(state=BufferSample.DELETED, at__gt=window.start)
    of_pause_pods = samples.filter(state=BufferSample.PAUSE)
    held = read_series(samples, [buffers, deletions, of_pause_pods], "name", _HELD, window)
    replicas = read_series(scalings, [buffers], "workload", ["replicas"], window)
    boosts = rows(Boost).filter(at__range=window)
    boosted = set(boosts.values_list("cluster", "namespace", "workload").distinct())

    by_id = {each.pk: (each, Observed(periods(spans[each.pk]))) for each in clusters}
    costs = []
    for key in sorted(held):
        cluster, observed = by_id[key[0]]
        target = (*key[:2], live.get(key, ""))
        history = BufferHistory(
            *key[1:],
            held=[Held(*each) for each in held[key]],
            workload=target[2],
            replicas=replicas.get(target, ()),
            was_boosted=target in boosted,
            is_deleted=held[key][-1][2] is None if "/" in key[2] else key not in live,
        )
        cost = cost_of(history, observed)
        if cost.observed_hours or not history.is_deleted:
            costs.append((cluster, cost))

    thinned, prices = downsampled_until(clusters), config().prices
    return CostReport(
        window,
        truncated=affordable != asked,
        downsampled=thinned is not None and thinned > window.start,
        has_gaps=bool(gaps_in(window, spans.values())),
        prices=prices,
        total=Line(**_figures(costs, prices)),
        namespaces=sorted(_namespace_lines(costs, prices), key=_costliest_first),
        buffers=sorted((_buffer_line(*each, prices) for each in costs), key=_costliest_first),
    )


def _figures(costs: Sequence[tuple[Cluster, BufferCost]], prices: Prices | None) -> dict[str, Any]:
    total = total_of((cluster.name, cost) for cluster, cost in costs)
    return {
        "buffers": total.buffers,
        "unused": total.unused,
        "idle_core_hours": total.idle.core_hours,
        "idle_gib_hours": total.idle.gib_hours,
        "cost": sum(each.at_node_prices + prices.of(each.unpriced) for _, each in costs) if prices else None,
        "unpriced_core_hours": sum(each.unpriced.core_hours for _, each in costs)
        if prices and not prices.is_flat
        else 0,
        "bursts": total.bursts,
        "absorbed": total.absorbed,
    }


def _buffer_line(cluster: Cluster, cost: BufferCost, prices: Prices | None) -> BufferLine:
    return BufferLine(
        **_figures([(cluster, cost)], prices),
        cluster=cluster,
        namespace=cost.history.namespace,
        name=cost.history.name,
        workload=cost.history.workload,
        pause_pods=cost.history.is_of_pause_pods,
        deleted=cost.history.is_deleted,
        observed_hours=cost.observed_hours,
        use=cost.use.value,
        why=cost.why,
    )


def _namespace_lines(
    costs: Sequence[tuple[Cluster, BufferCost]], prices: Prices | None
) -> Iterator[NamespaceLine]:
    groups = defaultdict(list)
    for cluster, cost in costs:
        groups[cluster, cost.history.namespace].append((cluster, cost))
    for (cluster, namespace), group in groups.items():
        yield NamespaceLine(**_figures(group, prices), cluster=cluster, namespace=namespace)


def _costliest_first(line: Line) -> tuple[float, ...]:
    return -(line.cost or 0), -line.idle_core_hours, -line.idle_gib_hours
