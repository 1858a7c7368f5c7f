"""Label selectors, in one hashable form whatever way they were written."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from capacity.domain.objects.meta import LabelSelector, SelectorRequirement

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")  # Stricter than int(), which reads 1_0 as ten.


class SelectorError(ValueError):
    pass


class Requirement(NamedTuple):
    key: str
    operator: str
    values: frozenset[str] = frozenset()

    def accepts(self, value: str | None) -> bool:
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        return self._compares(value)

    def _compares(self, value: str | None) -> bool:
        numbers = [int(each) for each in (value or "", *self.values) if _INTEGER.fullmatch(each)]
        if len(self.values) != 1 or len(numbers) != 2:
            return False
        difference = numbers[0] - numbers[1]
        return difference > 0 if self.operator == "Gt" else difference < 0

    def __str__(self) -> str:
        values = ",".join(sorted(self.values))
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={values}"
        return f"{self.key} {self.operator.lower()} ({values})"


Selector = tuple[Requirement, ...]
EVERYTHING: Selector = ()
NOTHING: Selector = (Requirement("", "In"),)


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    for requirement in selector:  # noqa: SIM110  A generator takes as long as the checks.
        if not requirement.accepts(labels.get(requirement.key)):
            return False
    return True


def from_labels(labels: Mapping[str, str]) -> Selector:
    return _from_pairs(tuple(sorted(labels.items())))


@lru_cache(maxsize=8192)  # A workload's pods and rules repeat one selector, which is then held once.
def _from_pairs(labels: tuple[tuple[str, str], ...]) -> Selector:
    return tuple(Requirement(key, "In", frozenset((value,))) for key, value in labels)


def from_expressions(expressions: Iterable[SelectorRequirement]) -> Selector:
    return tuple(Requirement(each.key, each.operator, frozenset(each.values)) for each in expressions)


def from_label_selector(selector: LabelSelector | None) -> Selector:
    """Convert a selector. An absent one selects nothing, and an empty one everything."""
    if selector is None:
        return NOTHING
    stated = from_labels(selector.match_labels)
    return stated + from_expressions(selector.match_expressions) if selector.match_expressions else stated


def to_text(selector: Selector) -> str:
    return ",".join(map(str, selector))


_CLAUSE = re.compile(
    r"\s*(?:!\s*(?P<absent>[\w./-]+)|(?P<key>[\w./-]+)"
    r"(?:\s*(?P<sign>==?|!=)\s*(?P<value>[\w.-]*)|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\)"
    r"|\s*(?P<order>[<>])\s*(?P<number>-?[0-9]{1,19}))?)"
    r"\s*(?:,|\Z)"
)


def from_text(text: str) -> Selector:
    """Read kubectl's `-l` syntax."""
    requirements, position, text = [], 0, text.strip()
    while position < len(text):
        clause = _CLAUSE.match(text, position)
        if not clause:
            raise SelectorError(f"{text[:200]!r} is not a label selector such as zone=a or tier in (web,api)")
        position = clause.end()
        if clause["absent"]:
            requirements.append(Requirement(clause["absent"], "DoesNotExist"))
        elif clause["order"]:
            operator = "Gt" if clause["order"] == ">" else "Lt"
            requirements.append(Requirement(clause["key"], operator, frozenset((clause["number"],))))
        elif clause["sign"] or clause["word"]:
            negated = clause["sign"] == "!=" or clause["word"] == "notin"
            values = clause["values"].split(",") if clause["word"] else [clause["value"]]
            operator = "NotIn" if negated else "In"
            requirements.append(Requirement(clause["key"], operator, frozenset(map(str.strip, values))))
        else:
            requirements.append(Requirement(clause["key"], "Exists"))
    return tuple(requirements)
