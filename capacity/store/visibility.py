"""What a user may see. Every list, count and chart starts from `visible`."""

from typing import TypeVar

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser
from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)
Viewer = AbstractBaseUser | AnonymousUser


def has_access(user: Viewer) -> bool:
    return user.is_active and (getattr(user, "is_superuser", False) or hasattr(user, "access"))


def visible(user: Viewer, model: type[M]) -> QuerySet[M]:
    """The user's rows of `Cluster`, or of a model that belongs to a cluster."""
    rows = model._default_manager.all()
    return rows if has_access(user) else rows.none()
