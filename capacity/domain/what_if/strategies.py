"""Every controller's way of replacing pods, in one form."""

from math import ceil, floor
from typing import NamedTuple

from capacity.domain.objects.workloads import Canary, RollingUpdate, Strategy, Workload


class Stage(NamedTuple):
    """The next one begins when it has this many new pods on nodes, and no more old ones than this."""

    new: int
    old: int


class Pace(NamedTuple):
    surge: int
    unavailable: int
    stages: list[Stage]
    fix: str  # For a rollout that finds no room.


_ROOM = "Make room for one more pod"


def pace_of(workload: Workload, replicas: int) -> Pace:
    strategy = workload.spec.strategy or workload.spec.update_strategy or Strategy()
    rolling, canary, end = strategy.rolling_update, strategy.canary, [Stage(replicas, 0)]
    side_by_side = [Stage(replicas, replicas), *end]
    if workload.kind == "StatefulSet":
        return Pace(0, max(_pods(rolling.max_unavailable, 1, replicas, True), 1), end, f"{_ROOM}.")
    if workload.kind == "DaemonSet" and _pods(rolling.max_surge, 0, replicas, True):
        return Pace(
            replicas, 0, side_by_side, f"{_ROOM} on each node, or use maxUnavailable and no maxSurge."
        )
    if workload.kind not in ("Deployment", "Rollout") or strategy.type == "Recreate":
        return Pace(0, replicas, [Stage(0, 0), *end], f"{_ROOM}.")
    if strategy.blue_green or (canary and canary.traffic_routing and not canary.dynamic_stable_scale):
        return Pace(replicas, 0, side_by_side, "Make room for both sets of pods at once.")
    if canary and canary.traffic_routing:
        stages, old = [], replicas
        for new in (*_steps(canary, replicas), replicas):
            stages += [Stage(new, old), Stage(new, old := replicas - new)]
        return Pace(replicas, 0, stages, "Make room for the largest step, or take smaller steps.")
    stages = [Stage(new, replicas - new) for new in _steps(canary, replicas)] if canary else []
    return _rolling(canary or rolling, replicas, stages + end)


def _rolling(rolling: RollingUpdate, replicas: int, stages: list[Stage]) -> Pace:
    surge = _pods(rolling.max_surge, "25%", replicas, True)
    unavailable = _pods(rolling.max_unavailable, "25%", replicas, False) or int(not surge)
    return Pace(surge, unavailable, stages, f"{_ROOM}, or raise maxUnavailable from {unavailable}.")


def _steps(canary: Canary, replicas: int) -> list[int]:
    weights = (min(each.set_weight, 100) for each in canary.steps if each.set_weight)
    return sorted({ceil(replicas * each / 100) for each in weights})


def _pods(share: int | str | None, default: int | str, replicas: int, rounds_up: bool) -> int:
    text = str(default if share is None else share)
    return (ceil if rounds_up else floor)(int(text[:-1]) * replicas / 100) if "%" in text else int(text)
