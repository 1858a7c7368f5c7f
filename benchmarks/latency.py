"""How soon a change in a busy cluster shows."""

import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks import shapes
from benchmarks.busy import NAMESPACE, bind_placeholders, busy, start_boosted_pod
from benchmarks.measuring import p99, report, timed
from benchmarks.seeding import Size
from capacity.local.processes import wait_until
from sandbox import builders
from sandbox.cluster import Sandbox
from sandbox.watch import Watch
from tests.support import manifests
from tests.support.headroom import Headroom

_PROBES, _FEW = 200, 20


def to_status(
    headroom: Headroom, box: Sandbox, size: Size, label: str, apps: list[int] | None = None
) -> list[float]:
    """Times resizes in the busy cluster."""
    placeholders = bind_placeholders(box, headroom)
    with busy(box, size) as changes:
        seconds = time_resizes(headroom, box, size, apps or size.buffered[:: len(size.buffered) // 100])
    rate = len(changes) / (changes[-1] - changes[0])
    report(f"Beside it, {label}", f"{rate:.0f} pod changes a second, {placeholders} placeholders")
    figures = f"median {median(seconds):.3f} s, p99 {p99(seconds):.2f} s, of {len(seconds)}"
    report(f"Change to status and API, {label}", figures, "0.15 s; p99 0.6 s")
    return seconds


def time_resizes(
    headroom: Headroom, box: Sandbox, size: Size, apps: list[int], count: int = _PROBES
) -> list[float]:
    """Resizes buffers, four at a time. The clock stops when both the status and the API show the new size."""

    def probe(number: int, app: int) -> float:
        name, namespace = size.app(app), size.namespace(app)
        replicas = 7 + (buffers.objects[f"{namespace}/{name}"]["status"]["replicas"] == 7)
        time.sleep(number * 0.618 % 1)  # Or every change would come just as a reconciliation ends.
        box.api.patch("CapacityBuffer", name, {"spec": {"replicas": replicas}}, namespace)
        started = time.perf_counter()
        _wait(lambda: buffers.objects[f"{namespace}/{name}"]["status"]["replicas"] == replicas, 0.005)
        _wait(
            lambda: headroom.get(f"buffers/{box.context}/{namespace}/{name}/")["replicas"] == replicas, 0.02
        )
        return time.perf_counter() - started

    def probes(lane: int) -> list[float]:
        own = apps[lane::4]
        return [probe(4 * turn + lane, own[turn % len(own)]) for turn in range(count // 4)]

    with Watch(box.api, "CapacityBuffer", lambda key: None) as buffers, ThreadPoolExecutor(4) as pool:
        wait_until(lambda: buffers.objects, "the list of buffers", 60)
        return [each for lane in pool.map(probes, range(4)) for each in lane]


def among_few(headroom: Headroom, box: Sandbox, size: Size, among_all: float) -> None:
    """It deletes the other buffers, so it comes last."""
    for app in size.buffered[_FEW:]:
        box.api.delete("CapacityBuffer", size.app(app), size.namespace(app))
    wait_until(lambda: len(headroom.results("buffers/")) == _FEW, "the buffers to go", 120)
    ratio = among_all / median(to_status(headroom, box, size, f"{_FEW} buffers", size.buffered[:_FEW]))
    report(f"Among {len(size.buffered):,} buffers / among {_FEW}", f"{ratio:.2f}x", "at most 2x")


def to_pages(headroom: Headroom, box: Sandbox, size: Size) -> None:
    makers = {
        "hpas": lambda name: box.api.create(manifests.hpa(name, size.namespace(30))),
        "boosts": lambda name: start_boosted_pod(box, name, "node-0100"),
        "nodes": lambda name: box.api.create(builders.node(name, zone=shapes.ZONES[0])),
    }

    def reach(plural: str) -> float:
        makers[plural](name := f"new-{secrets.token_hex(4)}")
        where = {"namespace": NAMESPACE, "limit": 5} if plural == "boosts" else {"q": name}
        return timed(lambda: _wait(lambda: name in str(headroom.get(f"{plural}/", **where)["results"]), 0.2))

    with busy(box, size):
        for plural in makers:
            seconds = [reach(plural) for _ in range(5)]
            report(
                f"A new object reaches {plural}/",
                f"median {median(seconds):.1f} s, at most {max(seconds):.1f} s",
                "5 s",
            )


def _wait(condition: Callable[[], object], pause: float) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "the change never showed"
        time.sleep(pause)
