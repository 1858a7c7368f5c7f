"""Builds the webhook's view from a snapshot."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from capacity.domain import names
from capacity.domain.admission.defaults import limit_range_items
from capacity.domain.boosts.burst import RESERVATION_TERM
from capacity.domain.boosts.options import BoostSettings
from capacity.domain.boosts.revert import still_boosted
from capacity.domain.boosts.view import HeldRoom, Owner, Rules, Survey, Usage, other_boosters
from capacity.domain.boosts.waiting import vacancies_of
from capacity.domain.buffers.status import BufferVerdict
from capacity.domain.cluster.owners import topmost_controller
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.demand import demand_of_spec
from capacity.domain.fit.room import Room
from capacity.domain.objects import kinds
from capacity.domain.objects.boost_record import Booster, own_record
from capacity.domain.objects.meta import Metadata
from capacity.domain.objects.vpas import controlling_vpas
from capacity.domain.objects.workloads import Workload, WorkloadKey, WorkloadSpec, replicas_of
from capacity.domain.pools.bookings import bookings_of, pod_sets
from capacity.domain.simulation.forecast import Scenario, Trail, simulate

_NEEDED_KINDS = (kinds.NODE, kinds.POD, kinds.QUOTA, kinds.LIMIT_RANGE, kinds.BUFFER)


def rules_of(snapshot: Snapshot, settings: BoostSettings, survey: Survey, halted: Collection[str]) -> Rules:
    controlling = controlling_vpas(snapshot.all(kinds.VPA)) if snapshot.can_read(kinds.VPA) else []
    vpas = [vpa for vpa in controlling if vpa.has_boost]
    boosts = list(snapshot.all(kinds.STARTUP_CPU_BOOST)) if snapshot.can_read(kinds.STARTUP_CPU_BOOST) else []
    namespaces = {each.namespace for each in (*vpas, *boosts)}
    others = settings.other_boosters
    return Rules(
        settings,
        survey,
        vpas,
        boosts,
        limit_ranges={each: items for each in namespaces if (items := limit_range_items(snapshot, each))},
        namespace_labels=snapshot.namespace_labels if namespaces else {},
        left_to=sorted(
            other_boosters(snapshot.all(kinds.WEBHOOKS)) if others is None else map(Booster, others)
        ),
        halted=sorted(halted),
        obstacle=_obstacle(snapshot, settings, survey),
        evictors={
            f"{vpa.namespace}/{vpa.spec.target_ref}": vpa
            for vpa in controlling
            if vpa.may_evict and not vpa.has_boost and vpa.namespace in namespaces
        },
        upper_owners=_upper_owners(snapshot, namespaces),
    )


def _upper_owners(snapshot: Snapshot, namespaces: set[str]) -> dict[str, Workload]:
    """Collect each custom workload and its children, with only what the walk reads."""
    found = {}
    for custom in (each for each in snapshot.all(kinds.CUSTOM_WORKLOAD) if each.namespace in namespaces):
        for each in (custom, *snapshot.children_of(custom)):
            if isinstance(each, Workload):
                metadata = Metadata(owner_references=each.metadata.owner_references)
                found[each.uid] = Workload(metadata, spec=WorkloadSpec(replicas=each.spec.replicas and 0))
    return found


def usage_of(
    snapshot: Snapshot,
    rules: Rules,
    buffers: Sequence[BufferVerdict],
    now: datetime,
    earlier: Trail | None = None,
) -> tuple[Usage, Trail | None]:
    """Work out the room for boosts. The trail that it returns saves work the next time."""
    namespaces = {each.namespace for each in (*rules.vpas, *rules.boosts)}
    if not namespaces:
        return Usage(), None
    usage, reserved = Usage(), set()
    for pod in snapshot.pods.created_since(now - RESERVATION_TERM):
        if (record := own_record(pod)) and record.id and not record.restart:
            if (
                pod.spec.node_name
                or pod.status.nominated_node_name
                or pod.is_unschedulable
                or not pod.is_active
            ):
                usage.settled.append(record.id)
            else:
                reserved.add(pod.uid)
    for pod in snapshot.boosted_pods.values():
        if (record := own_record(pod)) and record.restart and still_boosted(pod, record):
            usage.settled.append(record.id)
    usage.settled.sort()

    forecast = simulate(snapshot, now, Scenario(left_out=reserved, spares_pause_pods=True), earlier)
    for request in (
        each for name in namespaces for each in snapshot.in_namespace(kinds.PROVISIONING_REQUEST, name)
    ):
        usage.booked_cpu[f"{request.namespace}/{request.name}"] = [
            each.demand.cpu for each in pod_sets(request, snapshot)[0]
        ]
    usage.open_bookings = [
        f"{each.request.namespace}/{each.request.name}" for each in bookings_of(snapshot, now) if each.pods
    ]
    if _may_wait(rules):
        pools = forecast.pools
        usage.vacancies = snapshot.cached("vacancies", pools, lambda: vacancies_of(pools))
    _add_room(usage, forecast.room, buffers, namespaces)
    usage.quotas = {each: found for each in namespaces if (found := snapshot.in_namespace(kinds.QUOTA, each))}

    covered = list(_covered_workloads(snapshot, rules))
    unbound = Counter(map(snapshot.pods.group_of, reserved))
    for workload in covered:
        groups = (each for each in snapshot.pods.groups_under(workload.uid) if each.model.is_active)
        active = sum(each.count - unbound[each] for each in groups)
        usage.owners[workload.uid] = Owner(
            topmost_controller(workload, snapshot.by_uid), replicas_of(workload), active
        )
    _add_neighbours(usage, snapshot, covered, namespaces)
    return usage, forecast.trail


def _may_wait(rules: Rules) -> bool:
    option = f"{names.PREFIX}with-autoscaler"
    sources = (*rules.vpas, *rules.boosts)
    return rules.settings.defaults.with_autoscaler == "always" or any(
        option in each.metadata.annotations for each in sources
    )


def _obstacle(snapshot: Snapshot, settings: BoostSettings, survey: Survey) -> str:
    if settings.paused:
        return "new boosts are paused"
    if not survey.can_resize:
        known = survey.can_resize is not None
        return "the cluster has no in-place resize" if known else "in-place resize has not been checked yet"
    needed = (*_NEEDED_KINDS, kinds.WEBHOOKS) if settings.other_boosters is None else _NEEDED_KINDS
    unread = [kind.plural for kind in needed if not snapshot.can_read(kind)]
    return f"Headroom cannot list {', '.join(unread)}" if unread else ""


def _add_room(usage: Usage, room: Room, buffers: Sequence[BufferVerdict], namespaces: set[str]) -> None:
    known, held = room.nodes.index.keys(), []
    for verdict in buffers:
        result = verdict.result
        if not (result.chunk and result.placement):
            continue
        requests, nodes = result.chunk.demand.requests, result.placement.nodes
        # A node may have gone since the buffers were placed.
        held.append(
            (
                requests,
                nodes if nodes.keys() <= known else {each: nodes[each] for each in nodes.keys() & known},
            )
        )
        if result.buffer.namespace in namespaces:
            entry = HeldRoom(
                result.buffer.name, result.workload, requests, nodes, bool(verdict.running_placeholders)
            )
            usage.buffers.setdefault(result.buffer.namespace, []).append(entry)
    room.take_all(held)
    usage.free = usage.with_free(room).free


def _covered_workloads(snapshot: Snapshot, rules: Rules) -> Iterator[Workload]:
    """Yield the workloads whose pods a policy may match."""
    for vpa in rules.vpas:
        if target := snapshot.workloads.get(WorkloadKey.of_target(vpa.namespace, vpa.spec.target_ref)):
            yield target
            yield from (each for each in snapshot.owned_by(target) if isinstance(each, Workload))
    for namespace in sorted({each.namespace for each in rules.boosts}):
        for kind in kinds.WORKLOADS:
            yield from snapshot.in_namespace(kind, namespace)


def _add_neighbours(usage: Usage, snapshot: Snapshot, covered: list[Workload], namespaces: set[str]) -> None:
    occupancy, labels = snapshot.occupancy, snapshot.namespace_labels
    templates = ((each.namespace, each.spec.template) for each in covered if each.spec.template)
    demands = (
        demand_of_spec(namespace, {}, template.spec)  # Without labels, `matchLabelKeys` narrows nothing.
        for namespace, template in templates
        if template.spec.affinity or template.spec.topology_spread_constraints
    )
    terms = {term for demand in demands for term in demand.terms}
    selected = {pod for term in terms for pod, _ in occupancy.selected_by(term, labels)}
    usage.neighbours = [(identity, occupancy.pods[identity]) for identity in selected]
    usage.repellers = [
        (term, nodes)
        for term, nodes in occupancy.repellers.items()
        if not (term.names_its_namespaces and term.namespaces.isdisjoint(namespaces))
    ]
    usage.ports = list(occupancy.ports.items())
