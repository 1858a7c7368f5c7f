import json
from datetime import timedelta

import pytest
from django.utils import timezone

from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.buffers.report import report_buffer
from capacity.domain.pools.obstacles import Hindrance
from capacity.domain.pools.reading import pools_of
from capacity.domain.pools.report import report_pools
from capacity.domain.reports import as_document
from capacity.history.pools import record_pools
from capacity.models import Access, Pool
from tests.support import history, rows
from tests.support.manifests import buffer, pod_template
from tests.support.pools import node_claim, node_pool, pool_node
from tests.support.snapshots import NOW, snapshot_of

PAGE = "/pools/prod/general/"


def store(cluster, *manifests):
    snapshot = snapshot_of(pool_node("n"), pod_template(), buffer(template="shape", replicas=8), *manifests)
    for report in map(as_document, report_pools(pools_of(snapshot, NOW), snapshot, NOW)):
        Pool.objects.create(cluster=cluster, key=report["name"], **report)
    (verdict,) = assess_buffers(snapshot, NOW).verdicts
    rows.buffer(cluster, wanted=8, outlook=as_document(report_buffer(verdict, {}))["outlook"])


@pytest.mark.parametrize(
    ("objects", "overview", "own"),
    [
        (
            [node_pool(limits={"cpu": "4"})],
            "1 of 1 buffer holds too little room",
            "Blocked by NodePool general: its limit of 4 cpu",
        ),
        (
            [node_pool(), node_claim("c")],
            "1 of 1 buffer is short for now: nodes are coming",
            "Short for now: 1 node is coming.",
        ),
    ],
)
def test_the_overview_and_the_buffer_lead_with_the_outlook(viewer, objects, overview, own):
    store(rows.cluster(), *objects)
    assert viewer.get("/").context["verdict"].headline == overview
    assert viewer.get("/buffers/prod/shop/web/").context["why"].startswith(own)


def test_one_blocked_buffer_makes_a_shortfall_more_than_a_wait(viewer):
    store(cluster := rows.cluster(), node_pool(), node_claim("c"))
    unsuited = [{"kind": "NodePool", "name": "a", "reason": "", "code": Hindrance.UNSUITED}]
    rows.buffer(cluster, "x", placed=0, outlook={"verdict": "blocked", "blocked_by": unsuited})
    assert viewer.get("/").context["verdict"].headline == "2 of 2 buffers hold too little room"


def test_the_page_shows_use_against_limit_and_what_the_autoscaler_said(viewer):
    store(cluster := rows.cluster(), node_pool(limits={"cpu": "4"}))
    rows.event(cluster, category="autoscaler", message="NotTriggerScaleUp: <b>")
    text = viewer.get("/pools/").text
    assert all(each in text for each in ("4 of 4 cpu", "At limit", "NotTriggerScaleUp: &lt;b&gt;"))


def test_a_user_who_is_limited_to_namespaces_sees_no_pool(viewer):
    store(rows.cluster(), node_pool())
    assert len(viewer.get("/api/v1/pools/").json()["results"]) == 1
    Access.objects.update(namespaces=["shop"])
    assert viewer.get("/pools/").status_code == 403
    assert viewer.get("/api/v1/pools/").json()["results"] == []
    assert viewer.get(PAGE).status_code == 403
    assert PAGE not in viewer.get("/buffers/prod/shop/web/").text


def test_a_pool_of_a_hidden_cluster_is_not_found(viewer):
    store(rows.cluster(), node_pool())
    Access.objects.update(clusters=["other"])
    assert viewer.get(PAGE).status_code == 404


@pytest.mark.parametrize(
    "url", ["/pools/", "/nodes/", "/nodes/prod/n/", "/buffers/", "/buffers/prod/shop/web/", "/findings/"]
)
def test_a_pool_is_linked_where_it_is_named(viewer, url):
    store(cluster := rows.cluster(), node_pool(limits={"cpu": "4"}))
    rows.node(cluster, "n", pool="general")
    rows.finding(cluster, "general", "", kind="NodePool")
    assert f'<a href="{PAGE}">general</a>' in viewer.get(url).text


def test_a_group_that_is_named_by_a_url_has_a_page(viewer):
    name = "https://compute.example/zones/a/instanceGroups/gke-main-grp"
    report = as_document(history.pool_report()) | {"name": name, "kind": "NodeGroup"}
    Pool.objects.create(cluster=(cluster := rows.cluster()), key=name, **report)
    for message in (f"TriggeredScaleUp: [{{{name} 1->2}}]", f"ScaledUpGroup: {name}-2"):
        rows.event(cluster, category="autoscaler", message=message)
    assert '"/pools/prod/gke-main-grp/"' in viewer.get("/pools/").text
    assert column(viewer.get("/pools/prod/gke-main-grp/"), "said", -1) == [
        f"TriggeredScaleUp: [{{{name} 1->2}}]"
    ]


def column(reply, table, at=0):
    return [row[at][1] for row in reply.context[table].rows]


def test_a_pools_page_shows_only_what_is_its_own(viewer):
    cluster, report = rows.cluster(), history.pool_report(limits={"cpu": "10"})
    Pool.objects.create(cluster=cluster, key=report.name, **as_document(report))
    for pool in ("general", "general-2"):
        rows.node(cluster, f"of-{pool}", pool=pool)
        history.arrived(cluster, node=f"gone-{pool}", pool=pool)
        said = {"cluster": cluster, "category": "autoscaler"}
        rows.event(**said, message=f'exceed limits for nodepool "{pool}"')
        rows.event(
            **said, name=f"{pool}-x7k2p", namespace="", kind="NodeClaim", message=f"no {pool} capacity"
        )
    reply = viewer.get(PAGE)
    assert sorted(column(reply, "said", -1)) == [
        'exceed limits for nodepool "general"',
        "no general capacity",
    ]
    assert column(reply, "arrivals") == ["gone-general"]
    assert column(reply, "limits", -1) == ["6"]
    assert {*column(reply, "machines")} == {"m.4", "m6i.xlarge"}
    assert column(reply, "gaps") == ["Their rows lack memory"]
    assert dict(reply.context["bars"])["cpu"].amounts["used"] == 2000
    assert len(viewer.get(reply.context["urls"]["nodes"]).context["table"].rows) == 1


@pytest.mark.parametrize(("span", "used", "limits"), [("1h", [12, 4], [16, 8]), ("30d", [12], [16])])
def test_a_chart_keeps_each_slots_peak_with_its_limit(viewer, monkeypatch, span, used, limits):
    now = timezone.now().replace(minute=30, second=0)
    monkeypatch.setattr(timezone, "now", lambda: now)
    store(cluster := rows.cluster(), node_pool())
    rows.observed(cluster, now - timedelta(days=40), now)
    for seconds, nodes, most in ((300, 1, "16"), (290, 3, "16"), (280, 2, "16"), (240, 1, "8")):
        report = history.pool_report(nodes, limits={"cpu": most})
        record_pools(cluster, [report], now - timedelta(seconds=seconds))
    cpu, of_nodes = (json.loads(each.data) for each in viewer.get(PAGE, {"range": span}).context["charts"])
    assert cpu["traces"][0]["label"] == "Total size of the nodes"
    assert [each["values"] for each in cpu["traces"]] == [used, limits]
    assert [each["values"] for each in of_nodes["traces"]] == [[each // 4 for each in used]]
