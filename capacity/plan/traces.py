"""Reads a CSV of `time,replicas`, in which each row holds until the next."""

import csv
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from io import StringIO
from math import ceil, nan
from typing import BinaryIO

from capacity.domain.self_sizing.levels import DAY, MOST_PODS, Levels, by_minute
from capacity.plan.text import InputError

MOST_BYTES, MOST_DAYS = 64 * 2**20, 400
_COLUMNS = ("time", "replicas")
# Three digits after a point or a comma may be thousands, and so are refused.
_NUMBER = re.compile(r"[0-9]{1,7}([.,]([0-9]{1,2}|[0-9]{4,20}))?|[0-9](\.[0-9]{1,20})?[eE]\+?0?[0-9]")
_SINCE_1970 = re.compile(r"([0-9]{9,10})([0-9]{3})?(?:\.[0-9]*)?")  # Seconds, or milliseconds as Grafana has.


def read_trace(name: str, stream: BinaryIO) -> Levels:
    if len(data := stream.read(MOST_BYTES + 1)) > MOST_BYTES:
        raise InputError(name, f"it is larger than the limit of {MOST_BYTES // 2**20} MiB")
    if "\0" in (text := data.decode("utf-8-sig", errors="replace")):
        raise InputError(name, "it is not text in UTF-8: save it as CSV in UTF-8")
    steps = sorted(_steps(name, text), key=lambda each: each[0])
    if not steps:
        raise InputError(name, "it has no row under the heading time,replicas")
    first, last = int(steps[0][0]), int(steps[-1][0])
    if last - first > MOST_DAYS * DAY:
        raise InputError(name, f"its rows span more than the limit of {MOST_DAYS} days")
    # Its minutes are counted from the first row, whichever second that has.
    offset = steps[0][0] - first
    shifted = [(round(at - offset, 6), replicas) for at, replicas in steps]
    return Levels(first, by_minute(shifted, first, min(ceil(shifted[-1][0]), last) + 1))


def _steps(name: str, text: str) -> Iterator[tuple[float, int]]:
    rows = _rows(name, text)
    lowered = ((line, [each.lower() for each in cells]) for line, cells in rows)
    line, titles = next((each for each in lowered if {*_COLUMNS} <= {*each[1]}), (1, []))
    if any(titles.count(each) != 1 for each in _COLUMNS):
        raise InputError(f"{name}:{line}", "the heading must name the columns time and replicas, once each")
    for line, cells in rows:
        if len(cells) > len(titles) and any(cells[len(titles) :]):
            raise InputError(f"{name}:{line}", "the row has more cells than the heading")
        row = dict(zip(titles, cells, strict=False))
        time, replicas = (row.get(each, "") for each in _COLUMNS)
        count = float(replicas.replace(",", ".")) if _NUMBER.fullmatch(replicas) else nan
        if not count.is_integer() or count > MOST_PODS:
            problem = f"replicas is {replicas[:40]!r}, and not a whole number up to {MOST_PODS:,}"
            raise InputError(f"{name}:{line}", problem)
        yield _minute(f"{name}:{line}", time), int(count)


def _rows(name: str, text: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the rows that have anything in them. The delimiter is the heading's."""
    heading = re.search(r"(?im)^.{0,500}[,;\t|] *\"?(time|replicas)\b.*$", text)
    delimiter = max(",;\t|", key=(heading[0] if heading else "").count)
    records = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in ([each.strip() for each in row] for row in records):
            if any(cells) and not cells[0].startswith(("#", "```")):
                yield records.line_num, cells
    except csv.Error as error:
        raise InputError(f"{name}:{records.line_num}", str(error)) from error


def _minute(place: str, time: str) -> float:
    if since_1970 := _SINCE_1970.fullmatch(time):
        return int(since_1970[1]) / 60
    try:
        at = datetime.fromisoformat(time.upper())
        return (at if at.tzinfo else at.replace(tzinfo=UTC)).timestamp() / 60
    except (ValueError, OverflowError):
        raise InputError(place, f"time is {time[:40]!r}, and not one such as 2027-01-04T08:30:00Z") from None
