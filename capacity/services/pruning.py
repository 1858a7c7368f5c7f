"""Removes what is of no more use, so that the database stops growing."""

from capacity.models import Cluster
from capacity.store import mirror
from capacity.store.leases import HeldLease
from capacity.store.redis import redis_client, redis_key


def prune(cluster: Cluster, lease: HeldLease) -> None:
    # Readers have had the time since the last run to see the deletions from before it.
    earlier = redis_client().set(redis_key(cluster.name, "revision-at-pruning"), cluster.revision, get=True)
    if earlier:
        with lease.fenced():
            mirror.forget_deletions(cluster, min(int(earlier), cluster.revision))
