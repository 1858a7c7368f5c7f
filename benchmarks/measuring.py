"""Ratios with their spread, and the processes that are measured."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple, TypeVar

T = TypeVar("T")

DEFAULTS = {"HEADROOM_POLL_SECONDS": ""}  # The tests' environment polls faster than Headroom does by default.

# A child's peak memory starts at its parent's, so a small process is the parent.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024, file=sys.stderr)
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def interleaved(rounds: int, *sides: Callable[[], T]) -> list[list[T]]:
    """Each side's results. The side that goes first alternates, so that drift favours none."""
    results: list[list[T]] = [[] for _ in sides]
    for turn in range(rounds):
        for index in range(len(sides))[:: -1 if turn % 2 else 1]:
            results[index].append(sides[index]())
    return results


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cost_of(argv: Sequence[str | Path], output: Path, env: dict[str, str] | None = None) -> Cost:
    with output.open("wb") as file:
        launcher = [sys.executable, "-I", "-S", "-c", _LAUNCHER, *argv]
        done = subprocess.run(launcher, stdout=file, stderr=subprocess.PIPE, env=env, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Cost(*map(float, done.stderr.split()[-2:]))


def peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def p99(samples: Sequence[float]) -> float:
    return quantiles(samples, n=100, method="inclusive")[98]


def report_ratio(name: str, top: Sequence[float], bottom: Sequence[float], unit: str, target: str) -> None:
    """The median of the rounds' ratios, with the lowest and the highest."""
    ratios = [a / b for a, b in zip(top, bottom, strict=True)]
    spread = f"{_rounded(median(ratios))}x ({_rounded(min(ratios))} to {_rounded(max(ratios))})"
    report(name, f"{spread}: {_rounded(median(top), 4)} / {_rounded(median(bottom), 4)} {unit}", target)


def _rounded(figure: float, digits: int = 3) -> str:
    """To so many significant digits, with no exponent."""
    return f"{Decimal(f'{figure:.{digits}g}'):,f}"


def report(name: str, result: str, target: str = "") -> None:
    print(f"{name:<58} {result:<56} {target}", flush=True)
