"""Which pending pods take room ahead of buffers."""

import pytest

from capacity.domain import names
from capacity.domain.fit.room import Room
from tests.support.manifests import buffer, node, pod, pod_template
from tests.support.planning_ahead import PAUSE
from tests.support.snapshots import object_of, results_of
from tests.support.storage import disk, uses
from tests.support.what_if import affinity

SPARE = buffer(template="shape", replicas=4)


def fitting(*objects):
    return results_of(node("n", zone="a"), pod_template(), SPARE, *objects)["spare"].ready_replicas


def refused(message, **spec):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return pod(cpu=3, status={"conditions": [condition]}, **spec)


@pytest.mark.parametrize(
    ("objects", "left"),
    [
        ([refused("1 Insufficient cpu")], 1),
        ([refused("1 node(s) had volume node affinity conflict", volumes=[uses("d")])], 4),
        ([refused('persistentvolumeclaim "d" not found', volumes=[uses("d")])], 4),
        ([refused("1 cannot allocate all claims", resourceClaims=[{"name": "gpu"}])], 4),
        ([refused("1 node(s) did not have enough free storage", volumes=[uses("d")]), *disk("d")], 4),
        ([pod(cpu=3, volumes=[uses("d")]), *disk("d", zone="gone")], 4),
        (
            [
                refused("1 Insufficient cpu, 2 volume node affinity", volumes=[uses("d")]),
                *disk("d", zone="a"),
            ],
            1,
        ),
        ([pod(cpu=3, schedulerName="fargate-scheduler")], 4),
    ],
)
def test_only_a_pod_that_can_land_takes_room(objects, left):
    assert fitting(*objects) == left


@pytest.mark.parametrize(
    "holder",
    [
        pod(
            "held",
            names.PLACEHOLDER_NAMESPACE,
            labels={names.BUFFER_UID_LABEL: object_of(SPARE).uid},
            nodeName="n",
            cpu=4,
        ),
        pod(
            "held",
            nodeName="n",
            priority=-1,
            containers=[{"name": "c", "image": PAUSE, "resources": {"requests": {"cpu": "4"}}}],
        ),
    ],
    ids=["placeholder", "pause pod"],
)
@pytest.mark.parametrize(
    ("spec", "left"), [({}, 1), ({"preemptionPolicy": "Never"}, 4), ({"priority": -20}, 4)]
)
def test_held_room_goes_only_to_a_pod_that_preempts(holder, spec, left):
    assert fitting(holder, pod(cpu=3, **spec)) == left


def test_pods_of_one_shape_are_placed_together_whatever_their_labels_and_ages(monkeypatch):
    placed, place = [], Room.place
    monkeypatch.setattr(
        Room, "place", lambda *given, **more: placed.append(given[2]) or place(*given, **more)
    )
    pods = [
        pod(f"p{each:03}", cpu=f"{10 + each % 2 * 10}m", labels={"app": str(each)}) for each in range(100)
    ]
    assert fitting(*pods) == 2
    assert placed == [50, 50, 4]


@pytest.mark.parametrize("app", ["first", "second"])
def test_each_of_them_keeps_its_own_labels_for_the_rules_of_others(app):
    pods = [pod(name, cpu=3, labels={"app": name}) for name in ("first", "second")]
    shy = pod_template(**affinity(app))
    result = results_of(node("m"), node("n"), shy, SPARE, *pods)["spare"]
    assert result.placement.nodes == {"n" if app == "first" else "m": 1}


def test_one_that_a_running_pod_repels_is_not_placed_with_its_like():
    pods = [pod(name, labels={"app": name}) for name in ("first", "second")]
    assert fitting(pod("guard", nodeName="n", **affinity("second")), *pods) == 2
