"""A steady stream of pod changes, each of which alters the room on a node."""

import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from benchmarks.seeding import PODS_PER_NODE, Size
from capacity.sandbox.cluster import Sandbox

_THREADS = 4


@contextmanager
def churning(box: Sandbox, size: Size, per_second: int) -> Iterator[list[float]]:
    """Yields the times of the changes, as they are made."""
    made: list[float] = []
    stopping, started = threading.Event(), time.monotonic()

    def churn(seed: int) -> None:
        rng = random.Random(seed + started)
        for turn in count():
            if stopping.wait(max(0, started + (turn * _THREADS + seed) / per_second - time.monotonic())):
                return
            app = rng.randrange(size.nodes)
            container = {"name": "main", "resources": {"requests": {"cpu": f"{rng.randrange(1200, 1500)}m"}}}
            name = size.pod(app, rng.randrange(PODS_PER_NODE - 1))  # Not the one that shapes a buffer.
            box.api.patch("Pod", name, {"spec": {"containers": [container]}}, size.namespace(app), "resize")
            made.append(time.monotonic())

    with ThreadPoolExecutor(_THREADS) as pool:
        running = [pool.submit(churn, seed) for seed in range(_THREADS)]
        try:
            yield made
        finally:
            stopping.set()
        for each in running:
            each.result()
