"""YAML, cut into objects. Only one item of a List is held as Python dicts at a time."""

from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from capacity.plan import limits
from capacity.plan.entries import Entry, TypeMeta
from capacity.plan.text import InputError
from capacity.plan.yaml_values import ValueBuilder

_encode = msgspec.json.Encoder().encode


def read_yaml(name: str, data: bytes) -> Iterator[Entry]:
    builder = ValueBuilder(name, data)
    try:
        while event := builder.next_event():
            if type(event) is yaml.DocumentStartEvent:
                yield from _document(builder, builder.next_event())
    except yaml.MarkedYAMLError as error:
        place = f"{name}:{error.problem_mark.line + 1}" if error.problem_mark else name
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and can meet its own limit first.
            raise InputError(place, limits.TOO_DEEP) from error
        began = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        raise InputError(place, f"YAML is malformed: {error.problem}{began}") from error
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise InputError(f"{name}:{line}", f"this is not UTF-8 or UTF-16 text: {error.reason}") from error


def _document(builder: ValueBuilder, start: Any) -> Iterator[Entry]:
    builder.start_object()
    if type(start) is yaml.SequenceStartEvent:
        yield from (entry for entry, _ in _items(builder))
    elif type(start) is yaml.MappingStartEvent and not start.anchor:
        yield from _mapping(builder, start)
    elif (value := builder.value(start, 0)) is not None:
        yield Entry(builder.place(start), _encode(value))


def _mapping(builder: ValueBuilder, start: Any) -> Iterator[Entry]:
    fields: dict[str, Any] = {}
    # kubectl writes `items` before `kind`, so items without a kind wait for the list's.
    waiting: list[Entry] = []
    while type(key := builder.next_event()) is not yaml.MappingEndEvent:
        name = getattr(key, "value", None)
        if name in fields:
            raise InputError(builder.place(key), f"{name} appears twice in one document: is a --- missing?")
        if name != "items" or ("kind" in fields and not _type_of(fields).is_list):
            builder.add_field(fields, key, 1)
        elif type(event := builder.next_event()) is not yaml.SequenceStartEvent:
            fields["items"] = builder.value(event, 1)
        else:
            fields["items"] = []
            for entry, has_type in _items(builder):
                if "kind" in fields and "apiVersion" in fields:
                    yield entry._replace(implied=_type_of(fields).of_items)
                elif has_type and not waiting:
                    yield entry
                else:
                    waiting.append(entry)
    if (stated := _type_of(fields)).is_list:
        yield from (entry._replace(implied=stated.of_items) for entry in waiting)
    if fields:
        yield Entry(builder.place(start), _encode(fields))


def _items(builder: ValueBuilder) -> Iterator[tuple[Entry, bool]]:
    """Each item, and whether it states its own type."""
    while type(event := builder.next_event()) is not yaml.SequenceEndEvent:
        builder.start_object()
        if (item := builder.value(event, 1)) is not None:
            yield Entry(builder.place(event), _encode(item)), isinstance(item, dict) and all(_type_of(item))


def _type_of(fields: dict[str, Any]) -> TypeMeta:
    return TypeMeta(str(fields.get("apiVersion") or ""), str(fields.get("kind") or ""))
