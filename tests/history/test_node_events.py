"""What happened to nodes, from the mirror to the pages."""

import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from capacity.buffers.change_log import record_intent, settle
from capacity.buffers.controller import reconcile
from capacity.domain.objects import kinds
from capacity.inventory.taking import take_inventory
from capacity.mirror.rows import Row, write_rows
from capacity.models import Cluster, Event, Observation, Workload
from tests.support import rows
from tests.support.boosts import startup_cpu_boost, vpa
from tests.support.engine import mirror, own
from tests.support.manifests import buffer, deployment, node, pod_template
from tests.support.snapshots import object_of

SSD = {"disk": "ssd"}
CORDON = "node.kubernetes.io/unschedulable"
PAGE = "/buffers/prod/default/spare/"


@pytest.fixture
def look(prod, requested, skip_time):
    """A buffer of 9 with room for 8, on two of three nodes."""
    Cluster.objects.update(listed_at=timezone.now(), inventoried_at=None)
    run = own(prod)

    def after(*manifests, gone=()):
        skip_time(1)
        mirror(prod, manifests)
        for each in gone:
            write_rows(prod, kinds.BY_NAME[each["kind"]], [Row(object_of(each).uid)])
        run.cluster.refresh_from_db()
        reconcile(run)
        take_inventory(run)

    nodes = [node("a", labels=SSD), node("b", labels=SSD), node("c")]
    after(*nodes, pod_template(nodeSelector=SSD), buffer(template="shape", replicas=9))
    return after


def said(**about):
    return [*Event.objects.filter(**about).order_by("pk").values_list("message", flat=True)]


def cordoned(name):
    return node(name, labels=SSD) | {"spec": {"unschedulable": True}}


def test_a_cordon_under_a_short_buffer_is_on_its_page_and_its_chart(look, editor):
    look(cordoned("a"))

    assert said(kind="Node") == ["Node a was cordoned. It concerns 1 buffer: default/spare"]
    assert said(category="shortfall")[1].startswith("4 more are short: 4 of 9 spare pods fit.")
    page = editor.get(PAGE)
    assert "Node a was cordoned" in [
        message for _, message in json.loads(page.context["charts"][0].data)["marks"]
    ]
    effect, cause, *_ = (row[2][1] for row in page.context["events"].rows)
    assert (cause, effect[:16]) == ("Node a was cordoned", "4 more are short")
    assert editor.get("/timeline/?category=node").text.count("Node a was cordoned") == 1


def test_changes_that_come_together_are_one_event_and_only_concern_their_buffers(look):
    look(node("d"), node("e"), node("c", ready=False))

    assert said(category="node") == ["Node c went NotReady", "2 nodes joined: d, e"]


def test_a_node_concerns_a_short_buffer_if_it_could_hold_its_pod(look):
    look(buffer("starved", template="shape", replicas=1))
    look(cordoned("a"), node("tiny", cpu="500m", labels=SSD))

    assert said(category="node", name="starved") == ["Node a was cordoned"]


def test_the_cause_comes_from_todays_cluster_and_history_only_dates_it(look, editor):
    look(cordoned("a"), cordoned("b"))
    assert editor.get(PAGE).context["row"].cause_code == "cordoned"

    look(gone=[node("a"), node("b")])
    page = editor.get(PAGE)
    assert page.context["why"].startswith("No node has disk")
    assert "2 nodes were cordoned: a, b" in page.text


def tainted(manifest, *keys, effect="NoSchedule"):
    return manifest | {
        "spec": manifest["spec"] | {"taints": [{"key": each, "effect": effect} for each in keys]}
    }


def test_a_drain_and_the_deletion_after_it_both_reach_the_buffer(look):
    look(tainted(cordoned("a"), CORDON))
    look(gone=[node("a"), node("c")])

    assert said(category="node", name="spare") == ["Node a was cordoned", "Node a was deleted"]


def test_a_cordon_and_readiness_are_each_told_when_they_change(look):
    ailing = node("a", labels=SSD, ready=False) | {"spec": {}}
    look(tainted(ailing, "node.kubernetes.io/not-ready"))
    look(ailing | {"spec": {"unschedulable": True}})
    assert said(category="node", name="spare")[-1] == "Node a was cordoned"
    look(tainted(cordoned("a"), CORDON))
    look(tainted(node("a", labels=SSD) | {"spec": {}}, CORDON))

    happened = [each.partition(".")[0].removeprefix("Node a ") for each in said(kind="Node")]
    assert happened == ["went NotReady", "was cordoned", "became Ready", "was uncordoned"]


def test_a_taint_that_keeps_pods_off_and_the_partial_refill_after_it_are_told(look):
    plain = node("a", labels=SSD) | {"spec": {}}
    look(tainted(plain, "gpu"))
    look(tainted(plain, "soon", effect="PreferNoSchedule"))

    taints = [f"Node a {each} the taint gpu:NoSchedule" for each in ("got", "lost")]
    assert said(category="node", name="spare") == taints
    assert said(category="refill") == ["Room came for 4 more: 8 of 9 spare pods fit"]


def test_new_labels_are_told_only_where_they_decide_for_a_buffer(look):
    look(node("a", labels=SSD | {"rack": "1"}))
    look(node("a"), node("c", labels=SSD))

    assert said(category="node", name="spare") == ["2 nodes got other labels: a, c"]
    assert len(said(kind="Node")) == 1


def test_another_spare_pod_and_a_buffers_return_are_told(look):
    look(pod_template(nodeSelector=SSD, cpu=2))
    look(gone=[buffer(template="shape")])
    look(buffer(template="shape", replicas=1))

    assert said(category="edit") == [
        "Its spare pod changed: cpu from 1 to 2",
        Event.GONE,
        "It is back in the cluster",
    ]


def test_an_edit_is_told_once_whoever_makes_it(look, prod):
    look(buffer(template="shape", replicas=10))
    before, after = (
        {"spec": buffer(template="shape", replicas=n)["spec"], "annotations": {}} for n in (10, 11)
    )
    settle(record_intent(prod, "default", "spare", "ada", before, after), after)
    look(buffer(template="shape", replicas=11))

    assert said(category="edit") == [
        "Changed outside Headroom: spec.replicas from 9 to 10",
        "Changed by ada: spec.replicas from 10 to 11",
    ]


def test_a_deleted_buffer_keeps_its_history(look, editor):
    look(gone=[buffer(template="shape")])

    page = editor.get(PAGE, follow=True)
    assert all(each in page.text for each in ("no longer in the cluster", "8 of 9 spare pods fit"))
    readiness, injection = page.context["charts"]
    assert "It is gone from the cluster" in readiness.data
    assert injection.series.segments[0].figures["placed"] == 8
    assert page.context["scope"].range == "15m"


def test_nodes_that_went_together_and_a_quiet_workload_keep_their_history(look, editor):
    going = [*(node(f"m{each}") for each in range(7)), deployment()]
    look(*going)
    look(gone=going)

    assert "7 nodes were deleted" in editor.get("/nodes/prod/m6/", follow=True).text
    assert "7 nodes were deleted" in editor.get("/timeline/?q=m6").text
    assert editor.get("/nodes/prod/m/").status_code == 404
    assert Event.GONE in editor.get("/workloads/prod/default/Deployment/app/", follow=True).text


def test_gpus_that_buffers_hold_are_not_shown_as_free(look, editor):
    gpu = {"nvidia.com/gpu": "1"}
    shape, held = pod_template("gpu", limits=gpu), buffer("gpus", template="gpu", replicas=3)
    look(node("g", resources={"nvidia.com/gpu": "4"}), shape, held)

    assert "0 of 4 used, and 3 held by buffers" in editor.get("/nodes/prod/g/").text
    assert "3 in buffers" in editor.get("/nodes/").text


def test_a_cordon_frees_nothing(look, editor):
    before = editor.get("/nodes/").context["map"]["whole"].amounts
    look(cordoned("a"))

    after = editor.get("/nodes/").context["map"]["whole"].amounts
    assert (before["free"], after["free"], after["unusable"]) == (4000, 4000, 4000)


@pytest.mark.parametrize(("text", "names"), [("disk=ssd", "ab"), ("disk=ss", ""), ("DISK", "ab")])
def test_nodes_are_found_by_label(look, editor, text, names):
    assert [each["name"] for each in editor.get("/api/v1/nodes/", {"q": text}).json()["results"]] == [*names]


def test_a_workload_lists_its_boost_policies_and_the_broken_ones(look, editor):
    look(deployment("slow"))
    look(startup_cpu_boost("slow", "default", percent=-5))

    assert (
        "Broken" in editor.get("/workloads/prod/default/Deployment/slow/").context["policies"].rows[0][1][1]
    )


def test_a_boost_policy_that_does_nothing_is_not_called_valid(look, editor):
    def state():
        return editor.get("/workloads/prod/default/Deployment/slow/").context["policies"].rows[0][1][1]

    look(deployment("slow"), startup_cpu_boost("slow", "default"))
    assert state() == "Valid"

    look(deployment("slow", cpu=None))
    assert "matches no container" in state()

    look(deployment("slow"), vpa("slow", "default"))
    assert "VerticalPodAutoscaler/slow comes first" in state()


def test_pods_that_a_quota_stops_are_on_their_workloads_page(look, editor):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "spec": {"hard": {"pods": "0"}}}
    wanting = deployment("web", replicas=3) | {"status": {"observedGeneration": 1}}
    look(quota | {"metadata": {"name": "none", "namespace": "default"}}, wanting)

    (row,) = editor.get("/api/v1/workloads/").json()["results"]

    assert [(each["pods"], each["cause_code"]) for each in row["refused"]] == [(3, "quota")]
    assert "3 of its pods cannot be created" in editor.get("/workloads/prod/default/Deployment/web/").text


def test_a_buffer_that_a_finalizer_holds_does_not_read_healthy(look, editor):
    going = buffer(template="shape", replicas=1)
    going["metadata"] |= {"deletionTimestamp": "2026-01-02T03:04:05Z", "finalizers": ["example.com/hold"]}
    look(going)

    badges = [
        re.findall(r'badge \w+">(Healthy|Terminating)', editor.get(each).text) for each in (PAGE, "/buffers/")
    ]
    assert badges == [["Terminating"]] * 2


def test_every_workload_is_looked_at_again_in_its_turn(look, skip_time, monkeypatch):
    monkeypatch.setattr("capacity.inventory.taking._REVIEWED_IN_A_RUN", 2)
    look(*map(deployment, "abc"))
    Workload.objects.all().delete()
    skip_time(60)
    Cluster.objects.update(synced_at=timezone.now() + timedelta(minutes=1))

    assert [look() or Workload.objects.count() for _ in range(2)] == [2, 3]


def test_a_gap_starts_when_the_data_stopped(look):
    stopped = timezone.now() - timedelta(seconds=13)
    Cluster.objects.update(synced_at=stopped)
    look()

    assert Observation.objects.get().end == stopped


def test_another_teams_buffer_is_named_only_to_those_who_may_see_it(prod, client):
    rows.buffer(prod, placed=1, held_by=[["bank", "vault"]])
    for name, limits in (("all", {}), ("limited", {"namespaces": ["shop"]})):
        client.force_login(rows.user(name, **limits))
        assert ("bank/vault" in client.get("/buffers/prod/shop/web/").text) == (name == "all")
