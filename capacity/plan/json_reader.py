"""JSON, cut into objects without decoding them, so that a large dump never becomes Python dicts."""

import json
import re
from collections.abc import Iterator
from mmap import MADV_DONTNEED, mmap

import msgspec

from capacity.plan import limits
from capacity.plan.entries import POD_USAGE, Entry, TypeMeta
from capacity.plan.text import InputError, stray_in

_NOT_SPACE = re.compile(r"\S")
_CUT_OFF = re.compile(r'("[^"]*)?\s*')  # Nothing follows, or only text that is never closed.
_RELEASE_EVERY = 2000  # Items.
_STEPS = bytes.maketrans(b"[{]}", b"(())")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class _Outline(msgspec.Struct, rename="camel"):
    api_version: object = None
    kind: object = None
    items: msgspec.Raw = msgspec.Raw(b"null")


class _List(msgspec.Struct, rename="camel"):
    kind: str
    items: list[msgspec.Raw]
    api_version: str = ""


# msgspec cannot stop after one value of several, and this decoder can. Its hooks keep nothing.
_skip_value = json.JSONDecoder(object_pairs_hook=len, parse_int=len).raw_decode
_list = msgspec.json.Decoder(_List).decode
_items = msgspec.json.Decoder(list[msgspec.Raw] | None).decode
_outline = msgspec.json.Decoder(_Outline | list[msgspec.Raw]).decode


def read_list(name: str, data: bytes | mmap) -> Iterator[Entry] | None:
    """Cut a file that is one JSON list, as a dump is, into its items without copying them. Or return None."""
    try:
        found = _list(data)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None  # The other readers take it, or say what is wrong.

    def entries(implied: TypeMeta) -> Iterator[Entry]:
        line = 1 + data[: data.find(b"{")].count(b"\n")
        start = f"{name}:{line}"
        for index, item in enumerate(found.items):
            if not index % _RELEASE_EVERY and isinstance(data, mmap):
                data.madvise(MADV_DONTNEED)  # Pages that have been read would count as this process's memory.
            yield Entry(start, item, implied, (index,))

    stated = TypeMeta(found.api_version, found.kind)
    return entries(stated.of_items) if stated.is_list else None


def read_json(name: str, text: str) -> Iterator[Entry]:
    """Yield each value of the file. Two runs of kubectl, or one of jq, write several in a row."""
    end, line = 0, 1
    while first := _NOT_SPACE.search(text, end):
        start = first.start()
        line += text.count("\n", end, start)
        try:
            _, end = _skip_value(text, start)
        except json.JSONDecodeError as error:
            problem = f"JSON is malformed at column {error.colno}: {error.msg.removesuffix(' at')}"
            if _CUT_OFF.fullmatch(text, error.pos):
                problem = "the JSON ends too soon: is the file cut off?"
            raise InputError(
                f"{name}:{error.lineno}", stray_in(text, error.lineno, is_yaml=False) or problem
            ) from error
        except RecursionError:
            raise InputError(f"{name}:{line}", limits.TOO_DEEP) from None
        yield Entry(f"{name}:{line}", text[start:end].encode())
        line += text.count("\n", start, end)


def open_lists(entry: Entry, depth: int = 0) -> Iterator[tuple[Entry, TypeMeta]]:
    """Yield the entry with its type, or else the items of the list that it is."""
    if depth > limits.MAX_DEPTH:
        raise InputError(entry.start, limits.TOO_DEEP)
    try:
        outline = _outline(entry.json)
    except msgspec.ValidationError:
        outline = _Outline()  # Not a mapping, which is reported when it is decoded.
    except msgspec.DecodeError as error:  # Such as NaN, which only Python takes for JSON.
        raise InputError(entry.place, str(error)) from error
    if isinstance(outline, list):
        items, implied = outline, TypeMeta()
    else:
        stated = TypeMeta(
            _text(outline.api_version, entry.implied.api_version), _text(outline.kind, entry.implied.kind)
        )
        if not stated.is_list:
            if stated != POD_USAGE:  # It has very many brackets, and only its own fields are decoded.
                check_limits(entry)
            yield entry, stated
            return
        try:
            items, implied = _items(outline.items) or [], stated.of_items
        except msgspec.ValidationError as error:
            raise InputError(entry.place, f"{stated.kind}: items must be a list") from error
    for index, item in enumerate(items):
        yield from open_lists(Entry(entry.start, item, implied, (*entry.path, index)), depth + 1)


def _text(value: object, default: str) -> str:
    if value is None:
        return default
    return value if isinstance(value, str) else ""


def check_limits(entry: Entry) -> None:
    if len(entry.json) > limits.MAX_OBJECT_BYTES:
        raise InputError(entry.place, limits.OBJECT_TOO_LARGE)
    text = bytes(entry.json)
    # Most objects have too few brackets to go that deep. Of the empty ones, only one can be on the way.
    opened = len(text) - len(text.replace(b"{", b"").replace(b"[", b""))  # It is faster than `count`.
    if opened < limits.MAX_DEPTH or opened - text.count(b"{}") < limits.MAX_DEPTH:
        return
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = text.translate(_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    outside_strings = b"".join(marks.split(b'"')[::2])
    for _ in range(limits.MAX_DEPTH):
        if not (outside_strings := outside_strings.replace(b"()", b"")):  # The innermost level.
            return
    raise InputError(entry.place, limits.TOO_DEEP)
