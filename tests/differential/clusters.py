"""Random small clusters, each with one pod to copy, that between them use every scheduling rule."""

from dataclasses import dataclass, field
from random import Random

from sandbox.builders import HOSTNAME, ZONE
from tests.differential.volumes import VOLUME_RULES, Volumes
from tests.support.manifests import container, node, pod

RACK, GPU = "example.com/rack", "example.com/gpu"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
APPS = ("web", "db", "new")
NAMESPACES = [
    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": team}}}
    for name, team in (("shop", "red"), ("bank", "blue"), ("mail", "red"))
]
RULES = (
    "shape",
    "extended",
    "tolerations",
    "node_selector",
    "node_affinity",
    "host_ports",
    "affinity",
    "anti_affinity",
    "spread",
)


@dataclass
class Cluster:
    nodes: list[dict]
    pods: list[dict]
    shape: dict  # The pod to copy.
    rules: list[str]
    storage: list[dict] = field(default_factory=list)  # Volumes come before the claims that name them.


def random_cluster(seed, index):
    """Names carry the index, so that nothing is left of one cluster in the scheduler's view of the next."""
    return _Generator(Random(f"{seed}/{index}"), f"c{index}").cluster(RULES[index % len(RULES)])


def random_cluster_with_volumes(seed, index):
    generator = _Generator(Random(f"{seed}/volumes/{index}"), f"v{index}")
    cluster = generator.cluster("tolerations", most_others=index % 3 == 0)
    Volumes(generator, cluster).add(VOLUME_RULES[index % len(VOLUME_RULES)])
    return cluster


class _Generator:
    def __init__(self, random, prefix):
        self.random, self.prefix = random, prefix
        self.names = [f"{prefix}-n{each}" for each in range(random.randint(2, 7))]

    def cluster(self, rule, most_others=2):
        rules = sorted(
            {rule, *self.random.choices((*RULES, "spread"), k=self.random.randint(0, most_others))}
        )
        shape = pod(self.prefix, "shop", labels=self.labels("new"), cpu=self.pick("700m", "1", "1500m"))
        for name in rules:
            getattr(self, name)(shape["spec"])
        residents = [self.resident(each) for each in range(self.random.randint(0, 10))]
        return Cluster([self.node(name) for name in self.names], residents, shape, rules)

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def sometimes(self, probability, fields):
        return {key: value for key, value in fields.items() if self.chance(probability)}

    def labels(self, app):
        return {"app": app} | self.sometimes(0.8, {"version": self.pick("1", "2")})

    def node(self, name):
        labels = {ZONE: self.pick(*"abc"), RACK: self.pick(*"xyz"), "disk": self.pick("ssd", "hdd")}
        effect = self.pick("NoSchedule", "NoExecute", "PreferNoSchedule")
        manifest = node(
            name,
            cpu=self.pick("1930m", "3", "4"),
            memory=self.pick("4Gi", "7Gi", "8G"),
            pods=self.pick(3, 110, 110, 110),
            labels=self.sometimes(0.9, labels | {"generation": self.pick("3", "5", "12", "1_0")}),
            taints=[{"key": "pool", "value": self.pick(*"ab"), "effect": effect}] * self.chance(0.2),
            resources=self.sometimes(0.7, {GPU: self.pick("1", "4")}),
            ready=self.chance(0.93),
        )
        manifest["spec"]["unschedulable"] = self.chance(0.07)
        return manifest

    def resident(self, number):
        manifest = pod(
            f"{self.prefix}-p{number}",
            self.pick("shop", "shop", "bank", "mail"),
            labels=self.labels(self.pick(*APPS)),
            cpu=self.pick(None, "100m", "500m", "1"),
            memory=self.pick(None, "0.5Gi", "2G"),
            nodeName=self.pick(*self.names),
        )
        for add, probability in ((self.shape, 0.1), (self.extended, 0.1), (self.host_ports, 0.2)):
            if self.chance(probability):
                add(manifest["spec"])
        if self.chance(0.12):
            self.anti_affinity(manifest["spec"])
        if self.chance(0.1):
            manifest["status"] = {"phase": self.pick("Succeeded", "Failed")}
        elif self.chance(0.15):
            manifest["status"] = self.resizing()
        elif self.chance(0.12):
            manifest["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
        return manifest

    def resizing(self):
        status = {
            "name": "main",
            "allocatedResources": {"cpu": self.pick("200m", "1500m")},
            "resources": {"requests": {"cpu": self.pick("200m", "1200m")}},
        }
        pending = {
            "type": "PodResizePending",
            "status": "True",
            "reason": self.pick("Deferred", "Infeasible"),
        }
        return {"phase": "Running", "containerStatuses": [status], "conditions": [pending] * self.chance(0.6)}

    def shape(self, spec):
        spec["containers"].append(container("limited", cpu=None, limits={"memory": self.pick("1Gi", "2G")}))
        spec["initContainers"] = [
            container(
                f"init{each}", cpu=self.pick("200m", "1"), **self.sometimes(0.5, {"restartPolicy": "Always"})
            )
            for each in range(self.random.randint(0, 2))
        ]
        if self.chance(0.3):
            spec["resources"] = self.pick({"requests": {"cpu": "3500m"}}, {"limits": {"cpu": "4"}})

    def extended(self, spec):
        limits = self.pick({GPU: self.pick("1", "2")}, {"ephemeral-storage": self.pick("30Gi", "60G")})
        spec["containers"].append(container("device", cpu=None, limits=limits))

    def tolerations(self, spec):
        options = [
            {"operator": "Exists"},
            {"key": "pool", "operator": "Exists"},
            {"key": "pool", "value": "a"},
            {"key": "pool", "operator": "Equal", "value": "b", "effect": "NoSchedule"},
            {"operator": "Exists", "effect": "NoExecute"},
            {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
        ]
        spec["tolerations"] = self.random.sample(options, self.random.randint(1, 2))

    def node_selector(self, spec):
        spec["nodeSelector"] = self.pick({"disk": "ssd"}, {ZONE: "a"}, {"kubernetes.io/os": "linux"})

    def node_affinity(self, spec):
        terms = [self.node_term() for _ in range(self.random.randint(1, 2))]
        spec.setdefault("affinity", {})["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": terms}}

    def node_term(self):
        if self.chance(0.25):
            name = _expression("metadata.name", self.pick("In", "In", "NotIn"), self.pick(*self.names))
            return {"matchFields": [name]}
        options = [
            _expression(ZONE, self.pick("In", "NotIn"), *self.random.sample("abc", 2)),
            _expression("disk", self.pick("Exists", "Exists", "DoesNotExist")),
            _expression("generation", self.pick("Gt", "Lt"), self.pick("4", "11")),
        ]
        return {"matchExpressions": self.random.sample(options, self.pick(0, 1, 1, 1, 1, 2))}

    def host_ports(self, spec):
        port = self.pick(80, 80, 443)
        fields = self.sometimes(0.3, {"protocol": "UDP", "hostIP": self.pick("127.0.0.1", "127.0.0.2")})
        if self.chance(0.2):
            spec["hostNetwork"] = True
        else:
            fields["hostPort"] = port
        owner = container("listener", cpu=None, ports=[{"containerPort": port, **fields}])
        if self.chance(0.3):
            init = owner | self.sometimes(0.6, {"restartPolicy": "Always"})
            spec.setdefault("initContainers", []).append(init)
        else:
            spec["containers"].append(owner)

    def affinity(self, spec):
        terms = [self.pod_term() for _ in range(self.pick(1, 1, 1, 2))]
        spec.setdefault("affinity", {})["podAffinity"] = {REQUIRED: terms}

    def anti_affinity(self, spec):
        terms = [self.pod_term() for _ in range(self.pick(1, 1, 2))]
        spec.setdefault("affinity", {})["podAntiAffinity"] = {REQUIRED: terms}

    def pod_term(self):
        term = {"topologyKey": self.pick(HOSTNAME, ZONE, RACK), "labelSelector": self.selector()}
        scope = {
            "namespaces": self.pick(["bank"], ["shop", "mail"]),
            "namespaceSelector": self.pick({}, {"matchLabels": {"team": self.pick("red", "blue")}}),
            self.pick("matchLabelKeys", "mismatchLabelKeys"): ["version"],
        }
        return term | self.sometimes(0.25, scope)

    def selector(self):
        own = {"matchLabels": {"app": "new"}}
        expression = _expression("app", self.pick("In", "NotIn"), *self.random.sample(APPS, 2))
        return self.pick(
            own, own, own, {"matchLabels": {"app": "web"}}, {"matchExpressions": [expression]}, {}
        )

    def spread(self, spec):
        spec["topologySpreadConstraints"] = [
            {
                "topologyKey": key,
                "maxSkew": self.pick(1, 1, 2, 3),
                "whenUnsatisfiable": "DoNotSchedule",
                "labelSelector": self.selector(),
            }
            | self.sometimes(0.3, self.spread_options())
            for key in self.random.sample((HOSTNAME, ZONE, RACK), self.pick(1, 1, 2))
        ]

    def spread_options(self):
        return {
            "minDomains": self.pick(2, 3, 4),
            "matchLabelKeys": ["version"],
            "nodeAffinityPolicy": self.pick("Honor", "Ignore"),
            "nodeTaintsPolicy": self.pick("Honor", "Honor", "Ignore"),
        }


def _expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}
