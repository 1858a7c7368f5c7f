"""What a running Headroom knows about sizing buffers that the cluster's objects do not say."""

from collections.abc import Mapping, Set
from enum import StrEnum
from typing import NamedTuple


class TargetState(StrEnum):
    LEARNT = "learnt"
    STARTING = "starting"  # Its history is being read.
    TOO_LITTLE_HISTORY = "too_little_history"
    NO_PODS = "no_pods"
    STALE = "stale"
    INVALID = "invalid"
    UNKNOWN = "unknown"  # `plan` found no size of Headroom's on the buffer.


class Learnt(NamedTuple):
    state: TargetState = TargetState.STARTING
    size: int | None = None
    pods: int | None = None  # That it served when that size was chosen.


class Steering(NamedTuple):
    learnt: Mapping[str, Learnt] = {}  # By the buffer's UID.
    may_size: bool = False  # Through the status or placeholders.
    may_resize: bool = False  # Through the spec.
    backed_off: Set[str] = frozenset()  # The UIDs of buffers whose spec another program keeps putting back.
