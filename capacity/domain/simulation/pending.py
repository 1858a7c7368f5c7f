"""Real pods that wait for a node. They get room before any buffer does."""

from collections.abc import Iterable

from capacity.domain.admission.device_claims import claim_charges, unverified_devices
from capacity.domain.admission.quotas import QuotaLedger, is_unscoped
from capacity.domain.causes import Cause, CauseCode, Remedy
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit import unverified
from capacity.domain.fit.demand import Claim, Demand, DeviceClaim, NewClaim
from capacity.domain.names import FARGATE_SCHEDULER
from capacity.domain.objects import kinds
from capacity.domain.objects.devices import POD_CLAIM_ANNOTATION, ResourceClaim
from capacity.domain.objects.meta import find_condition, oldest_first
from capacity.domain.objects.pods import Pod
from capacity.domain.pools.batches import Batch, Origin


def pending_batches(pods: Iterable[Pod], snapshot: Snapshot, is_asked_about: bool = True) -> list[Batch]:
    """Groups the pods that look for a node: by priority, and then by the age of the oldest like them."""
    groups: dict[object, Batch] = {}
    for pod in sorted(pods, key=scheduling_order):
        # Fargate makes a machine for each of its pods.
        if not pod.spec.scheduling_gates and pod.spec.scheduler_name != FARGATE_SCHEDULER:
            demand = _demand_while_pending(pod, snapshot)
            new = Batch(Origin.PENDING, pod.spec, demand, 0, is_asked_about, pod)
            groups.setdefault((pod.spec.priority, pod.spec.preemption_policy, demand), new).count += 1
    return [*groups.values()]


def _demand_while_pending(pod: Pod, snapshot: Snapshot) -> Demand:
    """Where the scheduler refused it for something that Headroom cannot see, the scheduler's word stands."""
    demand = snapshot.demand_of(pod)
    if demand.claims:  # The claims of its ephemeral volumes exist by now, and may be bound.
        named = {
            each: Claim(pod.namespace, f"{pod.name}-{each.volume}")
            for each in demand.claims
            if isinstance(each, NewClaim)
        }
        made = {new: claim for new, claim in named.items() if snapshot.get(kinds.CLAIM, *claim)}
        demand = demand._replace(
            claims=tuple(
                made.get(each, each) if isinstance(each, NewClaim) else each for each in demand.claims
            )
        )
    if demand.devices:
        demand = _with_its_device_claims(demand, pod, snapshot)
    condition = find_condition(pod.status.conditions, "PodScheduled")
    causes = unverified.unseen_causes(condition.message) if condition and pod.is_unschedulable else []
    if not (unseen := [each for each in causes if not _is_followed(each, demand, snapshot)]):
        return demand
    detail = f"the scheduler refuses it for its {unseen[0]}"
    return demand._replace(obstacle=Cause(CauseCode.SCHEDULER, Remedy.READ_EVENTS, detail=detail))


def _is_followed(cause: str, demand: Demand, snapshot: Snapshot) -> bool:
    if cause == unverified.DEVICES:
        return snapshot.devices.are_asked_by(demand) and not unverified_devices(demand, snapshot)
    return bool(
        cause == unverified.VOLUMES and demand.claims and not snapshot.storage.unverified(demand.claims)
    )


def _with_its_device_claims(demand: Demand, pod: Pod, snapshot: Snapshot) -> Demand:
    """A claim that was made for it may have devices already, or outlast its template. A quota may bar one."""
    owned = (each for each in snapshot.owned_by(pod) if isinstance(each, ResourceClaim))
    made = {each.metadata.annotations.get(POD_CLAIM_ANNOTATION): each for each in owned}
    claims, missing = [each for each in demand.devices if each.is_shared], []
    for each in (each for each in pod.spec.resource_claims if each.resource_claim_template_name):
        claim = DeviceClaim(pod.namespace, each.resource_claim_template_name)
        own, spec = made.get(each.name), snapshot.devices.spec_of(claim)
        is_its_own = own and (own.status.allocation or own.spec != spec)
        claims.append(DeviceClaim(pod.namespace, own.name, True) if own and is_its_own else claim)
        missing += [spec] if spec and not own else []
    quotas = filter(is_unscoped, snapshot.in_namespace(kinds.QUOTA, pod.namespace))
    full = next((each for each in QuotaLedger().fits(quotas, claim_charges(missing)) if not each.fits), None)
    return demand._replace(devices=tuple(claims), obstacle=full.refusal(1) if full else None)


def scheduling_order(pod: Pod) -> tuple[int, object]:
    return -(pod.spec.priority or 0), oldest_first(pod)
