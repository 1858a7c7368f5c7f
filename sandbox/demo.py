"""The demo cluster: the sandbox, every stand-in, and the objects in scenario/."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sandbox import builders
from sandbox.api import Object
from sandbox.cluster import Sandbox
from sandbox.daily_load import DailyLoad
from sandbox.files import SCENARIO, read_manifests
from sandbox.kubelet import Kubelet
from sandbox.load import Load
from sandbox.node_autoscaler import GROUP_LABEL, NodeAutoscaler
from sandbox.pod_metrics import PodMetrics
from sandbox.provisioner import Provisioner
from sandbox.restarts import Restarts
from sandbox.waves import Waves

_TYPE = "node.kubernetes.io/instance-type"
ZONES = ("zone-a", "zone-b", "zone-c")
GENERAL: Object = {
    "cpu": 4,
    "memory": "16Gi",
    "labels": {"pool": "general", GROUP_LABEL: "general", _TYPE: "standard-4"},
}
HIGHMEM: Object = {
    "cpu": 4,
    "memory": "32Gi",
    "labels": {"pool": "highmem", GROUP_LABEL: "highmem", _TYPE: "highmem-4"},
    "taints": [{"key": "pool", "value": "highmem", "effect": "NoSchedule"}],
}
MEDIA: Object = {
    "cpu": 4,
    "memory": "16Gi",
    "labels": {"pool": "media"},
    "taints": [{"key": "pool", "value": "media", "effect": "NoSchedule"}],
}
SMALL: Object = {
    "cpu": 2,
    "memory": "4Gi",
    "labels": {"pool": "small", GROUP_LABEL: "small", _TYPE: "small-2"},
    "taints": [{"key": "pool", "value": "small", "effect": "NoSchedule"}],
}
GPU: Object = {
    "cpu": 16,
    "memory": "64Gi",
    "resources": {"nvidia.com/gpu": "5"},
    "labels": {"pool": "gpu"},
    "taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}],
}


@contextmanager
def run_demo(directory: Path) -> Iterator[Sandbox]:
    with Sandbox(directory, context="demo", hpa_sync_seconds=5) as box:
        for obj in [*_nodes(), *read_manifests(*SCENARIO)]:
            box.api.create(obj)
        small = NodeAutoscaler(
            box.api,
            group="small",
            shape=SMALL,
            zones=ZONES[::2],
            max_nodes=4,
            scale_up_delay=12,
            scale_down_after=5,
            interval=2,
        )
        # The general group is at its maximum.
        # One more node is enough for search's pods at their peak, but not for its buffer too.
        autoscaler = NodeAutoscaler(
            box.api,
            group="highmem",
            shape=HIGHMEM,
            zones=ZONES[::-1],
            max_nodes=1,
            scale_up_delay=10,
            scale_down_after=20,
            underused_below=0.6,
            interval=3,
            speaks_for=[small],
        )
        restarts = Restarts(box.api, "media", interval=10)
        with (
            Kubelet(box.api),
            PodMetrics(box.api, Load(), interval=5),
            Provisioner(box.api, interval=2),
            autoscaler,
            small,
            Waves(box.api, "twins", (1, 1, 2, 2), interval=25),
            DailyLoad(box.api, interval=10),
            restarts,
        ):
            yield box


def _nodes() -> list[Object]:
    return [
        *(builders.node(f"general-{zone[-1]}{n}", zone=zone, **GENERAL) for zone in ZONES for n in (1, 2)),
        *(builders.node(f"highmem-{zone[-1]}1", zone=zone, **HIGHMEM) for zone in ZONES[:2]),
        *(builders.node(f"small-{zone[-1]}1", zone=zone, **SMALL) for zone in ZONES[::2]),
        builders.node("media-b1", zone=ZONES[1], **MEDIA),
        builders.node("gpu-c1", zone=ZONES[2], **GPU),
    ]
