"""A whole Headroom at work: when idle, under change, and as its pages see it."""

import re
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

import requests
from redis import Redis

from benchmarks import admitting
from benchmarks.churn import churning
from benchmarks.measuring import interleaved, p99, peak_megabytes, report, report_ratio, timed
from benchmarks.seeding import Size
from capacity.domain.objects import kinds
from capacity.local.processes import Processes, wait_until
from capacity.local.redis_server import start_redis
from capacity.redis import redis_key
from sandbox.cluster import Sandbox
from sandbox.watch import Watch
from tests.support.headroom import Headroom
from tests.support.sandbox import count_writes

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
_IDLE_SECONDS = 15
_PROBES = 100


def run(full: Sandbox, tenth: Sandbox, size: Size, directory: Path, parts: set[str]) -> None:
    with Processes() as services:
        redis = start_redis(services)
        env = {"HEADROOM_REDIS_URL": redis, "HEADROOM_NAMESPACE": admitting.BASELINE}
        with Headroom(directory / "full", full, allow="reconcile,boost", env=env) as headroom:
            _wait_for_statuses(full)
            if "idle" in parts:
                _idle(headroom, full)
            if "pages" in parts:
                with Headroom(directory / "tenth", tenth, allow="reconcile,boost") as small:
                    _wait_for_statuses(tenth)
                    _pages(headroom, small)
            if "latency" in parts:
                _latency(headroom, full, size)
            if "admission" in parts:
                make_resync_due = partial(
                    Redis.from_url(redis).set, redis_key(full.context, "resynced-at"), 0
                )
                admitting.run(full, directory, lambda: _start_relist(headroom, make_resync_due))
            _memory(headroom)


def query(headroom: Headroom, sql: str) -> float:
    with closing(sqlite3.connect(headroom.data_dir / "headroom.sqlite3", timeout=60)) as database:
        return database.execute(sql).fetchone()[0]


def _wait_for_statuses(box: Sandbox) -> None:
    def are_written() -> bool:
        time.sleep(2)
        return all("status" in each for each in box.api.list("CapacityBuffer"))

    wait_until(are_written, "every buffer's status", 600)


def _idle(headroom: Headroom, box: Sandbox) -> None:
    def counters() -> tuple[int, float]:
        writes = count_writes(box, "events", *(kind.plural for kind in kinds.WATCHED))
        return writes, query(headroom, "SELECT revision FROM capacity_cluster")

    # The statuses come back through the mirror, and are reconciled once more.
    runs = "SELECT fence FROM capacity_lease WHERE job = 'reconcile'"
    settled = query(headroom, runs) + 3
    wait_until(lambda: query(headroom, runs) >= settled, "three reconciliations", 120)
    before = counters()
    time.sleep(_IDLE_SECONDS)
    writes, revisions = (after - earlier for after, earlier in zip(counters(), before, strict=True))
    report(
        f"An idle cluster, for {_IDLE_SECONDS} s", f"{writes} writes to it, {revisions} to the mirror", "none"
    )


def _pages(*both: Headroom) -> None:
    sessions = [_signed_in(each) for each in both]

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


def _signed_in(headroom: Headroom) -> requests.Session:
    session, url = requests.Session(), f"{headroom.url}/login/"
    session.trust_env = False
    token = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', session.get(url).text)[0]
    username, password = headroom.login
    assert session.post(
        url, {"username": username, "password": password, "csrfmiddlewaretoken": token}
    ).history
    return session


def _latency(headroom: Headroom, box: Sandbox, size: Size) -> None:
    """A buffer is resized, and the clock stops when both its status and the API show it."""

    def probe(app: int) -> float:
        name, namespace = size.app(app), size.namespace(app)
        replicas = buffers.objects[f"{namespace}/{name}"]["status"]["replicas"] + 1
        time.sleep(app * 0.618 % 1)  # Or every change would come just as a reconciliation ends.
        box.api.patch("CapacityBuffer", name, {"spec": {"replicas": replicas}}, namespace)

        def is_shown() -> bool:
            stored = buffers.objects[f"{namespace}/{name}"]
            path = f"buffers/{box.context}/{namespace}/{name}/"
            return stored["status"]["replicas"] == replicas and headroom.get(path)["replicas"] == replicas

        return timed(lambda: wait_until(is_shown, "the new size", 120))

    headroom.token()
    with Watch(box.api, "CapacityBuffer", lambda key: None) as buffers:
        wait_until(lambda: buffers.objects, "the list of buffers", 60)
        with churning(box, size, 100) as changes, ThreadPoolExecutor(4) as pool:
            seconds = list(pool.map(probe, size.buffered[:_PROBES]))
    rate = len(changes) / (changes[-1] - changes[0])
    name = f"Change to status and API, at {rate:.0f} pod changes a second"
    report(name, f"median {median(seconds):.2f} s, p99 {p99(seconds):.2f} s, of {len(seconds)}", "about 1 s")


def _start_relist(headroom: Headroom, make_due: Callable[[], object]) -> None:
    runs = "SELECT fence FROM capacity_lease WHERE job = 'resync'"
    make_due()
    before = query(headroom, runs)
    wait_until(lambda: query(headroom, runs) > before, "the relist to begin", 60)


def _memory(headroom: Headroom) -> None:
    peaks: dict[str, float] = {}
    for pid in headroom.descendants():
        name = Path(f"/proc/{pid}/cmdline").read_text().rstrip("\0").rpartition("\0")[2]
        peaks[name] = max(peaks.get(name, 0), peak_megabytes(pid))
    for name, peak in sorted(peaks.items()):
        report(f"Peak memory of {name}", f"{peak:.0f} MB", "at most 600 MB")
