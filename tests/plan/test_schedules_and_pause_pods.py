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
