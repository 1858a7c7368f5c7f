"""The stand-in autoscaler's rough idea of what fits on a node.

It knows resources, taints, node selectors, required node affinity and anti-affinity by host. It shares
no code with Headroom's own fit, so that a test of one against the other means something.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from capacity.domain.objects.quantity import parse_milli
from sandbox.api import Object
from sandbox.builders import HOSTNAME
from sandbox.objects import is_sidecar

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Room:
    def __init__(self, node: Object, pods: Iterable[Object] = ()) -> None:
        self.node = node
        self.name: str = node["metadata"]["name"]
        self.pods = list(pods)
        self._allocatable = _amounts(node["status"].get("allocatable", {}))
        self._used = sum(map(_requests, self.pods), Counter[str]())

    @property
    def utilisation(self) -> float:
        return max(self._used[name] / (self._allocatable[name] or 1) for name in ("cpu", "memory"))

    def take(self, pod: Object) -> bool:
        """Place the pod here if it fits."""
        used = self._used + _requests(pod)
        fits = (
            used <= self._allocatable
            and _selects(pod, self.node["metadata"].get("labels", {}))
            and all(_tolerates(pod, taint) for taint in self.node["spec"].get("taints", []))
            and not any(_repels(pod, other) or _repels(other, pod) for other in self.pods)
        )
        if fits:
            self._used = used
            self.pods.append(pod)
        return fits


def _amounts(quantities: Mapping[str, str]) -> Counter[str]:
    return Counter({name: parse_milli(text) for name, text in quantities.items()})


def _requests(pod: Object) -> Counter[str]:
    def of(holder: Object) -> Counter[str]:
        return _amounts(holder.get("resources", {}).get("requests", {}))

    spec = pod["spec"]
    init_containers = spec.get("initContainers", [])
    total = sum(map(of, [*spec["containers"], *filter(is_sidecar, init_containers)]), Counter[str]())
    for at_least in [spec, *init_containers]:
        total |= of(at_least)
    return total + _amounts(spec.get("overhead", {})) + _amounts({"pods": "1"})


def _selects(pod: Object, labels: Mapping[str, str]) -> bool:
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {})
    terms = affinity.get("nodeSelectorTerms", [{}])
    return pod["spec"].get("nodeSelector", {}).items() <= labels.items() and any(
        # A term on fields pins the pod to one node, as a DaemonSet does.
        "matchFields" not in term and _matches(term, labels)
        for term in terms
    )


def _tolerates(pod: Object, taint: Object) -> bool:
    return taint["effect"] == "PreferNoSchedule" or any(
        toleration.get("key", taint["key"]) == taint["key"]
        and toleration.get("effect", taint["effect"]) == taint["effect"]
        and (toleration.get("operator") == "Exists" or toleration.get("value") == taint.get("value"))
        for toleration in pod["spec"].get("tolerations", [])
    )


def _repels(pod: Object, other: Object) -> bool:
    return any(
        term["topologyKey"] == HOSTNAME
        and other["metadata"]["namespace"] in term.get("namespaces", [pod["metadata"]["namespace"]])
        and "labelSelector" in term
        and _matches(term["labelSelector"], other["metadata"].get("labels", {}))
        for term in pod["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, [])
    )


def _matches(selector: Object, labels: Mapping[str, str]) -> bool:
    def holds(expression: Object) -> bool:
        value, values = labels.get(expression["key"]), expression.get("values", [])
        outcomes = {
            "In": value in values,
            "NotIn": value not in values,
            "Exists": value is not None,
            "DoesNotExist": value is None,
        }
        return outcomes.get(expression["operator"], False)

    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        map(holds, selector.get("matchExpressions", []))
    )
