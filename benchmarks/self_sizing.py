"""What buffers that size themselves save on recorded loads, and what it costs to keep many."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from benchmarks.history import in_django
from benchmarks.measuring import report
from tests.support.headroom import EXECUTABLE

_SHARED = Path(__file__).parents[2] / "shared" / "traces"
_OPTIONS = ("--target", "95", "--arrival-seconds", "180", "--max-replicas", "60", "-o", "json")


def replay_traces(others: Sequence[Path]) -> None:
    for folder, target in ((_SHARED, "2.3x"), *((each, "2x") for each in others)):
        if not (files := sorted(folder.glob("*.csv"))):
            report("Saving on traces", f"skipped, as {folder} has none")
            continue
        found = [
            json.loads(subprocess.check_output([EXECUTABLE, "backtest", each, *_OPTIONS])) for each in files
        ]
        bought = [each["bought_per_day"] / each["fixed"]["bought_per_day"] for each in found]
        for file, each, ratio in zip(files, found, bought, strict=True):
            report(f"  {file.stem}", f"{each['saving']:.2f}x at {each['share']:.1%}, buying {ratio:.2f}x")
        savings, shares = ([each[name] for each in found] for name in ("saving", "share"))
        name = f"{len(files)} traces in {folder.name}"
        report(f"{name}: saving, geometric mean", f"{geometric_mean(savings):.2f}x", f"at least {target}")
        report(f"{name}: the worst saving", f"{min(savings):.2f}x", "at least 0.9x")
        below = sum(each < 0.92 for each in shares)
        report(f"{name}: the lowest share", f"{min(shares):.1%}, and {below} under 92%", "at least 92%")
        report(
            f"{name}: room bought / a fixed size's",
            f"{geometric_mean(bought):.2f}x, at most {max(bought):.1f}x",
        )


def keep_many(directory: Path) -> None:
    directory.mkdir()
    print(in_django(directory, "keeping", 1000), end="")
