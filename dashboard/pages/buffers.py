from collections.abc import Sequence

from django.urls import reverse

from capacity.access.filters import BufferFilters
from capacity.access.visibility import is_editor
from capacity.domain.buffers.report import size_in
from capacity.domain.buffers.result import BufferState
from capacity.domain.objects import kinds
from capacity.domain.phrases import counted
from capacity.domain.pools.outlook import outlook_in
from capacity.models import Buffer
from dashboard import cells, columns
from dashboard.page import Action, ListPage
from dashboard.scope import Scope
from dashboard.tables import Column

BUFFER_KINDS = (kinds.BUFFER, kinds.NODE, kinds.POD)


def why(buffer: Buffer) -> str:
    """What stands between the buffer and plain health at its spec's size, in a line."""
    if not buffer.ready:
        return buffer.reason
    parts = outlook_line(buffer), _schedule(buffer), _quota_cut(buffer), _fit_trouble(buffer)
    return " ".join(filter(None, parts))


def outlook_line(buffer: Buffer) -> str:
    """Room that boosts give back needs no node."""
    is_on_loan = (buffer.ready_replicas or 0) + buffer.on_loan >= (buffer.replicas or 0)
    return "" if is_on_loan else outlook_in(buffer.outlook).headline


def _schedule(buffer: Buffer) -> str:
    if not (schedule := buffer.schedule):
        return ""
    if not schedule["applies"]:
        return "Its schedule is not applied."
    return f"Its schedule asks for {schedule['replicas']:,} now." if schedule["window"] else ""


def _quota_cut(buffer: Buffer) -> str:
    trouble = size_in(buffer.sizing).quota_trouble if buffer.sizing else ""
    return trouble and f"{trouble}."


def _fit_trouble(buffer: Buffer) -> str:
    if buffer.ready_replicas is None:
        return "Its fit is unknown: Headroom sees no nodes, or may not read the nodes or pods."
    if buffer.on_loan:
        chunks = counted(buffer.on_loan, "chunk")
        return f"Startup boosts have borrowed the room of {chunks}. {buffer.shortfall_message}".strip()
    if buffer.shortfall_message:
        return buffer.shortfall_message
    return f"Not evaluated: {', '.join(buffer.unverified)}" if buffer.unverified else ""


def _state(buffer: Buffer, _: Scope) -> str:
    state = cells.state_badge(buffer.state, buffer.cluster.stale)
    is_also_limited = buffer.limited_by_quota and buffer.state != BufferState.LIMITED
    return cells.lines((state, cells.badge("warning", "Quota"))) if is_also_limited else state


def _fit(buffer: Buffer, _: Scope) -> str:
    """A full bar would hide what a quota has cut."""
    wanted = buffer.sizing["before_quota"] if buffer.sizing else buffer.replicas
    return cells.meter(buffer.ready_replicas, wanted)


STATE = Column("state", "State", _state, columns.ranked("state", BufferState))
IDENTITY = (STATE, columns.name(kinds.BUFFER.name, mark_stale=False), *columns.place("buffers"))
FIT = Column("fit", "Fit / wanted", _fit, "ready_replicas")
WHY = Column("why", "Why", lambda row, _: why(row), style="prose")
EDIT = Column(
    "edit", "Edit", lambda row, _: cells.link(reverse("admin:capacity_buffer_change", args=[row.pk]), "Edit")
)


class Buffers(ListPage):
    template = "dashboard/buffers.html"
    title = "Buffers"
    section = "buffers"
    kinds = BUFFER_KINDS
    model = Buffer
    filters = BufferFilters
    default_sort = "state"
    columns = (
        *IDENTITY,
        FIT,
        Column("chunk", "Chunk", lambda row, _: cells.amounts(row.chunk), "chunk_cpu", "wraps"),
        columns.workload("Workload"),
        WHY,
    )

    def action(self) -> Action | None:
        if not is_editor(self.request.user):
            return None
        place = {name: value for name in ("cluster", "namespace") if (value := self.request.GET.get(name))}
        return Action("New buffer", reverse("admin:capacity_buffer_add", query=place))

    def columns_for(self, shown: Sequence[Buffer]) -> Sequence[Column]:
        return (*self.columns, EDIT) if is_editor(self.request.user) else self.columns
