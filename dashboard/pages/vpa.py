from typing import Any

from capacity.domain.objects.kinds import VPA
from capacity.models import Finding, Vpa
from dashboard import cells
from dashboard.detail import DetailPage
from dashboard.navigation import workload_link
from dashboard.pages import findings, vpas
from dashboard.tables import Column, Table
from dashboard.verdict import Verdict


def verdict(vpa: Vpa) -> Verdict:
    if vpa.error:
        return Verdict("warning", "Its target cannot be read", f"Why: {vpa.error}.")
    if not vpa.recommendation:
        return Verdict(
            "unknown", "It has no recommendation yet", "The VPA recommender writes one, where it runs."
        )
    if vpa.fits_a_node is None:
        return Verdict("unknown", "Cannot tell whether it fits a node", "Headroom sees no nodes.")
    if vpa.fits_a_node:
        return Verdict(
            "healthy",
            "The recommendation fits a node",
            "A pod of that size fits a node that it may use, beside its DaemonSet and static pods.",
        )
    return Verdict(
        "warning",
        "The recommendation fits no node",
        "Beside its DaemonSet and static pods, every node that the pod may use is too small.",
    )


class VpaPage(DetailPage[Vpa]):
    template = "dashboard/vpa.html"
    title = "VerticalPodAutoscaler"
    section = "vpas"
    kinds = (VPA,)
    model = Vpa

    def content(self) -> dict[str, Any]:
        vpa, scope = self.row, self.scope
        columns = (
            Column("name", "Container", lambda name, _: name, style="name"),
            Column("requests", "Requests", lambda name, _: cells.amounts(vpa.requests.get(name, {}))),
            Column(
                "target", "Recommendation", lambda name, _: cells.amounts(vpa.recommendation.get(name, {}))
            ),
        )
        return {
            "title": vpa.name,
            "verdict": verdict(vpa),
            "target": workload_link(scope, vpa, vpa.workload),
            "containers": Table.of("Containers", columns, vpa.requests | vpa.recommendation, scope),
            "policy": vpas.boost_policy(vpa, scope),
            "boosts_url": self.list_url("boosts", workload=vpa.workload),
            "findings": findings.panel(self.beside(Finding, kind=VPA.name, name=vpa.name), scope),
        }
