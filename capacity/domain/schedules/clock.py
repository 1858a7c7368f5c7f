"""A zone's wall clock, made to run only forwards: it jumps over a skipped hour, and waits out a repeated one.

So on the days that daylight saving changes, a window neither opens twice nor is left open.
"""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

MINUTE = timedelta(minutes=1)


def wall_time(moment: datetime, zone: ZoneInfo) -> datetime:
    """The latest minute that the clock has shown by then, without a zone."""
    local = moment.astimezone(zone)
    wall = local.replace(tzinfo=None, second=0, microsecond=0, fold=0)
    while local.fold and _clock_change(wall + MINUTE, zone) < timedelta(0):
        wall += MINUTE
    return wall


def moment_of(wall: datetime, zone: ZoneInfo) -> datetime:
    """When the clock first shows that time, or jumps over it."""
    while _clock_change(wall, zone) > timedelta(0):
        wall += MINUTE
    return wall.replace(tzinfo=zone).astimezone(UTC)


def _clock_change(wall: datetime, zone: ZoneInfo) -> timedelta:
    """Positive where the time is skipped, and negative where it is repeated."""
    before, after = (zone.utcoffset(wall.replace(fold=fold)) or timedelta(0) for fold in (0, 1))
    return after - before
