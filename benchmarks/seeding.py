"""Fills a sandbox to any size in a minute, where the API server would take many.

The API server stores one prototype of each shape. Its stored bytes are then copied in etcd under other
names of the same width, so every copy is exactly what the server would have written.
"""

import random
import uuid
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import msgspec
import urllib3

from benchmarks import shapes
from benchmarks.shapes import APP, NAMESPACE, NODE, POD, Manifest
from capacity.local.processes import wait_until
from capacity.sandbox.cluster import Sandbox
from tests.support import boosts, manifests

PODS_PER_NODE = 30
_SHAPES = 40
_FOLDERS = {"Node": "minions", "PodMetrics": "metrics.k8s.io/pods"}
_AGE_SECONDS = 86400

Entry = tuple[bytes, bytes]


class Prototype(NamedTuple):
    stored: Manifest
    key: bytes
    value: bytes

    def copy(self, names: dict[str, str]) -> Entry:
        key, value = self.key, self.value
        for token, name in names.items():
            key, value = (
                key.replace(token.encode(), name.encode()),
                value.replace(token.encode(), name.encode()),
            )
        return key, value

    @property
    def uid(self) -> str:
        return self.stored["metadata"]["uid"]


class Size(NamedTuple):
    """One Deployment a node. A fifth have a buffer, a fifth an HPA, and one in fifty a boost policy."""

    nodes: int

    def namespace(self, app: int) -> str:
        return f"team-{app // 25:03}"

    def app(self, app: int) -> str:
        return f"svc-{app:04}"

    def pod(self, app: int, replica: int) -> str:
        return f"{self.app(app)}-7d9c-{replica:05}"

    @property
    def buffered(self) -> list[int]:
        return [app for app in range(self.nodes) if app % 25 < 5]

    @property
    def autoscaled(self) -> list[int]:
        return [app for app in range(self.nodes) if 3 <= app % 25 < 8]


@contextmanager
def seeded_sandbox(directory: Path, size: Size, with_pods: bool = True) -> Iterator[Sandbox]:
    with Sandbox(directory, context=f"nodes-{size.nodes}", controllers=False) as box:
        etcd, rng = _Etcd(box), random.Random(1)
        nodes = [
            etcd.prototype(shapes.node(zone, pool)) for pool, zone in product(shapes.POOLS, shapes.ZONES)
        ]
        etcd.put(
            (each := nodes[index % len(nodes)]).copy({NODE: f"node-{index:04}", each.uid: _uid(rng)})
            for index in range(size.nodes)
        )
        if with_pods:
            _seed_workloads(box, etcd, size, rng)
        yield box


def create_namespace(box: Sandbox, name: str) -> None:
    box.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})


def _seed_workloads(box: Sandbox, etcd: "_Etcd", size: Size, rng: random.Random) -> None:
    for name in {NAMESPACE, *map(size.namespace, range(size.nodes))}:
        create_namespace(box, name)
    families = [_family(etcd, shape) for shape in range(_SHAPES)]
    autoscaled = set(size.autoscaled)

    def entries() -> Iterator[Entry]:
        for app in range(size.nodes):
            deployment, replica_set, pod, metrics = rng.choice(families)
            names = {NAMESPACE: size.namespace(app), APP: size.app(app)}
            names |= {deployment.uid: _uid(rng), replica_set.uid: _uid(rng)}
            yield from (deployment.copy(names), replica_set.copy(names))
            for replica in range(PODS_PER_NODE):
                own = names | {POD: f"{replica:05}", NODE: f"node-{(app * 7 + replica * 13) % size.nodes:04}"}
                yield pod.copy(own | {pod.uid: _uid(rng)})
                if app in autoscaled:
                    yield metrics.copy(own | {metrics.uid: _uid(rng)})

    etcd.put(entries())
    for app in size.buffered:
        name = size.app(app)
        box.api.create(manifests.buffer(name, size.namespace(app), deployment=name, percentage=20))
    for app in autoscaled:
        box.api.create(manifests.hpa(size.app(app), size.namespace(app), maxReplicas=100))
    for app in range(0, size.nodes, 50):
        box.api.create(boosts.vpa(size.app(app), size.namespace(app)))

    last = size.nodes - 1
    cached = f"/api/v1/namespaces/{size.namespace(last)}/pods?resourceVersion=0"
    wanted = f"{cached}&fieldSelector=metadata.name={size.pod(last, PODS_PER_NODE - 1)}"
    wait_until(lambda: box.api.request("GET", wanted)["items"], "the API server's cache", 600)


def _family(etcd: "_Etcd", shape: int) -> tuple[Prototype, ...]:
    pods, status = (
        shapes.template(shape),
        {"status": {"replicas": PODS_PER_NODE, "readyReplicas": PODS_PER_NODE}},
    )
    deployment = etcd.prototype(shapes.workload("Deployment", APP, pods, PODS_PER_NODE) | status)
    unowned = shapes.workload("ReplicaSet", f"{APP}-7d9c", pods, PODS_PER_NODE) | status
    replica_set = etcd.prototype(shapes.owned_by(deployment.stored, unowned))
    pod = etcd.prototype(shapes.owned_by(replica_set.stored, shapes.running_pod(pods)))
    return deployment, replica_set, pod, etcd.prototype(shapes.pod_metrics(pods))


class _Etcd:
    def __init__(self, box: Sandbox) -> None:
        self._box, self._pool = box, urllib3.PoolManager(timeout=120)

    def prototype(self, manifest: Manifest) -> Prototype:
        """Stored, read back a day older, and removed."""
        stored = self._box.api.create(manifest)
        kind, metadata = manifest["kind"], stored["metadata"]
        parts = (
            "/registry",
            _FOLDERS.get(kind, f"{kind.lower()}s"),
            metadata.get("namespace"),
            metadata["name"],
        )
        key = "/".join(filter(None, parts)).encode()
        (found,) = self._call("deleterange", {"key": key, "prev_kv": True})["prev_kvs"]
        created = int(datetime.fromisoformat(metadata["creationTimestamp"]).timestamp())
        return Prototype(
            stored, key, b64decode(found["value"]).replace(_varint(created), _varint(created - _AGE_SECONDS))
        )

    def put(self, entries: Iterable[Entry]) -> None:
        entries = iter(entries)
        while batch := list(islice(entries, 128)):
            self._call(
                "txn", {"success": [{"request_put": {"key": key, "value": value}} for key, value in batch]}
            )

    def _call(self, method: str, body: object) -> Manifest:
        reply = self._pool.request(
            "POST", f"{self._box.etcd_url}/v3/kv/{method}", body=msgspec.json.encode(body)
        )
        if reply.status != 200:
            raise RuntimeError(f"etcd refused {method}: {reply.data[:300]!r}")
        return reply.json()


def _uid(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128)))


def _varint(number: int) -> bytes:
    """As protobuf writes today's Unix times."""
    return bytes(number >> shift & 0x7F | (0x80 if shift < 28 else 0) for shift in range(0, 35, 7))
