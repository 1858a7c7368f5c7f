"""One cluster's objects, with the indexes that decisions need. It is kept current one object at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from sys import intern
from typing import Any, TypeVar, cast

from capacity.domain.cluster.journal import Journal
from capacity.domain.cluster.machines import Supply
from capacity.domain.cluster.owners import MAX_OWNER_DEPTH
from capacity.domain.cluster.pod_groups import PodGroup, PodGroups, Replicas, Role
from capacity.domain.cluster.steering import Steering
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.derived_tables import updated_table
from capacity.domain.fit.devices.claims import Devices
from capacity.domain.fit.devices.stock import Stock
from capacity.domain.fit.domains import Counts
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.fit.occupancy import Occupancy
from capacity.domain.fit.room import Room
from capacity.domain.fit.storage import Storage
from capacity.domain.indexes import SetIndex, Subsets
from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import Kind, KindState
from capacity.domain.objects.meta import KubeObject, Malformed, group_of, oldest_first
from capacity.domain.objects.pods import Pod, PodSpec
from capacity.domain.objects.pools import Event
from capacity.domain.objects.workloads import UnreadableWorkload, Workload, WorkloadKey

T = TypeVar("T", bound=KubeObject)
K = TypeVar("K")
V = TypeVar("V")

_ADMISSION_KINDS = (
    kinds.LIMIT_RANGE,
    kinds.PRIORITY_CLASS,
    kinds.RUNTIME_CLASS,
    kinds.NAMESPACE,
    kinds.WEBHOOKS,
    *kinds.POLICIES,
)
_HOLDERS = "/holders"  # A scope of memos that no namespace can be named.


class Snapshot:
    def __init__(self, objects: Iterable[tuple[Kind[KubeObject], KubeObject]] = ()) -> None:
        self.journal = Journal()
        self.pods = PodGroups()
        self.occupancy = Occupancy(of_real_pods=True)
        self.malformed: dict[str, tuple[Kind[KubeObject], Malformed]] = {}
        self.workloads: dict[WorkloadKey, Workload] = {}
        self.unreadable_workloads: dict[WorkloadKey, UnreadableWorkload] = {}
        # The workloads that manifests were laid over, each as it was before. A new one has None.
        self.edited: dict[WorkloadKey, Workload | None] = {}
        # Of those, each whose `replicas` an HPA would undo, with that HPA and the size that was stated.
        self.overruled: dict[WorkloadKey, tuple[str, int]] = {}
        self.doubts: dict[WorkloadKey, str] = {}  # What the cluster may refuse in such a manifest.
        self.refused: set[WorkloadKey] = set()  # The objects of a change that the cluster would refuse.
        self.unproven: dict[WorkloadKey, str] = {}  # And those that it may, whether or not they bring pods.
        self.is_dumped = False  # `headroom dump` wrote it, so it has all of each kind that can be read.
        self.missing_pods = 0  # The cluster had so many more than the dump has, as after a filter.
        # Only a dump lists these: ServiceAccounts by namespace and name, and kinds by their apiVersion.
        self.accounts: set[tuple[str, str]] = set()
        self.served: dict[str, list[str]] = {}
        self.events: list[Event] = []  # And what controllers and autoscalers say of pods that are lacking.
        self.read_only_in: dict[str, list[str]] = {}  # For a forbidden kind, the namespaces that allowed it.
        # Every pass goes through these pods, so they are kept whole, by UID.
        self.pending_pods: dict[str, Pod] = {}
        self.placeholders: dict[str, Pod] = {}
        self.pause_pods: dict[str, Pod] = {}  # Like placeholders, in neither `occupancy` nor `pending_pods`.
        self.boosted_pods: dict[str, Pod] = {}
        self.refused_buffers: Mapping[str, str] = {}  # By UID, why the autoscaler says that it adds no node.
        self.supply = Supply()  # What is known of machines beyond the cluster's objects.
        self.steering: Steering | None = None  # Only a running Headroom has it.
        self.owner_kinds: Counter[tuple[str, str, str]] = Counter()  # By namespace, group and kind.
        self.admission_rules = object()  # Another object whenever the defaults for new pods may have changed.
        self._kind_states: Mapping[str, KindState] = {}
        # These four hold every object that is not a pod.
        self._by_uid: dict[str, KubeObject] = {}
        self._by_name: dict[str, dict[str, dict[str, KubeObject]]] = defaultdict(dict)
        self._children: SetIndex[str, str] = SetIndex()
        self._subsets: Subsets[str, KubeObject] = Subsets()
        self._last_table: NodeTable | None = None
        self._free: dict[str, Counts] = {}  # It goes with the node table.
        self._memos: dict[str, dict[object, Any]] = {}  # By the scope whose change ends them.
        self._cached: dict[str, tuple[object, Any]] = {}  # Each with its inputs.
        for kind, obj in objects:
            self.put(kind, obj)

    @property
    def kind_states(self) -> Mapping[str, KindState]:
        """Say how far each kind is read. A kind that is not listed was read in full."""
        return self._kind_states

    @kind_states.setter
    def kind_states(self, states: Mapping[str, KindState]) -> None:
        if states != self._kind_states:
            self._kind_states = states
            self._forget("storage", "devices")
            self.journal.start_over()

    def put(self, kind: Kind[KubeObject], obj: KubeObject) -> None:
        self.remove(kind, obj.uid)
        if isinstance(obj, Malformed):
            self.malformed[obj.uid] = kind, obj
            self.journal.start_over()
            return
        # An object that is recreated under its name replaces the old one, whichever event comes first.
        if namesake := self.get(kind, obj.namespace, _name_within(kind, obj)):
            self.remove(kind, namesake.uid)
        self.put_new(kind, obj)

    def put_new(self, kind: Kind[KubeObject], obj: KubeObject) -> None:
        """Add an object whose UID and name are known to be free."""
        if isinstance(obj, Pod):
            self._index_pod(self.pods.add(obj, self.priority_of), obj.uid, obj.spec.node_name, present=True)
        else:
            self._index(kind, obj, present=True)

    def put_like(self, model: Pod, replicas: Replicas) -> bool:
        """Add the pods of one model at once, if they are all new. Say whether it has."""
        uids, names = {*replicas.uids}, {*replicas.names}
        is_taken = not (self._by_uid.keys().isdisjoint(uids) and self.malformed.keys().isdisjoint(uids))
        are_unique = len(uids) == len(names) == len(replicas.uids)
        if is_taken or not (are_unique and self.pods.are_new(model.namespace, uids, names)):
            return False
        group = self.pods.add_like(model, replicas, self.priority_of)
        if group.role is not Role.BOUND or group.is_boosted or self.journal.is_read or self._free:
            for uid, node in zip(replicas.uids, replicas.nodes, strict=True):
                self._index_pod(group, uid, node, present=True)
        else:
            self.occupancy.add(group.demand, Counter(replicas.nodes))
            self._note_pod_or_workload(group.model, len(uids))
        return True

    def remove(self, kind: Kind[KubeObject], uid: str) -> None:
        if self.malformed.pop(uid, None):
            self.journal.start_over()
        self._cached.pop(uid, None)
        if group := self.pods.group_of(uid):
            self._index_pod(group, uid, group.pod(uid, keep=True).spec.node_name, present=False)
            self.pods.remove(uid)
        elif obj := self._by_uid.get(uid):
            self._index(kind, obj, present=False)

    def get(self, kind: Kind[T], namespace: str, name: str) -> T | None:
        if kind.struct is Pod:
            uid = self.pods.uids_in(namespace).get(name)
            return None if uid is None else cast(T, self.by_uid(uid))
        return cast("T | None", self._by_name[kind.name].get(namespace, {}).get(name))

    def by_uid(self, uid: str) -> KubeObject | None:
        """Find an object. A settled pod is made anew each time, so compare pods by equality."""
        group = self.pods.group_of(uid)
        return group.pod(uid) if group else self._by_uid.get(uid)

    def all(self, kind: Kind[T]) -> Iterator[T]:
        if kind.struct is Pod:
            yield from cast("Iterable[T]", self.pods)
        for objects in self._by_name[kind.name].values():
            yield from cast("Iterable[T]", objects.values())

    def count(self, kind: Kind[KubeObject]) -> int:
        return len(self.pods) if kind is kinds.POD else sum(map(len, self._by_name[kind.name].values()))

    def namespaces_with(self, kind: Kind[KubeObject]) -> list[str]:
        return self.pods.namespaces if kind is kinds.POD else [*self._by_name[kind.name]]

    def in_namespace(self, kind: Kind[T], namespace: str) -> list[T]:
        """List a namespace's objects of one kind, in name order."""
        if kind.struct is Pod:
            return [cast(T, self.by_uid(uid)) for _, uid in sorted(self.pods.uids_in(namespace).items())]
        objects = self._by_name[kind.name].get(namespace)
        return [cast(T, objects[name]) for name in sorted(objects)] if objects else []

    def where(self, test: Callable[[KubeObject], object]) -> Iterable[KubeObject]:
        """Return the objects, pods aside, that pass a test. It is kept: pass the same function each time."""
        return self._subsets.passing(test, self._by_uid.items()).values()

    def can_read(self, kind: Kind[KubeObject]) -> bool:
        return self.kind_states.get(kind.name) not in (KindState.PENDING, KindState.FORBIDDEN)

    def is_current(self, kind: Kind[KubeObject]) -> bool:
        """Say whether a kind is up to date. An optional one can fail while the cluster is not stale."""
        return self.can_read(kind) and self.kind_states.get(kind.name) != KindState.FAILING

    def knows_all(self, kind: Kind[KubeObject]) -> bool:
        """Say whether an absent one does not exist. Files that have none of a kind prove nothing."""
        state = self.kind_states.get(kind.name)
        return state == KindState.SYNCED if state else bool(self.namespaces_with(kind))

    def memo(self, namespace: str, key: object, compute: Callable[[], V]) -> V:
        """Compute a value once, until the namespace's pods, workloads or budgets change, or admission does.

        The empty namespace stands for them all.
        """
        memos = self._memos.setdefault(namespace, {})
        if key not in memos:
            memos[key] = compute()
        return cast(V, memos[key])

    def of_holders(self, compute: Callable[["Snapshot"], V]) -> V:
        """Compute a value once, until a placeholder or a pause pod changes. Callers must not change it."""
        return self.memo(_HOLDERS, compute, lambda: compute(self))

    def cached(
        self,
        key: str,
        inputs: object,
        compute: Callable[[], V],
        holds: Callable[[V], object] = lambda _: True,
    ) -> V:
        """Compute a value once, for as long as it `holds` and its inputs stay equal.

        A value whose key is an object's UID ends when that object changes.
        """
        known = self._cached.get(key)
        if known is None or known[0] != inputs or not holds(known[1]):
            known = self._cached[key] = inputs, compute()
        return cast(V, known[1])

    def demand_of(self, pod: Pod) -> Demand:
        return self.pods.demand_of(pod)

    def newest_child(self, owner: KubeObject) -> Pod | None:
        """Find the newest of the pods that it owns directly."""
        return _newest(self.pods.groups_under(owner.uid))

    def newest_pod(self, owner: KubeObject) -> Pod | None:
        """Find the newest of the pods that it owns through any chain of owners."""
        owners, generation = {owner.uid}, {owner.uid}
        for _ in range(MAX_OWNER_DEPTH - 1):
            if not (generation := self._children.union(generation) - owners):
                break
            owners |= generation
        return _newest(group for uid in owners for group in self.pods.groups_under(uid))

    def children_of(self, owner: KubeObject) -> list[KubeObject]:
        pods = (pod for group in self.pods.groups_under(owner.uid) for pod in group.pods())
        return [*self.owned_by(owner), *pods]

    def owned_by(self, owner: KubeObject) -> list[KubeObject]:
        """List its children that are not pods."""
        return [self._by_uid[uid] for uid in self._children[owner.uid]]

    def pods_on(self, node: str) -> list[Pod]:
        """List a node's unfinished pods. `pods.groups_on` counts them without making each."""
        return self.pods.on(node)

    def pods_of_node(self, name: str) -> list[Pod]:
        """List the pods that go with a node: DaemonSets' and mirror pods."""
        return self.pods.on(name, among=_goes_with_its_node)

    @cached_property
    def node_table(self) -> NodeTable:
        nodes = self.device_stock.with_served(self.all(kinds.NODE))
        self._last_table = updated_table(self._last_table, nodes) if self._last_table else NodeTable(nodes)
        return self._last_table

    @cached_property
    def namespace_labels(self) -> dict[str, dict[str, str]]:
        return {each.name: each.metadata.labels for each in self.all(kinds.NAMESPACE)}

    @cached_property
    def storage(self) -> Storage:
        return Storage(self, self.occupancy)

    @cached_property
    def device_stock(self) -> Stock:
        return Stock(self)

    @cached_property
    def devices(self) -> Devices:
        return Devices(self, self.device_stock, self._demand_by_uid)

    def priority_of(self, spec: PodSpec) -> int:
        """Return a pod's own priority, or that of the class that it names."""
        if spec.priority is not None:
            return spec.priority
        named = self.get(kinds.PRIORITY_CLASS, "", spec.priority_class_name)
        return named.value if named else 0

    def room(self) -> Room:
        """Return the room that bound pods leave. Placeholders and pause pods take none, as they yield."""
        nodes, used = self.node_table, self.occupancy.used
        for resource in used.keys() - self._free.keys():
            self._free[resource] = nodes.allocatable(resource) - nodes.to_array(used[resource])
        return Room(nodes, self.occupancy, self.namespace_labels, self._free, (), self.storage, self.devices)

    def _demand_by_uid(self, uid: str) -> Demand | None:
        return group.demand if (group := self.pods.group_of(uid)) else None

    def _forget(self, *properties: str) -> None:
        for name in properties:
            vars(self).pop(name, None)

    def _index(self, kind: Kind[KubeObject], obj: KubeObject, present: bool) -> None:
        uid, namespace = obj.metadata.uid, obj.metadata.namespace
        _mark(self._by_uid, uid, obj, present)
        self.journal.add(obj)
        self._subsets.mark(uid, obj, present)
        namespaces = self._by_name[kind.name]
        in_namespace = namespaces.setdefault(namespace, {})
        _mark(in_namespace, _name_within(kind, obj), obj, present)
        if not in_namespace:
            del namespaces[namespace]
        for owner in obj.metadata.owner_references:
            self._children.mark(owner.uid, uid, present)

        if isinstance(obj, Workload):
            _mark(self.workloads, obj.key, obj, present)
            self._note_pod_or_workload(obj, 1 if present else -1)
        elif isinstance(obj, UnreadableWorkload):
            _mark(self.unreadable_workloads, obj.key, obj, present)
        elif kind is kinds.DISRUPTION_BUDGET:
            self._memos.pop(namespace, None)
        elif kind is kinds.NODE:
            self._forget("node_table", "storage", "devices")
            self._free = {}
        elif kind in (kinds.RESOURCE_CLAIM, kinds.CLAIM_TEMPLATE):
            self._forget("devices")
        elif kind in kinds.DEVICES:
            # A class may serve an extended resource, which is then part of nodes and of pods' admission.
            self._forget("node_table", "storage", "devices", "device_stock")
            self._free = {}
            self.journal.start_over()
            if kind is kinds.DEVICE_CLASS:
                self.admission_rules, self._memos = object(), {}
        elif kind in kinds.STORAGE or kind in kinds.STORAGE_CAPACITY:
            self._forget("storage")
        elif kind in _ADMISSION_KINDS:
            self._forget("namespace_labels")
            self.admission_rules, self._memos = object(), {}
            self.journal.start_over()
            if kind is kinds.PRIORITY_CLASS:
                self._follow_priorities()

    def _index_pod(self, group: PodGroup, uid: str, node: str, present: bool) -> None:
        if group.role is Role.BOUND:
            self.occupancy.add(group.demand, {intern(node): 1 if present else -1})
            self._count_in_free(group.demand, node, 1 if present else -1)
        elif group.role is Role.PENDING:
            _mark(self.pending_pods, uid, group.pod(uid, keep=True), present)
        elif group.role is not Role.GONE:
            holders = self.placeholders if group.role is Role.PLACEHOLDER else self.pause_pods
            _mark(holders, uid, group.pod(uid, keep=True), present)
            self._memos.pop(_HOLDERS, None)
        if group.is_boosted:
            _mark(self.boosted_pods, uid, group.pod(uid, keep=True), present)
        if self.journal.is_read:
            self.journal.add(group.pod(uid))
        self._note_pod_or_workload(group.model, 1 if present else -1)

    def _note_pod_or_workload(self, obj: KubeObject, more: int) -> None:
        namespace = obj.metadata.namespace
        self._memos.pop(namespace, None)
        self._memos.pop("", None)
        for owner in obj.metadata.owner_references:
            owner_kind = namespace, group_of(owner.api_version), owner.kind
            self.owner_kinds[owner_kind] += more
            if not self.owner_kinds[owner_kind]:
                del self.owner_kinds[owner_kind]

    def _follow_priorities(self) -> None:
        """Group anew the pods from manifests whose class now gives them another priority."""
        outdated = (each for each in self.pods.groups() if each.priority != self.priority_of(each.model.spec))
        pods = [pod for group in outdated for pod in group.pods()]
        for pod in pods:
            self.remove(kinds.POD, pod.uid)
        for pod in pods:
            self.put(kinds.POD, pod)

    def _count_in_free(self, demand: Demand, node: str, pods: int) -> None:
        if self._free and (at := self.node_table.index.get(node)) is not None:
            for resource, amount in demand.requests:
                if amount > 2**44:  # Thousands of these would overflow, which building it anew takes care of.
                    self._free.pop(resource, None)
                elif resource in self._free:
                    self._free[resource][at] -= amount * pods


def _newest(groups: Iterable[PodGroup]) -> Pod | None:
    return max(map(PodGroup.newest, groups), key=oldest_first, default=None)


def _goes_with_its_node(pod: Pod) -> bool:
    return pod.goes_with_its_node and pod.is_active


def _name_within(kind: Kind[KubeObject], obj: KubeObject) -> str:
    """Name an object within its kind's table, which custom workloads of many kinds share."""
    if not kind.plural and isinstance(obj, Workload | UnreadableWorkload):
        return "/".join(obj.key)
    return obj.name


def _mark(table: dict[K, V], key: K, obj: V, present: bool) -> None:
    if present:
        table[key] = obj
    else:
        del table[key]
