"""What is on each node. One pod's arrival or departure costs the same in a cluster of any size."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from capacity.domain.fit.demand import ANY_ADDRESS, Claim, Demand, HostPort, Identity, NewClaim, Term
from capacity.domain.indexes import SetIndex
from capacity.domain.objects.selectors import Selector

K = TypeVar("K", bound=Hashable)
PerNode = dict[str, int]
Label = tuple[str, str]
Move = tuple[Demand, int]  # So many pods came to a node, or left it.
_FEW = 8  # No other label is tried for a shorter list.


class Occupancy:
    def __init__(self, of_real_pods: bool = False) -> None:
        """Real pods' claims say which devices they hold. Other pods' devices follow from their `moves`."""
        self.moves: dict[str, list[Move]] | None = None if of_real_pods else {}  # In their order.
        self.used: dict[str, PerNode] = {}
        self.ports: dict[HostPort, PerNode] = {}
        self.pods: dict[Identity, PerNode] = {}
        self.repellers: dict[Term, PerNode] = {}
        self.claims: dict[Claim | NewClaim, PerNode] = {}
        self.claim_changes = 0
        self.volumes: dict[str, PerNode] = {}  # What a room's placed pods attach, or take from a stock.
        self._pods_by_namespace: SetIndex[str, Identity] = SetIndex()
        self._pods_by_label: SetIndex[Label, Identity] = SetIndex()
        self._indexed_keys: set[str] = set()  # Rules ask for few of the labels that pods have.
        self._repellers_by_label: SetIndex[Label | None, Term] = SetIndex()
        self._repelling_keys: set[str] = set()  # Those that it has, or once had.
        # By what a term selects, whatever its topology. It lasts until a kind of pod comes or goes.
        self._selected: dict[object, list[tuple[Identity, PerNode]]] = {}
        self._selecting: dict[Identity, list[Term]] = {}  # This also ends when a term comes or goes.

    def add(self, demand: Demand, nodes: Mapping[str, int]) -> None:
        """Count this many pods on each node. A negative number takes them off."""
        for resource, amount in demand.requests:
            _tally(self.used, resource, nodes, amount)
        for port in demand.ports:
            _tally(self.ports, port, nodes)
        for claim in demand.claims:
            _tally(self.claims, claim, nodes)
            self.claim_changes += 1
        self.add_pods(demand.identity, nodes)
        for term in demand.anti_affinity:
            self.add_repellers(term, nodes)
        if self.moves is not None and (demand.devices or _has_extended(demand.requests)):
            for node, count in nodes.items():
                moves = self.moves.setdefault(node, [])
                if moves and moves[-1][0] == demand:
                    count += moves.pop()[1]
                moves += [(demand, count)] * bool(count)

    def add_pods(self, identity: Identity, nodes: Mapping[str, int]) -> None:
        was_present = identity in self.pods
        if (present := _tally(self.pods, identity, nodes)) != was_present:
            self._selected.clear()
            self._selecting.clear()
            self._pods_by_namespace.mark(identity.namespace, identity, present)
            for label in identity.labels if self._indexed_keys else ():
                if label[0] in self._indexed_keys:
                    self._pods_by_label.mark(label, identity, present)

    def add_repellers(self, term: Term, nodes: Mapping[str, int]) -> None:
        was_present = term in self.repellers
        if (present := _tally(self.repellers, term, nodes)) == was_present:
            return
        self._selecting.clear()
        for label in next(iter(required_labels(term.selector)), [None]):
            self._repellers_by_label.mark(label, term, present)
            self._repelling_keys.update(label[:1] if label else ())

    def add_volumes(self, key: str, nodes: Mapping[str, int]) -> None:
        _tally(self.volumes, key, nodes)

    def clashing_with(self, wanted: HostPort) -> Iterator[PerNode]:
        for taken, nodes in self.ports.items():
            same_address = wanted.address == taken.address or ANY_ADDRESS in (wanted.address, taken.address)
            if same_address and (taken.protocol, taken.port) == (wanted.protocol, wanted.port):
                yield nodes

    def selected_by(
        self, term: Term, namespace_labels: Mapping[str, Mapping[str, str]]
    ) -> Sequence[tuple[Identity, PerNode]]:
        selection = term.selector, term.namespaces, term.namespace_selector
        if (found := self._selected.get(selection)) is None:
            candidates = self._candidates_for(term)
            found = [(each, self.pods[each]) for each in candidates if term.selects(each, namespace_labels)]
            if term.names_its_namespaces:  # Otherwise it depends on their labels too.
                self._selected[selection] = found
        return found

    def _candidates_for(self, term: Term) -> Iterable[Identity]:
        """A short list that holds every pod that the term selects."""
        options = []
        for labels in required_labels(term.selector):
            if labels and labels[0][0] not in self._indexed_keys:
                self._index(labels[0][0])
            if not self._pods_by_label.has_any(labels):
                return ()
            if len(labels) == 1 and len(found := self._pods_by_label[labels[0]]) <= _FEW:
                return found
            options.append([self._pods_by_label[label] for label in labels])
        if term.names_its_namespaces:
            options.append([self._pods_by_namespace[namespace] for namespace in term.namespaces])
        if not options:
            return self.pods
        narrowest = min(options, key=lambda groups: sum(map(len, groups)))
        return [identity for group in narrowest for identity in group]

    def repellers_of(
        self, identity: Identity, namespace_labels: Mapping[str, Mapping[str, str]]
    ) -> Sequence[Term]:
        """The anti-affinity terms that select the pod."""
        if not self.repellers:
            return ()
        if (found := self._selecting.get(identity)) is None:
            labels = [each for each in identity.labels if each[0] in self._repelling_keys]
            if not (candidates := self._repellers_by_label.union([None, *labels])):
                return ()
            found = [each for each in candidates if each.selects(identity, namespace_labels)]
            if all(each.names_its_namespaces for each in candidates):
                self._selecting[identity] = found
        return found

    def _index(self, key: str) -> None:
        for identity in self.pods:
            if (value := dict(identity.labels).get(key)) is not None:
                self._pods_by_label.mark((key, value), identity, present=True)
        self._indexed_keys.add(key)


@lru_cache(maxsize=8192)
def required_labels(selector: Selector) -> list[list[Label]]:
    """Lists of labels, such that a selected pod carries one label from each."""
    return [[(each.key, value) for value in each.values] for each in selector if each.operator == "In"]


@lru_cache(maxsize=1024)
def _has_extended(requests: tuple[tuple[str, int], ...]) -> bool:
    return any("/" in name for name, _ in requests)


def _tally(table: dict[K, PerNode], key: K, nodes: Mapping[str, int], weight: int = 1) -> bool:
    """Add to one entry, and say whether anything is left in it."""
    if (totals := table.get(key)) is None:
        totals = table[key] = {}
    for node, count in nodes.items():
        if total := totals.get(node, 0) + count * weight:
            totals[node] = total
        else:
            totals.pop(node, None)
    if not totals:
        del table[key]
    return bool(totals)
