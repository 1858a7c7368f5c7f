"""Stores what a job concluded. A row is written only when it changes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec
from django.db import connection
from django.db.models import Field, JSONField
from django.utils import timezone

from capacity.domain import findings
from capacity.domain.objects.codec import encode
from capacity.models import Cluster, Finding
from capacity.models.columns import fitters_of
from capacity.models.results import Result
from capacity.store.upserts import digest, upsert

Report = Mapping[str, Any]


_NOT_REPORTED = ("id", "cluster", "key", "digest")
_FIRST_SEEN = "first_seen"  # A row that has it keeps it.


def key_of(named: Any) -> str:
    return f"{named.namespace}/{named.name}"


def by_name(reports: Iterable[Any]) -> dict[str, Any]:
    return {key_of(report): report for report in reports}


class RowChanges:
    """The difference between stored rows and the reports, by key, that should replace them.

    `among` narrows the cluster's rows to those that the reports cover.
    """

    def __init__(
        self, model: type[Result], cluster: Cluster, reports: Mapping[str, object], **among: object
    ) -> None:
        self._model, self._cluster = model, cluster
        self.stored = model._default_manager.filter(cluster=cluster, **among)
        before = dict(self.stored.values_list("key", "digest"))
        self._digests = {key: digest(encode(report)) for key, report in reports.items()}
        self._changed = {key: each for key, each in reports.items() if before.get(key) != self._digests[key]}
        self.removed = sorted(before.keys() - reports.keys())

    @cached_property
    def changed(self) -> dict[str, Report]:
        return {key: _as_row(report) for key, report in self._changed.items()}

    def before(self, *fields: str) -> dict[str, Report]:
        """Read these fields of the rows that are about to change or go, by key."""
        if not (self._changed or self.removed):
            return {}
        rows = self._model._default_manager.filter(
            cluster=self._cluster, key__in=[*self._changed, *self.removed]
        )
        return {row["key"]: row for row in rows.values("key", *fields)}

    def save(self) -> None:
        if self.removed:
            self.stored.filter(key__in=self.removed).delete()
        if not self._changed:
            return
        # Thousands of rows can change at once, and making model instances would be most of the work.
        fields = [each for each in self._model._meta.concrete_fields if each.name not in _NOT_REPORTED]
        columns = [(each.name, _preparer(each)) for each in fields]
        # Not the database's clock: SQLite spells its time so that it equals no time that Django sends.
        now = {_FIRST_SEEN: connection.ops.adapt_datetimefield_value(timezone.now())}
        # Not from `changed`, which would hold thousands of rows at once.
        reports = ((key, _as_row(report) | now) for key, report in self._changed.items())
        rows = (
            (self._cluster.pk, key, self._digests[key], *[prepare(report[name]) for name, prepare in columns])
            for key, report in reports
        )
        values = "digest", *(str(each.column) for each in fields)
        upsert(
            self._model, ("cluster_id", "key"), values, rows, merges={_FIRST_SEEN: f"stored.{_FIRST_SEEN}"}
        )


def _as_row(report: object) -> Any:
    """Turn a report into the plain values by column that `before` reads back."""
    return msgspec.to_builtins(report, builtin_types=[datetime], enc_hook=str)


def _preparer(field: "Field[Any, Any]") -> Callable[[Any], Any]:
    fit = fitters_of(field.model).get(field.name, lambda value: value)

    def as_json(value: object) -> str | None:
        text = encode(value)
        return None if value is None else (encode(fit(value)) if b"\\u0000" in text else text).decode()

    return as_json if isinstance(field, JSONField) else fit


def save_findings(
    cluster: Cluster, job: str, found: Iterable[findings.Finding], namespaces: Collection[str] | None = None
) -> None:
    """Replace the findings that this job raised before, in these namespaces or else in all."""
    chosen = (each for each in found if namespaces is None or each.namespace in namespaces)
    among = {} if namespaces is None else {"namespace__in": namespaces}
    RowChanges(Finding, cluster, _finding_reports(job, chosen), job=job, **among).save()


def update_findings(
    cluster: Cluster, job: str, before: Sequence[findings.Finding], after: Sequence[findings.Finding]
) -> None:
    """Replace the job's stored findings, which are those `before`. The same objects cost next to nothing."""
    old, new = ({id(each): each for each in found} for found in (before, after))
    gone, come = ([one[key] for key in one.keys() - other.keys()] for one, other in ((old, new), (new, old)))
    if names := {each.objects[0].name for each, _ in Counter(gone).items() ^ Counter(come).items()}:
        stored, reports = (
            _finding_reports(job, [each for each in found if each.objects[0].name in names])
            for found in (before, after)
        )
        RowChanges(Finding, cluster, reports, job=job, key__in=stored.keys() | reports.keys()).save()


def _finding_reports(job: str, found: Iterable[findings.Finding]) -> dict[str, Report]:
    reports: dict[str, Report] = {}
    for key, finding in findings.identify(found):
        report = _as_row(findings.report_finding(finding, key))
        reports[key] = report | {"involved": report["objects"], "rank": finding.severity.rank, "job": job}
    return reports
