"""Something that an operator should know, with what to do about it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypedDict

from capacity.domain.objects.meta import KubeObject


class Severity(StrEnum):
    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"

    @property
    def rank(self) -> int:
        """The most severe has the lowest."""
        return list(Severity).index(self)


@dataclass(frozen=True)
class ObjectRef:
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    message: str
    fix: str
    objects: tuple[ObjectRef, ...]  # The first is the one that the finding is about.
    workload: str = ""  # As Kind/name, where it concerns one.
    manifest: str = ""  # YAML to apply, where the fix has some.

    @property
    def namespace(self) -> str:
        return self.objects[0].namespace


def ref(obj: KubeObject) -> ObjectRef:
    return ObjectRef(getattr(obj, "kind", type(obj).__name__), obj.namespace, obj.name)


def most_severe_first(finding: Finding) -> tuple[int, str, str, str, str]:
    subject = finding.objects[0]
    return finding.severity.rank, subject.namespace, subject.name, finding.code, finding.message


class FindingReport(TypedDict):
    namespace: str
    code: str
    severity: str
    message: str
    fix: str
    manifest: str
    workload: str
    objects: list[dict[str, str]]


def report_finding(finding: Finding) -> FindingReport:
    return {
        "namespace": finding.namespace,
        "code": finding.code,
        "severity": finding.severity.value,
        "message": finding.message,
        "fix": finding.fix,
        "manifest": finding.manifest,
        "workload": finding.workload,
        "objects": [vars(each) for each in finding.objects],
    }
