"""Advice on one buffer for many workloads: those of a pool, or those that a selector picks."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from django import forms
from django.urls import reverse

from capacity.access.visibility import may_edit, visible_cluster
from capacity.advice.self_sizing import (
    GroupAdvice,
    Served,
    Sizing,
    advise_group,
    arrival_of,
    replayed,
    served_by,
)
from capacity.domain.authoring.typed import pairs_text, tolerations_text
from capacity.domain.objects.kinds import POD, WORKLOADS
from capacity.domain.objects.quantity import format_amounts
from capacity.domain.phrases import counted
from capacity.domain.pools.outlook import short_name
from capacity.domain.self_sizing.levels import Levels
from capacity.domain.self_sizing.members import way_into
from capacity.domain.self_sizing.replay import LONGEST_LEAD
from capacity.domain.self_sizing.targets import DEFAULT_TARGET, TargetError, parse_percent, parse_serves
from capacity.history.nodes import read_supply
from capacity.models import Cluster
from dashboard import cells, self_sizing
from dashboard.navigation import advice_url
from dashboard.page import Action, Page, Verdict
from dashboard.scope import Scope, require_valid
from dashboard.tables import Column, Table, page_of

T = TypeVar("T")
NO_ARRIVAL = Verdict("unknown", "How long does a node take?", "None is known to have arrived: give it above.")
_MEMBERS_SHOWN = 20


def _parsed(parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except TargetError as error:
        raise forms.ValidationError(str(error)) from error


class TargetForm(forms.Form):
    target = forms.CharField(required=False)
    arrival_seconds = forms.IntegerField(required=False, min_value=1, max_value=60 * LONGEST_LEAD)

    def clean_target(self) -> float:
        return _parsed(parse_percent, self.cleaned_data["target"] or str(DEFAULT_TARGET))


class GroupForm(TargetForm):
    pool = forms.CharField(required=False)
    namespace = forms.CharField(required=False)
    selector = forms.CharField(required=False)

    def clean_selector(self) -> str:
        return _parsed(parse_serves, self.cleaned_data["selector"])


class GroupAdvicePage(Page):
    title = "Sizing advice"
    kinds = (*WORKLOADS, POD)
    pickers = ()

    @property
    def section(self) -> str:
        return "pools" if self.request.GET.get("pool") else "workloads"

    @cached_property
    def cluster(self) -> Cluster:
        return visible_cluster(self.request.user, self.kwargs["cluster"])

    def clusters(self) -> list[Cluster]:
        return [self.cluster]

    def content(self) -> dict[str, Any]:
        chosen, scope, cluster = require_valid(GroupForm(self.request.GET)), self.scope, self.cluster
        pool, percent = chosen["pool"], chosen["target"]
        served = served_by(scope.user, cluster, pool, chosen["namespace"], chosen["selector"])
        arrival = arrival_of(scope.user, cluster, chosen["arrival_seconds"], pool)
        found = advise_group(cluster, served, percent, arrival)
        page = page_of(sorted(served.members), self.request.GET.get("page"), _MEMBERS_SHOWN)
        columns = (
            Column("name", "Workload", self._member, style="name"),
            Column("namespace", "Namespace", lambda row, _: row.namespace),
            Column("size", "Spare pods for each pod", lambda row, _: f"{row.size:,.2f}", style="number"),
            Column("share", "Of its pods", lambda row, _: f"{row.share:.0%}", style="number"),
        )
        return {
            "title": f"Sizing advice for {short_name(pool) or chosen['selector'] or 'a selector'}",
            "chosen": chosen,
            "percent": percent,
            "found": found,
            "verdict": _verdict(found),
            "form_link": found.self_sizing and self._form_link(chosen, served),
            "self": arrival and shown(cluster, served, found.self_sizing, arrival.seconds, scope),
            "members": Table.of("The workloads that it would serve", columns, page, scope),
        }

    def _member(self, row: Any, scope: Scope) -> str:
        return cells.link(advice_url(scope, self.cluster, row.namespace, row.workload), row.workload)

    def _form_link(self, chosen: dict[str, Any], served: Served) -> Action | None:
        if not may_edit(self.request.user, self.cluster, chosen["namespace"]):
            return None
        shape = format_amounts({"cpu": served.chunk.millicores, "memory": served.chunk.bytes * 1000})
        query = {"cluster": self.cluster.name, "namespace": chosen["namespace"], "source": "shape", **shape}
        query |= {"target": f"{chosen['target']:g}%", "serves": served.name, "replicas": "1"}
        if chosen["pool"]:
            selector, tolerations = way_into(chosen["pool"], read_supply(self.cluster).remembered)
            query |= {"node_selector": pairs_text(selector), "tolerations": tolerations_text((*tolerations,))}
        return Action("Create this buffer", reverse("admin:capacity_buffer_add", query=query))


def shown(
    cluster: Cluster, served: Served, sizing: Sizing | None, arrival: int, scope: Scope
) -> dict[str, Any]:
    if not sizing:
        return {}
    levels, sizes, _, sizer, _ = replayed(cluster, served, sizing.target, arrival)[0]
    chart = self_sizing.chart(levels, Levels(levels.first, sizes), sizer, served.most)
    costs = self_sizing.costs(sizing, scope)
    return {"sizing": sizing, "costs": costs, "chart": chart, "is_shared": len(served.members) > 1}


def verdict_on(sizing: Sizing, more: str = "") -> Verdict:
    own, fixed = sizing.own, sizing.fixed
    return Verdict(
        "info",
        f"Sizing itself, a buffer would have held {own.mean_size:,.1f} spare pods on average",
        f"{own.share:.1%} of new pods would have found room at once, for a target of {sizing.target:g}%. "
        f"A fixed buffer needs {fixed.mean_size:,.1f} for that share.{more}",
    )


def _verdict(found: GroupAdvice) -> Verdict:
    if not found.workloads:
        return Verdict(
            "unknown", "No such pods have been seen", "Name a pool, or a namespace and a selector."
        )
    if not found.arrival:
        return NO_ARRIVAL
    if not found.self_sizing:
        lacks = "It takes about two days of history, with at least 20 new pods."
        return Verdict("unknown", "Too little history to advise", lacks)
    pod = format_amounts({"cpu": found.pod_cpu, "memory": found.pod_memory * 1000})
    served = counted(len(found.workloads), "workload")
    return verdict_on(
        found.self_sizing, f" It serves {served}, with a spare pod of {pod['cpu']} CPU and {pod['memory']}."
    )
