import pytest

from sandbox.pod_metrics import PodMetrics
from tests.support.manifests import deployment, hpa, node, steer
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox


def test_metrics_drive_the_real_hpa_and_go_with_their_pods(sandbox, kubelet, namespace):
    api = sandbox.api
    api.create(node("only"))
    api.create(deployment("app", namespace, annotations=steer(cpu_usage="1500m")))
    api.create(hpa("app", namespace, utilization=50, maxReplicas=3))
    with PodMetrics(api, interval=0.2):
        eventually(lambda: len(api.list("PodMetrics", namespace, "app=app")) == 3)
        api.delete("Deployment", "app", namespace)
        eventually(lambda: api.list("PodMetrics", namespace) == [])
