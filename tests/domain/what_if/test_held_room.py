"""What a change does to buffers, and to the room that pause pods hold."""

import pytest

from tests.support.manifests import buffer, node, pod
from tests.support.planning_ahead import PAUSE
from tests.support.what_if import ZONE, ask, running

NODES = [node("a", zone="a"), node("b", zone="b")]
RESOURCES = {"requests": {"cpu": "4"}}
HOLDS_A = pod(
    "pause", nodeName="a", priority=-1, containers=[{"name": "c", "image": PAUSE, "resources": RESOURCES}]
)


def prefers(zone):
    term = {
        "weight": 1,
        "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]},
    }
    return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}


@pytest.mark.parametrize(("replicas", "in_a", "in_b"), [(3, 0, 3), (6, 2, 4)])
def test_free_room_is_filled_before_held_room(replicas, in_a, in_b):
    report = ask([*NODES, HOLDS_A, *running("web")], f"shop/deploy/web={replicas}")
    a, b = (zone["cpu"] for zone in report["zones"])

    assert (a["before"]["free"], a["before"]["buffer"], b["before"]["free"]) == (0, 4000, 4000)
    assert (a["after"]["placed"], b["after"]["placed"]) == (in_a * 1000, in_b * 1000)
    assert report["placed_in_held_room"] == in_a
    assert any("would preempt" in line for line in report["advice"]) == bool(in_a)


@pytest.mark.parametrize(("zone", "is_defeated"), [("a", True), ("b", False), ("elsewhere", False)])
def test_a_preference_for_held_room_is_defeated(zone, is_defeated):
    report = ask([*NODES, HOLDS_A, *running("web", **prefers(zone))], "shop/deploy/web=3")

    assert ("preference is defeated" in str(report["notes"])) == is_defeated


def figures(report):
    (row,) = report["buffers"]
    return row["replicas"], row["replicas_after"], row["before"], row["after"], row["drained"]


def test_new_pods_take_the_quota_that_a_buffer_had():
    status = {"hard": {"requests.cpu": "4"}, "used": {"requests.cpu": "2"}}
    quota = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "q", "namespace": "shop"},
        "status": status,
    }
    objects = [
        *NODES,
        quota,
        *running("web", "a", "b"),
        buffer("spare", "shop", deployment="web", replicas=3),
    ]

    assert figures(ask(objects, "shop/deploy/web=6")) == (2, 0, 2, 0, 2)
    assert figures(ask(objects, "shop/deploy/web=1")) == (2, 3, 2, 3, 0)


@pytest.mark.parametrize(
    ("replicas", "expected"), [(1, (2, 1, 2, 1, 0)), (6, (2, 6, 2, 2, 0)), (7, (2, 7, 2, 1, 1))]
)
def test_a_percentage_follows_the_new_size(replicas, expected):
    objects = [*NODES, *running("web", "a", "b"), buffer("spare", "shop", deployment="web", percentage=100)]

    assert figures(ask(objects, f"shop/deploy/web={replicas}")) == expected
