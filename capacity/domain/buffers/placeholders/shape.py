"""A buffer's placeholder, built from an allow-list: nothing else of the chunk can reach the cluster."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import islice, product
from typing import Any

from msgspec.structs import replace

from capacity.domain import names
from capacity.domain.admission.chunk import Chunk
from capacity.domain.admission.devices import UNTOLERATED_ANNOTATION, toleration_for, untolerated
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.demand import Term
from capacity.domain.fit.unverified import unverified_constraints
from capacity.domain.objects import kinds
from capacity.domain.objects.buffers import CapacityBuffer
from capacity.domain.objects.cluster import PriorityClass
from capacity.domain.objects.codec import encode, to_document
from capacity.domain.objects.pods import Pod, PodSpec, Toleration
from capacity.domain.objects.quantity import format_amounts
from capacity.domain.objects.requests import Amounts
from capacity.domain.objects.selectors import Requirement

SHAPE_LABEL = names.PREFIX + "shape"
BUFFER_ANNOTATION = names.PREFIX + "buffer"

_OVERCOMMITTABLE = ("cpu", "memory", "ephemeral-storage")  # Any other resource needs an equal limit.
_MOST_TERMS = 100  # Fewer terms allow fewer nodes, and never a wrong one.
# Karpenter first removes the node whose pods cost least to evict, and a pod costs 1 + this / 2**27. So a
# placeholder costs nothing. Less than nothing would put a node with real pods before one without.
_DELETION_COST = -(2**27)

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
    "value": names.PLACEHOLDER_PRIORITY,
    "preemptionPolicy": "Never",
    "description": "Headroom's placeholders hold spare room, and give way to any real pod.",
}


@dataclass(frozen=True)
class Shape:
    buffer: CapacityBuffer
    spec: dict[str, Any]
    owner: PriorityClass | None = None
    untolerated: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        return sha256(encode([self.buffer.uid, self.spec])).hexdigest()[:10]

    def pod_name(self, index: int) -> str:
        """The same on every run, so that a repeated creation is refused and makes no second pod."""
        return f"{self.buffer.name[:40].replace('.', '-').rstrip('-')}-{self.digest}-{index}"

    def has_made(self, pod: Pod) -> bool:
        return f"-{self.digest}-" in pod.name

    def manifest(self, name: str) -> dict[str, Any]:
        metadata: dict[str, Any] = {
            "name": name,
            "namespace": names.PLACEHOLDER_NAMESPACE,
            "labels": {names.BUFFER_UID_LABEL: self.buffer.uid, SHAPE_LABEL: self.digest},
            "annotations": {
                BUFFER_ANNOTATION: f"{self.buffer.namespace}/{self.buffer.name}",
                # Cluster Autoscaler knows no such controller, and would never remove the node.
                names.SAFE_TO_EVICT: "true",
                "controller.kubernetes.io/pod-deletion-cost": str(_DELETION_COST),
            },
        }
        if self.untolerated:
            metadata["annotations"][UNTOLERATED_ANNOTATION] = ",".join(self.untolerated)
        if self.owner:
            # `kubectl drain` refuses a pod without a controller, and a buffer cannot own across namespaces.
            kind = kinds.PRIORITY_CLASS
            owner = {"apiVersion": kind.api_version(), "kind": kind.name, "name": self.owner.name}
            metadata["ownerReferences"] = [owner | {"uid": self.owner.uid, "controller": True}]
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.spec}


def shape_of(buffer: CapacityBuffer, chunk: Chunk, image: str, snapshot: Snapshot) -> Shape:
    demand = chunk.demand
    # Left to admission: the placeholder then shows whether the real pod would get them, and keeps its shape.
    own = (each for each in chunk.template.spec.tolerations if each not in chunk.admitted.device_tolerations)
    # Admission adds none for a resource that the placeholder leaves out.
    served = [toleration_for(name) for name, _ in snapshot.devices.served_to(demand)]
    kept = (each for each in chunk.admitted.device_tolerations if each in served)
    source = replace(chunk.template.spec, tolerations=tuple(map(_lasting, (*own, *kept))))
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
        "nodeAffinity": _node_affinity(chunk, snapshot),
        "podAntiAffinity": repelling and {"requiredDuringSchedulingIgnoredDuringExecution": repelling},
    }
    placement = {
        "nodeSelector": source.node_selector,
        "tolerations": to_document(source.tolerations),
        "affinity": _present(affinity),
        "topologySpreadConstraints": list(spreads.values()),
    }
    owner = snapshot.get(kinds.PRIORITY_CLASS, "", names.PLACEHOLDER_PRIORITY_CLASS)
    # A device that a class serves would be lost to the real pod, which preempts no pod for one.
    held = {name: each for name, each in chunk.requests.items() if name not in snapshot.device_stock.serving}
    spec, default = _pause_spec(held, image), snapshot.get(kinds.NAMESPACE, "", "default")
    if default and names.USER_IDS_ANNOTATION in default.metadata.annotations:
        del spec["securityContext"]["runAsUser"]  # OpenShift assigns one, and refuses any other.
    return Shape(
        buffer, spec | _present(placement), owner, tuple(each for each in untolerated(source) if each in held)
    )


def not_carried_over(chunk: Chunk, snapshot: Snapshot) -> list[str]:
    """The chunk's rules that its placeholders lack, so that they may sit where a real pod could not."""
    demand = chunk.demand
    dropped = [f"pod affinity over {term.topology_key}" for term in demand.affinity]
    dropped += [f"host port {port.port}" for port in demand.ports]
    rules = [("anti-affinity", term) for term in demand.anti_affinity]
    rules += [("spread", rule.term) for rule in demand.spreads]
    for rule, term in rules:
        counts_real_pods = snapshot.occupancy.selected_by(term, snapshot.namespace_labels)
        if counts_real_pods or not _selects_itself(term, chunk, snapshot):
            dropped.append(f"{rule} towards real pods over {term.topology_key}")
    if snapshot.devices.are_asked_by(demand):
        dropped.append("its devices (a placeholder cannot hold one, as no pod is preempted for a device)")
    storage = snapshot.storage
    dropped += storage.unverified(demand.claims)
    for need in map(storage.need_of, demand.claims):
        if need.obstacle or need.is_exclusive or need.stock_class or need.driver in storage.limits:
            dropped.append("the number of volumes that a node or a claim allows")
    return list(dict.fromkeys(dropped + unverified_constraints(chunk.template.spec)))


def can_preempt_placeholders(spec: PodSpec) -> bool:
    return spec.can_preempt(names.PLACEHOLDER_PRIORITY)


def _lasting(toleration: Toleration) -> Toleration:
    """A placeholder that a taint evicts after some seconds would be made again, and land there again."""
    is_of_node_health = toleration.key.startswith("node.kubernetes.io/")
    return toleration if is_of_node_health else replace(toleration, toleration_seconds=None)


def _node_affinity(chunk: Chunk, snapshot: Snapshot) -> dict[str, Any]:
    """The chunk's own, narrowed to the nodes that its volumes can reach."""
    source = chunk.template.spec.affinity
    affinity: dict[str, Any] = to_document(source and source.node_affinity) or {}
    if by_volumes := [rules.any_of or () for rules in snapshot.storage.rules_of(chunk.demand.claims)]:
        own = chunk.demand.node_rules.any_of
        # A node must meet one term of each.
        terms = [
            {
                "matchExpressions": [_expression(each) for term in chosen for each in term.labels],
                "matchFields": [_expression(each) for term in chosen for each in term.fields],
            }
            for chosen in islice(product(*by_volumes, *([own] if own else [])), _MOST_TERMS)
        ]
        affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {
            "nodeSelectorTerms": [*map(_present, terms)]
        }
    return affinity


def _expression(requirement: Requirement) -> dict[str, Any]:
    return _present(requirement._asdict() | {"values": sorted(requirement.values)})


def _pause_spec(held: Amounts, image: str) -> dict[str, Any]:
    requests = format_amounts({name: amount for name, amount in held.items() if amount > 0})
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
