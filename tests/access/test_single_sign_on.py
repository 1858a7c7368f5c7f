"""Against a real OpenID provider on loopback."""

import json
import threading
from urllib.parse import parse_qs, urlsplit

import jwt
import oidc_provider_mock
import pytest
import requests
from django.contrib.auth.models import User
from django.core.exceptions import SuspiciousOperation
from django.test import Client
from werkzeug.serving import make_server

from capacity.access.accounts import issue_token
from capacity.domain.installation.grants import parse_grants
from capacity.local.processes import free_port
from capacity.site.oidc import Backend
from tests.support import rows

GRANTS = [
    {"group": "platform", "role": "admin"},
    {"group": "shop", "role": "editor", "clusters": ["prod"], "namespaces": ["shop"]},
    {"group": "cart", "role": "editor", "clusters": ["prod"], "namespaces": ["cart"]},
    {"group": "staff", "role": "viewer"},
]


@pytest.fixture(scope="module")
def provider():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        patch.setenv("no_proxy", "127.0.0.1")
        server = make_server("127.0.0.1", 0, oidc_provider_mock.app(require_nonce=True), threaded=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def _set_up(provider, settings, db):
    settings.OIDC_ISSUER, settings.OIDC_GRANTS = provider, parse_grants(json.dumps(GRANTS))
    settings.OIDC_RP_CLIENT_ID, settings.OIDC_RP_CLIENT_SECRET = "headroom", "secret"
    settings.AUTHENTICATION_BACKENDS = [*settings.AUTHENTICATION_BACKENDS, "capacity.site.oidc.Backend"]


@pytest.fixture
def callback(provider):
    def at_provider(client, groups, subject="1", name="someone", answer=None):
        claims = {"groups": groups, "preferred_username": name}
        requests.put(f"{provider}/users/{subject}", json=claims, timeout=10).raise_for_status()
        form = client.get("/oidc/start/?next=/buffers/")["Location"]
        reply = requests.post(form, answer or {"sub": subject}, allow_redirects=False, timeout=10)
        assert reply.is_redirect, reply.text
        return reply.headers["Location"]

    return at_provider


@pytest.fixture
def sign_in(callback):
    return lambda client, *args, **more: client.get(callback(client, *args, **more), follow=True)


@pytest.mark.parametrize(
    ("groups", "rights"),
    [
        (["staff", "platform"], "Admin"),
        (["staff", "shop", "cart"], "Editor in cart, shop on prod"),
        ("staff", "Viewer"),
    ],
)
def test_groups_give_a_role_and_limits(client, sign_in, groups, rights):
    reply = sign_in(client, groups)
    assert (reply.request["PATH_INFO"], reply.status_code) == ("/buffers/", 200)
    assert str(User.objects.get(username="someone").access) == rights


def test_no_matching_group_is_refused_with_the_reason(client, sign_in):
    assert "None of your groups has a role" in sign_in(client, ["guests"]).text
    assert not User.objects.exists()


def test_a_lost_group_counts_for_every_session_and_token_from_the_next_sign_in(client, sign_in):
    sign_in(client, ["platform"])
    script = Client(headers={"Authorization": f"Bearer {issue_token(User.objects.get(), 'a')}"})
    assert client.get("/admin/auth/user/").status_code == 200
    sign_in(Client(), ["staff"])
    assert (client.get("/admin/auth/user/").status_code, client.get("/").status_code) == (403, 200)
    sign_in(Client(), [])
    assert (client.get("/").status_code, script.get("/api/v1/buffers/").status_code) == (403, 403)


def test_a_name_takes_over_no_account(client, sign_in):
    local = rows.user("boss", "admin")
    user = sign_in(client, ["staff"], name="boss").context["user"]
    assert (user != local, user.access.role) == (True, "viewer")
    assert sign_in(Client(), ["staff"], name="renamed").context["user"] == user
    assert Client().post("/login/", {"username": "boss", "password": rows.PASSWORD}).status_code == 302


def test_an_inactive_user_is_signed_out_and_stays_out(client, sign_in):
    sign_in(client, ["staff"])
    User.objects.update(is_active=False)
    assert client.get("/").status_code == 302
    assert "This account is inactive" in sign_in(client, ["staff"]).text


def test_an_answer_counts_only_in_the_browser_that_asked(client, callback):
    other = Client()
    other.get("/oidc/start/")
    assert "Single sign-on failed" in other.get(callback(client, ["staff"]), follow=True).text
    assert not User.objects.exists()


def test_an_id_token_counts_only_unaltered_and_for_this_client_and_sign_in(provider):
    def id_token(client_id):
        asker = {"client_id": client_id, "redirect_uri": "http://testserver/"}
        query = asker | {"response_type": "code", "scope": "openid", "nonce": "this"}
        url = f"{provider}/oauth2"
        reply = requests.post(
            f"{url}/authorize", {"sub": "1"}, params=query, allow_redirects=False, timeout=10
        )
        grant = (
            asker | parse_qs(urlsplit(reply.headers["Location"]).query) | {"grant_type": "authorization_code"}
        )
        return requests.post(f"{url}/token", grant, auth=(client_id, "secret"), timeout=10).json()["id_token"]

    ours, theirs, verify = id_token("headroom"), id_token("another"), Backend().verify_token
    assert verify(ours, nonce="this")["sub"] == "1"
    with pytest.raises(SuspiciousOperation):
        verify(ours, nonce="that")
    with pytest.raises(jwt.InvalidAudienceError):
        verify(theirs, nonce="this")
    with pytest.raises(jwt.InvalidSignatureError):
        verify(f"{ours.rpartition('.')[0]}.{theirs.rpartition('.')[2]}", nonce="this")


def test_a_refusal_at_the_provider_leads_back_to_the_sign_in_page(client, sign_in):
    assert "Single sign-on failed" in sign_in(client, ["staff"], answer={"action": "deny"}).text


def test_local_accounts_work_while_the_provider_is_down(client, settings):
    settings.OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"
    assert "Single sign-on failed" in client.get("/oidc/start/", follow=True).text
    assert (
        client.post("/login/", {"username": rows.user().username, "password": rows.PASSWORD}).status_code
        == 302
    )
