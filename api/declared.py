"""Makes serializers, and so the OpenAPI schema, from the fields that results declare."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, datetime
from enum import Enum
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec
from rest_framework import serializers

from capacity.domain.reports import Declared, Mark, as_document, fields_of
from capacity.models import Cluster

_SIMPLE: dict[object, Any] = {
    str: serializers.CharField,
    int: serializers.IntegerField,
    float: serializers.FloatField,
    bool: serializers.BooleanField,
    date: serializers.DateField,
    datetime: serializers.DateTimeField,
}
# Clients generate code from the schema's names. The others are the class's own, less "Report".
_SCHEMA_NAMES = {
    "ArrivalTime": "Arrival",
    "BoostLine": "BoostCost",
    "Line": "TotalCost",
    "NamespaceLine": "NamespaceCost",
    "Rejection": "Cause",
    "WorkloadAdvice": "Advice",
    "ZoneFit": "Zone",
}


class DeclaredSerializer(serializers.Serializer[Any]):
    """Shows the fields of the result that it `shows`, after its own. It reads a struct, a row or a dict."""

    shows: type
    leaves_out: tuple[str, ...] = ()

    def get_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = super().get_fields()
        for each in (*fields_of(self.shows), *_computed_fields(self.shows)):
            if each.name in (*fields, *self.leaves_out) or Mark.UNLISTED in each.marks:
                continue
            if each.type is Cluster:
                fields[each.name] = serializers.CharField(source=f"{each.name}.name")
                fields["stale"] = serializers.BooleanField(source=f"{each.name}.stale")
            else:
                fields[each.name] = _field(each)
        return fields


@cache
def serializer_of(result: type, base: type = DeclaredSerializer) -> type[DeclaredSerializer]:
    name = _SCHEMA_NAMES.get(result.__name__, result.__name__.removesuffix("Report"))
    return type(f"{name}Serializer", (base,), {"shows": result})


def _computed_fields(result: type) -> list[Declared]:
    """List the properties that are declared as fields are, with a help text."""
    getters = {name: each.fget for name, each in vars(result).items() if isinstance(each, property)}
    hints = {name: get_type_hints(each, include_extras=True)["return"] for name, each in getters.items()}
    return [Declared.of(name, hint) for name, hint in hints.items() if get_origin(hint) is Annotated]


def _field(declared: Declared) -> Any:
    kind, parts = get_origin(declared.type) or declared.type, get_args(declared.type)
    options: dict[str, Any] = {"allow_null": declared.nullable, "help_text": declared.help_text or None}
    if declared.column != declared.name:
        options["source"] = declared.column
    # JSON that an earlier release stored may lack the key. No number is made up for it.
    if declared.default is not msgspec.NODEFAULT:
        options["default"] = as_document(declared.default)
    elif kind in (str, list, tuple, dict) and declared.name and not declared.nullable:
        options["default"] = kind()
    if declared.stored.length:
        options["max_length"] = declared.stored.length

    if kind in _SIMPLE:
        return _SIMPLE[kind](**options)
    if issubclass(kind, Enum):
        values = [each.value for each in kind]
        if Mark.AS_TEXT in declared.marks:
            options["help_text"] = f"One of {', '.join(filter(None, values))}."
            return serializers.CharField(**options)
        return serializers.ChoiceField(values, **options)
    if issubclass(kind, Mapping):
        return serializers.DictField(**options, **_child(int if kind is Counter else parts[1]))
    if kind in (list, tuple):
        return serializers.ListField(**options, **_child(parts[0]))
    return serializer_of(kind)(**options)


def _child(hint: Any) -> dict[str, Any]:
    """Make the options of a list or dict whose items have this type. An item has no name, and no default."""
    return {} if hint is Any else {"child": _field(Declared.of("", hint))}
