from collections.abc import Iterable

from django.db.models import QuerySet

from capacity.config import config
from capacity.domain.names import slug_of
from capacity.models import Cluster


def register_clusters(names: Iterable[str]) -> list[Cluster]:
    """A cluster that is left out keeps its rows and its history, and shows as stale."""
    powers = sorted(config().allow)
    return [
        Cluster.objects.update_or_create(name=name, defaults={"slug": slug_of(name), "powers": powers})[0]
        for name in names
    ]


def managed_clusters() -> QuerySet[Cluster]:
    return Cluster.objects.filter(name__in=config().context)
