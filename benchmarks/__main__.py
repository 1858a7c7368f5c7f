import os
import platform
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import (
    closed_loop,
    crowding,
    deciding,
    explaining,
    failures,
    gating,
    history,
    idling,
    placing,
    running,
    self_sizing,
    syncing,
    workers,
)
from benchmarks.seeding import PODS_PER_NODE, Size, seeded_sandbox

_OF_A_RUNNING_HEADROOM = {"pages", "latency", "postgres", "admission"}
_OF_THE_FULL_CLUSTER = {"sync", *_OF_A_RUNNING_HEADROOM, "placing", "gate"}
_PARTS = (
    "startup",
    "deciding",
    "crowded",
    "failures",
    "idle",
    "history",
    "why",
    "traces",
    "targets",
    "loop",
    *sorted(_OF_THE_FULL_CLUSTER),
    "workers",
)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--nodes", type=click.IntRange(500, 9999), default=5000, show_default=True)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option(
    "--traces", multiple=True, type=click.Path(True, False, path_type=Path), help="More CSV files' folder."
)
@click.option(
    "--against",
    type=click.Path(True, dir_okay=False, resolve_path=True, path_type=Path),
    help="Another release's `headroom` command, to compare with.",
)
@click.option("--seed", type=int, default=1, show_default=True, help="The untidy cluster's, for `gate`.")
def main(
    parts: tuple[str, ...], nodes: int, rounds: int, traces: tuple[Path, ...], against: Path | None, seed: int
) -> None:
    """Run these benchmarks, or all. The full size needs about 20 GB of memory."""
    chosen, size, small = set(parts or _PARTS), Size(nodes), Size(nodes // 10)
    print(f"{nodes:,} nodes, {nodes * PODS_PER_NODE:,} pods; {os.cpu_count()} cores, {platform.machine()}")
    with TemporaryDirectory(prefix="headroom-bench-") as name:
        directory = Path(name)
        if "startup" in chosen:  # Where no node can be had, the launcher says why, and the rest goes on.
            launcher = [sys.executable, "-m", "tests.node.launcher"]
            subprocess.call([*launcher, sys.executable, "-m", "benchmarks.startup", str(rounds)])
        if "deciding" in chosen:
            deciding.run(size, directory / "deciding", rounds)
        if "crowded" in chosen:
            crowding.run(directory / "crowded", rounds, against)
        if "failures" in chosen:
            failures.run(directory / "failures", rounds)
        if "idle" in chosen:
            idling.run(directory / "idle", rounds, against)
        if "history" in chosen:
            history.run(directory / "history")
        if "why" in chosen:
            explaining.run(directory / "why", rounds)
        if "traces" in chosen:
            self_sizing.replay_traces(traces)
        if "targets" in chosen:
            self_sizing.keep_many(directory / "targets")
        if "loop" in chosen:
            closed_loop.run(directory / "loop")
        if "gate" in chosen:
            gating.on_untidy(directory / "untidy", rounds, against, seed)
        if chosen.isdisjoint({*_OF_THE_FULL_CLUSTER, "workers"}):
            return
        with seeded_sandbox(directory / "tenth-cluster", small) as tenth:
            if chosen & _OF_THE_FULL_CLUSTER:
                with seeded_sandbox(directory / "full-cluster", size) as full:
                    if "sync" in chosen:
                        syncing.run(full, tenth, directory / "sync", rounds)
                    if chosen & _OF_A_RUNNING_HEADROOM:
                        wanted = chosen & _OF_A_RUNNING_HEADROOM
                        running.run(full, tenth, size, directory, wanted, rounds, against)
                    if "gate" in chosen:
                        gating.on_tidy(full, size, directory / "gate", rounds, against)
                    if "placing" in chosen:
                        placing.run(full, directory / "placing", rounds)
            if "workers" in chosen:
                workers.run(tenth, small, directory / "workers", rounds)


main()
