"""A steady stream of pods that go from one node and come to another.

They are written to etcd, as admitting 100 writes a second would cost the API server one of the cores.
"""

import random
import re
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks.etcd import Etcd, new_uid
from benchmarks.seeding import PODS_PER_NODE, Size
from sandbox.cluster import Sandbox

_UID = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # A pod's own comes before its owner's.
_NODE = re.compile(rb"node-\d{4}")


@contextmanager
def churning(box: Sandbox, size: Size, per_second: int) -> Iterator[list[float]]:
    """Yields the times of the changes, as they are made. A replaced pod is two changes."""
    made: list[float] = []
    stopping, started = threading.Event(), time.monotonic()

    def churn() -> None:
        etcd, rng = Etcd(box), random.Random(started)
        while not stopping.wait(max(0, started + len(made) / per_second - time.monotonic())):
            app = rng.randrange(size.nodes)
            name = size.pod(app, rng.randrange(PODS_PER_NODE - 1))  # Not the one that shapes a buffer.
            key = f"/registry/pods/{size.namespace(app)}/{name}".encode()
            pod = etcd.take(key)
            made.append(time.monotonic())
            pod = _UID.sub(new_uid(rng).encode(), pod, count=1)
            etcd.put([(key, _NODE.sub(b"node-%04d" % rng.randrange(size.nodes), pod))])
            made.append(time.monotonic())

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(churn)
        try:
            yield made
        finally:
            stopping.set()
        running.result()
