"""Charts over time, as data. `static/dashboard/charts.js` hands them to Plotly."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from capacity.domain.buffers.result import BufferState
from capacity.store.series import Figures, Series
from dashboard import cells


@dataclass(frozen=True)
class Trace:
    label: str
    tone: str
    value: str | Callable[[Figures], int]  # A figure's name, or a function of the figures.
    shape: str = "bar"  # Bars stack; a "line" lies over them; a "band" shades the time when it is not zero.
    always: bool = False  # Drawn even if it is zero throughout.

    def of(self, figures: Figures) -> int:
        return figures.get(self.value, 0) if isinstance(self.value, str) else self.value(figures)


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    unit: str
    series: Series
    traces: Sequence[Trace]

    @property
    def data(self) -> str:
        segments = self.series.segments
        traces = []
        for trace in self.traces:
            values = [trace.of(segment.figures) for segment in segments]
            if trace.always or any(values):
                traces.append(
                    {"label": trace.label, "tone": trace.tone, "shape": trace.shape, "values": values}
                )
        spans = [(segment.start, segment.end) for segment in segments]
        data = {"window": self.series.window, "gaps": self.series.gaps, "spans": spans, "traces": traces}
        return json.dumps(data, default=_milliseconds, separators=(",", ":"))


def _milliseconds(at: datetime) -> int:
    return round(at.timestamp() * 1000)


def _not_placed(figures: Figures) -> int:
    return max(figures.get("wanted", 0) - figures.get("placed", 0) - figures.get("fit_unknown", 0), 0)


READINESS = [
    Trace(cells.words(state), cells.tone(state), state.value, always=state is BufferState.HEALTHY)
    for state in reversed(BufferState)
]
INJECTION = [
    Trace("Placed", "accent", "placed", always=True),
    Trace("Not placed", "warn", _not_placed, always=True),
    Trace("Fit unknown", "neutral", "fit_unknown"),
    Trace("Placeholders running", "text", "placeholders", "line"),
]
