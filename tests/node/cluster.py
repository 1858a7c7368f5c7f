"""A cluster with a real kubelet, through kubectl and Helm as its users have them."""

import json
import os
import subprocess
from datetime import datetime

from capacity.local.binaries import find_program
from tests.node.images import REPOSITORY
from tests.support.chart import CHART, NAMESPACE, RELEASE
from tests.support.waiting import eventually

APPS = "headroom-test"
PATIENCE = 300
SMALL = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}}
# It needs two seconds of CPU before it listens, and ends when it is sent a byte.
SLOW_START = """
import socket, time
while time.process_time() < 2: pass
server = socket.create_server(("", 8080))
while not server.accept()[0].recv(1): pass
"""


def _run(program, *args, text=None):
    done = subprocess.run(
        [find_program(program), *map(str, args)],
        input=text,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert done.returncode == 0, f"{program} {args}: {done.stdout}{done.stderr}"
    return done.stdout


def context_flag():
    return f"--context={os.environ['HEADROOM_TEST_CONTEXT']}"


def kubectl(*args, namespace=APPS, text=None):
    return _run("kubectl", context_flag(), f"--namespace={namespace}", *args, text=text)


def helm(*args, text=None):
    context = context_flag().replace("--", "--kube-", 1)
    return _run("helm", context, f"--namespace={NAMESPACE}", *args, f"--timeout={PATIENCE}s", text=text)


def install(chart=CHART, tag="test", wait=True, **values):
    """Or upgrade. The requests are small, so that two cores have room left for boosts."""
    sizes = {
        name: {"resources": SMALL}
        for name in ("web", "watch", "worker", "beat", "webhook", "postgres", "redis")
    }
    for name in ("web", "webhook"):
        sizes[name]["replicas"] = 1
    image = {"repository": REPOSITORY, "tag": tag, "pullPolicy": "IfNotPresent"}
    values = sizes | {"image": image, "powers": ["all"], "crds": {"install": True}} | values
    flags = ["--install", "--reset-values", "--values=-", *["--wait"] * wait]
    return helm("upgrade", RELEASE, chart, *flags, text=json.dumps(values))


def make_namespaces():
    """It fails where they exist, so that no test touches an installation of yours."""
    for name in (NAMESPACE, APPS):
        kubectl("create", "namespace", name)
        kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")


def apply(*manifests):
    kubectl(
        "apply", "--filename=-", text=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
    )


def get(kind, *args, namespace=APPS):
    found = json.loads(kubectl("get", kind, *args, "--output=json", namespace=namespace))
    return found.get("items", found)


def pods_of(component):
    return get("pods", f"--selector=app.kubernetes.io/component={component}", namespace=NAMESPACE)


def run_in(target, *command, namespace=NAMESPACE):
    return kubectl("exec", target, "--", *command, namespace=namespace)


def python_pod(name, program, labels=None, **container):
    container = {
        "name": "main",
        "image": f"{REPOSITORY}:test",
        "command": ["python", "-uSc", program],
    } | container
    container["securityContext"] = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    spec = {
        "containers": [container],
        "terminationGracePeriodSeconds": 0,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    metadata = {"name": name, "namespace": APPS, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def slow_pod(name, app):
    cpu, probe = {"cpu": "100m"}, {"tcpSocket": {"port": 8080}, "periodSeconds": 1}
    return python_pod(
        name, SLOW_START, {"app": app}, resources={"requests": cpu, "limits": cpu}, readinessProbe=probe
    )


def boost_when_ready(policy):
    """Applies it, and returns once the webhook grants it in full."""
    apply(policy)
    probe = json.dumps(slow_pod("probe", policy["metadata"]["name"]))
    create = ("create", "--dry-run=server", "--filename=-", "--output=jsonpath={.metadata.annotations}")
    eventually(lambda: "full" in kubectl(*create, text=probe), PATIENCE)


def ready_at(pod):
    conditions = {each["type"]: each for each in pod["status"].get("conditions", [])}
    ready = conditions.get("Ready", {})
    return ready.get("status") == "True" and datetime.fromisoformat(ready["lastTransitionTime"])


def cpu_quota(name):
    """In millicores, from the container's own cgroup."""
    script = "cd /sys/fs/cgroup; cat cpu.max 2>&- || cat cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us"
    quota, period = map(int, run_in(name, "sh", "-c", script, namespace=APPS).split())
    return 1000 * quota // period
