"""Headroom against the real HPA controller. HEADROOM_TEST_CLUSTERS and HEADROOM_TEST_SEED vary the run.

Each target refuses to be scaled, so its situation holds still and the refusal gives the proposal.
"""

import os
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from sandbox.cluster import Sandbox
from tests.support.hpas import FLEET, FLEET_CRD, ago, fleet, pod_metrics, report_of, with_metadata
from tests.support.manifests import container, hpa, pod
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox

SITUATIONS = int(os.environ.get("HEADROOM_TEST_CLUSTERS", "60"))
SEED = os.environ.get("HEADROOM_TEST_SEED", "1")
BATCH, AT_ONCE = 60, 10
UNLIMITED = {
    "stabilizationWindowSeconds": 0,
    "policies": [{"type": "Pods", "value": 9999, "periodSeconds": 1}],
}
# The phase, Ready, and the seconds since the start and since Ready changed. None is near a threshold.
STATES = {
    "steady": ("Running", "True", 3600, 3500),
    "young": ("Running", "True", 60, 50),
    "just ready": ("Running", "True", 60, 10),
    "starting": ("Running", "False", 60, 10),
    "never ready": ("Running", "False", 3600, 3590),
    "once ready": ("Running", "False", 3600, 100),
    "unknown": ("Running", "Unknown", 3600, 3590),
    "no condition": ("Running", None, 3600, 0),
    "deleting": ("Running", "True", 3600, 3500),
    "pending": ("Pending", "False", 60, 60),
    "succeeded": ("Succeeded", "False", 3600, 100),
    "failed": ("Failed", "False", 3600, 100),
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox"), crds=[FLEET_CRD], hpa_sync_seconds=0.5) as box:
        yield box.api


def random_metric(rng):
    resource = rng.choice(["cpu", "cpu", "memory"])
    target = {"type": "Utilization", "averageUtilization": rng.choice([20, 50, 70, 80, 150])}
    if rng.random() < 0.35:
        amount = f"{rng.randint(100, 700)}{'m' if resource == 'cpu' else 'Mi'}"
        target = {"type": "AverageValue", "averageValue": amount}
    source = {"name": resource, "target": target}
    if rng.random() < 0.35:
        source["container"] = rng.choice(["main", "main", "proxy"])
        return {"type": "ContainerResource", "containerResource": source}
    return {"type": "Resource", "resource": source}


def random_spec(rng):
    def sized(name, **fields):
        cpu = None if rng.random() < 0.05 else f"{rng.choice([100, 250, 333, 500, 1000])}m"
        return container(name, cpu=cpu, memory=f"{rng.choice([128, 500, 1024])}Mi", **fields)

    spec = {"nodeName": "nowhere", "containers": [sized("main")], "initContainers": []}
    if rng.random() < 0.2:
        spec["initContainers"].append(sized("setup"))
    if (draw := rng.random()) < 0.35:
        spec["containers"].append(sized("proxy"))
    elif draw < 0.7:
        spec["initContainers"].append(sized("proxy", restartPolicy="Always"))
    if rng.random() < 0.2:
        spec["resources"] = {"requests": rng.choice([{"cpu": "2500m"}, {"memory": "3Gi"}])}
    return spec


def random_pod(rng, name, namespace, spec, load, now):
    """The pod, its metrics if it has any, and whether it is to be deleted."""
    state = "steady" if rng.random() < 0.6 else rng.choice(list(STATES))
    phase, ready, started, changed = STATES[state]
    conditions = (
        [{"type": "Ready", "status": ready, "lastTransitionTime": ago(changed, now)}] if ready else []
    )
    status = {"phase": phase, "startTime": ago(started, now), "conditions": conditions}
    sidecars = [each for each in spec["initContainers"] if "restartPolicy" in each]
    usage = {
        each["name"]: {
            "cpu": f"{int(load * rng.uniform(0.7, 1.3) * 10**6)}n",
            "memory": f"{int(load * rng.uniform(700, 1300))}Ki",
        }
        for each in spec["containers"] + sidecars
    }
    if rng.random() < 0.05:
        del usage[rng.choice(list(usage))]
    metrics = pod_metrics(name, usage, ago(0, now), namespace) if rng.random() < 0.85 else None
    return pod(name, namespace, labels={"app": "app"}, status=status, **spec), metrics, state == "deleting"


def set_up(api, index):
    """Return the namespace, the foreign pods' names and Headroom's report."""
    rng, namespace, now = random.Random(f"{SEED}/{index}"), f"situation-{index}", datetime.now(UTC)
    own, foreign = rng.randint(1, 6), [f"stray-{n}" for n in range(rng.choice([0, 0, 1, 2]))]
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    stored = [api.create(fleet(namespace, max(1, own + rng.choice([0, 0, 0, -1, 2])), frozen=True))]
    owners = [FLEET | {"uid": stored[0]["metadata"]["uid"]}]
    shape = random_spec(rng), rng.choice([30, 100, 200, 300, 450, 900])
    for name in [*(f"app-{n}" for n in range(own)), *foreign]:
        spec, load = (random_spec(rng), rng.randint(0, 2000)) if name in foreign else shape
        made, metrics, is_deleted = random_pod(rng, name, namespace, spec, load, now)
        made = api.create(made if name in foreign else with_metadata(made, ownerReferences=owners))
        if is_deleted:
            api.delete("Pod", name, namespace, grace=3600)
            made = api.get("Pod", name, namespace)
        stored += [made, api.create(metrics)] if metrics else [made]
    scaler = hpa(
        "app",
        namespace,
        scaleTargetRef=FLEET,
        maxReplicas=9999,
        metrics=[random_metric(rng) for _ in range(rng.choice([1, 1, 1, 2]))],
        behavior={"scaleUp": UNLIMITED, "scaleDown": UNLIMITED},
    )
    return namespace, foreign, report_of(*stored, api.create(scaler), namespace=namespace, now=now)


def controllers_proposal(scaler):
    conditions = {each["type"]: each for each in scaler["status"].get("conditions", [])}
    if "ScalingActive" not in conditions:
        return "not synced yet"
    if conditions["ScalingActive"]["status"] == "False":
        return None
    asked = re.search(r"asked for (\d+)", conditions["AbleToScale"]["message"])
    return int(asked[1]) if asked else scaler["status"]["desiredReplicas"]


def assert_agreement(api, report, selection):
    ours = report["proposals"][selection]

    def agrees():
        scaler = api.get("HorizontalPodAutoscaler", "app", report["namespace"])
        # The controller shows no proposal below its minimum of 1.
        assert controllers_proposal(scaler) == (1 if ours == 0 else ours), (
            selection,
            report,
            scaler["status"],
        )
        return True

    eventually(agrees)


def compare(api, index):
    """Return what the controller did."""
    namespace, foreign, report = set_up(api, index)
    try:
        assert [each["name"] for each in report["foreign_pods"]] == foreign
        assert_agreement(api, report, "label_selector")
        # Without the foreign pods, the controller must come to what Headroom proposed by owner.
        for name in foreign:
            api.delete("Pod", name, namespace, grace=0)
            api.delete("PodMetrics", name, namespace)
        assert_agreement(api, report, "owner_reference")
    finally:
        api.delete("HorizontalPodAutoscaler", "app", namespace)
    proposal, current = report["proposals"]["label_selector"], report["current_replicas"]
    if proposal is None:
        return "failed metric"
    return "steady" if proposal == current else "up" if proposal > current else "down"


@pytest.mark.parametrize("first", range(0, SITUATIONS, BATCH))
def test_both_proposals_agree_with_the_controller(api, first):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        runs = [pool.submit(compare, api, index) for index in range(first, min(first + BATCH, SITUATIONS))]

    differences = [repr(run.exception()) for run in runs if run.exception()]
    assert not differences, "\n".join(differences)
    print(dict(Counter(run.result() for run in runs)))
