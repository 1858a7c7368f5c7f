from django.utils.html import format_html

from capacity.domain.objects import kinds
from capacity.models import Finding
from capacity.store.filters import FindingFilters
from dashboard import cells, columns
from dashboard.navigation import object_url
from dashboard.page import ListPage
from dashboard.scope import Scope
from dashboard.tables import Column

# A cluster without VPAs is complete.
DECIDING_KINDS = tuple(kind for kind in kinds.WATCHED if kind is not kinds.VPA)


def _subject(finding: Finding, scope: Scope) -> str:
    url = object_url(scope, finding.cluster, finding.kind, finding.namespace, finding.name)
    url = url or scope.url("findings", kind=finding.kind, name=finding.name)
    return cells.lines([cells.link(url, finding.name), cells.muted(finding.kind)])


def _message(finding: Finding, _scope: Scope) -> str:
    return cells.lines([finding.message, cells.muted(format_html("<b>Fix:</b> {}", finding.fix))])


SEVERITY = Column(
    "severity", "Severity", lambda row, _: cells.state_badge(row.severity, row.cluster.stale), "rank"
)
SUBJECT = Column("name", "About", _subject, "name")
MESSAGE = Column("message", "Finding", _message, style="prose")
CODE = columns.narrowing("findings", "code", "Code")
PLACE = columns.place("findings")


class Findings(ListPage):
    template = "dashboard/findings.html"
    title = "Findings"
    section = "findings"
    kinds = DECIDING_KINDS
    model = Finding
    filters = FindingFilters
    default_sort = "severity"
    columns = (SEVERITY, SUBJECT, *PLACE, MESSAGE, CODE)
