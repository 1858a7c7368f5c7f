from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.browser import sign_in
from tests.support.headroom import Headroom, live_processes
from tests.support.sandbox import kubectl
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox

OUTCOMES = {
    ("Deployment/uploader", "full"),
    ("Deployment/transcoder", "partial"),
    ("Deployment/packager", "limit_only"),
    ("Deployment/indexer", "skipped"),
}


def test_the_demo_shows_healthy_short_and_broken_buffers_and_every_boost_and_stops_cleanly(page, tmp_path):
    with Headroom(tmp_path) as demo:
        demo.wait_for_buffer("shop", "checkout-spare", state="healthy", ready_replicas=3)
        demo.wait_for_buffer("ml", "inference-gpus", state="short", replicas=4, ready_replicas=2)
        demo.wait_for_buffer("ml", "notebook-warm-pool", state="not_ready", replicas=None)
        demo.wait_for_buffer("payments", "ledger-failover", state="limited", replicas=2)
        demo.wait_for_buffer("ml", "gpu-for-training", state="healthy", ready_replicas=1, placeholders=1)
        bound = demo.wait_for_buffer(
            "orders", "orders-db-replicas", state="short", ready_replicas=1, unverified=[]
        )
        assert "didn't find available persistent volumes" in bound["shortfall_message"]

        def what_if(rows, name, **question):
            answer = demo.request("POST", "what-if/", json=question).json()
            return next((row for row in answer[rows] if row["name"] == name), {})

        lost_zone = {"without_nodes": "topology.kubernetes.io/zone=zone-a"}
        eventually(lambda: what_if("workloads", "orders-db", **lost_zone).get("short") == 1)
        tripled = what_if("buffers", "ledger-failover", scale=["payments/deploy/ledger=9"])
        assert (tripled["before"], tripled["after"]) == (2, 0)
        assert {row["name"] for row in demo.results("hpas/")} >= {"storefront", "checkout", "query"}
        assert "ledger" in [row["name"] for row in demo.results("vpas/")]

        def outcomes():
            # The first pods start before the webhook, so their policies have no say.
            decided = [row for row in demo.results("boosts/") if "webhook" not in row["reason"]]
            return {(row["workload"], row["outcome"]) for row in decided}

        eventually(lambda: outcomes() >= OUTCOMES, timeout=150)

        cluster = SimpleNamespace(kubeconfig=Path(demo.printed(r"Kubeconfig: (.+)")[1]), directory=tmp_path)
        size = ["get", "cb", "inference-gpus", "-n", "ml", "-o", "jsonpath={.status.replicas}"]
        eventually(lambda: kubectl(cluster, *size) == "4")

        assert demo.printed(r"Dashboard: (\S+)")[1].rstrip("/") == demo.url
        assert demo.login[0] == "demo"
        sign_in(page, demo.url, *demo.login)
        page.get_by_text("inference-gpus").first.wait_for()
        page.get_by_role("link", name="Boosts", exact=True).click()
        page.get_by_text("Startup times are simulated").wait_for()
        page.locator("#chart-boosts .bars .point").first.wait_for(state="attached")
        page.goto("about:blank")  # It would go on polling a server that has stopped.

        children = demo.descendants()
        assert demo.stop() == 0
    eventually(lambda: not children & live_processes().keys(), timeout=5)
    assert "Traceback" not in demo.output
