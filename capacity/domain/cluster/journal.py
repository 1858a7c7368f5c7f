"""What changed in a snapshot, and the work of an earlier pass that still holds."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from capacity.domain.objects.meta import KubeObject

V = TypeVar("V")
Kept = dict[Hashable, tuple[object, Any]]

_MOST_ENTRIES = 10_000  # They take about 6 MB. A reader that is further behind starts over.


class Mark(NamedTuple):
    era: object = None
    position: int = 0


class Journal:
    """Each object that came or went. One that changed is there as it was and as it is.

    It keeps nothing until somebody takes a mark, so loading a cluster leaves no copies behind.
    """

    def __init__(self) -> None:
        self._entries: deque[KubeObject] = deque(maxlen=_MOST_ENTRIES)
        self._era, self._count = object(), 0
        self.is_read = False

    @property
    def mark(self) -> Mark:
        self.is_read = True
        return Mark(self._era, self._count)

    def add(self, obj: KubeObject) -> None:
        if self.is_read:
            self._entries.append(obj)
            self._count += 1

    def start_over(self) -> None:
        """Void every mark, after a change that may bear on any decision."""
        self._era = object()

    def since(self, mark: Mark) -> list[KubeObject] | None:
        """Return what changed, the latest first, or None where anything may have."""
        behind = self._count - mark.position
        if mark.era is not self._era or behind > len(self._entries):
            return None
        return [*islice(reversed(self._entries), behind)]


class Reuse:
    """Gives the earlier pass's value for equal inputs. An equal value stays the same object too."""

    def __init__(self, earlier: Mapping[Hashable, tuple[object, Any]] | None = None) -> None:
        self._earlier = earlier or {}
        self.kept: Kept = {}

    def __call__(self, key: Hashable, inputs: object, compute: Callable[..., V], *arguments: Any) -> V:
        known = self._earlier.get(key)
        if known is None or known[0] != inputs:
            known = inputs, _or_equal(compute(*arguments), known)
        self.kept[key] = known
        return known[1]

    def each(
        self,
        key: Hashable,
        names: Sequence[str],
        inputs: Iterable[tuple[Any, ...]],
        compute: Callable[..., V],
    ) -> list[V]:
        """Does the same for many values, each from its name's inputs. It costs little for those that hold."""
        earlier: dict[str, tuple[object, V]] = self.last(key) or {}
        found: dict[str, tuple[object, V]] = {}
        for name, given in zip(names, inputs, strict=True):
            known = earlier.get(name)
            if known is None or known[0] != given:
                known = given, _or_equal(compute(*given), known)
            found[name] = known
        self.keep(key, found)
        return [value for _, value in found.values()]

    def last(self, key: Hashable) -> Any:
        """Returns what the earlier pass had this `keep`, if it had."""
        return self._earlier.get(key, (None, None))[1]

    def keep(self, key: Hashable, value: object) -> None:
        self.kept[key] = None, value

    def apart(self, key: Hashable) -> "Reuse":
        """Makes another, whose keys do not meet this one's."""
        self.keep(key, (other := Reuse(self.last(key))).kept)
        return other


def _or_equal(value: V, known: tuple[object, V] | None) -> V:
    return known[1] if known and known[1] == value else value
