from capacity.domain.objects.codec import convert
from capacity.domain.objects.pools import Event
from capacity.domain.pools.decisions import refusals_in, refused_buffers, worth_showing
from tests.support.manifests import buffer
from tests.support.snapshots import object_of, snapshot_of
from tests.support.what_if import running


def event(about, reason, second=0):
    obj, at = object_of(about), f"2026-03-02T09:00:{second:02}Z"
    involved = {"kind": about["kind"], "namespace": obj.namespace, "name": obj.name, "uid": obj.uid}
    fields = {"involvedObject": involved, "reason": reason, "message": "why", "lastTimestamp": at}
    return convert({"metadata": {"name": "e", "creationTimestamp": at}, **fields}, Event)


def test_only_the_last_word_is_a_refusal():
    refusal, promise = (
        event(buffer(), *each) for each in (("NotTriggerScaleUp", 5), ("TriggeredScaleUp", 9))
    )
    assert [*refused_buffers([refusal], snapshot_of(buffer())).values()] == ["why"]
    assert refusals_in([promise, refusal]) == {}


def test_what_is_said_of_siblings_is_one_line_about_their_workload():
    workload, *pods = running("web", "", "")
    events = [event(each, reason) for each in pods for reason in ("TriggeredScaleUp", "ScaleDown")]
    assert {said for _, said in worth_showing(events, snapshot_of(workload, *pods))} == {
        ("shop", "Deployment", "web", "Deployment/web", "TriggeredScaleUp: why")
    }
