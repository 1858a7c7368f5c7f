"""What a cluster has beside its stream of pods: pending pods, placeholders, boosts and node changes."""

import itertools
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from benchmarks import shapes
from benchmarks.churn import churning
from benchmarks.seeding import Size, create_namespace
from capacity.domain.names import BUFFER_UID_LABEL, PLACEHOLDER_NAMESPACE
from capacity.local.processes import wait_until
from sandbox.api import ApiError
from sandbox.cluster import Sandbox
from tests.support import boosts
from tests.support.headroom import Headroom

NAMESPACE = "busy"
_PENDING, _OPEN_BOOSTS, _SECONDS_PER_NODE_CHANGE = 200, 20, 10


def prepare(box: Sandbox) -> None:
    """No scheduler runs, so the pending pods stay. Every tenth is too large for any node."""
    create_namespace(box, NAMESPACE)
    box.api.create(boosts.startup_cpu_boost("boosted", NAMESPACE))
    for index in range(_PENDING):
        template = shapes.template(index % 40, f"waiting-{index // 2}")
        if index % 10 == 0:
            template["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "40"
        box.api.create(shapes.pod(f"waiting-{index}", NAMESPACE, template))


def bind_placeholders(box: Sandbox, headroom: Headroom) -> int:
    """Each goes where its buffer has a chunk."""
    buffers = {each["metadata"]["uid"] for each in box.api.list("CapacityBuffer")}

    def placeholders() -> list[shapes.Manifest]:
        found = box.api.list("Pod", PLACEHOLDER_NAMESPACE)
        return [each for each in found if each["metadata"]["labels"][BUFFER_UID_LABEL] in buffers]

    wait_until(lambda: len(placeholders()) >= 80, "the placeholders", 300)
    pods, places = placeholders(), {}
    for pod in (each for each in pods if "nodeName" not in each["spec"]):
        buffer = pod["metadata"]["annotations"]["kube-headroom.io/buffer"]
        if buffer not in places:
            chunks = headroom.results(f"buffers/{box.context}/{buffer}/virtual-pods/")
            places[buffer] = itertools.cycle(each["node"] for each in chunks)
        _bind(box, pod, next(places[buffer]))
    return len(pods)


def start_boosted_pod(box: Sandbox, name: str, node: str) -> None:
    _bind(box, box.api.create(shapes.pod(name, NAMESPACE, shapes.template(10, "boosted"))), node)


@contextmanager
def busy(box: Sandbox, size: Size) -> Iterator[list[float]]:
    """Yields the times of 100 pod changes a second. Beside them, boosts come and nodes are cordoned."""
    stopping = threading.Event()

    def stir() -> None:
        boosted: deque[str] = deque()
        for second in itertools.count():
            if stopping.wait(1):
                break
            boosted.append(f"boosted-{second}")
            start_boosted_pod(box, boosted[-1], f"node-{second * 4 % size.nodes:04}")
            if len(boosted) > _OPEN_BOOSTS:
                box.api.delete("Pod", boosted.popleft(), NAMESPACE, grace=0)
            turn, rest = divmod(second, _SECONDS_PER_NODE_CHANGE)
            if not rest:
                box.api.patch("Node", f"node-{turn // 2:04}", {"spec": {"unschedulable": not turn % 2}})
        for name in boosted:
            box.api.delete("Pod", name, NAMESPACE, grace=0)

    with churning(box, size, 100) as changes, ThreadPoolExecutor(1) as pool:
        stirring = pool.submit(stir)
        try:
            yield changes
        finally:
            stopping.set()
        stirring.result()


def _bind(box: Sandbox, pod: shapes.Manifest, node: str) -> None:
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": node}}
    with suppress(ApiError):  # Headroom may have withdrawn it.
        box.api.request("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/binding", binding)
