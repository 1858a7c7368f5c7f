from datetime import datetime, timedelta
from itertools import islice, takewhile

import pytest
from cronsim import CronSim

from capacity.domain.schedules.parsing import parse_schedule
from capacity.domain.schedules.timetable import Timetable


def at(text):
    return datetime.fromisoformat(f"2026-{text}Z")


def sizes(lines, start, zone="Europe/Berlin", days=2):
    """Each size, by the time in UTC from which it holds."""
    table = Timetable(parse_schedule(f"timezone: {zone}; {lines}"), at(start), days)
    return {f"{change.at:%m-%d %H:%M}": change.replicas for change in table.sizes_from(at(start))}


def test_a_window_includes_its_start_and_not_its_end():
    window = "0 8 * * MON for 4h: 20"

    assert sizes(window, "03-02 06:59:59") == {"03-02 06:59": None, "03-02 07:00": 20, "03-02 11:00": None}
    assert sizes(window, "03-02 07:00") == {"03-02 07:00": 20, "03-02 11:00": None}
    assert sizes(window, "03-02 11:00") == {"03-02 11:00": None}


def test_a_window_stays_open_over_midnight_and_into_days_that_its_cron_does_not_name():
    assert sizes("0 22 * * FRI for 2d8h: 0", "03-08 12:00") == {"03-08 12:00": 0, "03-09 05:00": None}
    assert sizes("0 0 1 1 * for 31d: 3", "01-31 12:00") == {"01-31 12:00": 3, "01-31 23:00": None}


@pytest.mark.parametrize("step", [1, -1])
def test_the_largest_of_overlapping_windows_wins_in_any_order(step):
    lines = ["0 6 * * MON for 4h: 5", "0 8 * * MON for 1h: 9", "0 7 * * MON for 5h: 0"][::step]

    assert sizes(";".join(lines), "03-02 06:00", "UTC") == {
        "03-02 06:00": 5,
        "03-02 08:00": 9,
        "03-02 09:00": 5,
        "03-02 10:00": 0,
        "03-02 12:00": None,
    }


def test_windows_of_one_size_that_touch_make_no_change():
    lines = "0 8,9 * * MON for 90m: 5; 30 10 * * MON for 30m: 5"

    assert sizes(lines, "03-02 08:00", "UTC") == {"03-02 08:00": 5, "03-02 11:00": None}


@pytest.mark.parametrize(
    ("window", "changes"),
    [
        ("0 8 * * SUN for 4h", {"03-29 06:00": 5, "03-29 10:00": None}),
        ("0 0 * * SUN for 6h", {"03-28 23:00": 5, "03-29 04:00": None}),  # Five hours pass.
        ("30 2 * * SUN for 1h", {"03-29 01:00": 5, "03-29 01:30": None}),
        ("30 1 * * SUN for 1h", {"03-29 00:30": 5, "03-29 01:00": None}),
        ("15 2 * * SUN for 30m", {}),
    ],
)
def test_when_the_clock_skips_from_two_to_three(window, changes):
    assert sizes(f"{window}: 5", "03-28 12:00") == {"03-28 12:00": None} | changes


@pytest.mark.parametrize(
    ("window", "changes"),
    [
        ("0 8 * * SUN for 4h", {"10-25 07:00": 5, "10-25 11:00": None}),
        ("0 0 * * SUN for 6h", {"10-24 22:00": 5, "10-25 05:00": None}),  # Seven hours pass.
        ("15 2 * * SUN for 30m", {"10-25 00:15": 5, "10-25 00:45": None}),
        ("30 2 * * SUN for 1h", {"10-25 00:30": 5, "10-25 02:30": None}),
    ],
)
def test_when_the_clock_repeats_two_to_three(window, changes):
    assert sizes(f"{window}: 5", "10-24 12:00") == {"10-24 12:00": None} | changes


def test_a_start_within_the_repeated_hour_neither_reopens_nor_closes_a_window():
    assert sizes("15 2 * * SUN for 30m: 5", "10-25 01:20") == {"10-25 01:20": None}
    assert sizes("30 2 * * SUN for 1h: 5", "10-25 01:20") == {"10-25 01:20": 5, "10-25 02:30": None}


@pytest.mark.parametrize(
    ("zone", "start", "changes"),
    [
        ("America/Santiago", "09-05 12:00", {"09-06 04:00": 5, "09-07 03:00": None}),  # It skips midnight.
        ("Australia/Lord_Howe", "04-04 02:00", {"04-04 13:00": 5, "04-05 13:30": None}),  # By half an hour.
    ],
)
def test_a_day_is_a_day_in_zones_with_odd_changes(zone, start, changes):
    assert sizes("0 0 * * SUN for 1d: 5", start, zone, days=3) == {start: None} | changes


@pytest.mark.parametrize("cron", ["*/20 9-17 * * 1-5", "5 4 L * *", "0 12 13 * FRI", "7 0 * JAN,MAR MON#2"])
def test_windows_open_when_cronsim_fires(cron):
    start = at("01-01 00:00")
    fires = takewhile(lambda each: each < start + timedelta(90), CronSim(cron, start))
    opens = [time for time, size in sizes(f"{cron} for 1m: 1", "01-01 00:00", "UTC", 90).items() if size]

    assert opens == [f"{each:%m-%d %H:%M}" for each in fires] != []


def test_a_line_that_never_fires_and_one_that_always_does_have_no_change():
    never = "0 0 */31 * MON#2"  # The first of a month is never its second Monday.

    assert not [*islice(CronSim(never, at("01-01 00:00")), 1)]
    assert sizes(f"{never} for 31d: 5", "03-02 09:00", days=36) == {"03-02 09:00": None}
    assert sizes("* * * * * for 1m: 5", "03-02 09:00", days=36) == {"03-02 09:00": 5}
