"""A buffer's placeholder, built from an allow-list: nothing else of the chunk can reach the cluster."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

from capacity.domain import names
from capacity.domain.buffers.chunk import Chunk
from capacity.domain.fit.demand import Term
from capacity.domain.fit.unverified import unverified_constraints
from capacity.domain.objects import kinds
from capacity.domain.objects.buffers import CapacityBuffer
from capacity.domain.objects.cluster import PriorityClass
from capacity.domain.objects.codec import encode, to_document
from capacity.domain.objects.pods import PodSpec
from capacity.domain.quantity import format_amounts
from capacity.domain.snapshot import Snapshot

# The lowest that Cluster Autoscaler still adds nodes for.
PRIORITY = -10
SHAPE_LABEL = names.PREFIX + "shape"
BUFFER_ANNOTATION = names.PREFIX + "buffer"

_OVERCOMMITTABLE = ("cpu", "memory", "ephemeral-storage")  # Any other resource needs an equal limit.

NAMESPACE_MANIFEST = {
    "apiVersion": "v1",
    "kind": "Namespace",
    "metadata": {
        "name": names.PLACEHOLDER_NAMESPACE,
        "labels": {"pod-security.kubernetes.io/enforce": "restricted", **names.MANAGED_BY},
    },
}
PRIORITY_CLASS_MANIFEST = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": names.PLACEHOLDER_PRIORITY_CLASS, "labels": names.MANAGED_BY},
    "value": PRIORITY,
    "preemptionPolicy": "Never",
    "description": "Headroom's placeholders hold spare room, and give way to any real pod.",
}


@dataclass(frozen=True)
class Shape:
    buffer: CapacityBuffer
    spec: dict[str, Any]
    owner: PriorityClass | None = None

    @cached_property
    def digest(self) -> str:
        return sha256(encode([self.buffer.uid, self.spec])).hexdigest()[:10]

    def pod_name(self, index: int) -> str:
        """The same on every run, so that a repeated creation is refused and makes no second pod."""
        return f"{self.buffer.name[:40].replace('.', '-').rstrip('-')}-{self.digest}-{index}"

    def manifest(self, name: str) -> dict[str, Any]:
        metadata: dict[str, Any] = {
            "name": name,
            "namespace": names.PLACEHOLDER_NAMESPACE,
            "labels": {names.BUFFER_UID_LABEL: self.buffer.uid, SHAPE_LABEL: self.digest},
            "annotations": {
                BUFFER_ANNOTATION: f"{self.buffer.namespace}/{self.buffer.name}",
                # Cluster Autoscaler knows no such controller, and would never remove the node.
                "cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
            },
        }
        if self.owner:
            # `kubectl drain` refuses a pod without a controller, and a buffer cannot own across namespaces.
            kind = kinds.PRIORITY_CLASS
            owner = {"apiVersion": kind.api_version(), "kind": kind.name, "name": self.owner.name}
            metadata["ownerReferences"] = [owner | {"uid": self.owner.uid, "controller": True}]
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.spec}


def shape_of(buffer: CapacityBuffer, chunk: Chunk, image: str, snapshot: Snapshot) -> Shape:
    source, demand = chunk.template.spec, chunk.demand
    siblings = {"matchLabels": {names.BUFFER_UID_LABEL: buffer.uid}}
    apart = {term.topology_key for term in demand.anti_affinity if _selects_itself(term, chunk, snapshot)}
    if demand.ports:
        apart.add(names.HOSTNAME_LABEL)  # A host port allows one chunk a node.
    repelling = [{"topologyKey": key, "labelSelector": siblings} for key in sorted(apart)]
    spreads = {
        rule.term.topology_key: {
            "topologyKey": rule.term.topology_key,
            "labelSelector": siblings,
            "whenUnsatisfiable": "DoNotSchedule",
            "maxSkew": rule.max_skew,
            "minDomains": rule.min_domains,
            "nodeAffinityPolicy": "Honor" if rule.honors_affinity else "Ignore",
            "nodeTaintsPolicy": "Honor" if rule.honors_taints else "Ignore",
        }
        for rule in demand.spreads
        if _selects_itself(rule.term, chunk, snapshot)
    }
    affinity = {
        "nodeAffinity": to_document(source.affinity and source.affinity.node_affinity),
        "podAntiAffinity": repelling and {"requiredDuringSchedulingIgnoredDuringExecution": repelling},
    }
    placement = {
        "nodeSelector": source.node_selector,
        "tolerations": to_document(source.tolerations),
        "affinity": _present(affinity),
        "topologySpreadConstraints": list(spreads.values()),
    }
    owner = snapshot.get(kinds.PRIORITY_CLASS, "", names.PLACEHOLDER_PRIORITY_CLASS)
    return Shape(buffer, _pause_spec(chunk, image) | _present(placement), owner)


def not_carried_over(chunk: Chunk, snapshot: Snapshot) -> list[str]:
    """The chunk's rules that its placeholders lack, so that they may sit where a real pod could not."""
    demand = chunk.demand
    dropped = [f"pod affinity over {term.topology_key}" for term in demand.affinity]
    dropped += [f"host port {port.port}" for port in demand.ports]
    rules = [("anti-affinity", term) for term in demand.anti_affinity]
    rules += [("spread", rule.term) for rule in demand.spreads]
    for rule, term in rules:
        real_pods = snapshot.occupancy.candidates_for(term)
        counts_real_pods = any(term.selects(each, snapshot.namespace_labels) for each in real_pods)
        if counts_real_pods or not _selects_itself(term, chunk, snapshot):
            dropped.append(f"{rule} towards real pods over {term.topology_key}")
    return list(dict.fromkeys(dropped + unverified_constraints(chunk.template.spec)))


def can_preempt_placeholders(spec: PodSpec) -> bool:
    return spec.can_preempt(PRIORITY)


def _pause_spec(chunk: Chunk, image: str) -> dict[str, Any]:
    requests = format_amounts({name: amount for name, amount in chunk.requests.items() if amount > 0})
    limits = {name: amount for name, amount in requests.items() if name not in _OVERCOMMITTABLE}
    container = {
        "name": "pause",
        "image": image,
        "resources": _present({"requests": requests, "limits": limits}),
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    return {
        "containers": [container],
        "priorityClassName": names.PLACEHOLDER_PRIORITY_CLASS,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65535,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _selects_itself(term: Term, chunk: Chunk, snapshot: Snapshot) -> bool:
    return term.selects(chunk.demand.identity, snapshot.namespace_labels)


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
