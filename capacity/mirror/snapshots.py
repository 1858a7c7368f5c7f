"""An owned cluster's snapshot, caught up with the rows that changed."""

import gc
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime

from django.db import connection, transaction
from django.db.models import Q

from capacity.config import config
from capacity.domain.buffers.assessment import BufferAssessment
from capacity.domain.cluster.machines import Supply
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.steering import Learnt, TargetState
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.kinds import KindState
from capacity.domain.objects.meta import KubeObject, Malformed
from capacity.domain.objects.pods import Pod
from capacity.domain.scale_down.pins import Pin
from capacity.engine.ownership import Run
from capacity.mirror.sharing import shared
from capacity.models import Buffer, Cluster, MirroredObject
from capacity.store.connections import release_connection


@dataclass
class _Cached:
    lock: threading.Lock = field(default_factory=threading.Lock)
    snapshot: Snapshot = field(default_factory=Snapshot)
    revision: int = 0


@dataclass
class Assessed:
    """The last reconciliation's conclusions, for the jobs that build on them."""

    latest: BufferAssessment | None = None
    nodes: NodeTable | None = None
    nodes_seen_at: datetime | None = None  # When it first saw a change to them that the inventory has not.


@dataclass
class Supplied:
    """What is known of the autoscaler beyond the mirror: from the file, from history and from Events."""

    latest: Supply = field(default_factory=lambda: Supply(config().catalogue, currency=config().currency))
    refused: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Pinned:
    """What was last found to keep each node from being removed."""

    latest: Mapping[str, list[Pin]] = field(default_factory=dict)


class LearntSizes:
    """What buffers' targets last asked for. After a restart, it is what their rows have."""

    LASTS_SECONDS = 300

    def __init__(self, cluster: Cluster) -> None:
        rows = Buffer.objects.filter(cluster=cluster, target__isnull=False).values_list("uid", "target")
        sizes = {uid: Learnt(TargetState(each["state"]), each["replicas"]) for uid, each in rows}
        self.latest: Mapping[str, Learnt] = sizes
        self.at = time.monotonic()

    def current(self) -> Mapping[str, Learnt]:
        is_stale = time.monotonic() - self.at > self.LASTS_SECONDS
        return dict.fromkeys(self.latest, Learnt(TargetState.STALE)) if is_stale else self.latest


@contextmanager
def current_snapshot(run: Run, is_urgent: bool = False) -> Iterator[Snapshot]:
    """Hold the snapshot, caught up, and refresh the run's cluster. Other jobs wait, so keep I/O out.

    Objects are replaced and never changed, so those taken from the snapshot stay valid afterwards.
    """
    cached, cluster = run.kept(_Cached), run.cluster
    release_connection()
    with run.lease.turns.taken(is_urgent), cached.lock:
        # A first load takes seconds, in which the cluster moves on.
        for _ in range(1 if cached.revision else 2):
            cluster.refresh_from_db()
            # A revision ahead of the database's means that a backup was restored.
            if not cluster.pruned_revision <= cached.revision <= cluster.revision:
                if cached.revision:  # Or it would only unshare the pages that a forked worker got.
                    gc.unfreeze()
                cached.snapshot, cached.revision = Snapshot(), 0
            if cached.revision < cluster.revision:
                # Django closes an iterator's cursor without translating the driver's errors into its own.
                with connection.wrap_database_errors:
                    if cached.revision:
                        _read_into(cached.snapshot, cluster, Q(revision__gt=cached.revision))
                    else:
                        _load(cached.snapshot, cluster)
                if not cached.revision:
                    # Each full collection would walk the snapshot, and so Python would make them too rarely.
                    gc.collect()
                    gc.freeze()
                cached.revision = cluster.revision
        release_connection()
        supplied = run.kept(Supplied)
        cached.snapshot.supply, cached.snapshot.refused_buffers = supplied.latest, supplied.refused
        # Custom workloads are read on demand, so that one which is absent may still exist.
        cached.snapshot.kind_states = cluster.kind_states | {kinds.CUSTOM_WORKLOAD.name: KindState.PENDING}
        yield cached.snapshot


def namespace_snapshot(cluster: Cluster, namespace: str) -> Snapshot:
    """Read what it takes to size one namespace's buffers. It has no nodes, so it cannot place them."""
    snapshot, cluster_wide = Snapshot(), Q(namespace="") & ~Q(kind__in=(kinds.NODE.name, kinds.VOLUME.name))
    _read_into(snapshot, cluster, Q(namespace=namespace) | cluster_wide)
    snapshot.kind_states = cluster.kind_states
    return snapshot


def _load(snapshot: Snapshot, cluster: Cluster) -> None:
    """Read the whole mirror. By name, a Deployment comes beside its ReplicaSets, and shares their parts."""
    workloads = Q(kind__in=[each.name for each in kinds.WORKLOADS])
    _read_into(snapshot, cluster, workloads, "namespace", "name")
    _read_into(snapshot, cluster, ~workloads)


def _read_into(snapshot: Snapshot, cluster: Cluster, chosen: Q, *order: str) -> None:
    rows = MirroredObject.objects.filter(chosen, cluster=cluster).order_by(*order, "revision")
    # Behind PgBouncer a cursor lasts only for its transaction. In SQLite one would take the write lock.
    with transaction.atomic() if connection.vendor == "postgresql" else nullcontext():
        for kind_name, uid, body, malformed in rows.values_list(
            "kind", "uid", "body", "malformed"
        ).iterator():
            if (kind := kinds.BY_NAME.get(kind_name)) is None:
                continue  # A newer release wrote it, during an upgrade.
            if body:
                obj = codec.decode(body, Malformed if malformed else kind.struct)
                snapshot.put(kind, obj if _has_siblings(obj, snapshot) else shared(obj))
            else:
                snapshot.remove(kind, uid)


def _has_siblings(obj: KubeObject, snapshot: Snapshot) -> bool:
    """Say whether it is a pod whose owner has others, with which it will share a group."""
    owners = obj.metadata.owner_references
    return isinstance(obj, Pod) and bool(owners and snapshot.pods.groups_under(owners[0].uid))
