"""Searches for nodes, and other work that runs beside the decisions."""

import time

import pytest

from capacity.buffers.controller import reconcile
from capacity.domain.pools.scale_up import ScaleUp
from capacity.engine import children, jobs
from capacity.engine.children import Child
from capacity.models import Buffer
from tests.support.manifests import buffer, pod_template
from tests.support.pools import node_pool, pool_node
from tests.support.waiting import eventually


def test_a_child_cannot_take_more_than_its_memory():
    assert Child(lambda: len(bytearray(children.MOST_BYTES // 4)), 30).value(int) == children.MOST_BYTES // 4
    assert Child(lambda: len(bytearray(2 * children.MOST_BYTES)), 30).result() == b""


@pytest.mark.parametrize(("limit", "answer"), [("1000", None), ("2000", 1), ("max", 1)])
def test_a_child_is_ended_before_its_container_is_full(tmp_path, monkeypatch, limit, answer):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    (tmp_path / "memory.stat").write_text("anon 950\nfile 9000\n")
    monkeypatch.setattr(children, "CGROUP", tmp_path)

    assert Child(lambda: time.sleep(0.1 if answer else 60) or 1, 120).value(int) == answer


@pytest.mark.skipif(not children.AUTOGROUP.exists(), reason="this kernel does not schedule by session")
def test_long_work_that_nobody_awaits_yields_to_other_sessions(monkeypatch):
    def spin():
        while time.process_time() < 0.1 and children.AUTOGROUP.read_text() == own:
            pass
        return children.AUTOGROUP.read_text()

    own = children.AUTOGROUP.read_text()
    monkeypatch.setattr(children, "_BRIEF_CPU_SECONDS", 0.001)
    assert Child(spin, 120).value(str).endswith("nice 19\n")
    assert Child(spin, 30).value(str) == children.AUTOGROUP.read_text() == own


def test_a_search_for_nodes_holds_up_no_buffer(run, sync, requested, monkeypatch, tmp_path):
    def outlook():
        reconcile(run)
        return Buffer.objects.get(name="big").outlook

    may_end, serve = tmp_path / "may-end", ScaleUp.serve
    monkeypatch.setattr(ScaleUp, "serve", lambda *given: eventually(may_end.exists) and serve(*given))
    sync(
        node_pool(types=["m.4"]), pool_node("n"), pod_template(), buffer("big", template="shape", replicas=12)
    )
    assert outlook()["reason"] == "it is being worked out"

    sync(buffer("other", template="shape", replicas=3))
    reconcile(run)
    assert Buffer.objects.get(name="other").replicas == 3

    may_end.touch()
    eventually(lambda: outlook()["nodes"] == 2)
    assert jobs.RECONCILE in requested
    sync(buffer("big", template="shape", replicas=20))
    assert outlook()["verdict"] == "unknown"
    eventually(lambda: outlook()["nodes"] == 4)
