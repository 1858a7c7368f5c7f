from datetime import timedelta

import pytest

from capacity.domain.history.arrivals import Arrival, Basis, new_arrivals, once_gated, usual_arrival
from sandbox import builders
from tests.support import manifests
from tests.support.snapshots import NOW, snapshot_of


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


def created(manifest, seconds_ago):
    manifest["metadata"]["creationTimestamp"] = ago(seconds_ago).isoformat()
    return manifest


def pod(seconds_ago, node="new"):
    return created(manifests.pod(f"pod-{seconds_ago}", nodeName=node), seconds_ago)


def arrivals(*objects, recorded=(), gated=(), watched=7200, later=0):
    known = {each.uid: each for each in recorded}
    return [*new_arrivals(snapshot_of(*objects), known, gated, ago(watched), ago(-later))]


NODE = created(builders.node("new"), 30)


def test_the_wait_begins_with_the_oldest_pod_that_landed_on_the_node():
    [found] = arrivals(NODE, pod(95), pod(70), pod(300, node="other"), pod(400, node=""), pod(4000))
    assert found[1:] == ("new", NOW, 95, Basis.PODS, "")


def test_the_time_behind_a_scheduling_gate_is_not_the_nodes():
    held = pod(95, node="")
    held["spec"]["schedulingGates"] = [{"name": "example.com/queue"}]
    gated = once_gated(snapshot_of(NODE, pod(95)), once_gated(snapshot_of(held), set()))
    assert [each.seconds for each in arrivals(NODE, pod(95), pod(40), gated=gated)] == [40]
    assert once_gated(snapshot_of(NODE), gated) == set()


def test_without_a_waiting_pod_it_begins_with_the_node():
    [found] = arrivals(NODE, pod(29))
    assert (found.seconds, found.basis) == (30, Basis.NODES)


def test_a_pod_that_lands_soon_afterwards_corrects_the_start_and_not_the_end():
    first = arrivals(NODE)
    assert arrivals(NODE, recorded=first, later=10) == []
    [corrected] = arrivals(NODE, pod(95), recorded=first, later=10)
    assert corrected[2:] == (NOW, 95, Basis.PODS, "")
    assert arrivals(NODE, recorded=[corrected], later=20) == []
    assert arrivals(NODE, pod(95), recorded=first, later=61) == []


@pytest.mark.parametrize(
    ("node", "watched"),
    [
        (NODE, 29),
        (created(builders.node("new", ready=False), 30), 600),
        (created(builders.node("new"), 3700), 7200),
    ],
    ids=["created in a gap", "not ready", "old"],
)
def test_an_arrival_that_was_not_seen_is_not_recorded(node, watched):
    assert arrivals(node, pod(95), watched=watched) == []


def test_the_usual_time_is_the_median_of_whole_waits_and_never_a_default():
    whole = [Arrival("", "", NOW, seconds, Basis.PODS) for seconds in (80, 3000, 95)]
    partial = [Arrival("", "", NOW, 20, Basis.NODES)] * 5
    assert usual_arrival(whole + partial) == (95, Basis.PODS, 3)
    assert usual_arrival(partial) == (20, Basis.NODES, 5)
    assert usual_arrival([]) is None
