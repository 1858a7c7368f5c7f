"""Each what-if is asked of a dump and then carried out, by the real controllers and scheduler."""

import json
from collections import Counter

import pytest

from capacity.plan.loading import load
from tests.support.manifests import deployment, hpa, node
from tests.support.waiting import eventually
from tests.support.what_if import ZONE, affinity, ask, spread

pytestmark = pytest.mark.sandbox

KINDS = (
    "Node",
    "Pod",
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "DaemonSet",
    "ResourceQuota",
    "HorizontalPodAutoscaler",
)


class Scene:
    """Three zones with a node of four cores each, of which a DaemonSet takes one."""

    def __init__(self, api, namespace, dump):
        self.api, self.namespace, self.dump = api, namespace, dump
        agent = deployment("agent", namespace) | {"kind": "DaemonSet"}
        del agent["spec"]["replicas"]
        api.create(agent)
        self.add_nodes({zone: zone for zone in "abc"})

    def add_nodes(self, zones):
        """As real ones do, they take other pods only once their DaemonSet's is there."""
        for name, zone in zones.items():
            manifest = node(name, zone=zone)
            manifest["spec"]["unschedulable"] = True
            self.api.create(manifest)
        eventually(lambda: self.bound()["agent"] == len(self.api.list("Node")))
        for name in zones:
            self.api.patch("Node", name, {"spec": {"unschedulable": False}})

    def run(self, name, replicas, **options):
        self.api.create(deployment(name, self.namespace, replicas=replicas, **options))
        eventually(lambda: self.bound()[name] == replicas)

    def scale(self, name, replicas):
        self.api.patch("Deployment", name, {"spec": {"replicas": replicas}}, self.namespace)

    def pods(self):
        return [
            pod for pod in self.api.list("Pod", self.namespace) if "deletionTimestamp" not in pod["metadata"]
        ]

    def bound(self):
        nodes = {each["metadata"]["name"] for each in self.api.list("Node")}
        return Counter(app_of(pod) for pod in self.pods() if pod["spec"].get("nodeName") in nodes)

    def ask(self, *scale, **question):
        self.dump.write_text(json.dumps([each for kind in KINDS for each in self.api.list(kind)]))
        return ask(
            load([str(self.dump)]).snapshot, *(f"{self.namespace}/{each}" for each in scale), **question
        )

    def comes_true(self, report, replicas):
        """The pods that it calls short stay pending for its reasons, and all the others run."""
        short = {row["name"]: row for row in report["workloads"]}

        def check():
            for name, count in replicas.items():
                row = short[name]
                assert self.bound()[name] == count - row["short"]
                waiting = [
                    pod for pod in self.pods() if app_of(pod) == name and not pod["spec"].get("nodeName")
                ]
                assert len(waiting) == row["short"] - row["refused"]
                said = [
                    each.get("message", "") for pod in waiting for each in pod["status"].get("conditions", ())
                ]
                assert len(said) == len(waiting)
                assert not said or any(each.startswith(f"{row['shortfall_message']}.") for each in said)
            return True

        eventually(check)

    def closes_the_gap(self, report, replicas):
        """All the nodes that it suggests do, and each of them is used."""
        assert report["more_nodes"]["closes_gap"]
        pools = [each for shape in report["more_nodes"]["shapes"] for each in shape["zones"]]
        added = {f"added-{each['zone']}-{n}": each["zone"] for each in pools for n in range(each["nodes"])}
        self.add_nodes(added)
        eventually(lambda: all(self.bound()[name] == count for name, count in replicas.items()))
        assert added.keys() <= {pod["spec"]["nodeName"] for pod in self.pods() if app_of(pod) != "agent"}


def app_of(pod):
    return pod["metadata"]["labels"]["app"]


@pytest.fixture
def scene(sandbox, kubelet, namespace, tmp_path):
    eventually(lambda: not sandbox.api.list("Pod"))
    yield Scene(sandbox.api, namespace, tmp_path / "dump.json")
    sandbox.api.request("DELETE", "/api/v1/nodes")
    for plural in ("deployments", "daemonsets", "replicasets"):
        sandbox.api.request("DELETE", f"/apis/apps/v1/namespaces/{namespace}/{plural}")


def test_one_workload_scales_into_the_room_of_another(scene):
    scene.run("old", 3, cpu="2")
    scene.run("web", 2)
    report = scene.ask("deploy/web=14", "deploy/old=1")
    assert (report["needed"], report["placed"], report["more_nodes"]["nodes"]) == (12, 5, 3)

    scene.scale("old", 1)
    scene.scale("web", 14)
    scene.comes_true(report, {"old": 1, "web": 14})
    scene.closes_the_gap(report, {"web": 14})


def test_hpas_reach_their_maximum_within_a_quota(scene):
    api, namespace = scene.api, scene.namespace
    scene.run("cache", 1, cpu="500m", **affinity("cache"))
    scene.run("web", 1, cpu="500m", limits={"ephemeral-storage": "1Gi"})
    metadata, hard = {"name": "disk", "namespace": namespace}, {"limits.ephemeral-storage": "4Gi"}
    api.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}})
    eventually(lambda: api.get("ResourceQuota", "disk", namespace)["status"].get("used"))
    most = {"cache": 5, "web": 6}
    for name, replicas in most.items():
        api.create(hpa(name, namespace, maxReplicas=replicas))
    report = scene.ask(hpa_max=True)
    assert [(row["needed"], row["placed"], row["refused"]) for row in report["workloads"]] == [
        (5, 3, 2),
        (4, 2, 0),
    ]

    for name, replicas in most.items():
        api.patch("HorizontalPodAutoscaler", name, {"spec": {"minReplicas": replicas}}, namespace)
    scene.comes_true(report, most)


def test_a_zone_is_lost_during_a_scale_up(scene):
    scene.run("web", 6, **spread("web"))
    report = scene.ask("deploy/web=10", without=f"{ZONE}=a")
    assert (report["needed"], report["placed"], report["more_nodes"]["nodes"]) == (6, 2, 2)

    scene.api.delete("Node", "a")
    scene.scale("web", 10)
    scene.comes_true(report, {"web": 10})
    scene.closes_the_gap(report, {"web": 10})
