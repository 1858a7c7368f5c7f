"""A small JSON client for the sandbox, independent of the client that Headroom itself is tested with."""

import builtins
import json
import time
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import urllib3

Object = dict[str, Any]

DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
# A new CRD takes a moment to show in discovery.
DISCOVERY_SECONDS = 5


class ApiError(Exception):
    """A refusal by the API server. The status is 0 when the server could not be reached."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class Resource(NamedTuple):
    api_version: str
    plural: str
    namespaced: bool
    has_status: bool

    def path(self, namespace: str | None = None, name: str = "", subresource: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"namespaces/{namespace}" if self.namespaced and namespace else ""
        return "/" + "/".join(filter(None, [root, self.api_version, scope, self.plural, name, subresource]))


class Api:
    def __init__(self, url: str, token: str, ca_file: Path) -> None:
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": "sandbox"}
        self._pool = urllib3.PoolManager(ca_certs=str(ca_file), maxsize=16, retries=False, timeout=60)
        self._resources: dict[tuple[str, str], Resource] = {}

    def create(self, obj: Object) -> Object:
        resource = self.resource(obj["kind"], obj["apiVersion"])
        created = self.request("POST", resource.path(obj["metadata"].get("namespace", "default")), obj)
        return self._write_status(resource, created, obj.get("status"))

    def apply(self, obj: Object) -> Object:
        """Create or update by server-side apply, taking over any conflicting field."""
        resource = self.resource(obj["kind"], obj["apiVersion"])
        path = resource.path(obj["metadata"].get("namespace", "default"), obj["metadata"]["name"])
        applied = self.request("PATCH", f"{path}?fieldManager=sandbox&force=true", obj, APPLY_PATCH)
        return self._write_status(resource, applied, obj.get("status"))

    def get(self, kind: str, name: str, namespace: str = "default") -> Object | None:
        return self._unless_absent("GET", self.resource(kind).path(namespace, name))

    def list(self, kind: str, namespace: str | None = None, selector: str = "") -> builtins.list[Object]:
        resource = self.resource(kind)
        reply = self.request("GET", f"{resource.path(namespace)}?{urlencode({'labelSelector': selector})}")
        return [{"apiVersion": resource.api_version, "kind": kind, **item} for item in reply["items"]]

    def patch(
        self, kind: str, name: str, patch: Object, namespace: str = "default", subresource: str = ""
    ) -> Object:
        """Send a merge patch. A resize is merged strategically, so containers are matched by name."""
        media_type = "application/strategic-merge-patch+json" if subresource == "resize" else MERGE_PATCH
        return self.request(
            "PATCH", self.resource(kind).path(namespace, name, subresource), patch, media_type
        )

    def delete(self, kind: str, name: str, namespace: str = "default", *, grace: int | None = None) -> None:
        """Delete the object and its dependents. An absent object is not an error."""
        options = {"propagationPolicy": "Background", "gracePeriodSeconds": grace}
        self._unless_absent("DELETE", self.resource(kind).path(namespace, name), options)

    def request(self, method: str, path: str, body: object = None, content_type: str = "") -> Any:
        """Return the decoded reply, or its text where it is not JSON."""
        content_type = content_type or (MERGE_PATCH if method == "PATCH" else "application/json")
        payload = None if body is None else json.dumps(body).encode()
        reply = self._send(method, path, body=payload, headers={"Content-Type": content_type})
        return reply.json() if "json" in reply.headers.get("Content-Type", "") else reply.data.decode()

    def stream(self, path: str) -> urllib3.BaseHTTPResponse:
        return self._send("GET", path, headers={}, preload_content=False, timeout=None)

    def is_ready(self) -> bool:
        try:
            return bool(self.request("GET", "/readyz"))
        except ApiError:
            return False

    def close(self) -> None:
        self._pool.clear()

    def resource(self, kind: str, api_version: str = "") -> Resource:
        """Look a kind up, at its preferred version unless one is given."""
        deadline = time.monotonic() + DISCOVERY_SECONDS
        while (kind, api_version) not in self._resources:
            if time.monotonic() > deadline:
                raise ApiError(404, f"the server does not serve {kind} {api_version}".strip())
            self._discover()
            if (kind, api_version) not in self._resources:
                time.sleep(0.1)
        return self._resources[kind, api_version]

    def _discover(self) -> None:
        found: dict[tuple[str, str], Resource] = {}
        for root in ("/api", "/apis"):
            for group in self._send("GET", root, headers={"Accept": DISCOVERY}).json()["items"]:
                for version in group["versions"]:
                    api_version = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
                    for entry in version.get("resources", []):
                        has_status = any(s["subresource"] == "status" for s in entry.get("subresources", []))
                        namespaced = entry["scope"] == "Namespaced"
                        resource = Resource(api_version, entry["resource"], namespaced, has_status)
                        kind = entry["responseKind"]["kind"]
                        found[kind, api_version] = resource
                        found.setdefault((kind, ""), resource)
        self._resources = self._resources | found

    def _write_status(self, resource: Resource, stored: Object, status: Object | None) -> Object:
        if not (status and resource.has_status):
            return stored
        path = resource.path(stored["metadata"].get("namespace"), stored["metadata"]["name"], "status")
        return self.request("PATCH", path, {"status": status})

    def _unless_absent(self, method: str, path: str, body: object = None) -> Object | None:
        try:
            return self.request(method, path, body)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def _send(
        self, method: str, path: str, headers: dict[str, str], **options: Any
    ) -> urllib3.BaseHTTPResponse:
        try:
            reply = self._pool.request(method, self.url + path, headers=self._headers | headers, **options)
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, str(error)) from error
        if reply.status < 400:
            return reply
        try:
            message = reply.json()["message"]
        except (ValueError, KeyError):
            message = reply.data.decode(errors="replace")
        raise ApiError(reply.status, message)
