import pytest

from sandbox.objects import find_condition, is_ready
from tests.support.manifests import container, node, pod, steer
from tests.support.waiting import eventually

pytestmark = [pytest.mark.sandbox, pytest.mark.usefixtures("kubelet")]


@pytest.fixture
def start(sandbox, namespace):
    """Starts a pod on this test's own node, and returns a function that reads it."""
    sandbox.api.create(node(namespace, cpu=64))

    def start_pod(name="pod", **options):
        sandbox.api.create(pod(name, namespace, nodeName=namespace, **options))
        eventually(lambda: sandbox.api.get("Pod", name, namespace)["status"]["phase"] != "Pending")
        return lambda: sandbox.api.get("Pod", name, namespace)

    return start_pod


def test_more_cpu_starts_a_pod_sooner(start):
    never = start("never", annotations=steer(never_ready="true"))
    slow = start("slow", cpu="10m", annotations=steer(startup_cpu_seconds=2))
    fast = start("fast", cpu="10m", limits={"cpu": "8"}, annotations=steer(startup_cpu_seconds=2))
    eventually(lambda: is_ready(fast()))
    assert not is_ready(slow())
    assert not is_ready(never())


def test_a_pod_succeeds_after_its_time(start):
    init_containers = [container("setup"), container("proxy", restartPolicy="Always")]
    read = start(
        restartPolicy="Never", initContainers=init_containers, annotations=steer(exit_after_seconds=0.3)
    )
    eventually(lambda: read()["status"]["phase"] == "Succeeded")
    assert not is_ready(read())


@pytest.mark.parametrize("obstacle", ["deferred", "infeasible"])
def test_a_resize_is_applied_once_nothing_holds_it_back(sandbox, namespace, start, obstacle):
    read = start(cpu="2", annotations=steer(resize=obstacle))
    resize = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}]}}
    sandbox.api.patch("Pod", "pod", resize, namespace, subresource="resize")

    def reported():
        (status,) = read()["status"]["containerStatuses"]
        return status["resources"]["requests"]["cpu"], status["allocatedResources"]["cpu"]

    assert eventually(lambda: find_condition(read(), "PodResizePending"))["reason"] == obstacle.title()
    assert reported() == ("2", "2")
    sandbox.api.patch("Pod", "pod", {"metadata": {"annotations": None}}, namespace)
    eventually(lambda: reported() == ("1", "1"))
    assert not find_condition(read(), "PodResizePending")


def test_pods_go_when_deleted_or_when_their_node_is(sandbox, namespace, start):
    deleted, orphaned = start("deleted"), start("orphaned")
    sandbox.api.delete("Pod", "deleted", namespace)
    eventually(lambda: deleted() is None)
    assert orphaned()
    sandbox.api.delete("Node", namespace)
    eventually(lambda: orphaned() is None)


def test_the_taint_follows_the_ready_condition(sandbox, kubelet):
    def taints():
        return [taint["key"] for taint in sandbox.api.get("Node", "flaky")["spec"]["taints"]]

    sandbox.api.create(node("flaky", taints=[{"key": "own", "effect": "NoSchedule"}]))
    kubelet.set_ready("flaky", False)
    assert taints() == ["own", "node.kubernetes.io/not-ready"]
    ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    sandbox.api.patch("Node", "flaky", ready, subresource="status")
    eventually(lambda: taints() == ["own"])


def test_it_carries_on_after_the_api_server_restarts(sandbox, start):
    sandbox.restart_api_server()
    assert is_ready(start()())
