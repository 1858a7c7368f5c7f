import math
import re
from typing import Any

from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

MAX_DEPTH = 32
_TOO_DEEP = f"JSON may be nested at most {MAX_DEPTH} levels deep."
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")


class BoundedJsonParser(JSONParser):
    """Refuses JSON that a database, or code that recurses, could not take."""

    def parse(self, *args: Any, **kwargs: Any) -> Any:
        try:
            document = super().parse(*args, **kwargs)
        except RecursionError:
            raise ParseError(_TOO_DEEP) from None
        _check(document, 1)
        return document


def _check(value: object, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise ParseError(_TOO_DEEP)
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            _check(each, depth + 1)
    elif isinstance(value, str) and _NOT_TEXT.search(value):
        raise ParseError("A string holds a NUL character or half of a surrogate pair.")
    elif isinstance(value, float) and not math.isfinite(value):
        raise ParseError("A number is too large.")
