import pytest

from capacity.domain import names
from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.buffers.result import BufferState, ZoneFit
from capacity.domain.fit.distribution import MOST_STEPS
from capacity.domain.fit.shortfall import Rejection, ShortfallKind
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import Malformed, Metadata
from sandbox.builders import HOSTNAME, ZONE
from tests.support.manifests import buffer, node, pod, pod_template
from tests.support.snapshots import NOW, evaluate, object_of, results_of, snapshot_of

WEB = {"app": "web"}


def apart(key, **term):
    terms = [{"topologyKey": key, "labelSelector": {"matchLabels": WEB}, **term}]
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    return {"labels": WEB, "affinity": affinity}


def spread(*keys):
    rule = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": WEB}}
    return {"labels": WEB, "topologySpreadConstraints": [rule | {"topologyKey": key} for key in keys]}


def fit(*objects, replicas=10, **shape):
    return results_of(*objects, pod_template(**shape), buffer(template="shape", replicas=replicas))["spare"]


def two_buffers(replicas):
    return [buffer(name, template="shape", replicas=replicas) for name in "ab"]


def test_buffers_share_the_room():
    results = results_of(node("n"), pod_template(), *two_buffers(3))

    assert [(each.ready_replicas, each.state) for each in results.values()] == [(3, "healthy"), (1, "short")]


def test_virtual_pods_repel_those_of_other_buffers():
    results = results_of(*map(node, "xyz"), pod_template(**apart(HOSTNAME)), *two_buffers(2))

    assert [each.ready_replicas for each in results.values()] == [2, 1]


def test_placeholders_hold_their_room_against_an_older_buffer():
    first, second = two_buffers(3)
    labels = {names.BUFFER_UID_LABEL: object_of(second).uid}
    held = [pod(name, names.PLACEHOLDER_NAMESPACE, labels=labels, nodeName="n") for name in "xyz"]

    results = results_of(node("n"), pod_template(), first, second, *held)

    assert (results["a"].ready_replicas, results["b"].ready_replicas) == (1, 3)


@pytest.mark.parametrize(
    ("other", "left"),
    [
        (pod(cpu="3"), 1),
        (pod(cpu="5"), 4),
        (pod(cpu="3", schedulingGates=[{"name": "wait"}]), 4),
        (pod(cpu="3", nodeName="n", status={"phase": "Succeeded"}), 4),
        (pod(cpu="3", nodeName="gone"), 4),
        (pod(cpu="9", nodeName="n"), 0),
    ],
    ids=["pending", "too large", "gated", "finished", "on no node", "overcommitted"],
)
def test_real_pods_get_room_first(other, left):
    assert fit(node("n"), other).ready_replicas == left


def test_pending_pods_go_by_priority():
    assert fit(node("n"), pod("a", cpu="2"), pod("b", cpu="3", priority=1)).ready_replicas == 1


def test_a_preempting_pod_keeps_the_node_that_it_waits_for():
    leaving = pod("leaving", cpu="2", nodeName="n")
    waiting = pod("waiting", cpu="4", status={"nominatedNodeName": "n"})

    assert fit(node("n"), leaving, waiting).ready_replicas == 0


def test_a_shrinking_pod_keeps_its_room_until_it_has_shrunk():
    status = {"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "3"}}}]}

    assert fit(node("n"), pod(cpu="1", nodeName="n", status=status)).ready_replicas == 1


def test_a_relabelled_pod_repels_by_the_labels_that_it_was_created_with():
    merged = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}
    rules = apart(HOSTNAME, labelSelector=merged, matchLabelKeys=["app"]) | {"labels": {"app": "debug"}}

    assert fit(node("n"), pod(nodeName="n", **rules), labels=WEB).ready_replicas == 0


def test_one_a_host_is_short_by_anti_affinity():
    result = fit(*(node(f"n{each}") for each in range(11)), replicas=14, **apart(HOSTNAME))

    assert (result.ready_replicas, result.shortfall.kind) == (11, ShortfallKind.CONSTRAINTS)
    assert result.shortfall.rejections == (
        Rejection("node(s) didn't match pod anti-affinity rules", "anti_affinity", 11),
    )


@pytest.mark.parametrize(("replicas", "kind"), [(3, ShortfallKind.FRAGMENTATION), (4, ShortfallKind.NO_ROOM)])
def test_fragmentation_is_told_from_a_lack_of_room(replicas, kind):
    result = fit(node("x", cpu=5), node("y", cpu=5), replicas=replicas, cpu="3")

    assert (result.ready_replicas, result.shortfall.kind) == (2, kind)


def test_fit_is_shown_by_zone():
    nodes = node("x", zone="a"), node("y", zone="b", ready=False), node("z", cpu=1)
    snapshot = snapshot_of(*nodes, pod_template(), buffer(template="shape", replicas=10))

    (zones,) = assess_buffers(snapshot, NOW).zones.values()

    assert zones == [ZoneFit("", 1, 1), ZoneFit("a", 1, 4), ZoneFit("b", 0, 0)]


@pytest.mark.parametrize(
    ("shape", "count"), [({}, 3 * 10**8), (spread(ZONE), 2 * 10**8), (apart(ZONE), 10**8 + 2)]
)
def test_the_largest_buffer_is_placed_without_counting_its_pods(shape, count):
    nodes = [node(name, zone=zone, pods=10**8) for name, zone in (("x", "a"), ("y", "b"), ("z", ""))]
    tainted = node("w", zone="a", ready=False)

    assert fit(*nodes, tainted, replicas=2**31 - 1, cpu=None, **shape).ready_replicas == count


def test_a_fit_that_stops_at_its_bound_is_unverified_and_not_short():
    nodes = [node(name, zone=name, pods=MOST_STEPS) for name in "ab"]

    result = fit(*nodes, replicas=MOST_STEPS + 1, cpu=None, **spread(ZONE, HOSTNAME))

    assert (result.ready_replicas, result.state) == (MOST_STEPS, BufferState.UNVERIFIED)


@pytest.mark.parametrize(
    ("kind", "namespace", "unverified"),
    [
        (kinds.POD, "elsewhere", ["malformed pods"]),
        (kinds.QUOTA, "default", ["malformed resourcequotas"]),
        (kinds.QUOTA, "elsewhere", []),
    ],
)
def test_a_malformed_object_that_could_take_the_room_leaves_the_fit_unverified(kind, namespace, unverified):
    snapshot = snapshot_of(node("n"), pod_template(), buffer(template="shape", replicas=1))
    snapshot.put(kind, Malformed(Metadata(name="odd", namespace=namespace, uid="odd")))

    result = evaluate(snapshot)["spare"]

    assert (result.ready_replicas, result.unverified) == (1, unverified)
