"""The short path, for the nodes, pods, volumes and workloads that a cluster gave. They are most of a dump."""

from collections.abc import Iterable, Iterator
from itertools import chain, compress, islice
from typing import Any, TypeVar, cast

import msgspec

from capacity.domain.cluster.pod_groups import Replicas, is_pinned, model_of
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject, Slim
from capacity.domain.objects.pods import Pod
from capacity.plan.entries import POD, Entry, TypeMeta
from capacity.plan.inventory import Inventory
from capacity.plan.json_reader import check_limits
from capacity.plan.reading import UNREADABLE, Reader, as_bad_input
from capacity.plan.records import read_like_pods
from capacity.plan.replicas import Run

T = TypeVar("T", bound=KubeObject)


class _Stamps(Slim):
    uid: str = ""
    creation_timestamp: str | None = None


class _Head(Slim):
    api_version: str | None = None
    kind: str | None = None
    metadata: _Stamps = msgspec.field(default_factory=_Stamps)
    like_pods: msgspec.Raw = msgspec.Raw()


_head = msgspec.json.Decoder(_Head).decode
_COMMON: dict[tuple[str, str], tuple[TypeMeta, Kind[KubeObject]]] = {
    (stated := TypeMeta(each.api_version(), each.name)): (stated, each)
    for each in (kinds.NODE, kinds.POD, kinds.CLAIM, kinds.VOLUME, *kinds.WORKLOADS)
}
# A loop that only reads, or only adds, stays in the processor's caches.
_AT_ONCE = 200


class _Read(msgspec.Struct, gc=False):
    kind: Kind[KubeObject]
    obj: Any
    replicas: Replicas | None = None  # The object is then their model.


class Stored:
    def __init__(self, reader: Reader, inventory: Inventory, is_change: bool) -> None:
        self._reader, self._inventory, self._is_change = reader, inventory, is_change
        self.is_checked = False  # The file is just as this release's `headroom dump` wrote it.
        self.count = 0  # Of the objects that it has added.

    def add(self, found: Iterator[Run | Entry]) -> Iterator[Entry]:
        """Add what is plain enough, and yield each other entry when its turn has come."""
        while some := [*map(self._read, islice(found, _AT_ONCE))]:
            for each in some:
                if isinstance(each, _Read):
                    self._add(each)
                else:
                    yield from each

    def _add(self, read: _Read) -> None:
        obj, replicas = read.obj, read.replicas
        self.count += len(replicas.uids) if replicas else 1
        if not replicas:
            self._inventory.apply_stored(read.kind, obj)
        elif not self._reader.snapshot.put_like(obj, replicas):
            for pod in replicas.as_pods(obj):
                self._inventory.apply_stored(kinds.POD, pod)

    def _read(self, found: Run | Entry) -> _Read | Iterable[Entry]:
        try:
            return self._read_run(found) if isinstance(found, Run) else self._read_entry(found)
        except UNREADABLE as error:
            first = found.entries[0] if isinstance(found, Run) else found
            raise as_bad_input(error, first.place) from error

    def _read_entry(self, entry: Entry) -> _Read | Iterable[Entry]:
        try:
            head = _head(entry.json)
        except UNREADABLE:
            return (entry,)  # The long path says what is wrong.
        api_version = entry.implied.api_version if head.api_version is None else head.api_version
        kind_name = entry.implied.kind if head.kind is None else head.kind
        if not (common := _COMMON.get((api_version, kind_name))):
            return (entry,)
        stated, kind = common
        if head.like_pods and kind is kinds.POD:
            return self._read_like_pods(entry)
        if self._is_change or not (head.metadata.uid and head.metadata.creation_timestamp):
            return (entry,)
        return _Read(kind, self._object_in(entry, stated, kind))

    def _read_run(self, run: Run) -> _Read | Iterable[Entry]:
        if self._is_change:
            return run.entries
        first = self._object_in(run.entries[0], POD, kinds.POD)
        if len(run.entries) == 1:
            return _Read(kinds.POD, first)
        return _like(first, run.replicas(), run.conditions, run.is_pinned) or run.entries

    def _read_like_pods(self, entry: Entry) -> _Read | Iterable[Entry]:
        model, replicas = read_like_pods(entry.json, self.is_checked)
        if self.is_checked and not self._is_change:
            return _Read(kinds.POD, model, replicas)
        entries = (Entry(entry.start, codec.encode(pod), POD, entry.path) for pod in replicas.as_pods(model))
        if self._is_change:
            return entries
        first = self._object_in(first_entry := next(entries), POD, kinds.POD)
        conditions = [each.type for each in model.status.conditions]
        return _like(first, replicas, conditions, is_pinned(model.spec)) or chain([first_entry], entries)

    def _object_in(self, entry: Entry, stated: TypeMeta, kind: Kind[T]) -> T:
        if self.is_checked:
            return codec.decode(entry.json, kind.struct)
        check_limits(entry)
        read = self._reader.decode(entry, stated)
        assert read, "decisions read every common kind"
        self._reader.accept(entry, stated, *read)
        return cast(T, read[1])


def _like(first: Pod, replicas: Replicas, conditions: list[str], are_pinned: bool) -> _Read | None:
    """Let the first pod stand for them all, if it can. Their times are of these conditions."""
    if is_pinned(first.spec) != are_pinned:
        return None
    kept = {each.type for each in first.status.conditions}
    replicas.times = [*compress(replicas.times, [True, *[each in kept for each in conditions]])]
    return _Read(kinds.POD, model_of(first), replicas)
