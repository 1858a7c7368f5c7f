import re
from datetime import timedelta

import pytest
from django.core import serializers
from django.test import Client
from django.utils import timezone
from knox.models import AuthToken

from capacity.access.accounts import issue_service_token, issue_token
from capacity.models import Access, Role, TokenLabel
from tests.support import rows

pytestmark = pytest.mark.django_db


def status_with(token):
    return Client().get("/api/v1/clusters/", headers={"Authorization": f"Bearer {token}"}).status_code


def test_the_page_shows_a_token_once_and_keeps_only_its_hash(client):
    client.force_login(rows.user())
    reply = client.post("/tokens/", {"name": "<b>deploys</b>", "days": 7})
    token = re.search(r'id="issued">(\w+)<', reply.text)[1]
    assert "no-store" in reply["Cache-Control"]
    assert status_with(token) == 200
    later = client.get("/tokens/").text
    assert "&lt;b&gt;deploys" in later
    assert token not in later + serializers.serialize("json", AuthToken.objects.all())
    assert timedelta(days=6) < AuthToken.objects.get().expiry - timezone.now() <= timedelta(days=7)


@pytest.mark.parametrize("fields", [{"name": " "}, {"name": "a\nb"}, {"name": "a" * 101}, {"days": 10**30}])
def test_a_bad_form_makes_no_token(client, fields):
    client.force_login(rows.user())
    assert 'role="alert" id="id_' in client.post("/tokens/", {"name": "a", "days": 7} | fields).text
    assert not AuthToken.objects.exists()


def test_someone_without_a_role_gets_no_token(client):
    client.force_login(rows.user(role=None))
    assert client.post("/tokens/", {"name": "a", "days": 7}).status_code == 403
    assert not AuthToken.objects.exists()


def test_an_expired_or_altered_token_is_refused():
    user = rows.user()
    assert status_with(issue_token(user, "old", timedelta(seconds=-1))) == 401
    assert status_with(issue_token(user, "new")[:-1] + "x") == 401


def test_a_token_follows_its_owners_rights():
    user = rows.user()
    token = issue_token(user, "a")
    Access.objects.all().delete()
    assert status_with(token) == 403
    user.is_active = False
    user.save()
    assert status_with(token) == 401


@pytest.mark.parametrize(
    ("rights", "may"),
    [
        (None, True),
        ({"role": "admin"}, True),
        ({"role": "editor"}, False),
        ({"role": "admin", "clusters": ["a"]}, False),
    ],
)
def test_only_its_owner_or_an_admin_sees_and_revokes_a_token(client, rights, may):
    owner = rows.user("owner")
    token = issue_token(owner, "nightly")
    client.force_login(rows.user("other", **rights) if rights else owner)
    assert ("nightly" in client.get("/tokens/").text) == may
    reply = client.post("/tokens/", {"revoke": TokenLabel.objects.get().pk})
    assert (reply.status_code, status_with(token)) == ((302, 401) if may else (404, 200))


@pytest.mark.parametrize("label", ["", "x", "9" * 30])
def test_revoking_what_does_not_exist_says_so(client, label):
    client.force_login(rows.user())
    assert client.post("/tokens/", {"revoke": label}).status_code == 404


def test_a_later_token_of_the_same_name_leaves_the_first_its_limits(client):
    rows.cluster("prod"), rows.cluster("test")
    first = issue_service_token("ci", Role.VIEWER, clusters=["test"])
    issue_service_token("ci", Role.ADMIN)
    listed = client.get("/api/v1/clusters/", headers={"Authorization": f"Bearer {first}"}).json()
    assert [each["name"] for each in listed["results"]] == ["test"]


def test_sending_the_form_again_makes_no_second_token(client, db):
    client.force_login(rows.user())
    first, second = (client.post("/tokens/", {"name": "ci", "days": 7}) for _ in range(2))
    assert (bool(first.context["issued"]), second.context["issued"], len(second.context["tokens"])) == (
        True,
        "",
        1,
    )
