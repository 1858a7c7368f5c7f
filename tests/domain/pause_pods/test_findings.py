import pytest
import yaml

from capacity.domain import names
from capacity.domain.buffers.assessment import assess_buffers
from tests.support.manifests import buffer, deployment, node, pod, pod_template
from tests.support.planning_ahead import pause_deployment, pause_pod, priority_class
from tests.support.snapshots import NOW, object_of, results_of, snapshot_of

APART = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "over"}}}
RULES = {
    "nodeSelector": {"pool": "general"},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}},
    "topologySpreadConstraints": [APART | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}],
}
OVER = pause_deployment("over", replicas=3, **RULES)


def found(*manifests):
    findings = assess_buffers(snapshot_of(priority_class(), *manifests), NOW).findings
    return [each for each in findings if each.code == "pause-pods"]


def offered(finding):
    return [*yaml.safe_load_all(finding.manifest)]


def child(manifest, kind, name):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": True}
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [owner]}}


def test_the_equivalent_buffer_has_the_same_requests_rules_and_count_at_no_priority():
    (finding,) = found(OVER)
    template, equivalent = offered(finding)
    theirs = OVER["spec"]["template"]

    assert (finding.code, finding.severity, finding.workload) == ("pause-pods", "info", "Deployment/over")
    assert finding.message == "Deployment over holds spare room as 3 pause pods of 2 cpu, 1Gi memory"
    assert template["template"] == theirs | {"spec": {"containers": theirs["spec"]["containers"], **RULES}}
    assert equivalent["spec"] == {"podTemplateRef": {"name": template["metadata"]["name"]}, "replicas": 3}
    assert results_of(template, equivalent)["over-buffer"].replicas == 3


def test_a_workload_has_one_finding_with_its_replica_sets_and_pods():
    replica_set = child(pause_deployment("over-1") | {"kind": "ReplicaSet"}, "Deployment", "over")
    pods = [child(pause_pod(name, nodeName="a"), "ReplicaSet", "over-1") for name in "xy"]

    assert found(OVER, replica_set, *pods) == found(OVER, *pods) == found(OVER)


def test_pods_of_an_owner_that_is_not_known_go_by_its_name():
    (finding,) = found(*(child(pause_pod(name), "Fleet", "warm") for name in "xy"))

    assert (finding.workload, offered(finding)[1]["spec"]["replicas"]) == ("Fleet/warm", 2)


def test_pods_without_a_workload_are_grouped_with_their_like():
    pods = [pause_pod("x", nodeName="a"), pause_pod("y"), pause_pod("z", cpu="1", nodeName="a")]
    findings = {each.objects[0].name: offered(each) for each in found(*pods)}

    assert {name: each[1]["spec"]["replicas"] for name, each in findings.items()} == {"x": 2, "z": 1}
    assert findings["x"][0]["template"]["spec"].keys() == {"containers"}


@pytest.mark.parametrize(
    "manifest",
    [
        pause_deployment(replicas=0),
        pause_deployment(priorityClassName="unknown"),
        pause_deployment() | {"kind": "DaemonSet"},
        deployment(priorityClassName="spare"),
        pause_pod(cpu=None),
        pause_pod(namespace=names.PLACEHOLDER_NAMESPACE, labels={names.BUFFER_UID_LABEL: "1"}),
    ],
    ids=["no replicas", "no class", "daemons", "real work", "no requests", "placeholder"],
)
def test_these_are_not_overprovisioning(manifest):
    assert found(manifest) == []


@pytest.mark.parametrize("namesake", [pod_template("over-buffer"), buffer("over-buffer", deployment="web")])
def test_the_offer_overwrites_nothing(namesake):
    (finding,) = found(OVER, namesake)

    assert [each["metadata"]["name"] for each in offered(finding)] == ["over-buffer-2"] * 2


@pytest.mark.parametrize(("running", "advice"), [(0, "Keep"), (3, "Keep"), (10, "The equivalent buffer")])
def test_pause_pods_are_to_be_deleted_only_once_the_buffer_holds_all_their_room(running, advice):
    over = pause_deployment("over", replicas=10)
    (before,) = found(over)
    template, spare = offered(before)
    spare["status"] = {"conditions": [{"type": "Provisioning", "status": "True"}]}
    labels = {names.BUFFER_UID_LABEL: object_of(spare).uid}
    held = [
        pod(f"p{each}", names.PLACEHOLDER_NAMESPACE, labels=labels, nodeName="n") for each in range(running)
    ]

    (after,) = found(over, template, spare, node("n", cpu=64), *held)

    assert after.fix.startswith(advice)
    assert ("Delete Deployment over" in after.fix) == (running == 10)
    assert after.manifest == before.manifest
