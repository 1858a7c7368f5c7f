from datetime import timedelta

from django.utils import timezone

from capacity.history.observations import Span
from capacity.history.series import totals_series
from capacity.models import Access
from tests.support import rows


def test_a_gap_between_two_pages_of_events_is_listed_once(viewer):
    cluster, now = rows.cluster(), timezone.now()
    rows.observed(cluster, now - timedelta(hours=2), now - timedelta(minutes=30))
    rows.observed(cluster, now - timedelta(minutes=20), now + timedelta(hours=1))
    for minutes in (*[10] * 50, 40, 90):
        rows.event(cluster, at=now - timedelta(minutes=minutes))
    first, second = (viewer.get(f"/timeline/?page={page}").context["table"].rows for page in (1, 2))
    assert (len(first), len(second)) == (51, 1)
    assert "Not observed" in first[-1][1][1]


def test_a_limited_users_chart_sums_their_namespaces_until_they_fall_silent(db):
    cluster, now, user = rows.cluster(), timezone.now(), rows.user()
    Access.objects.update(namespaces=["shop", "ml"])
    user.refresh_from_db()
    window = Span(now - timedelta(minutes=10), now)
    rows.observed(cluster, *window)
    for namespace, wanted in {"shop": 1, "ml": 2, "secret": 4, "*": 7}.items():
        rows.totals(cluster, window.start, namespace, wanted=wanted)
    segments = totals_series(user, [cluster], "", window).segments
    assert [each.figures.get("wanted", 0) for each in segments] == [3, 0]
