import pytest

from tests.support.hpas import FLEET, NOW, app, fleet, job_pod, with_metadata
from tests.support.manifests import deployment, hpa
from tests.support.shared import case_params

AT = ("--now", NOW.isoformat())


def scaled_object(*triggers, **spec):
    spec |= {"scaleTargetRef": {"name": "app"}, "triggers": list(triggers)}
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": "app"},
        "spec": spec,
    }


def v1_hpa(**spec):
    manifest = hpa(**spec) | {"apiVersion": "autoscaling/v1"}
    del manifest["spec"]["metrics"]
    return manifest


@pytest.mark.parametrize("case", case_params("hpas"))
def test_proposals_are_the_controllers(plan, case):
    (row,) = plan(case["objects"], "--now", case["now"]).json["hpas"]

    assert {"foreign_pods": [each["name"] for each in row["foreign_pods"]], **row["proposals"]} == case[
        "expect"
    ]


def test_the_table_shows_both_proposals_and_the_check_fails(plan, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    run = plan([*app(), *job_pod(), hpa()], *AT, "--check", output="table")

    assert run.code == 1
    assert run.out.splitlines()[0] == "1 HPA: 1 with foreign pods."
    assert "default/app 2 10 2 report-0" in " ".join(run.out.split())


def test_the_table_tells_a_failed_metric_from_one_that_was_not_read(plan):
    failed = plan([*app(), *job_pod(cpu=None), hpa()], *AT, output="table")
    unread = plan([deployment(), hpa()], "--check", output="table")

    assert "default/app 2 fails 2" in " ".join(failed.out.split())
    assert "default/app 1 ? ? - Not evaluated: the input has no PodMetrics" in " ".join(unread.out.split())
    assert unread.code == 0


@pytest.mark.parametrize(("spec", "replicas"), [({"targetCPUUtilizationPercentage": 25}, 8), ({}, 3)])
def test_a_v1_hpa_scales_on_cpu(plan, spec, replicas):
    (row,) = plan([*app(2, "1"), v1_hpa(**spec)], *AT).json["hpas"]

    assert row["proposals"]["label_selector"] == replicas


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (hpa(minReplicas=11), "maxReplicas must be at least 11"),
        (hpa(maxReplicas=None), "maxReplicas must be at least 1"),
        (hpa() | {"apiVersion": "autoscaling/v2beta1"}, "apiVersion must be autoscaling/v2"),
        (with_metadata(v1_hpa(), annotations={"autoscaling.alpha.kubernetes.io/metrics": "[]"}), "hpa.v2"),
        (scaled_object({"type": "cpu", "metadata": {"value": "half"}}), "averageUtilization"),
        (scaled_object(maxReplicaCount="many"), "maxReplicaCount"),
    ],
)
def test_an_hpa_that_cannot_be_read_rightly_is_bad_input(plan, manifest, cause):
    run = plan([manifest])

    assert run.code == 2
    assert cause in run.err


def test_a_scaled_object_counts_as_kedas_hpa(plan):
    cpu = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "25"}}
    run = plan([*app(), hpa(), scaled_object(cpu, {"type": "kafka", "metadata": {"topic": "a"}})], *AT)

    row = run.json["hpas"][1]
    assert (row["name"], row["min_replicas"], row["max_replicas"]) == ("keda-hpa-app", 1, 100)
    assert row["proposals"]["label_selector"] == 4
    assert [bool(each["not_evaluated"]) for each in row["metrics"]] == [False, True]
    assert "keda-hpa-app" in run.findings["hpas-overlap"]["message"]
    assert "KEDA" in run.findings["hpas-overlap"]["fix"]


@pytest.mark.parametrize("name", ["keda-hpa-app", "chosen"])
@pytest.mark.parametrize("order", [1, -1])
def test_kedas_own_hpa_wins_over_its_scaled_object(plan, name, order):
    advanced = {"horizontalPodAutoscalerConfig": {"name": name}} if name == "chosen" else {}
    both = [with_metadata(hpa(maxReplicas=7), name=name), scaled_object(advanced=advanced)]

    run = plan([deployment(), *both[::order]])

    assert [(row["name"], row["max_replicas"]) for row in run.json["hpas"]] == [(name, 7)]
    assert not run.findings


@pytest.mark.parametrize(
    ("kind", "selector"),
    [
        ("Deployment", {"matchExpressions": [{"key": "app", "operator": "Near"}]}),
        ("Deployment", {"matchLabels": {"app": 1}}),
        ("ReplicationController", {"matchLabels": {"app": "bad"}}),
        ("ReplicationController", {"app": 1}),
        ("Fleet", "app in ("),
    ],
)
def test_a_bad_selector_stops_no_other_hpa(plan, kind, selector):
    bad = deployment("bad") | ({"apiVersion": "v1", "kind": kind} if kind != "Deployment" else {})
    bad["spec"]["selector"] = selector
    if kind == FLEET["kind"]:
        bad = with_metadata(fleet(selector=selector), name="bad")
    target = {"apiVersion": bad["apiVersion"], "kind": kind, "name": "bad"}

    run = plan([*app(), hpa(), bad, hpa("bad", scaleTargetRef=target), deployment("idle"), hpa("idle")], *AT)

    assert [row["proposals"]["owner_reference"] for row in run.json["hpas"]] == [2, None, None]
    assert list(run.findings) == ["hpa-bad-selector"]
