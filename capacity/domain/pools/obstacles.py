"""Why no pool makes a node for a pod, and whether that is certain."""

from collections.abc import Iterator
from enum import IntEnum, StrEnum
from itertools import compress, starmap
from math import ceil
from typing import NamedTuple

from capacity.domain.causes import Cause, CauseCode
from capacity.domain.fit.demand import Demand, NodeRules
from capacity.domain.names import HOSTNAME_LABEL, ZONE_LABEL
from capacity.domain.objects.quantity import millis
from capacity.domain.pools import groups, karpenter, node_classes
from capacity.domain.pools.batches import Batch
from capacity.domain.pools.blueprints import Blueprint
from capacity.domain.pools.catalogue import gap_in_words, guess_against, is_full_by_a_guess
from capacity.domain.pools.limits import is_spent, room_within
from capacity.domain.pools.model import GROUP, Limit, Pool, amount_of
from capacity.domain.pools.scale_up import ScaleUp

UNSHOWN_ZONE = "the pods need a zone that it is not known to reach"


class Hindrance(StrEnum):
    LIMIT = "limit"
    STOPPED = "stopped"
    POD = "pod"  # No node would help it.
    POD_RULES = "pod_rules"
    NO_MACHINE = "no_machine"
    UNSUITED = "unsuited"
    NO_POOL = "no_pool"
    UNKNOWN = "unknown"


class Nearness(IntEnum):
    """How near a pool comes to serving the pod."""

    BUT_FOR_A_LIMIT = 0
    STOPPED = 1
    BY_ITS_MACHINES = 2
    UNSUITED = 3


class Obstacle(NamedTuple):
    reason: str
    code: Hindrance = Hindrance.UNKNOWN
    nearness: Nearness = Nearness.BY_ITS_MACHINES
    kind: str = ""
    name: str = ""
    pods_in_doubt: int = 0  # It stops the rest for certain, but other machines might take these.

    def of(self, owner: Pool | Limit) -> "Obstacle":
        """Names whose it is, unless it has an owner already."""
        return self if self.kind else self._replace(kind=owner.kind, name=owner.name)

    @property
    def is_certain(self) -> bool:
        return self.code not in (Hindrance.NO_POOL, Hindrance.UNKNOWN)


ByPool = dict[Pool, list[Obstacle]]
_NO_MACHINE = Obstacle("none of its machines suits the pods and is big enough", Hindrance.NO_MACHINE)
_KEPT_OFF = Obstacle("the pods' rules about other pods keep them off its new nodes", Hindrance.POD_RULES)


def obstacles_to(batch: Batch, scale_up: ScaleUp) -> list[Obstacle]:
    demand, pools = batch.demand, scale_up.pools
    around = scale_up.surroundings
    if refusal := demand.obstacle or around.volume_obstacle(demand) or around.device_fit(demand).obstacle:
        return [obstacle_of(refusal)]
    if scale_up.growth.cut_short:
        return [Obstacle("the search for nodes stopped at its limit", nearness=Nearness.UNSUITED)]
    by_pool = {pool: [each.of(pool) for each in _of_pool(pool, batch, scale_up)] for pool in pools.pools}
    found = [each for own in (by_pool | _past_limits(by_pool, batch, scale_up)).values() for each in own]
    found += [Obstacle(each, nearness=Nearness.UNSUITED) for each in pools.unread]
    labels = scale_up.surroundings.namespace_labels.get(demand.identity.namespace, {})
    is_served = batch.priority >= groups.EXPENDABLE_BELOW
    if is_served and groups.may_get_a_new_group(demand, pools.makes_groups, labels):
        return [*found, Obstacle("GKE may make a new node pool for the pods")]
    if not (pools.pools or pools.unread):
        return [Obstacle("no node pool was seen", Hindrance.NO_POOL, Nearness.UNSUITED)]
    return found


def _past_limits(by_pool: ByPool, batch: Batch, scale_up: ScaleUp) -> ByPool:
    """Settles the pools in doubt, if the pods' bare requests exceed what the limits of all pools leave."""
    # Under these rules, a node in another zone may open one of today's to the pods.
    # And no limit counts the devices that a driver hands out.
    if batch.demand.spreads or batch.demand.affinity or scale_up.surroundings.asks_for_devices(batch.demand):
        return {}
    codes = {pool: {each.code for each in own} for pool, own in by_pool.items()}
    may_help = [pool for pool in by_pool if codes[pool] & {Hindrance.UNKNOWN, Hindrance.LIMIT}]
    rooms = {pool: room for pool in may_help if (room := room_within(pool, batch.demand))}
    # Other machines could replace those that were bought, so their pods need that room too.
    names = {pool.name for pool in rooms}
    landed = sum(pods for each, pods in scale_up.on_bought_nodes(batch).items() if each.pool in names)
    in_doubt = sum(pods for pods, _ in rooms.values()) - landed
    if len(rooms) < len(may_help) or in_doubt >= batch.waiting:
        return {}
    settled = {}
    for pool, (_, limit) in rooms.items():
        if Hindrance.UNKNOWN in codes[pool]:
            reason = f"the pods ask for more than its limit of {limit.size} leaves"
            nearness = min(Nearness.STOPPED, *(each.nearness for each in by_pool[pool]))
            settled[pool] = [Obstacle(reason, Hindrance.LIMIT, nearness, pods_in_doubt=in_doubt).of(limit)]
    return settled


def obstacle_of(cause: Cause) -> Obstacle:
    """For a pod that no node would help."""
    refused = "the API server would refuse it: " * (cause.code in (CauseCode.REFUSED, CauseCode.QUOTA))
    return Obstacle(refused + cause.detail, Hindrance.POD, Nearness.STOPPED, "Pod")


def volume_rules(batch: Batch, scale_up: ScaleUp) -> list[NodeRules]:
    claims, storage = batch.demand.claims, scale_up.surroundings.storage
    return [*storage.rules_of(claims)] if storage and claims else []


def _of_pool(pool: Pool, batch: Batch, scale_up: ScaleUp) -> Iterator[Obstacle]:
    demand, rules = batch.demand, volume_rules(batch, scale_up)
    if pool.kind == GROUP:
        suits = not pool.is_complete or bool(pool.offers.suiting(demand, scale_up.surroundings.storage).any())
    else:
        suits = karpenter.may_serve(pool, demand, rules, scale_up.pools.lost_zones)
    if pool.doubt:
        yield Obstacle(pool.doubt, nearness=Nearness.UNSUITED)
    elif pool.kind != GROUP and (reason := karpenter.why_ignored(batch)):
        yield Obstacle(reason, Hindrance.STOPPED, Nearness.STOPPED)
    elif not suits:
        yield Obstacle(
            "its taints, labels or zones do not suit the pods", Hindrance.UNSUITED, Nearness.UNSUITED
        )
    elif pool.kind == GROUP and batch.priority < groups.EXPENDABLE_BELOW:
        reason = f"it adds no node for a priority below {groups.EXPENDABLE_BELOW}"
        yield Obstacle(reason, Hindrance.STOPPED, Nearness.STOPPED)
    elif pool.stopped:
        yield Obstacle(pool.stopped, Hindrance.STOPPED, Nearness.STOPPED)
    else:
        yield from _of_machines(pool, batch, rules, scale_up)


def _of_machines(pool: Pool, batch: Batch, rules: list[NodeRules], scale_up: ScaleUp) -> Iterator[Obstacle]:
    """Of a pool that suits the pods, and may grow."""
    pools, demand = scale_up.pools, batch.demand
    holding = [each for owner, each in compress(pools.usable, scale_up.holding(batch)) if owner is pool]
    pinned = karpenter.too_narrow_for(pool, demand)
    if not holding and pool.kind != GROUP and karpenter.has_no_machine_for(pool, demand):
        yield _NO_MACHINE
    elif key := pinned or (holding and scale_up.too_few_values(pool, batch)):
        reason = f"its minValues asks for {pool.min_values[key]} values of {key}, and the pods leave fewer"
        yield Obstacle(reason, Hindrance.NO_MACHINE)
        if not (pinned or pool.is_complete):
            yield Obstacle(f"{reason} among the known machines")
    elif holding and not scale_up.would_take(batch, holding):
        yield _KEPT_OFF  # Then no limit is to blame.
        unseen = _unseen(pool, demand, rules, pools.lost_zones, has_machine=False)
        if unseen and not _reaches_every_domain(pool, holding, demand):
            yield Obstacle(unseen)
    else:
        unseen = _unseen(pool, demand, rules, pools.lost_zones, bool(holding))
        # Only a group's running nodes show which devices its next one would have.
        if scale_up.surroundings.asks_for_devices(demand) and not (pool.kind == GROUP and pool.members):
            unseen = unseen or "the devices of its new nodes are not known"
        yield from _of_limits(pool, batch, holding, unseen, scale_up)


def _of_limits(
    pool: Pool, batch: Batch, holding: list[Blueprint], unseen: str, scale_up: ScaleUp
) -> Iterator[Obstacle]:
    """Of a pool whose `holding` machines would take the pods. `unseen` says what others it may have."""
    pools, demand, catalogue = scale_up.pools, batch.demand, scale_up.pools.supply.catalogue
    left = dict(zip(pools.limits, scale_up.left.tolist(), strict=True))
    binding = [[limit for limit in left if limit.stops(pool, each.model, left[limit])] for each in holding]
    spent = [each for each in left if is_spent(each, left[each], pool, binding, batch, scale_up)]
    is_short = bool(not unseen or spent) and all(binding) if holding else not unseen  # Of room alone.
    for limit in dict.fromkeys([each for found in binding for each in found] or (spent if unseen else [])):
        effect = "too few new nodes" if left[limit] < limit.left else "no node for these pods"
        nearness = Nearness.BUT_FOR_A_LIMIT if holding else Nearness.STOPPED
        yield Obstacle(f"its limit of {limit.size} allows {effect}", Hindrance.LIMIT, nearness).of(limit)
    listed = (each.model for each in scale_up.bought if each in holding and each.is_listed)
    if guessed := {each.instance_type for each in listed if is_full_by_a_guess(each, demand, catalogue)}:
        yield Obstacle(gap_in_words("pods", sorted(guessed)))
    elif is_short and (guess := _guess_against(pool, batch, scale_up)):
        yield Obstacle(guess)
    elif unseen and not spent:
        yield Obstacle(unseen)
    elif not (unseen or holding):
        yield _NO_MACHINE
    elif not all(binding):
        yield _KEPT_OFF


def _reaches_every_domain(pool: Pool, holding: list[Blueprint], demand: Demand) -> bool:
    """Whether the pods' rules tell only zones and hosts apart, and known machines are in all of its zones."""
    zones = karpenter.listed_zones(pool)
    is_plain = {each.topology_key for each in demand.terms} <= {ZONE_LABEL, HOSTNAME_LABEL}
    return is_plain and zones is not None and {*zones} <= {each.model.zone for each in holding}


def _guess_against(pool: Pool, batch: Batch, scale_up: ScaleUp) -> str:
    """Says so, if only a guess keeps the pods that are left off the added machines, or off any machine."""
    demand, pools = batch.demand, scale_up.pools
    storage, catalogue = scale_up.surroundings.storage, pools.supply.catalogue
    holds, suits = pool.offers.holding(demand, storage).tolist(), pool.offers.suiting(demand, storage)
    added = sum(count for each, count in scale_up.bought.items() if each.pool == pool.name)
    for each, held in compress(zip(pool.blueprints, holds, strict=True), suits):
        is_allowed = all(amount_of(each.model, limit.resource) <= limit.left for limit in pool.limits)
        if not (each in scale_up.bought if held else is_allowed):
            continue
        name, pods = each.model.instance_type, held + ceil(batch.waiting / added) if held else 1
        disk = millis(each.emptied.allocatable).get(node_classes.DISK, 0) // 1000
        if pool.has_local_disks and not held and dict(demand.requests).get(node_classes.DISK, 0) > disk:
            return f"the local disks of {name} are not known"
        if each.is_listed and name in catalogue and (gap := guess_against(each, demand, pods, catalogue)):
            return gap_in_words(gap, [name])
    return ""


def why_unknown(pool: Pool) -> str:
    if pool.kind != GROUP:
        gaps = [*starmap(gap_in_words, pool.lacking.items())]
        return "; ".join(["it may have machines that are not known", *gaps[:3]])
    return (
        "its nodes cannot be told from its name"
        if groups.is_unmatched(pool)
        else "no node of it has been seen"
    )


def _unseen(
    pool: Pool, demand: Demand, rules: list[NodeRules], lost_zones: frozenset[str], has_machine: bool
) -> str:
    """Says what else the pool may have for these pods than the machines that are known, if anything."""
    if pool.kind != GROUP and not has_machine:
        unreserved = demand.node_rules._replace(
            selector=(*demand.node_rules.selector, node_classes.NOT_RESERVED)
        )
        if not karpenter.may_serve(pool, demand._replace(node_rules=unreserved), rules, lost_zones):
            return "it would need a reservation, and only the cloud knows what is left of those"
        if pool.shown_zones is not None and (lost_zones or karpenter.asks_for_zones(demand, rules)):
            return (
                UNSHOWN_ZONE if pool.is_complete else f"not all its zones are known, and {why_unknown(pool)}"
            )
        # A list of machines tells only some of their labels.
        keys = {key for key in demand.node_rules.label_keys if node_classes.is_well_known(key, pool.provider)}
        listed = (each.model for each in pool.blueprints if each.is_listed)
        if lacking := sorted({key for each in listed for key in keys - each.metadata.labels.keys()}):
            return f"the label {lacking[0]} of its machines is not known"
    return "" if pool.is_complete else why_unknown(pool)
