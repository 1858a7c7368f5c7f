"""Fixtures for tests on the real control plane. Each test module gets a cluster of its own."""

import secrets

import pytest

from capacity.sandbox.cluster import Sandbox
from capacity.sandbox.kubelet import Kubelet


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox")) as box:
        yield box


@pytest.fixture(scope="module")
def kubelet(sandbox):
    with Kubelet(sandbox.api) as stand_in:
        yield stand_in


@pytest.fixture
def namespace(sandbox):
    """The name of a fresh namespace. Its pods go with the test, so that the next one has the room."""
    name = f"test-{secrets.token_hex(4)}"
    sandbox.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    yield name
    # A terminating namespace admits no new pods, but takes seconds to remove the old ones.
    sandbox.api.delete("Namespace", name)
    sandbox.api.request("DELETE", f"/api/v1/namespaces/{name}/pods", {"gracePeriodSeconds": 0})
