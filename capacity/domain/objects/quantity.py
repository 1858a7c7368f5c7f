"""Kubernetes quantities, held exactly in thousandths."""

import re
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from math import ceil

_BINARY = {"Ei": 2**60, "Pi": 2**50, "Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "Ki": 2**10}
_DECIMAL = {"E": 10**18, "P": 10**15, "T": 10**12, "G": 10**9, "M": 10**6, "k": 10**3}
_FRACTIONS = {"m": Fraction(1, 10**3), "u": Fraction(1, 10**6), "n": Fraction(1, 10**9)}
_SCALES: dict[str, int | Fraction] = {"": 1, **_BINARY, **_DECIMAL, **_FRACTIONS}
# The digits are bounded so that `1e999999999` is refused instead of computed.
_FORM = re.compile(
    r"(?P<number>[+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))"
    r"(?:(?P<exponent>[eE][+-]?[0-9]{1,2})|(?P<suffix>[KMGTPE]i|[numkMGTPE]))?"
)


class QuantityError(ValueError):
    pass


def parse_milli(value: object) -> int:
    """Parse into thousandths of the unit, rounded up as Kubernetes rounds them."""
    match = _FORM.fullmatch(str(value).strip()) if isinstance(value, str | int | float) else None
    if not match:
        raise QuantityError(f"{str(value)[:60]!r} is not a quantity such as 500m, 2 or 4Gi")
    number, exponent, suffix = match.groups("")
    times, over = _SCALES[suffix].as_integer_ratio()
    if number.isdigit() and not exponent:  # Most are whole, and fractions are slow.
        return -(-int(number) * times * 1000 // over)
    return ceil(Fraction(Decimal(number + exponent)) * times * 1000 / over)


@lru_cache(maxsize=4096)
def format_milli(resource: str, milli: int) -> str:
    """Spell the exact amount as the API server would store it."""
    if milli % 1000:
        return f"{milli}m"
    units = milli // 1000
    for suffix, scale in ({**_BINARY, **_DECIMAL} if is_bytes(resource) else _DECIMAL).items():
        if units and units % scale == 0:
            return f"{units // scale}{suffix}"
    return str(units)


def format_cpu(milli: int) -> str:
    return format_milli("cpu", milli)


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def needs_limit(resource: str) -> bool:
    """Say whether Kubernetes takes a request only beside an equal limit, as for a GPU."""
    return is_extended(resource) or resource.startswith("hugepages-")


class Quantity:
    """An amount that keeps its spelling. Equal amounts are equal, however they are spelled."""

    __slots__ = ("milli", "text")

    def __init__(self, text: str) -> None:
        self.milli = parse_milli(text)
        self.text = text.strip()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantity) and other.milli == self.milli

    def __hash__(self) -> int:
        return hash(self.milli)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Quantity({self.text!r})"


@lru_cache(maxsize=16384)
def quantity(text: str) -> Quantity:
    """Return a shared instance, as a cluster repeats a few amounts on many pods."""
    return Quantity(text)


@lru_cache(maxsize=4096)
def quantity_of(resource: str, milli: int) -> Quantity:
    return quantity(format_milli(resource, milli))


def millis(resources: Mapping[str, Quantity]) -> dict[str, int]:
    return {name: amount.milli for name, amount in resources.items()}


def format_amounts(amounts: Mapping[str, int]) -> dict[str, str]:
    return {name: format_milli(name, milli) for name, milli in sorted(amounts.items())}
