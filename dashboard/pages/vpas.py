from collections.abc import Iterator, Mapping
from typing import Any

from django.utils.html import format_html

from capacity.access.filters import VpaFilters
from capacity.domain.objects.kinds import VPA
from capacity.models import Vpa
from dashboard import cells, columns
from dashboard.page import ListPage
from dashboard.scope import Scope
from dashboard.tables import Column


def _by_container(amounts: Mapping[str, Mapping[str, str]]) -> str:
    return cells.lines(format_html("{}: {}", name, cells.amounts(each)) for name, each in amounts.items())


def _recommendation(vpa: Vpa, _scope: Scope) -> str:
    return _by_container(vpa.recommendation) if vpa.recommendation else cells.muted("None yet")


def _fits(vpa: Vpa, _scope: Scope) -> str:
    if vpa.fits_a_node is None:
        return ""
    return cells.badge("healthy", "Yes") if vpa.fits_a_node else cells.badge("warning", "No")


def _settings(policy: Mapping[str, Any], path: str = "") -> Iterator[str]:
    for name, value in policy.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{path}{name}.")
        elif value is not None:
            yield format_html("{} {}", cells.muted(path + name), value)


def boost_policy(vpa: Vpa, _scope: Scope) -> str:
    return cells.lines(_settings(vpa.boost_policy or {}))


FIGURES = (
    columns.narrowing("vpas", "mode", "Mode"),
    Column("requests", "Requests", lambda row, _: _by_container(row.requests), style="wraps"),
    Column("recommendation", "Recommendation", _recommendation, style="wraps"),
    Column("fits", "Fits a node", _fits, "fits_a_node"),
    Column("boost", "Startup boost", boost_policy),
)


class Vpas(ListPage):
    template = "dashboard/vpas.html"
    title = "Vertical pod autoscalers"
    section = "vpas"
    kinds = (VPA,)
    model = Vpa
    filters = VpaFilters
    columns = (columns.name(VPA.name), *columns.place("vpas"), columns.workload("Target"), *FIGURES)
