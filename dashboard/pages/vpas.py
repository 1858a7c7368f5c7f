from collections.abc import Iterator, Mapping
from typing import Any

from django.utils.html import format_html

from capacity.domain.objects.kinds import VPA
from capacity.models import Vpa
from capacity.store.filters import VpaFilters
from dashboard import cells, columns
from dashboard.page import ListPage
from dashboard.scope import Scope
from dashboard.tables import Column


def _recommendation(vpa: Vpa, _scope: Scope) -> str:
    if not vpa.recommendation:
        return cells.muted("None yet")
    return cells.lines(
        format_html("{}: {}", name, cells.amounts(target)) for name, target in vpa.recommendation.items()
    )


def _settings(policy: Mapping[str, Any], path: str = "") -> Iterator[str]:
    for name, value in policy.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{path}{name}.")
        elif value is not None:
            yield format_html("{} {}", cells.muted(path + name), value)


class Vpas(ListPage):
    template = "dashboard/vpas.html"
    title = "Vertical pod autoscalers"
    section = "vpas"
    kinds = (VPA,)
    model = Vpa
    filters = VpaFilters
    columns = (
        columns.name(VPA.name),
        *columns.place("vpas"),
        columns.narrowing("vpas", "workload", "Target"),
        columns.narrowing("vpas", "mode", "Mode"),
        Column("recommendation", "Recommendation", _recommendation),
        Column("boost", "Startup boost", lambda row, _: cells.lines(_settings(row.boost_policy or {}))),
    )
