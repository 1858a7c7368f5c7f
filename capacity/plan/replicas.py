"""Finds the pods that repeat the one before them. Most of a cluster's do, and need not be read again."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Literal

import msgspec

from capacity.domain.cluster.pod_groups import Replicas, model_of
from capacity.domain.intake.slimming import slim
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.meta import Condition, Metadata, Slim, Time
from capacity.domain.objects.pods import Pod, PodSpec, PodStatus
from capacity.plan import limits
from capacity.plan.entries import POD, Entry
from capacity.plan.records import Stated

_UNREADABLE = (msgspec.DecodeError, RecursionError, UnicodeError)


def _undecoded(struct: type[Slim], **own: Any) -> Any:
    """Make a struct that decodes only these fields, and keeps the JSON of the others."""
    fields: list[Any] = [
        (each.name, msgspec.Raw, msgspec.field(default=msgspec.Raw(), name=each.encode_name))
        for each in msgspec.structs.fields(struct)
        if each.name not in own
    ]
    fields += [(name, *how) for name, how in own.items() if how]
    return msgspec.defstruct(struct.__name__, fields, bases=(Slim,), kw_only=True)


_Metadata = _undecoded(
    Metadata, name=[Stated], uid=[Stated], creation_timestamp=[Time], resource_version=None
)
_Spec = _undecoded(PodSpec, node_name=[Stated])
_Condition = _undecoded(Condition, type=[str], last_transition_time=[Time | None, None])
_Status = _undecoded(PodStatus, start_time=[Time | None, None], conditions=[list[_Condition], []])  # type: ignore[valid-type]


class _BoundPod(Slim, kw_only=True):
    """A pod that a cluster has stored and given a node."""

    api_version: Literal["v1"] | None = None
    kind: Literal["Pod"] | None = None
    metadata: _Metadata  # type: ignore[valid-type]
    spec: _Spec  # type: ignore[valid-type]
    status: _Status  # type: ignore[valid-type]
    like_pods: None = None  # An item that has these stands for several.


_bound_pod = msgspec.json.Decoder(_BoundPod).decode


class Run:
    """Pods in a row that differ only in what a `Replica` has."""

    def __init__(self, shared: Any) -> None:
        self._shared = shared
        self.entries: list[Entry] = []
        self.rows: list[list[Any]] = []  # What is each one's own.

    def replicas(self) -> Replicas:
        uids, names, nodes, created, *times = zip(*self.rows, strict=True)
        return Replicas(uids, names, nodes, created, times)

    @property
    def is_pinned(self) -> bool:
        """Say whether each one's affinity names its own node."""
        return bool(self._shared.spec.node_name)

    @cached_property
    def conditions(self) -> list[str]:
        """List the types that the replicas' times are of."""
        return [each.type for each in self._shared.status.conditions]

    def goes_on_with(self, entry: Entry, shared: Any) -> bool:
        if shared == self._shared:
            return True
        # kubectl shows more that is each pod's own, such as its token's volume, and slimming drops that.
        own, other = self._shared.metadata, shared.metadata
        is_sibling = (own.owner_references, own.labels) == (other.owner_references, other.labels)
        if not (is_sibling and own.owner_references):
            return False
        has_same_times = [each.type for each in shared.status.conditions] == self.conditions
        return has_same_times and self._model is not None and _model_in(entry) == self._model

    @cached_property
    def _model(self) -> Pod | None:
        return _model_in(self.entries[0])


def runs_in(entries: Iterable[Entry]) -> Iterator[Run | Entry]:
    """Yield a cluster's bound pods in runs, and any other entry as it is."""
    run: Run | None = None
    for entry in entries:
        if (pod := _as_bound_pod(entry)) is None:
            yield from (run, entry) if run else (entry,)
            run = None
            continue
        row = _take_out_row(pod)
        if not (run and run.goes_on_with(entry, pod)):
            yield from (run,) if run else ()
            run = Run(pod)
        run.entries.append(entry)
        run.rows.append(row)
    yield from (run,) if run else ()


def _as_bound_pod(entry: Entry) -> Any:
    try:
        pod = _bound_pod(entry.json) if len(entry.json) <= limits.MAX_OBJECT_BYTES else None
    except _UNREADABLE:
        return None  # It is something else, or its own reader says what is wrong.
    return pod if pod and ((pod.api_version and pod.kind) or entry.implied == POD) else None


def _model_in(entry: Entry) -> Pod | None:
    try:
        pod = codec.decode(entry.json, Pod)
    except _UNREADABLE:
        return None
    slim(kinds.POD, pod)
    return model_of(pod)


def _take_out_row(pod: Any) -> list[Any]:
    """Leave only what the pod may share with others. Its node's name stays true if its affinity has it."""
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    node = spec.node_name
    row = [metadata.uid, metadata.name, node, metadata.creation_timestamp, status.start_time]
    for condition in status.conditions:
        row.append(condition.last_transition_time)
        condition.last_transition_time = None
    metadata.uid = metadata.name = metadata.creation_timestamp = status.start_time = spec.node_name = None
    if spec.affinity and len(around := bytes(spec.affinity).split(f'"{node}"'.encode())) == 2:
        spec.node_name, spec.affinity = True, around
    return row
