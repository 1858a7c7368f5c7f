"""A made-up working day, by the clock. It gives the demo a past, and goes on in the running cluster."""

import time
from math import exp
from random import Random

from sandbox.stand_in import StandIn

NAMESPACE = "tickets"
# By Deployment: the hour of its rush in UTC, and the pods that this brings.
RUSHES = {"gate": (8.5, 14), "seat-map": (13, 8), "receipts": (19, 10)}


def replicas_at(name: str, minute: int) -> int:
    """Load comes in waves of 6 minutes, of uneven height, and less of it at the weekend."""
    hour, pods = RUSHES[name]
    wave, is_weekend = minute // 6, (minute // 1440 + 3) % 7 >= 5
    rush = exp(-(((wave / 10 % 24 - hour) / 1.2) ** 2)) * (0.4 if is_weekend else 1)
    return 1 + round((2.5 + pods * rush) * Random(f"{name} {wave}").uniform(0.35, 1))


class DailyLoad(StandIn):
    def step(self) -> None:
        for name in RUSHES:
            size = {"spec": {"replicas": replicas_at(name, int(time.time() // 60))}}
            self.api.patch("Deployment", name, size, NAMESPACE)
