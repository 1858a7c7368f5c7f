"""kube-state-metrics' series of pods, as starts and node arrivals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import inf, isfinite
from typing import NamedTuple

from capacity.domain import names
from capacity.domain.cluster.families import family_name
from capacity.domain.history.arrivals import LONGEST_WAIT, Arrival, Basis
from capacity.domain.objects.pause_pods import is_pause
from capacity.domain.objects.workloads import parent_name
from capacity.domain.slots import moment
from capacity.domain.waits.starts import LONGEST_START, SLOW_SECONDS, Ready, Room, Start, is_new_node
from capacity.importing.prometheus import STEP, Prometheus, Series

_POD = "namespace", "pod", "uid"
_NO_SERIES = Series({})
_Key = tuple[str, ...]


class _Pod(NamedTuple):
    start: Start
    node: str
    ready_at: float


class PodSeries:
    def __init__(self, prometheus: Prometheus, matchers: str, now: float) -> None:
        self._prometheus, self._matchers, self._now = prometheus, matchers, now
        # Their namespaces and workloads. They are meant to wait.
        self.pause_pods: set[tuple[str, str]] = set()

    def starts(self, start: float, end: float) -> tuple[list[Start | Ready], list[Arrival]]:
        """Read the starts of the pods that were created in this time, and the arrivals of their nodes.

        A pod counts if it got a node, or went, within an hour of the end.
        """
        at = min(end + LONGEST_WAIT.total_seconds(), self._now)
        if not (pods := [*self._pods(start, end, at)]):
            return [], []
        nodes = self._prometheus.at(self._latest("kube_node_created", ["node"], at - start), at)
        joined = {each.label("node"): each.value[1] for each in nodes}
        usable: dict[str, float] = {}  # No series says when a node became ready, but its first pod does.
        for each, node, _ in pods:
            usable[node] = min(usable.get(node, inf), each.created + each.seconds)
        found: list[Start | Ready] = []
        waited_for: defaultdict[str, list[Start]] = defaultdict(list)
        for each, node, ready_at in pods:
            if node in joined and is_new_node(each, joined[node], usable[node]):
                each.room, each.waited = Room.NEW_NODE, True
                waited_for[node].append(each)
            each.is_crowded, seconds = each.waited, int(ready_at) - each.created - each.seconds
            is_pause_pod = (each.namespace, each.workload) in self.pause_pods
            if not (is_pause_pod or each.namespace == names.PLACEHOLDER_NAMESPACE):
                found += [each, Ready(each, seconds)] if 0 <= seconds < LONGEST_START else [each]
        return found, [*_arrivals(waited_for, joined)]

    def alive_around(self, moment: float) -> set[tuple[object, ...]]:
        """List the pods of that moment by namespace, name and creation. Without a scrape there are none."""
        query = self._latest("kube_pod_created", _POD, 2 * STEP)
        found = self._prometheus.at(query, min(moment + 2 * STEP, self._now))
        return {(*_key(each)[:2], int(each.value[1])) for each in found if isfinite(each.value[1])}

    def _latest(self, name: str, by: Iterable[str], seconds: float, only: str = "", pick: str = "max") -> str:
        selector = ", ".join(filter(None, (only, self._matchers)))
        return f"{pick} by ({_either(by)}) ({pick}_over_time({name}{{{selector}}}[{int(seconds) + STEP}s]))"

    def _pods(self, start: float, end: float, at: float) -> Iterator[_Pod]:
        own = f"({self._latest('kube_pod_created', _POD, at - start)} >= {start:.0f} < {end:.0f})"

        def of_pods(name: str, *labels: str, only: str = "", pick: str = "max") -> dict[_Key, Series]:
            query = self._latest(name, (*_POD, *labels), at - start, only, pick)
            found = self._prometheus.at(f"{query} and on ({_either(_POD)}) {own}", at)
            usable = [each for each in found if isfinite(each.value[1]) and all(map(each.label, labels))]
            # The last wins. Until a pod has a node, its `node` may be that of kube-state-metrics.
            usable.sort(
                key=lambda each: (each.value[1], "exported_node" in each.metric), reverse=pick == "min"
            )
            return {_key(each): each for each in usable}

        if not (created := {_key(each): each.value[1] for each in self._prometheus.at(own, at)}):
            return
        scheduled = of_pods("kube_pod_status_scheduled_time")
        ready = of_pods("kube_pod_status_ready_time", pick="min")  # It moves with each later flap.
        homes = of_pods("kube_pod_info", "node")
        # Without a PriorityClass, a pause container is no more than a pod that does nothing.
        pausing = of_pods("kube_pod_container_info", "image", only='image=~".*pause.*"')
        ranked = pausing and of_pods("kube_pod_info", "priority_class")
        refused = self._prometheus.over(
            f"max by ({_either(_POD)}) (kube_pod_status_unschedulable{{{self._matchers}}} > 0)", start, at
        )
        last_refused = dict(sorted((_key(each), each.values[-1][0]) for each in refused))
        owners = of_pods("kube_pod_owner", "owner_kind", "owner_name")
        above = self._owners_above(at - start, at)
        for key, born in created.items():
            owner = owners.get(key, _NO_SERIES)
            kind, name = owner.label("owner_kind") or "<none>", owner.label("owner_name")
            has_gone = last_refused.get(key, at) < at - STEP
            if kind in ("DaemonSet", "Node") or not (key in scheduled or has_gone):
                continue
            guessed = {"<none>": f"Pod/{key[1]}", "ReplicaSet": f"Deployment/{parent_name(name)}"}
            workload = above.get((key[0], kind, name)) or guessed.get(kind, f"{kind}/{name}")
            workload = family_name(workload)
            one = Start(key[0][:253], workload[:320], key[1], int(born))
            until = scheduled[key].value[1] if key in scheduled else last_refused[key]
            one.seconds = max(int(until) - one.created, 0)
            one.room = Room.UNKNOWN if key in scheduled else Room.NONE
            # A scrape may miss a short refusal.
            one.waited = key in last_refused or one.seconds >= SLOW_SECONDS
            if key in pausing and key in ranked and is_pause(pausing[key].label("image")):
                self.pause_pods.add((one.namespace, one.workload))
            node = homes.get(key, _NO_SERIES).label("node") if key in scheduled else ""
            yield _Pod(one, node, ready.get(key, _NO_SERIES).value[1])

    def _owners_above(self, seconds: float, at: float) -> dict[_Key, str]:
        """Find the owners of ReplicaSets and Jobs, by namespace, kind and name."""
        found: dict[_Key, str] = {}
        for kind, label in (("ReplicaSet", "replicaset"), ("Job", "job_name")):
            by = "namespace", label, "owner_kind", "owner_name"
            for each in self._prometheus.at(self._latest(f"kube_{kind.lower()}_owner", by, seconds), at):
                namespace, name, owner_kind, owner = map(each.label, by)
                if owner and owner_kind not in ("", "<none>"):
                    found[namespace, kind, name] = f"{owner_kind}/{owner}"
        return found


def _key(series: Series) -> _Key:
    return tuple(map(series.label, _POD))


def _either(labels: Iterable[str]) -> str:
    """List these labels under both of the names that `Series.label` reads."""
    return ", ".join(f"{each}, exported_{each}" for each in labels)


def _arrivals(waited_for: dict[str, list[Start]], joined: dict[str, float]) -> Iterator[Arrival]:
    for node, starts in waited_for.items():
        landed = min(each.created + each.seconds for each in starts)
        seconds = landed - min(each.created for each in starts)
        if seconds < LONGEST_WAIT.total_seconds():
            yield Arrival(f"{node[-100:]}@{joined[node]:.0f}", node, moment(landed), seconds, Basis.PODS)
