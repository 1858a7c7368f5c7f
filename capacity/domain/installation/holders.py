"""Which installation holds each power, where several run on one cluster.

They share one Lease, on which each keeps a claim as an annotation.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec

from capacity.domain import names
from capacity.domain.findings import Code, Finding, ObjectRef
from capacity.domain.objects import codec
from capacity.domain.objects.meta import FrozenSlim, Time

EXCLUSIVE_POWERS = ("reconcile", "inject", "boost", "scale", "resize")
TERM = timedelta(seconds=40)
LEASE = ObjectRef("Lease", names.LEASE_NAMESPACE, names.LEASE)
_CLAIM = names.PREFIX + "installation-"


class Claim(FrozenSlim, frozen=True):
    """It is stored: only add to it."""

    renewed_at: Time
    host: str = ""
    namespace: str = ""  # Its own, where it runs in the cluster.
    powers: tuple[str, ...] = ()  # Those that it holds.

    def __str__(self) -> str:
        return (
            f"the Headroom in namespace {self.namespace}"
            if self.namespace
            else f"the Headroom on {self.host}"
        )


def live_claims(annotations: Mapping[str, str], now: datetime) -> dict[str, Claim]:
    """Read the claims that have not lapsed, by installation."""
    claims = {}
    for key, text in annotations.items():
        with suppress(msgspec.DecodeError):
            if key.startswith(_CLAIM) and abs(now - (claim := codec.decode(text, Claim)).renewed_at) < TERM:
                claims[key.removeprefix(_CLAIM)] = claim
    return claims


def with_claims(annotations: Mapping[str, str], claims: Mapping[str, Claim]) -> dict[str, str]:
    others = {key: text for key, text in annotations.items() if not key.startswith(_CLAIM)}
    return others | {_CLAIM + name: codec.encode(each).decode() for name, each in claims.items()}


def free_powers(wanted: Collection[str], others: Collection[Claim]) -> tuple[str, ...]:
    return tuple(sorted({*map(str, wanted)}.difference(*(each.powers for each in others))))


def held_elsewhere(wanted: Collection[str], others: Collection[Claim]) -> Iterator[Finding]:
    for other in others:
        if taken := [each for each in other.powers if each in wanted]:
            yield Finding(
                Code.POWER_HELD_ELSEWHERE,
                f"This Headroom does not use {', '.join(taken)} on this cluster, because {other} does",
                "Take those permissions from one of the two, or stop the other: this one then takes over.",
                (LEASE,),
            )


def not_guarded(cause: str) -> Finding:
    return Finding(
        Code.POWERS_UNGUARDED,
        f"Headroom cannot write its Lease, so it uses no permission but author: {cause}",
        f"Let it get, create and update the Lease {LEASE.name} in namespace {LEASE.namespace}.",
        (LEASE,),
    )
