"""Points this process at a scripted cluster."""

import json

import pytest

from capacity.config import config
from capacity.kube.client import client_for
from tests.support.scripted_cluster import ScriptedCluster


@pytest.fixture
def scripted(tmp_path):
    with ScriptedCluster() as cluster, pytest.MonkeyPatch.context() as patch:
        (tmp_path / "kubeconfig").write_text(json.dumps(cluster.kubeconfig()))
        patch.setenv("HEADROOM_KUBECONFIG", str(tmp_path / "kubeconfig"))
        config.cache_clear()
        yield cluster
    config.cache_clear()
    client_for.cache_clear()
