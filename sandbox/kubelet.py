"""Stands in for the kubelet of every node: pods get a status, but nothing runs.

Pod annotations under `sandbox.kube-headroom.io/` steer it:

- `startup-cpu-seconds`: Ready after this much work, done at the pod's CPU limit or else its request.
- `never-ready`: Running, but never Ready.
- `resize`: `deferred` or `infeasible` leaves a resize pending until the annotation goes.
- `exit-after-seconds`: Succeeded this long after it started.
"""

import time
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Self

from capacity.domain.objects.quantity import parse_milli
from sandbox.api import Api, ApiError, Object
from sandbox.builders import NOT_READY_TAINT, condition
from sandbox.objects import is_finished, is_ready, steering
from sandbox.pod_status import Stage, applied_resources, pod_status
from sandbox.stand_in import StandIn
from sandbox.watch import Watch

RETRY_SECONDS = 1.0


@dataclass
class Run:
    """One pod's progress, kept here because the API's timestamps are whole seconds."""

    uid: str
    started: float = field(default_factory=time.monotonic)
    counted_until: float = field(default_factory=time.monotonic)
    cores: float = 0.0
    work_done: float = 0.0

    def advance(self, now: float, cores: float) -> None:
        self.work_done += (now - self.counted_until) * self.cores
        self.counted_until, self.cores = now, cores


class Kubelet(StandIn):
    def __init__(self, api: Api) -> None:
        super().__init__(api, interval=0.05)
        self._changes: SimpleQueue[tuple[str, str]] = SimpleQueue()
        self._nodes = Watch(api, "Node", lambda key: self._changes.put(("Node", key)))
        self._pods = Watch(api, "Pod", lambda key: self._changes.put(("Pod", key)))
        self._due: dict[tuple[str, str], float] = {}
        self._runs: dict[str, Run] = {}
        self._deleted_nodes: set[str] = set()

    def __enter__(self) -> Self:
        self._nodes.__enter__()
        self._pods.__enter__()
        return super().__enter__()

    def stop(self) -> None:
        super().stop()
        self._pods.stop()
        self._nodes.stop()

    def set_ready(self, node: str, ready: bool) -> None:
        """Set the node's Ready condition. Its taint has followed by the time this returns."""
        patch = {"status": {"conditions": [condition("Ready", ready)]}}
        current: Object | None = self.api.patch("Node", node, patch, subresource="status")
        while current:
            try:
                self._sync_taint(current)
                return
            except ApiError as error:
                if error.status != 409:
                    raise
                current = self.api.get("Node", node)

    def step(self) -> None:
        while not self._changes.empty():
            self._due[self._changes.get()] = 0
        now = time.monotonic()
        for kind, key in [item for item, due in self._due.items() if due <= now]:
            if self._stopping.is_set():
                return
            wait: float | None = RETRY_SECONDS
            with self.surviving(f"{kind} {key}"):
                if kind == "Node":
                    self._sync_node(key)
                    wait = None
                else:
                    wait = self._sync_pod(key)
            if wait is None:
                del self._due[kind, key]
            else:
                self._due[kind, key] = time.monotonic() + wait

    def _sync_node(self, name: str) -> None:
        if node := self._nodes.objects.get(name):
            self._deleted_nodes.discard(name)
            self._sync_taint(node)
        else:
            self._deleted_nodes.add(name)
        for key, pod in self._pods.objects.copy().items():
            if pod["spec"].get("nodeName") == name:
                self._changes.put(("Pod", key))

    def _sync_taint(self, node: Object) -> None:
        taints = node["spec"].get("taints", [])
        others = [taint for taint in taints if taint["key"] != NOT_READY_TAINT["key"]]
        is_tainted = others != taints
        if is_tainted == is_ready(node):
            patch = {
                "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
                "spec": {"taints": others if is_tainted else [*others, NOT_READY_TAINT]},
            }
            self.api.patch("Node", node["metadata"]["name"], patch)

    def _sync_pod(self, key: str) -> float | None:
        """Bring one pod up to date, and return the seconds until it next changes by itself."""
        pod = self._pods.objects.get(key)
        if pod is None:
            self._runs.pop(key, None)
            return None
        metadata, node_name = pod["metadata"], pod["spec"].get("nodeName")
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if metadata.get("deletionGracePeriodSeconds") == 0:
            return None  # Only finalizers hold it now.
        if "deletionTimestamp" in metadata or self._is_deleted(node_name):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            self.api.request("DELETE", path, options)
            return None
        if is_finished(pod) or not is_ready(self._nodes.objects.get(node_name, {})):
            return None

        if key not in self._runs or self._runs[key].uid != metadata["uid"]:
            self._runs[key] = Run(metadata["uid"])
        stage, wait = _progress(pod, self._runs[key])
        if (status := pod_status(pod, stage)) != pod["status"]:
            self.api.request("PUT", f"{path}/status", pod | {"status": status})
        return wait

    def _is_deleted(self, node_name: str) -> bool:
        # Asks the server too, as a node of that name may be back before its event arrives.
        return node_name in self._deleted_nodes and self.api.get("Node", node_name) is None


def _progress(pod: Object, run: Run) -> tuple[Stage, float | None]:
    now = time.monotonic()
    run.advance(now, _cores(pod))
    lifetime = steering(pod, "exit-after-seconds")
    until_exit = None if lifetime is None else run.started + float(lifetime) - now
    if until_exit is not None and until_exit <= 0:
        return "exited", None
    if steering(pod, "never-ready") not in (None, "false"):
        return "starting", until_exit
    until_ready = (float(steering(pod, "startup-cpu-seconds") or 0) - run.work_done) / run.cores
    if until_ready <= 0 or is_ready(pod):
        return "ready", until_exit
    return "starting", min(until_ready, until_exit or until_ready)


def _cores(pod: Object) -> float:
    """The CPU that the pod starts with. One that asks for none gets a core."""
    applied = [applied_resources(pod, container) for container in pod["spec"]["containers"]]
    amounts = [(r.get("requests", {}) | r.get("limits", {})).get("cpu", "0") for r in applied]
    return sum(map(parse_milli, amounts)) / 1000 or 1.0
