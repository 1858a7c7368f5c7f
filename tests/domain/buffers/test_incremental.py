"""An assessment that reuses the last one's work equals one that starts from nothing."""

from datetime import timedelta
from random import Random

import pytest

from capacity.domain import names
from capacity.domain.buffers import sizes
from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.buffers.placeholders.caps import InjectionPolicy, parse_cap
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.steering import Learnt, Steering, TargetState
from capacity.domain.fit import room
from capacity.domain.intake.documents import read_manifest
from capacity.domain.objects import kinds
from tests.domain.admission.test_admitted import webhook
from tests.domain.boosts.boosted import marked, pod_manifest
from tests.domain.buffers.test_writers import INJECTS, SIZES
from tests.support.manifests import buffer, container, deployment, hpa, node, pod, pod_template
from tests.support.planning_ahead import PAUSE
from tests.support.pools import booking, node_pool, pool_node
from tests.support.snapshots import NOW, snapshot_of
from tests.support.storage import attach_limit, claim_spec, disk, own_volume, storage_class, uses
from tests.support.what_if import HOSTNAME, ZONE, affinity, owned, running, spread

NAMESPACES, APPS = ("a", "b", "c"), ("web", "db", "job")
INJECT = InjectionPolicy(cluster_cap=parse_cap("pods=12,*=1000000Gi"))


class Cluster:
    def __init__(self, seed):
        self.random, self.objects, self.snapshot = Random(seed), {}, Snapshot()
        self.nodes = [f"n{each}" for each in range(self.pick(5, 40, 40))]
        self.put(storage_class())
        for name in self.nodes:
            self.node(name)
        for _ in range(12):
            self.template()
            self.buffer()
        for _ in self.nodes:
            self.pod()

    def pick(self, *options):
        return self.random.choice(options)

    def name(self, count):
        return f"x{self.random.randrange(count)}"

    def put(self, manifest):
        kind, obj = read_manifest(manifest)
        self.objects[obj.uid] = manifest
        self.snapshot.put(kind, obj)

    def shape(self):
        app, key = self.pick(*APPS), self.pick(ZONE, HOSTNAME)
        rules = self.pick(*[{}] * 8, spread(app, key), affinity(app, key), affinity(app, key, "podAffinity"))
        for terms in rules.get("affinity", {}).values():
            [[term]] = terms.values()
            term |= self.pick({}, {}, {"namespaces": ["a"]}, {"namespaceSelector": {}})
        others = self.pick(
            *[{}] * 8, {"nodeSelector": {ZONE: "z"}}, {"preemptionPolicy": "Never"}, {"priority": 5}
        )
        ports = self.pick(*[[]] * 9, [{"hostPort": 80}])
        others |= {"containers": [container(ports=ports)]} if ports else {}
        return {"cpu": self.pick("500m", "1", "2"), "labels": {"app": self.pick(*APPS)}, **rules, **others}

    def node(self, name=None):
        name = name or self.pick(*self.nodes)
        self.put(node(name, cpu=self.pick(2, 4, 4), zone=self.pick(*"xxyyyz")))
        self.put(attach_limit(name, self.pick(1, 3)))

    def template(self):
        volumes = self.pick(*[[]] * 12, [own_volume()])
        self.put(pod_template(self.name(2), self.pick(*NAMESPACES), volumes=volumes, **self.shape()))

    def buffer(self):
        manifest = buffer(
            self.name(5), self.pick(*NAMESPACES), template=self.name(2), replicas=self.pick(0, 1, 1, 2, 3)
        )
        schedule = self.pick(*[{}] * 9, {names.SCHEDULE_ANNOTATION: "timezone: UTC; 5 9 * * * for 10m: 4"})
        manifest["metadata"] |= {
            "creationTimestamp": f"202{self.pick(0, 1)}-01-01T00:00:00Z",
            "annotations": schedule,
        }
        self.put(manifest)

    def pod(self):
        where = self.pick(
            *[{"nodeName": self.pick(*self.nodes)}] * 5, {}, {"status": {"nominatedNodeName": "n1"}}
        )
        self.put(pod(self.name(60), self.pick(*NAMESPACES), **self.shape(), **where))

    def holder(self):
        on, owners = self.pick(*self.nodes), [*self.snapshot.all(kinds.BUFFER)]
        if owners and self.pick(True, False):
            labels = {names.BUFFER_UID_LABEL: self.pick(*owners).uid}
            self.put(pod(self.name(9), names.PLACEHOLDER_NAMESPACE, labels=labels, nodeName=on))
        else:
            pauses = {"name": "c", "image": PAUSE, "resources": {"requests": {"cpu": "1"}}}
            self.put(pod(self.name(4), "spare", nodeName=on, priority=-1, containers=[pauses]))

    def boost(self):
        manifest = pod_manifest(marked(), self.name(3))
        manifest["spec"]["nodeName"] = self.pick(*self.nodes)
        self.put(manifest)

    def rule(self):
        kind, spec = self.pick(
            ("ResourceQuota", {"hard": {"requests.cpu": self.pick("3", "30")}}),
            (
                "LimitRange",
                {"limits": [{"type": "Container", "default": {"memory": self.pick("1Gi", "6Gi")}}]},
            ),
        )
        metadata = {"name": "rule", "namespace": self.pick(*NAMESPACES)}
        self.put({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec})

    def delete(self):
        kind, obj = read_manifest(self.objects.pop(self.pick(*self.objects)))
        self.snapshot.remove(kind, obj.uid)

    def change(self):
        rare = self.node, self.template, self.boost, self.rule
        self.pick(*[self.pod] * 12, *[self.delete] * 5, *[self.buffer, self.holder] * 3, *rare)()


class Small(Cluster):
    """One namespace, in which each kind of change comes often enough to meet a buffer that depends on it."""

    NODES, BUFFERS, CHANGES = 12, 4, ()

    def __init__(self, seed):
        self.random, self.objects, self.snapshot = Random(seed), {}, Snapshot()
        self.nodes = [f"n{each}" for each in range(self.NODES)]
        self.put(storage_class())
        for name in self.nodes:
            self.node(name)
        for change in [*self.CHANGES] * 3 + ["buffer"] * 2 * self.BUFFERS:
            getattr(self, change)()

    def change(self):
        getattr(self, self.pick(*self.CHANGES * 3, "buffer", "delete"))()

    def made(self, manifest, **metadata):
        manifest["metadata"] |= {"creationTimestamp": f"202{self.random.randrange(5)}-01-01T00:00:00Z"}
        manifest["metadata"] |= metadata
        self.put(manifest)

    def template(self):
        self.put(pod_template(self.name(2), "a", **self.shape()))

    def buffer(self, **metadata):
        spec = {"template": self.name(2), "replicas": self.pick(1, 2, 3)}
        self.made(buffer(self.name(self.BUFFERS), "a", **spec), **metadata)

    def pod(self):
        self.put(pod(self.name(30), "a", **self.shape(), nodeName=self.pick(*self.nodes)))


class Workloads(Small):
    """Buffers take their shape from the newest pod under a Deployment, and their size from it or a target."""

    CHANGES = ("deployment", "replica_set", "child", "child", "hpa", "steer", "managed_template", "status")

    def buffer(self):
        target = self.pick({}, {names.TARGET_ANNOTATION: "95"})
        manifest = buffer(self.name(4), "a", deployment=self.name(2), percentage=50)
        self.made(manifest, annotations=target)

    def deployment(self):
        self.put(deployment(self.name(2), "a", replicas=self.pick(1, 2, 5), cpu=self.pick("1", "2")))

    def replica_set(self):
        manifest = deployment(f"set-{self.name(2)}", "a") | {"kind": "ReplicaSet"}
        self.made(manifest, ownerReferences=[owner("Deployment", self.name(2))])

    def child(self):
        manifest = pod(self.name(6), "a", cpu=self.pick("100m", "200m", "300m"), nodeName="n0")
        self.made(manifest, ownerReferences=[owner("ReplicaSet", f"set-{self.name(2)}")])

    def hpa(self):
        manifest = hpa(self.name(2), "a", maxReplicas=self.pick(3, 6, 9))
        manifest["metadata"]["name"] = f"of-{manifest['metadata']['name']}"
        self.put(manifest)

    def steer(self):
        uids = [each.uid for each in self.snapshot.all(kinds.BUFFER)]
        learnt = {uid: Learnt(TargetState.LEARNT, self.pick(4, 4, 4, 7)) for uid in uids}
        backed_off = {uid for uid in uids if self.pick(True, False)}
        self.snapshot.steering = Steering(learnt, self.pick(*[True] * 5, False), True, backed_off)

    def managed_template(self):
        manifest = pod_template(f"capacitybuffer-{self.name(4)}-pod-template", "a", cpu=self.pick(1, 2))
        self.made(manifest, labels=self.pick(*[names.MANAGED_BY] * 4, {}))

    def status(self):
        if buffers := [each for each in self.objects.values() if each["kind"] == kinds.BUFFER.name]:
            fields = self.pick(SIZES, SIZES, SIZES, {}, INJECTS)
            self.made(self.pick(*buffers), managedFields=[{"manager": "autoscaler", "fieldsV1": fields}])


class Admission(Small):
    """Buffers learn from the pods of other workloads what webhooks would add to theirs."""

    CHANGES = ("template", "deployment", "child", "child", "child")

    def __init__(self, seed):
        super().__init__(seed)
        chosen = self.pick({}, {"objectSelector": {"matchLabels": {"traced": "yes"}}})
        self.put(webhook("agent.example", "2022-06-01T00:00:00Z", **chosen))

    def marks(self):
        return self.pick({"app": "x"}, {"traced": "yes"}, {"sidecar.istio.io/inject": "true"})

    def template(self):
        self.put(pod_template(self.name(2), "a", labels=self.marks()))

    def deployment(self):
        self.put(deployment(f"app-{self.name(2)}", self.pick(*"aab"), labels=self.marks()))

    def child(self):
        added = self.pick([], *([container(name, cpu=self.pick(1, 2))] for name in ("agent", "istio-proxy")))
        manifest = pod(self.name(3), self.pick(*"aab"), containers=[container(), *added], nodeName="n0")
        self.made(manifest, ownerReferences=[owner("Deployment", f"app-{self.name(2)}")])


class Quotas(Small):
    CHANGES = ("template", "use", "use", "buffer")

    def use(self):
        key = self.pick(*["requests.cpu"] * 9, "pods")
        status = {"hard": {key: "24"}, "used": {key: self.pick("0", "2", "6", "10", "14", "25")}}
        metadata = {"name": "rule", "namespace": "a"}
        self.put({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "status": status})


class Volumes(Small):
    CHANGES = ("template", "disk", "user", "user", "pod", "limit", "stateful_set")

    def buffer(self):
        manifest = buffer(self.name(4), "a", deployment="db", replicas=2)
        manifest["spec"]["scalableRef"]["kind"] = "StatefulSet"
        self.pick(super().buffer, super().buffer, lambda: self.made(manifest))()

    def volumes(self):
        return self.pick([own_volume()], [uses(f"data-db-{self.pick(1, 2)}")])

    def template(self):
        self.put(pod_template(self.name(2), "a", cpu="100m", volumes=self.volumes()))

    def stateful_set(self):
        manifest = deployment("db", "a", replicas=self.pick(0, 1)) | {"kind": "StatefulSet"}
        manifest["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim_spec()}]
        self.put(manifest)

    def disk(self):
        mode = self.pick("ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany")
        for each in disk(f"data-db-{self.pick(1, 2)}", "a", mode=mode, zone=self.pick(*"xy")):
            self.put(each)

    def user(self):
        self.put(pod(self.name(4), "a", cpu="10m", volumes=self.volumes(), nodeName=self.pick(*self.nodes)))

    def limit(self):
        self.put(attach_limit(self.pick(*self.nodes), self.pick(0, 1, 3)))


class Nodes(Small):
    """Nodes come, go and are cordoned under buffers and their placeholders, beside a pool."""

    NODES, BUFFERS = 30, 8
    CHANGES = ("template", "pod", "node", "cordon", "cordon", "placeholders", "pool", "booking", "pending")

    def node(self, name=None):
        name = name or f"n{self.random.randrange(self.NODES + 4)}"
        self.put(pool_node(name, cpu=self.pick(4, 4, 8), zone=self.pick(*"xxxxxxyyyyyyz")))

    def template(self):
        rule = spread("web")
        rule["topologySpreadConstraints"][0]["nodeTaintsPolicy"] = self.pick("Honor", "Ignore")
        shape = self.pick(self.shape(), rule | {"labels": {"app": "web"}})
        self.put(pod_template(self.name(2), "a", **shape))

    def cordon(self):
        manifest = self.pick(*(each for each in self.objects.values() if each["kind"] == "Node"))
        self.put(self.pick(manifest | {"spec": {}}, _cordoned(manifest)))

    def placeholders(self):
        found = assess_buffers(Snapshot(map(read_manifest, self.objects.values())), NOW, inject=INJECT)
        for shape, name in found.injection.create[:4]:
            manifest = shape.manifest(name)
            self.put(manifest | {"spec": manifest["spec"] | {"nodeName": self.pick("", *self.nodes)}})

    def pool(self):
        self.put(node_pool(limits={"cpu": self.pick("10", "1000")}))

    def booking(self):
        self.put(booking("batch", "a", template=self.name(2), at=NOW + timedelta(minutes=self.pick(0, 5))))

    def pending(self):
        self.put(pod(f"pending-{self.name(4)}", "a", **self.shape()))


def owner(kind, name):
    return {"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": True}


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """So that forty nodes behave as thousands do."""
    monkeypatch.setattr(room, "_ALL_COMPARED", 8)
    monkeypatch.setattr(room, "_SMALLEST_SAMPLE", 2)
    monkeypatch.setattr(room, "_MANY_GROUPS", 3)


SEEDS = {Cluster: 12, Workloads: 6, Admission: 6, Quotas: 4, Volumes: 6, Nodes: 6}


@pytest.mark.parametrize(("kind", "seed"), [(kind, seed) for kind in SEEDS for seed in range(SEEDS[kind])])
def test_it_equals_a_full_pass_after_every_change(kind, seed):
    cluster, found, reused = kind(seed), None, 0
    for minute in range(25):
        for _ in range(cluster.pick(0, 1, 1, 2, 4)):
            cluster.change()
        now, earlier = NOW + timedelta(minutes=minute), found
        found = assess_buffers(cluster.snapshot, now, inject=INJECT, earlier=earlier)
        fresh = Snapshot(read_manifest(manifest) for _, manifest in sorted(cluster.objects.items()))
        fresh.steering = cluster.snapshot.steering
        full = assess_buffers(fresh, now, inject=INJECT)
        assert (found.verdicts, found.zones) == (full.verdicts, full.zones), minute
        assert sorted(map(repr, found.findings)) == sorted(map(repr, full.findings))
        assert found.injection.create == full.injection.create
        assert {each.uid for each in found.injection.delete} == {each.uid for each in full.injection.delete}
        reused += len({*map(id, found.verdicts)} & {*map(id, earlier.verdicts if earlier else ())})
    assert reused


def test_a_pod_sizes_only_its_own_workloads_buffer_again(monkeypatch):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "all", "namespace": "shop"}}
    objects = [node("n", cpu=64), pod_template(namespace="shop"), quota | {"spec": {"hard": {"pods": "99"}}}]
    for app in APPS:
        objects += [*running(app, "n"), buffer(app, "shop", deployment=app, replicas=1)]
        objects += [buffer(f"like-{app}", "shop", template="shape", replicas=1)]
    snapshot = Snapshot(map(read_manifest, objects))
    earlier, sized, size_one = assess_buffers(snapshot, NOW), [], sizes.size_one
    monkeypatch.setattr(sizes, "size_one", lambda *given: sized.append(given[0].name) or size_one(*given))
    snapshot.put(*read_manifest(running("web", "n", "n")[-1]))
    snapshot.put(*read_manifest(objects[2] | {"status": {"used": {"pods": "4"}}}))
    assess_buffers(snapshot, NOW, earlier=earlier)
    assert sized == ["web"]


def _cordoned(manifest):
    taints = [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]
    return manifest | {"spec": {"unschedulable": True, "taints": taints}}


def _with(manifest, **metadata):
    return manifest | {"metadata": manifest["metadata"] | metadata}


def _spare(name="spare", replicas=2, namespace="default", **shape):
    return [pod_template(name, namespace, **shape), buffer(name, namespace, template=name, replicas=replicas)]


def _spreading(**rule):
    rules = [spread("web")["topologySpreadConstraints"][0] | rule]
    return _spare(labels={"app": "web"}, topologySpreadConstraints=rules)


MANY, GPU, TRACED = [node(f"n{each}", zone="x") for each in range(40)], "nvidia.com/gpu", {"traced": "yes"}
TRACED_APP = [_with(deployment("app", "shop", labels=TRACED), uid="Deployment-app")]
TRACED_POD = pod("p", "shop", containers=[container(), container("agent")], nodeName="n0")
PLACEHOLDER = pod("held", names.PLACEHOLDER_NAMESPACE, labels={names.BUFFER_UID_LABEL: "own"}, nodeName="n1")
ON_A_PORT = {"containers": [container(ports=[{"hostPort": 80}])], "nodeSelector": {HOSTNAME: "n0"}}
ON_ONE_DISK = {"cpu": "10m", "volumes": [own_volume()], "nodeSelector": {HOSTNAME: "n0"}}
# Each is too rare for the random clusters: what is there, and the change.
RARE = {
    "a cordoned node fills up": (
        [node("open", cpu=1), _cordoned(node("shut")), *_spare()],
        pod(cpu=4, nodeName="shut"),
    ),
    "an HPA bounds a learnt size": (
        [
            deployment(),
            _with(
                buffer(deployment="app", replicas=1), uid="own", annotations={names.TARGET_ANNOTATION: "95"}
            ),
        ],
        _with(hpa(maxReplicas=3), name="other"),
    ),
    "a pod shows what a webhook adds to some labels": (
        [
            webhook("agent.example", objectSelector={"matchLabels": TRACED}),
            *TRACED_APP,
            *_spare(namespace="shop", labels=TRACED),
        ],
        owned(TRACED_POD, "Deployment", "app"),
    ),
    "a node is tainted for devices": (
        _spare(limits={GPU: "1"}),
        node("gpu", resources={GPU: "2"}, taints=[{"key": GPU, "effect": "NoSchedule"}]),
    ),
    "the last placeholder ends": (
        [*MANY, *_spare("a", 1), _with(buffer(template="a", replicas=2), uid="own"), PLACEHOLDER],
        PLACEHOLDER | {"status": {"phase": "Failed"}},
    ),
    "a full node moves to a new zone": (
        [*MANY, node("far", cpu=0, zone="x"), *_spreading()],
        node("far", cpu=0, zone="y"),
    ),
    "a zone's only node is uncordoned": (
        [*MANY, _cordoned(node("far", cpu=0, zone="y")), *_spreading(nodeTaintsPolicy="Honor")],
        node("far", cpu=0, zone="y"),
    ),
    "an older buffer has the port": (
        [*MANY, *_spare("a", 1, **ON_A_PORT), *_spare("b", 0, **ON_A_PORT)],
        _spare("b", 1)[1],
    ),
    "an older buffer has the disk": (
        [
            *MANY,
            storage_class(),
            attach_limit("n0", 1),
            *_spare("a", 1, **ON_ONE_DISK),
            *_spare("b", 0, **ON_ONE_DISK),
        ],
        _spare("b", 1)[1],
    ),
    "a pod takes its claim": (
        [
            *MANY,
            storage_class(),
            attach_limit("n0", 3),
            *disk("data"),
            *_spare(replicas=1, volumes=[uses("data")]),
        ],
        pod(cpu="1m", volumes=[uses("data")], nodeName="n1"),
    ),
    "an older buffer repels it": (
        [*MANY, *_spare("a", 1, **affinity("db", ZONE)), *_spare("b", 0, labels={"app": "db"})],
        _spare("b", 1)[1],
    ),
    "a booking repels one of two like pending pods": (
        [
            *(node("a", cpu=8, zone="x"), node("b", cpu=2, zone="y")),
            *(pod_template(nodeSelector={ZONE: "x"}, **affinity("db", ZONE)), booking(count=1)),
            *(pod("first", labels={"app": "web"}), *_spare(replicas=9)),
        ],
        pod("second", labels={"app": "db"}),
    ),
    "a zone's first node moves to another": (
        [node("a", zone="x"), node("b", zone="y"), node("c", zone="x"), *_spreading(), _spare(replicas=1)[1]],
        node("a", zone="y"),
    ),
}


@pytest.mark.parametrize(("objects", "change"), RARE.values(), ids=RARE)
def test_it_equals_a_full_pass_after_a_rare_change(objects, change):
    snapshot, fresh = snapshot_of(*objects), snapshot_of(*objects, change)
    snapshot.steering = fresh.steering = Steering({"own": Learnt(TargetState.LEARNT, 5)}, may_size=True)
    earlier = assess_buffers(snapshot, NOW)
    snapshot.put(*read_manifest(change))
    found = assess_buffers(snapshot, NOW, earlier=earlier)
    assert earlier != found == assess_buffers(fresh, NOW)


def test_a_pod_far_from_a_buffer_does_not_place_it_again(monkeypatch):
    nodes = [node(f"n{each}") for each in range(200)]
    objects = [
        *nodes,
        pod_template(),
        *(buffer(f"b{each}", template="shape", replicas=1) for each in range(20)),
    ]
    snapshot = Snapshot(map(read_manifest, objects))
    earlier, placed, place = assess_buffers(snapshot, NOW), [], room.Room.place
    monkeypatch.setattr(room.Room, "place", lambda *given, **more: placed.append(1) or place(*given, **more))
    (on,) = earlier.verdicts[0].result.placement.nodes
    snapshot.put(*read_manifest(pod("large", "other", cpu=4, nodeName=on)))
    found = assess_buffers(snapshot, NOW, earlier=earlier)
    assert on not in found.verdicts[0].result.placement.nodes
    assert 1 <= len(placed) <= 4


def test_a_pod_that_its_rules_select_moves_a_buffer_from_afar():
    nodes = [node(f"n{each}", zone="xy"[each % 2]) for each in range(200)]
    objects = [*nodes, pod_template(**affinity("db", ZONE)), buffer(template="shape", replicas=1)]
    snapshot = Snapshot(map(read_manifest, objects))
    earlier = assess_buffers(snapshot, NOW)
    (step,) = earlier.today.steps.values()
    (on,) = step.outcome.placement.nodes
    same_zone = {f"n{each}" for each in range(int(on[1:]) % 2, 200, 2)}
    far = min(same_zone - {*step.outcome.placement.looked_at})
    snapshot.put(*read_manifest(pod("db", labels={"app": "db"}, nodeName=far)))
    found = assess_buffers(snapshot, NOW, earlier=earlier)
    assert found.verdicts == assess_buffers(snapshot, NOW).verdicts
    assert same_zone.isdisjoint(found.verdicts[0].result.placement.nodes)
