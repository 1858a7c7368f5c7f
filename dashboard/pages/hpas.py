from capacity.domain.hpa.review import Mode
from capacity.domain.objects.kinds import HPA, POD
from capacity.domain.phrases import counted
from capacity.models import Hpa
from capacity.store.filters import HpaFilters
from dashboard import cells, columns
from dashboard.page import ListPage
from dashboard.tables import Column

HPA_KINDS = (HPA, POD)
SCALED_BY = {
    Mode.BUILT_IN: ("neutral", "Kubernetes"),
    Mode.ADVISING: ("info", "Kubernetes, advised"),
    Mode.HANDED_OVER: ("critical", "Nobody"),
    Mode.SCALING: ("active", "Headroom"),
}


def scaled_by(hpa: Hpa) -> str:
    return cells.badge(*SCALED_BY[Mode(hpa.mode)])


def why_no_proposal(hpa: Hpa, selection: str) -> str:
    if hpa.error or not hpa.metrics:
        return "Not evaluated"
    return "Metric fails" if any(each[selection]["error"] for each in hpa.metrics) else "Not evaluated"


def _proposal(selection: str, label: str) -> Column:
    def cell(hpa: Hpa, _scope: object) -> object:
        count = hpa.proposals.get(selection)
        return cells.muted(why_no_proposal(hpa, selection)) if count is None else count

    return Column(selection, label, cell, style="number")


def _foreign(hpa: Hpa, _scope: object) -> str:
    if hpa.error or hpa.unreadable_owners:
        return cells.muted("Not known")
    count = hpa.foreign_pod_count
    return cells.badge("warning", counted(count, "pod")) if count else cells.muted("None")


FIGURES = (
    Column("mode", "Scaled by", lambda row, _: scaled_by(row), "mode"),
    Column("foreign", "Foreign pods", _foreign, "foreign_pod_count"),
    columns.number("current_replicas", "Current"),
    _proposal("label_selector", "By label"),
    _proposal("owner_reference", "By owner"),
    Column(
        "bounds",
        "Bounds",
        lambda row, _: f"{row.min_replicas} to {row.max_replicas}",
        "max_replicas",
        "number",
    ),
)


class Hpas(ListPage):
    template = "dashboard/hpas.html"
    title = "Horizontal pod autoscalers"
    section = "hpas"
    kinds = HPA_KINDS
    model = Hpa
    filters = HpaFilters
    default_sort = "-foreign"
    columns = (columns.name(HPA.name), *columns.place("hpas"), columns.workload("Target"), *FIGURES)
