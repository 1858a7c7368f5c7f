"""Pods that repeat the one before them are loaded in bulk, and must come out as they do one by one."""

import copy
import json
from itertools import compress
from random import Random

import pytest

from capacity.domain.objects import codec, kinds
from capacity.kube.reading import read_object
from capacity.plan import loading, records
from capacity.plan.entries import FORMAT, FORMAT_VERSION
from capacity.plan.loading import load, load_dump
from capacity.plan.reading import Reader
from capacity.plan.records import as_sealed_list, is_sealed, shortened
from capacity.plan.stored import Stored
from capacity.plan.text import InputError
from tests.support.manifests import node, pod

OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "of-web", "controller": True}


def stored(number, on="a"):
    at = f"2026-01-01T00:00:{number:02}Z"
    types = ("Initialized", "Ready", "ContainersReady", "PodScheduled")
    conditions = [
        {"type": each, "status": "True", "lastTransitionTime": f"2026-01-01T00:0{minute}:{number:02}Z"}
        for minute, each in enumerate(types)
    ]
    made = pod(f"web-{number}", nodeName=on, status={"phase": "Running"})
    made["status"] |= {"startTime": at, "conditions": conditions}
    made["metadata"] |= {"uid": f"uid-{number}", "creationTimestamp": at, "ownerReferences": [OWNER]}
    return made


def requiring(name, field="matchFields", key="metadata.name"):
    terms = {"nodeSelectorTerms": [{field: [{"key": key, "operator": "In", "values": [name]}]}]}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}


def as_kubectl_shows(made):
    token = f"kube-api-access-{made['metadata']['name']}"
    made["spec"]["volumes"] = [{"name": token, "projected": {}}]
    made["spec"]["containers"][0]["volumeMounts"] = [{"name": token}]
    running = {"running": {"startedAt": made["status"].get("startTime")}}
    made["status"]["containerStatuses"] = [{"name": "main", "containerID": token, "state": running}]


def restarted(made):
    as_kubectl_shows(made)
    made["status"]["containerStatuses"][0]["restartCount"] = 1


ODDITIES = (
    lambda each: each["spec"].update(requiring(each["spec"].get("nodeName", "a"))),
    lambda each: each["spec"].update(
        requiring(each["spec"].get("nodeName", "a"), "matchExpressions", "host")
    ),
    lambda each: each["spec"].update(requiring("a")),
    lambda each: each["spec"].pop("nodeName", None),
    lambda each: each["spec"].update(containers=pod(cpu="2")["spec"]["containers"]),
    lambda each: each["status"].update(phase="Succeeded"),
    lambda each: each["status"].update(conditions=None),
    lambda each: each["status"].pop("startTime", None),
    lambda each: each["metadata"].update(uid="uid-1"),
    lambda each: each["metadata"].update(name="web-2"),
    lambda each: each["metadata"].update(namespace="other"),
    lambda each: each["metadata"].update(labels={"tier": "web"}),
    lambda each: each["metadata"].update(annotations={"kube-headroom.io/note": "keeps every condition"}),
    lambda each: each["metadata"].update(deletionTimestamp="2026-01-02T00:00:00Z"),
    lambda each: each["metadata"].pop("creationTimestamp", None),
    lambda each: each["metadata"].pop("uid", None),
    lambda each: each.update(kind="Menu"),
    lambda each: each["status"]["conditions"] and each["status"]["conditions"].reverse(),
    as_kubectl_shows,
    restarted,
)


def loaded(pods):
    items = [node("a"), node("b"), node("c"), *pods]
    return load_dump("dump", json.dumps({"apiVersion": "v1", "kind": "List", "items": items}).encode())


def contents(pods):
    return contents_of(loaded(copy.deepcopy(pods)))


def contents_of(found):
    snapshot = found.snapshot
    assert sum(each.count for each in snapshot.pods.groups()) == len(snapshot.pods)
    on_nodes = [snapshot.pods_on(each) for each in "abc"]
    counts = snapshot.occupancy.used, snapshot.occupancy.pods, snapshot.owner_kinds, found.objects
    return {each.uid: each for each in snapshot.all(kinds.POD)}, on_nodes, snapshot.pending_pods, counts


def odd_clusters():
    clusters, chance = [], Random(1)
    for _ in range(200):
        pods = [stored(number, chance.choice("abc")) for number in range(8)]
        for change in chance.sample(ODDITIES, 2):
            start = chance.randrange(8)
            for each in pods[start : start + chance.choice((1, 3, 8))]:
                change(each)
        clusters.append(pods)
    return clusters


def as_dumped(pods, shorten=shortened):
    read = [read_object(kinds.POD, json.dumps(each).encode()) for each in pods]
    return [codec.to_document(each) | {"apiVersion": "v1", "kind": "Pod"} for each in shorten(read)]


def sealed(items):
    head = {"apiVersion": FORMAT.api_version, "kind": FORMAT.kind, "version": FORMAT_VERSION}
    return b"".join(as_sealed_list(json.dumps(each).encode() for each in (head, *items)))


@pytest.mark.parametrize("at_once", [2, 200])
def test_pods_in_bulk_equal_the_same_pods_one_by_one(monkeypatch, at_once):
    monkeypatch.setattr("capacity.plan.stored._AT_ONCE", at_once)
    clusters = odd_clusters()
    in_bulk = [*map(contents, clusters)]
    monkeypatch.setattr(loading, "runs_in", iter)
    monkeypatch.setattr(Stored, "add", lambda _, entries: entries)
    assert in_bulk == [*map(contents, clusters)]


@pytest.mark.parametrize("copies", [1, 2], ids=["once", "twice"])
def test_a_dumps_like_pods_give_the_pods_that_they_stand_for(monkeypatch, copies):
    monkeypatch.setattr(records, "_MOST_PODS", 4)
    written = 0
    for pods in odd_clusters()[:100]:
        short = as_dumped(pods)
        written += sum("likePods" in each for each in short)
        assert contents(short * copies) == contents(as_dumped(pods, list) * copies)
    assert written > 100


def test_like_pods_come_back_whole_from_a_sealed_dump_and_from_a_list_within_a_list():
    pods = [stored(number, on) for number, on in enumerate("abc")]
    for each in pods:
        each["metadata"] |= {"namespace": "shop", "generateName": "web-"}
    (item,) = as_dumped(pods)

    # A filter goes by these, and an earlier release stops at a pod without a name.
    assert (item["kind"], item["metadata"]["namespace"]) == ("Pod", "shop")
    assert not item["metadata"].keys() & {"name", "generateName"}
    for found in (load_dump("dump", sealed([item])), loaded([{"kind": "List", "items": [item]}])):
        assert [*found.snapshot.all(kinds.POD)] == [*loaded(pods).snapshot.all(kinds.POD)]


@pytest.mark.parametrize(
    "edit",
    [
        lambda item: item["status"]["conditions"].pop(),
        lambda item: item["likePods"]["nodes"].pop(),
        lambda item: item["spec"].update(nodeName="b"),
    ],
    ids=["a condition", "a node", "their node"],
)
def test_like_pods_that_an_edit_has_broken_are_refused(edit):
    edit(*(items := as_dumped([stored(number) for number in range(3)])))
    with pytest.raises(InputError, match=r"items\[3\].*likePods does not match"):
        loaded(items)


@pytest.mark.parametrize("required", "ab")
def test_like_pods_that_an_edit_ties_to_one_node_all_require_that_node(required):
    (item,) = as_dumped([stored(number, on) for number, on in enumerate("abc")])
    item["spec"] |= requiring(required)
    pods = [*loaded([item]).snapshot.all(kinds.POD)]
    affinities = [codec.to_document(each.spec.affinity) for each in pods]
    assert affinities == [requiring(required)["affinity"]] * 3


def test_a_sealed_dump_gives_the_pods_that_it_gives_without_its_seal():
    for pods in odd_clusters()[:100]:
        is_stored = (each["metadata"].keys() >= {"uid", "creationTimestamp"} for each in pods)
        for each in (pods := [*compress(pods, is_stored)]):
            each["metadata"].setdefault("namespace", "default")
        dump = sealed(as_dumped(pods))
        assert contents_of(load_dump("dump", dump)) == contents_of(load_dump("dump", dump + b"\n"))


def test_a_dump_that_is_written_again_after_it_was_loaded_changes_no_pod(tmp_path):
    dump = sealed(as_dumped([stored(number) for number in range(3)]))
    (path := tmp_path / "dump.json").write_bytes(dump)
    found = load([str(path)])
    path.write_bytes(dump.replace(b"2026", b"2030"))
    assert contents_of(found) == contents_of(load_dump("dump", dump))


@pytest.mark.parametrize("count", [1, 3])
def test_a_dump_is_checked_again_once_it_is_edited(count):
    dump = sealed(as_dumped([stored(number) for number in range(count)]))
    assert (is_sealed(dump), load_dump("dump", dump).snapshot.count(kinds.POD)) == (True, count)
    with pytest.raises(InputError, match="is negative"):
        load_dump("dump", dump.replace(b'"cpu": "', b'"cpu": "-'))


@pytest.mark.parametrize("change", [len, ODDITIES[0], as_kubectl_shows], ids=["plain", "daemon", "kubectl"])
def test_only_the_first_of_like_pods_is_read_in_full(monkeypatch, change):
    read, accept = [], Reader.accept
    monkeypatch.setattr(Reader, "accept", lambda *args: (read.append(args[3]), accept(*args)))
    pods = [stored(number, on) for number, on in enumerate("abc")]
    for each in pods:
        change(each)
    assert (loaded(pods).snapshot.count(kinds.POD), read.count(kinds.POD)) == (3, 1)


def test_a_replica_with_a_bad_time_is_refused_at_its_own_place():
    pods = [stored(number) for number in range(3)]
    pods[2]["status"]["startTime"] = "yesterday"
    with pytest.raises(InputError, match=r"items\[5\].*startTime"):
        loaded(pods)
