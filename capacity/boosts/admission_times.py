"""A histogram of admission times in Redis, which every webhook replica adds to."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import inf
from typing import NamedTuple

from capacity.redis import redis_client, redis_key

BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, inf)


class Histogram(NamedTuple):
    up_to: dict[float, int]  # Cumulative, by bound.
    seconds: float


def add(cluster: str, durations: Iterable[float]) -> None:
    counts, total = [0] * len(BOUNDS), 0.0
    for seconds in durations:
        counts[bisect_left(BOUNDS, seconds)] += 1
        total += seconds
    with redis_client().pipeline() as together:
        for bound, count in zip(BOUNDS, counts, strict=True):
            together.hincrby(_key(cluster), str(bound), count)
        together.hincrbyfloat(_key(cluster), "sum", total).execute()


def read(clusters: Sequence[str]) -> dict[str, Histogram]:
    with redis_client().pipeline(transaction=False) as together:
        for cluster in clusters:
            together.hmget(_key(cluster), [*map(str, BOUNDS), "sum"])
        answers = together.execute()
    found = {}
    for cluster, (*counts, total) in zip(clusters, answers, strict=True):
        cumulative = accumulate(int(count or 0) for count in counts)
        found[cluster] = Histogram(dict(zip(BOUNDS, cumulative, strict=True)), float(total or 0))
    return found


def _key(cluster: str) -> str:
    return redis_key(cluster, "admission-times")
