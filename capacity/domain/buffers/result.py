from dataclasses import dataclass, field
from enum import StrEnum

from capacity.domain.admission.chunk import Chunk
from capacity.domain.admission.unchecked import Unchecked, in_words
from capacity.domain.buffers.sizing import Size
from capacity.domain.causes import Cause, CauseCode, Remedy
from capacity.domain.cluster.machines import Shares
from capacity.domain.findings import Code, Finding, ObjectRef, Severity, ref
from capacity.domain.fit.room import Placement
from capacity.domain.fit.shortfall import Shortfall
from capacity.domain.objects.buffers import CapacityBuffer
from capacity.domain.pools.batches import Batch
from capacity.domain.pools.outlook import FITS_NOW, Doubt, Outlook
from capacity.domain.schedules.standing import ScheduleReport
from capacity.domain.self_sizing.targets import TargetReport


class BufferState(StrEnum):
    """In one word, the worst first."""

    NOT_READY = "not_ready"
    SHORT = "short"
    LIMITED = "limited"  # Its chunks fit, but a quota cut its size or would stop its real pods.
    UNKNOWN = "unknown"  # There is nothing to place it on, or Headroom may not read it.
    UNVERIFIED = "unverified"  # It fits by every rule that Headroom evaluates, and it has others.
    HEALTHY = "healthy"
    EXTERNAL = "external"  # Its strategy is another controller's.


FAILING_STATES = (BufferState.NOT_READY, BufferState.SHORT, BufferState.LIMITED)


@dataclass(frozen=True)
class ZoneFit:
    zone: str  # Empty for nodes without a zone label.
    nodes: int  # Those that the chunk's node rules allow.
    placed: int


@dataclass
class BufferResult:
    buffer: CapacityBuffer
    reason: str = ""  # Why it is not ready.
    unreadable: bool = False
    chunk: Chunk | None = None
    size: Size | None = None
    placement: Placement | None = None  # None where the fit is unknown.
    shortfall: Shortfall | None = None
    unchecked: list[Unchecked] = field(default_factory=list)
    refusal: Cause | None = None  # Why its real pods could not be created.
    on_loan: int = 0  # Chunks that would fit if no pod were boosted.
    schedule: ScheduleReport | None = None
    target: TargetReport | None = None
    machines: Shares = field(default_factory=dict)
    lacking: tuple[Batch, ...] = ()  # The chunks that found no room.
    foreseen: Outlook | None = None  # For those.
    held_by: tuple[tuple[str, str], ...] = ()  # The buffers whose room it could use, by namespace and name.

    @property
    def unverified(self) -> list[str]:
        return in_words(self.unchecked)

    @property
    def outlook(self) -> Outlook:
        if self.placement is None:
            return Outlook(
                reason="it has no size" if self.size is None else "the nodes or their pods are not known"
            )
        return (self.foreseen or Outlook(reason="it was not worked out")) if self.shortfall else FITS_NOW

    @property
    def cause(self) -> Cause | None:
        """What keeps it from holding all that it asks for."""
        if self.state is BufferState.NOT_READY:
            return Cause(
                CauseCode.BUFFER_NOT_READY, Remedy.CORRECT_BUFFER, detail=f"it is not ready: {self.reason}"
            )
        if not self.shortfall:
            return self.quota_cause
        own = self.shortfall.cause
        if not self.on_loan:
            return own
        rest = () if self.outlook.reason_code is Doubt.ON_LOAN else (own, *own.also)
        return Cause(CauseCode.BOOST, Remedy.AWAIT_BOOSTS, self.on_loan, also=rest)

    @property
    def quota_cause(self) -> Cause | None:
        trouble = self.size.quota_trouble if self.size else ""
        return Cause(CauseCode.QUOTA, Remedy.RAISE_QUOTA, detail=trouble) if trouble else None

    @property
    def workload(self) -> str:
        target = self.buffer.spec.scalable_ref
        return f"{target.kind}/{target.name}" if target else ""

    def finding(
        self, code: Code, predicate: str, fix: str, *others: ObjectRef, graded: Severity | None = None
    ) -> Finding:
        """`predicate` completes "Buffer NAME …"."""
        message = f"Buffer {self.buffer.name} {predicate}"
        return Finding(code, message, fix, (ref(self.buffer), *others), self.workload, graded=graded)

    @property
    def ready(self) -> bool:
        return self.size is not None

    @property
    def replicas(self) -> int | None:
        return self.size.replicas if self.size else None

    @property
    def ready_replicas(self) -> int | None:
        return self.placement.count if self.placement else None

    @property
    def state(self) -> BufferState:
        if not self.buffer.has_active_strategy:
            return BufferState.EXTERNAL
        if self.size is None:
            return BufferState.UNKNOWN if self.unreadable else BufferState.NOT_READY
        if self.placement is None:
            return BufferState.UNKNOWN
        if self.shortfall:
            return BufferState.SHORT
        if self.size.quota_trouble:
            return BufferState.LIMITED
        return BufferState.UNVERIFIED if self.unchecked else BufferState.HEALTHY
