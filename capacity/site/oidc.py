"""Single sign-on: mozilla-django-oidc, with discovery, and with accounts found by subject alone."""

import logging
from typing import Any

import jwt
import requests
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.core.cache import cache
from django.core.exceptions import SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from mozilla_django_oidc import auth, views

from capacity.access.accounts import sync_provider_user
from capacity.domain.installation.grants import grant_for

log = logging.getLogger(__name__)

_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")
_FAILURES = (requests.RequestException, jwt.PyJWTError, SuspiciousOperation, KeyError)
_DISCOVERY_SECONDS = 3600
_CLOCK_SKEW_SECONDS = 60


def _provider() -> dict[str, str]:
    """Asked for at a sign-in, so that Headroom starts and serves while the provider is down."""

    def discover() -> dict[str, str]:
        url = f"{settings.OIDC_ISSUER.rstrip('/')}/.well-known/openid-configuration"
        reply = requests.get(url, timeout=settings.OIDC_TIMEOUT)
        reply.raise_for_status()
        found = {name: reply.json()[name] for name in ("issuer", *_ENDPOINTS)}
        if found["issuer"].rstrip("/") != settings.OIDC_ISSUER.rstrip("/"):
            raise SuspiciousOperation(f"the provider calls itself {found['issuer']!r}")
        return found

    return cache.get_or_set(f"oidc:{settings.OIDC_ISSUER}", discover, _DISCOVERY_SECONDS) or {}


def _signing_key(token: str) -> jwt.PyJWK:
    """A provider with only one key need not name it."""
    reply = requests.get(_provider()["jwks_uri"], timeout=settings.OIDC_TIMEOUT)
    reply.raise_for_status()
    named = jwt.get_unverified_header(token).get("kid")
    for key in jwt.PyJWKSet.from_dict(reply.json()).keys:
        if named in (None, key.key_id) and key.key_type == "RSA" and key.public_key_use != "enc":
            return key
    raise SuspiciousOperation(f"the provider has no RSA signing key {named!r}")


def _as_list(claim: object) -> list[str]:
    return [each for each in (claim if isinstance(claim, list) else [claim]) if isinstance(each, str)]


class Backend(auth.OIDCAuthenticationBackend):
    get_user = ModelBackend.get_user  # The library's keeps the session of a deactivated user.

    def authenticate(self, request: HttpRequest, **credentials: Any) -> User | None:
        if "nonce" not in credentials:  # A sign-in with a password.
            return None
        provider = _provider()
        self.OIDC_OP_TOKEN_ENDPOINT = provider["token_endpoint"]
        self.OIDC_OP_USER_ENDPOINT = provider["userinfo_endpoint"]
        return super().authenticate(request, **credentials)

    def verify_token(self, token: str, **expected: Any) -> dict[str, Any]:
        """The library's own checks neither the issuer nor the audience, and allows no clock skew."""
        claims = jwt.decode(
            token,
            _signing_key(token).key,
            [self.OIDC_RP_SIGN_ALGO],
            audience=self.OIDC_RP_CLIENT_ID,
            issuer=_provider()["issuer"],
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "sub", "nonce"]},
        )
        if claims["nonce"] != expected["nonce"]:
            raise SuspiciousOperation("the ID token is from another sign-in")
        return claims

    def get_or_create_user(self, access_token: str, id_token: str, payload: dict[str, Any]) -> User | None:
        about = self.get_userinfo(access_token, id_token, payload)
        if about["sub"] != payload["sub"]:
            raise SuspiciousOperation("the user info is about someone else")
        claims = about | payload
        grant = grant_for(_as_list(claims.get(settings.OIDC_GROUPS_CLAIM)), settings.OIDC_GRANTS)
        name = claims.get("preferred_username") or claims.get("email") or claims["sub"]
        user = sync_provider_user(claims["iss"], str(claims["sub"]), str(name), grant)
        if user is None:
            messages.error(self.request, "None of your groups has a role in Headroom. Ask an admin for one.")
        elif not user.is_active:
            messages.error(self.request, "This account is inactive. Ask an admin to make it active.")
        return user


class _Step:
    def dispatch(self, request: HttpRequest) -> HttpResponse:
        if not settings.OIDC_ISSUER:
            raise Http404("Single sign-on is not set up.")
        try:
            return super().dispatch(request)  # type: ignore[misc]
        except _FAILURES as error:
            log.warning("single sign-on failed: %r", error)
            return _failed(request)


class Start(_Step, views.OIDCAuthenticationRequestView):
    def get(self, request: HttpRequest) -> HttpResponse:
        self.OIDC_OP_AUTH_ENDPOINT = _provider()["authorization_endpoint"]
        return super().get(request)


class Callback(_Step, views.OIDCAuthenticationCallbackView):
    def login_failure(self) -> HttpResponse:
        if error := self.request.GET.get("error"):
            log.warning("the provider refused a sign-in: %r", error[:100])
        return _failed(self.request)


def _failed(request: HttpRequest) -> HttpResponse:
    if not messages.get_messages(request):
        messages.error(request, "Single sign-on failed. Try again, or ask an admin to read Headroom's log.")
    return redirect("login")
