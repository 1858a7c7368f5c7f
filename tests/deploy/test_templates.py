"""What the chart renders, held equal to what the code expects."""

import re
import tomllib
from base64 import b64decode
from dataclasses import fields

import pytest
import yaml

from capacity.config import Config, Power, load, variable
from capacity.domain.boosts.registration import admission_path, webhook_manifest
from capacity.domain.buffers.placeholders.shape import NAMESPACE_MANIFEST, PRIORITY_CLASS_MANIFEST
from capacity.domain.installation import permissions
from capacity.domain.installation.permissions import CustomWorkload, Permission
from sandbox.files import OWN_CRDS, read_manifests
from tests.support.chart import CHART, NAMESPACE, ROOT, Helm, as_rules, granted_by, of_kind

EVERYTHING = {
    "powers": ["all", "resize"],
    "clusterName": "prod",
    "autoscalerNamespace": "scaling",
    "rbac": {"customWorkloads": [{"group": "argoproj.io", "resource": "rollouts"}]},
    "crds": {"install": True},
    "ingress": {"host": "headroom.example.com"},
    "metrics": {"podMonitor": True, "prometheusRule": True, "grafanaDashboard": True},
    "settings": {"HEADROOM_TRIM_OTHER_BOOSTS": True, "HEADROOM_RESYNC_SECONDS": 10_000_000},
}


@pytest.fixture(scope="module")
def helm(tmp_path_factory):
    return Helm(tmp_path_factory.mktemp("helm"))


@pytest.fixture(scope="module")
def everything(helm):
    return helm.render(**EVERYTHING)


def named(manifests, kind, component):
    (found,) = [
        each for each in of_kind(manifests, kind) if each["metadata"]["name"] == f"headroom-{component}"
    ]
    return found


def test_it_passes_lint_and_has_the_packages_version(helm):
    done = helm.run("lint", "--strict", CHART, **EVERYTHING)
    assert done.returncode == 0, done.stdout
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize("power", Power)
def test_each_power_gives_each_process_exactly_the_rules_of_the_table(helm, power):
    table = permissions.needed("scaling", [CustomWorkload("argoproj.io", "rollouts")])
    stop = Permission("patch", "apps", "deployments/scale", NAMESPACE, "headroom-worker", process="uninstall")
    granted = granted_by(helm.render(**EVERYTHING | {"powers": [power]}))
    assert granted == as_rules([*table[permissions.READ], *table[power], stop])


def test_each_process_has_its_own_account_and_the_dashboards_cannot_touch_pods(everything):
    workloads = of_kind(everything, "Deployment", "Job")
    accounts = {
        each["metadata"]["name"]: each["spec"]["template"]["spec"].get("serviceAccountName")
        for each in workloads
    }
    assert accounts == {name: name for name in accounts} | {"headroom-redis": None}
    assert {each.resource for each in granted_by(everything) if each.process == "web"} == {
        "capacitybuffers",
        "podtemplates",
    }
    writers = {
        each.process for each in granted_by(everything) if (each.verb, each.resource) == ("patch", "pods")
    }
    assert writers == {"worker", "uninstall"}


def test_a_tool_that_only_renders_can_withdraw_a_power(helm):
    manifests = helm.render(powers=["reconcile"], withdraw=["boost"])
    (job,) = [each for each in of_kind(manifests, "Job") if each["metadata"]["name"] == "headroom-withdraw"]
    assert job["metadata"]["annotations"]["helm.sh/hook"] == "pre-upgrade"
    assert job["spec"]["template"]["spec"]["containers"][0]["args"] == [
        "withdraw",
        "boost",
        "--allow=reconcile",
    ]


def test_with_its_secrets_given_two_renders_are_the_same(helm):
    webhook = {"token": "a" * 32, "certificate": {"certManager": True}}
    values = EVERYTHING | {"existingSecret": "own", "webhook": webhook}
    assert helm.render(**values) == helm.render(**values)


@pytest.mark.parametrize(
    ("flags", "values"), [(["--api-versions=security.openshift.io/v1"], {}), ([], {"openShift": True})]
)
def test_on_openshift_no_pod_names_a_user(helm, flags, values):
    workloads = of_kind(helm.render(*flags, powers=["all"], **values), "Deployment", "StatefulSet", "Job")
    contexts = [each["spec"]["template"]["spec"]["securityContext"] for each in workloads]
    assert {field for each in contexts for field in each} == {
        "runAsNonRoot",
        "seccompProfile",
        "fsGroupChangePolicy",
    }


def test_it_renders_the_monitoring_files_with_links_to_its_own_host(everything):
    folder = ROOT / "deploy" / "monitoring"
    rules = (
        (folder / "alerts.yaml").read_text().replace("http://localhost:8000", "https://headroom.example.com")
    )
    assert of_kind(everything, "PrometheusRule")[0]["spec"] == yaml.safe_load(rules)
    dashboard = named(everything, "ConfigMap", "dashboard")
    assert dashboard["data"] == {"headroom.json": (folder / "dashboard.json").read_text()}
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"


def test_the_pod_monitor_sends_the_token_that_the_metrics_port_wants(everything):
    (endpoint,) = of_kind(everything, "PodMonitor")[0]["spec"]["podMetricsEndpoints"]
    (web,) = named(everything, "Deployment", "web")["spec"]["template"]["spec"]["containers"]
    (token,) = [
        each["valueFrom"]["secretKeyRef"] for each in web["env"] if each["name"] == "HEADROOM_METRICS_TOKEN"
    ]
    assert endpoint["authorization"]["credentials"] | {"optional": True} == token
    assert token["key"] in named(everything, "Secret", "keys")["data"]
    assert not load(named(everything, "ConfigMap", "settings")["data"]).metrics_open


def test_no_rule_has_a_wildcard_or_names_secrets(everything):
    granted = granted_by(everything)
    assert [each for each in granted if "*" in str(each) or each.resource == "secrets"] == []


def test_by_default_it_only_reads(helm):
    manifests = helm.render()
    assert {each.verb for each in granted_by(manifests)} == {
        "get",
        "list",
        "watch",
    }
    assert not of_kind(
        manifests, "MutatingWebhookConfiguration", "Namespace", "CustomResourceDefinition", "Job"
    )


def test_metrics_are_granted_by_name(helm):
    manifests = helm.render(rbac={"customMetrics": ["pods/hits"], "externalMetrics": ["queue"]})
    assert granted_by(manifests) - as_rules(permissions.needed("kube-system")["read"]) == {
        Permission("get", "custom.metrics.k8s.io", "pods/hits"),
        Permission("list", "external.metrics.k8s.io", "queue"),
    }


def test_its_webhook_is_the_one_that_up_registers(everything):
    (configuration,) = of_kind(everything, "MutatingWebhookConfiguration")
    (webhook,) = configuration["webhooks"]
    client = webhook["clientConfig"]
    expected = webhook_manifest("", b64decode(client["caBundle"]), NAMESPACE, trims_others=True)
    assert configuration["metadata"]["name"] == expected["metadata"]["name"]
    assert [webhook] == [each | {"clientConfig": client} for each in expected["webhooks"]]
    assert re.fullmatch(admission_path("prod", "[a-z0-9]{48}"), client["service"]["path"])
    assert (
        configuration["metadata"]["annotations"]
        == expected["metadata"]["annotations"]
        == {"admissions.enforcer/disabled": "true"}
    )


@pytest.mark.parametrize(
    "expected", [NAMESPACE_MANIFEST, PRIORITY_CLASS_MANIFEST], ids=lambda each: each["kind"]
)
def test_placeholders_get_what_up_would_make(everything, expected):
    (made,) = of_kind(everything, expected["kind"])
    assert made | {"metadata": expected["metadata"]} == expected
    assert made["metadata"]["name"] == expected["metadata"]["name"]
    labels = expected["metadata"]["labels"] | {"app.kubernetes.io/managed-by": "Helm"}
    assert labels.items() <= made["metadata"]["labels"].items()


def test_all_leaves_resize_out(helm):
    settings = named(helm.render(powers=["all"]), "ConfigMap", "settings")["data"]

    assert load(settings).allow == load({"HEADROOM_ALLOW": "all"}).allow == set(Power) - {Power.RESIZE}


def test_resize_is_taken_from_the_worker_before_it_is_withdrawn(helm):
    hook = named(helm.render(powers=["reconcile"], withdraw=["resize"]), "Job", "withdraw")

    arguments = hook["spec"]["template"]["spec"]["containers"][0]["args"]
    assert (arguments[:2], arguments[-1].endswith("-resize")) == (["withdraw", "resize"], True)


def test_its_settings_are_all_known_and_valid(everything):
    settings = named(everything, "ConfigMap", "settings")
    assert settings["data"].keys() <= {variable(each.name) for each in fields(Config)}
    loaded = load(settings["data"])
    assert (loaded.allow, loaded.context, loaded.resync_seconds) == (set(Power), ("prod",), 10_000_000)
    assert "headroom.example.com" in loaded.allowed_hosts
    assert not loaded.plain_http


def test_crds_are_the_packages_own_and_only_those_that_are_missing(helm, everything):
    specs = [each["spec"] for each in of_kind(everything, "CustomResourceDefinition")]
    assert specs == [each["spec"] for each in read_manifests(*OWN_CRDS)]
    for each in of_kind(everything, "CustomResourceDefinition"):  # Argo CD's next render lacks them.
        assert each["metadata"]["annotations"]["argocd.argoproj.io/compare-options"] == "IgnoreExtraneous"
    beside_vpa = helm.render(
        "--api-versions=autoscaling.k8s.io/v1/VerticalPodAutoscaler", crds={"install": True}
    )
    kinds = [each["spec"]["names"]["kind"] for each in of_kind(beside_vpa, "CustomResourceDefinition")]
    assert kinds == ["CapacityBuffer", "StartupCPUBoost"]


def test_every_container_has_requests_and_a_read_only_root(everything):
    for workload in of_kind(everything, "Deployment", "StatefulSet", "Job"):
        spec = workload["spec"]["template"]["spec"]
        for container in spec["containers"] + spec.get("initContainers", []):
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert container["resources"]["requests"].keys() == {"cpu", "memory"}


def test_cert_manager_takes_the_place_of_the_charts_certificates(helm):
    manifests = helm.render(
        powers=["boost"], webhook={"certificate": {"certManager": True}}, existingSecret="own"
    )
    (configuration,) = of_kind(manifests, "MutatingWebhookConfiguration")
    certificates = {each["metadata"]["name"]: each["spec"] for each in of_kind(manifests, "Certificate")}
    authority = configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
    assert certificates[authority.removeprefix(f"{NAMESPACE}/")]["isCA"]
    assert certificates["headroom-webhook"]["dnsNames"] == [f"headroom-webhook.{NAMESPACE}.svc"]
    assert "caBundle" not in configuration["webhooks"][0]["clientConfig"]
    assert not of_kind(manifests, "Secret")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"powers": ["bost"]}, "powers"),
        ({"power": ["boost"]}, "power"),
        ({"clusterName": "a/b"}, "clusterName"),
        ({"rbac": {"customWorkloads": [{"group": "argoproj.io", "resource": "*"}]}}, "customWorkloads"),
        ({"rbac": {"customWorkloads": [{"group": "", "resource": "secrets"}]}}, "customWorkloads"),
        ({"rbac": {"externalMetrics": ["*"]}}, "externalMetrics"),
        ({"settings": {"HEADROOM_ALLOW": "all"}}, "HEADROOM_ALLOW"),
        ({"settings": {"HEADROOM_DATABASE_URL": "postgres://a:b@c/d"}}, "postgres.urlSecret"),
        ({"settings": {"HEADROOM_REDIS_URL": "redis://c"}}, "redis.urlSecret"),
        ({"settings": {"HEADROOM_SECRET_KEY": "key"}}, "existingSecret"),
        ({"settings": {"HEADROOM_OIDC_CLIENT_SECRET": "key"}}, "settingsSecret"),
        ({"uninstall": {"force": "false"}}, "/uninstall/force"),
        ({"crds": {"install": "false"}}, "/crds/install"),
        ({"web": {"allowedHosts": ["*"]}}, "/web/allowedHosts"),
        ({"web": {"allowedHosts": ["https://headroom.example.com"]}}, "/web/allowedHosts"),
        ({"postgres": {"storage": "10GB"}}, "/postgres/storage"),
        ({"webhook": {"token": "short"}}, "/webhook/token"),
        ({"postgres": {"backup": {"keep": 0}}}, "/postgres/backup/keep"),
        ({"worker": {"port": 9000}}, "/worker"),
        ({"metrics": {"port": 8000}}, "metrics.port"),
        ({"webhook": {"certificate": {"days": 0}}}, "/webhook/certificate/days"),
        ({"ingress": {"host": "https://headroom.example.com/"}}, "/ingress/host"),
        ({"image": {"repository": "registry.example/headroom:1"}}, "/image/repository"),
    ],
)
def test_a_wrong_value_is_refused_by_name(helm, values, cause):
    done = helm.run("template", CHART, **values)
    assert done.returncode == 1
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["head.room"], "release's name"),
        (["1st"], "release's name"),
        (["a" * 44], "release's name"),
        (["headroom", "--namespace=headroom-placeholders"], "install into another"),
    ],
)
def test_a_release_that_could_not_work_is_refused(helm, args, cause):
    done = helm.run("template", args[0], CHART, *args[1:])
    assert (done.returncode, cause in done.stderr) == (1, True)


def test_numbers_and_empty_keys_mean_what_they_say(helm):
    manifests = helm.render(
        image={"tag": 20261226}, settings={"HEADROOM_MAX_ALLOWED_CPU_BOOST": 2.5}, powers=None
    )
    web = of_kind(manifests, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]
    loaded = load(named(manifests, "ConfigMap", "settings")["data"])
    assert (web["image"], loaded.max_allowed_cpu_boost, loaded.allow) == ("headroom:20261226", 2500, set())


def test_a_misspelt_key_is_refused_in_every_group(helm):
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    groups = [name for name, value in defaults.items() if value and isinstance(value, dict)]
    groups.remove("settings")
    done = helm.run("template", CHART, **{name: {f"{name}Typo": 1} for name in groups})
    assert "postgres" in groups
    assert [name for name in groups if f"{name}Typo" not in done.stderr] == []


def test_an_image_may_have_a_registry_port_and_a_digest(helm):
    image = {"repository": "registry.example:5000/team/headroom", "tag": "1@sha256:abc"}
    web = of_kind(helm.render(image=image), "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]
    assert web["image"] == "registry.example:5000/team/headroom:1@sha256:abc"
