"""Why a page may be showing less than the truth, and what to do about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from capacity.domain.objects.kinds import Kind, KindState
from capacity.domain.objects.meta import KubeObject
from capacity.models import Cluster
from capacity.redis import database_error

Kinds = Sequence[Kind[KubeObject]]

KIND_PROBLEMS = {
    KindState.FORBIDDEN: (
        "Headroom may not read {kinds} in {cluster}",
        "Grant its account get, list and watch on {resources}.",
    ),
    KindState.NOT_INSTALLED: (
        "Not installed in {cluster}: {kinds}",
        "Apply the CRD for {resources}. Headroom picks it up without a restart.",
    ),
    KindState.FAILING: (
        "Reading {kinds} in {cluster} fails",
        "The Clusters page has the API server's answer. Headroom keeps trying.",
    ),
    KindState.PENDING: ("Still reading {kinds} in {cluster}", "This page fills in by itself."),
}


@dataclass(frozen=True)
class Notice:
    status: str
    title: str
    advice: str
    since: datetime | None = None


def notices(clusters: Sequence[Cluster], kinds: Kinds) -> list[Notice]:
    if not clusters:
        advice = "Start Headroom with --kubeconfig and --context, or try it with: headroom demo"
        return [Notice("pending", "No cluster is connected yet", advice)]
    return [notice for cluster in clusters for notice in _of_cluster(cluster, kinds)]


def _of_cluster(cluster: Cluster, kinds: Kinds) -> Iterator[Notice]:
    if reason := cluster.stale_reason:
        if database_error():
            advice, since = "Check the database and its disk.", cluster.synced_at
        elif cluster.mirror_is_current:
            advice, since = "Check that Headroom's worker, beat and Redis run.", cluster.reconciled_at
        else:
            advice, since = "Check that the watcher runs and can reach the API server.", cluster.synced_at
        yield Notice("stale", f"Data from {cluster.name} is not current: {reason}", advice, since)
    states = cluster.kind_states
    for state, (title, advice) in KIND_PROBLEMS.items():
        affected = [kind for kind in kinds if states[kind.name] == state]
        if state == KindState.NOT_INSTALLED and len(kinds) > 1:
            # Most clusters lack the optional CRDs. Only a page that is about one has anything to say.
            affected = [kind for kind in affected if not kind.optional]
        if affected and not (reason and state in (KindState.PENDING, KindState.FAILING)):
            resources = ", ".join(f"{kind.plural}.{kind.group}".rstrip(".") for kind in affected)
            names = ", ".join(kind.name for kind in affected)
            yield Notice(
                state, title.format(kinds=names, cluster=cluster.name), advice.format(resources=resources)
            )
