"""The chart on the sandbox. No kubelet runs its containers, so these tests run their commands.

They follow one release from its install to its removal, in order.
"""

import json
import re
import shlex
import socket
import ssl
from base64 import b64decode
from contextlib import ExitStack

import pytest
import requests

from capacity.config import Power
from capacity.domain import names
from capacity.domain.installation import permissions
from capacity.domain.objects import kinds
from capacity.kube.client import Client
from capacity.kube.inspection import is_allowed
from capacity.local.processes import Processes, free_port
from capacity.local.redis_server import start_redis
from sandbox.cluster import Sandbox
from sandbox.credentials import write_kubeconfig
from sandbox.files import OWN_CRDS
from sandbox.pod_metrics import PodMetrics
from tests.operations.test_uninstall import boosted
from tests.support import boosts
from tests.support.chart import CHART, NAMESPACE, RELEASE, Helm, as_rules, of_kind, secret, variables_of
from tests.support.headroom import EXECUTABLE, environment, run_headroom
from tests.support.hpas import FLEET, FLEET_CRD, fleet, handed_over
from tests.support.manifests import buffer, deployment, node, pod, steer
from tests.support.postgres import Postgres
from tests.support.sandbox import kubectl
from tests.support.waiting import eventually

pytestmark = [pytest.mark.sandbox, pytest.mark.usefixtures("kubelet")]

PATIENCE = 90
THEIR_CRD = "verticalpodautoscalers.autoscaling.k8s.io"
THEIR_CONDITION = {
    "type": "Audited",
    "status": "True",
    "reason": "Fine",
    "message": "",
    "lastTransitionTime": "2026-01-01T00:00:00Z",
}


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox"), crds=[FLEET_CRD, OWN_CRDS[-1]]) as box:
        box.api.create(node("node", cpu=64, memory="64Gi"))
        metadata = {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        box.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        yield box


@pytest.fixture(scope="module")
def helm(sandbox, tmp_path_factory):
    helm = Helm(tmp_path_factory.mktemp("helm"), sandbox.kubeconfig)
    helm.install(powers=["all"], crds={"install": True})
    return helm


@pytest.fixture(scope="module")
def account(sandbox, helm, tmp_path_factory):
    """Gives a folder with a process's token, as its pod has it, and a kubeconfig of it."""
    root, ca = tmp_path_factory.mktemp("accounts"), sandbox.directory / "control-plane" / "apiserver.crt"

    def folder_of(process):
        (folder := root / process).mkdir(exist_ok=True)
        token = kubectl(sandbox, "-n", NAMESPACE, "create", "token", f"{RELEASE}-{process}").strip()
        (folder / "token").write_text(token)
        write_kubeconfig(folder / "kubeconfig", "in-cluster", sandbox.api.url, token, ca)
        return folder

    return folder_of


class Release:
    """The release's containers, as processes on loopback."""

    def __init__(self, api, processes, directory, account):
        self.api, self.processes, self.directory, self.account = api, processes, directory, account

    def pod_spec(self, name, kind="Deployment"):
        return self.api.get(kind, f"{RELEASE}-{name}", NAMESPACE)["spec"]["template"]["spec"]

    def variables(self, container):
        process = "web" if container["name"] == "migrate" else container["name"]
        return variables_of(self.api, container) | {
            "KUBECONFIG": self.account(process) / "kubeconfig",
            "HEADROOM_DATA_DIR": self.directory / "data",
            "HEADROOM_WEBHOOK_CERT_DIR": self.directory,
            "HEADROOM_METRICS_PORT": free_port(),
        }

    def start(self, name, container):
        env = environment(self.directory, **self.variables(container))
        return self.processes.start(name, [EXECUTABLE, *container["args"]], env=env, cwd=self.directory)

    def run(self, *args, process="web", **env):
        """As `kubectl exec` into its container."""
        return run_headroom(
            self.directory, *args, env=self.variables(self.pod_spec(process)["containers"][0]) | env
        )

    def mount(self, files):
        for name, text in files.items():
            (self.directory / name).write_text(text)

    def request(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            try:
                headers = {"Authorization": f"Bearer {self.token}"}
                return session.request(method, self.url + path, headers=headers, timeout=30, **options)
            except requests.ConnectionError as error:
                raise AssertionError(error) from None


@pytest.fixture(scope="module")
def release(sandbox, helm, account, tmp_path_factory):
    api = sandbox.api
    with ExitStack() as stack:
        postgres, processes = stack.enter_context(Postgres()), stack.enter_context(Processes(grace=0.2))
        for name, url in {"database": postgres.url, "broker": start_redis(processes)}.items():
            metadata = {"name": name, "namespace": NAMESPACE}
            api.create(
                {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"url": url}}
            )
        running = Release(api, processes, tmp_path_factory.mktemp("release"), account)
        running.webhook_port, web_port = free_port(), free_port()
        values = {
            "powers": ["all"],
            "crds": {"install": True},
            "postgres": {"urlSecret": "database"},
            "redis": {"urlSecret": "broker"},
            "web": {"port": web_port},
            "webhook": {"port": running.webhook_port},
            "rbac": {"customWorkloads": [{"group": "test.example", "resource": "fleets"}]},
            "settings": {"HEADROOM_HOST": "127.0.0.1", "HEADROOM_WEBHOOK_HOST": "127.0.0.1"},
        }
        helm.install("--no-hooks", **values)
        running.mount(secret(api, "headroom-webhook"))
        helm.install(**values)  # It renews the certificate, which the mount has yet to show.
        # Before any pod outside the release's namespace: nothing here routes a Service's own address.
        to_loopback = {"type": "ExternalName", "externalName": "localhost", "selector": None}
        api.patch("Service", "headroom-webhook", {"spec": to_loopback}, NAMESPACE)

        migrations = [
            running.start(f"migrate-{name}", running.pod_spec(name)["initContainers"][0])
            for name in ("web", "worker")
        ]
        assert [each.wait(PATIENCE) for each in migrations] == [0, 0]
        for name in ("web", "watch", "worker", "beat", "webhook"):
            running.start(name, running.pod_spec(name)["containers"][0])
        running.url = f"http://127.0.0.1:{web_port}"
        running.token = running.run("token", "test", "--role", "admin").stdout.strip()
        eventually(lambda: running.request("GET", "/readyz").ok, PATIENCE)
        yield running


def cpu_of(manifest):
    return manifest["spec"]["containers"][0]["resources"]["requests"]["cpu"]


def test_its_pods_pass_the_restricted_level(sandbox, helm):
    workloads = of_kind(helm.render(powers=["all"]), "Deployment", "StatefulSet", "Job")
    assert len(workloads) == 9
    for each in workloads:
        spec = each["spec"]["template"]["spec"]
        claims = [claim["metadata"]["name"] for claim in each["spec"].get("volumeClaimTemplates", [])]
        volumes = spec.get("volumes", []) + [
            {"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims
        ]
        assert boosts.dry_run(sandbox.api, pod("probe", NAMESPACE) | {"spec": spec | {"volumes": volumes}})


def test_the_bundled_servers_get_the_generated_passwords(sandbox, helm):
    keys, web = secret(sandbox.api, "headroom-keys"), sandbox.api.get("Deployment", "headroom-web", NAMESPACE)
    variables = variables_of(sandbox.api, web["spec"]["template"]["spec"]["containers"][0])
    assert variables["HEADROOM_REDIS_URL"] == f"redis://:{keys['redis-password']}@headroom-redis:6379/0"
    assert f":{keys['postgres-password']}@headroom-postgres:5432/" in variables["HEADROOM_DATABASE_URL"]


def test_each_power_alone_grants_only_its_own_rules_and_upgrades_keep_the_keys(
    sandbox, helm, account, monkeypatch
):
    keys = secret(sandbox.api, "headroom-keys")
    monkeypatch.delenv("KUBECONFIG", raising=False)
    worker, ca = account("worker"), sandbox.directory / "control-plane" / "apiserver.crt"
    monkeypatch.setenv("HOME", str(worker))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", sandbox.api.url.rpartition(":")[2])
    monkeypatch.setattr("kubernetes.config.incluster_config.SERVICE_TOKEN_FILENAME", worker / "token")
    monkeypatch.setattr("kubernetes.config.incluster_config.SERVICE_CERT_FILENAME", str(ca))
    client = Client("in-cluster")
    table = {power: as_rules(needed) for power, needed in permissions.needed("kube-system").items()}
    asked = {each._replace(process="worker") for needed in table.values() for each in needed}
    asked |= {each._replace(namespace="default") for each in asked if each.namespace}
    asked |= {each._replace(name="another") for each in asked if each.name}
    asked |= {permissions.Permission("list", "", "secrets"), *permissions.WEBHOOK.to_make}

    def is_granted_alone(power):
        assert {each for each in asked if is_allowed(client, each)} == {
            each for each in table["read"] | table[power] if each.process == "worker"
        }
        return True

    # Inject comes first, while its namespace is still there from the install.
    # Scale comes last, as the next tests run with it alone.
    for power in sorted(Power, key=lambda each: (each != Power.INJECT, each == Power.SCALE)):
        helm.install("--no-hooks", powers=[power])
        eventually(lambda power=power: is_granted_alone(power))
    assert secret(sandbox.api, "headroom-keys") == keys
    eventually(lambda: not sandbox.api.get("Namespace", names.PLACEHOLDER_NAMESPACE))


def test_doctor_fails_for_a_power_that_is_not_granted(account):
    worker = account("worker")
    flags = ["--kubeconfig", worker / "kubeconfig", "--allow", "inject,scale"]
    done = run_headroom(worker, "doctor", *flags, env={"HEADROOM_PROCESS": "worker"})
    failed = [line for line in done.stdout.splitlines() if line.startswith("FAIL")]
    assert done.returncode == 1
    assert "create pods in headroom-placeholders" in failed[0]
    assert [line.split(": ")[1] for line in failed] == [
        "permissions to inject",
        "Namespace headroom-placeholders",
        "PriorityClass headroom-placeholder",
    ]
    assert all(". Fix: " in line for line in failed)
    assert not (worker / "default-data").exists()


def test_doctor_names_the_budgets_and_device_kinds_that_an_older_role_lacks(sandbox, account):
    role, worker = sandbox.api.get("ClusterRole", f"{RELEASE}-read"), account("worker")
    rules = role["rules"]
    metadata = {each: role["metadata"][each] for each in ("name", "labels", "annotations")}

    def grant(rules):
        # As Helm, whose next upgrade would refuse to change rules that another manager has set.
        (file := worker / "role.json").write_text(json.dumps(role | {"metadata": metadata, "rules": rules}))
        kubectl(sandbox, "apply", "--server-side", "--field-manager=helm", "-f", str(file))

    def reading():
        flags = ["--kubeconfig", worker / "kubeconfig"]
        done = run_headroom(worker, "doctor", *flags, env={"HEADROOM_PROCESS": "worker"})
        return next(line for line in done.stdout.splitlines() if "permissions to read" in line)

    grant([each for each in rules if {"policy", "resource.k8s.io"}.isdisjoint(each["apiGroups"])])
    try:
        line = eventually(lambda: (found := reading()).startswith("warn") and found)
    finally:
        grant(rules)
    assert all(kind.plural in line for kind in (kinds.DISRUPTION_BUDGET, *kinds.DEVICES))
    eventually(lambda: reading().startswith("ok"))


def test_authoring_works_under_the_service_account(release):
    spec, path = buffer(deployment="app", replicas=1)["spec"], "/api/v1/buffers/in-cluster/default/brief/"
    body = {"cluster": "in-cluster", "namespace": "default", "name": "brief", "spec": spec}
    assert release.request("POST", "/api/v1/buffers/", json=body).status_code == 201
    eventually(lambda: release.request("PATCH", path, json={"spec": {"replicas": 2}}).status_code == 200)
    assert release.request("DELETE", path).status_code == 204


def test_the_other_powers_work_under_the_service_account(sandbox, release):
    api = sandbox.api
    policy = api.create(boosts.vpa("slow"))
    boosts.wait_for_policy(api, policy, "full")
    boosts.wait_for_policy(api, api.create(boosts.startup_cpu_boost("quick", seconds=1)), "full")
    for manifest in (deployment("slow"), deployment("quick"), deployment("app"), fleet(selector="app=none")):
        api.create(manifest)
    api.create(handed_over("app", minReplicas=2))
    api.create(handed_over("custom", minReplicas=2, scaleTargetRef=FLEET))
    api.create(buffer(deployment="app", replicas=2))

    def has_worked():
        assert api.get("CapacityBuffer", "spare").get("status", {}).get("replicas") == 2
        assert len(api.list("Pod", names.PLACEHOLDER_NAMESPACE)) == 2
        assert [cpu_of(each) for each in api.list("Pod", "default", "app=slow")] == ["2"]
        (quick,) = api.list("Pod", "default", "app=quick")
        assert (cpu_of(quick), boosts.record_on(quick).get("ended")) == ("1", "reverted")
        assert [api.get(kind, "app")["spec"]["replicas"] for kind in ("Deployment", "Fleet")] == [2, 2]
        return True

    with PodMetrics(api, lambda *_: 500, interval=1):
        eventually(has_worked, PATIENCE)
    assert "write-refused" not in [
        each["code"] for each in release.request("GET", "/api/v1/findings/").json()["results"]
    ]
    cluster = release.request("GET", "/api/v1/clusters/").text
    assert '"synced"' in cluster
    assert "forbidden" not in cluster


def test_the_webhook_serves_a_renewed_certificate_without_a_restart(sandbox, release):
    (webhook,) = sandbox.api.get("MutatingWebhookConfiguration", names.WEBHOOK_CONFIGURATION)["webhooks"]
    trusting = ssl.create_default_context(cadata=b64decode(webhook["clientConfig"]["caBundle"]).decode())
    trusting.verify_flags &= ~ssl.VERIFY_X509_STRICT  # As the API server verifies.

    def served():
        with (
            socket.create_connection(("127.0.0.1", release.webhook_port)) as plain,
            trusting.wrap_socket(plain, server_hostname=f"headroom-webhook.{NAMESPACE}.svc") as secure,
        ):
            return secure.getpeercert(binary_form=True)

    before, renewed = served(), secret(sandbox.api, "headroom-webhook")
    release.mount(renewed)
    assert before != served() == ssl.PEM_cert_to_DER_cert(renewed["tls.crt"])


def test_the_commands_of_the_notes_work(release):
    assert re.fullmatch(r"Sign in as admin with the password \w+\n", release.run("first-admin").stdout)
    for process in ("web", "watch", "webhook", "worker"):
        done = release.run("doctor", process=process)
        assert done.returncode == 0
        assert {line.split()[0] for line in done.stdout.splitlines()} == {"ok"}, done.stdout
    assert "fleets.test.example" in done.stdout


def test_uninstall_changes_nothing_while_hpas_are_handed_over(sandbox, release):
    done = release.run("uninstall", "--stop", "headroom-worker", process="worker")
    assert done.returncode == 1
    assert sandbox.api.get("MutatingWebhookConfiguration", names.WEBHOOK_CONFIGURATION)
    assert sandbox.api.get("Deployment", "headroom-worker", NAMESPACE)["spec"]["replicas"] == 1
    commands = re.findall(r"kubectl (.*)", done.stdout)
    assert len(commands) == 2
    for command in commands:
        kubectl(sandbox, *shlex.split(command))


def test_helm_uninstall_leaves_the_cluster_as_it_was_found(sandbox, helm, release):
    api = sandbox.api
    path = api.resource("CapacityBuffer").path("default", "spare", "status")
    api.request(
        "PATCH",
        path,
        [{"op": "add", "path": "/status/conditions/-", "value": THEIR_CONDITION}],
        "application/json-patch+json",
    )
    (worker,) = [
        each["metadata"]["name"] for each in api.list("Pod", NAMESPACE, "app.kubernetes.io/component=worker")
    ]
    # The pod stands for the process, and so lasts until that has ended.
    api.patch("Pod", worker, {"metadata": {"finalizers": ["test.example/running"]}}, NAMESPACE)

    removal = release.processes.start("helm", [*helm.command, "uninstall", RELEASE], env=helm.env)
    (hook_pod,) = eventually(lambda: api.list("Pod", NAMESPACE, "app.kubernetes.io/component=uninstall"))
    hook = release.start("hook", hook_pod["spec"]["containers"][0])
    eventually(lambda: api.get("Pod", worker, NAMESPACE)["metadata"].get("deletionTimestamp"))
    assert not api.get("MutatingWebhookConfiguration", names.WEBHOOK_CONFIGURATION)
    release.processes["worker"].terminate()
    release.processes["worker"].wait(PATIENCE)
    assert len(api.list("Pod", names.PLACEHOLDER_NAMESPACE)) == 2
    api.patch("Pod", worker, {"metadata": {"finalizers": None}}, NAMESPACE)
    assert hook.wait(PATIENCE) == 0

    assert api.get("CapacityBuffer", "spare")["status"] == {"conditions": [THEIR_CONDITION]}
    assert not api.list("PodTemplate") + api.list("Pod", names.PLACEHOLDER_NAMESPACE)
    for each in api.list("Pod", "default"):
        assert (cpu_of(each), each["metadata"].get("annotations")) == ("1", None)
        assert not any(label.startswith(names.PREFIX) for label in each["metadata"]["labels"])

    ending = {"metadata": {"annotations": steer(exit_after_seconds=0)}}
    api.patch("Pod", hook_pod["metadata"]["name"], ending, NAMESPACE)
    assert removal.wait(PATIENCE) == 0
    assert not api.get("PriorityClass", names.PLACEHOLDER_PRIORITY_CLASS)
    assert not api.list("ClusterRole", selector="app.kubernetes.io/name=headroom")
    assert api.get("Secret", "headroom-keys", NAMESPACE)
    assert api.get("CapacityBuffer", "spare")
    assert (
        "helm.sh/resource-policy"
        not in api.get("CustomResourceDefinition", THEIR_CRD)["metadata"]["annotations"]
    )


def test_withdrawing_boost_first_takes_the_open_boosts_back(sandbox, helm, release):
    api = sandbox.api
    helm.install(powers=["boost"])
    api.create(boosted("open"))

    upgrade = [*helm.command, "upgrade", "--reset-values", RELEASE, CHART]
    upgrading = release.processes.start("upgrade", upgrade, env=helm.env)
    (hook_pod,) = eventually(lambda: api.list("Pod", NAMESPACE, "app.kubernetes.io/component=withdraw"))
    assert release.start("withdraw", hook_pod["spec"]["containers"][0]).wait(PATIENCE) == 0
    assert cpu_of(api.get("Pod", "open")) == "1"
    assert api.get("ClusterRole", "headroom-boost")

    ending = {"metadata": {"annotations": steer(exit_after_seconds=0)}}
    api.patch("Pod", hook_pod["metadata"]["name"], ending, NAMESPACE)
    assert upgrading.wait(PATIENCE) == 0
    roles = api.list("ClusterRole", selector="app.kubernetes.io/name=headroom")
    assert [each["metadata"]["name"] for each in roles] == ["headroom-read", "headroom-read-watch"]
