import pytest

from capacity.domain.buffers.managed_template import managed_template_manifest
from capacity.domain.buffers.result import BufferState
from capacity.domain.objects.kinds import KindState
from tests.support.manifests import buffer, deployment, node, pod, pod_template
from tests.support.snapshots import evaluate, results_of, snapshot_of


def workload(api_version, kind, **spec):
    manifest = deployment(replicas=4)
    return manifest | {"apiVersion": api_version, "kind": kind, "spec": manifest["spec"] | spec}


def owned(child, owner, day=1):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"name": owner["metadata"]["name"]}
    child["metadata"] |= {"ownerReferences": [reference], "creationTimestamp": f"2026-01-0{day}T00:00:00Z"}
    return child


def half_of(group, kind):
    return buffer(scalableRef={"apiGroup": group, "kind": kind, "name": "app"}, percentage=50)


@pytest.mark.parametrize(("limits", "replicas"), [(None, 5), ({"cpu": 4}, 4)])
def test_the_larger_of_count_and_share_is_capped_by_limits(limits, replicas):
    spare = buffer(deployment="app", replicas=3, percentage=50, limits=limits, version="v1alpha1")

    assert results_of(deployment(replicas=9), spare)["spare"].replicas == replicas


@pytest.mark.parametrize("sizes", [{"percentage": 2**31 - 1}, {"limits": {"cpu": "1E"}}])
def test_nothing_wraps(sizes):
    assert (
        results_of(deployment(replicas=999), buffer(deployment="app", **sizes))["spare"].replicas == 2**31 - 1
    )


@pytest.mark.parametrize(
    ("group", "target", "replicas"),
    [
        ("apps", workload("apps/v1", "StatefulSet"), 2),
        ("apps", workload("apps/v1", "ReplicaSet", replicas=None), 1),
        ("batch", workload("batch/v1", "Job", parallelism=10), 5),
        ("core", workload("v1", "ReplicationController"), 2),
        ("", workload("v1", "ReplicationController"), None),
        ("apps", workload("apps/v1", "DaemonSet"), None),
        ("example.com", workload("example.com/v1", "Rollout"), None),
    ],
)
def test_five_kinds_fall_back_to_their_template(group, target, replicas):
    assert results_of(target, half_of(group, target["kind"]))["spare"].replicas == replicas


@pytest.mark.parametrize(("group", "kind"), [("apps", "Deployment"), ("example.com", "Rollout")])
def test_the_shape_is_the_newest_owned_pod_and_the_base_is_the_status(group, kind):
    target = workload(f"{group}/v1", kind) | {"status": {"replicas": 6}}
    replica_set = owned(workload("apps/v1", "ReplicaSet"), target)
    pods = [
        owned(pod("old", cpu="2"), replica_set, day=1),
        owned(pod("new", cpu="3", nodeName="n"), replica_set, day=2),
        pod("stranger", cpu="4", labels={"app": "app"}),
    ]

    result = results_of(target, replica_set, *pods, half_of(group, kind))["spare"]

    assert (result.replicas, result.chunk.requests) == (3, {"cpu": 3000})
    assert result.chunk.template.spec.node_name == ""


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"template": "gone", "replicas": 1}, "PodTemplate gone is not found"),
        ({"template": "shape", "limits": {"cpu": "lots"}}, "spec.limits.cpu: 'lots' is not a quantity"),
        ({"template": "shape", "limits": {}, "replicas": 1}, "which requests cpu"),
        ({"template": "shape", "limits": {"cpu": "-1"}}, "no entry of spec.limits"),
        ({"template": "shape", "deployment": "app", "replicas": 1}, "exclude each other"),
        ({"scalableRef": {"kind": "Deployment", "name": "app"}, "replicas": 1}, "needs apiGroup: apps"),
    ],
)
def test_a_broken_buffer_says_why_and_stops_no_other(spec, reason):
    results = results_of(
        pod_template(), deployment(), buffer("a", **spec), buffer("b", template="shape", replicas=2)
    )

    assert reason in results["a"].reason
    assert (results["a"].state, results["b"].replicas) == (BufferState.NOT_READY, 2)


def test_a_reference_that_headroom_may_not_read_is_unknown():
    snapshot = snapshot_of(buffer(template="shape", replicas=1))
    snapshot.kind_states = {"PodTemplate": KindState.FORBIDDEN}

    assert evaluate(snapshot)["spare"].state == BufferState.UNKNOWN


def test_the_managed_template_must_be_the_buffers_own():
    objects = [pod_template(), buffer(template="shape", replicas=1)]
    result = results_of(*objects)["spare"]
    own = managed_template_manifest(result.buffer, result.chunk.template)

    assert results_of(*objects, own)["spare"].ready
    assert "belongs to Deployment app" in results_of(*objects, owned(own, deployment()))["spare"].reason


@pytest.mark.parametrize(
    ("shape", "named"),
    [
        ({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "disk"}}]}, "Claim disk"),
        ({"resourceClaims": [{"name": "gpu"}]}, "device claim gpu"),
        ({"schedulerName": "other"}, "scheduler other"),
        ({"runtimeClassName": "vm"}, "RuntimeClass vm"),
    ],
)
def test_what_is_not_evaluated_is_never_healthy(shape, named):
    result = results_of(node("n"), pod_template(**shape), buffer(template="shape", replicas=1))["spare"]

    assert (result.state, result.ready_replicas) == (BufferState.UNVERIFIED, 1)
    assert named in result.unverified[0]
