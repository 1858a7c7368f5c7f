from datetime import timedelta

import numpy as np
import pytest

from capacity.domain.authoring.draft import Draft, as_its_owner_wrote, merge_patch
from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.buffers.report import buffer_row
from capacity.domain.buffers.resizing import Resized, next_resize, noticed
from capacity.domain.buffers.status import status_document
from capacity.domain.buffers.writers import Rivals
from capacity.domain.cluster.steering import Learnt, Steering, TargetState
from capacity.domain.names import OWNER_SIZE_ANNOTATION, TARGET_ANNOTATION
from capacity.domain.objects.owner_size import resizing_patch
from capacity.domain.self_sizing.levels import Levels
from capacity.domain.self_sizing.misses import Measured, Miss, why_missed
from capacity.domain.self_sizing.targets import TargetError, parse_percent
from tests.support.boosts import quota
from tests.support.loads import targeted
from tests.support.manifests import deployment, hpa, node, pod_template
from tests.support.snapshots import NOW, object_of, snapshot_of

ALWAYS = "timezone: UTC; 0 * * * * for 1h: 9"
THEIRS = {"manager": "karpenter", "fieldsV1": {"f:status": {"f:replicas": {}}}}


def spare(is_theirs=False, **options):
    manifest = targeted(**{"deployment": "app"} | options)
    manifest["metadata"] |= {"uid": "u", "resourceVersion": "1", "managedFields": [THEIRS] * is_theirs}
    return manifest


def assessed(buffer, *others, size=7, state=TargetState.LEARNT, is_server=True, **steering):
    snapshot = snapshot_of(node("n", cpu=64), deployment(replicas=2), buffer, *others)
    if is_server:
        snapshot.steering = Steering({"u": Learnt(state, size)}, may_size=True)._replace(**steering)
    found = assess_buffers(snapshot, NOW, Rivals())
    return found.verdicts[0], {each.code for each in found.findings}


@pytest.mark.parametrize(("text", "percent"), [("95%", 95), (" 95 % ", 95), ("99.5", 99.5), ("97,5%", 97.5)])
def test_a_target_is_read_as_people_type_it(text, percent):
    assert parse_percent(text) == percent


@pytest.mark.parametrize("text", ["0.95", "100%", "high", "-95%", "95%%", "nan", "9" * 500])
def test_what_is_no_share_is_refused(text):
    with pytest.raises(TargetError, match="is not a share"):
        parse_percent(text)


@pytest.mark.parametrize(
    ("options", "others", "replicas"),
    [
        ({}, [], 7),
        ({"limits": {"cpu": "5"}}, [], 5),
        ({}, [quota({"requests.cpu": "4"})], 4),
        ({}, [hpa(maxReplicas=8)], 6),
        ({"annotations": {"serves": "pool"}}, [hpa(maxReplicas=8)], 7),
        ({"annotations": {"schedule": ALWAYS}}, [], 9),
    ],
)
def test_the_learnt_size_stays_within_every_bound_and_a_window_wins(options, others, replicas):
    assert assessed(spare(**options), *others)[0].result.replicas == replicas


@pytest.mark.parametrize(
    ("buffer", "given", "code"),
    [
        (spare(), {"size": None, "state": TargetState.TOO_LITTLE_HISTORY}, "target-not-learnt"),
        (spare(), {"size": None, "state": TargetState.STALE}, "target-not-learnt"),
        (spare(), {"may_size": False}, "target-cannot-apply"),
        (spare(is_theirs=True), {}, "target-cannot-apply"),
        (spare(is_theirs=True), {"may_resize": True, "backed_off": {"u"}}, "target-cannot-apply"),
        (spare(target="lots"), {}, "target-invalid"),
        (spare(target=None, annotations={"serves": "pool"}), {}, "target-invalid"),
        (spare(annotations={"serves": "a in ("}), {}, "target-invalid"),
        (spare(deployment=None, template="shape"), {}, "target-invalid"),
        (spare(target=None, annotations={"taget": "95%"}), {}, "annotation-misspelt"),
    ],
)
def test_the_specs_size_holds_and_a_finding_says_why(buffer, given, code):
    verdict, codes = assessed(buffer, pod_template(), **given)

    assert (verdict.result.replicas, code in codes) == (3, True)


@pytest.mark.parametrize(("pods", "replicas"), [(0, 5), (2, 7), (6, 7)])
def test_pods_that_came_since_the_size_was_chosen_have_used_part_of_it(pods, replicas):
    assert assessed(spare(), learnt={"u": Learnt(TargetState.LEARNT, 7, pods)})[0].result.replicas == replicas


def test_without_a_permission_it_shows_what_it_would_have_done():
    target = assessed(spare(), may_size=False)[0].result.target

    assert (target.replicas, target.applies) == (7, False)


@pytest.mark.parametrize("size", [0, 7, None])
def test_plan_takes_the_size_that_the_server_left_in_the_status(size):
    state = TargetState.STALE if size is None else TargetState.LEARNT
    server, _ = assessed(spare(), size=size, state=state)

    plan, _ = assessed(spare() | {"status": status_document(server.status(True, 1, NOW))}, is_server=False)

    assert plan.result.replicas == server.result.replicas == (3 if size is None else size)


def test_a_new_learnt_size_reaches_an_incremental_pass():
    snapshot, earlier = snapshot_of(node("n", cpu=64), deployment(), spare()), None
    for size in (4, 6):
        snapshot.steering = Steering({"u": Learnt(TargetState.LEARNT, size)}, may_size=True)
        earlier = assess_buffers(snapshot, NOW, earlier=earlier)
        assert earlier.verdicts[0].result.replicas == size


def resized(buffer, memory=None, **given):
    """The buffer after the write that is due."""
    verdict, _ = assessed(buffer, may_resize=True, **given)
    return merge_patch(buffer, next_resize(verdict.result, True, memory or Resized(), NOW) or {})


@pytest.mark.parametrize(
    "own", [{"replicas": 3}, {"replicas": 1, "percentage": 50}, {"replicas": None, "limits": {"cpu": 30}}]
)
def test_resize_writes_the_spec_and_puts_the_owners_values_back(own):
    buffer = merge_patch({}, spare(is_theirs=True, **own))

    written = resized(resized(buffer), size=11)

    assert (written["spec"]["replicas"], "percentage" in written["spec"]) == (11, False)
    assert resized(written, size=11) == written
    assert assessed(written, is_server=False)[0].result.replicas == 11
    assert buffer_row(assessed(written, may_resize=True)[0], {}).spec == buffer["spec"]
    assert resized(written, size=None, state=TargetState.STALE) == buffer
    assert merge_patch(written, resizing_patch(object_of(written), None)) == buffer
    untargeted = merge_patch(written, {"metadata": {"annotations": {TARGET_ANNOTATION: None}}})
    assert resized(untargeted)["spec"] == buffer["spec"]


def test_resize_serves_a_schedule_too():
    buffer = spare(is_theirs=True, target=None, annotations={"schedule": ALWAYS})

    assert resized(buffer)["spec"]["replicas"] == 9
    assert "schedule-cannot-apply" not in assessed(buffer, may_resize=True)[1]


def test_a_new_value_of_the_owners_is_kept_as_theirs():
    edited = merge_patch(resized(spare(is_theirs=True)), {"spec": {"replicas": 5}})

    assert noticed(object_of(edited), Resized("0"), NOW).paused_until is None
    assert resized(resized(edited), size=None, state=TargetState.STALE)["spec"]["replicas"] == 5


@pytest.mark.parametrize(
    "sync",
    [
        {"spec": {"replicas": 3}},
        {"spec": {"percentage": 50}},
        {"metadata": {"annotations": {OWNER_SIZE_ANNOTATION: None}}},
    ],
)
def test_it_backs_off_ever_longer_from_a_program_that_puts_the_size_back(sync):
    undone = merge_patch(resized(spare(is_theirs=True, percentage=50)), sync)

    first = noticed(object_of(undone), Resized("0"), NOW)
    again = noticed(object_of(undone), Resized("0", 1, NOW, first.annotations), NOW)

    assert (first.paused_until - NOW, again.paused_until - NOW) == (timedelta(hours=1), timedelta(hours=2))
    assert OWNER_SIZE_ANNOTATION not in resized(undone, first)["metadata"]["annotations"]
    retargeted = merge_patch(spare(is_theirs=True), {"metadata": {"annotations": {TARGET_ANNOTATION: "90%"}}})
    assert not noticed(object_of(retargeted), first, NOW).is_paused(NOW)


def test_an_edit_through_headroom_is_of_the_owners_values_and_is_no_undoing():
    live = resized(spare(is_theirs=True, percentage=50))

    edited = Draft("default", "spare", {"limits": {"cpu": 9}}, is_patch=True).applied_to(
        as_its_owner_wrote(live)
    )

    assert (edited["spec"]["replicas"], edited["spec"]["percentage"]) == (3, 50)
    assert noticed(object_of(edited), Resized("0"), NOW).paused_until is None


@pytest.mark.parametrize(
    ("asked", "held", "seconds", "why"),
    [
        (4, 2, 60, Miss.CUT),
        (2, 2, 60, Miss.SURGES),
        (4, 4, 900, Miss.LATE_NODES),
        (4, 4, 60, Miss.OTHER_PODS),
    ],
)
def test_a_missed_target_is_put_down_to_what_the_replay_shows(asked, held, seconds, why):
    levels, found = Levels(0, np.tile([0, 0, 0, 0, 4], 20)), Measured(80, 40, 40 * seconds)

    assert found.misses(95)
    assert why_missed(found, 95, levels, np.full(100, asked), np.full(100, held), 3, 120) is why


def test_a_few_waits_are_no_miss():
    assert not any(each.misses(95) for each in (Measured(10, 10), Measured(40, 4), Measured(1000, 70)))
