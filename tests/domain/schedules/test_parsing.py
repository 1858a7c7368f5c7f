import pytest

from capacity.domain.schedules.parsing import ScheduleError, parse_schedule

ZONE = "timezone: UTC\n"


def test_comments_blank_lines_semicolons_and_spacing_are_free():
    schedule = parse_schedule(
        "# Rush hours\r\n\r\n 0  9 * * mon#2 for 1d 2h30m : 7  # Patch day\r\n"
        "0 0 L * * for 90m:0; timezone:Asia/Tokyo"
    )

    assert schedule.zone.key == "Asia/Tokyo"
    assert [(each.text, each.minutes, each.replicas) for each in schedule.windows] == [
        ("0 9 * * mon#2 for 1d 2h30m: 7", 1590, 7),
        ("0 0 L * * for 90m: 0", 90, 0),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ZONE + "0 25 * * * for 1h: 2", "line 2, '0 25 * * * for 1h: 2': the cron line has a bad hour"),
        (ZONE + "0 0 30 2 * for 1h: 2", "bad day-of-month"),
        (ZONE + "0 0 * * SAT-SUN for 1h: 2", "write SAT,SUN"),
        (ZONE + "0 0 8 * * * for 1h: 2", "five fields"),
        (ZONE + "@daily for 1h: 2", "five fields"),
        (ZONE + "0 8 * * *: 2", "write a window as"),
        (ZONE + "0 8 * * * for 1h", "write a window as"),
        *(
            (ZONE + f"0 8 * * * for {each}: 2", "from 1m to 31d")
            for each in ("4", "0m", "-1h", "31d1m", "1.5h")
        ),
        *((ZONE + f"0 8 * * * for 1h: {each}", "whole number") for each in ("-1", "50%", "2147483648", "٣")),
        *(
            (f"timezone: {each}", f"{each}': there is no such time zone")
            for each in ("Europe/Berln", "Europe", "+02:00", "localtime", "../UTC")
        ),
        (ZONE + ZONE, "only one time zone"),
        (ZONE, "no window"),
        ("0 8 * * * for 1h: 2", "no time zone"),
        (ZONE + "0 8 * * * for 1h: 2\n" * 21, "21 windows, and may have 20"),
        ("#" * 2001, "2,001 characters, and may have 2,000"),
    ],
    ids=lambda value: value[-30:],
)
def test_an_error_names_its_cause(text, message):
    with pytest.raises(ScheduleError) as raised:
        parse_schedule(text)

    assert message in str(raised.value)
