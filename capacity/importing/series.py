"""kube-state-metrics' series, as Headroom's own records."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from math import isfinite
from operator import itemgetter

from capacity.domain import names
from capacity.domain.history.arrivals import LONGEST_WAIT, Arrival, Basis
from capacity.domain.history.bursts import Period
from capacity.domain.objects.workloads import parent_name
from capacity.domain.waits.starts import Ready, Room, Start
from capacity.errors import HeadroomError
from capacity.history.waits import moment
from capacity.importing.prometheus import STEP, Prometheus

# By kind, the first of these that exists.
_REPLICAS = {
    "Deployment": ("kube_deployment_spec_replicas", "kube_deployment_status_replicas"),
    "StatefulSet": ("kube_statefulset_replicas", "kube_statefulset_status_replicas"),
}
_OF_WAITS = ("kube_pod_created", "kube_pod_status_scheduled_time")
_OF_ARRIVALS = ("kube_node_created", "kube_pod_info")
_LONGEST_SILENCE = 5 * STEP
_POD = "namespace, pod, uid"

Change = tuple[str, str, float, int | None]  # A namespace, a workload, a moment and the replicas.


class KubeStateMetrics:
    def __init__(self, prometheus: Prometheus, matchers: str, window: Period) -> None:
        self._prometheus, self._matchers, self._now = prometheus, matchers, window[1]
        wanted = [*(name for each in _REPLICAS.values() for name in each), *_OF_WAITS, *_OF_ARRIVALS]
        selector = '{__name__=~"' + "|".join(wanted) + f'", {matchers}}}'
        found = set(prometheus.label_values("__name__", selector, *window))
        self._replicas = {
            kind: name for kind, names in _REPLICAS.items() for name in names[::-1] if name in found
        }
        if not self._replicas:
            where = " that --match selects" * bool(matchers)
            raise HeadroomError(
                f"{prometheus.name} has no {_REPLICAS['Deployment'][0]}{where} in that time: "
                "does it scrape kube-state-metrics?"
            )
        if len(clusters := prometheus.label_values("cluster", selector, *window)) > 1:
            raise HeadroomError(
                f"""{prometheus.name} has several clusters: add, say, --match 'cluster="{clusters[0]}"'"""
            )
        self.lacks_for_waits = [each for each in _OF_WAITS if each not in found]
        self.lacks_for_arrivals = [each for each in (*_OF_WAITS, *_OF_ARRIVALS) if each not in found]

    def scraped(self, start: float, end: float) -> list[Period]:
        """The parts of this time that it has data for."""
        query = " or ".join(f"count({name}{{{self._matchers}}})" for name in self._replicas.values())
        periods: list[Period] = []
        for at in sorted(at for each in self._prometheus.over(query, start, end) for at, _ in each.values):
            first = periods.pop()[0] if periods and at - periods[-1][1] <= _LONGEST_SILENCE else at
            periods.append((first, at))
        return [(first, end if end - last < STEP else last) for first, last in periods if first < last]

    def replicas(self, start: float, end: float, with_all: bool) -> Iterator[Change]:
        """Only the changes cross the network. `with_all`, each workload's size at the start comes too."""
        for kind, name in self._replicas.items():
            label, now = kind.lower(), f"{name}{{{self._matchers}}}"
            before = f"{now} offset {STEP}s"
            # As one query with aggregations, these take Prometheus four times as long.
            changed, come, gone = (
                f"{now} != {before}",
                f"{now} unless {before}",
                f"({before} unless on (namespace, {label}) {now}) * 0 - 1",
            )
            asked = [(now, start, start)] if with_all else []
            asked += [(each, start + STEP, end) for each in (changed, come, gone) if start + STEP <= end]
            sizes: defaultdict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
            for each in (each for question in asked for each in self._prometheus.over(*question)):
                sizes[each.metric.get("namespace", ""), f"{kind}/{each.metric.get(label, '')}"] += each.values
            for key, values in sizes.items():
                # Each replica of kube-state-metrics reports the same change, and a restarted one every size.
                for count, alike in groupby(dict(sorted(values)).items(), itemgetter(1)):
                    yield *key, next(alike)[0], int(count) if 0 <= count < 2**31 else None

    def starts(self, start: float, end: float) -> tuple[list[Start | Ready], list[Arrival]]:
        """Of the pods that were created in this time, and got a node within an hour of its end."""
        at = min(end + LONGEST_WAIT.total_seconds(), self._now)

        def latest(name: str, by: str) -> str:
            return f"max by ({by}) (max_over_time({name}{{{self._matchers}}}[{int(at - start) + STEP}s]))"

        own = f"({latest('kube_pod_created', _POD)} >= {start:.0f} < {end:.0f})"

        def of_pods(name: str, *labels: str) -> dict[tuple[str, ...], tuple[float, list[str]]]:
            query = f"{latest(name, ', '.join((_POD, *labels)))} and on ({_POD}) {own}"
            return {
                (*(each.metric.get(key, "") for key in _POD.split(", ")),): (
                    each.value[1],
                    [each.metric.get(key, "") for key in labels],
                )
                for each in self._prometheus.at(query, at)
                if isfinite(each.value[1]) and all(map(each.metric.get, labels))
            }

        if not (created := of_pods("kube_pod_created")):
            return [], []
        scheduled, ready, unschedulable = (
            of_pods(f"kube_pod_status_{each}") for each in ("scheduled_time", "ready_time", "unschedulable")
        )
        owners, homes = (
            of_pods("kube_pod_owner", "owner_kind", "owner_name"),
            of_pods("kube_pod_info", "node"),
        )
        joined = {
            each.metric.get("node"): each.value[1]
            for each in self._prometheus.at(latest("kube_node_created", "node"), at)
        }
        above = {
            (
                each.metric.get("namespace"),
                kind,
                each.metric.get(label),
            ): f"{each.metric['owner_kind']}/{each.metric['owner_name']}"
            for kind, label in (("ReplicaSet", "replicaset"), ("Job", "job_name"))
            for each in self._prometheus.at(
                latest(f"kube_{kind.lower()}_owner", f"namespace, {label}, owner_kind, owner_name"), at
            )
            if each.metric.get("owner_kind", "<none>") != "<none>" and each.metric.get("owner_name")
        }
        found: list[Start | Ready] = []
        waited_for: defaultdict[str, list[Start]] = defaultdict(list)
        for key in created.keys() & scheduled.keys():
            (kind, name), (node,) = owners.get(key, (0, ["<none>", ""]))[1], homes.get(key, (0, [""]))[1]
            if kind in ("DaemonSet", "Node") or key[0] == names.PLACEHOLDER_NAMESPACE:
                continue
            guessed = {"<none>": f"Pod/{key[1]}", "ReplicaSet": f"Deployment/{parent_name(name)}"}.get(
                kind, f"{kind}/{name}"
            )
            one = Start(
                key[0][:253], above.get((key[0], kind, name), guessed)[:320], key[1], int(created[key][0])
            )
            one.seconds, is_new = (
                max(int(scheduled[key][0]) - one.created, 0),
                joined.get(node, 0) > one.created,
            )
            one.room = Room.NEW_NODE if is_new else Room.UNKNOWN
            one.waited = one.is_crowded = is_new or bool(unschedulable.get(key, (0,))[0])
            found += [
                one,
                *(
                    [Ready(one, int(seconds))]
                    if 0 <= (seconds := ready.get(key, (-1,))[0] - scheduled[key][0]) < 3600
                    else []
                ),
            ]
            waited_for[node] += [one] * is_new
        return found, [*_arrivals(waited_for, joined)]


def _arrivals(waited_for: dict[str, list[Start]], joined: dict[str | None, float]) -> Iterator[Arrival]:
    for node, starts in waited_for.items():
        if starts:
            landed = min(each.created + each.seconds for each in starts)
            seconds = landed - min(each.created for each in starts)
            if seconds < LONGEST_WAIT.total_seconds():
                yield Arrival(f"{node[-100:]}@{joined[node]:.0f}", node, moment(landed), seconds, Basis.PODS)
