"""Stores what a job concluded. A row is written only when it changes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django.db.models import Field, JSONField

from capacity.domain import findings
from capacity.domain.objects.codec import encode
from capacity.models import Cluster, Finding
from capacity.models.columns import fitters_of
from capacity.models.results import Result
from capacity.store.upserts import digest, upsert

Report = dict[str, Any]

_NOT_REPORTED = ("id", "cluster", "key", "digest")


def by_name(reports: Iterable[Report]) -> dict[str, Report]:
    return {f"{report['namespace']}/{report['name']}": report for report in reports}


class RowChanges:
    """The difference between a cluster's stored rows and the reports, by key, that should replace them."""

    def __init__(
        self, model: type[Result], cluster: Cluster, reports: Mapping[str, Report], **scope: str
    ) -> None:
        self._model, self._cluster, self._scope = model, cluster, scope
        self.stored = model._default_manager.filter(cluster=cluster, **scope)
        before = dict(self.stored.values_list("key", "digest"))
        self._digests = {key: digest(encode(report)) for key, report in reports.items()}
        self.changed = {
            key: report for key, report in reports.items() if before.get(key) != self._digests[key]
        }
        self.removed = sorted(before.keys() - reports.keys())

    def before(self, *fields: str) -> dict[str, Report]:
        """These fields of the rows that are about to change or go, by key."""
        rows = self.stored.filter(key__in=[*self.changed, *self.removed]).values("key", *fields)
        return {row["key"]: row for row in rows}

    def save(self) -> None:
        if self.removed:
            self.stored.filter(key__in=self.removed).delete()
        # Thousands of rows can change at once, and making model instances would be most of the work.
        fields = [each for each in self._model._meta.concrete_fields if each.name not in _NOT_REPORTED]
        columns = [(each.name, each.get_default(), _preparer(each)) for each in fields]
        rows = [
            (self._cluster.pk, key, self._digests[key], *_values(report | self._scope, columns))
            for key, report in self.changed.items()
        ]
        upsert(
            self._model,
            ("cluster_id", "key"),
            ("digest", *(str(each.column) for each in fields)),
            rows,
            "true",
        )


def _values(report: Report, columns: list[tuple[str, object, Callable[[Any], Any]]]) -> list[object]:
    return [prepare(report.get(name, default)) for name, default, prepare in columns]


def _preparer(field: "Field[Any, Any]") -> Callable[[Any], Any]:
    fit = fitters_of(field.model).get(field.name, lambda value: value)

    def as_json(value: object) -> str | None:
        text = encode(value)
        return None if value is None else (encode(fit(value)) if b"\\u0000" in text else text).decode()

    return as_json if isinstance(field, JSONField) else fit


def save_findings(cluster: Cluster, job: str, found: Iterable[findings.Finding]) -> None:
    """Replace the findings that this job raised before."""
    reports = {}
    for finding in found:
        report, subject = findings.report_finding(finding), finding.objects[0]
        key = f"{job}/{finding.code}/{digest(encode(report['objects']))}"
        while key in reports:  # One object can have the same fault twice.
            key = f"{job}/{digest(key.encode())}"
        report["involved"] = report.pop("objects")
        reports[key] = report | {"rank": finding.severity.rank, "kind": subject.kind, "name": subject.name}
    RowChanges(Finding, cluster, reports, job=job).save()
