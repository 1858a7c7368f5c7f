"""What Headroom cannot vouch for of a pod, as codes that can be compared before and after a change."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto


class Topic(Enum):
    FIELD = auto()
    CONSTRAINT = auto()
    INJECTOR = auto()
    WEBHOOK = auto()
    CONTAINER = auto()
    RUNTIME_CLASS = auto()
    TOLERATION = auto()
    DEVICES = auto()
    CLAIM = auto()
    UNLISTED_KIND = auto()
    MALFORMED_KIND = auto()
    MISSING_PODS = auto()
    STEP_LIMIT = auto()


@dataclass(frozen=True)
class Unchecked:
    """Two are the same if they are about the same thing, however they are worded."""

    topic: Topic
    subject: object  # Which webhook, claim or field it is.
    words: str = field(compare=False)


def named(topic: Topic, names: Iterable[str]) -> list[Unchecked]:
    """List things that are shown by their bare names, such as a field's path."""
    return [Unchecked(topic, name, name) for name in names]


def in_words(unchecked: Iterable[Unchecked]) -> list[str]:
    return [*dict.fromkeys(each.words for each in unchecked)]
