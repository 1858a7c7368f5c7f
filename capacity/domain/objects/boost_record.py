"""The annotation that a boost leaves on its pod. It is stored in clusters: only add to its format."""

from enum import StrEnum
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from capacity.domain import names
from capacity.domain.objects import codec
from capacity.domain.objects.boosts import AwaitedCondition
from capacity.domain.objects.cpu import Cpu, Cpus, cpu_of, cpus_of, with_cpus
from capacity.domain.objects.meta import Slim, Time
from capacity.domain.objects.pods import Pod, PodSpec, Requirements
from capacity.domain.objects.quantity import Quantity

ANNOTATION = names.PREFIX + "boost"
OPEN_LABEL = names.PREFIX + "boosted"  # Finds the pods to revert when there is no mirror.
STARTUP_CPU_BOOST_KEY = "autoscaling.x-k8s.io/startup-cpu-boost"  # A label and an annotation.

LONGEST_SECONDS = 7 * 24 * 3600
Seconds = Annotated[int, msgspec.Meta(ge=0, le=LONGEST_SECONDS)]


class BoostOutcome(StrEnum):
    FULL = "full"
    PARTIAL = "partial"
    LIMIT_ONLY = "limit_only"
    SKIPPED = "skipped"


class ReasonCode(StrEnum):
    """Why a pod got less than its policy wanted."""

    NO_ROOM = "no_room"
    KEPT_FOR_OTHERS = "kept_for_others"
    LIMITED = "limited"  # By a quota, a LimitRange, the pod's own spec or its booking.
    POLICY = "policy"  # It is invalid, or it raises no request.
    OBSTACLE = "obstacle"  # A boost was not safe, or Headroom could not decide.


LACK_OF_ROOM = {
    ReasonCode.NO_ROOM: "the nodes have no more room",
    ReasonCode.KEPT_FOR_OTHERS: "room is kept for other starting pods",
}


class Booster(StrEnum):
    HEADROOM = "headroom"
    VPA = "vpa"
    STARTUP_CPU_BOOST = "startup-cpu-boost"


class ContainerBoost(Slim):
    original: Cpu
    wanted: Cpu
    granted: Cpu
    target: Cpu  # Where the revert leaves it.
    after_ready_seconds: Seconds | None = None


class Restart(Slim):
    # Each container's, when it was decided on.
    counts: dict[str, Annotated[int, msgspec.Meta(ge=0, le=2**24)]]
    at: Time  # The revert rule counts from here, in place of the pod's scheduling.
    decided_at: Time
    in_a_row: int = 0  # How many restarts were boosted since the pod last ran for long.


class BoostRecord(Slim):
    version: int
    outcome: BoostOutcome
    id: str = ""  # Of its reservation.
    policy: str = ""
    workload: str = ""
    reason: str = ""
    containers: dict[str, ContainerBoost] = {}
    after_scheduled_seconds: Seconds | None = None
    until_condition: AwaitedCondition | None = None
    deadline_seconds: Seconds = 600
    may_wait: bool = False  # Its policy accepts that it stays unschedulable until a node comes.
    booster: Booster = Booster.HEADROOM  # Who reverts it.
    ended: Literal["", "reverted", "rescued"] = ""
    restart: Restart | None = None  # Without one, it is the record of the pod's first start.
    wait_seconds: Seconds | None = None  # How long it may wait, where it counts on the autoscaler.
    reason_code: str = ""  # A `ReasonCode`. It is text, so that a later release's code leaves it readable.
    recalled: bool = False  # It gives the boost back for another pod, before it is Ready.

    def __post_init__(self) -> None:
        if self.reason and not self.reason_code:  # Records from before the codes have only the wording.
            self.reason_code = next((code for code, text in LACK_OF_ROOM.items() if text == self.reason), "")

    @property
    def is_crowded_out(self) -> bool:
        """Whether full nodes denied the start its boost, or cut it short."""
        is_denied = self.outcome == BoostOutcome.SKIPPED and self.reason_code in LACK_OF_ROOM
        return is_denied or self.recalled or self.ended == "rescued"

    @property
    def restarts(self) -> int:
        return sum(self.restart.counts.values()) if self.restart else 0

    @property
    def originals(self) -> Cpus:
        return {name: each.original for name, each in self.containers.items()}

    @property
    def grants(self) -> Cpus:
        return {name: each.granted for name, each in self.containers.items()}

    @property
    def targets(self) -> Cpus:
        return {name: each.target for name, each in self.containers.items()}

    def __str__(self) -> str:
        return codec.encode(self).decode()


class _StartupCpuBoostMarker(msgspec.Struct):
    requests: dict[str, Quantity] = msgspec.field(default={}, name="initCPURequests")
    limits: dict[str, Quantity] = msgspec.field(default={}, name="initCPULimits")


def own_record(pod: Pod) -> BoostRecord | None:
    """Read Headroom's annotation. Anyone can write it, so one that cannot be read counts as none."""
    return _read(pod.metadata.annotations.get(ANNOTATION), BoostRecord)


def record_of(pod: Pod) -> BoostRecord | None:
    """Read Headroom's own record, or work one out from another booster's marks."""
    if not pod.metadata.annotations:
        return None
    return own_record(pod) or foreign_record(pod)


def open_record(pod: Pod) -> BoostRecord | None:
    """Read the record of a boost that has not been taken back."""
    record = record_of(pod)
    if record is None or record.ended or not pod.is_active:
        return None
    if record.booster == Booster.HEADROOM:
        return None if record.outcome == BoostOutcome.SKIPPED else record
    # Another booster removes its mark from each container that it has taken back.
    marked = foreign.containers if (foreign := foreign_record(pod)) else {}
    containers = {name: each for name, each in record.containers.items() if name in marked}
    return replace(record, containers=containers) if containers else None


def foreign_record(pod: Pod) -> BoostRecord | None:
    annotations, current = pod.metadata.annotations, cpus_of(pod.spec)
    originals: Cpus = {}
    if marker := _read(annotations.get(STARTUP_CPU_BOOST_KEY), _StartupCpuBoostMarker):
        booster = Booster.STARTUP_CPU_BOOST
        for name in current.keys() & (marker.requests.keys() | marker.limits.keys()):
            request, limit = marker.requests.get(name), marker.limits.get(name)
            originals[name] = Cpu(request.milli if request else 0, limit.milli if limit else None)
    else:
        booster = Booster.VPA
        for name in current:
            for prefix in names.VPA_BOOST_ANNOTATION_PREFIXES:
                if resources := _read(annotations.get(prefix + name), Requirements):
                    originals[name] = cpu_of(resources)
    containers = {
        name: ContainerBoost(original, current[name], current[name], original)
        for name, original in lowered_to(pod.spec, originals).items()
    }
    return BoostRecord(1, BoostOutcome.FULL, containers=containers, booster=booster) if containers else None


def lowered_to(spec: PodSpec, ceilings: Cpus) -> Cpus:
    """Lower containers' CPU to ceilings, which may be forged. Nothing ever comes out higher."""
    return {
        # To Kubernetes, a limit of 0 is no limit.
        name: cpu.at_most(Cpu(max(ceiling.request, 0), max(ceiling.limit or 0, 0) or None))
        for name, cpu in cpus_of(spec).items()
        if (ceiling := ceilings.get(name)) is not None
    }


def spec_before_boost(pod: Pod) -> PodSpec:
    record = record_of(pod)
    if record is None:
        return pod.spec
    current, is_open = cpus_of(pod.spec), open_record(pod) is not None
    # A size that is not the boost's doing was given to the pod afterwards, and stands.
    originals = {
        name: each.original
        for name, each in record.containers.items()
        if is_open or current.get(name) in (each.granted, each.target)
    }
    return with_cpus(pod.spec, lowered_to(pod.spec, originals))


def labels_before_boost(pod: Pod) -> dict[str, str]:
    labels = pod.metadata.labels.copy()
    for mark in (OPEN_LABEL, STARTUP_CPU_BOOST_KEY):
        labels.pop(mark, None)
    return labels


def _read(text: str | None, struct: type[codec.T]) -> codec.T | None:
    try:
        return codec.decode(text, struct) if text else None
    except (msgspec.DecodeError, RecursionError):
        return None
