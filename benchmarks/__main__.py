import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import placing, running, syncing, workers
from benchmarks.seeding import PODS_PER_NODE, Size, seeded_sandbox

_OF_A_RUNNING_HEADROOM = {"idle", "pages", "latency", "admission"}
_PARTS = ("placing", "sync", *sorted(_OF_A_RUNNING_HEADROOM), "workers")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--nodes", type=click.IntRange(500, 9999), default=5000, show_default=True)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
def main(parts: tuple[str, ...], nodes: int, rounds: int) -> None:
    """Run these benchmarks, or all. The full size needs about 20 GB of memory."""
    chosen, size, small = set(parts or _PARTS), Size(nodes), Size(nodes // 10)
    print(f"{nodes:,} nodes, {nodes * PODS_PER_NODE:,} pods; {os.cpu_count()} cores, {platform.machine()}")
    with TemporaryDirectory(prefix="headroom-bench-") as name:
        directory = Path(name)
        if "placing" in chosen:
            placing.run(size, directory / "placing", rounds)
        if chosen == {"placing"}:
            return
        with seeded_sandbox(directory / "tenth-cluster", small) as tenth:
            if chosen - {"placing", "workers"}:
                with seeded_sandbox(directory / "full-cluster", size) as full:
                    if "sync" in chosen:
                        syncing.run(full, tenth, directory / "sync", rounds)
                    if chosen & _OF_A_RUNNING_HEADROOM:
                        running.run(full, tenth, size, directory, chosen)
            if "workers" in chosen:
                workers.run(tenth, small, directory / "workers", rounds)


main()
