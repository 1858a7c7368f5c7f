"""A cluster's pods, stored by group: what they have in common once, and for each only what is its own.

Most pods are settled, and no pass reads them one by one. A whole `Pod` is made when one is asked for.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from functools import lru_cache
from itertools import islice
from sys import intern
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from capacity.domain.fit.demand import Demand, demand_of_pod
from capacity.domain.indexes import Subsets
from capacity.domain.objects.boost_record import open_record
from capacity.domain.objects.meta import Condition, SelectorRequirement
from capacity.domain.objects.pause_pods import only_pauses
from capacity.domain.objects.pods import NodeSelector, NodeSelectorTerm, Pod, PodSpec

# A StatefulSet has a group for each pod, so the search is cut short. A miss only costs one more group.
_MOST_COMPARED = 6
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)
_INDEX_LASTS = timedelta(hours=3)  # Longer than any job looks back.
SOME_NODE = "*"  # Stands for each pod's node in a group's model.


class Role(Enum):
    """What a pod means to the room on the nodes."""

    BOUND = auto()  # It takes room.
    PENDING = auto()
    PLACEHOLDER = auto()  # This and the next hold room that real pods may take.
    PAUSE_POD = auto()
    GONE = auto()  # It has finished, or was deleted before it had a node.


class Replica(msgspec.Struct, gc=False):
    """What tells a pod from the others of its group."""

    uid: str
    name: str
    node: str
    created: datetime | None
    # Of its start, and then of each condition's last change. A span counts from its creation.
    times: Sequence[datetime | timedelta | None]
    whole: Pod | None = None

    @classmethod
    def of(cls, pod: Pod) -> "Replica":
        metadata, status = pod.metadata, pod.status
        times = [status.start_time, *[each.last_transition_time for each in status.conditions]]
        return cls(metadata.uid, metadata.name, pod.spec.node_name, metadata.creation_timestamp, times)

    def as_pod(self, model: Pod, is_pinned: bool) -> Pod:
        created: Any = self.created
        times: Sequence[Any] = self.times
        if timedelta in map(type, times):
            times = [created + each if isinstance(each, timedelta) else each for each in times]
        conditions = tuple(map(_changed_at, model.status.conditions, times[1:]))
        return Pod(
            replace(model.metadata, name=self.name, uid=self.uid, creation_timestamp=created),
            _on_node(model.spec, self.node, is_pinned),
            replace(model.status, start_time=times[0], conditions=conditions),
        )


class Replicas(msgspec.Struct, gc=False):
    """Several of them by column, which is how they are read and indexed."""

    uids: Sequence[str]
    names: Sequence[str]
    nodes: Sequence[str]
    created: Iterable[datetime]
    times: Iterable[Sequence[datetime | None]]  # A column for each of a replica's times.

    def __iter__(self) -> Iterator[Replica]:
        return map(Replica, self.uids, self.names, self.nodes, self.created, zip(*self.times, strict=True))

    def as_pods(self, model: Pod) -> Iterator[Pod]:
        return (each.as_pod(model, is_pinned(model.spec)) for each in self)


class PodGroup:
    """Pods of one owner that differ only in name, UID, node and times.

    `model` is such a pod with those left out. The node name of a bound group's model names no real node.
    """

    __slots__ = (
        *("_columns", "_newest", "_rows"),
        *("demand", "is_boosted", "is_pinned", "model", "priority", "role"),
    )

    def __init__(self, model: Pod, demand: Demand, priority: int) -> None:
        self.model, self.demand, self.priority = model, demand, priority
        self.is_boosted = open_record(model) is not None
        self.role = self._role()
        self.is_pinned = is_pinned(model.spec)
        self._rows: dict[str, Replica] = {}  # By UID.
        self._columns: tuple[Replicas, ...] = ()  # Most groups are never asked for a pod, and need no rows.
        self._newest: Pod | None = None

    @property
    def _members(self) -> dict[str, Replica]:
        if self._columns:
            for replicas in self._columns:
                self._rows.update(zip(replicas.uids, replicas, strict=True))
            self._columns = ()
        return self._rows

    @property
    def count(self) -> int:
        return len(self._rows) + sum(len(each.uids) for each in self._columns)

    @property
    def nodes(self) -> Counter[str]:
        """Count its pods by node. Those without a node are under the empty name."""
        return Counter(member.node for member in self._members.values())

    def pods(self, keep: bool = False) -> list[Pod]:
        return [self._pod(member, keep) for member in self._members.values()]

    def pod(self, uid: str, keep: bool = False) -> Pod:
        """Make one of its pods. `keep` holds on to it, for a pod that every pass reads."""
        return self._pod(self._members[uid], keep)

    def _pod(self, member: Replica, keep: bool) -> Pod:
        if member.whole is not None:
            return member.whole
        pod = member.as_pod(self.model, self.is_pinned)
        if keep:
            member.whole = pod
        return pod

    def newest(self) -> Pod:
        """Return its last pod in the order of `oldest_first`."""
        if self._newest is None:
            members = self._members.items()
            *_, uid = max((each.created or _END_OF_TIME, each.name, uid) for uid, each in members)
            self._newest = self.pod(uid)
        return self._newest

    def _role(self) -> Role:
        model = self.model
        if model.is_placeholder:
            return Role.PLACEHOLDER
        if model.is_finished:
            return Role.GONE
        # What a boost lends is counted as part of the used room, so a boosted pod stays there until it ends.
        if self.priority < 0 and only_pauses(model) and not self.is_boosted:
            return Role.PAUSE_POD
        if model.spec.node_name:
            return Role.BOUND
        return Role.PENDING if model.is_active else Role.GONE


class PodGroups:
    """The groups, and the indexes that lead to a pod from its UID, name, owner, node or age."""

    def __init__(self) -> None:
        self._group_of: dict[str, PodGroup] = {}
        self._by_name: dict[str, dict[str, str]] = {}  # UIDs, by namespace and name.
        self._by_node: dict[str, list[str]] = defaultdict(list)
        # These dicts serve as ordered sets. A group without an owner is under the empty UID.
        self._by_owner: dict[str, dict[PodGroup, None]] = {}
        self._by_namespace: dict[str, dict[PodGroup, None]] = {}
        self._subsets: Subsets[PodGroup, Pod] = Subsets()
        self._latest: PodGroup | None = None
        self._by_minute: dict[int, dict[str, Pod]] = {}
        self._indexed_since = _END_OF_TIME  # Nobody asks for older pods by their age.

    def __len__(self) -> int:
        return len(self._group_of)

    def __iter__(self) -> Iterator[Pod]:
        for uids in self._by_name.values():
            yield from self._pods(uids.values())

    @property
    def namespaces(self) -> list[str]:
        return [*self._by_name]

    def group_of(self, uid: str) -> PodGroup | None:
        return self._group_of.get(uid)

    def uids_in(self, namespace: str) -> Mapping[str, str]:
        """Return the UIDs of a namespace's pods, by name."""
        return self._by_name.get(namespace, {})

    def groups(self) -> Iterator[PodGroup]:
        for groups in self._by_namespace.values():
            yield from groups

    def groups_in(self, namespace: str) -> Iterable[PodGroup]:
        return self._by_namespace.get(namespace, ())

    def groups_under(self, owner_uid: str) -> Iterable[PodGroup]:
        return self._by_owner.get(owner_uid, ()) if owner_uid else ()

    def groups_on(self, node: str) -> Counter[PodGroup]:
        """Count a node's pods by group, leaving out the finished ones. It makes no `Pod`."""
        return Counter(map(self._group_of.__getitem__, self._by_node.get(node, ())))

    def groups_where(self, test: Callable[[Pod], object]) -> Collection[PodGroup]:
        """Return the groups whose model passes a test, which is kept: pass the same function each time."""
        return self._subsets.passing(test, ((group, group.model) for group in self.groups()))

    def where(self, test: Callable[[Pod], object]) -> list[Pod]:
        """Return the pods of `groups_where`."""
        return [pod for group in self.groups_where(test) for pod in group.pods(keep=True)]

    def on(self, node: str, among: Callable[[Pod], object] | None = None) -> list[Pod]:
        """Return a node's unfinished pods by UID. With `among`, those that pass it, which are kept whole."""
        uids = sorted(self._by_node.get(node, ()))
        if among is None:
            return self._pods(uids)
        groups = self.groups_where(among)
        return [group.pod(uid, keep=True) for uid in uids if (group := self._group_of[uid]) in groups]

    def movable_on(self, node: str) -> list[Pod]:
        """Return the pods that would look for another node if this one were lost, spare room aside."""
        groups = self.groups_where(_would_move)
        on_node = ((uid, self._group_of[uid]) for uid in self._by_node.get(node, ()))
        return [group.pod(uid) for uid, group in on_node if group.role is Role.BOUND and group in groups]

    def of_group_on(self, group: PodGroup, node: str) -> list[Pod]:
        return [group.pod(uid) for uid in self._by_node.get(node, ()) if self._group_of[uid] is group]

    def created_since(self, moment: datetime) -> list[Pod]:
        """Return the young pods. They are kept whole until the moments asked for have moved well on."""
        if not timedelta(0) <= moment - self._indexed_since <= _INDEX_LASTS:
            self._by_minute, self._indexed_since = {}, moment
            for uid, group in self._group_of.items():
                self._mark_age(group, uid, present=True)
        first = _minute(moment)
        pods = (pod for minute, pods in self._by_minute.items() if minute >= first for pod in pods.values())
        return [pod for pod in pods if (pod.metadata.creation_timestamp or moment) >= moment]

    def demand_of(self, pod: Pod) -> Demand:
        group = self._group_of.get(pod.uid)
        is_stored = group is not None and group._members[pod.uid].whole is pod
        return group.demand if group and is_stored and not group.is_pinned else demand_of_pod(pod)

    def add(self, pod: Pod, priority_of: Callable[[PodSpec], int]) -> PodGroup:
        """Store a pod whose UID and name are free, and return its group."""
        replica = Replica.of(pod)
        replica.times = _shared(_as_spans(replica.times, replica.created))
        if replica.created and replica.created.tzinfo is UTC:  # A rollout makes many pods in one second.
            replica.created = _shared(replica.created)
        replica.node = intern(replica.node)
        group = self._group_like(model_of(pod), priority_of, self._latest)
        group._members[replica.uid] = replica
        self._index(group, (replica.uid,), (replica.name,), (replica.node,))
        return group

    def add_like(self, model: Pod, replicas: Replicas, priority_of: Callable[[PodSpec], int]) -> PodGroup:
        """Store pods of one model whose UIDs and names are free, and return their group.

        It shares nothing with a stranger's, as that takes more of a plan's time than the memory is worth.
        """
        replicas.nodes = [*map(intern, replicas.nodes)]
        group = self._group_like(model, priority_of)
        group._columns += (replicas,)
        self._index(group, replicas.uids, replicas.names, replicas.nodes)
        return group

    def are_new(self, namespace: str, uids: Iterable[str], names: Iterable[str]) -> bool:
        return self._group_of.keys().isdisjoint(uids) and self.uids_in(namespace).keys().isdisjoint(names)

    def _index(
        self, group: PodGroup, uids: Sequence[str], names: Iterable[str], nodes: Iterable[str]
    ) -> None:
        group._newest, is_finished = None, group.model.is_finished
        group_of, by_node = self._group_of, self._by_node
        by_name = self._by_name.setdefault(group.model.namespace, {})
        for uid, name, node in zip(uids, names, nodes, strict=True):
            group_of[uid], by_name[name] = group, uid
            if node and not is_finished:
                by_node[node].append(uid)
        if self._indexed_since is not _END_OF_TIME:
            for uid in uids:
                self._mark_age(group, uid, present=True)

    def remove(self, uid: str) -> None:
        group = self._group_of.pop(uid)
        self._mark_age(group, uid, present=False)
        member, group._newest, model = group._members.pop(uid), None, group.model
        _drop(self._by_name, model.namespace, member.name)
        if member.node and not model.is_finished:
            self._by_node[member.node].remove(uid)
            if not self._by_node[member.node]:
                del self._by_node[member.node]
        if not group._members:
            self._subsets.mark(group, model, present=False)
            _drop(self._by_namespace, model.namespace, group)
            for owner in _owners(model):
                _drop(self._by_owner, owner, group)

    def _pods(self, uids: Iterable[str]) -> list[Pod]:
        return [self._group_of[uid].pod(uid) for uid in uids]

    def _group_like(
        self, model: Pod, priority_of: Callable[[PodSpec], int], other: PodGroup | None = None
    ) -> PodGroup:
        """Find the group with this model, or start one. It shares parts with a sibling, or else `other`."""
        references = model.metadata.owner_references
        siblings = self._by_owner.get(references[0].uid if references else "", {})
        for group in islice(reversed(siblings), _MOST_COMPARED):
            if group.model == model:
                return group
        group = _new_group(model, priority_of(model.spec), next(reversed(siblings), other))
        self._latest = group
        self._subsets.mark(group, model, present=True)
        self._by_namespace.setdefault(model.namespace, {})[group] = None
        for owner in _owners(model):
            self._by_owner.setdefault(owner, {})[group] = None
        return group

    def _mark_age(self, group: PodGroup, uid: str, present: bool) -> None:
        if (created := group._members[uid].created) and created >= self._indexed_since:
            if present:
                self._by_minute.setdefault(_minute(created), {})[uid] = group.pod(uid)
            else:
                _drop(self._by_minute, _minute(created), uid)


def model_of(pod: Pod) -> Pod:
    """Leave out what a `Replica` has."""
    spec, status = pod.spec, pod.status
    conditions = tuple([replace(each, last_transition_time=None) for each in status.conditions])
    return Pod(
        replace(pod.metadata, name="", uid="", creation_timestamp=None),
        _on_node(spec, SOME_NODE, is_pinned(spec)) if spec.node_name else spec,
        replace(status, start_time=None, conditions=conditions),
    )


def _changed_at(condition: Condition, moment: datetime | None) -> Condition:
    return replace(condition, last_transition_time=moment)


def _as_spans(times: Iterable[Any], created: datetime | None) -> tuple[datetime | timedelta | None, ...]:
    """Most pods take one of a few spans to be bound and get Ready, which they can then share."""
    return tuple(
        [each - created if created and each and each.tzinfo == created.tzinfo else each for each in times]
    )


@lru_cache(maxsize=4096)
def _shared(value: Any) -> Any:
    return value


def _would_move(pod: Pod) -> bool:
    return pod.is_active and not pod.goes_with_its_node


def _new_group(model: Pod, priority: int, other: PodGroup | None) -> PodGroup:
    """Start a group that shares each equal part with another. A StatefulSet's pods differ in little."""
    model.metadata.labels = {intern(key): intern(value) for key, value in model.metadata.labels.items()}
    if other is None:
        return PodGroup(model, demand_of_pod(model), priority)
    for part in Pod.__struct_fields__:
        own, theirs = getattr(model, part), getattr(other.model, part)
        setattr(
            model, part, theirs if own == theirs else type(own)(*_held_once(astuple(own), astuple(theirs)))
        )
    parts = _held_once(astuple(demand_of_pod(model)), astuple(other.demand))
    return PodGroup(model, Demand(*parts), priority)


def _held_once(own: Iterable[Any], theirs: Iterable[Any]) -> list[Any]:
    return [other if each == other else each for each, other in zip(own, theirs, strict=True)]


def is_pinned(spec: PodSpec) -> bool:
    """Say whether a bound pod requires its node by name and nothing else, as each of a DaemonSet does."""
    rules = spec.affinity and spec.affinity.node_affinity
    return bool(rules and spec.node_name and rules.required == _only(spec.node_name))


def _on_node(spec: PodSpec, node: str, is_pinned: bool) -> PodSpec:
    if is_pinned and (affinity := spec.affinity) and affinity.node_affinity:
        rules = replace(affinity.node_affinity, required=_only(node))
        return replace(spec, node_name=node, affinity=replace(affinity, node_affinity=rules))
    return replace(spec, node_name=node)


def _only(node: str) -> NodeSelector:
    return NodeSelector((NodeSelectorTerm((), (SelectorRequirement("metadata.name", "In", (node,)),)),))


def _owners(model: Pod) -> set[str]:
    return {each.uid for each in model.metadata.owner_references} or {""}


def _minute(moment: datetime) -> int:
    return int(moment.timestamp() // 60)


def _drop(table: dict[Any, dict[Any, Any]], key: object, member: object) -> None:
    del table[key][member]
    if not table[key]:
        del table[key]
