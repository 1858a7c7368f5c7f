import html
import json
import re

import pytest

from tests.dashboard import scenery
from tests.dashboard.scenery import HPA, WORKLOAD
from tests.support import rows


def test_an_hpa_names_foreign_pods_and_shows_both_selections(viewer):
    scenery.fill()
    text = viewer.get(HPA).text
    for expected in (
        "It counts 1 foreign pod",
        "report-x7k2p",
        'href="/workloads/prod/shop/Job/report/"',
        "150%, which calls for 9 replicas",
        "66%, which calls for 3 replicas",
        "role=server",
        "stands still while Headroom is down",
        "cpu at 66%, target 70%; proposals: 3 by owner, 9 by label; 1 of 4 pods foreign",
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"mode": "scaling"}, "Hand it back to Kubernetes"),
        ({"mode": "handed_over"}, "Nothing scales its target"),
        ({"unreadable_owners": ["Fleet/a"]}, "Selection falls back to labels"),
        ({"error": "Deployment web does not exist"}, "It is not evaluated"),
        (
            {"metrics": [scenery.metric("the cluster does not serve metrics.k8s.io")], "proposals": {}},
            "No metrics: the cluster does not serve metrics.k8s.io",
        ),
    ],
)
def test_an_hpa_says_what_it_lacks_and_still_names_the_pods(viewer, fields, said):
    scenery.misled_hpa(rows.cluster(), **fields)
    text = viewer.get(HPA).text
    assert said in text
    assert "report-x7k2p" in text


def test_an_hpa_that_nobody_scales_is_nowhere_healthy(viewer):
    cluster = rows.cluster()
    rows.workload(cluster)
    rows.hpa(cluster, scaled_by="nobody", reason="it is disabled in both directions", desired_replicas=0)

    verdict = viewer.get(HPA).context["verdict"]
    assert verdict == ("critical", "Nothing scales its target", "Why: it is disabled in both directions.")
    assert "Controller wants" not in viewer.get(HPA).text
    for page in (HPA, "/hpas/", WORKLOAD):
        badges = re.findall(r'class="badge (\w+)">(Nobody|Kubernetes)', viewer.get(page).text)
        assert badges == [("bad", "Nobody")], page


def test_an_hpa_with_a_failing_metric_is_not_healthy(viewer):
    failing = scenery.metric() | {"label_selector": {"error": "no pod has a container named gone"}}
    rows.hpa(rows.cluster(), metrics=[scenery.metric(), failing])

    assert viewer.get(HPA).context["verdict"][:2] == ("warning", "A metric fails, so it does not scale down")


@pytest.mark.parametrize(
    ("fits", "said"), [(True, "fits a node"), (False, "fits no node"), (None, "Cannot tell")]
)
def test_a_vpa_says_whether_its_recommendation_fits(viewer, fits, said):
    rows.vpa(rows.cluster(), fits_a_node=fits)
    assert said in viewer.get("/vpas/prod/shop/web/").context["verdict"].headline


def test_a_workload_gathers_its_own_rows_and_charts_no_gap(viewer):
    cluster = scenery.fill()
    rows.hpa(cluster, namespace="elsewhere")
    rows.buffer(cluster, "other", workload="Deployment/other")
    context = viewer.get(WORKLOAD).context
    assert [len(context[each].rows) for each in ("hpas", "vpas", "buffers", "boosts", "findings")] == [1] * 5
    chart = json.loads(context["charts"][0].data)
    assert [trace["values"] for trace in chart["traces"]] == [[2, 5, 5, 3], [8, 11, 11, 9], [2, 5, 5, 3]]
    assert chart["gaps"] == [[chart["spans"][1][1], chart["spans"][2][0]]]


def test_every_link_to_an_object_leads_to_a_page(viewer):
    scenery.fill()
    links = {
        url for page in scenery.PAGES for url in re.findall(r'<a href="(/[^"?]*)', viewer.get(page).text)
    }
    assert {page.partition("?")[0] for page in scenery.PAGES} <= links
    assert {url for url in links if viewer.get(html.unescape(url)).status_code != 200} == set()
