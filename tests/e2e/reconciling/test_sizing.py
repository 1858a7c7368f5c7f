"""How `headroom up --allow reconcile` follows what a buffer refers to."""

import pytest
import yaml

from tests.support.manifests import buffer, container, deployment, node, pod, pod_template
from tests.support.planning_ahead import pause_deployment, priority_class, scheduled
from tests.support.sandbox import count_writes, kubectl
from tests.support.statuses import status, wait_for_condition, wait_for_replicas
from tests.support.waiting import eventually

pytestmark = [pytest.mark.sandbox, pytest.mark.usefixtures("headroom")]

MANAGED = "capacitybuffer-spare-pod-template"
WEB = {"app": "web"}
TERM = {"topologyKey": "rack", "labelSelector": {"matchLabels": WEB}, "matchLabelKeys": ["track"]}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
RICH = {
    "labels": WEB | {"track": "stable"},
    "annotations": {"note": "kept"},
    "containers": [
        container(
            cpu=None,
            limits={"cpu": "0.5", "memory": "1024Mi"},
            ports=[{"name": "http", "containerPort": 80, "hostPort": 8080}],
            volumeMounts=[{"name": "data", "mountPath": "/data"}],
        )
    ],
    "initContainers": [container("setup"), container("proxy", cpu="100m", restartPolicy="Always")],
    "volumes": [
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "settings", "configMap": {"name": "settings"}},
        {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}},
    ],
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [TERM]}},
    "topologySpreadConstraints": [TERM | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
}
# Headroom computes this one's pod-level requests, which the API server may spell differently.
POD_LEVEL = {
    "resources": {"limits": {"cpu": "4", "memory": "4G"}},
    "containers": [
        container(cpu="1500m", memory="1G", ports=[{"containerPort": 80}]),
        container("second", cpu="0.5", memory="24M"),
    ],
    "hostNetwork": True,
}


@pytest.fixture
def api(sandbox):
    return sandbox.api


def test_a_change_of_template_or_quota_resizes_a_buffer_of_the_old_version(api, namespace):
    api.create(pod_template("shape", namespace, cpu=2))
    api.create(buffer("spare", namespace, template="shape", limits={"cpu": 5}, version="v1alpha1"))
    wait_for_replicas(api, namespace, 2)
    api.patch("PodTemplate", "shape", pod_template("shape", namespace, cpu=1), namespace)
    wait_for_replicas(api, namespace, 5)
    generation = api.get("PodTemplate", MANAGED, namespace)["metadata"]["generation"]
    assert status(api, namespace)["podTemplateGeneration"] == generation == 2

    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "spec": {"hard": {"requests.cpu": "3"}}}
    api.create(quota | {"metadata": {"name": "budget", "namespace": namespace}})
    wait_for_condition(api, namespace, "LimitedByQuotas", True, "from 5 to 3")
    api.delete("ResourceQuota", "budget", namespace)
    wait_for_replicas(api, namespace, 5)


@pytest.mark.parametrize(
    ("group", "kind"),
    [
        ("apps", "Deployment"),
        ("apps", "ReplicaSet"),
        ("apps", "StatefulSet"),
        ("batch", "Job"),
        ("core", "ReplicationController"),
    ],
)
def test_a_percentage_follows_the_scale_of_every_kind(api, namespace, group, kind):
    workload, scale = deployment("app", namespace, replicas=2) | {"kind": kind}, "replicas"
    spec = workload["spec"]
    if kind == "Job":
        spec["template"]["spec"]["restartPolicy"], scale = "Never", "parallelism"
        workload |= {"apiVersion": "batch/v1", "spec": {scale: 2, "template": spec["template"]}}
    elif kind == "ReplicationController":
        workload["apiVersion"], spec["selector"] = "v1", spec["selector"]["matchLabels"]
    elif kind == "StatefulSet":
        spec["podManagementPolicy"] = "Parallel"
    api.create(workload)
    target = {"apiGroup": group, "kind": kind, "name": "app"}
    api.create(buffer("spare", namespace, scalableRef=target, percentage=50))
    wait_for_replicas(api, namespace, 1)
    api.patch(kind, "app", {"spec": {scale: 5}}, namespace)
    wait_for_replicas(api, namespace, 3)


def test_a_custom_kind_is_sized_through_its_scale_subresource(api, namespace):
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    api.create(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "flocks.example.com"},
            "spec": {
                "group": "example.com",
                "scope": "Namespaced",
                "names": {"kind": "Flock", "plural": "flocks"},
                "versions": [version | {"subresources": {"scale": scale}}],
            },
        }
    )
    flock = {"apiVersion": "example.com/v1", "kind": "Flock"}
    sizes = {"spec": {"size": 4}, "status": {"size": 4}}
    stored = api.create(flock | sizes | {"metadata": {"name": "app", "namespace": namespace}})
    member = pod("member", namespace)
    member["metadata"]["ownerReferences"] = [flock | {"name": "app", "uid": stored["metadata"]["uid"]}]
    api.create(member)
    mistaken = {"apiGroup": "apps/v1", "kind": "Deployment", "name": "app"}
    api.create(buffer("mistaken", namespace, scalableRef=mistaken, replicas=1))
    target = {"apiGroup": "example.com", "kind": "Flock", "name": "app"}
    api.create(buffer("spare", namespace, scalableRef=target, percentage=50))
    assert eventually(lambda: status(api, namespace)).get("replicas") == 2
    api.patch("Flock", "app", {"status": {"size": 9}}, namespace)
    wait_for_replicas(api, namespace, 5)

    api.create(buffer("lost", namespace, scalableRef=target | {"name": "absent"}, percentage=50))
    wait_for_condition(api, namespace, "ReadyForProvisioning", False, "not found", name="lost")
    wait_for_condition(api, namespace, "ReadyForProvisioning", False, "needs apiGroup: apps", name="mistaken")


def test_capacity_available_follows_the_nodes_with_an_event_for_each_change(headroom, api, namespace):
    def events():
        about = [each for each in api.list("Event", namespace) if each["involvedObject"]["name"] == "spare"]
        return sorted((each["type"], each["reason"]) for each in about)

    pool = {"labels": {"pool": namespace}, "taints": [{"key": "kept", "effect": "NoSchedule"}]}
    rules = {"nodeSelector": pool["labels"], "tolerations": [{"key": "kept", "operator": "Exists"}]}
    api.create(node("first", **pool))
    api.create(pod_template("shape", namespace, **rules))
    headroom.settle()
    api.create(buffer("spare", namespace, template="shape", replicas=6))
    wait_for_condition(api, namespace, "CapacityAvailable", False, "4 of 6 spare pods fit")
    api.create(node("second", **pool))
    wait_for_condition(api, namespace, "CapacityAvailable", True, "6 of 6 spare pods fit")
    eventually(lambda: events() == [("Normal", "AllChunksFit"), ("Warning", "NoRoom")])


def test_a_template_that_someone_else_made_is_not_overwritten(api, namespace):
    theirs = api.create(pod_template(MANAGED, namespace, cpu=3))
    api.create(pod_template("shape", namespace))
    api.create(buffer("spare", namespace, template="shape", replicas=1))
    wait_for_condition(api, namespace, "ReadyForProvisioning", False, "belongs to someone else")
    assert api.get("PodTemplate", MANAGED, namespace) == theirs


def test_a_bad_quantity_stops_only_its_own_buffer(api, headroom, namespace):
    api.create(pod_template("shape", namespace))
    api.create(buffer("spare", namespace, template="shape", limits={"cpu": 2}))
    api.create(buffer("sound", namespace, template="shape", replicas=1))
    wait_for_replicas(api, namespace, 2)
    api.patch("CapacityBuffer", "spare", {"spec": {"limits": {"cpu": "1e1.5"}}}, namespace)
    assert "1e1.5" in headroom.wait_for_buffer(namespace, "spare", ready=False)["reason"]
    wait_for_replicas(api, namespace, 1, "sound")
    wait_for_condition(api, namespace, "ReadyForProvisioning", False, "1e1.5")


def test_a_switch_to_a_foreign_strategy_clears_the_status(api, namespace):
    api.create(pod_template("shape", namespace))
    api.create(buffer("spare", namespace, template="shape", replicas=1))
    wait_for_replicas(api, namespace, 1)
    api.patch("CapacityBuffer", "spare", {"spec": {"provisioningStrategy": "example.com/cold"}}, namespace)
    eventually(lambda: status(api, namespace) == {})


def test_a_schedule_sizes_the_status_and_never_the_spec(headroom, api, namespace):
    always = "timezone: Asia/Tokyo\n0 0 * * * for 1d: 7\n"
    api.create(pod_template("shape", namespace))
    api.create(scheduled(always, "spare", namespace, template="shape", replicas=2))
    wait_for_replicas(api, namespace, 7)
    assert api.get("CapacityBuffer", "spare", namespace)["metadata"]["generation"] == 1

    misspelt = scheduled(always.replace("Tokyo", "Tokio"), "spare", namespace)
    api.patch("CapacityBuffer", "spare", {"metadata": misspelt["metadata"]}, namespace)
    wait_for_replicas(api, namespace, 2)
    found = f"findings/?namespace={namespace}&code=schedule-invalid"
    assert "Asia/Tokio" in eventually(lambda: headroom.results(found))[0]["message"]


def test_the_buffer_offered_for_pause_pods_applies_and_gives_the_same_room(
    headroom, sandbox, api, namespace, tmp_path
):
    pool, taint = {"pool": namespace}, {"key": "pool", "value": namespace, "effect": "NoSchedule"}
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "over"}}}
    rules = {"nodeSelector": pool, "tolerations": [taint], "priorityClassName": namespace}
    rules["terminationGracePeriodSeconds"] = 0
    rules["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    nodes = [f"{namespace}-{letter}" for letter in "ab"]
    for name in nodes:
        api.create(node(name, cpu=3, labels=pool, taints=[taint]))
    api.create(priority_class(namespace))
    api.create(pause_deployment("over", namespace, replicas=2, cpu="2", **rules))

    def running_on():
        return sorted(each["spec"].get("nodeName", "") for each in api.list("Pod", namespace))

    def held():
        rows = (row for row in headroom.results("nodes/") if row["name"] in nodes)
        return [(row["cpu_used"], row["cpu_buffer"], row["memory_buffer"], row["cpu_pause"]) for row in rows]

    eventually(lambda: running_on() == nodes and held() == [(0, 2000, 2**30, 2000)] * 2)
    found = f"findings/?namespace={namespace}&code=pause-pods"
    headroom.settle()  # Another job lists the nodes, and may be ahead of the findings.
    (finding,) = headroom.results(found)
    (tmp_path / "buffer.yaml").write_text(finding["manifest"])
    kubectl(sandbox, "apply", "-f", str(tmp_path / "buffer.yaml"))
    headroom.wait_for_buffer(namespace, "over-buffer", state="healthy", ready_replicas=2)

    # The scheduler agrees that the room is spare: real pods of that template take it.
    template = next(yaml.safe_load_all(finding["manifest"]))["template"]
    real = [pod(f"real-{index}", namespace) | {"spec": template["spec"]} for index in (1, 2)]
    for each in real:
        api.create(each)
    eventually(lambda: running_on() == ["", "", *nodes] and held() == [(2000, 0, 0, 0)] * 2)

    api.delete("Deployment", "over", namespace)
    api.request("DELETE", f"/api/v1/namespaces/{namespace}/pods", {"gracePeriodSeconds": 0})
    eventually(lambda: held() == [(0, 2000, 2**30, 0)] * 2 and not headroom.results(found))
    for name in nodes:
        api.delete("Node", name)


@pytest.mark.parametrize("shape", [RICH, POD_LEVEL], ids=["rich", "pod-level"])
def test_rich_shapes_are_accepted_and_written_once(headroom, sandbox, api, namespace, shape):
    api.create(pod_template("shape", namespace, **shape))
    api.create(deployment("app", namespace, **shape))
    eventually(lambda: api.list("Pod", namespace))
    api.create(buffer("spare", namespace, template="shape", replicas=1))
    api.create(buffer("copied", namespace, deployment="app", replicas=1))
    for name in ("spare", "copied"):
        wait_for_replicas(api, namespace, 1, name)
    copy = api.get("PodTemplate", "capacitybuffer-copied-pod-template", namespace)["template"]
    assert "pod-template-hash" in copy["metadata"]["labels"]

    def is_quiet():
        before = count_writes(sandbox, "podtemplates")
        headroom.settle()
        return count_writes(sandbox, "podtemplates") == before

    # Earlier tests' namespaces may still be losing their templates.
    eventually(is_quiet)
