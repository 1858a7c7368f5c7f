"""One HPA under both selections."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from msgspec.structs import replace

from capacity.domain.admission.admitted import admit
from capacity.domain.admission.defaults import with_defaults
from capacity.domain.admission.known_injectors import SIDECARS
from capacity.domain.cluster.loans import spec_after_boost
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import NotReadyError, find_workload, require_readable
from capacity.domain.findings import Code, Finding, ObjectRef, Severity, ref
from capacity.domain.hpas.handover import BY_OWNER, is_disabled, strategy_of
from capacity.domain.hpas.readings import Reading, Readings, metrics_of
from capacity.domain.hpas.replicas import (
    Proposal,
    Situation,
    containers_without_request,
    lacks_container,
    propose,
)
from capacity.domain.hpas.selection import PodFinder, Selection, select
from capacity.domain.objects import kinds
from capacity.domain.objects.hpas import HorizontalPodAutoscaler, MetricSource, MetricSpec
from capacity.domain.objects.pods import Pod, PodSpec
from capacity.domain.objects.requests import spec_requests
from capacity.domain.objects.workloads import Workload, WorkloadKey

_STALE_AFTER = timedelta(minutes=2)
_CPU = MetricSpec("Resource", resource=MetricSource("cpu"))


class Mode(StrEnum):
    """Who scales the target."""

    BUILT_IN = "built_in"
    ADVISING = "advising"  # It opts in, and the built-in controller is still on.
    HANDED_OVER = "handed_over"  # The built-in controller is off, and Headroom lacks the power.
    SCALING = "scaling"


@dataclass(frozen=True)
class Proposals:
    """What one set of pods calls for, before bounds and behaviour."""

    metrics: Sequence[Proposal] = ()
    replicas: int | None = None
    specs: Sequence[tuple[Pod | Workload, PodSpec]] = ()  # The pods', or without any, the template's.
    absent_containers: Sequence[str] = ()  # Named by a metric, and in no pod or template.
    is_hopeless: bool = False  # Every metric fails, whatever the samples are.

    @property
    def error(self) -> str:
        return next((each.error for each in self.metrics if each.error), "")


@dataclass
class Review:
    hpa: HorizontalPodAutoscaler
    mode: Mode
    target: Workload | None = None
    target_error: NotReadyError | None = None
    selection: Selection = field(default_factory=Selection)
    readings: Sequence[Reading] = ()
    by_label: Proposals = Proposals()
    by_owner: Proposals = Proposals()
    boosted: list[Pod] = field(default_factory=list)
    unboosted: Proposals = Proposals()  # By owner, as if no pod were boosted.
    has_stale_samples: bool = False
    cpu_percent: int | None = None  # Of the request. Known only where every metric is of memory.
    stopped_by: Sequence[str] = ()  # The HPAs whose overlap stops this one.

    @property
    def workload(self) -> str:
        return str(self.hpa.spec.scale_target_ref)

    @property
    def is_handed_over(self) -> bool:
        return self.mode in (Mode.HANDED_OVER, Mode.SCALING)

    @property
    def outcome(self) -> Proposals:
        """Return the proposals that count for whoever is meant to scale."""
        return self.by_owner if self.is_handed_over else self.by_label

    def finding(
        self, code: Code, predicate: str, fix: str, *others: ObjectRef, graded: Severity | None = None
    ) -> Finding:
        """Make a finding about this HPA. `predicate` completes "HPA NAME …"."""
        return Finding(
            code,
            f"HPA {self.hpa.name} {predicate}",
            fix,
            (ref(self.hpa), *others),
            self.workload,
            graded=graded,
        )


def mode_of(hpa: HorizontalPodAutoscaler, may_scale: bool) -> Mode:
    if strategy_of(hpa) != BY_OWNER:
        return Mode.BUILT_IN
    if not is_disabled(hpa):
        return Mode.ADVISING
    return Mode.SCALING if may_scale else Mode.HANDED_OVER


def find_target(hpa: HorizontalPodAutoscaler, snapshot: Snapshot) -> Workload:
    key = WorkloadKey.of_target(hpa.namespace, hpa.spec.scale_target_ref)
    if kinds.lacks_scale(key.group, key.kind):
        raise NotReadyError(f"a {key.kind} has no scale subresource")
    return find_workload(key, snapshot)


def review_hpa(
    hpa: HorizontalPodAutoscaler,
    snapshot: Snapshot,
    pods: PodFinder,
    readings: Readings,
    now: datetime,
    may_scale: bool,
) -> Review:
    review = Review(hpa, mode_of(hpa, may_scale))
    try:
        review.target = target = find_target(hpa, snapshot)
        require_readable(kinds.POD, "", hpa.namespace, snapshot)
        review.selection = selection = select(target, pods, snapshot, now)
    except NotReadyError as error:
        # The traceback would hold every frame's samples, in a cycle with this review.
        review.target_error = error.with_traceback(None)
        return review

    metrics, selected = metrics_of(hpa), [pod.name for pod in selection.by_label]
    review.readings = [readings.of(hpa, index, metric, selected) for index, metric in enumerate(metrics)]
    running = target.status.replicas if target.status else target.desired_replicas
    situation = Situation(target.desired_replicas, running, hpa.spec.behavior, now)

    template = [target.spec.template.spec] if target.spec.template else []

    def outcome(counted: Sequence[Pod]) -> Proposals:
        specs: list[tuple[Pod | Workload, PodSpec]] = [(pod, pod.spec) for pod in counted]
        specs = specs or [(target, each) for each in _first_pod(target, snapshot)]
        known = [*template, *(spec for _, spec in specs)]
        absent = [each.source.container for each in metrics if lacks_container(known, each.source)]
        if not counted:  # Manifests seldom show whether their namespace gets sidecars.
            absent = [name for name in absent if name not in SIDECARS]
        faults = [_lasting_fault(each, specs, absent) for each in metrics]
        results = [
            Proposal(error=fault) if fault else propose(metric, counted, reading, situation)
            for metric, reading, fault in zip(metrics, review.readings, faults, strict=True)
        ]
        return Proposals(results, _largest(results, situation.replicas), specs, absent, all(faults))

    own = selection.by_owner
    review.by_label = outcome(selection.by_label)
    review.by_owner = review.unboosted = review.by_label if own is selection.by_label else outcome(own)
    review.boosted = [pod for pod in own if pod.uid in snapshot.boosted_pods]
    if review.boosted:
        review.unboosted = outcome([replace(pod, spec=spec_after_boost(pod)) for pod in own])
    if all(each.is_of_memory for each in metrics):
        review.cpu_percent = _cpu_percent(own, readings.of(hpa, 0, _CPU, selected))
    ignored = {*selected}.difference(pod.name for pod in own if pod.is_active)
    review.has_stale_samples = any(
        sample.at and now - sample.at > _STALE_AFTER
        for reading in review.readings
        for name, sample in reading.samples.items()
        if name not in ignored
    )
    return review


def _cpu_percent(pods: Sequence[Pod], reading: Reading) -> int | None:
    """Work out how much of their CPU request the sampled pods use."""
    sampled = [pod for pod in pods if pod.name in reading.samples]
    requested = sum(spec_requests(pod.spec).get("cpu", 0) for pod in sampled)
    return sum(reading.samples[pod.name].milli for pod in sampled) * 100 // requested if requested else None


def _first_pod(target: Workload, snapshot: Snapshot) -> Iterator[PodSpec]:
    """Yield the spec of the target's first pod, without injected containers that are only a guess."""
    if template := target.spec.template:
        admitted = admit(template, target.namespace, snapshot)
        yield (
            with_defaults(template.spec, target.namespace, snapshot) if admitted.unverified else admitted.spec
        )


def _lasting_fault(
    metric: MetricSpec, specs: Sequence[tuple[Pod | Workload, PodSpec]], absent: Sequence[str]
) -> str:
    """Say why a metric fails whatever its samples are, if it does."""
    source = metric.source
    if source.container in absent:
        return f"no pod has a container named {source.container}"
    checked = None
    for owner, spec in specs if metric.is_utilization else ():
        # Replicas mostly repeat the pod before them.
        if (asks := (spec.containers, spec.init_containers, spec.resources)) == checked:
            continue
        checked = asks
        if lacking := containers_without_request(spec, source):
            where = f"container {lacking[0]} of {ref(owner).kind} {owner.name}"
            return f"missing request for {source.name} in {where}"
    return ""


def _largest(results: Sequence[Proposal], current: int) -> int | None:
    """Pick the largest proposal. It cannot scale down while a metric has no answer."""
    proposed = [each.replicas for each in results if each.replicas is not None]
    if not proposed or (len(proposed) < len(results) and max(proposed) < current):
        return None
    return max(proposed)
