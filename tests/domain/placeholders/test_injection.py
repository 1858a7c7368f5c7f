import pytest

from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import KindState
from capacity.domain.placeholders.caps import NAMESPACE_CAP, InjectionPolicy, parse_cap
from capacity.domain.placeholders.shape import PRIORITY_CLASS_MANIFEST
from tests.support.manifests import buffer, node, pod_template
from tests.support.snapshots import NOW, snapshot_of


def plan(*objects, hidden=(), **policy):
    snapshot = snapshot_of(*objects)
    snapshot.kind_states = {kind.name: KindState.FORBIDDEN for kind in hidden}
    return assess_buffers(snapshot, NOW, inject=InjectionPolicy(**policy)).injection


def spare(replicas=3, **shape):
    return pod_template(**shape), buffer(template="shape", replicas=replicas)


def counts(injection):
    return len(injection.create), len(injection.delete)


@pytest.fixture
def pods():
    return [shape.manifest(name) for shape, name in plan(*spare()).create]


@pytest.mark.parametrize(
    ("objects", "created", "deleted"),
    [
        (spare(), 0, 0),
        (spare(5), 2, 0),
        (spare(0), 0, 3),
        (spare(cpu=2), 3, 3),
        ([buffer(template="absent", replicas=3)], 0, 3),
        ([pod_template(), buffer(template="shape", replicas=3, provisioningStrategy="other")], 0, 3),
        ([], 0, 3),
    ],
    ids=["steady", "grown", "empty", "reshaped", "not-ready", "foreign", "deleted"],
)
def test_placeholders_follow_their_buffer(pods, objects, created, deleted):
    assert counts(plan(*objects, *pods)) == (created, deleted)


def test_shrinking_keeps_the_one_that_holds_room(pods):
    pods[2]["spec"] = pods[2]["spec"] | {"nodeName": "n"}

    assert {each.name for each in plan(*spare(1), *pods).delete} == {p["metadata"]["name"] for p in pods[:2]}


def test_a_failed_placeholder_is_replaced_under_a_free_name(pods):
    pods[0]["status"] = {"phase": "Failed"}
    injection = plan(*spare(), *pods)

    assert counts(injection) == (1, 1)
    assert injection.create[0][1].endswith("-4")


def test_an_unreadable_buffer_keeps_its_placeholders_and_they_count_against_the_caps(pods):
    unreadable = buffer(deployment="app", replicas=3)
    later = buffer("spare-too", template="shape", replicas=3)
    options = {"hidden": kinds.WORKLOADS, "namespace_cap": parse_cap(NAMESPACE_CAP, "pods=4")}

    assert counts(plan(unreadable, later, pod_template(), *pods, **options)) == (1, 0)
    assert counts(plan(unreadable, *pods, namespaces=("other",), **options)) == (0, 3)


@pytest.mark.parametrize(
    "change", [{"value": 0}, {"value": -11}, {"preemptionPolicy": "PreemptLowerPriority"}]
)
def test_an_unsafe_priority_class_stops_injection(change):
    injection = plan(*spare(), PRIORITY_CLASS_MANIFEST | change)

    assert (injection.create, [each.code for each in injection.findings]) == (
        [],
        ["placeholder-priority-unsafe"],
    )


@pytest.mark.parametrize(
    ("objects", "policy", "code", "created"),
    [
        (spare(), {"namespaces": ("other",)}, "placeholders-not-allowed", 0),
        (spare(2**31 - 1), {}, "placeholders-capped", 100),
        (spare(schedulerName="other"), {}, "placeholders-differ", 3),
    ],
)
def test_it_says_where_placeholders_fall_short(objects, policy, code, created):
    injection = plan(*objects, **policy)

    assert ([each.code for each in injection.findings], len(injection.create)) == ([code], created)


def test_a_placeholder_on_a_cordoned_node_is_replaced(pods):
    pods[0]["spec"] = pods[0]["spec"] | {"nodeName": "n"}

    assert counts(plan(*spare(), *pods, node("n"))) == (0, 0)
    assert counts(plan(*spare(), *pods, node("n") | {"spec": {"unschedulable": True}})) == (1, 1)
