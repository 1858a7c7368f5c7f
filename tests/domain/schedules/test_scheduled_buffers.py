from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.buffers.placeholders.caps import InjectionPolicy
from capacity.domain.buffers.report import report_buffer
from capacity.domain.buffers.writers import Rivals
from capacity.domain.names import SCHEDULE_ANNOTATION
from capacity.domain.reports import as_document
from capacity.domain.schedules import standing
from capacity.domain.schedules.week import coming_week
from tests.support.boosts import quota
from tests.support.manifests import deployment, node, pod_template
from tests.support.planning_ahead import MORNINGS, scheduled
from tests.support.snapshots import NOW, snapshot_of

NOON = NOW + timedelta(hours=2)  # NOW is Monday, 10:00 in Berlin.
FIXED = {"template": "shape", "replicas": 3}


def cluster(*manifests):
    return snapshot_of(node("a", cpu=64), pod_template(), deployment(replicas=100), *manifests)


def row(snapshot, now=NOW, **options):
    (verdict,) = assess_buffers(snapshot, now, **options).verdicts
    return as_document(report_buffer(verdict, {}))


def findings(snapshot):
    return {each.code: each.message for each in assess_buffers(snapshot, NOW).findings}


def test_the_row_tells_the_window_and_the_next_change_and_keeps_the_spec():
    snapshot = cluster(scheduled(MORNINGS, **FIXED))
    inside, outside = row(snapshot), row(snapshot, NOON)

    assert (inside["replicas"], inside["ready_replicas"], inside["spec"]["replicas"]) == (20, 20, 3)
    assert inside["schedule"] == {
        "applies": True,
        "error": "",
        "timezone": "Europe/Berlin",
        "window": "0 8 * * MON-FRI for 4h: 20",
        "replicas": 20,
        "next_change": {"at": "2026-03-02T11:00:00Z", "replicas": None},
    }
    assert (outside["replicas"], outside["schedule"]["window"]) == (3, "")
    assert outside["schedule"]["next_change"] == {"at": "2026-03-03T07:00:00Z", "replicas": 20}


@pytest.mark.parametrize(
    ("size", "spec", "others", "inside", "outside"),
    [
        (0, FIXED, [], 0, 3),
        (20, {"deployment": "app", "percentage": 30, "replicas": 25}, [], 20, 30),
        (20, FIXED | {"limits": {"cpu": 8}}, [], 8, 3),
        (2, {"template": "shape", "limits": {"cpu": 8}}, [], 2, 8),
        (20, FIXED, [quota({"requests.cpu": "5"})], 5, 3),
        (20, {"deployment": "app"}, [], None, None),
    ],
    ids=["zero", "percentage", "limits", "only limits", "quota", "no size"],
)
def test_a_window_replaces_the_count_and_not_the_bounds(size, spec, others, inside, outside):
    snapshot = cluster(scheduled(MORNINGS.replace(": 20", f": {size}"), **spec), *others)

    assert [row(snapshot, now)["replicas"] for now in (NOW, NOON)] == [inside, outside]


def test_placeholders_follow_the_window():
    snapshot = cluster(scheduled(MORNINGS, **FIXED))
    injections = (assess_buffers(snapshot, now, inject=InjectionPolicy()).injection for now in (NOW, NOON))

    assert [len(each.create) for each in injections] == [20, 3]


@pytest.mark.parametrize("start", [datetime(2026, 3, 28, tzinfo=UTC), datetime(2026, 10, 24, tzinfo=UTC)])
def test_a_process_that_kept_running_agrees_with_one_just_started_even_if_time_goes_back(start):
    text = "timezone: Europe/Berlin; 30 2 * * * for 1h: 5; 0 22 * * * for 270m: 5; 0 * * * * for 20m: 4"
    manifest = scheduled(text, **FIXED)
    running = cluster(manifest)

    for minutes in (*range(0, 2 * 24 * 60, 17), 100, 5):
        now = start + timedelta(minutes=minutes)
        assert row(running, now) == row(cluster(manifest), now), now


def test_a_row_stays_the_same_until_the_next_change():
    snapshot = cluster(scheduled("timezone: Asia/Tokyo; 0 0 20 * * for 1d: 9", **FIXED))

    assert all(row(snapshot, NOW + timedelta(hours=hours)) == row(snapshot) for hours in range(0, 400, 7))


def test_schedules_are_worked_out_once_and_not_on_each_run():
    texts = (f"timezone: UTC; 0 0 */31 * MON#2 for 31d: 1; * * * * * for 1m: {n}" for n in range(100))
    snapshot = snapshot_of(
        pod_template(), *(scheduled(text, f"b{n}", **FIXED) for n, text in enumerate(texts))
    )

    with patch.object(standing, "parse_schedule", wraps=standing.parse_schedule) as parse:
        for minutes in (0, 1, 600):
            verdicts = assess_buffers(snapshot, NOW + timedelta(minutes=minutes)).verdicts

    assert parse.call_count == 100
    assert sum(each.result.replicas for each in verdicts) == sum(range(100))


@pytest.mark.parametrize(("good", "bad"), [("MON-FRI", "MON-FRY"), ("Europe/Berlin", "Europe/Berln")])
def test_one_bad_line_leaves_the_specs_size_and_is_named(good, bad):
    snapshot = cluster(scheduled(MORNINGS.replace(good, bad) + "* * * * * for 1h: 7", **FIXED))

    assert (row(snapshot)["replicas"], row(snapshot)["schedule"]["applies"]) == (3, False)
    assert findings(snapshot).keys() == {"schedule-invalid"}
    assert bad in findings(snapshot)["schedule-invalid"]


def test_a_blank_annotation_is_no_schedule():
    snapshot = cluster(scheduled(" \n", **FIXED))

    assert (row(snapshot)["schedule"], findings(snapshot)) == (None, {})


def test_it_does_not_apply_where_another_controller_sizes_the_buffer():
    manifest = scheduled(MORNINGS, **FIXED) | {"status": {"replicas": 3}}
    fields = {"manager": "cluster-autoscaler", "fieldsV1": {"f:status": {"f:replicas": {}}}}
    manifest["metadata"]["managedFields"] = [fields]
    snapshot = cluster(manifest)

    assert (row(snapshot)["replicas"], row(snapshot)["schedule"]["next_change"]) == (3, None)
    assert findings(snapshot).keys() == {"schedule-cannot-apply"}
    assert "cluster-autoscaler sizes it" in findings(snapshot)["schedule-cannot-apply"]
    assert row(snapshot, rivals=Rivals(taken_over=["cluster-autoscaler"]))["replicas"] == 20


def test_it_does_not_apply_to_a_foreign_strategy():
    snapshot = cluster(scheduled(MORNINGS, **FIXED, provisioningStrategy="example.com/cold"))

    assert "example.com/cold" in findings(snapshot)["schedule-cannot-apply"]


def week_of(text, **spec):
    shown = row(cluster(scheduled(text, **FIXED | spec)))
    return coming_week({SCHEDULE_ANNOTATION: text}, shown["schedule"], shown["sizing"], NOW)


def test_the_week_splits_windows_at_midnight_and_keeps_to_the_limits():
    week = week_of(MORNINGS + "0 22 * * FRI for 30h: 0", limits={"cpu": 12})
    days = {f"{day.date:%a}": [(span.hours, span.replicas) for span in day.windows] for day in week.days}

    assert days == {day: [("08:00–12:00", 12)] for day in ("Mon", "Tue", "Wed", "Thu")} | {
        "Fri": [("08:00–12:00", 12), ("22:00–24:00", 0)],
        "Sat": [("All day", 0)],
        "Sun": [("00:00–04:00", 0)],
    }
    assert (week.usual, week.peak, week.minute_now, week.is_cut_short) == (3, 12, 600, False)


def test_a_week_that_changes_every_minute_is_cut_short():
    week = week_of("timezone: UTC; */2 * * * * for 1m: 5")

    assert (week.is_cut_short, [len(day.spans) for day in week.days]) == (True, [400])
