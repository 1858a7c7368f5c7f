import re
from datetime import timedelta
from io import BytesIO

import pytest
from axes.models import AccessAttempt
from django.test import Client, RequestFactory
from django.utils import timezone

from capacity.access.accounts import issue_token
from capacity.config import Config
from capacity.site.wsgi import application
from tests.dashboard import scenery
from tests.support import rows

pytestmark = pytest.mark.django_db
BUFFERS = "/api/v1/buffers/"


def with_token(user):
    return Client(headers={"Authorization": f"Bearer {issue_token(user, 'test')}"})


def sign_in(password, username="viewer", **more):
    return Client().post("/login/", {"username": username, "password": password}, **more)


def test_five_wrong_passwords_lock_a_name_out_at_that_address_for_a_while():
    rows.user(), rows.user("other")
    for guess in range(5):
        sign_in("wrong", headers={"X-Forwarded-For": f"192.0.2.{guess}"})
    refused = sign_in(rows.PASSWORD)
    assert (refused.status_code, refused["Retry-After"]) == (429, "300")
    assert sign_in(rows.PASSWORD, "other").status_code == 302
    assert sign_in(rows.PASSWORD, REMOTE_ADDR="192.0.2.9").status_code == 302
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=6))
    assert sign_in(rows.PASSWORD).status_code == 302


@pytest.mark.parametrize("username", ["a" * 5000, "", "é😀"])
def test_an_odd_username_is_only_a_failed_sign_in(username):
    assert sign_in("wrong", username).status_code == 200


def test_signing_in_leads_to_no_other_site():
    rows.user()
    assert sign_in(rows.PASSWORD, QUERY_STRING="next=//elsewhere.example/")["Location"] == "/"


@pytest.mark.parametrize("url", ["/login/", "/logout/", "/tokens/", "/admin/auth/user/add/", BUFFERS])
def test_a_browsers_write_needs_the_csrf_token(url):
    client = Client(enforce_csrf_checks=True)
    client.force_login(rows.user(role="admin"))
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', client.get("/tokens/").text)[1]
    refused = client.post(url, {}, "application/json")
    assert (refused.status_code, "CSRF" in refused.text) == (403, True)
    assert client.post(url, {}, "application/json", headers={"X-CSRFToken": token}).status_code != 403


def test_no_page_allows_or_holds_an_inline_script(client):
    scenery.fill()
    client.force_login(rows.user(role="admin"))
    others = ("/login/", "/tokens/", "/api/v1/docs/", "/admin/auth/user/add/", "/admin/capacity/buffer/add/")
    for url in (*scenery.PAGES, *others, "/nowhere/"):
        reply = client.get(url)
        policy = dict(each.split(" ", 1) for each in reply["Content-Security-Policy"].split("; "))
        assert policy.get("script-src", policy["default-src"]) == "'self'"
        scripts = re.findall(r"<script[^>]*>", reply.text)
        assert [each for each in scripts if "src=" not in each and "application/json" not in each] == []
        assert not re.search(r"<[^>]* on[a-z]+=", reply.text), url


def test_each_token_has_a_rate_of_its_own(settings):
    settings.REQUESTS_PER_MINUTE = 3
    user = rows.user()
    busy = with_token(user)
    replies = [busy.get(BUFFERS) for _ in range(4)]
    assert [each.status_code for each in replies] == [200, 200, 200, 429]
    assert replies[-1].json()["code"] == "throttled"
    assert 0 < int(replies[-1]["Retry-After"]) <= 60
    assert with_token(user).get(BUFFERS).status_code == 200


@pytest.mark.parametrize(
    ("url", "headers"), [("/login/", {}), (BUFFERS, {}), (BUFFERS, {"Authorization": "Bearer wrong"})]
)
def test_strangers_are_throttled_but_never_on_the_health_routes(client, settings, url, headers):
    settings.REQUESTS_PER_MINUTE = 3
    assert [client.get(url, headers=headers).status_code == 429 for _ in range(4)] == [0, 0, 0, 1]
    assert client.get("/healthz").status_code == 200
    assert client.get("/readyz").status_code in (200, 503)
    assert with_token(rows.user()).get(BUFFERS).status_code == 200


def test_the_default_rate_allows_600_requests_a_minute():
    assert Config().requests_per_minute >= 600


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b" " * (2**20 + 1), 413, "too_large"),
        (b"{", 400, "parse_error"),
        (b"\xff\xfe\xfd", 400, "parse_error"),
        (b"[" * 100_000, 400, "parse_error"),
        (b"[" * 33 + b"]" * 33, 400, "parse_error"),
        (b'{"cluster": "\\u0000"}', 400, "parse_error"),
        (b'{"cluster": "\\ud800"}', 400, "parse_error"),
        (b'{"spec": {"replicas": 1e999}}', 400, "parse_error"),
        (b'{"spec": {"replicas": ' + b"9" * 5000 + b"}}", 400, "parse_error"),
        (b"[]", 400, "invalid"),
        (b"null", 400, "invalid"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_bad_body_is_refused_in_the_one_format(body, status, code):
    reply = with_token(rows.user(role="editor")).post(BUFFERS, body, "application/json")
    assert (reply.status_code, reply.json()["code"]) == (status, code)
    assert reply.json().keys() == {"code", "detail", "fields"}


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("TRACE", {}, 405),
        ("GET", {"Accept": "text/csv"}, 406),
        ("POST", {}, 415),
        ("GET", {"Host": "elsewhere.example"}, 400),
        ("GET", {"Authorization": "Bearer é"}, 400),
        ("GET", {"Authorization": "Bearer a b"}, 401),
    ],
)
def test_a_bad_method_or_header_is_refused_in_the_one_format(method, headers, status):
    reply = with_token(rows.user(role="editor")).generic(method, BUFFERS, "a", "text/plain", headers=headers)
    assert (reply.status_code, reply.json().keys()) == (status, {"code", "detail", "fields"})


def test_a_chunked_body_is_read_no_further_than_the_limit(transactional_db):
    body, statuses = BytesIO(b" " * 2**22), []
    environ = RequestFactory().generic("POST", BUFFERS, headers={"Transfer-Encoding": "chunked"}).environ
    application(environ | {"wsgi.input": body}, lambda status, _: statuses.append(status))
    assert (statuses[0][:3], body.tell()) == ("413", 2**20 + 1)


@pytest.mark.parametrize(
    "path",
    [
        *("boosts/?since=0001-01-01T00:00%2B14:00", "timeline/?until=9999-12-31T23:59-14:00"),
        *("timeline/?since=yesterday", "buffers/?q=%00", "buffers/?namespace=" + "a" * 254),
        *("nodes/?cpu_free_percent_min=" + each for each in ("9" * 30, "NaN", "1e999999", "0.5")),
    ],
)
def test_a_bad_filter_is_named_by_the_page_and_the_api(client, path):
    client.force_login(rows.user())
    name = re.search(r"\?(\w+)", path)[1]
    page, answer = client.get(f"/{path}"), client.get(f"/api/v1/{path}")
    assert (page.status_code, f"{name}:" in page.text) == (400, True)
    assert (answer.status_code, [*answer.json()["fields"]]) == (400, [name])


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("/api/v1/timeline/?since=0001-01-01T00:00Z&until=9999-12-31T23:59Z", 200),
        ("/api/v1/timeline/?q=" + "a+" * 126, 200),
        ("/api/v1/buffers/?limit=" + "9" * 5000, 400),
        ("/api/v1/buffers/?" + "a=1&" * 1001, 400),
        ("/api/v1/buffers/prod/%00/web/", 400),
        ("/api/v1/buffers/prod/%ff/web/", 404),
        ("/buffers/?page=" + "9" * 30, 200),
        ("/admin/capacity/buffer/" + "9" * 30 + "/change/", 404),
        ("/admin/capacity/change/?p=" + "9" * 30, 200),
    ],
    ids=lambda each: str(each)[:40],
)
def test_an_extreme_address_is_answered(client, url, status):
    client.force_login(rows.user(role="editor"))
    assert client.get(url).status_code == status
