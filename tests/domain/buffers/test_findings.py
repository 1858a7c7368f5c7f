import pytest

from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import KindState
from capacity.domain.objects.meta import Malformed, Metadata
from tests.support.manifests import buffer, deployment, namespace, node, pod_template
from tests.support.snapshots import NOW, snapshot_of

NODE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
ROOMY = node("roomy", cpu=64)


def spare(*others, **shape):
    return *others, pod_template(**shape), buffer(template="shape", replicas=10)


def quota(key, hard, used):
    status = {"hard": {key: hard}, "used": {key: used}}
    manifest = {"apiVersion": "v1", "kind": "ResourceQuota", "spec": {"hard": status["hard"]}}
    return manifest | {"metadata": {"name": "budget", "namespace": "default"}, "status": status}


def sized_by_rival(replicas):
    manifest = buffer(deployment="app", replicas=3, percentage=50) | {"status": {"replicas": replicas}}
    manifest["metadata"]["managedFields"] = [
        {"manager": "rival", "fieldsV1": {"f:status": {"f:replicas": {}}}}
    ]
    return ROOMY, deployment(replicas=9), manifest


@pytest.mark.parametrize("objects", [spare(ROOMY), sized_by_rival(5)])
def test_a_healthy_buffer_has_no_finding(objects):
    assert assess_buffers(snapshot_of(*objects), NOW).findings == []


@pytest.mark.parametrize(
    ("objects", "code", "severity", "text"),
    [
        ([buffer(template="absent", replicas=1)], "buffer-not-ready", "critical", "absent is not found"),
        ([buffer(provisioningStrategy="cold")], "buffer-foreign-strategy", "info", "strategy cold"),
        (spare(node("small")), "buffer-short", "warning", "4 of 10 spare pods fit"),
        (spare(node("small"), cpu=5), "buffer-short", "critical", "No node is big enough"),
        (spare(ROOMY, schedulerName="other"), "buffer-unverified", "info", "scheduler other"),
        (spare(ROOMY, quota("cpu", "4", "1")), "buffer-limited-by-quota", "warning", "from 10 to 3"),
        (spare(ROOMY, quota("pods", "4", "1")), "quota-blocks-pods", "warning", "only 3 real pods"),
        (spare(ROOMY, preemptionPolicy="Never"), "cannot-preempt-placeholders", "warning", "Never"),
        (spare(ROOMY, priority=-10), "cannot-preempt-placeholders", "warning", "priority -10"),
        (sized_by_rival(3), "controller-disagrees", "warning", "up to 1.36"),
        (
            [*spare(ROOMY)[:-1], spare()[-1] | {"status": {"replicas": 3}}],
            "controller-disagrees",
            "warning",
            "3 replicas in its status",
        ),
    ],
)
def test_a_finding_has_a_code_a_severity_its_buffer_and_a_fix(objects, code, severity, text):
    (finding,) = assess_buffers(snapshot_of(*objects), NOW).findings

    assert (finding.code, finding.severity, str(finding.objects[0])) == (
        code,
        severity,
        "CapacityBuffer/spare",
    )
    assert text in finding.message
    assert finding.fix


def test_another_disagreement_is_not_blamed_on_an_old_autoscaler():
    (finding,) = assess_buffers(snapshot_of(*sized_by_rival(8)), NOW).findings

    assert finding.message == "Buffer spare has 8 replicas by rival, and Headroom computes 5"


@pytest.mark.parametrize(
    ("states", "code", "text"),
    [
        ({}, "buffer-not-ready", "not found"),
        ({kinds.CUSTOM_WORKLOAD.name: KindState.PENDING}, "buffer-unreadable", "not read yet"),
    ],
)
def test_an_absent_custom_workload_is_missing_only_where_all_were_read(states, code, text):
    target = {"apiGroup": "example.com", "kind": "Fleet", "name": "app"}
    snapshot = snapshot_of(buffer(scalableRef=target, replicas=1))
    snapshot.kind_states = states
    (finding,) = assess_buffers(snapshot, NOW).findings

    assert finding.code == code
    assert text in finding.message


def test_a_malformed_object_is_reported():
    snapshot = snapshot_of()
    snapshot.put(kinds.BUFFER, Malformed(Metadata("odd", namespace="default", uid="1"), "bad replicas"))
    (finding,) = assess_buffers(snapshot, NOW).findings

    assert (finding.code, finding.severity) == ("malformed-object", "critical")


def limit_range(**item):
    spec = {"limits": [{"type": "Container", **item}]}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "range"}, "spec": spec}


@pytest.mark.parametrize(
    ("objects", "text"),
    [
        (spare(ROOMY, limit_range(max={"cpu": "1"}), cpu=2), "at most 1 cpu"),
        (spare(ROOMY, limit_range(min={"cpu": "2"})), "at least 2 cpu"),
        (spare(ROOMY, quota("requests.memory", "9Gi", "0")), "requires requests.memory"),
        (spare(ROOMY, priorityClassName="absent"), "PriorityClass absent is not found"),
        (spare(ROOMY, limit_range(default={"cpu": "500m"})), "requests 1 cpu, above its limit of 500m"),
        (spare(ROOMY, limit_range(type="Pod", max={"cpu": "4"})), "requires a cpu limit of a pod"),
        (spare(ROOMY, limit_range(maxLimitRequestRatio={"cpu": "2"})), "requires a cpu limit of a container"),
        (
            spare(ROOMY, namespace(annotations={NODE_SELECTOR: "pool=a"}), nodeSelector={"pool": "b"}),
            "pool=b conflicts",
        ),
    ],
)
def test_a_buffer_for_pods_that_would_be_refused_is_never_healthy(objects, text):
    snapshot = snapshot_of(*objects)
    snapshot.kind_states = {kinds.PRIORITY_CLASS.name: KindState.SYNCED}

    assessment = assess_buffers(snapshot, NOW)

    (finding,) = assessment.findings
    assert (finding.code, assessment.verdicts[0].result.state) == ("pods-would-be-refused", "short")
    assert assessment.verdicts[0].result.ready_replicas == 0
    assert text in finding.message


def test_a_condition_from_before_a_rival_took_over_is_reported():
    *others, manifest = sized_by_rival(5)
    manifest["status"]["conditions"] = [{"type": "CapacityAvailable", "status": "True"}]

    findings = assess_buffers(snapshot_of(*others, manifest), NOW).findings

    assert [each.code for each in findings] == ["condition-left-behind"]


@pytest.mark.parametrize(
    ("cpu", "limits", "code"),
    [(None, {}, "buffer-requests-nothing"), (1, {"limits": {"cpu": 9, "mem": "1Gi"}}, "buffer-limit-unused")],
)
def test_a_likely_typing_error_is_pointed_out(cpu, limits, code):
    snapshot = snapshot_of(ROOMY, pod_template(cpu=cpu), buffer(template="shape", replicas=1, **limits))

    assert [each.code for each in assess_buffers(snapshot, NOW).findings] == [code]


@pytest.mark.parametrize(("limit", "is_too_small"), [("999m", True), (0.5, True), (1, False), (0, False)])
@pytest.mark.parametrize("size", [{"replicas": 3}, {}])
def test_a_limit_below_one_chunk_is_a_warning(limit, is_too_small, size):
    snapshot = snapshot_of(
        ROOMY, pod_template(cpu=1), buffer(template="shape", limits={"cpu": limit}, **size)
    )

    messages = [each.message for each in assess_buffers(snapshot, NOW).findings]

    expected = f"Buffer spare holds nothing: its cpu limit is {limit}, and one spare pod requests 1"
    assert messages == [expected] * is_too_small
