"""What judging a change adds to `plan`, on the output of `headroom dump`."""

import json
from functools import partial
from pathlib import Path

from benchmarks import shapes
from benchmarks.measuring import cost_of, interleaved, report_ratio
from benchmarks.seeding import PODS_PER_NODE, Size
from sandbox.cluster import Sandbox
from tests.support.headroom import EXECUTABLE

_WORKLOADS = 10


def run(full: Sandbox, size: Size, directory: Path, rounds: int) -> None:
    directory.mkdir()
    dump, change, output = (directory / each for each in ("dump.json", "change.json", "plan.json"))
    cost_of([EXECUTABLE, "dump", "--kubeconfig", full.kubeconfig], dump)
    edits = [
        shapes.workload(
            "Deployment", name, shapes.template(app + 1, name), 2 * PODS_PER_NODE, size.namespace(app)
        )
        for app in range(_WORKLOADS)
        for name in [size.app(app)]
    ]
    change.write_text(json.dumps(edits))
    plan = [EXECUTABLE, "plan", "-o", "json"]
    judged, plain = interleaved(
        rounds,
        partial(cost_of, [*plan, "--base", dump, "-f", change], output),
        partial(cost_of, [*plan, "-f", dump], directory / "plain.json"),
    )
    assert (
        sum(each["replaced"] > 0 for each in json.loads(output.read_text())["change"]["workloads"])
        == _WORKLOADS
    )
    seconds = ([each.seconds for each in side] for side in (judged, plain))
    report_ratio("plan: a change to ten workloads / the dump alone", *seconds, "s", "at most 1.3x")
