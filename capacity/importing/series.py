"""Which of kube-state-metrics' series a server has, and the workloads' sizes that they tell."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from capacity.domain.history.bursts import Period
from capacity.errors import HeadroomError
from capacity.importing.pods import PodSeries
from capacity.importing.prometheus import STEP, Prometheus

# By kind, the first of these that exists.
_REPLICAS = {
    "Deployment": ("kube_deployment_spec_replicas", "kube_deployment_status_replicas"),
    "StatefulSet": ("kube_statefulset_replicas", "kube_statefulset_status_replicas"),
}
_OF_WAITS = ("kube_pod_created", "kube_pod_status_scheduled_time")
_OF_ARRIVALS = ("kube_node_created", "kube_pod_info")
_LONGEST_SILENCE = 5 * STEP

Change = tuple[str, str, float, int | None]  # A namespace, a workload, a moment and the replicas.


class KubeStateMetrics:
    def __init__(self, prometheus: Prometheus, matchers: str, window: Period) -> None:
        self._prometheus, self._matchers = prometheus, matchers
        self.pods = PodSeries(prometheus, matchers, window[1])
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
            changed = f"{now} != {before}"
            come = f"{now} unless {before}"
            gone = f"({before} unless on (namespace, {label}) {now}) * 0 - 1"
            asked = [(now, start, start)] if with_all else []
            asked += [(each, start + STEP, end) for each in (changed, come, gone) if start + STEP <= end]
            sizes: defaultdict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
            for each in (each for question in asked for each in self._prometheus.over(*question)):
                sizes[each.metric.get("namespace", ""), f"{kind}/{each.metric.get(label, '')}"] += each.values
            for key, values in sizes.items():
                # Each replica of kube-state-metrics reports the same change, and a restarted one every size.
                for count, alike in groupby(dict(sorted(values)).items(), itemgetter(1)):
                    yield *key, next(alike)[0], int(count) if 0 <= count < 2**31 else None
