"""Hands the webhook its view of a cluster."""

import logging
from datetime import datetime, timedelta

from django.db.models import Q
from redis import RedisError

from capacity.boosts.views import Part, pack_view, publish_view
from capacity.config import config
from capacity.domain.boost.publishing import rules_of, usage_of
from capacity.domain.boost.surroundings import Survey
from capacity.domain.buffers.assessment import BufferAssessment
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects import codec
from capacity.models import Boost, Cluster
from capacity.models.mirror import STALE_AFTER

logger = logging.getLogger(__name__)

_HALT_AFTER_LAST_POD = timedelta(days=1)


def halted_workloads(cluster: Cluster, now: datetime) -> set[str]:
    recent = Q(settled_at=None) | Q(settled_at__gt=now - _HALT_AFTER_LAST_POD)
    rows = Boost.objects.filter(recent, cluster=cluster, was_infeasible=True).exclude(workload="")
    return {"/".join(each) for each in rows.values_list("namespace", "workload")}


def build_view(
    cluster: Cluster, snapshot: Snapshot, buffers: BufferAssessment, halted: set[str], now: datetime
) -> dict[str, Part]:
    rules = rules_of(snapshot, config().boosting, codec.convert(cluster.survey, Survey), halted)
    return pack_view(snapshot.node_table, rules, usage_of(snapshot, rules, buffers.verdicts, now))


def publish(cluster: Cluster, view: dict[str, Part]) -> None:
    try:
        if cluster.synced_at:
            publish_view(cluster.name, view, cluster.synced_at + STALE_AFTER)
    except RedisError as error:
        logger.warning("Cannot publish the room of %s: %s", cluster, error)
