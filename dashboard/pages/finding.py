from typing import Any

from capacity.models import Finding
from dashboard import cells
from dashboard.detail import DetailPage
from dashboard.navigation import object_url, workload_link
from dashboard.pages.findings import DECIDING_KINDS
from dashboard.tables import Column, Table


class FindingPage(DetailPage[Finding]):
    template = "dashboard/finding.html"
    title = "Finding"
    section = "findings"
    kinds = DECIDING_KINDS
    model = Finding
    if_missing = "A finding goes when its cause does."

    def content(self) -> dict[str, Any]:
        finding, scope = self.row, self.scope

        def name(each: dict[str, str], _scope: object) -> str:
            url = object_url(scope, finding.cluster, each["kind"], each["namespace"], each["name"])
            return cells.link(url, each["name"])

        columns = (
            Column("name", "Name", name, style="name"),
            Column("kind", "Kind", lambda each, _: each["kind"]),
            Column("namespace", "Namespace", lambda each, _: each["namespace"]),
        )
        return {
            "title": finding.code,
            "objects": Table.of("Objects involved", columns, finding.involved, scope),
            "workload": finding.workload and workload_link(scope, finding, finding.workload),
            "similar_url": scope.url("findings", code=finding.code),
        }
