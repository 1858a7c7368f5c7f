"""Pods that look for a node, in batches that the scheduler sees alike."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import groupby

from capacity.domain.buffers.chunk import template_of
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.shortfall import Shortfall
from capacity.domain.objects.pods import Pod, PodSpec, Template

# These tell a StatefulSet's or a Job's pods apart, and would make a batch of each.
_OWN_LABELS = (
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
)


class Origin(IntEnum):
    """In the order in which pods of one priority get room."""

    PENDING = 0  # It waits already.
    DISPLACED = 1
    NEW = 2


@dataclass
class Batch:
    origin: Origin
    spec: PodSpec
    demand: Demand
    count: int
    is_asked_about: bool = True  # Other pending pods only compete for room.
    refused: int = 0  # Those that the API server would not create.
    refusal: str = ""
    placed: int = 0
    displacing: int = (
        0  # Those of the placed that found no free room, and took that of placeholders or pause pods.
    )
    nodes: Mapping[str, int] = field(default_factory=dict)
    shortfall: Shortfall | None = None
    depends_on_order: bool = False

    @property
    def waiting(self) -> int:
        return self.count - self.refused - self.placed

    @property
    def priority(self) -> int:
        return self.spec.priority or 0


def replacements(pods: Iterable[Pod]) -> Iterator[tuple[Pod, Template, int]]:
    """Of one workload's pods, each run of alike ones: its first, what takes its place, and its length."""
    ordered = sorted(pods, key=lambda pod: (pod.metadata.generate_name, pod.name))
    for _, run in groupby(((pod, template_of(pod)) for pod in ordered), lambda each: _likeness(each[1])):
        first, *others = run
        yield *first, 1 + len(others)


def _likeness(template: Template) -> tuple[dict[str, str], PodSpec]:
    labels = {key: value for key, value in template.metadata.labels.items() if key not in _OWN_LABELS}
    return labels, template.spec
