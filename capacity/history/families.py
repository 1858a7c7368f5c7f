"""Records how many pods the families without replicas have, and what every family's pods are like."""

import time
from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

from django.db.models import Max, QuerySet

from capacity.domain.cluster.families import Family, Key, counted_pods, may_lack_replicas
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects import codec
from capacity.domain.objects.meta import KubeObject
from capacity.domain.objects.pods import Pod
from capacity.domain.self_sizing.members import families_of
from capacity.domain.slots import DAY, HOUR
from capacity.models import Cluster, PodFamily, ReplicaSample

_ROWS_AT_ONCE = 100  # As documents, the pods of all families would take tens of megabytes.


class Census(NamedTuple):
    counts: Mapping[Key, int] | None  # None where no such pod has changed.
    families: list[Family]
    is_whole: bool


class FamilyRecorder:
    """`take` reads the snapshot, `record` writes, and `settle` follows once that is committed."""

    def __init__(self) -> None:
        self._counts: Mapping[Key, int] | None = None
        self._described: dict[Key, tuple[float, bool]] = {}  # When, and whether it had a node by then.
        self._whole_at = -float(DAY)

    def take(self, changed: Collection[KubeObject] | None, snapshot: Snapshot) -> Census:
        if changed is None or time.monotonic() - self._whole_at > DAY:
            return Census(counted_pods(snapshot), families_of(snapshot.pods.groups(), snapshot), True)
        pods = [each for each in changed if isinstance(each, Pod)]
        counts = counted_pods(snapshot) if any(map(may_lack_replicas, pods)) else None
        groups = filter(None, {snapshot.pods.group_of(each.uid) for each in pods})
        return Census(counts, [*filter(self._is_due, families_of(groups, snapshot))], False)

    def record(self, cluster: Cluster, census: Census, now: datetime) -> None:
        if census.counts is not None:
            before = _last_counts(cluster) if self._counts is None else self._counts
            after = dict.fromkeys(before, 0) | {**census.counts}
            ReplicaSample.objects.bulk_create(
                ReplicaSample(cluster=cluster, namespace=key[0], workload=key[1], at=now, replicas=count)
                for key, count in after.items()
                if count != before.get(key)
            )
        for start in range(0, len(census.families), _ROWS_AT_ONCE):
            PodFamily.objects.bulk_create(
                [
                    PodFamily(
                        cluster=cluster, at=now, **each._asdict() | {"pod": codec.to_document(each.pod)}
                    )
                    for each in census.families[start : start + _ROWS_AT_ONCE]
                ],
                update_conflicts=True,
                unique_fields=["cluster", "namespace", "workload"],
                update_fields=["at", "waits_as", "pod", "pools", "is_counted"],
            )

    def settle(self, census: Census) -> None:
        now = time.monotonic()
        self._counts = self._counts if census.counts is None else census.counts
        if census.is_whole:
            self._whole_at, self._described = now, {}
        self._described |= {each[:2]: (now, bool(each.pools)) for each in census.families}

    def _is_due(self, family: Family) -> bool:
        at, had_a_node = self._described.get(family[:2], (None, False))
        if at is None or not had_a_node:
            return at is None or bool(family.pools)
        return bool(family.pools) and time.monotonic() - at > HOUR


def read_families(rows: QuerySet[PodFamily]) -> list[Family]:
    return [codec.convert(each, Family) for each in map(list, rows.values_list(*Family._fields))]


def _last_counts(cluster: Cluster) -> Counter[Key]:
    """Read the counts that history takes to hold, as pods may have gone while Headroom was down."""
    counted = PodFamily.objects.filter(cluster=cluster, is_counted=True)
    samples = ReplicaSample.objects.filter(
        cluster=cluster,
        is_imported=False,
        namespace__in=counted.values("namespace"),
        workload__in=counted.values("workload"),
    )
    last = samples.values("namespace", "workload").annotate(last=Max("pk")).values("last")
    rows = ReplicaSample.objects.filter(pk__in=last, replicas__gt=0)
    keys = {*counted.values_list("namespace", "workload")}
    counts = rows.values_list("namespace", "workload", "replicas")
    return Counter({(*key,): count for *key, count in counts if (*key,) in keys})  # type: ignore[misc]
