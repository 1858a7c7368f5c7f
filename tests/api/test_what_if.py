import msgspec
import pytest
import yaml

from api.declared import serializer_of
from capacity.what_if.asking import WhatIf
from tests.support import rows
from tests.support.engine import mirror
from tests.support.manifests import budget, deployment
from tests.support.what_if import ZONE, ask, small_shop

WEB = "shop/Deployment/web"


@pytest.fixture(autouse=True)
def prod(answering):
    mirror(rows.cluster(), small_shop())


def post(client, body, query=""):
    return client.post(f"/api/v1/what-if/{query}", body, "application/json")


@pytest.mark.parametrize("scale", [[f"{WEB}=6"], {WEB: 6}, f"{WEB}=6"])
def test_a_viewer_gets_every_field_of_the_plan(api, scale):
    reply = post(api, {"scale": scale, "hpa_max": False, "without_nodes": f"{ZONE}=a"})
    planned = ask(small_shop(), f"{WEB}=6", without=f"{ZONE}=a")
    assert (reply.status_code, planned["needed"], planned["placed"]) == (200, 5, 3)
    assert reply.json() == {"cluster": "prod", "stale": False, **planned}


@pytest.mark.parametrize("more", [{"without_nodes": f"{ZONE}=a"}, {"drain": {"nodes": ZONE}}])
def test_the_answer_is_what_the_schemas_serializer_would_give(api, more):
    reply = post(api, {"scale": {WEB: 6}, **more})
    assert reply["Content-Type"] == "application/json"
    assert reply.json() == serializer_of(WhatIf)(msgspec.json.decode(reply.content, type=WhatIf)).data


def test_a_drain_is_answered_as_the_plan_answers_it(api, client):
    guarded = [*small_shop(), budget("web", "shop", minAvailable=2)]
    mirror(rows.cluster("guarded"), guarded)
    reply = post(api, {"cluster": "guarded", "drain": {"nodes": ZONE, "batch": 2, "surge": 1}}).json()
    assert reply["drain"] == ask(guarded, drain=(ZONE, 2, 1))["drain"]
    assert (reply["drain"]["state"], reply["passes"]) == ("stuck", False)
    assert post(api, {"cluster": "guarded", "drain": {"nodes": ZONE, "batch": 0}}).status_code == 400


def test_of_several_clusters_one_must_be_named_and_a_stale_one_is_marked(api):
    mirror(rows.stale_cluster(), small_shop())
    assert post(api, {"hpa_max": True}).json()["fields"] == {"cluster": ["Name one of lost, prod."]}
    assert post(api, {"cluster": "lost", "hpa_max": True}).json()["stale"] is True


def test_a_part_of_the_question_in_the_url_is_refused(api):
    reply = post(api, {"hpa_max": True}, "?cluster=lost")
    assert (reply.status_code, [*reply.json()["fields"]]) == (400, ["cluster"])


def test_limits_on_an_account_hold(client):
    rows.cluster("secret")
    client.force_login(rows.user("of-shop", "admin", namespaces=["shop"]))
    assert post(client, {"scale": {WEB: 3}}).status_code == 403
    client.force_login(rows.user("of-prod", clusters=["prod"]))
    assert post(client, {"scale": {WEB: 3}}).json()["cluster"] == "prod"
    hidden, absent = (post(client, {"cluster": each, "hpa_max": True}).text for each in ("secret", "absent"))
    assert hidden.replace("secret", "absent") == absent


@pytest.mark.parametrize(
    ("body", "field", "named"),
    [
        ({}, "scale", "nothing is asked"),
        ([], "non_field_errors", "dictionary"),
        ({"scale": ["shop/Deployment/gone=1"]}, "scale", "shop/Deployment/gone"),
        *(({"scale": {WEB: each}}, "scale", "whole number") for each in (-1, 1.5, True, None, [2])),
        ({"scale": {WEB: 10**9}}, "scale", "150,000"),
        ({"scale": [{"name": "web"}]}, "scale", f"{WEB}=20"),
        ({"without_nodes": "pool=spot"}, "without_nodes", "'pool=spot' matches no node"),
        ({"without_nodes": {"pool": "spot"}}, "without_nodes", "a string"),
        ({"scale": {WEB: 3}, "hpaMax": True}, "hpaMax", "no such field"),
        ({"drain": {"nodes": "pool=old"}}, "drain", "'pool=old' matches no node"),
        ({"drain": {"nodes": ZONE, "surges": 1}}, "drain", "no field surges"),
        ({"cluster": "gone", "hpa_max": True}, "cluster", "gone"),
    ],
)
def test_a_bad_question_is_named(api, body, field, named):
    reply = post(api, body)
    assert (reply.status_code, reply.json()["code"]) == (400, "invalid")
    assert named in reply.json()["fields"][field][0]


def test_pasted_manifests_are_judged_on_the_route_and_the_page(api, client):
    client.force_login(rows.user("reader"))
    text = yaml.safe_dump(deployment("huge", "shop", cpu=64))
    assert post(api, {"manifests": text}).json()["short"] == 1
    assert "would not fit on today" in client.post("/what-if/", {"manifests": text}).text
    assert [*post(api, {"manifests": "a: [b"}).json()["fields"]] == ["manifests"]
