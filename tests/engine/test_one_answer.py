"""For one situation the status, the finding, the pages, the API and `plan` say the same."""

import html
import json

import pytest
from django.utils import timezone

from capacity.buffers.controller import reconcile
from capacity.domain.reports import as_document
from capacity.models import Buffer, Finding
from capacity.plan.deciding import base_of, decide
from capacity.plan.loading import load
from tests.support import rows
from tests.support.boosts import quota
from tests.support.manifests import buffer, deployment, namespace, node, pod, pod_template
from tests.support.pools import node_pool, pool_node
from tests.support.situations import situation
from tests.support.waiting import eventually
from tests.support.what_if import running

EXPLANATION = ("cause_code", "cause", "fix")


@pytest.fixture
def viewer(db, client):
    client.force_login(rows.user("viewer"))
    return client


@pytest.fixture
def plan(tmp_path):
    def decided(cluster, change=None):
        for name, manifests in (("dump", cluster), ("change", change)):
            (tmp_path / name).write_text(json.dumps(manifests))
        now, base, loaded = timezone.now(), None, load([str(tmp_path / "dump")])
        if change:
            loaded.snapshot.edited.clear()
            base, loaded = base_of(loaded, now), load([str(tmp_path / "change")], base=loaded)
        return as_document(decide(loaded, now, base=base).to_document())

    return decided


@pytest.mark.parametrize("seed", range(16))
def test_a_short_buffer_has_one_cause_and_one_fix(run, sync, viewer, plan, configure, seed):
    configure(allow="reconcile")
    cluster, shape = situation(seed)
    cluster += [pool_node("pooled"), node_pool(types=["m.4"], limits={"cpu": "4"})] * (seed % 4 == 0)
    spare = buffer("spare", "shop", template="shape", replicas=30)
    cluster += [pod_template("shape", "shop", labels={"app": "web"}, **shape), spare]
    sync(*cluster)
    eventually(lambda: reconcile(run) or Buffer.objects.get().outlook["reason_code"] != "not_yet")

    (planned,) = plan(cluster)["buffers"]
    served = viewer.get("/api/v1/buffers/scripted/shop/spare/").json()
    code, cause, fix = (planned[each] for each in EXPLANATION)
    assert [served[each] for each in ("state", *EXPLANATION)] == ["short", code, cause, fix]
    finding = Finding.objects.get(code="buffer-short")
    assert (cause in finding.message, finding.fix) == (True, fix)
    (status,) = [each for each in served["conditions"] if each["type"] == "CapacityAvailable"]
    assert (status["status"], f"{cause} {fix}" in status["message"]) == ("False", True)
    for page in ("/", "/buffers/scripted/shop/spare/"):
        text = html.unescape(viewer.get(page).text)
        assert (cause in text, fix in text) == (True, True), page


def web(**container):
    made = deployment("web", "shop", replicas=4)
    made["spec"]["strategy"] = {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}
    made["spec"]["template"]["spec"]["containers"][0] |= container
    return made


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        (web(), True),
        (web(env=[{"name": "MODE", "value": "new"}]), False),
        (web(args=["--new"]), False),
        (buffer("big", "shop", deployment="web", replicas=500), False),
        (buffer("lost", "shop", deployment="absent", replicas=1), False),
        (quota({"requests.memory": "0"}), False),
        (deployment("new", "shop", cpu=9), False),
    ],
    ids=["same", "env", "args", "huge-buffer", "missing-target", "quota", "too-big"],
)
def test_a_change_gets_one_verdict(sync, answering, viewer, plan, change, passes):
    live = web()
    live["metadata"]["uid"] = "Deployment-web"
    spare = pod_template(cpu=None, memory="1Gi"), buffer(template="shape", replicas=2)
    cluster = [namespace(), namespace("shop"), node("a"), live, *running("web", *"aaaa")[1:], *spare]
    sync(*cluster)
    asked = {"manifests": json.dumps(change)}

    planned = plan(cluster, [change])["change"]
    served = viewer.post("/api/v1/what-if/", asked, content_type="application/json").json()
    page = html.unescape(viewer.post("/what-if/", asked).text)

    assert planned["passes"] is passes
    for field in ("passes", "problems", "state", "workloads", "buffers"):
        assert served[field] == planned[field], field
    assert ("The change passes" in page, "It fits" in page and not passes) == (passes, False)
    assert all(each in page for each in planned["problems"])
    assert all(row["cause_code"] and row["fix"] for row in served["workloads"] if row["state"] != "fits")
    assert {row["name"]: row["before"] for row in served["buffers"]}["spare"] == 2


def test_a_buffer_whose_room_is_on_loan_is_not_told_to_add_nodes(run, sync, viewer):
    marks = {"vpaCpuStartupBoost/main": json.dumps({"requests": {"cpu": "1"}})}
    boosted = pod(cpu=3, nodeName="a", annotations=marks)
    sync(node("a"), boosted, pod_template(), buffer(template="shape", replicas=3))
    reconcile(run)

    row = Buffer.objects.get()
    assert (row.on_loan, row.cause_code, row.fix) == (2, "boost", "That room comes back when the boosts end.")
    assert "borrowed the room of 2 spare pods" in viewer.get("/buffers/scripted/default/spare/").text
