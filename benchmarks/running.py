"""A whole Headroom at work: when idle, under change, and as its pages see it."""

import re
import sqlite3
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import requests
from redis import Redis

from benchmarks import admitting, busy, latency
from benchmarks.measuring import DEFAULTS, interleaved, p99, peak_megabytes, report, report_ratio, timed
from benchmarks.seeding import Size
from capacity.local.processes import Processes, wait_until
from capacity.local.redis_server import start_redis
from capacity.redis import redis_key
from sandbox.cluster import Sandbox
from tests.support.headroom import EXECUTABLE, Headroom, live_processes
from tests.support.postgres import Postgres

_WORKLOAD = "/workloads/{cluster}/team-000/Deployment/svc-0003/"
_PAGES = (
    *("/", "/buffers/", "/buffers/{cluster}/team-000/svc-0003/", "/workloads/", "/nodes/"),
    *("/hpas/", "/hpas/{cluster}/team-000/svc-0003/", "/vpas/", "/boosts/", "/findings/", "/timeline/"),
    *(_WORKLOAD, f"{_WORKLOAD}advice/", "/cost/", "/what-if/"),
    *(f"/api/v1/{each}/?limit=10" for each in ("buffers", "hpas", "vpas", "findings", "workloads", "nodes")),
)
_WHAT_IFS = {
    "a workload grows": "/what-if/?workload=team-000/Deployment/svc-0003&replicas=300",
    "a zone is lost": "/what-if/?zone=zone-a",
}
_POWERS = "reconcile,inject,boost"


class _Load(NamedTuple):
    """How one release fares in the busy cluster."""

    medians: list[float]  # Of each round's seconds from a change to its status.
    p99s: list[float]
    megabytes: float  # The worker's peak.


def run(
    full: Sandbox,
    tenth: Sandbox,
    size: Size,
    directory: Path,
    parts: set[str],
    rounds: int,
    other: Path | None,
) -> None:
    """The `other` release has its rounds first, as each start takes most of a minute."""

    def load_of(command: Path, label: str, **env: str) -> _Load:
        with Headroom(
            directory / label, full, allow=_POWERS, env=DEFAULTS | env, executable=command
        ) as headroom:
            wait_for_statuses(full)
            return _under_load(headroom, full, size, label, rounds)

    def on_postgres(command: Path, label: str) -> _Load:
        with Postgres() as server:
            return load_of(command, label, HEADROOM_DATABASE_URL=server.url)

    busy.prepare(full)
    if "postgres" in parts:
        theirs = on_postgres(other, "the other on PostgreSQL") if other else None
        _compare("PostgreSQL", on_postgres(EXECUTABLE, "on PostgreSQL"), theirs)
    if parts == {"postgres"}:
        return
    theirs = load_of(other, "the other on SQLite") if other and "latency" in parts else None
    with Processes() as services:
        redis = start_redis(services)
        env = DEFAULTS | {"HEADROOM_REDIS_URL": redis, "HEADROOM_NAMESPACE": admitting.BASELINE}
        with Headroom(directory / "full", full, allow=_POWERS, env=env) as headroom:
            wait_for_statuses(full)
            if "pages" in parts:
                with Headroom(directory / "tenth", tenth, allow="reconcile,boost", env=DEFAULTS) as small:
                    wait_for_statuses(tenth)
                    _pages(headroom, small)
            if "latency" in parts:
                _compare("SQLite", ours := _under_load(headroom, full, size, "on SQLite", rounds), theirs)
                latency.to_pages(headroom, full, size)
            if "admission" in parts:
                admitting.run(full, directory, partial(_start_relist, full, Redis.from_url(redis)))
            memory(headroom)
            if "latency" in parts:
                latency.among_few(headroom, full, size, median(ours.medians))


def _under_load(headroom: Headroom, box: Sandbox, size: Size, label: str, rounds: int) -> _Load:
    seconds = [latency.to_status(headroom, box, size, label) for _ in range(rounds)]
    return _Load([*map(median, seconds)], [*map(p99, seconds)], memory(headroom))


def _compare(database: str, ours: _Load, theirs: _Load | None) -> None:
    if theirs:
        report_ratio(f"Change to status on {database}: median", ours.medians, theirs.medians, "s", "0.15 s")
        report_ratio(f"Change to status on {database}: p99", ours.p99s, theirs.p99s, "s", "0.6 s")
        report_ratio(f"The worker's peak on {database}", [ours.megabytes], [theirs.megabytes], "MB", "300 MB")


def query(headroom: Headroom, sql: str) -> float:
    with closing(sqlite3.connect(headroom.data_dir / "headroom.sqlite3", timeout=60)) as database:
        return database.execute(sql).fetchone()[0]


def wait_for_statuses(box: Sandbox) -> None:
    def are_written() -> bool:
        time.sleep(2)
        return all("status" in each for each in box.api.list("CapacityBuffer"))

    wait_until(are_written, "every buffer's status", 600)


def _pages(*both: Headroom) -> None:
    sessions = [signed_in(each) for each in both]

    def load(headroom: Headroom, session: requests.Session, page: str, times: int) -> float:
        url = headroom.url + page.format(cluster=headroom.sandboxes[0].context)
        return 1000 * median(timed(lambda: session.get(url).raise_for_status()) for _ in range(times))

    def compare(name: str, page: str, times: int, target: str = "") -> None:
        sides = (partial(load, *each, page, times) for each in zip(both, sessions, strict=True))
        report_ratio(f"{name}: full / a tenth", *interleaved(3, *sides), "ms", target)

    for page in _PAGES:
        compare(page.partition("?")[0].replace("/{cluster}/team-000", ""), page, 5, "at most 2x")
    for name, page in _WHAT_IFS.items():
        compare(f"What if {name}", page, 1)


def signed_in(headroom: Headroom) -> requests.Session:
    session, url = requests.Session(), f"{headroom.url}/login/"
    session.trust_env = False
    token = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', session.get(url).text)[0]
    username, password = headroom.login
    assert session.post(
        url, {"username": username, "password": password, "csrfmiddlewaretoken": token}
    ).history
    return session


def _start_relist(box: Sandbox, redis: Redis) -> None:
    redis.set(key := redis_key(box.context, "resynced-at"), 0)
    wait_until(lambda: float(redis.get(key)), "the relist to begin", 60)


def memory(headroom: Headroom) -> float:
    """Report each process's peak, and return the worker's. Its child begins with that, and shares it."""
    peaks: dict[str, float] = {}
    parents, workers = live_processes(), headroom.pids_of("worker")
    for pid in headroom.descendants():
        with suppress(OSError, IndexError):  # A child has ended.
            name = Path(f"/proc/{pid}/cmdline").read_text().rstrip("\0").rpartition("\0")[2]
            if name.isalpha():  # Headroom's own processes, and not Redis.
                name = "a child of the worker" if parents.get(pid) in workers else name
                peaks[name] = max(peaks.get(name, 0), peak_megabytes(pid))
    for name, peak in sorted(peaks.items()):
        report(f"Peak memory of {name}", f"{peak:.0f} MB", "at most 300 MB" * (name == "worker"))
    return peaks["worker"]
