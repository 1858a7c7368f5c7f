"""Durations as Go writes them, such as 1h30m."""

import re

_UNIT_SECONDS = {"h": 3600, "ms": 1e-3, "m": 60, "s": 1, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_PART = re.compile(rf"([0-9]{{1,12}}(?:\.[0-9]{{1,12}})?)({'|'.join(_UNIT_SECONDS)})")


def go_seconds(text: str) -> float | None:
    """Read a duration. Any other text gives None."""
    if _PART.sub("", text):
        return None
    return sum(float(size) * _UNIT_SECONDS[unit] for size, unit in _PART.findall(text))
