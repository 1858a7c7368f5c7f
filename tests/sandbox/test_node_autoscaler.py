import pytest
import yaml

from sandbox.builders import ZONE
from sandbox.node_autoscaler import NodeAutoscaler
from sandbox.objects import find_condition
from tests.support.manifests import deployment, node, pod
from tests.support.waiting import eventually

pytestmark = [pytest.mark.sandbox, pytest.mark.usefixtures("kubelet")]


@pytest.fixture
def api(sandbox):
    yield sandbox.api
    sandbox.api.request("DELETE", "/api/v1/nodes")


def wait_until_unschedulable(api, namespace, count):
    def reasons():
        return [find_condition(p, "PodScheduled").get("reason") for p in api.list("Pod", namespace)]

    eventually(lambda: reasons().count("Unschedulable") == count)


def test_it_adds_nodes_across_zones_up_to_its_maximum(api, namespace):
    api.create(deployment("app", namespace, replicas=5, cpu=2))
    wait_until_unschedulable(api, namespace, 5)
    with NodeAutoscaler(api, max_nodes=2, scale_up_delay=0.2, interval=0.1) as autoscaler:
        wait_until_unschedulable(api, namespace, 1)
    autoscaler.step()
    assert [n["metadata"]["labels"][ZONE] for n in api.list("Node")] == ["zone-a", "zone-b"]
    status = yaml.safe_load(
        api.get("ConfigMap", "cluster-autoscaler-status", "kube-system")["data"]["status"]
    )
    health = status["nodeGroups"][0]["health"]
    assert (health["minSize"], health["cloudProviderTarget"], health["maxSize"]) == (0, 2, 2)


def test_it_adds_no_node_for_pods_that_it_cannot_or_need_not_help(api, namespace):
    priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": -11}
    api.create(priority | {"metadata": {"name": "expendable"}})
    api.create(pod("expendable", namespace, priorityClassName="expendable"))
    api.create(pod("huge", namespace, cpu=5))
    api.create(pod("elsewhere", namespace, nodeSelector={"pool": "other"}))
    wait_until_unschedulable(api, namespace, 3)
    autoscaler = NodeAutoscaler(api)
    autoscaler.step()
    autoscaler.step()
    assert autoscaler.added == []


def test_it_drains_its_node_only_once_the_pods_fit_elsewhere(api, namespace):
    api.create(deployment("app", namespace))
    with NodeAutoscaler(api, scale_down_after=1, interval=0.1) as autoscaler:
        (first,) = eventually(lambda: [p for p in api.list("Pod", namespace) if "nodeName" in p["spec"]])
        with pytest.raises(AssertionError):
            eventually(lambda: autoscaler.removed, timeout=1.5)
        api.create(node("fixed"))
        eventually(lambda: [p["spec"].get("nodeName") for p in api.list("Pod", namespace)] == ["fixed"])
        eventually(lambda: autoscaler.removed)
    assert autoscaler.added == autoscaler.removed == ["auto-1"]
    assert autoscaler.evicted == [f"{namespace}/{first['metadata']['name']}"]
