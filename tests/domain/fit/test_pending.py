"""Which pending pods take room ahead of buffers."""

import pytest

from capacity.domain import names
from tests.support.manifests import buffer, node, pod, pod_template
from tests.support.planning_ahead import PAUSE
from tests.support.snapshots import object_of, results_of
from tests.support.storage import disk, uses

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
