"""Load that rises and falls, for pods annotated with `sandbox.kube-headroom.io/load`.

The value is JSON, such as {"low": 1, "high": 5, "period": 240, "phase": 0.25}: the cores that the whole
workload uses at its trough and its peak, the seconds of one cycle, and how far into a cycle it starts.
With "heights", such as [1, 0.5], the cycles take turns to reach those shares of the way to the peak.
"""

import json
import math
import time
from collections.abc import Sequence

from sandbox.api import Object
from sandbox.objects import steering


def cores_at(
    seconds: float, low: float, high: float, period: float, phase: float = 0, heights: Sequence[float] = (1,)
) -> float:
    cycles = seconds / period + phase
    return low + (high - low) * heights[int(cycles) % len(heights)] * math.sin(math.pi * cycles) ** 2


class Load:
    def __init__(self) -> None:
        self._started = time.monotonic()

    def __call__(self, pod: Object, running: Sequence[Object]) -> int:
        """The pod's even share, in millicores, of its workload's load right now."""
        if not (wave := steering(pod, "load")):
            return 0
        owners = pod["metadata"].get("ownerReferences")
        replicas = sum(other["metadata"].get("ownerReferences") == owners for other in running)
        return round(1000 * cores_at(time.monotonic() - self._started, **json.loads(wave)) / replicas)
