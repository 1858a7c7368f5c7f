"""Writes that end before a real cluster is needed. tests/e2e/test_authoring.py has the others."""

import pytest
from django.db import OperationalError, connection

from capacity.config import config
from capacity.domain.schedules.parsing import ANNOTATION as SCHEDULE
from capacity.models import Change
from tests.support import rows
from tests.support.scripted_cluster import Refusal

SPEC = {"podTemplateRef": {"name": "web"}, "replicas": 1}
BODY = {"cluster": "scripted", "namespace": "shop", "name": "spare", "spec": SPEC}


@pytest.fixture
def post(client, db, scripted, monkeypatch):
    monkeypatch.setenv("HEADROOM_CONTEXT", "scripted")
    rows.cluster("scripted")

    def send(query="", *, allow="author", role="editor", limits=None, **body):
        monkeypatch.setenv("HEADROOM_ALLOW", allow)
        config.cache_clear()
        client.force_login(rows.user(role=role, **limits or {}))
        reply = client.post(f"/api/v1/buffers/{query}", BODY | body, content_type="application/json")
        return reply.status_code, reply.json()

    return send


@pytest.mark.parametrize(
    ("how", "code"),
    [
        ({"role": "viewer"}, "role"),
        ({"allow": "reconcile"}, "power"),
        ({"limits": {"namespaces": ["bank"]}}, "scope"),
        ({"limits": {"clusters": ["other"]}}, "scope"),
        ({"limits": {"clusters": ["other"]}, "cluster": "unknown"}, "scope"),
    ],
)
def test_a_forbidden_write_says_why_and_asks_the_cluster_nothing(post, scripted, how, code):
    status, error = post(**how)

    assert (status, error["code"], [*scripted.requests]) == (403, code, [])


@pytest.mark.parametrize(
    ("how", "field"),
    [
        ({"cluster": "unknown"}, "cluster"),
        ({"name": "Not a name"}, "name"),
        ({"namespace": ".."}, "namespace"),
        ({"spec": []}, "spec"),
        ({"spec": {}}, "spec"),
        ({"spec": {"replicas": 2}}, "spec"),
        (
            {"spec": {"scalableRef": {"apiGroup": "apps", "kind": "Deployment", "name": "web"}}},
            "spec.replicas",
        ),
        ({"spec": SPEC | {"replicas": -1}}, "spec.replicas"),
        ({"spec": SPEC | {"limits": {"memory": "2GB"}}}, "spec.limits.memory"),
        ({"annotations": {"other.example/key": "x"}}, "annotations"),
        ({"annotations": {SCHEDULE: "timezone: Mars; 0 8 * * * for 1h: 2"}}, f"annotations.{SCHEDULE}"),
        ({"annotations": {SCHEDULE: "timezone: UTC; 0 88 * * * for 1h: 2"}}, f"annotations.{SCHEDULE}"),
        ({"query": "?dry_run=yes"}, "dry_run"),
        ({"query": "?dry_run="}, "dry_run"),
        ({"query": "?dryRun=true"}, "dryRun"),
        ({"dry_run": True}, "dry_run"),
        ({"resourceVersion": "1"}, "resourceVersion"),
    ],
)
def test_an_invalid_write_names_its_field_and_asks_the_cluster_nothing(post, scripted, how, field):
    status, error = post(**how)

    assert (status, [*error["fields"]], [*scripted.requests]) == (400, [field], [])


def test_a_buffer_that_was_read_can_be_sent_back(post, client, scripted):
    rows.buffer(rows.cluster())
    client.force_login(rows.user("reader"))
    read = client.get("/api/v1/buffers/prod/shop/web/").json()

    post(**read | BODY)

    assert "POST" in [request.method for request in scripted.requests]


@pytest.mark.parametrize(
    "spec", [{"provisioningStrategy": "example.com/standby"}, {"newerRef": {"name": "a"}}]
)
def test_a_spec_that_others_may_understand_is_left_to_the_cluster(post, scripted, spec):
    post(spec=spec)

    assert "POST" in [request.method for request in scripted.requests]


def test_a_cluster_without_the_crd_is_named(post, scripted):
    scripted.refuse = lambda _: Refusal(404)

    assert post()[1]["fields"] == {"cluster": ["The CapacityBuffer CRD is not installed in it."]}


@pytest.mark.parametrize(("query", "is_in_doubt"), [("", True), ("?dry_run=true", False)])
def test_a_write_whose_answer_is_lost_is_not_said_to_have_failed(post, scripted, query, is_in_doubt):
    scripted.refuse = lambda request: Refusal(504, "timed out") if request.method == "POST" else None

    status, error = post(query)

    assert (status, "may have been carried out" in error["detail"]) == (503, is_in_doubt)
    assert [each.confirmed for each in Change.objects.all()] == [False] * is_in_doubt


def test_a_write_that_the_log_cannot_take_is_not_sent(post, scripted, client):
    def full(execute, sql, *more):
        if sql.startswith('INSERT INTO "capacity_change"'):
            raise OperationalError("database or disk is full")
        return execute(sql, *more)

    client.raise_request_exception = False
    with connection.execute_wrapper(full):
        status, error = post()

    assert (status, error["code"]) == (503, "database_unavailable")
    assert "POST" not in [request.method for request in scripted.requests]


def test_a_write_is_logged_and_answered_while_no_worker_runs(post, scripted):
    scripted.takes_writes = True

    status, written = post()

    assert (status, written["state"], written["spec"]["replicas"]) == (201, "unknown", 1)
    assert [(each.action, each.confirmed) for each in Change.objects.all()] == [("created", True)]


def test_a_patch_without_a_version_outlasts_other_writers(post, scripted, client):
    scripted.takes_writes, conflicts = True, [Refusal(409, "modified")] * 10
    post()
    scripted.refuse = lambda request: conflicts.pop() if conflicts and request.method == "PUT" else None

    reply = client.patch(
        "/api/v1/buffers/scripted/shop/spare/", {"spec": {"replicas": 2}}, "application/json"
    )

    assert (reply.status_code, reply.json()["spec"]["replicas"], conflicts) == (200, 2, [])
    assert Change.objects.count() == 2
