import pytest

from capacity.domain.boosts.findings import obstacle_findings, overdue_findings, policy_findings
from capacity.domain.boosts.options import BoostSettings, Options
from capacity.domain.boosts.policies import Policies
from capacity.domain.boosts.publishing import rules_of
from capacity.domain.boosts.view import Survey
from tests.domain.boosts.boosted import BY_STARTUP_CPU_BOOST, BY_VPA, STILL_AT_FOUR, at, marked, pod_manifest
from tests.support.boosts import startup_cpu_boost, vpa
from tests.support.snapshots import object_of, snapshot_of

POLICIES = Policies([], [object_of(startup_cpu_boost(labels={}, seconds=60))], Options())


@pytest.mark.parametrize(
    ("marks", "life", "last_quiet_second", "advice"),
    [
        (marked(afterScheduledSeconds=10), {}, 40, "pods/resize"),
        (
            marked(afterScheduledSeconds=10),
            {"cpu": 1, "actual": STILL_AT_FOUR, "held_back": "Deferred"},
            40,
            "Deferred",
        ),
        (BY_STARTUP_CPU_BOOST, {}, 90, "startup-cpu-boost runs"),
        (BY_VPA, {"ready": 1}, 750, "policy still exists"),
    ],
)
def test_a_revert_is_overdue_whoever_boosted(marks, life, last_quiet_second, advice):
    snapshot = snapshot_of(pod_manifest(marks, **life))
    assert not list(overdue_findings(snapshot, POLICIES, at(last_quiet_second)))
    [finding] = overdue_findings(snapshot, POLICIES, at(last_quiet_second + 1))
    assert advice in finding.fix


def test_a_mark_without_a_boost_is_never_overdue():
    assert not list(overdue_findings(snapshot_of(pod_manifest(BY_VPA, cpu=1)), POLICIES, at(10**6)))


def test_a_bad_option_and_a_missing_buffer_are_named():
    snapshot = snapshot_of(vpa("a", when_short="maybe"), vpa("b", boost_buffers="absent"), vpa("c"))
    invalid, missing = policy_findings(snapshot)
    assert (invalid.code, missing.code) == ("boost-policy-invalid", "boost-buffer-missing")
    assert "when-short" in invalid.message
    assert "absent" in missing.message


@pytest.mark.parametrize(
    ("paused", "can_resize", "messages"),
    [
        (False, True, []),
        (False, None, []),
        (True, True, ["No pod is boosted: new boosts are paused"]),
        (False, False, ["No pod is boosted: the cluster has no in-place resize"]),
    ],
)
def test_it_says_why_no_pod_is_boosted(paused, can_resize, messages):
    rules = rules_of(snapshot_of(vpa()), BoostSettings(Options(), paused=paused), Survey(can_resize), ())
    assert [each.message for each in obstacle_findings(rules)] == messages


def test_a_permission_that_is_held_elsewhere_is_no_finding_about_boosts():
    rules = rules_of(snapshot_of(vpa()), BoostSettings(Options(), paused=True), Survey(True), ())
    rules.lacks_permission = True
    assert [*obstacle_findings(rules)] == []
