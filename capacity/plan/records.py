"""A dump's records that stand for many objects each. Most of a cluster's objects go into these."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import groupby, islice
from typing import Annotated, Any

import msgspec
from msgspec.structs import astuple, replace

from capacity.domain.cluster.pod_groups import Replica, is_pinned, model_of
from capacity.domain.intake.documents import ManifestError
from capacity.domain.objects.hpas import PodMetrics
from capacity.domain.objects.meta import KubeObject, Metadata, Slim, Time
from capacity.domain.objects.pods import Pod

Stated = Annotated[str, msgspec.Meta(min_length=1)]
_MOST_PODS = 1000  # In one record, which keeps it far below the limit for an object.


class LikePods(Slim):
    """The pods that are like the one before. It has a column for each field and each time of a `Replica`."""

    like: str  # The UID of the pod before it.
    uids: list[Stated]
    names: list[Stated]
    nodes: list[Stated]
    created: list[Time]
    times: list[list[Time | None]]

    def __post_init__(self) -> None:
        columns: list[Sized] = [self.names, self.nodes, self.created, *self.times]
        if {*map(len, columns)} != {len(self.uids)}:
            raise ValueError("the columns of LikePods differ in length")

    @classmethod
    def of(cls, first: KubeObject, others: Iterable[Pod]) -> "LikePods":
        rows = (astuple(Replica.of(each)) for each in others)
        uids, names, nodes, created, times, _ = map(list, zip(*rows, strict=True))
        return cls(first.uid, uids, names, nodes, created, [*map(list, zip(*times, strict=True))])

    def replicas(self) -> list[Replica]:
        times = zip(*self.times, strict=True)
        return [*map(Replica, self.uids, self.names, self.nodes, self.created, times)]

    def is_like(self, pod: Pod) -> bool:
        return bool(pod.spec.node_name) and len(self.times) == 1 + len(pod.status.conditions)

    def pods(self, first: Pod | None) -> Iterator[Pod]:
        if not (first and first.uid == self.like and self.is_like(first)):
            raise ManifestError(
                f"LikePods must follow the pod {self.like}: this dump was edited, so dump again"
            )
        model, names_its_node = model_of(first), is_pinned(first.spec)
        return (each.as_pod(model, names_its_node) for each in self.replicas())


class PodUsage(Slim):
    namespace: str
    pods: dict[str, PodMetrics]  # By name, and without their metadata.

    @classmethod
    def of(cls, samples: Sequence[PodMetrics]) -> "PodUsage":
        blank = Metadata()
        return cls(samples[0].namespace, {each.name: replace(each, metadata=blank) for each in samples})


def shortened(objects: Iterable[KubeObject]) -> Iterator[KubeObject | LikePods | PodUsage]:
    """Put records in place of metrics, and of the pods that repeat the one before them."""
    for _, run in groupby(objects, _likeness):
        yield from _as_records(run)


def _as_records(run: Iterator[Any]) -> Iterator[KubeObject | LikePods | PodUsage]:
    while some := [*islice(run, _MOST_PODS)]:
        first, *others = some
        yield PodUsage.of(some) if isinstance(first, PodMetrics) else first
        if others and isinstance(first, Pod):
            yield LikePods.of(first, others)


def _likeness(obj: KubeObject) -> object:
    if isinstance(obj, Pod) and obj.spec.node_name and obj.uid and obj.metadata.creation_timestamp:
        return model_of(obj)
    return obj.namespace if isinstance(obj, PodMetrics) else object()
