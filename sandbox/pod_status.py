"""The status that a kubelet would report for a pod, as a function of the pod and its stage."""

from typing import Literal

from sandbox.api import Object
from sandbox.builders import condition, timestamp
from sandbox.objects import find_condition, is_sidecar, steering

Stage = Literal["starting", "ready", "exited"]

RESIZE_PENDING = "PodResizePending"
RESIZE_REASONS = {"deferred": "Deferred", "infeasible": "Infeasible"}


def applied_resources(pod: Object, container: Object) -> Object:
    """What the container runs with: its spec, unless the pod is steered to hold resizes back."""
    if steering(pod, "resize") in RESIZE_REASONS:
        status = pod["status"]
        for reported in status.get("containerStatuses", []) + status.get("initContainerStatuses", []):
            if reported["name"] == container["name"] and "resources" in reported:
                return reported["resources"]
    return container.get("resources", {})


def pod_status(pod: Object, stage: Stage) -> Object:
    started = pod["status"].get("startTime") or timestamp()
    status = pod["status"] | {
        "phase": "Succeeded" if stage == "exited" else "Running",
        "startTime": started,
        "observedGeneration": pod["metadata"].get("generation"),
        "conditions": _conditions(pod, stage),
        "containerStatuses": [_container_status(pod, c, stage, started) for c in pod["spec"]["containers"]],
    }
    if init_containers := pod["spec"].get("initContainers"):
        status["initContainerStatuses"] = [
            _container_status(pod, c, stage, started) if is_sidecar(c) else _completed_init(c, started)
            for c in init_containers
        ]
    return status


def _conditions(pod: Object, stage: Stage) -> list[Object]:
    is_ready = stage == "ready"
    wanted = {"PodScheduled": True, "Initialized": True, "ContainersReady": is_ready, "Ready": is_ready}
    conditions = {c["type"]: c for c in pod["status"].get("conditions", []) if c["type"] != RESIZE_PENDING}
    for kind, holds in wanted.items():
        if conditions.get(kind, {}).get("status") != str(holds):
            conditions[kind] = condition(kind, holds)

    containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    if any(applied_resources(pod, c) != c.get("resources", {}) for c in containers):
        pending = find_condition(pod, RESIZE_PENDING) or condition(RESIZE_PENDING, True)
        conditions[RESIZE_PENDING] = pending | {
            "reason": RESIZE_REASONS[steering(pod, "resize") or ""],
            "message": "The stand-in kubelet was told to hold this resize back",
            "observedGeneration": pod["metadata"].get("generation"),
        }
    return list(conditions.values())


def _container_status(pod: Object, container: Object, stage: Stage, started: str) -> Object:
    resources = applied_resources(pod, container)
    allocated = {"allocatedResources": resources["requests"]} if resources.get("requests") else {}
    running = {"running": {"startedAt": started}}
    # Whoever raises a container's restart count in the status stands in for its crash.
    reported = (
        each for each in pod["status"].get("containerStatuses", []) if each["name"] == container["name"]
    )
    restarted: Object = next((each for each in reported if each.get("restartCount")), {})
    running = restarted.get("state") or running
    return {
        **_identity(container),
        **{field: restarted[field] for field in ("restartCount", "lastState") if field in restarted},
        **allocated,
        "resources": resources,
        "ready": stage == "ready",
        "started": stage != "exited",
        "state": _completed(started, timestamp()) if stage == "exited" else running,
    }


def _completed_init(container: Object, started: str) -> Object:
    return {**_identity(container), "ready": True, "started": False, "state": _completed(started, started)}


def _completed(started: str, finished: str) -> Object:
    return {
        "terminated": {"exitCode": 0, "reason": "Completed", "startedAt": started, "finishedAt": finished}
    }


def _identity(container: Object) -> Object:
    image = container["image"]
    return {"name": container["name"], "image": image, "imageID": "", "restartCount": 0, "lastState": {}}
