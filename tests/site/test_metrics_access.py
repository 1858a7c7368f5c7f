from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.db import OperationalError, connection

from capacity.access.accounts import issue_token
from tests.support import rows
from tests.support.metrics import samples

pytestmark = pytest.mark.django_db

LOCAL = {"HTTP_HOST": "localhost:8000", "REMOTE_ADDR": "127.0.0.1"}
REMOTE = {"HTTP_HOST": "192.0.2.1:8000", "REMOTE_ADDR": "192.0.2.2"}


def with_token(client, token):
    return client.get("/metrics", HTTP_AUTHORIZATION=f"Bearer {token}", **REMOTE)


@pytest.mark.parametrize(
    ("host", "request_", "status"),
    [
        ("127.0.0.1", LOCAL, 200),
        ("::1", {"HTTP_HOST": "[::1]:8000", "REMOTE_ADDR": "::1"}, 200),
        ("0.0.0.0", LOCAL, 401),
        ("127.0.0.1", LOCAL | {"REMOTE_ADDR": "192.0.2.2"}, 401),
        ("127.0.0.1", LOCAL | {"HTTP_X_FORWARDED_FOR": "192.0.2.2"}, 401),
        ("127.0.0.1", LOCAL | {"HTTP_HOST": "elsewhere.example"}, 401),
    ],
)
def test_it_is_open_only_within_loopback(client, configure, host, request_, status):
    configure(host=host)
    assert client.get("/metrics", **request_).status_code == status


@pytest.mark.parametrize(
    ("account", "status"),
    [({}, 200), ({"namespaces": ["shop"]}, 403), ({"clusters": ["prod"]}, 403), ({"role": None}, 403)],
)
def test_elsewhere_it_needs_a_token_without_limits(client, account, status):
    response = with_token(client, issue_token(rows.user(**account), "prometheus"))
    assert (response.status_code, "headroom_" in response.text) == (status, status == 200)


def test_a_token_that_is_wrong_or_has_expired_is_refused(client):
    expired = issue_token(rows.user(), "old", timedelta(seconds=-1))
    assert {with_token(client, each).status_code for each in (expired, "wrong", "", "a b", "\xff")} == {401}


def test_without_the_database_a_token_learns_only_that(client):
    with connection.execute_wrapper(Mock(side_effect=OperationalError)):
        assert samples(with_token(client, "unchecked").text) == {("database_up",): 0}


def test_its_own_port_needs_no_token_and_serves_nothing_else(client, configure):
    configure(host="0.0.0.0", metrics_port=9100)
    paths = ("/metrics", "/", "/healthz", "/api/v1/buffers/", "/static/dashboard/theme.css")
    assert [client.get(path, SERVER_PORT="9100", **REMOTE).status_code for path in paths] == [200, *[404] * 4]
    claimed = {"HTTP_HOST": "localhost:9100", "HTTP_X_FORWARDED_PORT": "9100"}
    assert client.get("/metrics", **REMOTE | claimed).status_code == 401


@pytest.mark.parametrize("settings_", [{"metrics_open": False}, {"metrics_token": "scrape-me"}], ids=str)
def test_its_own_port_can_be_closed(client, configure, settings_):
    configure(host="0.0.0.0", metrics_port=9100, **settings_)

    def status(**headers):
        return client.get("/metrics", SERVER_PORT="9100", **REMOTE, **headers).status_code

    assert {status(), status(HTTP_AUTHORIZATION="Bearer "), status(HTTP_AUTHORIZATION="Bearer wrong")} == {
        401
    }
    assert (status(HTTP_AUTHORIZATION="Bearer scrape-me") == 200) == ("metrics_token" in settings_)
    assert status(HTTP_AUTHORIZATION=f"Bearer {issue_token(rows.user(), 'prometheus')}") == 200


@pytest.mark.parametrize("request_", [LOCAL, REMOTE | {"SERVER_PORT": "9100"}])
def test_a_token_with_limits_is_refused_even_where_none_is_needed(client, configure, request_):
    configure(metrics_port=9100)
    token = issue_token(rows.user(namespaces=["shop"]), "shop")
    assert client.get("/metrics", HTTP_AUTHORIZATION=f"Bearer {token}", **request_).status_code == 403
