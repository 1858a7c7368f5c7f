"""Small manifests of storage, and the volumes of pods that use it."""

from sandbox.builders import HOSTNAME, ZONE
from sandbox.provisioner import DRIVER


def storage_class(name="fast", *, zones="", provisioner=DRIVER, mode="WaitForFirstConsumer", default=False):
    annotations = {"storageclass.kubernetes.io/is-default-class": "true"} if default else {}
    topologies = [{"matchLabelExpressions": [{"key": ZONE, "values": [*zones]}]}] if zones else []
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name, "annotations": annotations},
        "provisioner": provisioner,
        "volumeBindingMode": mode,
        "allowedTopologies": topologies,
    }


def claim_spec(storage_class="fast", *, mode="ReadWriteOnce", size="1Gi"):
    named = {} if storage_class is None else {"storageClassName": storage_class}
    return {"accessModes": [mode], "resources": {"requests": {"storage": size}}, **named}


def claim(name, namespace="default", *, bound_to="", phase="", storage_class="", **options):
    spec = claim_spec(storage_class, **options) | ({"volumeName": bound_to} if bound_to else {})
    metadata = {"name": name, "namespace": namespace}
    manifest = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}
    return manifest | ({"status": {"phase": phase}} if phase else {})


def volume(name, *, zone="", node="", labels=None, mode="ReadWriteOnce", size="1Gi", storage_class=""):
    spec = {
        "capacity": {"storage": size},
        "accessModes": [mode],
        "storageClassName": storage_class,
        "csi": {"driver": "local.example.com" if node else DRIVER, "volumeHandle": name},
    }
    if zone or node:
        where = {"key": HOSTNAME if node else ZONE, "operator": "In", "values": [node or zone]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [where]}]}}
    metadata = {"name": name, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}


def disk(name, namespace="default", *, mode="ReadWriteOnce", **where):
    """A volume, and the claim of the same name that is bound to it."""
    return [volume(name, mode=mode, **where), claim(name, namespace, bound_to=name, mode=mode)]


def attach_limit(node, count):
    drivers = [{"name": DRIVER, "nodeID": node, "allocatable": {"count": count}}]
    metadata = {"name": node}
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSINode",
        "metadata": metadata,
        "spec": {"drivers": drivers},
    }


def uses(claim, name="data"):
    return {"name": name, "persistentVolumeClaim": {"claimName": claim}}


def own_volume(storage_class="fast", name="scratch", **options):
    return {
        "name": name,
        "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(storage_class, **options)}},
    }
