"""The loss of each zone and node, on a cluster as untidy as real ones."""

import gc
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from benchmarks.measuring import report
from capacity.cli.main import tune_for_large_clusters
from capacity.domain.cluster.machines import Supply
from capacity.domain.failures.assessment import assess_failures
from capacity.plan.loading import load
from capacity.plan.machine_types import load_catalogue

_GENERATOR = Path(__file__).parents[2] / "shared" / "untidy_cluster.py"
_NODES = 1000


def run(directory: Path, rounds: int) -> None:
    if not _GENERATOR.exists():
        report("Each failure", f"skipped, as {_GENERATOR} is absent")
        return
    for name, options, target in (("with room", [], "under 10 s"), ("all full", ["full"], "")):
        generate = [sys.executable, str(_GENERATOR), str(_NODES), str(directory), "1", *options]
        subprocess.run(generate, check=True, capture_output=True)
        seconds = median(_cpu_seconds(directory) for _ in range(rounds))
        report(f"Each failure: {_NODES:,} untidy nodes, {name}", f"{seconds:.1f} s of CPU", target)


def _cpu_seconds(directory: Path) -> float:
    snapshot = load([str(directory / "dump.json")]).snapshot
    snapshot.supply = Supply(load_catalogue(str(directory / "types.csv")))
    # These three leave the collector as the worker's child has it.
    tune_for_large_clusters()
    gc.collect()
    gc.freeze()
    started = time.process_time()
    survival = assess_failures(snapshot, datetime.now(UTC)).survival
    seconds = time.process_time() - started
    gc.unfreeze()
    assert (sum(survival.zones.values()), sum(survival.nodes.values())) == (3, _NODES)
    return seconds
