"""Gives a random cluster's pod some volumes, and the cluster the storage that they lead to."""

from sandbox.builders import ZONE
from tests.support import storage

VOLUME_RULES = (
    "bound",
    "allowed_zones",
    "attach_limits",
    "unusable",
    "exclusive",
    "local",
    "zone_label",
    "shared_limit",
)


class Volumes:
    def __init__(self, generator, cluster):
        self.pick, self.chance, self.names = generator.pick, generator.chance, generator.names
        self.cluster, self.prefix = cluster, generator.prefix

    def add(self, rule):
        self.cluster.rules += sorted({rule, *[self.pick(*VOLUME_RULES[:3])] * self.chance(0.3)})
        rules = [each for each in self.cluster.rules if each in VOLUME_RULES]
        self.cluster.shape["spec"]["volumes"] = [
            volume | {"name": f"volume{number}"}
            for number, volume in enumerate(
                volume
                for each in rules
                for volume in getattr(self, each)(f"{self.prefix}-{each.replace('_', '-')}")
            )
        ]

    def store(self, *manifests):
        self.cluster.storage += manifests

    def mounted_by_some_residents(self, claim, probability):
        for resident in self.cluster.pods:
            if resident["metadata"]["namespace"] == "shop" and self.chance(probability):
                volumes = resident["spec"].setdefault("volumes", [])
                volumes.append(storage.uses(claim, f"volume{len(volumes)}"))

    def limit_nodes(self, name):
        if not any(each["kind"] == "CSINode" for each in self.cluster.storage):
            self.store(
                *(storage.attach_limit(node, self.pick(1, 2, 3)) for node in self.names if self.chance(0.8))
            )
        for number in range(3):
            self.store(*storage.disk(f"{name}-{number}", "shop"))
            self.mounted_by_some_residents(f"{name}-{number}", 0.5)

    def bound(self, name):
        self.store(*storage.disk(name, "shop", zone=self.pick(*"abc")))
        return [storage.uses(name)]

    def zone_label(self, name):
        key = self.pick(ZONE, "failure-domain.beta.kubernetes.io/zone")
        self.store(*storage.disk(name, "shop", labels={key: self.pick("a", "b", "a__c")}))
        return [storage.uses(name)]

    def allowed_zones(self, name):
        self.store(storage.storage_class(name, zones=self.pick("a", "ab", "bc")))
        return [storage.own_volume(name)]

    def attach_limits(self, name):
        self.store(storage.storage_class(name))
        self.limit_nodes(name)
        return [storage.own_volume(name)] * self.pick(1, 1, 2)

    def shared_limit(self, name):
        self.limit_nodes(name)
        return [storage.uses(f"{name}-{number}") for number in range(self.pick(1, 2))]

    def unusable(self, name):
        if self.chance(0.5):
            self.store(
                storage.storage_class(name, mode="Immediate"), storage.claim(name, "shop", storage_class=name)
            )
        return [storage.uses(name)]

    def exclusive(self, name):
        self.store(*storage.disk(name, "shop", mode="ReadWriteOncePod"))
        self.mounted_by_some_residents(name, 0.15)
        return [storage.uses(name)]

    def local(self, name):
        self.store(storage.storage_class(name, provisioner="kubernetes.io/no-provisioner"))
        for number in range(self.pick(2, 4, 6)):
            where = {"node": self.pick(*self.names), "size": self.pick("1Mi", "1Gi", "2Gi")}
            self.store(storage.volume(f"{name}-{number}", storage_class=name, **where))
        return [storage.own_volume(name)]
