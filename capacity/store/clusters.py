import re
from collections.abc import Iterable
from hashlib import sha256

from django.db.models import QuerySet

from capacity.config import config
from capacity.models import Cluster

_NOT_IN_SLUG = re.compile(r"[^A-Za-z0-9_-]+")


def slug_of(name: str) -> str:
    """A name that is a slug is its own. The hash keeps `a:b` apart from `a/b`."""
    if not _NOT_IN_SLUG.search(name):
        return name
    return f"{_NOT_IN_SLUG.sub('-', name).strip('-')[:200]}-{sha256(name.encode()).hexdigest()[:8]}".lstrip(
        "-"
    )


def register_clusters(names: Iterable[str]) -> list[Cluster]:
    """A cluster that is left out keeps its rows and its history, and shows as stale."""
    powers = sorted(config().allow)
    return [
        Cluster.objects.update_or_create(name=name, defaults={"slug": slug_of(name), "powers": powers})[0]
        for name in names
    ]


def managed_clusters() -> QuerySet[Cluster]:
    return Cluster.objects.filter(name__in=config().context)
