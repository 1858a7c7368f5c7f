"""What else is at work in a cluster: node autoscalers, and other boosters."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import msgspec
import yaml

from capacity.domain.boost.record import Booster
from capacity.domain.objects import codec
from capacity.domain.objects.boosts import MutatingWebhookConfiguration
from capacity.domain.objects.meta import Condition, KubeObject, Resources, Slim, find_condition

# It reports every 10 s.
_AUTOSCALER_SILENT_AFTER = timedelta(minutes=3)
_WEBHOOK_MARKS = {
    Booster.VPA: ("vpa.k8s.io", "vpa-webhook"),
    Booster.STARTUP_CPU_BOOST: ("cpuboost.autoscaling.x-k8s.io", "startup-cpu-boost"),
}


class Survey(Slim):
    """What Headroom asks a cluster for, since no watch tells it."""

    can_resize: bool | None = None
    autoscaler: str = ""
    can_grow: bool = False
    webhook_registered: bool = False


class _Health(Slim):
    status: str = ""
    cloud_provider_target: int = 0
    max_size: int = 0


class _ScaleUp(Slim):
    status: str = ""


class _NodeGroup(Slim):
    health: _Health = msgspec.field(default_factory=_Health)
    scale_up: _ScaleUp = msgspec.field(default_factory=_ScaleUp)


class _AutoscalerStatus(Slim):
    time: str
    autoscaler_status: str
    cluster_wide: _NodeGroup = msgspec.field(default_factory=_NodeGroup)
    node_groups: tuple[_NodeGroup, ...] = ()


class _NodePoolSpec(Slim):
    limits: Resources = {}
    replicas: int | None = None  # A pool of a fixed size adds no node for a pod.


class _NodePoolStatus(Slim):
    resources: Resources = {}
    conditions: tuple[Condition, ...] = ()


class NodePool(KubeObject):
    spec: _NodePoolSpec = msgspec.field(default_factory=_NodePoolSpec)
    status: _NodePoolStatus = msgspec.field(default_factory=_NodePoolStatus)


def cluster_autoscaler_can_grow(status_yaml: str, now: datetime) -> bool | None:
    """From its status ConfigMap. None where it is not at work."""
    try:
        status = codec.convert(yaml.safe_load(status_yaml), _AutoscalerStatus)
        day, time, offset, *_ = status.time.split()  # As Go prints it, with the zone's name last.
        reported_at = datetime.strptime(f"{day} {time[:8]} {offset}", "%Y-%m-%d %H:%M:%S %z")
    except (yaml.YAMLError, ValueError, RecursionError, msgspec.ValidationError):
        return None
    if status.autoscaler_status != "Running" or now - reported_at > _AUTOSCALER_SILENT_AFTER:
        return None
    return status.cluster_wide.health.status != "Unhealthy" and any(
        group.health.cloud_provider_target < group.health.max_size
        and group.scale_up.status not in ("Backoff", "Unhealthy")
        for group in status.node_groups
    )


def karpenter_can_grow(pools: list[NodePool]) -> bool | None:
    def has_room(pool: NodePool) -> bool:
        ready, used = find_condition(pool.status.conditions, "Ready"), pool.status.resources
        if pool.spec.replicas is not None or (ready and ready.status == "False"):
            return False
        return all(
            (used[name].milli if name in used else 0) < most.milli for name, most in pool.spec.limits.items()
        )

    return any(map(has_room, pools)) if pools else None


def other_boosters(configurations: Iterable[MutatingWebhookConfiguration]) -> set[Booster]:
    return {
        booster
        for configuration in configurations
        for webhook in configuration.webhooks
        for booster, (webhook_name, name_part) in _WEBHOOK_MARKS.items()
        if (webhook.name == webhook_name or name_part in configuration.name)
        and any("pods" in rule.resources for rule in webhook.rules)
    }
