from capacity.kube.kubeconfig import kubectl_context


def test_only_a_kubeconfig_has_contexts_for_kubectl(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.delenv("KUBECONFIG", raising=False)
    assert kubectl_context("prod") == ""

    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "mounted"))
    assert kubectl_context("prod") == "prod"
