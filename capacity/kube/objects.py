"""Reads and writes single objects. Where it can be, a write is guarded against a change meanwhile."""

import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from capacity.domain import names
from capacity.domain.boosts.patches import resize_patch
from capacity.domain.buffers.status import status_document
from capacity.domain.intake.documents import Manifest
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.buffers import BufferStatus, CapacityBuffer
from capacity.domain.objects.cpu import Cpus
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.workloads import Workload
from capacity.kube.client import (
    MERGE_PATCH,
    STRATEGIC_PATCH,
    Client,
    KubeError,
    Query,
    api_path,
    path_of,
    tolerating,
)
from capacity.kube.discovery import discover
from capacity.kube.reading import decode_answer

T = TypeVar("T")

_MOST_TRIES = 4
_LEASE = Kind("Lease", KubeObject, "coordination.k8s.io", "leases", ("v1",))
_LEASE_PATH = path_of(_LEASE, names.LEASE_NAMESPACE, names.LEASE)


def fetch(client: Client, kind: Kind[KubeObject], namespace: str, name: str) -> Manifest | None:
    """Read a whole object, so that a write loses no field, at the first of its versions that has it."""
    for version in map(kind.api_version, kind.versions):
        with tolerating(404):
            return decode_answer(client.get(api_path(version, kind.plural, namespace, name)), Manifest)
    return None


def put(client: Client, kind: Kind[KubeObject], manifest: Manifest, query: Query | None = None) -> Manifest:
    """Create an object or, if it has a resourceVersion, replace that version."""
    metadata, version = manifest["metadata"], manifest.get("apiVersion") or kind.api_version()
    name = metadata["name"] if metadata.get("resourceVersion") else ""
    path = api_path(version, kind.plural, metadata.get("namespace", ""), name)
    return client.write("PUT" if name else "POST", path, manifest, query=query)


def store(client: Client, kind: Kind[KubeObject], manifest: Manifest, dry_run: bool = False) -> Manifest:
    """Put what a user wrote. A misspelt field is refused."""
    return put(client, kind, manifest, {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {}))


def remove(
    client: Client, kind: Kind[KubeObject], manifest: Manifest, *same: str, dry_run: bool = False
) -> None:
    """Delete an object, only while its UID and the `same` fields of its metadata are the manifest's."""
    metadata = manifest["metadata"]
    options = {
        "preconditions": {field: metadata[field] for field in ("uid", *same)},
        "propagationPolicy": "Background",
        "dryRun": ["All"] if dry_run else [],
    }
    path = api_path(manifest["apiVersion"], kind.plural, metadata["namespace"], metadata["name"])
    client.write("DELETE", path, options)


def apply(client: Client, kind: Kind[KubeObject], manifest: dict[str, Any]) -> dict[str, Any]:
    """Create or update an object that is Headroom's alone."""
    metadata = manifest["metadata"]
    path = path_of(kind, metadata.get("namespace", ""), metadata["name"])
    return client.write("PATCH", path, manifest, "application/apply-patch+yaml", {"force": "true"})


def delete(client: Client, kind: Kind[KubeObject], obj: KubeObject) -> None:
    """Delete that object and no later one of its name. One that is gone already is no error."""
    with tolerating(404, 409):
        client.write("DELETE", path_of(kind, obj.namespace, obj.name), {"preconditions": {"uid": obj.uid}})


def record_event(
    client: Client,
    kind: Kind[KubeObject],
    obj: KubeObject,
    reason: str,
    message: str,
    now: datetime,
    warning: bool = False,
) -> dict[str, Any]:
    """Create an Event, as `kubectl describe` shows it."""
    about = {"apiVersion": kind.api_version(), "kind": kind.name, "name": obj.name, "uid": obj.uid}
    event = {
        "metadata": {"name": f"{obj.name[:200].rstrip('.-')}.{secrets.token_hex(8)}"},
        "involvedObject": about | {"namespace": obj.namespace},
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message[:1000],
        "source": {"component": names.FIELD_MANAGER},
        "firstTimestamp": now.replace(microsecond=0),
        "lastTimestamp": now.replace(microsecond=0),
        "count": 1,
    }
    return client.write("POST", api_path("v1", "events", obj.namespace), event)


def set_replicas(client: Client, target: Workload, replicas: int) -> bool:
    """Scale a workload. It is a conflict unless it still has the count that the decision began from."""
    key = target.key
    if kind := kinds.find_watched(key.group, key.kind):
        path = path_of(kind, key.namespace, key.name, "scale")
    else:
        path = discover(client, key.group, key.kind).path(key.namespace, key.name, "scale")
    scale = msgspec.json.decode(client.get(path))
    if (
        scale["metadata"].get("uid") != target.uid
        or scale["spec"].get("replicas", 0) != target.desired_replicas
    ):
        raise KubeError(409, f"{key} was scaled meanwhile")
    return bool(client.write("PUT", path, scale | {"spec": {"replicas": replicas}}))


def write_status(client: Client, buffer: CapacityBuffer, status: BufferStatus) -> dict[str, Any]:
    """Patch a buffer's status. If another writer came between, it is a conflict and loses nothing."""
    path = api_path(buffer.api_version, kinds.BUFFER.plural, buffer.namespace, buffer.name, "status")
    patch = {
        "metadata": {"resourceVersion": buffer.metadata.resource_version},
        "status": status_document(status),
    }
    return client.write("PATCH", path, patch, MERGE_PATCH)


def patch_buffer(client: Client, buffer: CapacityBuffer, patch: dict[str, Any]) -> None:
    path = api_path(buffer.api_version, kinds.BUFFER.plural, buffer.namespace, buffer.name)
    client.write("PATCH", path, patch, MERGE_PATCH)


def reread(client: Client, pod: Pod) -> Pod:
    """Read a pod as it is now, with the version that a listed pod lacks."""
    return codec.decode(client.get(path_of(kinds.POD, pod.namespace, pod.name)), Pod)


def with_latest(client: Client, pod: Pod, attempt: Callable[[Pod], T]) -> T:
    """Act on a pod as it is now, and again on a new reading after a conflict."""
    for _ in range(_MOST_TRIES - 1):
        with tolerating(409):
            return attempt(reread(client, pod))
    return attempt(reread(client, pod))


def mark(client: Client, pod: Pod, patch: dict[str, Any]) -> Pod:
    """Patches its labels and annotations, and returns it as it is then."""
    path, guarded = path_of(kinds.POD, pod.namespace, pod.name), {"metadata": patch["metadata"] | _guard(pod)}
    return codec.convert(client.write("PATCH", path, guarded, MERGE_PATCH), Pod)


def resize(client: Client, pod: Pod, cpus: Cpus) -> Pod:
    path, guarded = path_of(kinds.POD, pod.namespace, pod.name, "resize"), {"metadata": _guard(pod)}
    return codec.convert(client.write("PATCH", path, resize_patch(cpus) | guarded, STRATEGIC_PATCH), Pod)


def read_lease(client: Client) -> KubeObject:
    """Read the Lease that Headroom's installations share. It has no version where there is none yet."""
    with tolerating(404):
        return decode_answer(client.get(_LEASE_PATH, timeout=4), KubeObject)
    return KubeObject()


def write_lease(client: Client, earlier: KubeObject, annotations: dict[str, str]) -> KubeObject:
    """Write the Lease. It is a conflict if it has changed since it was `earlier`."""
    metadata = {"namespace": names.LEASE_NAMESPACE, "name": names.LEASE, "labels": names.MANAGED_BY}
    changing = {"annotations": annotations, "resourceVersion": earlier.metadata.resource_version}
    return codec.convert(put(client, _LEASE, {"metadata": metadata | changing}), KubeObject)


def delete_lease(client: Client) -> None:
    client.write("DELETE", _LEASE_PATH)


def _guard(pod: Pod) -> dict[str, str]:
    """Make the metadata that turns a write into a conflict if the pod has changed since the decision."""
    version = pod.metadata.resource_version
    return {"uid": pod.uid} | ({"resourceVersion": version} if version else {})
