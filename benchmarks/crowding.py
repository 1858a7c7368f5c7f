"""Whether a buffer's change shows as soon among a thousand in its namespace as among a few."""

from pathlib import Path
from statistics import median

from benchmarks import latency
from benchmarks.churn import churning
from benchmarks.measuring import DEFAULTS, interleaved, report_ratio
from benchmarks.running import wait_for_statuses
from benchmarks.seeding import Crowded, seeded_sandbox
from capacity.local.processes import wait_until
from sandbox.cluster import Sandbox
from tests.support import manifests
from tests.support.headroom import EXECUTABLE, Headroom

SIZE, _FEW, _PROBES, _CHANGES_PER_SECOND = Crowded(1000), 20, 60, 20


def run(directory: Path, rounds: int, other: Path | None) -> None:
    commands = {"Change to status": EXECUTABLE} | ({"The other release": other} if other else {})
    with seeded_sandbox(directory / "cluster", SIZE) as box:
        for label, command in commands.items():
            with Headroom(
                directory / label, box, allow="reconcile", env=DEFAULTS, executable=command
            ) as headroom:
                compare(headroom, box, rounds, label)


def compare(headroom: Headroom, box: Sandbox, rounds: int, label: str) -> None:
    def among(count: int) -> float:
        _keep_buffers(headroom, box, count)
        with churning(box, SIZE, _CHANGES_PER_SECOND):
            apps = [*range(0, count, count // _FEW)]
            return 1000 * median(latency.time_resizes(headroom, box, SIZE, apps, _PROBES))

    sides = interleaved(rounds, lambda: among(SIZE.nodes), lambda: among(_FEW))
    name = f"{label}: {SIZE.nodes:,} buffers in a namespace / {_FEW}"
    report_ratio(name, *sides, "ms", "at most 1.5x")


def _keep_buffers(headroom: Headroom, box: Sandbox, count: int) -> None:
    namespace, wanted = SIZE.namespace(0), {*map(SIZE.app, range(count))}
    present = {each["metadata"]["name"] for each in box.api.list("CapacityBuffer")}
    for name in present - wanted:
        box.api.delete("CapacityBuffer", name, namespace)
    for name in sorted(wanted - present):
        box.api.create(manifests.buffer(name, namespace, deployment=name, percentage=20))
    wait_for_statuses(box)
    wait_until(lambda: len(headroom.results("buffers/")) == count, "the buffers' rows", 120)
    headroom.settle()
