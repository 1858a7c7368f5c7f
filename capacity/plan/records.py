"""What is particular to a dump: items that stand for many objects each, and its seal."""

import re
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import groupby, islice
from mmap import mmap
from typing import Annotated, Any
from zlib import crc32

import msgspec
from msgspec.structs import astuple, replace

from capacity.domain.cluster.pod_groups import SOME_NODE, Replica, Replicas, model_of
from capacity.domain.objects import codec
from capacity.domain.objects.hpas import PodMetrics
from capacity.domain.objects.meta import KubeObject, Metadata, Slim, Time
from capacity.domain.objects.pods import Pod

Stated = Annotated[str, msgspec.Meta(min_length=1)]
_Created = list[Time]
_Times = list[list[Time | None]]
_MOST_PODS = 1000  # In one item, which keeps it far below the limit for an object.
_SEAL = re.compile(rb'\n\],"crc32":([0-9]+)\}\n\Z')
_SEAL_BYTES = 32


class _Columns(Slim):
    """Has one for each field of a `Replica`, and for each of its times."""

    uids: Annotated[list[Stated], msgspec.Meta(min_length=1)]
    names: list[Stated]
    nodes: list[Stated]
    created: _Created
    times: _Times
    generate_name: str = ""


class LikePods(Pod, kw_only=True):
    """A pod that stands for several, so that a filter by kind, namespace or label keeps or drops them all.

    It has no name, not even `generateName`. So a release that does not know it stops, and loses no pods.
    """

    like_pods: _Columns

    def __post_init__(self) -> None:
        own = self.like_pods
        columns: list[Sized] = [own.names, own.nodes, own.created, *own.times]
        has_each_time = len(own.times) == 1 + len(self.status.conditions)
        is_even = {*map(len, columns)} == {len(own.uids)}
        if not (is_even and has_each_time and self.spec.node_name == SOME_NODE):
            raise ValueError("likePods does not match its pod: edit kubectl's output, and not this dump")

    @classmethod
    def of(cls, pods: Sequence[Pod]) -> "LikePods":
        uids, names, nodes, created, times, _ = zip(*map(astuple, map(Replica.of, pods)), strict=True)
        by_time, model = [*map(list, zip(*times, strict=True))], model_of(pods[0])
        columns = _Columns([*uids], [*names], [*nodes], [*created], by_time, model.metadata.generate_name)
        return cls(replace(model.metadata, generate_name=""), model.spec, model.status, like_pods=columns)


class _CheckedColumns(Slim):
    uids: list[str]
    names: list[str]
    nodes: list[str]
    created: msgspec.Raw
    times: msgspec.Raw
    generate_name: str = ""


class _CheckedLikePods(Pod, kw_only=True):
    like_pods: _CheckedColumns


class _Undecoded:
    """A list that is decoded when it is gone through."""

    def __init__(self, json: msgspec.Raw, of: Any) -> None:
        self._json, self._of = json.copy(), of  # The file may be written again while it waits.

    def __iter__(self) -> Iterator[Any]:
        return iter(codec.decode(self._json, self._of))


def read_like_pods(json: bytes | msgspec.Raw, is_checked: bool) -> tuple[Pod, Replicas]:
    """Give their model too. Few pods' times are ever read, so those that need no check stay as JSON."""
    like: Any = codec.decode(json, _CheckedLikePods if is_checked else LikePods)
    own = like.like_pods
    if is_checked:
        own.created, own.times = _Undecoded(own.created, _Created), _Undecoded(own.times, _Times)
    model = Pod(replace(like.metadata, generate_name=own.generate_name), like.spec, like.status)
    return model, Replicas(own.uids, own.names, own.nodes, own.created, own.times)


class PodUsage(KubeObject):
    pods: dict[str, PodMetrics] = {}  # By name, and without their metadata.

    @classmethod
    def of(cls, samples: Sequence[PodMetrics]) -> "PodUsage":
        pods = {each.name: replace(each, metadata=Metadata()) for each in samples}
        return cls(Metadata(namespace=samples[0].namespace), pods)


def shortened(objects: Iterable[KubeObject]) -> Iterator[KubeObject]:
    """Put one item in place of each run of like pods, and of a namespace's metrics."""
    for _, run in groupby(objects, _likeness):
        yield from _as_few(run)


def _as_few(run: Iterator[Any]) -> Iterator[KubeObject]:
    while some := [*islice(run, _MOST_PODS)]:
        if isinstance(some[0], PodMetrics):
            yield PodUsage.of(some)
        else:
            yield LikePods.of(some) if some[1:] else some[0]


def _likeness(obj: KubeObject) -> object:
    if isinstance(obj, Pod) and obj.spec.node_name and obj.uid and obj.metadata.creation_timestamp:
        return model_of(obj)
    return obj.namespace if isinstance(obj, PodMetrics) else object()


def as_sealed_list(items: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the parts of a dump's file, which ends with a checksum of the rest."""
    yield (part := b'{"apiVersion":"v1","kind":"List","items":[')
    checksum = crc32(part)
    for index, item in enumerate(items):
        yield (part := b",\n" + item if index else b"\n" + item)
        checksum = crc32(part, checksum)
    yield b'\n],"crc32":%d}\n' % checksum


def is_sealed(data: bytes | mmap) -> bool:
    """Say whether a file is just as Headroom wrote it, so that its objects need no second check."""
    seal = _SEAL.search(data[-_SEAL_BYTES:])
    with memoryview(data) as whole:
        return bool(seal and crc32(whole[: -len(seal[0])]) == int(seal[1]))
