"""How a buffer that sizes itself is shown: on its own page, in advice and in the form's preview."""

from collections.abc import Mapping
from typing import Any

from capacity.access.visibility import Viewer, may_serve, visible
from capacity.advice.self_sizing import Sizing
from capacity.config import config
from capacity.domain.advice.fixed_size import Chunk
from capacity.domain.self_sizing.backtest import coming_day
from capacity.domain.self_sizing.levels import DAY, UNKNOWN, Levels
from capacity.domain.self_sizing.sizer import Sizer
from capacity.history.observations import Span
from capacity.history.series import Segment, Series
from capacity.models import Buffer, Workload
from capacity.self_sizing import history
from capacity.self_sizing.review import review, stored_memory
from dashboard.charts import Chart, Trace
from dashboard.figures import duration, money
from dashboard.scope import Scope
from dashboard.tables import Column, Table

_BAR_MINUTES = 10


def of_buffer(buffer: Buffer, scope: Scope) -> dict[str, Any]:
    target, cluster = buffer.target, buffer.cluster
    if not (target and target["percent"]):
        return {}
    if not may_serve(scope.user, target["serves"]):
        return {"is_hidden": True}
    if not (memory := stored_memory(cluster, buffer.uid)):
        return {}
    seen, since = review(cluster, buffer.namespace, buffer.name, memory), memory.applies_since
    found = history.read_waits(cluster, memory.members, since) if since else None
    chunk = _priced(buffer, scope.user)
    sizing = seen.comparison and Sizing.of(memory.question.percent, seen.comparison, chunk)
    return {
        "sizing": sizing,
        "costs": sizing and costs(sizing, scope),
        "chart": chart(seen.levels, seen.sizes, seen.sizer, memory.most, seen.held),
        "measured": found,
        "measured_percent": found and found.share is not None and 100 * found.share,
        "since": since,
        "is_shared": bool(target["serves"]),
        "workloads": len(memory.members),
        "arrival": duration(memory.arrival_seconds),
        "is_arrival_measured": memory.is_arrival_measured,
    }


def costs(sizing: Sizing, scope: Scope) -> Table:
    rows = [
        ("Sizes itself", sizing.own.mean_size, sizing.own.bought_per_day),
        ("Best fixed size", sizing.fixed.mean_size, sizing.fixed.bought_per_day),
        *([("A fixed buffer for each workload", sizing.separate_size, None)] * bool(sizing.separate_size)),
    ]
    shown = [
        Column("buffer", "Buffer", lambda row, _: row[0], style="name"),
        Column("size", "Mean spare pods", lambda row, _: f"{row[1]:,.1f}", style="number"),
        Column(
            "bought",
            "Pods' worth of nodes bought a day",
            lambda row, _: None if row[2] is None else f"{row[2]:,.0f}",
            style="number",
        ),
    ]
    if (prices := config().prices) and (price := sizing.monthly_pod_cost) is not None:
        shown.insert(
            2, Column("cost", "A month", lambda row, _: money(row[1] * price, prices), style="number")
        )
    return Table.of(f"For {sizing.own.share:.1%} of new pods to find room", shown, rows, scope)


def chart(levels: Levels, sizes: Levels, sizer: Sizer, most: int | None, held: Levels | None = None) -> Chart:
    """Draws the last day and the coming one. A bar has its minute with the most room asked for."""
    end = levels.end
    later_pods, later_sizes = coming_day(sizer, levels, most)
    last = {"pods": levels, "asked": sizes} | ({"held": held} if held else {})
    segments = _bars({name: each.between(end - DAY, end) for name, each in last.items()})
    if sizer.has_learnt:
        segments += _bars({"later": Levels(end, later_pods), "planned": Levels(end, later_sizes)})

    def on_top(size: str, pods: str) -> Any:
        return lambda figures: figures[size] + figures[pods] if size in figures else None

    traces = [
        Trace("Pods", "accent", lambda figures: figures.get("pods"), always=True),
        Trace("Spare pods held", "good", lambda figures: figures.get("held")),
        Trace("Pods and the target's size", "text", on_top("asked", "pods"), "line"),
        Trace("Pods expected", "neutral", lambda figures: figures.get("later")),
        Trace("With the size expected", "muted", on_top("planned", "later"), "dots"),
    ]
    window = Span(history.time_of(end - DAY), history.time_of(end + DAY * sizer.has_learnt))
    note = "The coming day is drawn as if it were like the same day last week, or else like the last one."
    series = Series(window, segments, [])
    return Chart("target", "The last day and the coming one", "pods", series, traces, note=note)


def _bars(series: Mapping[str, Levels]) -> list[Segment]:
    pods, sizes, *_ = series.values()
    segments = []
    for first in range(0, len(pods.pods), _BAR_MINUTES):
        at = first + int((pods.pods + sizes.pods)[first : first + _BAR_MINUTES].argmax())
        if pods.known[at]:
            figures = {name: int(each.pods[at]) for name, each in series.items() if each.pods[at] != UNKNOWN}
            edges = (history.time_of(pods.first + each) for each in (first, first + _BAR_MINUTES))
            segments.append(Segment(next(edges), next(edges), figures))
    return segments


def _priced(buffer: Buffer, user: Viewer) -> Chunk:
    place = {"cluster": buffer.cluster, "namespace": buffer.namespace, "workload": buffer.workload}
    of_pods = visible(user, Workload).filter(**place).values_list("machines", flat=True)
    return Chunk(buffer.chunk_cpu, buffer.chunk_memory).priced(
        [buffer.machines or next(iter(of_pods), {})], config().prices
    )
