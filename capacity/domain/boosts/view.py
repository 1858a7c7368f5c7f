"""What the webhook knows of a cluster. It comes in three parts, as they change at different paces."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from capacity.domain.boosts.options import BoostSettings
from capacity.domain.boosts.policies import Policies
from capacity.domain.fit.demand import HostPort, Identity, Term
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.fit.occupancy import Occupancy, PerNode
from capacity.domain.fit.room import Room
from capacity.domain.objects.boost_record import Booster
from capacity.domain.objects.boosts import MutatingWebhookConfiguration, StartupCPUBoost
from capacity.domain.objects.cluster import LimitRangeItem, Node, ResourceQuota
from capacity.domain.objects.meta import Slim
from capacity.domain.objects.vpas import VerticalPodAutoscaler
from capacity.domain.objects.workloads import Workload
from capacity.domain.pools.blueprints import Offers

_WEBHOOK_MARKS = {
    Booster.VPA: ("vpa.k8s.io", "vpa-webhook"),
    Booster.STARTUP_CPU_BOOST: ("cpuboost.autoscaling.x-k8s.io", "startup-cpu-boost"),
}


class Survey(Slim):
    """What Headroom asks a cluster for, since no watch tells it."""

    can_resize: bool | None = None
    autoscaler: str = ""
    webhook_registered: bool = False


class Rules(Slim):
    settings: BoostSettings
    survey: Survey
    vpas: list[VerticalPodAutoscaler] = []
    boosts: list[StartupCPUBoost] = []
    limit_ranges: dict[str, list[LimitRangeItem]] = {}
    namespace_labels: dict[str, dict[str, str]] = {}
    left_to: list[Booster] = []
    halted: list[str] = []  # Workloads whose boosts could not be taken back, as namespace/Kind/name.
    obstacle: str = ""  # Why no pod is boosted.
    # VPAs that may evict what a StartupCPUBoost has boosted, by their target as namespace/Kind/name.
    evictors: dict[str, VerticalPodAutoscaler] = {}
    # By UID, the workloads that decide which is a new pod's topmost controller: operators' and their own.
    upper_owners: dict[str, Workload] = {}
    lacks_permission: bool = False  # The obstacle is that another installation may hold it.


class Owner(NamedTuple):
    workload: str = ""  # The topmost controller, as Kind/name.
    replicas: int = 0
    pods: int = 0  # Those that exist, less those whose reservations still stand for them.


class HeldRoom(NamedTuple):
    """One buffer's room."""

    name: str
    workload: str
    requests: tuple[tuple[str, int], ...]
    nodes: PerNode
    has_placeholders: bool


class Vacancy(NamedTuple):
    """A node that a pool can add, or has asked for."""

    node: Node  # With the room that its own pods leave.
    nodes: int  # How many of them the limits allow.
    wait_seconds: int


class Usage(Slim):
    free: dict[str, bytes] = {}  # By resource, an int64 for each node: what pods and buffers leave.
    buffers: dict[str, list[HeldRoom]] = {}  # By namespace.
    quotas: dict[str, list[ResourceQuota]] = {}
    owners: dict[str, Owner] = {}  # By UID.
    settled: list[str] = []  # Reservations whose pods `free` accounts for.
    vacancies: list[Vacancy] = []  # Only where a policy would wait for one.
    booked_cpu: dict[str, list[int]] = {}  # By ProvisioningRequest as namespace/name, for each of its sets.
    open_bookings: list[str] = []
    # Only the pods that bear on the rules of workloads with a policy.
    neighbours: list[tuple[Identity, PerNode]] = []
    repellers: list[tuple[Term, PerNode]] = []
    ports: list[tuple[HostPort, PerNode]] = []

    def with_free(self, room: Room) -> "Usage":
        free = {name: room.free(name).astype("<i8").tobytes() for name in room.resources_in_use}
        return replace(self, free=free)


@dataclass
class View:
    fresh_until: datetime
    nodes: NodeTable
    rules: Rules
    policies: Policies
    usage: Usage
    settled_earlier: frozenset[str] = frozenset()  # In earlier views. Their pods may be gone from this one.

    def room(self) -> Room:
        free = {name: np.frombuffer(amounts, "<i8") for name, amounts in self.usage.free.items()}
        return Room(self.nodes, self.occupancy, self.rules.namespace_labels, free)

    @cached_property
    def occupancy(self) -> Occupancy:
        occupancy = Occupancy()
        for identity, nodes in self.usage.neighbours:
            occupancy.add_pods(identity, nodes)
        for term, nodes in self.usage.repellers:
            occupancy.add_repellers(term, nodes)
        occupancy.ports = dict(self.usage.ports)
        return occupancy

    @cached_property
    def offers(self) -> Offers:
        return Offers([each.node for each in self.usage.vacancies])

    @cached_property
    def settled(self) -> frozenset[str]:
        return self.settled_earlier.union(self.usage.settled)


def policies_of(rules: Rules) -> Policies:
    return Policies(rules.vpas, rules.boosts, rules.settings.defaults)


def other_boosters(configurations: Iterable[MutatingWebhookConfiguration]) -> set[Booster]:
    return {
        booster
        for configuration in configurations
        for webhook in configuration.webhooks
        for booster, (webhook_name, name_part) in _WEBHOOK_MARKS.items()
        if (webhook.name == webhook_name or name_part in configuration.name)
        and any("pods" in rule.resources for rule in webhook.rules)
    }
