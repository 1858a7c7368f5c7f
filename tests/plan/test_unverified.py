"""The gate passes only what it has checked."""

from itertools import count

import pytest

from capacity.domain.fit.storage import Storage
from capacity.plan.entries import FORMAT, FORMAT_VERSION, POD_COUNT, UNREAD
from tests.plan.test_changes import NODES, edited, gate
from tests.support.manifests import buffer, hpa, node, pod, pod_template
from tests.support.pools import node_pool, pool_node
from tests.support.shared import load_cases
from tests.support.what_if import running

__all__ = ["gate"]

CLUSTER = [*NODES, *running("db", "a")]
DOUBTS = [
    {"schedulerName": "volcano"},
    {"schedulingGroup": {"podGroupName": "gang"}},
    {"volumes": [{"name": "disk", "vsphereVolume": {"volumePath": "disk"}}]},
]


@pytest.mark.parametrize("doubt", DOUBTS, ids=lambda each: next(iter(each)))
def test_what_cannot_be_checked_passes_only_where_it_runs_today(gate, doubt):
    live = [*CLUSTER, *running("web", "a", "b", **doubt)]
    new = gate(CLUSTER, [edited(replicas=2, **doubt)], "--check")

    assert (new.code, new.json["change"]["passes"], new.json["change"]["state"]) == (3, False, "unverified")
    assert gate(CLUSTER, [edited(replicas=2, **doubt)], "--check", "--allow-unverified").code == 0
    assert gate(live, [edited(replicas=2, **doubt)], "--check").code == 0
    assert gate(live, [edited(replicas=3, **doubt)], "--check").code == 3
    assert gate(live, [edited(replicas=2, cpu="1100m", **doubt)], "--check").code == 3
    assert gate([*CLUSTER, *running("web", "a", "b")], [edited(replicas=2, **doubt)], "--check").code == 3


def test_the_headline_names_what_could_not_be_checked_and_never_says_that_it_fits(gate):
    run = gate(CLUSTER, [edited(replicas=2, **DOUBTS[1])], "--check", output="table")

    assert run.out.startswith(
        "The change could not be checked. shop/Deployment/web: the field schedulingGroup."
    )
    assert "It fits" not in run.out


def test_a_failure_counts_for_more_than_a_doubt(gate):
    assert gate(CLUSTER, [edited(replicas=20, **DOUBTS[0])], "--check", "--allow-unverified").code == 1


def test_a_workloads_own_field_and_a_bare_pods_count_too(gate):
    assert gate(CLUSTER, [edited(replicas=1, spec={"paused": True})], "--check").code == 3
    assert gate(CLUSTER, [pod("bare", "shop", **DOUBTS[1])], "--check").code == 3
    assert gate(CLUSTER, [pod("bare", "shop")], "--check").code == 0


def test_a_buffer_that_is_unverified_today_passes_and_a_new_or_changed_one_does_not(gate):
    shape, spare = pod_template(**DOUBTS[1]), buffer(template="shape", replicas=1)

    assert gate([*CLUSTER, shape, spare], [spare], "--check").code == 0
    assert gate([*CLUSTER, shape], [spare], "--check").code == 3
    assert gate([*CLUSTER, shape, spare], [buffer(template="shape", replicas=2)], "--check").code == 3
    assert gate([*CLUSTER, pod_template(), spare], [shape], "--check").code == 3


def test_a_buffers_doubt_is_new_by_what_it_is_about_and_not_by_its_words(gate, monkeypatch):
    def shape(*disks):
        claims = [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in disks]
        return pod_template(volumes=claims)

    def worded_anew(self, claims, are_shared=False):
        return [f"wording {next(wordings)}" for _ in claims]

    wordings = count()
    monkeypatch.setattr(Storage, "unverified", worded_anew)
    live = [*CLUSTER, shape("a", "b"), buffer(template="shape", replicas=1)]

    assert gate(live, [shape("b")], "--check").code == 0
    assert gate(live, [shape("a", "c")], "--check").code == 3


@pytest.mark.parametrize(
    "change", [edited(replicas=3), edited(replicas=2, image="new")], ids=["more", "rollout"]
)
def test_a_dump_that_a_filter_has_taken_pods_from_passes_nothing_that_needs_room(gate, plan, change):
    def dump(had):
        count = {"apiVersion": POD_COUNT.api_version, "kind": POD_COUNT.kind, "pods": had}
        return [
            *CLUSTER,
            *running("web", "a", "b"),
            pod_template(),
            buffer(template="shape", replicas=1),
            count,
        ]

    filtered = gate(dump(had=5), [change], "--check")

    assert gate(dump(had=3), [change], "--check").code == 0
    assert filtered.code == 3
    assert filtered.json["change"]["unchecked"] == [
        "The room of 2 pods that the cluster had and the dump lacks."
    ]
    assert [plan(dump(had)).json["buffers"][0]["state"] for had in (3, 5)] == ["healthy", "unverified"]


def test_a_base_without_nodes_passes_nothing_and_manifests_alone_do(gate, plan):
    assert gate(running("db", "a"), [edited(replicas=1)], "--check").code == 3
    assert plan([edited(replicas=1)], "--check").code == 0


def test_a_gang_is_not_passed(gate):
    (case,) = [each for each in load_cases("upstream-changes") if each["id"] == "gang"]
    assert gate(case["objects"], case["change"], *case["args"]).code in (1, 3)


def dumped(manifests):
    return [each | {"metadata": {"uid": f"{at}", **each["metadata"]}} for at, each in enumerate(manifests)]


@pytest.mark.parametrize(
    ("more", "replicas", "code"),
    [([], 3, 0), ([], 30, 1), ([node_pool(types=["m.4"])], 30, 0)],
)
def test_check_judges_the_what_if_that_was_asked_and_the_rest_gets_one_line(plan, more, replicas, code):
    short = [pod_template(cpu=9), *(buffer(f"b{each}", template="shape", replicas=1) for each in range(9))]
    cluster = dumped([pool_node("a"), node("b"), *running("web", "a"), *short, *more])
    run = plan(cluster, "--scale", f"shop/deploy/web={replicas}", "--check", output="table")

    assert run.code == code
    assert run.out.splitlines()[-1].startswith("The rest of the cluster: 9 buffers: 9 short.")
    assert "default/b0" not in run.out


def test_a_what_if_that_cannot_be_checked_exits_with_3(plan):
    cluster = dumped([*NODES, *running("web", "a", **DOUBTS[0])])
    assert plan(cluster, "--scale", "shop/deploy/web=2", "--check").code == 3


def test_a_dump_that_could_not_list_the_admission_policies_passes_no_new_pod(gate):
    unread = {"apiVersion": UNREAD.api_version, "kind": UNREAD.kind, "name": "ValidatingAdmissionPolicy"}

    assert gate([*CLUSTER, unread], [edited(replicas=1)], "--check").code == 3
    assert gate([*CLUSTER, unread], [edited("db", replicas=1)], "--check").code == 0


@pytest.mark.parametrize("base", [True, False])
def test_a_what_if_counts_the_change(gate, base):
    cluster, lost = dumped(CLUSTER), ("--without-nodes", "kubernetes.io/hostname=b", "--check")
    run = gate(cluster, [edited(replicas=5)], *lost, base=base)

    assert (run.code, run.json["change"]["short"], run.json["what_if"]["short"]) == (1, 0, 2)
    assert gate(cluster, [edited(replicas=3)], *lost, base=base).code == 0


@pytest.mark.parametrize("cluster", [CLUSTER, NODES, [*CLUSTER, hpa("gone", "shop")]])
def test_a_full_dump_proves_that_there_is_nothing_to_take_to_its_maximum(plan, cluster):
    head = {"apiVersion": FORMAT.api_version, "kind": FORMAT.kind, "version": FORMAT_VERSION}
    unread = {"apiVersion": UNREAD.api_version, "kind": UNREAD.kind, "name": "HorizontalPodAutoscaler"}
    inputs = [head, *dumped(cluster)], dumped(cluster), [head, *dumped(cluster), unread]

    assert [plan(each, "--hpa-max", "--check").code for each in inputs] == [0, 3, 3]
