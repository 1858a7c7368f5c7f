import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from capacity.access import accounts
from capacity.access.visibility import has_access, is_admin
from capacity.domain.installation.grants import Grant
from capacity.models import Role
from tests.support import rows

USERS = "/admin/auth/user/"
NEW = {"username": "shop-team", "new_password": "a long enough one", "role": "editor"}


@pytest.fixture
def admin(client, db):
    user = rows.user("boss", "admin")
    client.force_login(user)
    return user


def opened(client, user):
    return re.search(r'name="version" value="(\w+)"', client.get(f"{USERS}{user.pk}/change/").text)[1]


def change(client, user, **fields):
    form = {"is_active": "on", "version": opened(client, user)} | fields
    reply = client.post(f"{USERS}{user.pk}/change/", form)
    return reply, User.objects.get(pk=user.pk)


def signs_in(username, password):
    return Client().post("/login/", {"username": username, "password": password}).status_code == 302


def test_an_admin_makes_a_user_with_limits(client, admin):
    rows.cluster("arn:aws:eks/prod")
    client.post(f"{USERS}add/", NEW | {"clusters": "arn:aws:eks/prod", "namespaces": " shop,cart, "})
    assert "Editor in cart, shop on arn:aws:eks/prod" in client.get(USERS).text
    assert signs_in(NEW["username"], NEW["new_password"])


@pytest.mark.parametrize(
    "wrong",
    [
        *({"username": each} for each in ("boss", "token:ci", "")),
        *({"new_password": each} for each in ("", "short", "password1234")),
        *({"namespaces": each} for each in ("Shop", "*", ",")),
        {"clusters": "misspelt"},
        {"role": "root"},
    ],
    ids=str,
)
def test_a_mistake_is_shown_beside_its_field(client, admin, wrong):
    reply = client.post(f"{USERS}add/", NEW | wrong)
    assert reply.context["adminform"].form.errors.keys() == wrong.keys()
    assert User.objects.count() == 1


def test_a_change_of_role_keeps_the_password_and_a_cluster_that_is_gone(client, admin):
    _, user = change(client, rows.user(clusters=["gone"]), role="editor", clusters="gone")
    assert str(user.access) == "Editor on gone"
    assert signs_in(user.username, rows.PASSWORD)


@pytest.mark.parametrize(
    "elsewhere",
    [{"is_active": ""}, {"namespaces": "shop"}, {"role": ""}, {"new_password": "another long one"}],
    ids=str,
)
def test_a_form_saves_only_over_the_version_that_it_opened(client, admin, elsewhere):
    stale = opened(client, user := rows.user(role="editor"))
    _, changed = change(client, user, **{"role": "editor"} | elsewhere)
    for version in (stale, ""):
        reply, after = change(client, user, role="editor", version=version)
        assert "this user was changed after you opened the form" in reply.text
        assert accounts.version_of(after) == accounts.version_of(changed) != stale


def test_the_first_admin_can_lose_the_role(client, admin):
    name, _ = accounts.reset_admin("first")
    assert not has_access(change(client, User.objects.get(username=name), role="")[1])


@pytest.mark.parametrize(
    "fields",
    [
        {"role": "viewer"},
        {"role": ""},
        {},
        {"role": "admin", "namespaces": "a"},
        {"role": "admin", "is_active": ""},
    ],
    ids=str,
)
def test_admins_cannot_lock_themselves_out(client, admin, fields):
    reply, user = change(client, admin, **fields)
    assert ("lock yourself out" in reply.text, is_admin(user)) == (True, True)
    assert client.post(f"{USERS}{admin.pk}/delete/", {"post": "yes"}).status_code == 403


def test_admins_change_their_own_password_and_stay_signed_in(client, admin):
    change(client, admin, role="admin", new_password=NEW["new_password"])
    assert signs_in("boss", NEW["new_password"])
    assert client.get(USERS).status_code == 200


def test_deleting_a_user_revokes_their_tokens(client, admin):
    user = rows.user()
    headers = {"Authorization": f"Bearer {accounts.issue_token(user, 'a')}"}
    assert client.post(f"{USERS}{user.pk}/delete/", {"post": "yes"}).status_code == 302
    assert Client().get("/api/v1/clusters/", headers=headers).status_code == 401


def test_someone_from_the_provider_can_only_be_made_inactive(client, admin):
    user = accounts.sync_provider_user("https://id.example.com", "1", "someone", Grant("a", "viewer"))
    _, user = change(client, user, role="admin", new_password=NEW["new_password"], is_active="")
    assert (user.access.role, user.has_usable_password(), user.is_active) == ("viewer", False, False)


def test_service_tokens_are_not_listed_as_users(client, admin):
    accounts.issue_service_token("nightly", Role.VIEWER)
    assert "nightly" not in client.get(USERS).text


def test_a_start_makes_an_admin_only_while_nobody_signs_in_as_one(db):
    accounts.issue_service_token("nightly", Role.ADMIN)
    assert accounts.create_first_admin()
    User.objects.all().delete()
    rows.user("boss", "admin")
    assert accounts.create_first_admin() is None
