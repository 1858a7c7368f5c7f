from collections.abc import Sequence

from django.db.models import QuerySet

from capacity.config import config
from capacity.domain.buffers.writers import Rivals
from capacity.domain.names import slug_of
from capacity.models import Buffer, Cluster


def register_clusters(names: Sequence[str]) -> list[Cluster]:
    """A cluster that is left out keeps its results and its history, and shows as stale."""
    powers = sorted(config().allow)
    return [
        Cluster.objects.update_or_create(name=name, defaults={"slug": slug_of(name), "powers": powers})[0]
        for name in names
    ]


def managed_clusters() -> QuerySet[Cluster]:
    return Cluster.objects.filter(name__in=config().context)


def known_rivals(cluster: Cluster) -> Rivals:
    controllers = (
        Buffer.objects.filter(cluster=cluster).exclude(controller="").values_list("uid", "controller")
    )
    return Rivals(config().take_over_from, cluster.injector, dict(controllers))
