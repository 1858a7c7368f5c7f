"""JSON, cut into objects without decoding them, so that a large dump never becomes Python dicts."""

import re
from collections.abc import Iterator

import msgspec

from capacity.plan import limits
from capacity.plan.entries import Entry, TypeMeta
from capacity.plan.text import InputError

_SPACE = re.compile(rb"\s*")
_OFFSET = re.compile(r" \(byte (\d+)\)")
_STEPS = bytes.maketrans(b"[{]}", b"(())")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class _Outline(msgspec.Struct, rename="camel"):
    api_version: object = None
    kind: object = None
    items: msgspec.Raw = msgspec.Raw(b"null")


_raw = msgspec.json.Decoder(msgspec.Raw).decode
_items = msgspec.json.Decoder(list[msgspec.Raw] | None).decode
_outline = msgspec.json.Decoder(_Outline | list[msgspec.Raw]).decode


def read_json(name: str, data: bytes) -> Iterator[Entry]:
    """Every value of the file. Two runs of kubectl, or one of jq, write several in a row."""
    view, start, line = memoryview(data), 0, 1
    while (space := _SPACE.match(data, start)) and space.end() < len(data):
        line += data.count(b"\n", start, space.end())
        start = space.end()
        try:
            end = end_of_value(view, start)
        except msgspec.DecodeError as error:
            offset = _OFFSET.search(str(error))
            line += data.count(b"\n", start, start + int(offset[1]) if offset else len(data))
            raise InputError(f"{name}:{line}", _OFFSET.sub("", _explain(error))) from error
        except RecursionError:
            raise InputError(f"{name}:{line}", limits.TOO_DEEP) from None
        yield Entry(f"{name}:{line}", view[start:end])
        if end < len(data):
            line += data.count(b"\n", start, end)
        start = end


def end_of_value(view: memoryview, start: int) -> int:
    """Where whatever follows the value at `start` begins."""
    try:
        _raw(view[start:])
    except msgspec.DecodeError as error:
        if "trailing characters" in str(error) and (offset := _OFFSET.search(str(error))):
            return start + int(offset[1]) - 1
        raise
    return len(view)


def open_lists(entry: Entry, depth: int = 0) -> Iterator[tuple[Entry, TypeMeta]]:
    """The entry with its type, or else the items of the list that it is."""
    if depth > limits.MAX_DEPTH:
        raise InputError(entry.place.partition(" items[")[0], limits.TOO_DEEP)
    try:
        outline = _outline(entry.json)
    except msgspec.ValidationError:
        outline = _Outline()  # Not a mapping, which is reported when it is decoded.
    if isinstance(outline, list):
        items, implied = outline, TypeMeta()
    else:
        stated = TypeMeta(
            _text(outline.api_version, entry.implied.api_version), _text(outline.kind, entry.implied.kind)
        )
        if not stated.is_list:
            _check_limits(entry)
            yield entry, stated
            return
        try:
            items, implied = _items(outline.items) or [], stated.of_items
        except msgspec.ValidationError as error:
            raise InputError(entry.place, f"{stated.kind}: items must be a list") from error
    for index, item in enumerate(items):
        yield from open_lists(Entry(f"{entry.place} items[{index}]", item, implied), depth + 1)


def _text(value: object, default: str) -> str:
    if value is None:
        return default
    return value if isinstance(value, str) else ""


def _check_limits(entry: Entry) -> None:
    if len(entry.json) > limits.MAX_OBJECT_BYTES:
        raise InputError(entry.place, limits.OBJECT_TOO_LARGE)
    text = bytes(entry.json)
    # Most objects have too few brackets to go that deep. Of the empty ones, only one can be on the way.
    if text.count(b"{") + text.count(b"[") - text.count(b"{}") < limits.MAX_DEPTH:
        return
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = text.translate(_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    outside_strings = b"".join(marks.split(b'"')[::2])
    for _ in range(limits.MAX_DEPTH):
        if not (outside_strings := outside_strings.replace(b"()", b"")):  # The innermost level.
            return
    raise InputError(entry.place, limits.TOO_DEEP)


def _explain(error: msgspec.DecodeError) -> str:
    return "the JSON ends too soon: is the file cut off?" if "truncated" in str(error) else str(error)
