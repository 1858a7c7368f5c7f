"""Removes what is of no more use, so that the database stops growing."""

from datetime import datetime, timedelta

from django.utils import timezone

from capacity.config import config
from capacity.domain.objects import kinds
from capacity.engine.leases import HeldLease
from capacity.engine.ownership import Run
from capacity.history import retention
from capacity.history.boost_counts import count_new_boosts
from capacity.mirror.rows import forget_deletions
from capacity.models import Cluster, MirroredObject, PruningProgress, ScalerMemory
from capacity.redis import redis_client, redis_key


def prune(run: Run) -> None:
    cluster, lease = run.cluster, run.lease
    # Readers have had the time since the last run to see the deletions from before it.
    earlier = redis_client().set(redis_key(cluster.name, "revision-at-pruning"), cluster.revision, get=True)
    if earlier:
        with lease.fenced():
            forget_deletions(cluster, min(int(earlier), cluster.revision))
    if cluster.is_listed_and_current:
        hpas = MirroredObject.objects.filter(cluster=cluster, kind=kinds.HPA.name).values("uid")
        ScalerMemory.objects.filter(cluster=cluster).exclude(uid__in=hpas).delete()
    prune_history(cluster, lease, timezone.now())


def prune_history(cluster: Cluster, lease: HeldLease, now: datetime) -> None:
    settings = config()
    progress, _ = PruningProgress.objects.get_or_create(cluster=cluster)
    retention.expire_history(progress, lease, now - timedelta(days=settings.history_days), now)
    # Only the next run deletes what this one counts, so a scrape under way misses nothing.
    count_new_boosts(progress)
    with lease.fenced():
        progress.save(update_fields=["last_counted_boost", "boosts"])
    retention.downsample(progress, lease, now - timedelta(days=settings.full_detail_days))
    retention.expire_audit_trail(cluster.pk, lease, now - timedelta(days=settings.change_log_days))
    retention.expire_credentials(lease, now)
