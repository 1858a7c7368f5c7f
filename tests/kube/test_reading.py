import json

import pytest

from capacity.domain.objects import kinds
from capacity.domain.objects.meta import Malformed
from capacity.kube import reading
from capacity.kube.client import Client, KubeError
from tests.support.manifests import buffer, pod
from tests.support.scripted_cluster import Refusal


def watch_pods(scripted, seconds=60):
    client = Client(scripted.context)
    *_, (_, position) = reading.list_pages(client, kinds.POD)
    return (changes for changes, _ in reading.watch(client, kinds.POD, position, seconds))


def next_names(batches):
    return [(change.obj.name, change.deleted) for change in next(filter(None, batches))]


def test_a_watch_starts_from_the_lists_version(scripted):
    scripted.put("pods", pod("listed"))
    batches = watch_pods(scripted)
    scripted.put("pods", pod("in-between"))
    assert next_names(batches) == [("in-between", False)]
    scripted.delete("pods", "listed")
    assert next_names(batches) == [("listed", True)]


def test_an_expired_version_ends_the_watch(scripted):
    batches = watch_pods(scripted)
    scripted.expire("pods")
    with pytest.raises(KubeError) as caught:
        next_names(batches)
    assert caught.value.status == 410


def test_a_silent_socket_ends_the_watch(scripted, monkeypatch):
    monkeypatch.setattr(reading, "_GRACE_SECONDS", -59.8)
    with pytest.raises(KubeError, match="does not answer"):
        next_names(watch_pods(scripted))


def test_a_watch_that_ends_at_once_is_not_repeated_at_once(scripted, monkeypatch):
    monkeypatch.setattr(reading, "_SHORTEST_WATCH_SECONDS", 60)
    scripted.ends_watches_at_once = True
    with pytest.raises(KubeError, match="ends as soon as it starts"):
        next_names(watch_pods(scripted))
    assert len(scripted.watches("pods")) == 1


def test_a_kind_is_listed_at_the_version_that_is_served(scripted):
    scripted.put("capacitybuffers", buffer(version="v1alpha1"))
    scripted.refuse = lambda request: Refusal(404) if len(scripted.requests) == 1 else None
    [(objects, position)] = reading.list_pages(Client(scripted.context), kinds.BUFFER)
    assert [each.name for each in objects] == ["spare"]
    assert "/v1alpha1/" in position.path


@pytest.mark.parametrize("cpu", ["lots", "1e999999999", ["1"]])
def test_an_object_that_cannot_be_read_keeps_its_identity(cpu):
    manifest = pod("odd")
    manifest["metadata"]["uid"] = "its-uid"
    manifest["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu
    obj = reading.read_object(kinds.POD, json.dumps(manifest).encode())
    assert (type(obj), obj.name, obj.uid) == (Malformed, "odd", "its-uid")
