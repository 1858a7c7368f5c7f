"""Decide: from a snapshot to the rows that the API would serve."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from capacity.domain.boost.findings import policy_findings
from capacity.domain.boost.options import Options
from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.buffers.report import report_buffer
from capacity.domain.buffers.result import FAILING_STATES
from capacity.domain.findings import Severity, most_severe_first, report_finding
from capacity.domain.hpa.assessment import ScalerAssessment, assess_scalers, namespaces_with_scalers
from capacity.domain.hpa.readings import Readings
from capacity.domain.objects import kinds
from capacity.domain.pools.reading import pools_of
from capacity.domain.pools.report import pool_findings
from capacity.domain.what_if.answer import answer
from capacity.domain.what_if.maximums import maximum_findings
from capacity.domain.what_if.question import Question
from capacity.domain.what_if.report import report_what_if
from capacity.plan.loading import Loaded

Row = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    now: datetime  # The moment that the decisions are for.
    nodes: int
    pods: int
    buffers: list[Row]  # By namespace and name.
    hpas: list[Row]
    findings: list[Row]  # The most severe first.
    what_if: Row | None = None

    @property
    def passes_check(self) -> bool:
        if self.what_if and self.what_if["short"]:
            return False
        return all(row["state"] not in FAILING_STATES for row in self.buffers) and all(
            row["severity"] != Severity.CRITICAL for row in self.findings
        )

    def to_document(self) -> dict[str, Any]:
        asked = {"what_if": self.what_if} if self.what_if else {}
        return {"buffers": self.buffers, "hpas": self.hpas, "findings": self.findings, **asked}


def decide(loaded: Loaded, now: datetime, question: Question | None = None) -> Plan:
    snapshot = loaded.snapshot
    what_if = report_what_if(answer(question, snapshot, now)) if question else None
    assessment = assess_buffers(snapshot, now)
    buffers = sorted(map(report_buffer, assessment.verdicts), key=lambda row: (row["namespace"], row["name"]))
    scalers = ScalerAssessment()
    for namespace in namespaces_with_scalers(snapshot):
        metrics = {each.name: each for each in snapshot.in_namespace(kinds.POD_METRICS, namespace)}
        readings = Readings(metrics, "" if metrics else "the input has no PodMetrics for the namespace")
        scalers.extend(assess_scalers(snapshot, namespace, readings, now, Options()))
    found = [*loaded.findings, *assessment.findings, *scalers.findings, *policy_findings(snapshot)]
    found += (*pool_findings(pools_of(snapshot, now)), *maximum_findings(snapshot, now))
    findings = sorted(found, key=most_severe_first)
    return Plan(
        now,
        nodes=snapshot.count(kinds.NODE),
        pods=snapshot.count(kinds.POD),
        buffers=[_without_cluster(row) for row in buffers],
        hpas=[_without_cluster(row) for row in scalers.hpas],
        findings=[_without_cluster(report_finding(finding)) for finding in findings],
        what_if=what_if,
    )


def _without_cluster(row: Mapping[str, Any]) -> Row:
    return {"cluster": None, **row}
