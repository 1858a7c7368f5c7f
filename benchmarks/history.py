"""Importing from a real Prometheus, and the Cost page over a month."""

import os
import sys
import time
from pathlib import Path

from benchmarks.measuring import cost_of, report, report_ratio
from tests.support.headroom import EXECUTABLE, environment
from tests.support.prometheus import prometheus_with

_WORKLOADS, _DAY = 200, 86400
_DAYS = int(os.environ.get("HEADROOM_BENCH_DAYS", 30))  # Prometheus takes long to load a year.

# Each buffer's fit changes every half hour. The page is read by a client in this process.
_COST = """
import os, time
from datetime import timedelta
from statistics import median
from django.test import Client
from django.utils import timezone
from capacity.history.cost_totals import sum_costs
from capacity.models import BufferSample, PruningProgress
from tests.support import engine, rows
now, cluster = timezone.now(), rows.cluster()
rows.observed(cluster, now - timedelta(days=31), now)
for index in range(int(os.environ["BUFFERS"])):
    place = {"cluster": cluster, "namespace": "shop", "name": rows.buffer(cluster, f"b{index}").name}
    BufferSample.objects.bulk_create(
        BufferSample(**place, at=now - timedelta(minutes=30 * step), state="short", replicas=4,
                     ready_replicas=step % 4, chunk_cpu=500, chunk_memory=2**30)
        for step in range(31 * 48, 0, -1))
while not PruningProgress.objects.filter(summed_until__gt=now - timedelta(minutes=76)).exists():
    sum_costs(engine.own(cluster))
client, seconds = Client(SERVER_NAME="localhost"), []
client.force_login(rows.user())
for _ in range(9):
    started = time.perf_counter()
    assert 'id="truncated"' not in (text := client.get("/cost/?range=30d").text) and "b1" in text
    seconds.append(time.perf_counter() - started)
print(median(seconds))
"""


def run(directory: Path) -> None:
    directory.mkdir()
    _importing(directory)
    seconds = []
    for buffers in (_WORKLOADS, _WORKLOADS // 10):
        env = environment(
            directory,
            HEADROOM_DATA_DIR=directory / f"cost-{buffers}",
            HEADROOM_PRODUCTION="false",
            BUFFERS=buffers,
            PYTHONPATH=Path.cwd(),
        )
        for command in (["migrate"], ["shell", "-v0", "-c", _COST]):
            cost_of([sys.executable, EXECUTABLE, "manage", *command], directory / "output", env)
        seconds.append([float((directory / "output").read_text())])
    report_ratio("Cost over 30 days: 200 busy buffers / 20", *seconds, "s", "at most 2x")


def _importing(directory: Path) -> None:
    """Each workload changes its size every hour."""
    now = int(time.time())
    times = range(now - _DAYS * _DAY, now, 240)
    series = (
        (
            f'kube_deployment_spec_replicas{{namespace="shop",deployment="w{each}"}}',
            ((at, 2 + at // 3600 % 5) for at in times),
        )
        for each in range(_WORKLOADS)
    )
    with prometheus_with(directory, series) as url:
        for days in (_DAYS // 3, _DAYS):
            env = environment(
                directory, HEADROOM_DATA_DIR=directory / f"import-{days}", HEADROOM_PRODUCTION="false"
            )
            command = [
                EXECUTABLE,
                "import-history",
                "--prometheus",
                url,
                "--cluster",
                "prod",
                "--days",
                str(days),
            ]
            cost = cost_of(command, directory / "output", env)
            report(
                f"import-history: {days} days of {_WORKLOADS} workloads",
                f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB",
                "a year in minutes, in flat memory",
            )
