"""The objects of a made-up production cluster. Names are tokens of fixed width, which `seeding` replaces."""

import random
from typing import Any

from sandbox import builders

Manifest = dict[str, Any]

NAMESPACE, APP, POD, NODE = "team-qqq", "svc-qqqq", "zzzzz", "node-qqqq"
ZONES = ("zone-a", "zone-b", "zone-c")
POOLS = ("general", "general", "general", "batch")
LONG_AGO = "2020-01-01T00:00:00Z"


def node(zone: str, pool: str) -> Manifest:
    labels = {"pool": pool, "kubernetes.io/arch": "amd64", "node.kubernetes.io/instance-type": "large-32"}
    taints = [{"key": "pool", "value": pool, "effect": "NoSchedule"}] if pool == "batch" else []
    return builders.node(NODE, cpu=32, memory="128Gi", zone=zone, labels=labels, taints=taints)


def spread(app: str) -> Manifest:
    rule = {"topologyKey": builders.ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"app": app}}}]}


def anti_affinity(app: str) -> Manifest:
    term = {"topologyKey": builders.HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def template(shape: int, app: str = APP) -> Manifest:
    """A fifth of the shapes spread over zones, and a tenth keep to one pod a node."""
    rng = random.Random(shape)
    resources = {
        "requests": {
            "cpu": f"{rng.randrange(100, 1200, 50)}m",
            "memory": f"{rng.randrange(256, 4096, 128)}Mi",
        },
        "limits": {"memory": "4Gi"},
    }
    container = {
        "name": "main",
        "image": f"registry.example/{app}:1.{shape}",
        "resources": resources,
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": f"SETTING_{each}", "value": f"{rng.getrandbits(96):x}"} for each in range(6)],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
    }
    spec: Manifest = {"containers": [container]}
    if shape % 4 == 0:
        sidecar = {"name": "proxy", "image": "registry.example/proxy:1"}
        spec["containers"].append(sidecar | {"resources": {"requests": {"cpu": "50m", "memory": "64Mi"}}})
    if shape % 3 == 0:
        spec["tolerations"] = [{"key": "pool", "operator": "Exists"}]
    elif shape % 3 == 1:
        spec["nodeSelector"] = {"pool": "general"}
    spec |= spread(app) if shape % 5 == 1 else anti_affinity(app) if shape % 10 == 2 else {}
    labels = {
        "app": app,
        "team": NAMESPACE,
        "tier": rng.choice(("web", "api", "worker")),
        "version": f"v{shape}",
    }
    return {"metadata": {"labels": labels, "annotations": {"prometheus.io/scrape": "true"}}, "spec": spec}


def workload(kind: str, name: str, pods: Manifest, replicas: int, namespace: str = NAMESPACE) -> Manifest:
    selector = {"matchLabels": {"app": pods["metadata"]["labels"]["app"]}}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"replicas": replicas, "selector": selector, "template": pods},
    }


def owned_by(owner: Manifest, child: Manifest) -> Manifest:
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return child | {"metadata": child["metadata"] | {"ownerReferences": [reference]}}


def pod(name: str, namespace: str, of: Manifest) -> Manifest:
    metadata = of["metadata"] | {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": of["spec"]}


def running_pod(of: Manifest) -> Manifest:
    manifest = pod(f"{APP}-7d9c-{POD}", NAMESPACE, of)
    stages = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    status = {
        "phase": "Running",
        "startTime": LONG_AGO,
        "conditions": [{"type": each, "status": "True", "lastTransitionTime": LONG_AGO} for each in stages],
        "containerStatuses": [
            {
                **{key: each[key] for key in ("name", "image", "resources")},
                "allocatedResources": each["resources"]["requests"],
                "state": {"running": {"startedAt": LONG_AGO}},
                "ready": True,
            }
            for each in of["spec"]["containers"]
        ],
    }
    return manifest | {"spec": of["spec"] | {"nodeName": NODE}, "status": status}


def pod_metrics(of: Manifest) -> Manifest:
    usage = [
        {"name": each["name"], "usage": {"cpu": "300m", "memory": "200Mi"}}
        for each in of["spec"]["containers"]
    ]
    return {
        "apiVersion": "metrics.k8s.io/v1beta1",
        "kind": "PodMetrics",
        "metadata": {"name": f"{APP}-7d9c-{POD}", "namespace": NAMESPACE, "labels": of["metadata"]["labels"]},
        "timestamp": builders.timestamp(),
        "window": "15s",
        "containers": usage,
    }
