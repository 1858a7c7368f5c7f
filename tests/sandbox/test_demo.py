import pytest

from sandbox.builders import ZONE
from sandbox.cluster import COMPONENTS
from sandbox.demo import run_demo
from sandbox.load import cores_at
from tests.support.waiting import eventually


def test_load_goes_from_trough_to_peak_and_back():
    cores = [cores_at(seconds, low=1, high=5, period=100) for seconds in (0, 25, 50, 100)]
    assert cores == pytest.approx([1, 3, 5, 1])


@pytest.mark.sandbox
def test_the_scenario_runs_and_leaves_no_process(tmp_path):
    with run_demo(tmp_path) as box:
        api = box.api
        children = [box.processes[name] for name in COMPONENTS]
        assert len({node["metadata"]["labels"][ZONE] for node in api.list("Node")}) == 3
        assert api.get("VerticalPodAutoscaler", "ledger", "payments")["status"]["recommendation"]

        def busy_apps():
            samples = api.list("PodMetrics")
            return {
                s["metadata"]["labels"]["app"] for s in samples if s["containers"][0]["usage"]["cpu"] != "0m"
            }

        eventually(lambda: busy_apps() == {d["metadata"]["name"] for d in api.list("Deployment")})
    assert all(child.poll() is not None for child in children)
