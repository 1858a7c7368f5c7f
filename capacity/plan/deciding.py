"""Decide: from a snapshot to the rows that the API would serve."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import IntEnum
from typing import Any

from msgspec.structs import asdict

from capacity.domain.buffers.report import report_buffer
from capacity.domain.buffers.result import FAILING_STATES
from capacity.domain.failures.result import Failures, FailureState, Survival
from capacity.domain.findings import Severity, identify, most_severe_first, report_finding
from capacity.domain.objects import kinds
from capacity.domain.reports import as_document
from capacity.domain.scale_down.review import pinned_findings
from capacity.domain.what_if.answer import answer
from capacity.domain.what_if.maximums import maximum_findings
from capacity.domain.what_if.question import THE_CHANGE, Question
from capacity.domain.what_if.report import report_what_if
from capacity.domain.what_if.result import (
    WhatIfReport,
)
from capacity.domain.what_if.verdict import (
    Audit,
    Base,
    audit,
    is_new_beside_a_dump,
    problems_of,
    unchecked_in,
)
from capacity.domain.why.answer import lacking_pods
from capacity.domain.why.report import Lacking
from capacity.plan.loading import Loaded

Row = dict[str, Any]


class Check(IntEnum):
    """As exit codes. Bad input has 2."""

    PASSES = 0
    FAILS = 1
    UNVERIFIED = 3


@dataclass(frozen=True)
class Plan:
    now: datetime  # The moment that the decisions are for.
    nodes: int
    pods: int
    buffers: list[Row]  # By namespace and name.
    hpas: list[Row]
    findings: list[Row]  # The most severe first.
    what_if: WhatIfReport | None = None
    change: WhatIfReport | None = None
    failures: Failures | None = None
    new_findings: list[Row] = field(default_factory=list)  # Those that the base lacks.
    has_base: bool = False  # Then old trouble fails nothing.
    pending: list[Lacking] = field(default_factory=list)  # They are today's, so they fail no check.
    has_failing_buffers: bool = False  # Less those whose trouble is accepted.

    @property
    def asked(self) -> list[WhatIfReport]:
        return [each for each in (self.change, self.what_if) if each]

    @property
    def fails_as_it_is(self) -> bool:
        """Whether today's trouble fails the check. It does not beside a base, or where a what-if is asked."""
        return not (self.has_base or self.what_if or self.failures) and (
            self.has_failing_buffers
            or any(row["severity"] == Severity.CRITICAL and not row["accepted"] for row in self.findings)
        )

    @property
    def check(self) -> Check:
        survival = self.failures.survival if self.failures else Survival()
        is_stranded = survival.count(FailureState.NOT_SURVIVED) or survival.count(FailureState.BY_DESIGN)
        if self.fails_as_it_is or is_stranded or any(each.problems for each in self.asked):
            return Check.FAILS
        is_open = survival.reason or survival.unchecked or any(each.unchecked for each in self.asked)
        return Check.UNVERIFIED if is_open else Check.PASSES

    def to_document(self) -> dict[str, Any]:
        """Its reports stay structs, which `msgspec` encodes faster than their dicts."""
        document: dict[str, Any] = {"buffers": self.buffers, "hpas": self.hpas, "findings": self.findings}
        if self.pods or self.pending:  # An input with no pods does not show that none waits.
            document["pending"] = self.pending
        if self.what_if:
            document["what_if"] = self.what_if
            if self.what_if.drain:
                document["drain"] = self.what_if.drain
        if self.failures:
            document["failures"] = [*map(_without_cluster, self.failures.rows)]
            document["survival"] = {
                "state": self.failures.survival.state,
                **as_document(self.failures.survival),
            }
        if self.change:
            document["change"] = asdict(self.change) | {"new_findings": self.new_findings}
        return document


def base_of(loaded: Loaded, now: datetime) -> Base:
    return Base.of(loaded.snapshot, now, _audit(loaded, now).findings)


def decide(
    loaded: Loaded,
    now: datetime,
    question: Question | None = None,
    base: Base | None = None,
    each_failure: bool = False,
) -> Plan:
    """Decides on all that was loaded. Against a `base`, only what the change worsens is a problem."""
    snapshot, refusals = loaded.snapshot, loaded.refusals()
    audited = _audit(loaded, now)
    buffers, scalers, findings, accepted = audited
    has_change = bool(base or refusals or snapshot.unproven or snapshot.edited) or any(
        is_new_beside_a_dump(each, snapshot) for each in snapshot.all(kinds.BUFFER)
    )

    def judged(asked: Question) -> WhatIfReport:
        found = answer(replace(asked, applies_edits=has_change), snapshot, now, before=base and base.state)
        problems = refusals + problems_of(found, snapshot, base, audited)
        return report_what_if(found, problems, unchecked_in(found, snapshot, base))

    what_if, change = judged(question) if question else None, judged(THE_CHANGE) if has_change else None
    failures = None
    if each_failure:  # Few ask for it, and every start would pay for the import.
        from capacity.domain.failures.assessment import AS_IT_IS, assess_failures

        failures = assess_failures(
            snapshot, now, replace(question or AS_IT_IS, applies_edits=has_change), base
        )
    of_failures = failures.findings if failures else []
    rows = [report_buffer(each, buffers.zones) for each in buffers.verdicts]
    rows.sort(key=lambda row: (row.namespace, row.name))
    every = sorted([*findings, *of_failures], key=most_severe_first)
    reports = {
        each: _without_cluster(report_finding(each, id, accepted(each))) for id, each in identify(every)
    }
    results = (each.result for each in buffers.verdicts)
    return Plan(
        now,
        nodes=snapshot.count(kinds.NODE),
        pods=snapshot.count(kinds.POD),
        buffers=[_without_cluster(row) for row in rows],
        hpas=[_without_cluster(row) for row in scalers.hpas],
        findings=[*reports.values()],
        what_if=what_if,
        change=change,
        failures=failures,
        new_findings=[reports[each] for each in base.new_among(findings)] if base else [],
        has_base=bool(base),
        pending=lacking_pods(snapshot, now),
        has_failing_buffers=any(
            each.state in FAILING_STATES and not audited.excuses(each) for each in results
        ),
    )


def _audit(loaded: Loaded, now: datetime) -> Audit:
    """Adds the findings about the files, and those that take a simulation of their own."""
    found = audit(loaded.snapshot, now, loaded.usage)
    of_files = (finding for each in loaded.findings.values() for finding in each)
    pinned = pinned_findings(loaded.snapshot, now, found.buffers.verdicts)
    findings = *of_files, *found.findings, *maximum_findings(loaded.snapshot, now), *pinned
    return found._replace(findings=sorted(findings, key=most_severe_first))


def _without_cluster(report: object) -> Row:
    return {"cluster": None, **as_document(report)}
