from datetime import UTC, datetime, timedelta

from capacity.history.observations import Span
from capacity.history.series import buffer_series, totals_series
from tests.support import rows


def at(minute):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)


def placed(series):
    return [(each.start.minute, each.end.minute, each.figures.get("placed", 0)) for each in series.segments]


def test_a_sample_holds_until_the_next_but_not_through_a_gap(db):
    buffer = rows.buffer(rows.cluster())
    rows.observed(buffer.cluster, at(0), at(20))
    rows.observed(buffer.cluster, at(30), at(50))
    rows.sample(buffer, at(1), placed=4)
    rows.sample(buffer, at(40), placed=2)
    series = buffer_series(rows.user(), buffer, Span(at(10), at(55)))
    assert placed(series) == [(10, 20, 4), (30, 40, 4), (40, 50, 2)]
    assert series.gaps == [(at(20), at(30)), (at(50), at(55))]


def test_totals_sum_the_observed_clusters_and_an_emptied_namespace_is_zero(db):
    user, one, two = rows.user(), rows.cluster("one"), rows.cluster("two")
    for cluster, end in ((one, 30), (two, 10)):
        rows.observed(cluster, at(0), at(end))
        rows.totals(cluster, at(0), placed=5)
    rows.totals(one, at(0), "shop", placed=2)
    rows.totals(one, at(20), placed=3)
    window = Span(at(0), at(30))
    assert placed(totals_series(user, [one, two], "", window)) == [(0, 10, 10), (10, 20, 5), (20, 30, 3)]
    assert placed(totals_series(user, [one], "shop", window)) == [(0, 20, 2), (20, 30, 0)]
