import pytest
from django.db import InternalError, OperationalError, connection

from capacity.access.accounts import issue_token
from capacity.config import load
from capacity.errors import HeadroomError
from capacity.site.database import database_settings
from tests.support import rows

FAILURES = [OperationalError("database or disk is full"), InternalError("a read-only transaction")]


def failing(error):
    def execute(*_):
        raise error

    return connection.execute_wrapper(execute)


@pytest.mark.parametrize("error", FAILURES, ids=str)
def test_a_page_says_that_the_database_is_unavailable(client, db, error):
    client.force_login(rows.user())
    client.raise_request_exception = False
    with failing(error):
        reply = client.get("/")
    assert (reply.status_code, reply["HX-Refresh"]) == (503, "true")
    assert "<h1>The database is unavailable</h1>" in reply.text
    assert str(error) not in reply.text


def test_the_api_says_so_in_its_own_shape(client, db):
    headers = {"Authorization": f"Bearer {issue_token(rows.user(), 'test')}"}
    client.raise_request_exception = False
    with failing(FAILURES[0]):
        reply = client.get("/api/v1/buffers/", headers=headers)
    assert (reply.status_code, reply.json()["code"]) == (503, "database_unavailable")


def test_parameters_in_the_url_replace_the_defaults():
    url = "postgresql://me:p%40ss@db.example:6432/headroom?sslmode=require&connect_timeout=9"
    settings = database_settings(load({"HEADROOM_DATABASE_URL": url}))
    assert (settings["PASSWORD"], settings["PORT"], settings["NAME"]) == ("p@ss", 6432, "headroom")
    assert settings["OPTIONS"].items() >= {"sslmode": "require", "connect_timeout": 9}.items()


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:hunter2@db.example/name",
        "postgres://me:hunter2@db.example",
        "postgres://me:hunter2@db.example:port/name",
        "postgres://me:12/hunter2@db.example/name",
    ],
)
def test_a_wrong_url_is_refused_without_its_password(url):
    with pytest.raises(HeadroomError, match="HEADROOM_DATABASE_URL is not valid") as caught:
        load({"HEADROOM_DATABASE_URL": url})
    assert "hunter2" not in str(caught.value)
