"""Local users and API tokens."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from knox.models import AuthToken

from capacity.models import Access, Role, TokenLabel

TOKEN_LIFETIME = timedelta(days=90)


def create_first_admin() -> tuple[str, str] | None:
    """The name and password of a new admin, unless an earlier start made one."""
    if User.objects.filter(is_superuser=True).exists():
        return None
    return reset_admin("admin")


@transaction.atomic
def reset_admin(username: str) -> tuple[str, str]:
    password = secrets.token_hex(10)
    user, _ = User.objects.update_or_create(
        username=username, defaults={"is_staff": True, "is_superuser": True}
    )
    user.set_password(password)
    user.save()
    Access.objects.update_or_create(user=user, defaults={"role": Role.ADMIN})
    return username, password


@transaction.atomic
def issue_token(user: User, name: str, lifetime: timedelta = TOKEN_LIFETIME) -> str:
    """A token that acts as the user. It cannot be shown again."""
    stored, token = AuthToken.objects.create(user, expiry=lifetime)
    TokenLabel.objects.create(token=stored, name=name)
    return str(token)


@transaction.atomic
def issue_service_token(name: str, role: Role, lifetime: timedelta = TOKEN_LIFETIME) -> str:
    """A token with an account of its own, so that a later token of the same name cannot change its role."""
    user = User.objects.create_user(f"token:{name}:{secrets.token_hex(3)}")
    Access.objects.create(user=user, role=role)
    return issue_token(user, name, lifetime)
