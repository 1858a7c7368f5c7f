"""The arrivals of new nodes."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import QuerySet

from capacity.access.visibility import Viewer, visible
from capacity.domain.history.arrivals import LONGEST_WAIT, Arrival
from capacity.models import Cluster, NodeArrival

_LATEST = 50  # Enough for a steady median, and few enough to follow a change of machines.


def recent_arrivals(cluster: Cluster, now: datetime) -> dict[str, Arrival]:
    rows = NodeArrival.objects.filter(cluster=cluster, at__gte=now - LONGEST_WAIT)
    return {each.uid: each for each in _arrivals(rows)}


def latest_arrivals(user: Viewer, cluster: Cluster) -> list[Arrival]:
    return _arrivals(visible(user, NodeArrival).filter(cluster=cluster).order_by("-at")[:_LATEST])


def record_arrivals(cluster: Cluster, arrivals: Iterable[Arrival]) -> None:
    NodeArrival.objects.bulk_create(
        [NodeArrival(cluster=cluster, **each._asdict()) for each in arrivals],
        update_conflicts=True,
        unique_fields=["cluster", "uid"],
        update_fields=["seconds", "basis"],
    )


def _arrivals(rows: QuerySet[NodeArrival]) -> list[Arrival]:
    return [Arrival(*row) for row in rows.values_list(*Arrival._fields)]
