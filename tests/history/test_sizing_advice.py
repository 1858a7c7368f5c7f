import json

import pytest

from capacity.advice import report as advising
from capacity.domain.intake.documents import read_manifest
from capacity.importing.made_up import replace_imported
from capacity.mirror.rows import row_of, write_rows
from capacity.models import BufferSample, Observation, PruningProgress, Workload
from capacity.self_sizing.history import minute_of
from tests.support import manifests, rows
from tests.support.boosts import quota
from tests.support.history import ago, arrived, bursting, holding

PAGE = "/workloads/prod/shop/Deployment/web/advice/"
API = f"/api/v1{PAGE}"
HEIGHTS = (1, 4, 2, 3, 4, 8)


@pytest.fixture
def web(prod):
    arrived(prod)
    return bursting(prod, *HEIGHTS)


def test_the_api_gives_the_size_its_score_and_what_it_rests_on(prod, web, editor):
    holding(prod, 2)
    found = editor.get(f"{API}?share=75").json()
    assert (found["bursts"], found["arrival"]) == (6, {"seconds": 90, "basis": "pods", "nodes": 1})
    # A node of 90 seconds takes two of the replay's minutes.
    chunk_hours = (3 * found["observed_seconds"] - 120 * (1 + 3 + 2 + 3 + 3 + 3)) / 3600
    idle = {"idle_core_hours": chunk_hours / 2, "idle_gib_hours": chunk_hours}
    assert found["backtest"]["recommended"] == pytest.approx(
        {"size": 3, "absorbed_earlier": 3, "absorbed_later": 0, "cost": None, **idle}
    )
    assert found["backtest"]["today"]["size"] == 2


def test_the_curve_marks_both_sizes(prod, web, editor, priced):
    holding(prod, 2)
    reply = editor.get(PAGE)
    curve = json.loads(reply.context["curve"]["data"])
    assert [curve["sizes"][curve[mark]] for mark in ("today", "recommended")] == [
        "2 spare pods",
        "4 spare pods",
    ]
    assert curve["later"] == [0, 0, 0, 0, 50, 50, 50, 50, 100]
    assert "Hold 4 spare pods to absorb 90% of its bursts" in reply.text
    assert " EUR" in reply.text


def test_advice_has_the_prices_of_cost(prod, web, editor, machine_types):
    def per_spare_pod_and_hour():
        trial = editor.get(API).json()["backtest"]["recommended"]
        return trial["cost"] and trial["cost"] / trial["idle_gib_hours"]

    machine_types("m5,0.8,0.4")
    Workload.objects.update(machines={"m5": [1, 0.125], "c5": [1, 0.125]})
    assert per_spare_pod_and_hour() is None
    assert "There is no cost" in editor.get(PAGE).text

    Workload.objects.update(machines={"m5": [2, 0.25]})
    assert per_spare_pod_and_hour() == pytest.approx(0.1)

    on_both = {"m5": [1, 0.125], "m5/spot": [1, 0.125]}
    holding(prod, 2, machines=on_both)
    BufferSample.objects.update(machines=on_both)
    total = editor.get("/api/v1/cost/").json()["total"]
    assert [per_spare_pod_and_hour(), total["cost"] / total["idle_gib_hours"]] == pytest.approx([0.075] * 2)
    assert "(m5 0.8, spot 0.4)" in editor.get(PAGE).text


def test_without_an_observed_arrival_it_asks_and_takes_the_answer(prod, editor):
    bursting(prod, *HEIGHTS)
    assert [editor.get(API).json()[field] for field in ("arrival", "backtest")] == [None, None]
    assert "No new node has been seen to arrive" in editor.get(PAGE).text
    assert editor.get(f"{API}?arrival_seconds=120").json()["arrival"]["basis"] == "given"
    text = editor.get(f"{PAGE}?arrival_seconds=120").text
    assert ("Hold 4 spare pods" in text, "As you gave it" in text) == (True, True)


def test_an_account_that_sees_no_nodes_is_not_told_that_none_arrived(web, client):
    client.force_login(rows.user(namespaces=["shop"]))
    assert "This account sees no nodes" in client.get(PAGE).text


def test_too_little_history_says_how_much_more_is_needed(prod, editor):
    bursting(prod, 1, 2, 3)
    text = editor.get(PAGE).text
    assert "Advice takes 6 bursts, and 48 h of history has 3." in text
    assert "the rest will take about 48 h" in text


def test_only_unobserved_time_is_left_out(prod, web, editor):
    Observation.objects.update(end=ago(1.2))
    PruningProgress.objects.create(cluster=prod, thinned_until=ago(5.8))
    assert editor.get(API).json()["bursts"] == 5


def test_an_imported_peak_of_last_year_counts(prod, web, editor):
    first = int(minute_of(ago(360 * 24)))
    replace_imported(prod, first, first + 60, {("shop", "Deployment/web"): [2] * 30 + [40] * 30})
    found = editor.get(f"{API}?share=100").json()
    assert (found["bursts"], found["backtest"]["recommended"]["size"]) == (7, 38)


def test_only_the_latest_samples_are_read(web, editor, monkeypatch):
    monkeypatch.setattr(advising, "MOST_SAMPLES", 4)
    assert editor.get(API).json()["bursts"] == 2


def test_one_click_opens_a_new_buffers_form(web, editor):
    url = editor.get(PAGE).context["form_link"].url
    assert url.endswith(
        "/add/?cluster=prod&namespace=shop&name=web-spare&workload=Deployment%2Fweb&replicas=4"
    )
    assert editor.get(url).context["form"]["replicas"].value() == "4"


def test_the_first_buffer_makes_up_what_the_others_lack(prod, web, editor):
    first = holding(prod, 1)
    holding(prod, 1, "web-2", workload="Deployment/web")
    assert editor.get(PAGE).context["form_link"].url.endswith(f"/{first.pk}/change/?replicas=3")


def test_no_fixed_size_is_offered_beside_a_buffer_that_sizes_itself(prod, web, editor):
    holding(prod, 1, target={"percent": 95, "replicas": 1, "applies": True})
    assert editor.get(PAGE).context["form_link"] is None


def test_a_buffer_that_more_than_its_count_sizes_is_left_alone(prod, web, editor):
    holding(prod, 1, spec={"percentage": 30})
    assert (
        editor.get(PAGE)
        .context["form_link"]
        .url.endswith("name=web-more&workload=Deployment%2Fweb&replicas=3")
    )
    holding(prod, 9, "large", workload="Deployment/web", spec={"percentage": 30})
    assert "First make large, web smaller" in editor.get(PAGE).text


def mirror(cluster, cores, **buffers):
    """A quota, and buffers of one Deployment each, the oldest first. Every pod asks for half a core."""
    found = [quota({"requests.cpu": str(cores)}, "shop")]
    found += [manifests.deployment(name, "shop", cpu="500m") for name in ("web", "api")]
    for day, (name, replicas) in enumerate(buffers.items(), start=1):
        found.append(manifests.buffer(name, "shop", deployment=name, replicas=replicas))
        found[-1]["metadata"]["creationTimestamp"] = f"2026-01-0{day}T00:00:00Z"
        holding(cluster, replicas, name)
    for kind, each in map(read_manifest, found):
        write_rows(cluster, kind, [row_of(each)])


@pytest.mark.parametrize(
    ("cores", "buffers", "left"),
    [
        (1, {}, "a new buffer 2 of 4"),
        (2.5, {"api": 3}, "a new buffer 2 of 4"),
        (2.5, {"api": 3, "web": 2}, "web 2 of 4"),
        (2.5, {"web": 2, "api": 3}, "api 1 of 3"),
    ],
)
def test_no_form_is_offered_where_a_quota_would_cut_a_buffer(prod, web, editor, cores, buffers, left):
    mirror(prod, cores, **buffers)
    reply = editor.get(PAGE)
    assert reply.context["form_link"].url == ""
    assert f"ResourceQuota cpu would leave {left}" in reply.text


@pytest.mark.parametrize("buffers", [{"api": 3}, {"api": 3, "web": 2}, {"web": 2, "api": 3}])
def test_a_quota_with_room_for_every_buffer_is_no_obstacle(prod, web, editor, buffers):
    mirror(prod, 3.5, **buffers)
    assert editor.get(PAGE).context["form_link"].url.endswith("replicas=4")


def test_a_viewer_is_offered_no_form(web, client):
    client.force_login(rows.user())
    assert "/admin/capacity/buffer/" not in client.get(PAGE).text


@pytest.mark.parametrize(
    "query", ["share=0", "share=101", "share=x", "arrival_seconds=0", "arrival_seconds=1e9"]
)
@pytest.mark.parametrize("url", [PAGE, API])
def test_a_bad_parameter_is_named(web, editor, url, query):
    reply = editor.get(f"{url}?{query}")
    assert (reply.status_code, f"{query.partition('=')[0]}: " in reply.text) == (400, True)


def test_a_daemon_set_has_no_advice(prod, editor):
    rows.workload(prod, kind="DaemonSet", replicas=None)
    page = "/workloads/prod/shop/DaemonSet/web/"
    assert "advice" not in editor.get(page).text
    for url in (f"{page}advice/", f"/api/v1{page}advice/"):
        reply = editor.get(url)
        assert (reply.status_code, "a pod on each node" in reply.text) == (404, True)


def test_the_workloads_page_and_the_cost_page_lead_to_it(prod, web, editor):
    holding(prod, 2)
    assert [f'href="{PAGE}"' in editor.get(url).text for url in (PAGE.removesuffix("advice/"), "/cost/")] == [
        True
    ] * 2
