"""Manifests and fragments that the stand-ins and the tests both build."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from sandbox.api import Object

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
NOT_READY_TAINT = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def condition(kind: str, holds: bool) -> Object:
    return {"type": kind, "status": str(holds), "lastTransitionTime": timestamp()}


def node(
    name: str,
    *,
    cpu: str | int = "4",
    memory: str = "16Gi",
    pods: int = 110,
    zone: str = "",
    labels: Mapping[str, str] | None = None,
    taints: Sequence[Mapping[str, str]] = (),
    resources: Mapping[str, str] | None = None,
    ready: bool = True,
) -> Object:
    """A Node that the scheduler binds to. `resources` adds to its allocatable, GPUs for example."""
    room = {"cpu": str(cpu), "memory": memory, "pods": str(pods), "ephemeral-storage": "100Gi"}
    room.update(resources or {})
    well_known = {HOSTNAME: name, "kubernetes.io/os": "linux"} | ({ZONE: zone} if zone else {})
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {**well_known, **(labels or {})}},
        "spec": {"taints": list(taints) if ready else [*taints, dict(NOT_READY_TAINT)]},
        "status": {"capacity": dict(room), "allocatable": room, "conditions": [condition("Ready", ready)]},
    }
