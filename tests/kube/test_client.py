import json

import pytest

from capacity.kube import client as client_module
from capacity.kube.client import Client, KubeError
from tests.support.scripted_cluster import Refusal


@pytest.fixture
def plugin_says(scripted, tmp_path, monkeypatch):
    """Sets what the context's exec plugin prints. Until then it fails."""
    monkeypatch.setattr(client_module, "_EARLIEST_RELOAD_SECONDS", 0)
    version, output = "client.authentication.k8s.io/v1", tmp_path / "credential"
    plugin = {"apiVersion": version, "command": "cat", "args": [str(output)], "interactiveMode": "Never"}
    (tmp_path / "kubeconfig").write_text(json.dumps(scripted.kubeconfig({"exec": plugin})))
    credential = {"apiVersion": version, "kind": "ExecCredential"}
    return lambda **status: output.write_text(json.dumps(credential | {"status": status}))


def failure_of(client):
    with pytest.raises(KubeError) as caught:
        client.get("/version")
    return caught.value


def test_a_401_runs_the_exec_plugin_again(scripted, plugin_says):
    scripted.refuse = lambda request: None if request.token == "fresh" else Refusal(401)
    plugin_says(token="revoked")
    client = Client(scripted.context)
    assert "revoked" not in str(failure_of(client))
    plugin_says(token="fresh")
    client.get("/version")
    assert [each.token for each in scripted.requests] == ["revoked", "fresh"]


def test_a_token_that_expires_is_renewed_before_it_is_refused(scripted, plugin_says):
    plugin_says(token="old", expirationTimestamp="2020-01-01T00:00:00Z")
    client = Client(scripted.context)
    client.get("/version")
    plugin_says(token="new", expirationTimestamp="2999-01-01T00:00:00Z")
    client.get("/version")
    assert [each.token for each in scripted.requests] == ["old", "new"]


def test_a_plugin_that_fails_is_a_problem_with_credentials_and_is_tried_again(scripted, plugin_says):
    anonymous = Refusal(403, 'forbidden: User "system:anonymous" cannot get path "/version"')
    scripted.refuse = lambda request: None if request.token else anonymous
    client = Client(scripted.context)
    assert failure_of(client).is_outage
    plugin_says(token="signed-in")
    assert b"gitVersion" in client.get("/version")


def test_a_429_says_how_long_to_wait(scripted):
    scripted.refuse = lambda request: Refusal(429, retry_after=7)
    error = failure_of(Client(scripted.context))
    assert (error.is_outage, error.details.retry_after_seconds) == (True, 7)
