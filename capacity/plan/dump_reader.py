"""A file that is one JSON list, as kubectl writes it, read without holding it in memory."""

import mmap
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from capacity.plan.entries import Entry, TypeMeta
from capacity.plan.json_reader import end_of_value

_START = re.compile(rb'[ \t]*\{(?=\s*")')
_KEY = re.compile(rb'[ \t\r\n]*"(\w+)"[ \t\r\n]*:[ \t\r\n]*')
_RELEASE_EVERY = 2000  # Items.


def read_dump(name: str, data: mmap.mmap) -> Iterator[Entry] | None:
    """None for anything else, which the other readers take or explain."""
    with suppress(msgspec.DecodeError, RecursionError, IndexError, UnicodeError):
        if (outline := _outline(data)) and outline[0].is_list:
            return _entries(name, data, outline[0].of_items, outline[1])
    return None


def _outline(data: mmap.mmap) -> tuple[TypeMeta, list[tuple[int, int]]] | None:
    """The list's type, which kubectl writes last, and where each item starts and ends."""
    view, texts, spans = memoryview(data), {}, list[tuple[int, int]]()
    at = opening.end() if (opening := _START.match(data)) else len(data)
    while key := _KEY.match(data, at):
        at = key.end()
        if key[1] == b"items" and not spans:
            separator = b"["
            while data[at : at + 1] == separator:
                spans.append((at + 1, end_of_value(view, at + 1)))
                at, separator = spans[-1][1], b","
                _release(data, len(spans))
            if not (spans and (after := re.compile(rb"\][ \t\r\n]*").match(data, at))):
                return None
            at = after.end()
        else:
            start, at = at, end_of_value(view, at)
            if key[1] in (b"apiVersion", b"kind", b"items"):
                texts[key[1]] = msgspec.json.decode(view[start:at], type=str)
        if data[at : at + 1] != b",":
            is_whole = re.compile(rb"\}\s*").fullmatch(data, at)
            return (
                (TypeMeta(texts.get(b"apiVersion", ""), texts.get(b"kind", "")), spans) if is_whole else None
            )
        at += 1
    return None


def _entries(name: str, data: mmap.mmap, implied: TypeMeta, spans: list[tuple[int, int]]) -> Iterator[Entry]:
    for index, (start, end) in enumerate(spans):
        yield Entry(f"{name}:1 items[{index}]", data[start:end], implied)
        _release(data, index)


def _release(data: mmap.mmap, items: int) -> None:
    """Pages that have been read would count as this process's memory."""
    if not items % _RELEASE_EVERY:
        data.madvise(mmap.MADV_DONTNEED)
