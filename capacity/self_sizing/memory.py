"""What is stored of a buffer with a target, so that a restart and its page come to the same sizes."""

import zlib
from datetime import datetime

import msgspec
import numpy as np

from capacity.domain.self_sizing.levels import Counts, Levels
from capacity.domain.self_sizing.members import Member
from capacity.domain.self_sizing.sizer import Sizer

VERSION = 2  # Raise it when `Sizer` changes. Every buffer then learns again from its history.


class Question(msgspec.Struct, frozen=True):
    """All is learnt again when one of these changes."""

    percent: float
    serves: str  # The annotation, or else the workload.
    spare_pod: str  # A digest, where pods are counted in it.
    lead: int
    imports: int
    version: int


class Memory(msgspec.Struct):
    """As of its last fit. The minutes since then are replayed."""

    question: Question
    members: list[Member]
    arrival_seconds: int
    is_arrival_measured: bool
    most: int | None = None
    applies_since: datetime | None = None
    sizer: bytes = b""
    sizes: bytes = b""  # Of the week before the sizer's minute.

    def with_state(self, sizer: Sizer, sizes: Counts) -> "Memory":
        packed = zlib.compress(sizes.astype("<i4").tobytes())
        return msgspec.structs.replace(self, sizer=sizer.to_bytes(), sizes=packed)

    def state(self) -> tuple[Sizer, Levels]:
        sizer, sizes = Sizer.from_bytes(self.sizer), np.frombuffer(zlib.decompress(self.sizes), "<i4")
        return sizer, Levels(sizer.minute - len(sizes), sizes.astype(np.int64))
