import pytest
import yaml

from tests.support.manifests import node, pod_template
from tests.support.planning_ahead import MORNINGS, pause_deployment, priority_class, scheduled


def files(schedule=MORNINGS):
    return [node("a", cpu=8), pod_template(), scheduled(schedule, template="shape", replicas=3)]


@pytest.mark.parametrize(
    ("now", "replicas", "change", "code"),
    [
        ("2026-03-02T07:00:00Z", 20, {"at": "2026-03-02T11:00:00Z", "replicas": None}, 1),
        ("2026-03-27T12:00:00+01:00", 3, {"at": "2026-03-30T06:00:00Z", "replicas": 20}, 0),
    ],
)
def test_now_decides_the_window_and_so_the_check(plan, now, replicas, change, code):
    run = plan(files(), "--now", now, "--check")
    row = run.buffers["spare"]

    assert (row["replicas"], row["schedule"]["next_change"], run.code) == (replicas, change, code)


def test_a_bad_schedule_is_a_finding_and_leaves_the_specs_size(plan):
    run = plan(files(MORNINGS.replace("0 8", "0 88")), "--now", "2026-03-02T07:00:00Z")

    assert run.buffers["spare"]["replicas"] == 3
    assert (
        "'0 88 * * MON-FRI for 4h: 20': the cron line has a bad hour"
        in run.findings["schedule-invalid"]["message"]
    )


@pytest.mark.parametrize("now", ["0001-01-01T00:00:00Z", "9999-12-31T00:00:00Z"])
def test_a_time_at_the_calendars_edge_is_named(plan, now):
    assert now[:10] in plan(files(), "--now", now).findings["schedule-invalid"]["message"]


def test_a_pause_deployment_that_is_only_a_manifest_gets_a_buffer_that_plans(plan):
    run = plan([pause_deployment("over", replicas=3), priority_class()], "--check")
    offered = yaml.safe_load_all(run.findings["pause-pods"]["manifest"])
    again = plan([node("a", cpu=8), *offered])
    row = again.buffers["over-buffer"]

    assert (run.code, again.findings) == (0, {})
    assert (row["ready_replicas"], row["chunk"]) == (3, {"cpu": "2", "memory": "1Gi"})


@pytest.mark.parametrize(
    ("schedule", "now", "cells"),
    [
        (
            MORNINGS,
            "2026-03-02T07:00:00Z",
            "0 8 * * MON-FRI for 4h: 20 (Europe/Berlin) to the spec's size at 2026-03-02T11:00:00Z",
        ),
        (MORNINGS, "2026-03-02T11:00:00Z", "none to 20 at 2026-03-03T07:00:00Z"),
        ("timezone: UTC; 0 0 1 12 * for 1d: 0", "2026-11-30T00:00:00Z", "none to 0 at 2026-12-01T00:00:00Z"),
        ("timezone: UTC; 0 0 1 12 * for 1d: 0", "2026-03-02T00:00:00Z", "none none within 35 days"),
    ],
)
def test_the_table_names_the_open_window_and_the_next_change(plan, monkeypatch, schedule, now, cells):
    monkeypatch.setenv("COLUMNS", "140")

    out = plan(files(schedule), "--now", now, output="table").out

    assert f"OPEN WINDOW NEXT CHANGE default/spare {cells}" in " ".join(out.split())


def test_the_table_has_no_window_for_a_schedule_that_does_not_apply(plan):
    out = plan(files("timezone: Berlin"), output="table").out

    assert "schedule-invalid" in out
    assert "OPEN WINDOW" not in out


def test_the_offered_manifest_can_be_copied_from_a_narrow_table(plan, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    given = [pause_deployment("over", replicas=3), priority_class()]

    assert plan(given, output="table").out.endswith("\n\n" + plan(given).findings["pause-pods"]["manifest"])
