"""Deals equal pods out to nodes: each to the node with the most room, and ties by name.

`room` is how many pods a node's resources hold, and `capacity` how many it may take.
"""

import numpy as np
from msgspec.structs import replace

from capacity.domain.fit.domains import Counts, Domains, Mask
from capacity.domain.fit.spread import Skew

# Rules that interact are followed one pod at a time, so that work needs a bound.
MOST_STEPS = 10_000
_FEW_PODS = 12  # For up to so many, a loop is quicker than numpy.


def fill(room: Counts, capacity: Counts, count: int) -> Counts:
    """Level the roomiest entries down. The work does not grow with `count`."""
    if capacity.sum() <= count:
        return capacity.copy()
    taken = np.zeros_like(capacity)
    if not count:
        return taken
    chosen = _roomiest(room, capacity > 0, count)
    if count == 1:
        taken[chosen] = 1
        return taken
    room, capacity = room[chosen], capacity[chosen]
    if count <= _FEW_PODS:
        entries = zip(chosen.tolist(), room.tolist(), capacity.tolist(), strict=True)
        turns = [(pods - left, at) for at, left, most in entries for pods in range(min(most, count))]
        for _, at in sorted(turns)[:count]:
            taken[at] += 1
        return taken

    def above(level: int) -> Counts:
        return np.minimum(np.maximum(room - level, 0), capacity)

    # With an entry for each pod, the level is just under the least room at the lowest.
    low, high = int(room.min() - 1 if len(room) == count else (room - capacity).min()), int(room.max())
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if above(middle).sum() <= count else (middle + 1, high)
    shares = above(low)
    shares[np.flatnonzero(above(low - 1) > shares)[: count - shares.sum()]] += 1
    taken[chosen] = shares
    return taken


def _roomiest(room: Counts, usable: Mask, count: int) -> Counts:
    """The positions that the first `count` pods can go to, in order."""
    (chosen,) = usable.nonzero()
    if len(chosen) <= count:
        return chosen
    rooms = room[chosen]
    if len(best := chosen[rooms == rooms.max()]) >= count:
        return best[:count]
    return np.sort(chosen[np.argpartition(chosen - rooms * len(room), count)[:count]])


def fill_spread(room: Counts, capacity: Counts, count: int, skew: Skew) -> Counts:
    """Under one spread constraint: the emptiest domains first, then the roomiest nodes in each."""
    of_node = skew.domains.of_node
    shares = fill(-skew.pods, skew.most_per_domain(skew.domains.total(capacity)), count)
    if skew.domains.is_one_node_each:
        return shares[of_node]
    taken = np.zeros_like(capacity)
    for domain in np.flatnonzero(shares):
        members = np.flatnonzero(of_node == domain)
        taken[members] = fill(room[members], capacity[members], int(shares[domain]))
    return taken


def best_node(room: Counts, chosen: Counts, skew: Skew | None) -> int:
    """Of these positions, the one that the two above would give a single pod, at a fraction of the work."""
    if skew:
        rank = (skew.pods * len(skew.pods) + np.arange(len(skew.pods)))[skew.domains.of_node[chosen]]
        chosen = chosen[rank == rank[rank.argmin()]]
    return int(chosen[room[chosen].argmax()])


def one_per_domain(room: Counts, capacity: Counts, domains: Domains) -> Counts:
    """`capacity`, with only the roomiest node of each domain left. Nodes in no domain keep theirs."""
    ranked = np.argsort(-room * (capacity > 0), kind="stable")
    kept = ~domains.labelled
    kept[ranked[np.unique(domains.of_node[ranked], return_index=True)[1]]] = True
    return capacity * kept


def fill_stepwise(
    room: Counts, capacity: Counts, count: int, skews: list[Skew], exclusive: list[Domains]
) -> Counts:
    """One pod at a time, with at most one in each domain of `exclusive`."""
    room, capacity, taken = room.copy(), capacity.copy(), np.zeros_like(capacity)
    skews = [replace(skew, pods=skew.pods.copy()) for skew in skews]
    for _ in range(min(count, MOST_STEPS)):
        allowed = capacity > 0
        for skew in skews:
            allowed &= skew.allowed_nodes()
        node = int((room * allowed).argmax())
        if not allowed[node]:
            break
        taken[node] += 1
        room[node] -= 1
        capacity[node] -= 1
        for skew in skews:
            skew.pods[skew.domains.of_node[node]] += 1
        for domains in exclusive:
            if (domain := domains.of_node[node]) < len(domains.values):
                capacity[domains.of_node == domain] = 0
    return taken
