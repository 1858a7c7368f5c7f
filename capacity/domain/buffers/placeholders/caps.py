"""Bounds on placeholders, so that whoever may write a buffer cannot buy nodes without end."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from capacity.domain.objects.quantity import format_milli, parse_milli
from capacity.domain.objects.requests import Amounts

ANY_OTHER = "*"  # Bounds each extended resource that has no entry of its own.
NAMESPACE_CAP = "pods=100,cpu=100,memory=400Gi,ephemeral-storage=1Ti,*=8"
CLUSTER_CAP = "pods=500,cpu=500,memory=2Ti,ephemeral-storage=5Ti,*=32"


def parse_cap(*texts: str) -> Amounts:
    """Entries such as `cpu=100`, separated by commas. A later one replaces an earlier one."""
    cap = {}
    for entry in filter(str.strip, ",".join(texts).split(",")):
        resource, amount = entry.split("=")
        cap[resource.strip()] = parse_milli(amount)
    if any(not resource or amount < 0 for resource, amount in cap.items()):
        raise ValueError(texts)
    return cap


@dataclass(frozen=True)
class InjectionPolicy:
    image: str = "registry.k8s.io/pause:3.10"
    namespaces: tuple[str, ...] = ()  # Those that may inject; every one where empty.
    namespace_cap: Amounts = field(default_factory=lambda: parse_cap(NAMESPACE_CAP))
    cluster_cap: Amounts = field(default_factory=lambda: parse_cap(CLUSTER_CAP))

    def allows(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces


class CapLedger:
    def __init__(self, policy: InjectionPolicy) -> None:
        self._policy = policy
        self._in_cluster: Counter[str] = Counter()
        self._in_namespace: dict[str, Counter[str]] = defaultdict(Counter)

    def grant(self, namespace: str, requests: Amounts, count: int) -> tuple[int, str]:
        """How many of `count` placeholders the caps leave room for, and the cap that stopped the rest."""
        if self._in_cluster["pods"] >= (most := self._policy.cluster_cap.get("pods", 2**62)):
            return 0, _describe("cluster", "pods", most)
        if self._in_namespace[namespace]["pods"] >= (most := self._policy.namespace_cap.get("pods", 2**62)):
            return 0, _describe("namespace", "pods", most)
        charged, tightest = _charges(*requests.items()), ""
        scopes = (
            ("namespace", self._policy.namespace_cap, self._in_namespace[namespace]),
            ("cluster", self._policy.cluster_cap, self._in_cluster),
        )
        for scope, cap, used in scopes:
            for resource, amount in charged:
                most = cap.get(resource, cap[ANY_OTHER])
                if (fits := (most - used[resource]) // amount) < count:
                    count, tightest = fits, _describe(scope, resource, most)
                    if not count:
                        return count, tightest
        for _, _, used in scopes:
            for resource, amount in charged:
                used[resource] += amount * count
        return count, tightest


@lru_cache(maxsize=4096)
def _charges(*requests: tuple[str, int]) -> list[tuple[str, int]]:
    charges = Counter(pods=1000)
    for resource, amount in requests:
        charges["memory" if resource.startswith("hugepages-") else resource] += amount
    return sorted((+charges).items())


@lru_cache(maxsize=64)
def _describe(scope: str, resource: str, most: int) -> str:
    return f"the {scope}'s cap of {format_milli(resource, most)} {resource}"
