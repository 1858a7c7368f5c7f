"""From manifests, through the stored rows, to the pages and the API."""

from datetime import timedelta

import pytest
from django.utils.html import escape

from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.buffers.report import buffer_row
from capacity.domain.inventory.nodes import report_nodes
from capacity.models import Buffer, Finding, Node
from capacity.store.results import RowChanges, by_name, save_findings
from tests.support import rows
from tests.support.manifests import node, pod_template
from tests.support.planning_ahead import MORNINGS, pause_pod, scheduled
from tests.support.snapshots import NOW, snapshot_of

PAGE = "/buffers/prod/default/spare/"


@pytest.fixture
def store(db):
    """Returns the buffers' rows that it had to write."""
    cluster = rows.cluster()

    def run(*manifests, now=NOW):
        snapshot = snapshot_of(node("a", cpu=32), pod_template(), *manifests)
        assessment = assess_buffers(snapshot, now)
        reports = [buffer_row(each, assessment.zones) for each in assessment.verdicts]
        buffers = RowChanges(Buffer, cluster, by_name(reports))
        buffers.save()
        RowChanges(
            Node,
            cluster,
            {each.name: each for each in report_nodes(snapshot, [], {*snapshot.node_table.names}, {})},
        ).save()
        save_findings(cluster, "reconcile", assessment.findings)
        return [*buffers.changed]

    return run


def spare(schedule=MORNINGS):
    return scheduled(schedule, template="shape", replicas=3, limits={"cpu": 12})


def test_the_schedule_is_a_step_of_the_arithmetic_with_its_next_change(viewer, store):
    store(spare())
    page = viewer.get(PAGE)

    assert [step[:2] for step in page.context["steps"]] == [
        *(("Wanted", 3), ("By schedule", 20)),
        *(("Within limits", 12), ("Within quota", 12), ("Placed", 12)),
    ]
    assert 'To the spec&#x27;s size on <time datetime="2026-03-02T11:00:00Z"' in page.text
    assert page.text.count("08:00–12:00: <b>12</b>") == 5
    assert "Its schedule asks for 20 now." in viewer.get("/buffers/").text
    assert viewer.get(f"/api/v1{PAGE}").json()["schedule"] == Buffer.objects.get().schedule


def test_a_row_is_written_only_when_the_schedule_turns(store):
    written = [store(spare(), now=NOW + timedelta(hours=hours)) for hours in (0, 1, 2, 20)]

    assert written == [["default/spare"], [], ["default/spare"], []]


def test_a_bad_schedule_shows_as_text_and_promises_no_week(viewer, store):
    store(spare("timezone: <script>"))
    page = viewer.get(PAGE).text

    assert "It cannot be read, so the spec&#x27;s size holds" in page
    assert "timezone: &lt;script&gt;" in page
    assert all(text not in page for text in ("timezone: <script>", "Next change", "coming week"))


def test_pause_pods_show_as_held_room(viewer, store):
    store(pause_pod(nodeName="a"))
    overview = viewer.get("/")
    (listed,) = viewer.get("/api/v1/nodes/").json()["results"]

    assert [listed[f"cpu_{part}"] for part in ("used", "buffer", "pause")] == [0, 2000, 2000]
    assert "Only pause pods hold spare capacity" in overview.text
    assert "and 2 in pause pods" in overview.text
    assert viewer.get("/?namespace=shop").context["pause_cores"] is None
    for path in ("/nodes/", "/nodes/prod/a/"):
        assert "</a> hold: 2 cores." in viewer.get(path).text


def test_an_account_that_sees_no_nodes_does_not_learn_of_their_pause_pods(client, store):
    store(pause_pod(nodeName="a"))
    client.force_login(rows.user(namespaces=["shop"]))

    assert "pause pods" not in client.get("/").text.lower()


def test_the_finding_offers_its_manifest(viewer, store):
    store(pause_pod(nodeName="a"))
    (listed,) = viewer.get("/api/v1/findings/").json()["results"]

    assert "kind: CapacityBuffer" in listed["manifest"]
    page = f"/findings/prod/{Finding.objects.get().key}/"
    assert escape(listed["manifest"]) in viewer.get(page).text
    assert f'<a href="{page}">Show the manifest</a>' in viewer.get("/findings/").text
