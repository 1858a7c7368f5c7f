"""API tokens. That of a person from single sign-on works only while their provider vouches for them."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone
from knox import auth
from rest_framework.exceptions import AuthenticationFailed

from capacity.models import Identity

_ASK_EVERY = timedelta(minutes=10)


class TokenAuthentication(auth.TokenAuthentication):
    def validate_user(self, token: Any) -> Any:
        user, token = super().validate_user(token)
        if (identity := Identity.objects.filter(user=user).first()) and not _is_vouched_for(identity):
            raise AuthenticationFailed(
                "Single sign-on has not confirmed this token's owner lately. It works again once they sign "
                "in. For automation, make a token with `headroom token`."
            )
        return user, token


def _is_vouched_for(identity: Identity) -> bool:
    now, stored = timezone.now(), Identity.objects.filter(pk=identity.pk)
    is_due = identity.refresh_token and now - (identity.asked_at or now) > _ASK_EVERY
    # Only one request asks, as a provider may take a refresh token that is used twice for a stolen one.
    if is_due and stored.filter(asked_at=identity.asked_at).update(asked_at=now):
        from capacity.site.oidc import Backend

        Backend().ask_again(identity)
        identity.refresh_from_db()
    lasts = timedelta(seconds=settings.SESSION_COOKIE_AGE)
    return identity.confirmed_at is not None and now - identity.confirmed_at < lasts
