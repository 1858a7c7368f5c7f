"""Which taints a pod tolerates."""

import re

from capacity.domain.objects.cluster import Taint
from capacity.domain.objects.pods import Toleration

# The keys by which Kubernetes says how a node is doing.
CORDONED = ("node.kubernetes.io/unschedulable",)
DOWN = "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"
UNDER_PRESSURE = tuple(f"node.kubernetes.io/{each}-pressure" for each in ("disk", "memory", "pid"))
AILING = *DOWN, *UNDER_PRESSURE, "node.kubernetes.io/network-unavailable"
_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")


def tolerating(*keys: str) -> tuple[Toleration, ...]:
    return tuple(Toleration(each, "Exists") for each in keys)


def tolerates(tolerations: tuple[Toleration, ...], taint: Taint) -> bool:
    return any(
        each.effect in ("", taint.effect) and each.key in ("", taint.key) and _accepts(each, taint.value)
        for each in tolerations
    )


def _accepts(toleration: Toleration, value: str) -> bool:
    """`Gt` and `Lt` ask for a taint whose value is a greater or a lesser whole number."""
    if toleration.operator not in ("Gt", "Lt"):
        return toleration.operator == "Exists" or toleration.value == value
    if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(toleration.value)):
        return False
    excess = int(value) - int(toleration.value)
    return excess > 0 if toleration.operator == "Gt" else excess < 0
