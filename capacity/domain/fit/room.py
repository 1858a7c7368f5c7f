"""A scratch copy of the cluster's free room, on which pods are placed one group after another."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from capacity.domain.fit import distribution
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.derived_tables import JoinedTable, ReducedTable
from capacity.domain.fit.devices.claims import Devices
from capacity.domain.fit.domains import Counts, Domains, Mask
from capacity.domain.fit.filters import Filters, Surroundings, passing
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.fit.occupancy import Occupancy, PerNode
from capacity.domain.fit.storage import Storage
from capacity.domain.names import HOSTNAME_LABEL

# kube-scheduler too compares every suitable node only up to this many. Beyond, it takes a sample.
_ALL_COMPARED = 100
_SMALLEST_SAMPLE, _MOST_FOR_A_SAMPLED_NODE = 12, 2
_MANY_GROUPS, _FEW = 16, 16  # For fewer groups, or so few nodes, a loop is quicker than numpy.


Requests = tuple[tuple[str, int], ...]


class Deal(NamedTuple):
    """The nodes that pods were dealt out to in turn. Of each, it mattered only how many it could take."""

    holds: dict[str, int]
    most: Mapping[str, int]  # No node took more, so more room on it would change nothing.
    is_plain: bool  # No rule looked beyond them.
    is_given: bool  # The caller named them.
    picked_by: str  # The name that picked them, if they were the first that it picked.


@dataclass
class Placement:
    nodes: PerNode = field(default_factory=dict)
    # Another order of placement, which the scheduler may take, could fit another number.
    depends_on_order: bool = False
    cut_short: bool = False  # Placing stopped at its bound on work, so more may fit.
    # The only nodes whose room had a say, where those are few.
    looked_at: Collection[str] | None = field(default=None, compare=False)
    sample: Deal | None = field(default=None, compare=False)
    choice: int = field(default=0, compare=False)  # Of a single pod, the nodes that would have taken it.

    @property
    def count(self) -> int:
        return sum(self.nodes.values())

    def __add__(self, other: "Placement") -> "Placement":
        nodes = self.nodes | {name: count + self.nodes.get(name, 0) for name, count in other.nodes.items()}
        own, others = self.looked_at, other.looked_at
        return Placement(
            nodes,
            self.depends_on_order or other.depends_on_order,
            self.cut_short or other.cut_short,
            None if own is None or others is None else {*own, *others},
        )


class Room:
    def __init__(
        self,
        nodes: NodeTable,
        occupancy: Occupancy,
        namespace_labels: Mapping[str, Mapping[str, str]],
        free: Mapping[str, Counts] | None = None,
        changes: tuple[Occupancy, ...] = (),
        storage: Storage | None = None,
        devices: Devices | None = None,
    ) -> None:
        """`free` stands in for what `occupancy`, with `changes` on top, would leave of those resources."""
        self.nodes = nodes
        self._given = (occupancy, *changes)
        self._placed = Occupancy()
        self._free = {resource: amounts.copy() for resource, amounts in (free or {}).items()}
        self.surroundings = Surroundings(
            nodes, (*self._given, self._placed), namespace_labels, storage, devices
        )

    def branch(self, nodes: NodeTable | None = None) -> "Room":
        """Another scratch copy that has the pods placed so far, on these nodes. Place no more on this one."""
        occupancy, *changes = self.surroundings.layers
        return self._like(self.nodes if nodes is None else nodes, occupancy, None, tuple(changes))

    def without(self, lost: Iterable[str]) -> "Room":
        """Another scratch copy, less these nodes. No rule counts a pod whose node is not in the table."""
        occupancy, *changes = self.surroundings.layers
        nodes = ReducedTable(self.nodes, lost)
        free = {resource: left[nodes.kept] for resource, left in self._free.items()}
        return self._like(nodes, occupancy, free, tuple(changes))

    def grown(self, added: NodeTable, pods: Occupancy, alone: bool = False) -> "Room":
        """Another scratch copy, with these nodes and these pods too. `alone` leaves this one's nodes out."""
        occupancy, *changes = self.surroundings.layers
        nodes = added if alone else JoinedTable(self.nodes, added)
        if alone:
            return self._like(nodes, pods, None, ())
        free = {
            name: np.concatenate([left, added.allocatable(name)]) - nodes.to_array(pods.used.get(name, {}))
            for name, left in self._free.items()
        }
        return self._like(nodes, occupancy, free, (*changes, pods))

    def use(self, nodes: NodeTable) -> None:
        """From now on, goes by this table. It has the room's nodes in their places, and maybe new ones."""
        if len(nodes) > (known := len(self.nodes)):
            for resource, left in self._free.items():
                self._free[resource] = np.concatenate([left, nodes.allocatable(resource)[known:]])
        self.nodes = self.surroundings.nodes = nodes

    def looks_past_its_node(self, demand: Demand) -> bool:
        """Whether the pods on other nodes have a say in where such a pod may go."""
        around = self.surroundings
        apart = (*demand.anti_affinity, *around.repellers_of(demand.identity))
        has_claims = demand.claims or around.asks_for_devices(demand)
        return bool(demand.affinity or demand.spreads or has_claims) or any(
            term.topology_key != HOSTNAME_LABEL for term in apart
        )

    @contextmanager
    def holding(self, pods: Occupancy) -> Iterator[None]:
        """Meanwhile, these pods take their room too. They must never change."""
        held = self.nodes.used_by(pods)
        layers = self.surroundings.layers
        for resource, used in held.items():
            self.free(resource)[:] -= used
        self.surroundings.layers = (*layers, pods) if pods.used else layers
        yield
        self.surroundings.layers = layers
        for resource, used in held.items():
            self.free(resource)[:] += used

    def free(self, resource: str) -> Counts:
        """What is left on each node. It is negative where a node is overcommitted."""
        if resource not in self._free:
            used = self.nodes.to_array(*(layer.used.get(resource, {}) for layer in self._given))
            self._free[resource] = self.nodes.allocatable(resource) - used
        return self._free[resource]

    @property
    def resources_in_use(self) -> list[str]:
        return sorted({"cpu", *(name for layer in self._given for name in layer.used), *self._free})

    def release(self, requests: Iterable[tuple[str, int]], nodes: Mapping[str, int]) -> None:
        """Give back the resources of this many pods on each node, and nothing else of them."""
        self._add(requests, nodes, 1)

    def capacity(self, demand: Demand) -> Counts:
        """How many such pods each node holds, among the nodes that the next one may go to."""
        filters = self.surroundings.filters(demand)
        capacity, _ = self._capacity(demand, filters, self.by_resources(demand))
        return capacity * passing(self.nodes, filters.spread())

    def suitable_for(self, demand: Demand) -> Mask:
        """By its node rules and the places of its volumes, whatever the other pods are."""
        suitable, storage = self.nodes.suitable_for(demand), self.surroundings.storage
        for rules in storage.rules_of(demand.claims) if storage else ():
            suitable = suitable & self.nodes.matching(rules)
        return suitable

    def has_devices_for(self, demand: Demand) -> Mask:
        """Marks the nodes whose free devices would serve it. The scheduler preempts no pod for a device."""
        return passing(self.nodes, self.surroundings.device_fit(demand).checks)

    def has_many_nodes_for(self, demand: Demand) -> bool:
        return len(self.nodes.ring(demand, "", _ALL_COMPARED + 1)) > _ALL_COMPARED

    def few_selected_by(self, demand: Demand) -> list[str] | None:
        """Names the nodes that its selectors allow, cordoned and tainted ones too, if there are a few."""
        (positions,) = self.nodes.matching(demand.node_rules).nonzero()
        return [self.nodes.names[at] for at in positions] if 0 < len(positions) <= _ALL_COMPARED else None

    def by_resources(self, demand: Demand) -> Counts:
        """How many such pods each node's free resources hold."""
        counts = self.nodes.unbounded.copy()
        for resource, amount in demand.requests:
            np.minimum(
                counts, self.free(resource) // amount if amount > 1 else self.free(resource), out=counts
            )
        return np.maximum(counts, 0, out=counts)

    def has_resources_for(self, demand: Demand) -> bool:
        """Whether a node that suits such a pod has enough left for one."""
        roomy = self.nodes.suitable_for(demand)
        for resource, amount in demand.requests:
            if not np.count_nonzero(roomy := roomy & (self.free(resource) >= amount)):
                return False
        return True

    def seat(self, demand: Demand, seats: Mapping[str, int]) -> PerNode:
        """Place pods on the nodes that were chosen for them, as far as the filters agree. They mostly do."""
        if not self._takes_all(demand, seats):
            return self.place(demand, sum(seats.values()), seats).nodes
        nodes = {name: seats[name] for name in sorted(seats, key=self.nodes.index.__getitem__)}
        self.occupy(demand, nodes)
        return nodes

    def place(
        self, demand: Demand, count: int, within: Mapping[str, int] | None = None, sample_for: str = ""
    ) -> Placement:
        """Place as many of `count` pods as fit, each on the roomiest node, and take their room.

        With `within`, a node takes at most the number given for it. With a name to `sample_for`, pods that
        have many nodes to choose from are dealt out to a few that the name picks, so that they stay there
        while the rest of the cluster changes.
        """
        if count <= 0 or not self.nodes or within == {}:
            return Placement(looked_at=())
        looked_at: Collection[str] | None = within
        if sample_for and not self.has_many_nodes_for(demand):
            sample_for, looked_at = "", self.nodes.ring(demand, sample_for, _ALL_COMPARED)
        if not (self._fits_first_pick(demand, sample_for) or self.has_resources_for(demand)):
            return Placement(looked_at=looked_at)
        room, filters = self.by_resources(demand), self.surroundings.filters(demand)
        is_simple = count == 1 and within is None and not sample_for
        if is_simple and (placement := self._single(demand, room, filters)):
            placement.looked_at = looked_at
            self.occupy(demand, placement.nodes)
            return placement
        capacity, exclusive = self._capacity(demand, filters, room)
        at_once = min(
            1 if filters.starts_its_group else count, filters.volumes.in_all, filters.devices.in_all
        )
        for most in self._samples(demand, count, within, sample_for) if at_once == count else ():
            offered = np.minimum(capacity, self.nodes.to_array(most))
            taken, stepwise = _distribute(np.full_like(room, count), offered, count, filters, exclusive)
            if taken.sum() == count:
                holds = {name: min(room.item(self.nodes.index[name]), each) for name, each in most.items()}
                is_plain = not (filters.neighbours or filters.skews)
                picked_by = sample_for if len(most) == _sample_size(count) and not within else ""
                looked_at, sample = most, Deal(holds, most, is_plain, most == within, picked_by)
                break
        else:
            if within is not None:
                capacity = np.minimum(capacity, self.nodes.to_array(within))
            (taken, stepwise), sample = _distribute(room, capacity, at_once, filters, exclusive), None
        placement = Placement(
            self.nodes.to_names(taken),
            depends_on_order=stepwise or filters.starts_its_group,
            cut_short=stepwise and count > int(taken.sum()) == distribution.MOST_STEPS,
            looked_at=looked_at,
            sample=sample,
        )
        if count == 1 and within is None and not sample:
            placement.choice = int(np.count_nonzero(capacity * passing(self.nodes, filters.spread())))
        self.occupy(demand, placement.nodes)
        if filters.starts_its_group and placement.nodes:
            if within is not None:
                within = {name: most - placement.nodes.get(name, 0) for name, most in within.items()}
            placement += self.place(demand, count - 1, within)
        return placement

    def occupy(self, demand: Demand, nodes: Mapping[str, int]) -> None:
        """Put pods on these nodes unchecked. A negative number takes them off again."""
        if nodes:
            self._add(demand.requests, nodes, -1)
            if demand.claims and (volumes := self.surroundings.volumes):
                for key, taken in volumes.taken_by(demand.claims, nodes):
                    self._placed.add_volumes(key, taken)
            self._placed.add(demand, nodes)

    def take(self, requests: Iterable[tuple[str, int]], nodes: Mapping[str, int]) -> None:
        """Only the resources of pods that are known to fit. For a few nodes it is quicker than numpy."""
        index = self.nodes.index
        for resource, amount in requests:
            free = self.free(resource).data
            for node, count in nodes.items():
                free[index[node]] -= amount * count

    def take_all(self, groups: Sequence[tuple[Requests, Mapping[str, int]]]) -> None:
        """As `take` for each of these requests and nodes, in one go."""
        if len(groups) < _MANY_GROUPS:
            for requests, nodes in groups:
                self.take(requests, nodes)
            return
        sizes: dict[Requests, int] = {}  # Many groups ask for the same.
        size_of = [sizes.setdefault(each, len(sizes)) for each, _ in groups]
        asked, places = [*map(dict, sizes)], [each for _, each in groups]
        positions = np.fromiter(map(self.nodes.index.__getitem__, chain.from_iterable(places)), np.int64)
        counts = np.fromiter(chain.from_iterable([each.values() for each in places]), np.int64)
        size_at = np.repeat(size_of, [*map(len, places)])
        for resource in set().union(*asked):
            amounts = np.array([each.get(resource, 0) for each in asked], np.int64)[size_at]
            np.subtract.at(self.free(resource), positions, amounts * counts)

    def _fits_first_pick(self, demand: Demand, name: str) -> bool:
        """Tries the first node that a name picks. It mostly spares a look at the resources of all."""
        if not name:
            return False
        at = self.nodes.index[self.nodes.ring(demand, name, 1)[0]]
        return all(self.free(resource).item(at) >= amount for resource, amount in demand.requests)

    def _takes_all(self, demand: Demand, seats: Mapping[str, int]) -> bool:
        """Checks a few nodes one by one. For a pod with less usual rules it says no, and `place` decides."""
        if demand.ports or demand.claims or demand.affinity or len(demand.spreads) > 1:
            return False
        pods = {self.nodes.index[name]: count for name, count in seats.items()}
        for resource, amount in demand.requests:
            free = self.free(resource).data
            if any(free[at] < amount * count for at, count in pods.items()):
                return False
        for term in demand.anti_affinity:
            if max(pods.values()) > 1 or not self.nodes.domains(term.topology_key).is_one_node_each:
                return False
        filters = self.surroundings.filters(demand)
        if self.surroundings.asks_for_devices(demand) or not all(map(self._allowed(filters).item, pods)):
            return False
        return all(skew.takes(pods) for skew in filters.skews if skew.counts_itself)

    def _single(self, demand: Demand, room: Counts, filters: Filters) -> Placement | None:
        """Finds the node for one pod. Where rules interact, or no node takes it, the general way has to."""
        skews = [each for each in filters.skews if each.counts_itself]
        is_by_node = all(
            self.nodes.domains(each.topology_key).is_one_node_each for each in demand.anti_affinity
        )
        if len(skews) > 1 or not (is_by_node and filters.volumes.in_all) or filters.devices.checks:
            return None
        skew, allowed = skews[0] if skews else None, self._allowed(filters) & (room > 0)
        if demand.claims:
            allowed &= filters.volumes.per_node > 0
        (chosen,) = (allowed & skew.allowed_nodes() if skew else allowed).nonzero()
        if not len(chosen):
            return None
        node = self.nodes.names[distribution.best_node(room, chosen, skew)]
        return Placement({node: 1}, depends_on_order=filters.starts_its_group, choice=len(chosen))

    def _like(
        self,
        nodes: NodeTable,
        occupancy: Occupancy,
        free: Mapping[str, Counts] | None,
        changes: tuple[Occupancy, ...],
    ) -> "Room":
        around = self.surroundings
        return Room(nodes, occupancy, around.namespace_labels, free, changes, around.storage, around.devices)

    def _samples(
        self, demand: Demand, count: int, within: Mapping[str, int] | None, name: str
    ) -> Iterator[dict[str, int]]:
        """Sets of nodes to try in turn, each with the most that it may take."""
        if within and sum(within.values()) == count:
            yield {node: most for node, most in within.items() if node in self.nodes.index}
        elif name:
            for size in (_sample_size(count), 8 * _sample_size(count)):
                yield dict.fromkeys(self.nodes.ring(demand, name, size), _MOST_FOR_A_SAMPLED_NODE)

    def _add(self, requests: Iterable[tuple[str, int]], nodes: Mapping[str, int], sign: int) -> None:
        is_few = len(nodes) <= _FEW and nodes.keys() <= self.nodes.index.keys()
        if is_few and all(abs(count) <= _FEW for count in nodes.values()):  # More could overflow.
            self.take(requests, nodes if sign < 0 else {name: -count for name, count in nodes.items()})
            return
        positions, counts = self.nodes.locate(nodes)
        for resource, amount in requests:
            self.free(resource)[positions] += counts * (sign * amount)

    def _allowed(self, filters: Filters) -> Mask:
        """Marks the nodes that pass every rule which its own pods do not change."""
        allowed = passing(
            self.nodes, filters.node + filters.ports + filters.volumes.checks + filters.neighbours
        )
        if filters.obstacle:
            allowed[:] = False
        for skew in filters.skews:
            allowed &= skew.domains.labelled
            if not skew.counts_itself:
                allowed &= skew.allowed_nodes()
        return allowed

    def _capacity(self, demand: Demand, filters: Filters, room: Counts) -> tuple[Counts, list[Domains]]:
        """What each node may take, and the topologies whose domains take one pod each."""
        capacity = (np.minimum(room, 1) if demand.ports else room) * self._allowed(filters)
        if demand.claims:
            capacity = np.minimum(capacity, filters.volumes.per_node)
        if filters.devices.checks:
            capacity = np.minimum(capacity, filters.devices.per_node)

        exclusive = []
        for term in demand.anti_affinity:
            if self.surroundings.selects(term, demand.identity):
                domains = self.nodes.domains(term.topology_key)
                capacity = np.where(domains.labelled, np.minimum(capacity, 1), capacity)
                if not domains.is_one_node_each:
                    exclusive.append(domains)
        return capacity, exclusive


def _sample_size(count: int) -> int:
    return max(_SMALLEST_SAMPLE, 2 * count)


def _distribute(
    room: Counts, capacity: Counts, count: int, filters: Filters, exclusive: list[Domains]
) -> tuple[Counts, bool]:
    """The pods for each node, and whether rules interact so that they were placed one at a time."""
    skews = [skew for skew in filters.skews if skew.counts_itself]
    if len(exclusive) + len(skews) > 1:
        skews = [skew for skew in skews if skew.may_bind(capacity)]
    if len(exclusive) + len(skews) > 1:
        return distribution.fill_stepwise(room, capacity, count, skews, exclusive), True
    if exclusive:
        capacity = distribution.one_per_domain(room, capacity, exclusive[0])
    if skews:
        return distribution.fill_spread(room, capacity, count, skews[0]), False
    return distribution.fill(room, capacity, count), False
