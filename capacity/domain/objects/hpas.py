from msgspec import field

from capacity.domain import names
from capacity.domain.objects.meta import (
    Count,
    KubeObject,
    LabelSelector,
    Resources,
    Slim,
    TargetRef,
    Time,
)
from capacity.domain.objects.quantity import Quantity

_PAUSED_REPLICAS = names.KEDA_PAUSED + "-replicas"
_FALSE = ("0", "f", "F", "false", "False", "FALSE")


class MetricTarget(Slim):
    type: str = ""
    value: Quantity | None = None
    average_value: Quantity | None = None
    average_utilization: int | None = None


class MetricName(Slim):
    name: str = ""
    selector: LabelSelector | None = None


class MetricSource(Slim):
    """The fields of all five metric types; each uses some."""

    name: str = ""
    container: str = ""
    metric: MetricName = field(default_factory=MetricName)
    described_object: TargetRef | None = None
    target: MetricTarget = field(default_factory=MetricTarget)


class MetricSpec(Slim):
    type: str = ""
    resource: MetricSource | None = None
    container_resource: MetricSource | None = None
    pods: MetricSource | None = None
    object: MetricSource | None = None
    external: MetricSource | None = None

    @property
    def source(self) -> MetricSource:
        sources = (self.resource, self.container_resource, self.pods, self.object, self.external)
        return next(filter(None, sources), None) or MetricSource()

    @property
    def is_of_resource(self) -> bool:
        return self.type in ("Resource", "ContainerResource")

    @property
    def is_of_memory(self) -> bool:
        return self.is_of_resource and self.source.name == "memory"

    @property
    def is_utilization(self) -> bool:
        return self.is_of_resource and self.source.target.average_value is None


class ScalingPolicy(Slim):
    type: str
    value: int
    period_seconds: int


class ScalingRules(Slim):
    stabilization_window_seconds: int | None = None
    select_policy: str = "Max"
    policies: tuple[ScalingPolicy, ...] = ()
    tolerance: Quantity | None = None


class Behavior(Slim):
    scale_up: ScalingRules = field(default_factory=ScalingRules)
    scale_down: ScalingRules = field(default_factory=ScalingRules)


class HpaSpec(Slim):
    scale_target_ref: TargetRef = field(default_factory=TargetRef)
    min_replicas: Count = 1
    max_replicas: Count = 0
    metrics: tuple[MetricSpec, ...] = ()
    behavior: Behavior = field(default_factory=Behavior)
    selection_strategy: str = ""
    # autoscaling/v1 manifests have this in place of `metrics`.
    target_cpu_utilization: int | None = field(default=None, name="targetCPUUtilizationPercentage")


class HpaCondition(Slim):
    """Without the message, which changes with every pod that it names."""

    type: str = ""
    status: str = ""
    reason: str = ""


class HpaStatus(Slim):
    desired_replicas: int | None = None
    conditions: tuple[HpaCondition, ...] = ()


class HorizontalPodAutoscaler(KubeObject):
    spec: HpaSpec = field(default_factory=HpaSpec)
    status: HpaStatus = field(default_factory=HpaStatus)

    @property
    def scaled_object(self) -> str:
        """Name the ScaledObject that KEDA made it for."""
        return next((each.name for each in self.metadata.owner_references if each.kind == "ScaledObject"), "")

    @property
    def scaled_to_zero(self) -> bool:
        """Say whether the built-in controller's last change took the target to zero."""
        return any((each.type, each.status) == ("ScaledToZero", "True") for each in self.status.conditions)

    @property
    def is_paused(self) -> bool:
        """Say whether KEDA is paused, as by any value but false. It then deletes the HPA."""
        annotations = self.metadata.annotations
        is_asked = annotations.get(names.KEDA_PAUSED, "false") not in _FALSE
        return bool(self.scaled_object) and (is_asked or _PAUSED_REPLICAS in annotations)

    @property
    def paused_replicas(self) -> int | None:
        """Return the size at which KEDA holds the target. A pause without one leaves the size alone."""
        text = self.metadata.annotations.get(_PAUSED_REPLICAS, "")
        return int(text) if self.is_paused and text.isdecimal() and len(text) < 10 else None


class ContainerMetrics(Slim):
    name: str = ""
    usage: Resources = {}


class PodMetrics(KubeObject):
    timestamp: Time | None = None
    window: str = "0s"
    containers: tuple[ContainerMetrics, ...] = ()
