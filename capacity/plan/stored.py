"""The short path, for the nodes, pods, volumes and workloads that a cluster gave. They are most of a dump."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import TypeVar, cast

import msgspec

from capacity.domain.cluster.pod_groups import Replicas, is_pinned, model_of
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject, Slim
from capacity.domain.objects.pods import Pod
from capacity.plan.entries import POD, Entry, TypeMeta
from capacity.plan.inventory import Inventory
from capacity.plan.json_reader import check_limits
from capacity.plan.reading import UNREADABLE, Reader
from capacity.plan.records import LikePods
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


class Stored:
    """Each way to add returns the entries that it has left for the long path."""

    def __init__(self, reader: Reader, inventory: Inventory, is_change: bool) -> None:
        self._reader, self._inventory, self._is_change = reader, inventory, is_change
        self.is_checked = False  # The file is just as this release's `headroom dump` wrote it.
        self.count = 0  # Of the objects that it has added.

    def add(self, entry: Entry) -> Iterable[Entry]:
        try:
            head = _head(entry.json)
        except UNREADABLE:
            return (entry,)
        api_version = entry.implied.api_version if head.api_version is None else head.api_version
        kind_name = entry.implied.kind if head.kind is None else head.kind
        if not (common := _COMMON.get((api_version, kind_name))):
            return (entry,)
        stated, kind = common
        if head.like_pods and kind is kinds.POD:
            return self._add_like_pods(entry)
        if self._is_change or not (head.metadata.uid and head.metadata.creation_timestamp):
            return (entry,)
        self._inventory.apply_stored(kind, self._read(entry, stated, kind))
        self.count += 1
        return ()

    def add_run(self, run: Run) -> Sequence[Entry]:
        if self._is_change:
            return run.entries
        try:
            first = self._read(run.entries[0], POD, kinds.POD)
        except UNREADABLE:
            return run.entries  # The long path says what is wrong, and where.
        if run.entries[1:] and self._add_alike(first, run.replicas(), run.conditions, run.is_pinned):
            return ()
        self._inventory.apply_stored(kinds.POD, first)
        self.count += 1
        return run.entries[1:]

    def _add_like_pods(self, entry: Entry) -> Iterable[Entry]:
        def entries() -> Iterable[Entry]:
            return (Entry(entry.start, codec.encode(pod), POD, entry.path) for pod in like.pods())

        like = codec.decode(entry.json, LikePods)
        if self._is_change:
            return entries()
        if self.is_checked:
            is_added = self._put(like.model(), like.replicas())
        else:
            first = self._read(next(iter(entries())), POD, kinds.POD)
            conditions = [each.type for each in like.status.conditions]
            is_added = self._add_alike(first, like.replicas(), conditions, is_pinned(like.spec))
        return () if is_added else entries()

    def _read(self, entry: Entry, stated: TypeMeta, kind: Kind[T]) -> T:
        if self.is_checked:
            return codec.decode(entry.json, kind.struct)
        check_limits(entry)
        read = self._reader.decode(entry, stated)
        assert read, "decisions read every common kind"
        self._reader.accept(entry, stated, *read)
        return cast(T, read[1])

    def _add_alike(self, first: Pod, replicas: Replicas, conditions: list[str], are_pinned: bool) -> bool:
        """Add pods of which only the first was read in full. Their times are those of these conditions."""
        if is_pinned(first.spec) != are_pinned:
            return False
        kept = {each.type for each in first.status.conditions}
        replicas.times = [*compress(replicas.times, [True, *(each in kept for each in conditions)])]
        return self._put(model_of(first), replicas)

    def _put(self, model: Pod, replicas: Replicas) -> bool:
        if is_added := self._reader.snapshot.put_like(model, replicas):
            self.count += len(replicas.uids)
        return is_added
