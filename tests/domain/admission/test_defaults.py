import pytest

from capacity.domain.admission.defaults import with_defaults
from capacity.domain.objects.requests import spec_requests
from tests.support.manifests import container, pod_template
from tests.support.snapshots import object_of, snapshot_of


def admitted(*others, **options):
    return with_defaults(object_of(pod_template(**options)).template.spec, "default", snapshot_of(*others))


def manifest(api_version, kind, name, namespace="default", **fields):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def limit_range(namespace="default", **cpu):
    item = {"type": "Container"} | {field: {"cpu": amount} for field, amount in cpu.items()}
    return manifest("v1", "LimitRange", "range", namespace, spec={"limits": [item]})


@pytest.mark.parametrize(
    ("bounds", "own", "requests"),
    [
        (limit_range(defaultRequest="200m", default="1"), {}, {"cpu": 200}),
        (limit_range(default="1", min="100m"), {}, {"cpu": 1000}),
        (limit_range(max="2"), {}, {"cpu": 2000}),
        (limit_range(min="100m"), {}, {"cpu": 100}),
        (limit_range(defaultRequest="200m"), {"cpu": "300m"}, {"cpu": 300}),
        (limit_range(defaultRequest="200m"), {"limits": {"cpu": "3"}}, {"cpu": 3000}),
        (limit_range("elsewhere", default="1"), {}, {}),
    ],
)
def test_a_limit_range_fills_only_what_the_container_leaves_open(bounds, own, requests):
    assert spec_requests(admitted(bounds, **{"cpu": None} | own)) == requests


@pytest.mark.parametrize(("request_", "milli"), [("500m", 500), (None, 2000)])
def test_a_pod_level_limit_is_the_request_only_where_containers_have_none(request_, milli):
    assert spec_requests(admitted(cpu=request_, resources={"limits": {"cpu": "2"}})) == {"cpu": milli}


def test_a_runtime_class_adds_overhead_and_node_rules():
    scheduling = {"nodeSelector": {"runtime": "vm"}, "tolerations": [{"key": "vm", "operator": "Exists"}]}
    overhead = {"podFixed": {"cpu": "250m"}}
    runtime = manifest("node.k8s.io/v1", "RuntimeClass", "vm", overhead=overhead, scheduling=scheduling)

    spec = admitted(runtime, runtimeClassName="vm", nodeSelector={"disk": "ssd"})

    assert spec_requests(spec) == {"cpu": 1250}
    assert spec.node_selector == {"runtime": "vm", "disk": "ssd"}
    assert "vm" in [each.key for each in spec.tolerations]
    assert with_defaults(spec, "default", snapshot_of(runtime)) == spec


def test_a_pod_without_a_class_gets_the_global_default():
    classes = [
        manifest("scheduling.k8s.io/v1", "PriorityClass", "usual", value=5, globalDefault=True),
        manifest("scheduling.k8s.io/v1", "PriorityClass", "polite", value=9, preemptionPolicy="Never"),
    ]
    usual, polite = admitted(*classes), admitted(*classes, priorityClassName="polite")

    assert (usual.priority_class_name, usual.priority) == ("usual", 5)
    assert (polite.priority, polite.preemption_policy) == (9, "Never")


def test_the_host_network_makes_every_port_a_host_port():
    spec = admitted(hostNetwork=True, containers=[container(ports=[{"containerPort": 53}])])

    assert spec.containers[0].ports[0].host_port == 53
