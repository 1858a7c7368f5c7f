"""`headroom dump` on the real API server, and the documented jobs that use it."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from django.utils import timezone

from capacity.domain.objects.kinds import POD
from capacity.local.binaries import find_program
from capacity.plan.loading import load_dump
from tests.support.boosts import pod_webhook, vpa
from tests.support.headroom import EXECUTABLE, environment, run_headroom
from tests.support.manifests import buffer, container, deployment, hpa
from tests.support.pools import autoscaler_status, group, group_node
from tests.support.sandbox import kubectl
from tests.support.waiting import eventually

pytestmark = [pytest.mark.sandbox, pytest.mark.usefixtures("kubelet")]

SECRET = "hunter2"


def web(secret=SECRET):
    secrets = {"env": [{"name": "PASSWORD", "value": secret}], "args": [f"--password={secret}"]}
    probe = {"httpGet": {"port": 80}, "initialDelaySeconds": 0}
    secrets["env"].append({"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}})
    volumes = [
        {"name": "a", "secret": {"secretName": "a", "optional": False, "defaultMode": 0}},
        {"name": "b", "emptyDir": {"sizeLimit": "0.5Gi"}},
    ]
    secrets["readinessProbe"] = probe
    # The API server keeps some of these, and drops the others.
    denied = ("allowPrivilegeEscalation", "privileged", "readOnlyRootFilesystem", "runAsNonRoot")
    secrets |= {"securityContext": dict.fromkeys(denied, False) | {"runAsUser": 0}, "stdin": False}
    off = ("automountServiceAccountToken", "enableServiceLinks", "shareProcessNamespace", "hostNetwork")
    return deployment(
        "web",
        replicas=2,
        containers=[container(cpu="0.5", ports=[{"containerPort": 80}], **secrets)],
        volumes=volumes,
        annotations={"example.com/checks": SECRET},
        securityContext={"fsGroup": 0, "runAsGroup": 0},
        terminationGracePeriodSeconds=0,
        setHostnameAsFQDN=False,
        **dict.fromkeys(off, False),
    )


@pytest.fixture(scope="module")
def folder(sandbox, kubelet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    (folder / "web.json").write_text(json.dumps(web()))
    kubectl(sandbox, "apply", "-f", folder / "web.json")
    status = autoscaler_status(group(), at=timezone.now())
    for manifest in (
        group_node("n"),
        status,
        pod_webhook("other", "other.example.com", f"https://127.0.0.1:1/{SECRET}"),
        hpa("web"),
        vpa("web", factor=2),
        buffer(deployment="web", replicas=9),
    ):
        sandbox.api.create(manifest)
    patch = [
        "--subresource=status",
        "--type=merge",
        "--field-manager=rival",
        '--patch={"status":{"replicas":3}}',
    ]
    kubectl(sandbox, "patch", "capacitybuffer", "spare", *patch)
    eventually(lambda: sandbox.api.get("Deployment", "web")["status"].get("readyReplicas") == 2)
    return folder


def plan(folder, *arguments):
    return json.loads(run_headroom(folder, "plan", "-o", "json", *arguments).stdout)


def test_a_dump_plans_as_kubectls_does_and_has_no_secret(sandbox, folder):
    done = run_headroom(folder, "dump", "--kubeconfig", sandbox.kubeconfig, "-o", "dump.json")
    assert (done.returncode, "NodePool" in done.stderr) == (0, True)
    kinds = "nodes,namespaces,pods,deployments,replicasets,hpa,vpa,capacitybuffers,configmaps,priorityclasses"
    (folder / "whole.json").write_text(
        kubectl(sandbox, "get", kinds, "-A", "-o", "json", "--show-managed-fields")
    )
    assert [SECRET in (folder / each).read_text() for each in ("dump.json", "whole.json")] == [False, True]

    pods = load_dump("dump", (folder / "dump.json").read_bytes()).snapshot.all(POD)
    assert [each.status.local_volumes for each in pods] == [("b",), ("b",)]

    own, whole = (plan(folder, "-f", each) for each in ("dump.json", "whole.json"))
    assert own["buffers"] == whole["buffers"]
    assert [each["code"] for each in own["findings"]] == [each["code"] for each in whole["findings"]]
    assert (own["buffers"][0]["controller"], own["buffers"][0]["outlook"]["nodes"]) == ("rival", 1)

    (folder / "rotated.json").write_text(json.dumps(web(secret="other")))
    changes = (
        plan(folder, "--base", "dump.json", "-f", each)["change"] for each in ("web.json", "rotated.json")
    )
    assert [[each["rollout"] for each in change["workloads"]] for change in changes] == [[], ["proceeds"]]


def test_a_filter_by_node_that_drops_like_pods_does_not_go_unnoticed(sandbox, folder):
    dump = json.loads(run_headroom(folder, "dump", "--kubeconfig", sandbox.kubeconfig).stdout)

    def missing(items):
        return load_dump("dump", json.dumps(dump | {"items": items}).encode()).snapshot.missing_pods

    assert missing(dump["items"]) == 0
    assert missing([each for each in dump["items"] if each["kind"] != "Pod"]) == 2


def test_a_dump_proves_an_account_or_a_custom_kind_missing(sandbox, folder):
    kubectl(sandbox, "create", "serviceaccount", "till")
    run_headroom(folder, "dump", "--kubeconfig", sandbox.kubeconfig, "-o", "listed.json")

    def passes(manifest):
        (folder / "one.json").write_text(json.dumps(manifest))
        return plan(folder, "--base", "listed.json", "-f", "one.json")["change"]["problems"] == []

    assert [passes(deployment("till", replicas=1, serviceAccountName=each)) for each in ("till", "til")] == [
        True,
        False,
    ]
    assert passes(vpa("web", factor=2))
    assert not passes(vpa("web", factor=2) | {"apiVersion": "autoscaling.k8s.io/v9"})


def test_a_kind_that_may_not_be_listed_is_named_and_makes_the_answer_unverified(sandbox, folder):
    kubectl(sandbox, "create", "clusterrole", "some", "--verb=list", "--resource=nodes,pods,deployments")
    kubectl(sandbox, "create", "clusterrolebinding", "some", "--clusterrole=some", "--user=ci")
    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "ci"
    (folder / "limited").write_text(yaml.safe_dump(config))
    done = run_headroom(folder, "dump", "--kubeconfig", "limited", "-o", "some.json")
    assert (done.returncode, "ResourceQuota is left out" in done.stderr) == (0, True)
    assert plan(folder, "--base", "some.json", "-f", "web.json")["change"]["state"] == "unverified"


def documented_jobs():
    manual = Path(__file__).parents[2] / "docs/pull-requests.md"
    github, gitlab = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", manual.read_text(), re.DOTALL))
    steps = github["jobs"]["capacity"]["steps"]
    return [[each["run"] for each in steps if "run" in each], gitlab["capacity"]["script"]]


@pytest.mark.parametrize("commands", documented_jobs(), ids=["github", "gitlab"])
@pytest.mark.parametrize(("replicas", "verdict"), [(3, "passes"), (500, "fails")])
def test_the_documented_jobs(sandbox, folder, tmp_path, commands, replicas, verdict):
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    (tmp_path / "chart/templates/web.yaml").write_text(yaml.safe_dump(deployment("till", replicas=replicas)))
    sandbox.api.apply(autoscaler_status(group(), at=timezone.now()))
    env = environment(tmp_path, KUBECONFIG=sandbox.kubeconfig, GITHUB_STEP_SUMMARY="capacity.md")
    env["PATH"] = f"{EXECUTABLE.parent}:{Path(find_program('helm')).parent}:{env['PATH']}"
    script = "\n".join(each for each in commands if not each.startswith("pip install"))
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=env, check=False)
    assert done.returncode == (verdict == "fails")
    assert (tmp_path / "capacity.md").read_text().startswith(f"**The change {verdict}")
