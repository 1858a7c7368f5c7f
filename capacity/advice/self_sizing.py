"""What a buffer that sizes itself would have held for some pods, by the controller's own function."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, NamedTuple

from django.core.exceptions import PermissionDenied

from capacity.access.visibility import NO_POOLS, Viewer, may_see, may_serve, visible
from capacity.config import config
from capacity.domain.advice.fixed_size import Chunk
from capacity.domain.authoring.preview import Preview
from capacity.domain.cluster.families import Family, family_name
from capacity.domain.cluster.machines import shares_of
from capacity.domain.cost.idle import HOURS_A_MONTH, Prices
from capacity.domain.fit.demand import scheduler_units
from capacity.domain.history.arrivals import ArrivalTime, Basis, usual_arrival
from capacity.domain.pools.outlook import short_name
from capacity.domain.reports import Report
from capacity.domain.self_sizing.backtest import Backtest, Comparison, backtest, separate_size
from capacity.domain.self_sizing.levels import DAY
from capacity.domain.self_sizing.members import Member, member, selected, spare_pod_for
from capacity.domain.self_sizing.replay import Score
from capacity.domain.self_sizing.targets import POOL
from capacity.history.families import read_families
from capacity.history.nodes import latest_arrivals, read_supply
from capacity.models import Cluster, PodFamily, Workload
from capacity.self_sizing import history

_KEPT_MINUTES = 15  # A backtest takes seconds, and a page asks again and again.


class Sizing(Report, kw_only=True):
    """A replay of recorded pods, which takes it that every node comes on time."""

    target: Annotated[float, "The percentage of new pods that should find room at once."]
    days: Annotated[float, "That are scored."]
    new_pods: Annotated[int, "For several workloads, counted in spare pods."]
    own: Annotated[Score, "Of a buffer that sizes itself."]
    fixed: Annotated[Score, "Of the fixed size that reaches the same share, chosen in hindsight."]
    saving: Annotated[float | None, "The fixed size over its own mean size."]
    separate_size: Annotated[float | None, "Of a fixed buffer for each workload, in all. Null for one."]
    monthly_pod_cost: Annotated[float | None, "Of one spare pod. Null where it has no price."]

    @classmethod
    def of(cls, percent: float, scored: Comparison, chunk: Chunk, separate: float | None = None) -> "Sizing":
        return cls(
            target=percent,
            days=scored.minutes / DAY,
            new_pods=scored.new_pods,
            own=scored.own,
            fixed=scored.fixed,
            saving=scored.saving,
            separate_size=separate,
            monthly_pod_cost=None if chunk.hourly_cost is None else chunk.hourly_cost * HOURS_A_MONTH,
        )


class Served(NamedTuple):
    """The pods that one buffer would be for."""

    name: str  # As the annotation `serves` has it, or else the workload.
    members: Sequence[Member]
    chunk: Chunk
    most: int | None = None  # The HPA's maximum.


class GroupAdvice(NamedTuple):
    stale: bool
    workloads: Annotated[list[str], "Those that it would serve, as NAMESPACE/KIND/NAME."]
    pod_cpu: Annotated[int, "Millicores of one spare pod."]
    pod_memory: Annotated[int, "Bytes of one spare pod."]
    arrival: Annotated[ArrivalTime | None, "Null if none is given, or seen by this account."]
    self_sizing: Annotated[Sizing | None, "Null while history or `arrival` is lacking."]
    prices: Prices | None


def advise_size(cluster: Cluster, served: Served, percent: float, arrival_seconds: int) -> Sizing | None:
    found, separate = replayed(cluster, served, percent, arrival_seconds)
    return Sizing.of(percent, found.comparison, served.chunk, separate) if found.comparison else None


def replayed(
    cluster: Cluster, served: Served, percent: float, arrival_seconds: int
) -> tuple[Backtest, float | None]:
    end = history.recorded_until(cluster) // _KEPT_MINUTES * _KEPT_MINUTES
    asked = (*served.members,), percent, history.lead_for(arrival_seconds), served.most
    return _replayed(cluster, *asked, history.start_for(served.name, end), end, history.imports_mark(cluster))


@lru_cache(maxsize=16)
def _replayed(
    cluster: Cluster,
    members: tuple[Member, ...],
    percent: float,
    lead: int,
    most: int | None,
    first: int,
    end: int,
    _imports: int,
) -> tuple[Backtest, float | None]:
    found = backtest(history.read_levels(cluster, members, first, end), percent, lead, most)
    if len(members) < 2 or not found.comparison:
        return found, None
    return found, separate_size(
        found, zip(history.read_pods(cluster, members, first, end), members, strict=True)
    )


def advise_draft(user: Viewer, cluster: Cluster, preview: Preview) -> Sizing | None:
    report, target = preview.report, preview.report.target
    if not (preview.clientele and target and target.percent and may_see(user, cluster, report.namespace)):
        return None
    if not may_serve(user, target.serves):
        return None
    members, most, measured = preview.clientele
    chunk = Chunk(report.chunk_cpu, report.chunk_memory).priced([report.machines], config().prices)
    served = Served(target.serves or report.workload, members, chunk, most)
    return advise_size(cluster, served, target.percent, history.arrival_or_usual(measured))


def arrival_of(user: Viewer, cluster: Cluster, seconds: int | None, pool: str = "") -> ArrivalTime | None:
    if seconds:
        return ArrivalTime(seconds, Basis.GIVEN)
    arrivals = latest_arrivals(user, cluster)
    return usual_arrival([each for each in arrivals if pool and each.pool == pool] or arrivals)


def advise_group(
    cluster: Cluster, served: Served, percent: float, arrival: ArrivalTime | None
) -> GroupAdvice:
    names = sorted(f"{each.namespace}/{each.workload}" for each in served.members)
    sizing = advise_size(cluster, served, percent, arrival.seconds) if arrival and names else None
    return GroupAdvice(cluster.stale, names, *served.chunk[:2], arrival, sizing, config().prices)


def served_by(user: Viewer, cluster: Cluster, pool: str, namespace: str, selector: str) -> Served:
    """Finds the workloads of a pool, or else those of a namespace that a selector picks."""
    rows = visible(user, PodFamily).filter(cluster=cluster)
    if not pool:
        families = selected(namespace, selector, read_families(rows.filter(namespace=namespace)))
        return _served(selector, cluster, [(each, 1.0) for each in families if selector])
    if not may_serve(user, POOL):
        raise PermissionDenied(NO_POOLS)
    shares = ((each, *part) for each in read_families(rows) for part in each.pools.items())
    own = [(each, share) for each, name, share in shares if share and pool in (name, short_name(name))]
    return _served(POOL, cluster, own)


def family_as_workload(
    user: Viewer, cluster_slug: str, namespace: str, kind: str, name: str
) -> Workload | None:
    """Stands in for the row that Jobs and bare pods lack as a family. It is never saved."""
    place = {"namespace": namespace, "workload": family_name(f"{kind}/{name}")}
    rows = visible(user, PodFamily).filter(cluster__slug=cluster_slug, **place)
    if not (row := rows.first()):
        return None
    chunk = _served("", row.cluster, [(each, 1.0) for each in read_families(rows)]).chunk
    return Workload(
        cluster=row.cluster, **place, kind=kind, name=name, pod_cpu=chunk.millicores, pod_memory=chunk.bytes
    )


def _served(name: str, cluster: Cluster, shares: Sequence[tuple[Family, float]]) -> Served:
    spare, pools = (
        spare_pod_for([each for each, _ in shares]),
        {pool for each, _ in shares for pool in each.pools},
    )
    nodes = [(each.node, 1) for each in read_supply(cluster).remembered if each.pool in pools]
    chunk = Chunk(*(scheduler_units(each, spare.get(each, 0)) for each in ("cpu", "memory")))
    members = [member(each, spare, share) for each, share in shares]
    return Served(name, members, chunk.priced([shares_of(spare, nodes)], config().prices))
