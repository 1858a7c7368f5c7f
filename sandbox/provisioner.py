"""Stands in for the CSI driver of zonal disks: a claim gets a volume in the zone of its pod's node."""

from sandbox.api import Api, Object
from sandbox.builders import ZONE
from sandbox.stand_in import StandIn

DRIVER = "disk.example.com"


class Provisioner(StandIn):
    def __init__(self, api: Api, interval: float = 0.2) -> None:
        super().__init__(api, interval)

    def step(self) -> None:
        for claim in self.api.list("PersistentVolumeClaim"):
            annotations = claim["metadata"].get("annotations", {})
            node = annotations.get("volume.kubernetes.io/selected-node")
            is_asked = annotations.get("volume.kubernetes.io/storage-provisioner") == DRIVER
            if node and is_asked and not claim["spec"].get("volumeName"):
                with self.surviving(claim["metadata"]["name"]):
                    self.api.create(_volume_for(claim, self.api.get("Node", node) or {}))


def _volume_for(claim: Object, node: Object) -> Object:
    metadata, asked = claim["metadata"], claim["spec"]
    name = f"pvc-{metadata['uid']}"
    spec = {
        "capacity": asked["resources"]["requests"],
        "accessModes": asked["accessModes"],
        "storageClassName": asked["storageClassName"],
        "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
        "csi": {"driver": DRIVER, "volumeHandle": name},
    }
    if zone := node.get("metadata", {}).get("labels", {}).get(ZONE):
        term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
