"""The scheduler's four volume filters, in its order and its words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from capacity.domain.causes import Cause, CauseCode, Remedy
from capacity.domain.fit.checks import Check, Rule
from capacity.domain.fit.demand import Claim, NewClaim
from capacity.domain.fit.domains import Counts
from capacity.domain.fit.nodes import MOST_PER_NODE, NodeTable
from capacity.domain.fit.occupancy import Occupancy, PerNode
from capacity.domain.fit.storage import Need, Storage
from capacity.domain.names import ZONE_LABEL

IN_USE = Rule(
    CauseCode.VOLUME,
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use "
    "by another pod",
)
ATTACH_LIMIT = Rule(CauseCode.VOLUME, "node(s) exceed max volume count")
BOUND_ELSEWHERE = Rule(CauseCode.VOLUME, "node(s) didn't match PersistentVolume's node affinity")
NONE_TO_BIND = Rule(CauseCode.VOLUME, "node(s) didn't find available persistent volumes to bind")
NO_SPACE = Rule(CauseCode.VOLUME, "node(s) did not have enough free storage")
OTHER_ZONE = Rule(CauseCode.VOLUME, "node(s) had no available volume zone")

Claims = tuple[Claim | NewClaim, ...]


@dataclass
class VolumeFit:
    obstacle: Cause | None = None
    # By filter. A node is counted under every check that it fails in the first filter that it fails.
    filters: list[list[Check]] = field(default_factory=list)
    per_node: Counts | int = MOST_PER_NODE  # How many such pods each node takes.
    in_all: int = MOST_PER_NODE

    @property
    def checks(self) -> list[Check]:
        return [check for checks in self.filters for check in checks]


@dataclass
class Volumes:
    """A cluster's storage, with the pods that a room has on top of the running ones."""

    storage: Storage
    nodes: NodeTable
    layers: tuple[Occupancy, ...]

    def obstacle(self, claims: Claims) -> Cause | None:
        """Why no node would do for these claims."""
        flaws = [flaw for claim in claims if (flaw := self.storage.need_of(claim).obstacle)]
        return Cause(CauseCode.VOLUME, Remedy.MEND_VOLUMES, detail=min(flaws).words) if flaws else None

    def fit(self, claims: Claims) -> VolumeFit:
        if obstacle := self.obstacle(claims):
            return VolumeFit(obstacle)
        needs = {claim: self.storage.need_of(claim) for claim in claims}
        nodes, fit = self.nodes, VolumeFit()
        unused, bound, bindable, in_zone = (nodes.everywhere() for _ in range(4))
        attachable, in_stock = (np.full(len(nodes), MOST_PER_NODE, np.int64) for _ in range(2))
        for claim, need in needs.items():
            bound &= nodes.matching(need.bound_to)
            bindable &= nodes.matching(need.binds_on)
            for rules in need.zones:
                in_zone &= nodes.matching(rules)
            if need.is_exclusive:
                unused &= not self._users(claim).any()
                fit.in_all = min(fit.in_all, 1)
            if need.driver in self.storage.limits:
                alike = [each for each in needs if needs[each].driver == need.driver]
                np.minimum(
                    attachable, self._pods_within(self._attachable(need.driver), alike), out=attachable
                )
            if need.stock_class:
                alike = [each for each in needs if needs[each].stock_class == need.stock_class]
                taken = nodes.to_array(*self._taken(_stock_key(need)))
                left = sum(map(nodes.matching, need.stock), nodes.zeros()) - taken
                np.minimum(in_stock, self._pods_within(left, alike), out=in_stock)
                # Its nodes all draw on one stock.
                if isinstance(claim, NewClaim) and len({*need.stock}) == 1:
                    fit.in_all = min(fit.in_all, max(len(need.stock) - int(taken.sum()), 0) // len(alike))
                    bindable &= fit.in_all > 0
        in_space = np.full(len(nodes), MOST_PER_NODE, np.int64)
        for name in {need.space_class for need in needs.values()} - {""}:
            per_node, in_all = self._pods_in_space(name, needs)
            in_space, fit.in_all = np.minimum(in_space, per_node), min(fit.in_all, in_all)
        fit.per_node = np.minimum(np.minimum(attachable, in_stock), in_space)
        fit.filters = [
            [Check(IN_USE, unused)],
            [Check(ATTACH_LIMIT, attachable > 0, spares_new_nodes=True)],
            [
                Check(BOUND_ELSEWHERE, bound, ZONE_LABEL),
                Check(NONE_TO_BIND, bindable & (in_stock > 0), ZONE_LABEL),
                Check(NO_SPACE, in_space > 0),
            ],
            [Check(OTHER_ZONE, in_zone, ZONE_LABEL)],
        ]
        return fit

    def taken_by(self, claims: Claims, pods: Mapping[str, int]) -> Iterator[tuple[str, PerNode]]:
        """The attachments and free volumes that this many more pods on each node would take."""
        for claim in claims:
            taken = dict(pods)
            if isinstance(claim, Claim):
                users = {
                    node: sum(each.claims.get(claim, {}).get(node, 0) for each in self.layers)
                    for node in pods
                }
                taken = {node: (users[node] + count > 0) - (users[node] > 0) for node, count in pods.items()}
            need = self.storage.need_of(claim)
            yield (_stock_key(need) if need.stock_class else need.driver), taken
            if need.space_class:
                yield _space_key(need.space_class), {node: each * need.size for node, each in taken.items()}

    def _pods_in_space(self, name: str, needs: Mapping[Claim | NewClaim, Need]) -> tuple[Counts, int]:
        """Counts the pods whose new volumes of this class have room: on each node, and in all."""
        sizes = {claim: need.size for claim, need in needs.items() if need.space_class == name}
        own = sum(size for claim, size in sizes.items() if isinstance(claim, NewClaim))
        shared = sum(
            size for claim, size in sizes.items() if isinstance(claim, Claim) and not self._users(claim).any()
        )
        taken, per_node, in_all = self.nodes.to_array(*self._taken(_space_key(name))), self.nodes.zeros(), 0
        for space in self.storage.spaces[name]:
            within = self.nodes.matching(space.nodes)
            left = space.free - int(taken[within].sum()) - shared
            if left >= 0 and max(sizes.values()) <= space.largest and within.any():
                pods = min(left // own, MOST_PER_NODE) if own else MOST_PER_NODE
                per_node[within] += pods
                in_all += pods
        return per_node, in_all

    def _users(self, claim: Claim | NewClaim) -> Counts:
        return self.nodes.to_array(*(layer.claims.get(claim, {}) for layer in self.layers))

    def _taken(self, key: str) -> Iterator[PerNode]:
        return (layer.volumes.get(key, {}) for layer in self.layers)

    def _attachable(self, driver: str) -> Counts:
        return self.storage.limits_on(self.nodes, driver) - self.nodes.to_array(
            self.storage.attached(driver), *self._taken(driver)
        )

    def _pods_within(self, left: Counts, claims: list[Claim | NewClaim]) -> Counts:
        """Each pod needs one for each claim of its own, and the first on a node one for each shared claim."""
        own = sum(isinstance(each, NewClaim) for each in claims)
        shared = sum(
            (self._users(each) <= 0 for each in claims if isinstance(each, Claim)), self.nodes.zeros()
        )
        if own:
            return np.maximum(left - shared, 0) // own
        return np.where((shared == 0) | (shared <= left), MOST_PER_NODE, 0)


def _space_key(storage_class: str) -> str:
    return f"CSIStorageCapacity/{storage_class}"


def _stock_key(need: Need) -> str:
    return f"StorageClass/{need.stock_class}"
