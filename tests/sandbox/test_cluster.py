import pytest

from capacity.errors import HeadroomError
from sandbox.api import ApiError
from sandbox.cluster import Sandbox
from tests.support import manifests
from tests.support.sandbox import count_writes, kubectl
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox


def test_kubectl_shows_a_buffer_created_with_its_status(sandbox, namespace):
    sandbox.api.create(manifests.buffer("spare", namespace) | {"status": {"replicas": 7}})
    table = kubectl(sandbox, "get", "cb", "-n", namespace)
    assert table.splitlines()[1].split()[:3] == ["spare", "buffer.x-k8s.io/active-capacity", "7"]


def test_the_client_applies_selects_and_deletes(sandbox, namespace):
    api = sandbox.api
    api.apply(manifests.pod("one", namespace, labels={"tier": "old"}))
    api.apply(manifests.pod("one", namespace, labels={"tier": "new"}))
    api.create(manifests.pod("two", namespace))
    assert [pod["metadata"]["name"] for pod in api.list("Pod", namespace, "tier=new")] == ["one"]
    with pytest.raises(ApiError, match=r"409.*already exists"):
        api.create(manifests.pod("two", namespace))
    api.delete("Pod", "two", namespace)
    assert api.get("Pod", "two", namespace) is None


def test_a_write_is_counted_even_if_it_changes_nothing(sandbox, namespace):
    before = count_writes(sandbox, "podtemplates")
    sandbox.api.create(manifests.pod_template("shape", namespace))
    sandbox.api.patch("PodTemplate", "shape", {}, namespace)
    sandbox.api.list("PodTemplate")
    eventually(lambda: count_writes(sandbox, "podtemplates") == before + 2)


def test_a_second_sandbox_leaves_the_directory_to_the_first(sandbox):
    with pytest.raises(HeadroomError, match="already running"), Sandbox(sandbox.directory):
        pass
    assert sandbox.api.is_ready()


def test_a_component_that_dies_is_named_with_its_log(tmp_path, monkeypatch):
    monkeypatch.setattr("sandbox.cluster.find_program", lambda name: "false")
    with pytest.raises(HeadroomError, match=r"stopped: see .*\.log"), Sandbox(tmp_path):
        pass
