"""Whether the NodePools have so much to spare for some pods that no search for their nodes could fail."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from capacity.domain.fit.demand import NodeRules, Term, relaxations
from capacity.domain.fit.domains import Mask
from capacity.domain.fit.filters import Surroundings
from capacity.domain.fit.occupancy import Occupancy
from capacity.domain.names import HOSTNAME_LABEL
from capacity.domain.objects.pods import Toleration
from capacity.domain.pools.batches import Batch
from capacity.domain.pools.karpenter import why_ignored
from capacity.domain.pools.market import Market
from capacity.domain.pools.model import Pool, Pools

_ANYWHERE = ""  # Stands for the nodes of the pods to come.


class _Place(NamedTuple):
    """All that decides which empty machines a pod may use, but for its size."""

    node_rules: NodeRules
    tolerations: tuple[Toleration, ...]


class _Need(NamedTuple):
    pool: Pool
    suits: Mask  # Over `Pools.usable`.
    machines: int


def has_plenty_for(batches: Sequence[Batch], others: int, pools: Pools, around: Surroundings) -> bool:
    """Say whether the limits hold, though the pods pack badly and each node costs what the largest does.

    Each of the `others` may take a node by itself. False says nothing: a search has to tell.
    """
    crowds = _Crowds(batches, pools, around)
    by_place: dict[_Place, list[Batch]] = defaultdict(list)
    for batch in batches:
        by_place[_Place(batch.demand.node_rules, batch.demand.tolerations)].append(batch)
    market, needs = Market(pools) if pools.usable else None, []
    for alike in by_place.values():
        if not (market and (need := _need_of(alike, crowds, pools, market))):
            return False
        needs.append(need)
    for pool in {each.pool for each in needs}:
        own = pools.offered_by(pool)
        machines = others + sum(each.machines for each in needs if (each.suits & own).any())
        largest = pools.costs[:, own].max(axis=1)
        if (machines * largest.astype(np.float64) > pools.left)[largest > 0].any():
            return False
    return True


def _need_of(batches: Sequence[Batch], crowds: "_Crowds", pools: Pools, market: Market) -> _Need | None:
    """Find the first pool that serves these pods wherever they must go, and count its largest machines."""
    apart = [crowds.kept_apart(each) for each in batches]
    spreads = {
        (rule.term.topology_key, rule.min_domains, rule.honors_affinity)
        for each in batches
        for rule in each.demand.spreads
        if rule.term.topology_key != HOSTNAME_LABEL
    }
    keys, first = {key for key, _, _ in spreads}, batches[0].demand
    if None in apart or len(keys) > 1:
        return None
    suits, offers = pools.offers.suiting(first), pools.offers
    places = [suits]
    for key in keys:
        values = {*crowds.around.nodes.domains(key).values}
        values.update(*(market.values_in(pool, key) for pool in market.pools))
        if all(honors_affinity for _, _, honors_affinity in spreads):
            values = {each for each in values if first.node_rules.allows(key, each)}
        domains = offers.domains(key)
        if not values <= {*domains.values} or len(values) < max(least for _, least, _ in spreads):
            return None
        places = [suits & (domains.of_node == domains.values.index(each)) for each in values]
    for pool in (each for each in market.pools if not each.min_values):
        if machines := _filled_by(batches, [each & pools.offered_by(pool) for each in places], pools):
            # Pods that keep apart open more nodes, and open them again where the first are of no use.
            return _Need(pool, suits, machines + len(places) + 2 * max(filter(None, apart), default=0))
    return None


def _filled_by(batches: Sequence[Batch], places: Sequence[Mask], pools: Pools) -> int | None:
    """Count the machines that the pods fill, by the least that the largest in any of these places has."""
    offers = pools.offers
    if not all(each.any() for each in places):
        return None
    by_size = np.lexsort([offers.allocatable(each) for each in ("pods", "memory", "cpu")])
    largest = [by_size[each[by_size]][-1] for each in places]
    asked = {resource for each in batches for resource, _ in each.demand.requests}
    room = {resource: int(offers.allocatable(resource)[largest].min()) for resource in asked}
    holds = [min(room[resource] // amount for resource, amount in each.demand.requests) for each in batches]
    if not (least := min(holds)):
        return None
    # A machine may lack room for one more of the largest pods, and be left at that.
    return ceil(sum(each.waiting / most for each, most in zip(batches, holds, strict=True)) * (1 + 1 / least))


class _Crowds:
    """Who keeps whom off a node, among the pods to come and those that come with each node."""

    def __init__(self, batches: Sequence[Batch], pools: Pools, around: Surroundings) -> None:
        self.around, self._coming, self._daemons = around, Occupancy(), Occupancy()
        self._wishes = {id(each): next(relaxations(each.demand, each.spec)) for each in batches}
        for batch in batches:
            wish, pods = self._wishes[id(batch)], {_ANYWHERE: batch.waiting}
            self._coming.add_pods(wish.identity, pods)
            for term in wish.anti_affinity:
                self._coming.add_repellers(term, pods)
        for daemon in {id(demand): demand for _, each in pools.usable for demand in each.overhead}.values():
            self._daemons.add(daemon, {_ANYWHERE: 1})

    def kept_apart(self, batch: Batch) -> int | None:
        """Count the pods that may keep one of these off a node. None if more than that may stop it."""
        wish, around = self._wishes[id(batch)], self.around
        is_tied = wish.affinity or wish.claims or wish.ports or wish.node_rules != batch.demand.node_rules
        if is_tied or wish.obstacle or batch.is_daemon or around.asks_for_devices(wish) or why_ignored(batch):
            return None
        own = {*wish.anti_affinity}
        imposed = around.repellers_of(wish.identity, self._coming)
        if any(each.topology_key != HOSTNAME_LABEL for each in own | imposed):
            return None
        own.update(each.term for each in wish.spreads if each.term.topology_key == HOSTNAME_LABEL)
        by_daemons = self._daemons.repellers_of(wish.identity, around.namespace_labels)
        if by_daemons or any(self._selected(self._daemons, each) for each in own):
            return None
        repelling = sum(self._coming.repellers.get(each, {}).get(_ANYWHERE, 0) for each in imposed - own)
        return repelling + sum(self._selected(self._coming, each) for each in own)

    def _selected(self, pods: Occupancy, term: Term) -> int:
        return sum(nodes[_ANYWHERE] for _, nodes in pods.selected_by(term, self.around.namespace_labels))
