from base64 import b64encode
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support import rows

BOOSTS = "/api/v1/boosts/"


def test_an_address_names_the_newest_pod_and_its_cpu_is_in_quantities(api):
    cluster = rows.cluster()
    rows.boost(cluster, "web-0", state="preview")
    rows.boost(cluster, "web-0", at=timezone.now() - timedelta(hours=1))
    found = api.get(f"{BOOSTS}prod/shop/web-0/").json()
    assert (found["original_cpu"], found["granted_cpu"], found["preview"]) == ("500m", "2", True)
    assert found["containers"]["app"]["original"] == {"request": "500m", "limit": None}
    assert api.get(f"{BOOSTS}prod/shop/gone/").status_code == 404


def test_paging_has_the_newest_first_and_meets_each_pod_of_a_burst_once(api, django_assert_num_queries):
    cluster, now = rows.cluster(), timezone.now().replace(microsecond=0)
    ages = {"a": 1, "b": 1, "old": 9, "c": 1, "d": 1, "e": 1, "new": 0}
    for pod, age in ages.items():
        rows.boost(cluster, pod, at=now - timedelta(seconds=age))
    seen, url = [], f"{BOOSTS}?limit=2"
    while url:
        with django_assert_num_queries(6):
            page = api.get(url).json()
        seen += [row["pod"] for row in page["results"]]
        url = page["next"]
    assert seen == ["new", *"edcba", "old"]


def test_filters_narrow_the_list(api):
    cluster, then = rows.cluster(), timezone.now() - timedelta(hours=1)
    rows.boost(cluster, "a")
    rows.boost(
        cluster, "b", outcome="skipped", state="unboosted", reason="stale", at=then - timedelta(hours=1)
    )
    for query in (
        {"outcome": "skipped"},
        {"state": "unboosted"},
        {"q": "stale"},
        {"pod": "b"},
        {"until": then},
    ):
        assert [row["pod"] for row in api.get(BOOSTS, query).json()["results"]] == ["b"]


@pytest.mark.parametrize(
    ("name", "value"), [("outcome", "odd"), ("since", "odd"), ("cursor", b64encode(b"p=odd").decode())]
)
def test_a_bad_parameter_is_named(api, name, value):
    response = api.get(BOOSTS, {name: value})
    assert (response.status_code, [*response.json()["fields"]]) == (400, [name])
