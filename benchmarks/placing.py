"""Placing pods, beside the time that kube-scheduler reports for its own algorithm."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import urllib3

from benchmarks import shapes
from benchmarks.measuring import report_ratio, timed
from benchmarks.seeding import Size, seeded_sandbox
from benchmarks.shapes import Manifest
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.demand import demand_of_pod
from capacity.domain.objects import codec
from capacity.domain.objects.documents import read_manifest
from capacity.domain.objects.pods import Pod
from capacity.local.processes import free_port, wait_until
from sandbox.cluster import Sandbox

_VARIANTS = (
    ("plain", lambda app: {}, "at least 100x"),
    ("spread", shapes.spread, "at least 20x"),
    ("anti-affinity", shapes.anti_affinity, "at least 20x"),
)
_METRIC = "scheduler_scheduling_algorithm_duration_seconds"


def run(size: Size, directory: Path, rounds: int) -> None:
    count = size.nodes * 2 // 5
    with seeded_sandbox(directory, size, with_pods=False) as box:
        port = free_port()
        box.start_scheduler(
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            f"--cert-dir={directory}",
            "--authorization-always-allow-paths=/metrics",
        )
        metrics = partial(_algorithm_time, port, directory / "kube-scheduler.crt")
        wait_until(metrics, "the scheduler", 120)
        for name, rule, target in _VARIANTS:
            ours, theirs = [], []
            for turn in range(rounds):
                app = f"{name}-{turn}"
                template = shapes.template(10, app)
                template["spec"] |= rule(app)
                pods = [shapes.pod(f"{app}-{index}", "default", template) for index in range(count)]
                ours.append(_place(box, pods))
                seconds, scheduled = metrics()
                with ThreadPoolExecutor(4) as pool:
                    list(pool.map(box.api.create, pods))
                wait_until(
                    lambda goal=scheduled + count: metrics()[1] >= goal, "the pods to be scheduled", 900
                )
                theirs.append(metrics()[0] - seconds)
            report_ratio(f"kube-scheduler / Headroom, {count:,} pods, {name}", theirs, ours, "s", target)


def _place(box: Sandbox, pods: list[Manifest]) -> float:
    """On a fresh snapshot, so that the time includes the node table and every mask."""
    snapshot = Snapshot(filter(None, map(read_manifest, box.api.list("Node") + box.api.list("Pod"))))
    pod = codec.convert(pods[0], Pod)

    def place() -> None:
        assert snapshot.room().place(demand_of_pod(pod), len(pods)).count == len(pods)

    return timed(place)


def _algorithm_time(port: int, certificate: Path) -> tuple[float, float] | None:
    """Its seconds and its attempts so far."""
    with (
        suppress(urllib3.exceptions.HTTPError, OSError),
        urllib3.PoolManager(ca_certs=str(certificate), retries=False) as pool,
    ):
        text = pool.request("GET", f"https://127.0.0.1:{port}/metrics").data.decode()
        if found := re.search(rf"^{_METRIC}_sum (\S+)\n{_METRIC}_count (\S+)", text, re.MULTILINE):
            return float(found[1]), float(found[2])
    return None
