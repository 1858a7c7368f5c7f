"""Which tests share a pytest worker, and which start first."""

import gc
import os
from contextlib import suppress
from pathlib import Path

import pytest
from xdist.scheduler import LoadScopeScheduling

# Their tests mostly wait on real processes, so they go first, and the others use the idle cores.
LONGEST_FIRST = (
    "tests/e2e/boosting",
    "tests/e2e/injecting",
    "tests/e2e/reconciling",
    "tests/e2e/reading",
    "tests/install/test_demo.py",
    "tests/faults",
    "tests/install",
    "tests/differential",
    "tests/dashboard/test_accessibility.py",
    "tests/mirror/test_watcher.py",
)


# A fifth worker runs only tests that wait for nothing, in the moments when the other four all wait.
FILLER, WITHOUT_WAITS = "gw4", ("tests/domain/", "tests/plan/")


def unit_of(test_id):
    """What one worker runs from end to end: a file, or a folder of tests/e2e, which shares a Headroom."""
    path = test_id.partition("::")[0]
    folder = path.rpartition("/")[0]
    return folder if folder.startswith("tests/e2e/") else path


class ByUnit(LoadScopeScheduling):
    def _split_scope(self, nodeid):
        return unit_of(nodeid)

    def _assign_work_unit(self, node):
        if node.gateway.id == FILLER:
            unit = next((each for each in self.workqueue if each.startswith(WITHOUT_WAITS)), None)
            if unit is None:
                node.shutdown()
                return
            self.workqueue.move_to_end(unit, last=False)
        super()._assign_work_unit(node)


def pytest_configure(config):
    # Linux shares the cores out by session, and each program that tests start has its own. All workers
    # together would get no more than one of those, and would keep every Headroom running for longer.
    if hasattr(config, "workerinput"):
        os.setsid()


def pytest_xdist_make_scheduler(config, log):
    return ByUnit(config, log)


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    """Collecting makes many objects that last, which Python would otherwise scan over and over."""
    gc.set_threshold(20_000, 20, 20)
    try:
        return (yield)
    finally:
        gc.freeze()
        if os.environ.get("PYTEST_XDIST_WORKER") == FILLER:
            os.nice(10)
            with suppress(OSError):  # Where Linux shares by session, this is the figure that counts.
                Path("/proc/self/autogroup").write_text("10")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    waiting = {
        unit_of(item.nodeid)
        for item in items
        if item.get_closest_marker("sandbox") or {"sandbox", "browser"} & {*item.fixturenames}
    }

    def rank(item):
        places = (place for place, start in enumerate(LONGEST_FIRST) if item.nodeid.startswith(start))
        return next(places, len(LONGEST_FIRST)), unit_of(item.nodeid) not in waiting

    items.sort(key=rank)
