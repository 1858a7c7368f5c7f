"""Stands in for metrics-server, by writing a PodMetrics object for each running pod."""

from collections.abc import Callable, Sequence

from capacity.domain.objects.quantity import parse_milli
from sandbox.api import Api, Object
from sandbox.builders import timestamp
from sandbox.objects import full_name, is_sidecar, steering
from sandbox.stand_in import StandIn

# Given a pod and all running pods, the millicores that it uses, or None for no metrics.
Usage = Callable[[Object, Sequence[Object]], int | None]


def idle(pod: Object, running: Sequence[Object]) -> int:
    return 0


class PodMetrics(StandIn):
    def __init__(self, api: Api, usage: Usage = idle, *, interval: float = 1) -> None:
        """A pod's `sandbox.kube-headroom.io/cpu-usage` annotation, a quantity, wins over `usage`."""
        super().__init__(api, interval)
        self._usage = usage

    def step(self) -> None:
        running = [pod for pod in self.api.list("Pod") if pod["status"].get("phase") == "Running"]
        leftover = {full_name(metrics): metrics["metadata"] for metrics in self.api.list("PodMetrics")}
        for pod in running:
            with self.surviving(f"Pod {full_name(pod)}"):
                stated = steering(pod, "cpu-usage")
                millicores = parse_milli(stated) if stated else self._usage(pod, running)
                if millicores is not None:
                    leftover.pop(full_name(pod), None)
                    self.api.apply(_metrics(pod, millicores))
        for metadata in leftover.values():
            self.api.delete("PodMetrics", metadata["name"], metadata["namespace"])


def _metrics(pod: Object, millicores: int) -> Object:
    """The first container does all the work, and each holds half of the memory that it requests."""
    containers = [*pod["spec"]["containers"], *filter(is_sidecar, pod["spec"].get("initContainers", []))]
    return {
        "apiVersion": "metrics.k8s.io/v1beta1",
        "kind": "PodMetrics",
        "metadata": {k: v for k, v in pod["metadata"].items() if k in ("name", "namespace", "labels")},
        "timestamp": timestamp(),
        # The HPA ignores a sample whose window began before the pod was Ready.
        "window": "1s",
        "containers": [
            {"name": c["name"], "usage": {"cpu": f"{0 if index else millicores}m", "memory": _memory(c)}}
            for index, c in enumerate(containers)
        ],
    }


def _memory(container: Object) -> str:
    requested = parse_milli(container.get("resources", {}).get("requests", {}).get("memory", "0")) // 1000
    return f"{requested // 2 // 1024}Ki"
