"""What a user may see and do. Every list, count and chart starts from `visible`."""

from typing import TypeVar

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser
from django.db.models import Model, QuerySet
from django.http import Http404

from capacity.domain.self_sizing.targets import POOL
from capacity.models import Access, Cluster, Observation, Role, Totals

M = TypeVar("M", bound=Model)
Viewer = AbstractBaseUser | AnonymousUser

NO_ROLE = "This account has no role. Ask an admin to give it one."
NOT_AN_EDITOR = "Writing buffers takes the editor or the admin role."
NO_POOLS = "A pool has pods of every namespace, and this account is limited to some."

_CLUSTER_WIDE = ("", Totals.WHOLE_CLUSTER)
_SHOWN_TO_EVERY_NAMESPACE = (Cluster, Observation)


def access_of(user: Viewer) -> Access | None:
    """Return what the account is given, which counts only while it is active."""
    if hasattr(user, "access"):
        return user.access
    return Access(role=Role.ADMIN) if getattr(user, "is_superuser", False) else None


def _access(user: Viewer) -> Access | None:
    return access_of(user) if user.is_active else None


def has_access(user: Viewer) -> bool:
    return _access(user) is not None


def is_editor(user: Viewer) -> bool:
    access = _access(user)
    return access is not None and access.role in (Role.EDITOR, Role.ADMIN)


def is_admin(user: Viewer) -> bool:
    """Say whether they manage users and tokens. One with limits does not, or they could lift them."""
    access = _access(user)
    return access is not None and access.role == Role.ADMIN and not (access.clusters or access.namespaces)


def is_limited_to_namespaces(user: Viewer) -> bool:
    """Say whether they see only some namespaces, and so no node and no count of a whole cluster."""
    access = _access(user)
    return access is not None and bool(access.namespaces)


def may_see(user: Viewer, cluster: Cluster | str, namespace: str) -> bool:
    """Say whether they may see a namespace or, for "", the whole cluster. `cluster` may be a name."""
    access = _access(user)
    if access is None or (access.clusters and str(cluster) not in access.clusters):
        return False
    return not access.namespaces or (namespace in access.namespaces and namespace not in _CLUSTER_WIDE)


def may_edit(user: Viewer, cluster: Cluster | str, namespace: str) -> bool:
    return is_editor(user) and may_see(user, cluster, namespace)


def may_serve(user: Viewer, serves: str) -> bool:
    """Whether they may size a buffer by these pods. A pool's tell of every namespace."""
    return serves != POOL or not is_limited_to_namespaces(user)


def visible_cluster(user: Viewer, slug: str) -> Cluster:
    """Find the cluster that an address names. One outside the user's limits does not exist for them."""
    if found := visible(user, Cluster).filter(slug=slug).first():
        return found
    raise Http404(f"There is no cluster {slug}.")


def visible(user: Viewer, model: type[M]) -> QuerySet[M]:
    """Query the user's rows of `Cluster`, or of a model that belongs to a cluster."""
    rows, access = model._default_manager.all(), _access(user)
    if access is None:
        return rows.none()
    if access.clusters:
        name = "name" if issubclass(model, Cluster) else "cluster__name"
        rows = rows.filter(**{f"{name}__in": access.clusters})
    if not access.namespaces or issubclass(model, _SHOWN_TO_EVERY_NAMESPACE):
        return rows
    if not any(field.name == "namespace" for field in model._meta.fields):
        return rows.none()
    return rows.filter(namespace__in=[each for each in access.namespaces if each not in _CLUSTER_WIDE])
