from pathlib import Path

import pytest
import yaml
from django.core.management import call_command
from django.utils import timezone

from tests.support import rows

MAKERS = {"buffers": rows.buffer, "hpas": rows.hpa, "vpas": rows.vpa, "findings": rows.finding}
SCHEMA = Path(__file__).parents[2] / "docs" / "openapi.yaml"
WEB = "/api/v1/buffers/prod/shop/web/"


@pytest.mark.parametrize("route", [*MAKERS, "boosts", "clusters", "schema"])
def test_a_route_needs_a_login_and_a_role(api, client, route):
    url = f"/api/v1/{route}/"
    refused = client.get(url)
    assert (refused.status_code, refused.json()["code"]) == (401, "not_authenticated")
    client.force_login(rows.user("nobody", role=None))
    assert client.get(url).status_code == 403
    client.force_login(rows.user("somebody"))
    assert client.get(url).status_code == api.get(url).status_code == 200


@pytest.mark.parametrize("route", MAKERS)
def test_paging_meets_each_row_once_and_says_which_are_stale(api, route, django_assert_num_queries):
    for cluster in (rows.cluster(), rows.stale_cluster()):
        for name in "abc":
            MAKERS[route](cluster, name)
    seen, url = [], f"/api/v1/{route}/?limit=4"
    while url:
        with django_assert_num_queries(6):
            page = api.get(url).json()
        seen += [(row["name"], row["cluster"], row["stale"]) for row in page["results"]]
        url = page["next"]
    assert seen == [(name, *each) for name in "abc" for each in (("lost", True), ("prod", False))]


def test_filters_take_the_clusters_name_and_addresses_its_slug(api):
    eks = rows.cluster("arn:aws:eks/prod", slug="eks")
    rows.buffer(eks, "web.json", wanted=10, placed=4)
    rows.buffer(eks, namespace="other")
    rows.buffer(rows.cluster())
    (listed,) = api.get("/api/v1/buffers/", {"cluster": eks.name, "namespace": "shop"}).json()["results"]
    assert listed == api.get("/api/v1/buffers/eks/shop/web.json/").json()
    assert (listed["replicas"], listed["ready_replicas"]) == (10, 4)


def test_two_billion_virtual_pods_are_paged(api):
    rows.buffer(rows.cluster(), wanted=2**31 - 1, placed=3)
    first = api.get(f"{WEB}virtual-pods/?limit=2").json()
    second = api.get(first["next"]).json()
    assert [pod["node"] for pod in second["results"]] == ["node-a", None]
    assert api.get(second["previous"]).json() == first


def test_history_has_the_newest_first(api):
    buffer = rows.buffer(rows.cluster())
    for placed in (1, 2):
        rows.sample(buffer, timezone.now(), placed=placed)
    assert [each["ready_replicas"] for each in api.get(f"{WEB}history/").json()["results"]] == [2, 1]


def test_a_cluster_names_a_missing_kind(api):
    rows.cluster(states={"CapacityBuffer": "not_installed"})
    assert api.get("/api/v1/clusters/prod/").json()["kinds"]["CapacityBuffer"]["state"] == "not_installed"


@pytest.mark.parametrize(
    ("path", "status", "fields"),
    [
        ("nowhere", 404, []),
        ("clusters/gone/", 404, []),
        ("buffers/prod/shop/gone/", 404, []),
        ("buffers/?limit=1001", 400, ["limit"]),
        ("buffers/?state=odd", 400, ["state"]),
        ("buffers/prod/shop/web/history/?cursor=cD14", 400, ["cursor"]),
    ],
)
def test_errors_have_one_shape(api, path, status, fields):
    rows.buffer(rows.cluster())
    response = api.get(f"/api/v1/{path}")
    assert response.json().keys() == {"code", "detail", "fields"}
    assert (response.status_code, [*response.json()["fields"]]) == (status, fields)


def test_the_committed_schema_is_valid_and_current(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")
    assert SCHEMA.read_text() == (tmp_path / "schema.yaml").read_text(), "run `make openapi`"


def test_every_operation_documents_the_limits():
    paths = yaml.safe_load(SCHEMA.read_text())["paths"]
    assert all(
        {"413", "429"} <= each["responses"].keys() for path in paths.values() for each in path.values()
    )


@pytest.mark.parametrize(
    "route",
    [
        *MAKERS,
        "boosts",
        "clusters",
        "nodes",
        "pools",
        "timeline",
        "changes",
        "waits",
        "cost",
        "buffers/prod/shop/web/history",
        "buffers/prod/shop/web/virtual-pods",
    ],
)
def test_a_misspelt_parameter_is_refused(api, route):
    rows.buffer(rows.cluster())
    reply = api.get(f"/api/v1/{route}/?namspace=shop")
    assert (reply.status_code, [*reply.json()["fields"]]) == (400, ["namspace"])
