"""CSV downloads in which no text can become a formula."""

import csv
import re
from collections.abc import Iterable, Sequence

from django.http import HttpResponse

from capacity.plan.text import printable

# Where a comma is the decimal sign, a spreadsheet starts a new cell at a semicolon too.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@－＝＋＠])""")


def csv_response(file_name: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> HttpResponse:
    disposition = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    response = HttpResponse(content_type="text/csv; charset=utf-8", headers=disposition)
    csv.writer(response).writerows([header, *(map(_cell, row) for row in rows)])
    return response


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6f}"
    return value if value is None or isinstance(value, int) else _FORMULA.sub(r"\1'", printable(str(value)))
