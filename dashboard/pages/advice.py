import json
from datetime import UTC, datetime
from functools import cached_property
from math import ceil
from typing import Any

from django import forms
from django.http import Http404
from django.urls import reverse

from capacity.access.visibility import is_limited_to_namespaces, may_edit
from capacity.advice.report import WorkloadAdvice, advise_on, has_bursts, way_to
from capacity.advice.self_sizing import Sizing, family_as_workload
from capacity.domain.advice.fixed_size import DEFAULT_SHARE, FEWEST_BURSTS, LONGEST_ARRIVAL, Backtest, Trial
from capacity.domain.objects.kinds import BUFFER, WORKLOADS
from capacity.domain.phrases import counted
from capacity.models import Workload
from capacity.self_sizing.history import lead_for
from dashboard import cells
from dashboard.figures import amount, duration, money
from dashboard.navigation import workload_url
from dashboard.page import Action, DetailPage, Verdict
from dashboard.pages import buffers, group_advice
from dashboard.pages.group_advice import TargetForm
from dashboard.scope import require_valid
from dashboard.tables import Column, Table

BURSTS_SHOWN = 10
_LONGEST_NAME = 57  # With its suffix, a buffer's name still fits a label.


class AdviceForm(TargetForm):
    share = forms.IntegerField(required=False, min_value=1, max_value=100)
    arrival_seconds = forms.IntegerField(required=False, min_value=1, max_value=LONGEST_ARRIVAL)


def _chunks(count: int) -> str:
    return counted(count, "spare pod")


class AdvicePage(DetailPage[Workload]):
    title = "Sizing advice"
    section = "workloads"
    kinds = (*WORKLOADS, BUFFER)
    model = Workload

    @cached_property
    def row(self) -> Workload:
        try:
            return super().row
        except Http404:
            if family := family_as_workload(self.request.user, *self.kwargs.values()):
                return family
            raise

    def content(self) -> dict[str, Any]:
        workload, scope = self.row, self.scope
        if not has_bursts(workload):
            raise Http404(f"A {workload.kind} has a pod on each node, so there is no advice for it.")
        chosen = require_valid(AdviceForm(self.request.GET))
        asked = chosen["share"] or DEFAULT_SHARE, chosen["arrival_seconds"], chosen["target"]
        found = advise_on(scope.user, workload, *asked)
        shown = {
            "title": f"Sizing advice for {workload.name}{'*' * workload.name.endswith('-')}",
            "workload_url": workload.pk and workload_url(scope, workload, workload.workload),
            "percent": chosen["target"],
            "selector_url": scope.url("group_advice", workload.cluster.slug, namespace=workload.namespace),
            "found": found,
            "observed": duration(found.observed_seconds),
            "arrival": found.arrival and duration(found.arrival.seconds),
            "given_seconds": chosen["arrival_seconds"],
            "longest_arrival": LONGEST_ARRIVAL,
            "bursts": self._bursts(found),
            "buffers": Table.of("Its buffers", buffers.BRIEF, found.buffers, scope),
        }
        if found.self_sizing and found.arrival:
            shown |= {
                "self": group_advice.shown(
                    workload.cluster, found.served, found.self_sizing, found.arrival.seconds, scope
                ),
                "self_verdict": group_advice.verdict_on(found.self_sizing),
                "self_link": self._self_sizing_link(found, found.self_sizing),
            }
        if not (backtest := found.backtest):
            return shown | {"verdict": self._what_is_lacking(found)}
        return shown | {
            "verdict": _recommendation(found, backtest),
            "form_link": self._form_link(found, backtest.recommended.size),
            "curve": _curve(backtest, by_cores=workload.pod_cpu > 0),
            "sizes": self._sizes(found, backtest),
            "lead": found.arrival and counted(lead_for(found.arrival.seconds), "minute"),
        }

    def _what_is_lacking(self, found: WorkloadAdvice) -> Verdict:
        lacks = []
        if found.bursts_lacking:
            lacks.append(
                f"Advice takes {FEWEST_BURSTS} bursts, and {duration(found.observed_seconds)} of history "
                f"has {found.bursts or 'none'}."
            )
        if found.seconds_lacking:
            lacks.append(f"At that pace the rest will take about {duration(found.seconds_lacking)}.")
        if found.bursts_lacking:
            lacks.append("If you run Prometheus, headroom import-history brings its past in.")
        if found.arrival is None:
            is_hidden = is_limited_to_namespaces(self.scope.user)
            cause = "This account sees no nodes" if is_hidden else "No new node has been seen to arrive"
            lacks.append(f"{cause}, so give the time that one takes, above.")
        headline = "Too little history to advise" if found.bursts_lacking else "How long does a node take?"
        return Verdict("unknown", headline, " ".join(lacks))

    def _may_refer_to_it(self) -> bool:
        """Whether this user could write a buffer with it as the `scalableRef`. A family takes a selector."""
        workload = self.row
        return workload.replicas is not None and may_edit(
            self.scope.user, workload.cluster, workload.namespace
        )

    def _self_sizing_link(self, found: WorkloadAdvice, sizing: Sizing) -> Action | None:
        query = {"target": f"{sizing.target:g}%"}
        if len(found.buffers) > 1 or not self._may_refer_to_it():
            return None
        if found.buffers:
            url = reverse("admin:capacity_buffer_change", args=[found.buffers[0].pk], query=query)
            return (
                None if found.buffers[0].target else Action(f"Let {found.buffers[0].name} size itself", url)
            )
        return Action(
            "Create a buffer that sizes itself",
            self._new_buffer_url(found, ceil(sizing.fixed.mean_size), query),
        )

    def _new_buffer_url(self, found: WorkloadAdvice, size: int, more: dict[str, str]) -> str:
        workload = self.row
        query = {
            "cluster": workload.cluster.name,
            "namespace": workload.namespace,
            "name": f"{workload.name[:_LONGEST_NAME].rstrip('.-')}-{'more' if found.buffers else 'spare'}",
            "workload": workload.workload,
            "replicas": str(size),
        }
        return reverse("admin:capacity_buffer_add", query=query | more)

    def _form_link(self, found: WorkloadAdvice, size: int) -> Action | None:
        """Link to the form that makes up what the other buffers lack, or say why there is none."""
        if not (self._may_refer_to_it() and (way := way_to(size, self.row, found))):
            return None
        chosen, size, obstacle = way
        if obstacle:
            return Action(obstacle, "")
        if chosen:
            url = reverse("admin:capacity_buffer_change", args=[chosen.pk], query={"replicas": size})
            return Action(f"Resize {chosen.name} to {_chunks(size)}", url)
        return Action(f"Create a buffer of {_chunks(size)}", self._new_buffer_url(found, size, {}))

    def _sizes(self, found: WorkloadAdvice, backtest: Backtest) -> Table:
        rows = [("Recommended", backtest.recommended), ("Today", backtest.today)]

        def figure(label: str, cell: Any) -> Column:
            return Column(label, label, lambda row, _: cell(row[1]), style="number")

        shown = [
            Column("size", "Size", lambda row, _: row[0], style="name"),
            figure("Spare pods", lambda trial: f"{trial.size:,}"),
            figure("Earlier bursts", lambda trial: cells.meter(trial.absorbed_earlier, backtest.earlier)),
            figure("Later bursts", lambda trial: cells.meter(trial.absorbed_later, backtest.later)),
            figure("Idle core-hours", lambda trial: amount(trial.idle_core_hours)),
            figure("Idle GiB-hours", lambda trial: amount(trial.idle_gib_hours)),
        ]
        if (prices := found.prices) and backtest.today.cost is not None:
            shown.append(figure("Cost", lambda trial: money(trial.cost, prices)))
        return Table.of("What each would have absorbed", shown, rows, self.scope)

    def _bursts(self, found: WorkloadAdvice) -> Table:
        bursts, backtest = found.seen, found.backtest
        shown = [
            Column("at", "Began", lambda n, _: cells.moment(datetime.fromtimestamp(bursts[n].start, UTC))),
            Column("replicas", "Replicas", lambda n, _: f"{bursts[n].base:,} to {bursts[n].peak:,}"),
            Column("took", "Rose over", lambda n, _: duration(bursts[n].moments[-1] - bursts[n].start)),
        ]
        if backtest:
            shown += [
                Column("part", "Used to", lambda n, _: "Fit" if n < backtest.earlier else "Score"),
                Column("need", "Spare pods needed", lambda n, _: backtest.needs[n], style="number"),
            ]
        return Table.of("Latest bursts", shown, range(len(bursts))[::-1][:BURSTS_SHOWN], self.scope)


def _recommendation(found: WorkloadAdvice, backtest: Backtest) -> Verdict:
    best = backtest.recommended
    today = f"Today it has {_chunks(found.today)}." if found.buffers else "Today it has no buffer."
    return Verdict(
        "info",
        f"Hold {_chunks(best.size)} to absorb {found.share}% of its bursts",
        f"That size would have absorbed {best.absorbed_earlier:,} of the {backtest.earlier:,} "
        f"earlier bursts, to which it is fitted, and {best.absorbed_later:,} of the {backtest.later:,} "
        f"later ones. {today}",
    )


def _curve(backtest: Backtest, by_cores: bool) -> dict[str, str]:
    """Make the data for `static/dashboard/backtest.js`. A pod that requests no CPU leaves no core idle."""
    unit = "idle core-hours" if by_cores else "idle pod-hours"

    def idle(trial: Trial) -> float:
        return trial.idle_core_hours if by_cores else trial.idle_pod_hours

    curve = backtest.curve
    data = {
        "unit": unit,
        "sizes": [_chunks(each.size) for each in curve],
        "idle": [idle(each) for each in curve],
        "earlier": [100 * each.absorbed_earlier / backtest.earlier for each in curve],
        "later": [100 * each.absorbed_later / backtest.later for each in curve],
        "recommended": curve.index(backtest.recommended),
        "today": curve.index(backtest.today),
    }
    return {"unit": unit, "data": json.dumps(data, separators=(",", ":"))}
