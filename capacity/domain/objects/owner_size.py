"""The size that a buffer's owner gave it, kept on the buffer while Headroom writes `spec.replicas`."""

from typing import Any

import msgspec
from msgspec.structs import replace

from capacity.domain.names import OWNER_SIZE_ANNOTATION
from capacity.domain.objects import codec
from capacity.domain.objects.buffers import BufferSpec, CapacityBuffer
from capacity.domain.objects.meta import Count, FrozenSlim


class OwnerSize(FrozenSlim, frozen=True):
    """The annotation's JSON. It is stored in clusters, so it only grows."""

    replicas: Count | None = None
    percentage: Count | None = None
    written: Count | None = None  # What Headroom put in their place. Without it, the spec is the owner's.
    is_learnt: bool = False  # That came from the target, and not from the schedule.


def owner_size(buffer: CapacityBuffer) -> OwnerSize | None:
    if (text := buffer.metadata.annotations.get(OWNER_SIZE_ANNOTATION)) is None:
        return None
    try:
        return codec.decode(text, OwnerSize)
    except (msgspec.DecodeError, RecursionError):
        return OwnerSize()


def owners_spec(buffer: CapacityBuffer) -> BufferSpec:
    """Gives the spec as it would be without Headroom. What someone has set since counts as the owner's."""
    spec, kept = buffer.spec, owner_size(buffer)
    if not kept or kept.written is None:
        return spec
    return replace(
        spec,
        replicas=kept.replicas if spec.replicas == kept.written else spec.replicas,
        percentage=kept.percentage if spec.percentage is None else spec.percentage,
    )


def resizing_patch(buffer: CapacityBuffer, replicas: int | None, is_learnt: bool = False) -> dict[str, Any]:
    """Makes the merge patch that sets this size, or without one gives the owner's back."""
    own = owners_spec(buffer)
    kept = codec.encode(OwnerSize(own.replicas, own.percentage, replicas, is_learnt)).decode()
    metadata = {
        "resourceVersion": buffer.metadata.resource_version,
        "annotations": {OWNER_SIZE_ANNOTATION: None if replicas is None else kept},
    }
    if replicas is None:
        return {"metadata": metadata, "spec": {"replicas": own.replicas, "percentage": own.percentage}}
    # A controller takes the larger or the smaller of the two, so the percentage must go.
    return {"metadata": metadata, "spec": {"replicas": replicas, "percentage": None}}
