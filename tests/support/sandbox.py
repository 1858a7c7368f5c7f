"""Fixtures for tests on the real control plane. Each test module gets a cluster of its own."""

import re
import secrets
import subprocess

import pytest

from capacity.local.binaries import find_program
from sandbox.cluster import Sandbox
from sandbox.kubelet import Kubelet

pytest_plugins = ["tests.support.headroom"]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Start the long modules first, so that no worker is left with one at the end."""
    long = {
        item.path
        for item in items
        if item.get_closest_marker("sandbox") or {"sandbox", "browser"} & {*item.fixturenames}
    }
    items.sort(key=lambda item: (item.path not in long, item.path.parent.name != "e2e"))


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


def kubectl(sandbox, *args):
    """What the real kubectl prints."""
    options = [f"--kubeconfig={sandbox.kubeconfig}", f"--cache-dir={sandbox.directory / 'kubectl'}"]
    return subprocess.check_output([find_program("kubectl"), *options, *args], text=True, timeout=60)


def count_writes(sandbox, *plurals, verb=""):
    """Write requests for these resources so far. Unlike a resourceVersion, it counts idle ones too."""
    total = 0
    metrics = sandbox.api.request("GET", "/metrics")
    for text, count in re.findall(r"^apiserver_request_total\{(.*)\} (\d+)$", metrics, re.MULTILINE):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', text))
        is_write = labels["verb"] == verb if verb else labels["verb"] not in ("GET", "LIST", "WATCH")
        if labels["resource"] in plurals and is_write:
            total += int(count)
    return total
