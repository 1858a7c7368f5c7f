"""A NodePool as a pool. This follows Karpenter's source.

Its flags cannot be seen, so the defaults of `--preference-policy`, `--min-values-policy` and
`--ignore-dra-requests` are assumed.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import lru_cache
from itertools import islice, product, starmap
from operator import or_
from typing import NamedTuple

from msgspec.structs import replace

from capacity.domain.cluster.machines import (
    CAPACITY_TYPE_LABEL,
    Catalogue,
    MachineType,
    SampleNode,
    region_of_zone,
)
from capacity.domain.fit.demand import Demand, NodeRules
from capacity.domain.fit.taints import tolerates
from capacity.domain.names import HOSTNAME_LABEL, INSTANCE_TYPE_LABEL, ZONE_LABEL
from capacity.domain.objects import selectors
from capacity.domain.objects.cluster import Node, NodeSpec, NodeStatus
from capacity.domain.objects.meta import find_condition
from capacity.domain.objects.pools import (
    POOL_LABEL,
    REGISTRATION_HEALTHY,
    NodeClaim,
    NodeClass,
    NodePool,
    NodeRequirement,
)
from capacity.domain.objects.selectors import Requirement, Selector
from capacity.domain.pools import node_classes
from capacity.domain.pools.batches import Batch
from capacity.domain.pools.blueprints import in_zone, new_node
from capacity.domain.pools.catalogue import listed_nodes
from capacity.domain.pools.model import KARPENTER, NODES, Limit, Pool, amount_of
from capacity.domain.pools.node_classes import (
    NOT_RESERVED,
    RENAMED_LABELS,
    RESERVED,
    ZONE_ID_LABEL,
    is_well_known,
)

UNREGISTERED = "karpenter.sh/unregistered"
_MOST_VARIANTS = 16


class Fleet(NamedTuple):
    """A pool's machines. A node and its claim are one."""

    staying: list[Node]
    leaving: list[Node]
    claimed: list[NodeClaim]  # Those that have no node.


def fleet_of(nodes: Sequence[Node], claims: Sequence[NodeClaim]) -> Fleet:
    pairs, fleet = _pair(nodes, claims), Fleet([], [], [])
    for node in nodes:
        claim = pairs.get(node.name)
        is_disrupted = any(each.key.startswith("karpenter.sh/disrupt") for each in node.spec.taints)
        if is_disrupted or node.metadata.deletion_timestamp or (claim and claim.metadata.deletion_timestamp):
            fleet.leaving.append(node)
        elif claim and "karpenter.sh/initialized" not in node.metadata.labels:
            fleet.staying.append(_as_launched(node, claim))
        else:
            fleet.staying.append(node)
    paired = {each.name for each in pairs.values()}
    fleet.claimed.extend(
        each for each in claims if not (each.name in paired or each.metadata.deletion_timestamp)
    )
    return fleet


def _pair(nodes: Sequence[Node], claims: Sequence[NodeClaim]) -> dict[str, NodeClaim]:
    """Finds each node's claim. A claim names its node only some time after that has joined."""
    by_node, by_name = {each.status.node_name: each for each in claims}, {each.name: each for each in claims}
    by_id = {each.status.provider_id: each for each in claims if each.status.provider_id}
    pairs = {}
    for node in nodes:
        owner = next((each.name for each in node.metadata.owner_references if each.kind == "NodeClaim"), "")
        if claim := by_node.get(node.name) or by_id.get(node.spec.provider_id) or by_name.get(owner):
            pairs[node.name] = claim
    # Where files lack the provider's IDs, a node that is not registered yet belongs to a claim like it.
    paired = {each.name for each in pairs.values()}
    free = [each for each in claims if not (each.name in paired or each.status.node_name)]
    joining = (node for node in nodes if any(each.key == UNREGISTERED for each in node.spec.taints))
    for node in (each for each in joining if each.name not in pairs):
        for claim in free:
            is_like = claim.metadata.labels.get(INSTANCE_TYPE_LABEL) == node.instance_type
            if is_like and not (node.spec.provider_id and claim.status.provider_id):
                pairs[node.name] = free.pop(free.index(claim))
                break
    return pairs


def _as_launched(node: Node, claim: NodeClaim) -> Node:
    """Adds what a starting node does not report yet, such as its GPUs."""
    allocatable, capacity = (
        promised | {name: each for name, each in reported.items() if each.milli}
        for promised, reported in (
            (claim.status.allocatable, node.allocatable),
            (claim.status.capacity, node.capacity),
        )
    )
    return replace(node, status=replace(node.status, allocatable=allocatable, capacity=capacity))


def pool_of(source: NodePool, node_class: NodeClass | None, fleet: Fleet, lost: Set[str]) -> Pool:
    """Without its machines."""
    template, conditions = source.spec.template, source.status.conditions
    members = [each for each in fleet.staying if each.name not in lost]
    pool = Pool(KARPENTER, source.name, members, [], weight=source.spec.weight, taints=template.spec.taints)
    pool.labels = template.metadata.labels | {POOL_LABEL: source.name}
    pool.requirements = tuple(_renamed(_requirement(each)) for each in template.spec.requirements)
    for each in template.spec.requirements:
        # It counts all the zones and ways of paying that a type is sold with, so a pod narrows neither.
        is_of_types = each.key not in (ZONE_LABEL, CAPACITY_TYPE_LABEL)
        if each.min_values is None:
            pool.doubt = f"its minValues for {each.key} is not in this dump, so make a new one"
        elif is_of_types and each.min_values > pool.min_values.get(each.key, 1):
            pool.min_values[each.key] = each.min_values
    pool.node_class = template.spec.node_class_ref
    is_only_reserved = pool.choices(CAPACITY_TYPE_LABEL) == [RESERVED]
    if node_class:
        pool.requirements += node_classes.bounds_of(node_class, is_only_reserved)
        pool.has_local_disks = bool(node_class.spec.instance_store_policy)
        pool.largest_disk = node_classes.largest_disk(node_class, pool.provider)
    counted = [*members, *(node_of(each, source) for each in fleet.claimed)]
    freed = [*fleet.leaving, *(each for each in fleet.staying if each.name in lost)]
    for resource, most in source.spec.limits.items():
        # Its status knows of nodes that files leave out, but may not have caught up with those that go.
        reported = source.status.resources.get(resource)
        rest = (reported.milli if reported else 0) - sum(amount_of(each, resource) for each in freed)
        used = max(sum(amount_of(each, resource) for each in counted), rest)
        pool.limits.append(Limit(KARPENTER, source.name, resource, most.milli, used))
    ready, joining = find_condition(conditions, "Ready"), find_condition(conditions, REGISTRATION_HEALTHY)
    if source.metadata.deletion_timestamp:
        pool.stopped = "it is being deleted"
    elif source.spec.replicas is not None:
        pool.stopped = "it has a fixed number of nodes"
    elif ready and ready.status != "True":
        pool.stopped = f"it is not ready: {ready.message or ready.reason}".removesuffix(": ")
    elif is_only_reserved and NOT_RESERVED in pool.requirements:
        pool.stopped = "it may use only reservations, and its node class has none"
    elif over := [each for each in pool.limits if each.left < 0 and each.resource not in ("cpu", NODES)]:
        pool.stopped = f"it is past its limit, with {over[0]}"
    elif joining and joining.status == "False":
        pool.stopped = f"its nodes do not join: {joining.message or joining.reason}".removesuffix(": ")
        pool.is_failing = True
    return pool


def listed_zones(pool: Pool) -> list[str] | None:
    """The zones that its requirements, its labels or its node class list. None where they list none."""
    if ZONE_LABEL in pool.labels:
        return [pool.labels[ZONE_LABEL]]
    is_listed = any((each.key, each.operator) == (ZONE_LABEL, "In") for each in pool.requirements)
    return pool.choices(ZONE_LABEL) if is_listed else None


def node_of(claim: NodeClaim, pool: NodePool) -> Node:
    node = Node(claim.metadata, NodeSpec(taints=pool.spec.template.spec.taints))
    node.status = NodeStatus(claim.status.allocatable or claim.status.capacity, claim.status.capacity)
    return new_node(node, f"{claim.name}+")


def models_of(
    pool: Pool,
    node_class: NodeClass | None,
    samples: Sequence[SampleNode],
    zones: Mapping[str, Mapping[str, str]],
    catalogue: Catalogue,
) -> tuple[list[tuple[Node, SampleNode | None]], bool]:
    """The nodes that it can make of the known types, each with its sample, and whether those are all.

    None is of a reservation, as nothing in the cluster says how much of one is left.
    """
    types: dict[str, tuple[Node, SampleNode | None]] = {
        name: (node, None) for name, node in listed_nodes(catalogue, pool.name, samples).items()
    }
    # A kubelet's reserve differs between pools, so the pool's own sample wins.
    own_first = sorted(samples, key=lambda each: each.pool != pool.name)
    for each in reversed(own_first):
        if (name := each.node.instance_type) or each.pool == pool.name:
            types[name] = each.node, each
    own_node = next((each.node for each in samples if each.pool == pool.name), None)
    places = listed_zones(pool)
    if places is None:
        places = [each for each in zones if _allows(pool, ZONE_LABEL, each or None)]
    payments = [each for each in ("on-demand", "spot") if _allows(pool, CAPACITY_TYPE_LABEL, each)]
    models: list[tuple[Node, SampleNode | None]] = []
    decided, variants = set(), _own_labels(pool)
    ways = [
        node_classes.payment_labels(each, pool.provider) | one | pool.labels
        for each in payments
        for one in variants
    ]
    # No zone or way of paying changes these labels, so they rule a type out at once.
    varying = {node_classes.OS_LABEL, *RENAMED_LABELS, *(key for each in ways for key in each)}
    of_types = [each for each in pool.requirements if "zone" not in each.key and each.key not in varying]
    for name, (node, sample) in types.items():
        listed = catalogue[name].labels if name in catalogue else {}
        own = node_classes.machine_labels(listed | node.metadata.labels, pool.provider)
        own |= {INSTANCE_TYPE_LABEL: name} if name else {}
        sold = [each for each in places if sample or _is_sold(catalogue[name], each, zones.get(each, {}))]
        if sold and ways and any(each.key in own and not each.accepts(own[each.key]) for each in of_types):
            decided.add(name)
            continue
        is_own = sample and sample.pool == pool.name
        status = node_classes.fitted(node, pool.provider, node_class, node if is_own else own_node)
        zoned = [in_zone(own, zone, zones.get(zone, {})) if zone else own for zone in sold]
        for labels in starmap(or_, product(zoned, ways)):
            labels |= {old: labels[new] for old, new in RENAMED_LABELS.items() if new in labels}
            unmet = [each for each in pool.requirements if not each.accepts(labels.get(each.key))]
            if not unmet:
                model = new_node(node, f"{pool.name}+{len(models)}", labels)
                model.spec, model.status = NodeSpec(taints=pool.taints), status
                models.append((model, sample))
            # The system comes with the image, and so rules out no type.
            if not unmet or any(each.key in labels and each.key != node_classes.OS_LABEL for each in unmet):
                decided.add(name)
    allowed = pool.choices(INSTANCE_TYPE_LABEL)
    return models, bool(allowed) and decided.issuperset(allowed)


def _is_sold(machine: MachineType, zone: str, labels: Mapping[str, str]) -> bool:
    region = region_of_zone(zone)
    return machine.is_sold_in(region, zone) and machine.is_sold_in(region, labels.get(ZONE_ID_LABEL, ""))


def why_ignored(batch: Batch) -> str:
    """Says why Karpenter does not look at these pods at all, if so."""
    if batch.spec.resource_claims:
        return "by default, Karpenter adds no node for a pod with device claims"
    return _why_restricted(batch.demand.node_rules)


@lru_cache(maxsize=256)
def _why_restricted(rules: NodeRules) -> str:
    if HOSTNAME_LABEL in rules.label_keys or any(each.fields for each in rules.any_of or ()):
        return "Karpenter adds no node for a pod whose node selector or affinity names hosts"
    own = (key for key in rules.label_keys if key.startswith("karpenter.sh/"))
    if restricted := sorted(set(own) - {POOL_LABEL, CAPACITY_TYPE_LABEL}):
        return f"Karpenter adds no node for a pod that selects by {restricted[0]}"
    return ""


def is_of_zones(key: str) -> bool:
    return key.endswith(("/zone", "/zone-id"))


def asks_for_zones(demand: Demand, rules: Sequence[NodeRules]) -> bool:
    """Whether the pod's node rules, its volumes' or its rules about other pods tell zones apart."""
    keys = [key for each in (demand.node_rules, *rules) for key in each.label_keys]
    return any(map(is_of_zones, (*keys, *(each.topology_key for each in demand.terms))))


def has_no_machine_for(pool: Pool, demand: Demand) -> bool:
    """Whether the pool's requirements and node class rule out what the pod asks for, on any machine."""
    requests, rules = dict(demand.requests), demand.node_rules
    if pool.largest_disk is not None and requests.get(node_classes.DISK, 0) > pool.largest_disk:
        return True
    terms = [term.labels for term in rules.any_of] if rules.any_of else [()]
    return all(
        node_classes.rules_out((*pool.requirements, *rules.selector, *each), requests) for each in terms
    )


def too_narrow_for(pool: Pool, demand: Demand) -> str:
    """Finds a label of which the pod and the pool allow fewer values than `minValues`, on any machines."""
    rules = demand.node_rules
    for key, least in pool.min_values.items():
        lists = [
            each.values
            for each in (*pool.requirements, *rules.selector)
            if (each.key, each.operator) == (key, "In")
        ]
        if lists and sum(_allows(pool, key, each) and rules.allows(key, each) for each in lists[0]) < least:
            return key
    return ""


def may_serve(pool: Pool, demand: Demand, rules: Sequence[NodeRules], lost_zones: frozenset[str]) -> bool:
    """Whether some machine could take the pod, by the pool's taints, labels and requirements alone."""
    if not all(
        each.effect == "PreferNoSchedule" or tolerates(demand.tolerations, each) for each in pool.taints
    ):
        return False
    around = (
        *pool.requirements,
        *selectors.from_labels(pool.labels),
        Requirement(ZONE_LABEL, "NotIn", lost_zones),
    )

    def is_possible(asked: Selector) -> bool:
        wanted = [*map(_renamed, asked)]
        for key in {ZONE_LABEL, *(each.key for each in wanted)}:
            about = [each for each in (*around, *wanted) if each.key == key]
            is_set = is_well_known(key, pool.provider) or any(each.key == key for each in around)
            values = [None, *(("?", *(value for each in about for value in _near(each))) if is_set else ())]
            if not any(all(each.accepts(value) for each in about) for value in values):
                return False
        return True

    return all(
        any(is_possible(each.selector + term.labels) and not term.fields for term in each.any_of)
        if each.any_of is not None
        else is_possible(each.selector)
        for each in (demand.node_rules, *rules)
    )


def _near(requirement: Requirement) -> Iterator[str]:
    """Values that meet it, or that it names."""
    for value in requirement.values:
        step = {"Gt": 1, "Lt": -1}.get(requirement.operator)
        yield str(int(value) + step) if step and value.isdecimal() and len(value) < 19 else value


def _requirement(given: NodeRequirement) -> Requirement:
    step = {"Gte": -1, "Lte": 1}.get(given.operator)
    if step and all(each.isdecimal() and len(each) < 19 for each in given.values):
        bounds = frozenset(str(int(each) + step) for each in given.values)
        return Requirement(given.key, given.operator[:2], bounds)
    return Requirement(given.key, given.operator, frozenset(given.values))


def _renamed(requirement: Requirement) -> Requirement:
    return requirement._replace(key=RENAMED_LABELS.get(requirement.key, requirement.key))


def _allows(pool: Pool, key: str, value: str | None) -> bool:
    return all(each.accepts(value) for each in pool.requirements if each.key == key)


def _own_labels(pool: Pool) -> list[dict[str, str]]:
    """Karpenter gives a node one of the values that a requirement of the user's own allows."""
    keys = {each.key for each in pool.requirements if each.operator in ("In", "Exists")}
    own = {key: pool.choices(key) or ["any"] for key in sorted(keys) if not is_well_known(key, pool.provider)}
    if pool.provider == node_classes.AZURE:
        own[node_classes.AKS_MODE] = ["user", "system"]
    return [dict(zip(own, values, strict=True)) for values in islice(product(*own.values()), _MOST_VARIANTS)]
