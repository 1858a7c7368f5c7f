import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000


class LimitSerializer(serializers.Serializer[Any]):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=DEFAULT_LIMIT)


class Paging(CursorPagination):
    """Pages by `position`, a text that the view annotates and that no two rows share."""

    ordering: str | tuple[str, ...] = "position"
    page_size_query_param = "limit"
    page_size_query_description = f"Results a page: {DEFAULT_LIMIT} by default, up to {MAX_LIMIT}."

    def get_page_size(self, request: Request) -> int:
        query = LimitSerializer(data=request.query_params)
        query.is_valid(raise_exception=True)
        return int(query.validated_data["limit"])

    def decode_cursor(self, request: Request) -> Cursor | None:
        try:
            return super().decode_cursor(request)
        except NotFound:
            raise bad_cursor() from None


class NumberedPaging(Paging):
    """For rows whose position is a number."""

    def decode_cursor(self, request: Request) -> Cursor | None:
        cursor = super().decode_cursor(request)
        if cursor and cursor.position is not None and not re.fullmatch("[0-9]{1,18}", str(cursor.position)):
            raise bad_cursor()
        return cursor


class NewestFirst(NumberedPaging):
    ordering = "-id"


class LatestFirst(Paging):
    """By `at`, which has an index. Among rows of one moment, the cursor keeps its place by counting."""

    ordering = ("-at", "-id")
    offset_cutoff = 1_000_000

    def decode_cursor(self, request: Request) -> Cursor | None:
        cursor = super().decode_cursor(request)
        if cursor and cursor.position is not None:
            try:
                moment = datetime.fromisoformat(str(cursor.position))
            except ValueError:
                raise bad_cursor() from None
            if moment.tzinfo != UTC or str(moment) != str(cursor.position):
                raise bad_cursor()
        return cursor


class RangePaging(NumberedPaging):
    """For items that are computed from their index, so that only one page of them is ever made."""

    def respond(self, request: Request, total: int, items: Callable[[int, int], Any]) -> Response:
        self.base_url = request.build_absolute_uri()
        limit, cursor = self.get_page_size(request), self.decode_cursor(request)
        start = int(cursor.position or 0) if cursor else 0
        stop = start + limit
        return Response(
            {
                "next": self._link(stop) if stop < total else None,
                "previous": self._link(max(start - limit, 0)) if start else None,
                "results": items(start, stop),
            }
        )

    def _link(self, start: int) -> str:
        return self.encode_cursor(Cursor(offset=0, reverse=False, position=start))


def bad_cursor() -> ValidationError:
    return ValidationError({"cursor": ["Take it unchanged from a page's `next` or `previous`."]})
