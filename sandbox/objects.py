"""Reads the fields of pods and nodes that several stand-ins need."""

from sandbox.api import Object

ANNOTATION_PREFIX = "sandbox.kube-headroom.io/"


def steering(pod: Object, name: str) -> str | None:
    """The value of an annotation that tells a stand-in how this pod behaves."""
    return pod["metadata"].get("annotations", {}).get(ANNOTATION_PREFIX + name)


def full_name(obj: Object) -> str:
    return f"{obj['metadata'].get('namespace', '')}/{obj['metadata']['name']}".lstrip("/")


def find_condition(obj: Object, kind: str) -> Object:
    return next((c for c in obj.get("status", {}).get("conditions", []) if c["type"] == kind), {})


def is_ready(obj: Object) -> bool:
    return find_condition(obj, "Ready").get("status") == "True"


def is_finished(pod: Object) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def is_sidecar(init_container: Object) -> bool:
    return init_container.get("restartPolicy") == "Always"
