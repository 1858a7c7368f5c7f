"""Importing from a real Prometheus, the Cost page over a month, and the totals of waits."""

import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks.measuring import cost_of, report, report_ratio
from tests.support.headroom import EXECUTABLE, environment
from tests.support.prometheus import prometheus_with

_WORKLOADS, _HOUR, _DAY = 200, 3600, 86400
_DAYS, _DAYS_OF_PODS, _BATCH, _SCRAPE = 365, 10, 10 * _DAY, 240
_Series = Iterator[tuple[str, Iterator[tuple[int, int]]]]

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
    seconds = [
        [float(_in_django(directory / f"cost-{buffers}", _COST, BUFFERS=buffers))]
        for buffers in (_WORKLOADS, _WORKLOADS // 10)
    ]
    report_ratio("Cost over 30 days: 200 busy buffers / 20", *seconds, "s", "at most 2x")
    for workloads in (_WORKLOADS, 5000):
        code = f"from benchmarks.waits import measure; measure({workloads})"
        print(_in_django(directory / f"waits-{workloads}", code), end="")


def _in_django(data: Path, code: str, **settings: int) -> str:
    env = environment(
        data.parent, HEADROOM_DATA_DIR=data, HEADROOM_PRODUCTION="false", PYTHONPATH=Path.cwd(), **settings
    )
    for command in (["migrate"], ["shell", "-v0", "-c", code]):
        cost_of([sys.executable, EXECUTABLE, "manage", *command], data.parent / "output", env)
    return (data.parent / "output").read_text()


def _importing(directory: Path) -> None:
    """Each workload grows by a pod an hour, and shrinks every fifth. The last days have pods' series."""
    now = int(time.time()) // _HOUR * _HOUR
    starts = range(now - _DAYS * _DAY, now, _BATCH)
    batches = [_replicas(range(start, min(start + _BATCH, now), _SCRAPE)) for start in starts]
    with prometheus_with(directory, *batches, _pods(now)) as url:
        for days in (_DAYS_OF_PODS, _DAYS // 10, _DAYS):
            env = environment(
                directory, HEADROOM_DATA_DIR=directory / f"import-{days}", HEADROOM_PRODUCTION="false"
            )
            cost_of([EXECUTABLE, "manage", "migrate"], directory / "output", env)
            command = [EXECUTABLE, "import-history", "--prometheus", url, "--cluster", "prod"]
            cost = cost_of([*command, "--days", str(days)], directory / "output", env)
            report(
                f"import-history: {days} days of {_WORKLOADS} workloads",
                f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB",
                "a year in minutes, in flat memory",
            )
            print((directory / "output").read_text().strip())


def _replicas(times: range) -> _Series:
    for each in range(_WORKLOADS):
        name = f'kube_deployment_spec_replicas{{namespace="shop",deployment="w{each}"}}'
        yield name, ((at, 2 + at // _HOUR % 5) for at in times)


def _pods(now: int) -> _Series:
    births = [at for at in range(now - _DAYS_OF_PODS * _DAY, now, _HOUR) if at // _HOUR % 5]
    for name, labels, after in (
        ("created", "", 0),
        ("status_scheduled_time", "", 2),
        ("status_ready_time", "", 20),
        ("owner", ',owner_kind="ReplicaSet",owner_name="w{}-5d8f"', None),
        ("info", ',node="n{}"', None),
    ):
        for born, each in product(births, range(_WORKLOADS)):
            own = f'namespace="shop",pod="w{each}-{born}",uid="{each}-{born}"{labels.format(each)}'
            life = range(born + _SCRAPE, min(born + (5 - born // _HOUR % 5) * _HOUR, now), _SCRAPE)
            yield f"kube_pod_{name}{{{own}}}", ((at, 1 if after is None else born + after) for at in life)
