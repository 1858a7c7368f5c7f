"""How many chunks a buffer holds."""

from dataclasses import dataclass

from capacity.domain.admission import quotas
from capacity.domain.admission.chunk import Chunk
from capacity.domain.admission.quotas import QuotaFit, QuotaLedger
from capacity.domain.cluster.targets import NotReadyError
from capacity.domain.objects.buffers import MAX_REPLICAS, BufferSpec
from capacity.domain.objects.cluster import ResourceQuota
from capacity.domain.objects.quantity import QuantityError, parse_milli
from capacity.domain.objects.requests import Amounts


@dataclass(frozen=True)
class Size:
    """The result, and each step on the way to it."""

    share: int | None
    wanted: int | None  # By the spec.
    scheduled: int | None  # By an open window, in the place of `wanted`.
    cap: int | None
    cap_resource: str
    before_quota: int
    quotas: tuple[QuotaFit, ...]  # Those that admit fewer than `before_quota`, the tightest first.
    replicas: int
    blocking_quota: QuotaFit | None  # One that does not size the buffer, but would stop its real pods.
    workload_replicas: int | None = None  # What `share` is a percentage of.
    learnt: int | None = None  # By its target, in the place of `wanted` unless a window is open.

    @property
    def asked(self) -> int | None:
        return _first(self.scheduled, self.learnt, self.wanted)

    @property
    def is_steered(self) -> bool:
        """Whether its size is other than the spec's own."""
        return _first(self.scheduled, self.learnt) is not None

    @property
    def limited_by_quota(self) -> bool:
        return bool(self.quotas)

    @property
    def within_quota(self) -> int:
        """The real pods that could start."""
        return self.blocking_quota.fits if self.blocking_quota else self.replicas

    @property
    def quota_trouble(self) -> str:
        """How quotas keep real pods from the room that the buffer asks for."""
        troubles = [
            f"ResourceQuota {each.quota} cuts it from {self.before_quota:,} to {self.replicas:,}"
            for each in self.quotas[:1]
        ]
        if blocking := self.blocking_quota:
            troubles.append(
                f"ResourceQuota {blocking.quota} would stop its real pods after {blocking.fits:,}"
            )
        return ", and ".join(troubles)


def size_buffer(
    spec: BufferSpec,
    chunk: Chunk,
    namespace_quotas: list[ResourceQuota],
    ledger: QuotaLedger,
    scheduled: int | None = None,
    learnt: int | None = None,
) -> Size:
    """Size one buffer, and reserve its quota in `ledger` against the buffers that come after it."""
    share, base = None, chunk.workload_replicas
    if spec.percentage is not None and base is not None:
        share = -(-spec.percentage * base // 100)
    wanted = max((count for count in (spec.replicas, share) if count is not None), default=None)

    cap, cap_resource = _cap(spec.limits, chunk.requests) if spec.limits is not None else (None, "")

    if wanted is None and cap is None:
        raise NotReadyError("it has no size: set replicas, limits, or a percentage of a scalableRef")
    asked = _first(scheduled, learnt, wanted)
    before_quota = min(count for count in (asked, cap, MAX_REPLICAS) if count is not None)

    pod = chunk.template.spec
    applicable = quotas.applicable(namespace_quotas, pod)
    sizing_charges, other_charges = quotas.request_charges(pod), quotas.other_charges(pod)
    tight = tuple(each for each in ledger.fits(applicable, sizing_charges) if each.fits < before_quota)
    replicas = tight[0].fits if tight else before_quota
    ledger.reserve(applicable, sizing_charges, replicas)

    blocking = next((each for each in ledger.fits(applicable, other_charges) if each.fits < replicas), None)
    ledger.reserve(applicable, other_charges, blocking.fits if blocking else replicas)
    steps = share, wanted, scheduled, cap, cap_resource, before_quota, tight
    return Size(*steps, replicas, blocking, base, learnt)


def _first(*counts: int | None) -> int | None:
    return next((each for each in counts if each is not None), None)


def parse_limits(limits: dict[str, str | int | float]) -> Amounts:
    amounts = {}
    for resource, value in limits.items():
        try:
            amounts[resource] = parse_milli(value)
        except QuantityError as error:
            raise NotReadyError(f"spec.limits.{resource}: {error}") from error
    return amounts


def _cap(limits: dict[str, str | int | float], requests: Amounts) -> tuple[int, str]:
    """The number of chunks that the tightest limit allows, and its resource."""
    caps = [
        # Upstream divides towards zero, and then skips a negative result.
        (max(limit, 0) // requests[resource], resource)
        for resource, limit in parse_limits(limits).items()
        if requests.get(resource, 0) > 0 and limit > -requests[resource]
    ]
    if not caps:
        requested = ", ".join(sorted(name for name, amount in requests.items() if amount > 0)) or "nothing"
        raise NotReadyError(
            f"no entry of spec.limits bounds a resource of the pod, which requests {requested}"
        )
    return min(caps)
