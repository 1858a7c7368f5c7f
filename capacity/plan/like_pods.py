"""A dump's record of the pods that are like the one before it. Most of a cluster's are."""

from collections.abc import Iterable, Iterator, Sized
from itertools import groupby, islice
from typing import Annotated

import msgspec

from capacity.domain.cluster.pod_groups import Replica, is_pinned, model_of
from capacity.domain.intake.documents import ManifestError
from capacity.domain.objects.meta import KubeObject, Slim, Time
from capacity.domain.objects.pods import Pod

Stated = Annotated[str, msgspec.Meta(min_length=1)]
_MOST_PODS = 1000  # In one record, which keeps it far below the limit for an object.


class LikePods(Slim):
    """Has a column for each field of a `Replica`, and one for each of its times."""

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
        rows = (msgspec.structs.astuple(Replica.of(each)) for each in others)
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


def shortened(objects: Iterable[KubeObject]) -> Iterator[KubeObject | LikePods]:
    """Put a record in place of each run of pods that repeat the one before them."""
    for _, run in groupby(objects, _likeness):
        for first in run:
            yield first
            if others := [each for each in islice(run, _MOST_PODS) if isinstance(each, Pod)]:
                yield LikePods.of(first, others)


def _likeness(obj: KubeObject) -> object:
    is_stored = isinstance(obj, Pod) and obj.spec.node_name and obj.uid and obj.metadata.creation_timestamp
    return model_of(obj) if isinstance(obj, Pod) and is_stored else object()
