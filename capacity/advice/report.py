"""Advises on the size of a workload's buffer, from the history that a user may see."""

from datetime import datetime
from math import ceil
from typing import Annotated

from django.db.models import Max, Min, QuerySet
from django.utils import timezone
from msgspec.structs import asdict

from capacity.access.visibility import Viewer, visible
from capacity.advice.self_sizing import Served, Sizing, advise_size, arrival_of
from capacity.config import config
from capacity.cost.report import MachinePrice, machine_prices
from capacity.domain.advice.fixed_size import Advice, Chunk, advise
from capacity.domain.advice.quota import quota_obstacle
from capacity.domain.cluster.families import family_name
from capacity.domain.cost.idle import Prices
from capacity.domain.history.arrivals import ArrivalTime
from capacity.domain.objects import kinds
from capacity.domain.phrases import first_few
from capacity.domain.reports import Mark
from capacity.domain.self_sizing.levels import Levels
from capacity.domain.self_sizing.members import Member
from capacity.domain.self_sizing.targets import DEFAULT_TARGET
from capacity.history.observations import Span
from capacity.history.samples import shortened
from capacity.mirror.rows import read_objects
from capacity.mirror.snapshots import namespace_snapshot
from capacity.models import (
    Buffer,
    Cluster,
    Hpa,
    ReplicaSample,
    Workload,
)
from capacity.self_sizing import history

MOST_SAMPLES = 200_000


class WorkloadAdvice(Advice, kw_only=True):
    stale: bool
    since: datetime
    arrival: Annotated[ArrivalTime | None, "Null if none is given, or seen by this account."]
    self_sizing: Annotated[Sizing | None, "Null while two days of history or `arrival` are lacking."]
    prices: Prices | None
    machine_prices: Annotated[list[MachinePrice], "Of the types that the cost rests on."]
    observed_arrival: Annotated[ArrivalTime | None, Mark.UNLISTED]
    buffers: Annotated[list[Buffer], Mark.UNLISTED]
    today: Annotated[int, Mark.UNLISTED]  # Their chunks together.
    served: Annotated[Served, Mark.UNLISTED]


def has_bursts(workload: Workload) -> bool:
    """Tell whether its pods come in bursts. A DaemonSet's come with their nodes."""
    return workload.kind != kinds.DAEMON_SET.name


def advise_on(
    user: Viewer, workload: Workload, share: int, arrival_seconds: int | None, target: float = DEFAULT_TARGET
) -> WorkloadAdvice:
    place = {"cluster": workload.cluster, "namespace": workload.namespace, "workload": workload.workload}
    buffers = [*visible(user, Buffer).filter(**place).order_by("name")]
    today = sum(each.replicas or 0 for each in buffers)
    arrival = arrival_of(user, workload.cluster, arrival_seconds)
    observed = arrival_of(user, workload.cluster, None) if arrival_seconds else arrival
    family = family_name(workload.workload) if workload.kind == "Job" else workload.workload
    places = [each.machines for each in buffers if each.machines] or [workload.machines]
    chunk = Chunk(workload.pod_cpu, workload.pod_memory).priced(places, config().prices)
    most = visible(user, Hpa).filter(**place).aggregate(most=Max("max_replicas"))["most"]
    served = Served(family, [Member(workload.namespace, family, family)], chunk, most)
    samples = visible(user, ReplicaSample).filter(**place | {"workload": family})
    levels = _kept_levels(workload.cluster, served, samples)
    lead = history.lead_for(arrival.seconds) if arrival else None
    advice = advise(levels, lead, share, today, chunk, config().sizing_minute_seconds)
    return WorkloadAdvice(
        **asdict(advice),
        stale=workload.cluster.stale,
        since=history.time_of(next((each.first for each in levels.runs()), levels.end - 1)),
        arrival=arrival,
        self_sizing=arrival and advise_size(workload.cluster, served, target, arrival.seconds),
        prices=config().prices,
        machine_prices=machine_prices(machine for each in places for machine in each),
        observed_arrival=observed,
        buffers=buffers,
        today=today,
        served=served,
    )


def _kept_levels(cluster: Cluster, served: Served, samples: QuerySet[ReplicaSample]) -> Levels:
    """Read all the history that is kept, and not only the last weeks, so that last year's peak counts."""
    now, end = timezone.now(), history.recorded_until(cluster)
    oldest = samples.aggregate(at=Min("at"))["at"] or now
    first = ceil(history.minute_of(shortened(Span(oldest, now), samples, MOST_SAMPLES).start))
    return history.read_levels(cluster, served.members, min(first, end - 1), end)


def way_to(size: int, row: Workload, found: WorkloadAdvice) -> tuple[Buffer | None, int, str] | None:
    """Choose the buffer to resize, or None for a new one, and its replicas. Or say why no form will do."""
    # A buffer with a target changes by the minute, so no fixed number makes up what it lacks.
    if size == found.today or any(each.target for each in found.buffers):
        return None
    plain = [
        each
        for each in found.buffers
        if not (each.spec.keys() & {"percentage", "limits"} or each.schedule or each.controller)
    ]
    chosen = max(plain, key=lambda each: each.replicas or 0, default=None)
    others = [each for each in found.buffers if each is not chosen]
    replicas = size - sum(each.replicas or 0 for each in others)
    if replicas < 0:
        names = first_few([each.name for each in others])
        return None, 0, f"No one form leads there. First make {names} smaller, to at most {size:,} in all."
    if size > found.today and read_objects(row.cluster, kinds.QUOTA, namespace=row.namespace):
        snapshot, name = namespace_snapshot(row.cluster, row.namespace), chosen.name if chosen else ""
        if obstacle := quota_obstacle(snapshot, row.namespace, row.workload, name, replicas, timezone.now()):
            return None, 0, obstacle
    return chosen, replicas, ""
