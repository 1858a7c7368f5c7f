import pytest

from capacity.domain.cluster.families import counted_pods, family_name
from capacity.domain.cluster.machines import SampleNode
from capacity.domain.objects import kinds
from capacity.domain.self_sizing.members import clientele_of, families_of, way_into
from tests.support.hpas import app
from tests.support.loads import targeted
from tests.support.manifests import node, pod, pod_template
from tests.support.snapshots import evaluate, object_of, snapshot_of

TAINT = {"key": "ci", "effect": "NoSchedule"}
NODES = [node("plain"), node("ci", labels={"karpenter.sh/nodepool": "ci"}, taints=[TAINT])]


@pytest.mark.parametrize(
    ("names", "family"),
    [
        ("Job/build-x7k2p Job/build-1887 Job/build-3f9a1c2 Job/build-42-bcdfg", "Job/build-"),
        ("Job/run-0b7e3f52-9d1a-4c55-8a10-abcdefabcdef", "Job/run-"),
        ("Pod/runner- Pod/runner-4vq9z Pod/runner-abcdefg12h", "Pod/runner-"),
        ("Pod/runner-t1_x-project-7-concurrent-0-k3j9x2ab", "Pod/runner-t1_x-project-7-concurrent-"),
        ("Job/agent-4is8u Job/agent-1aqzi Job/agent-p3ykv Job/agent-223j4", "Job/agent-"),
        ("Pod/ci-run-96l6l-build-pod Pod/ci-run-x7k2p-test-pod", "Pod/ci-run-"),
        ("EphemeralRunner/arc-runner-zx9wq", "EphemeralRunner/arc-runner-"),
    ],
)
def test_names_that_differ_in_a_generated_suffix_are_one_family(names, family):
    assert {family_name(each) for each in names.split()} == {family}


@pytest.mark.parametrize(
    "name",
    [
        "Job/migrate-users",
        "Job/backup-v2",
        "Job/sync-base64",
        "Job/build-amd64",
        "Deployment/web-12345",
        "Cluster/db-1",
        "Pod/x7k2p",
    ],
)
def test_other_names_stay(name):
    assert family_name(name) == name


def of_job(job, name, **options):
    manifest = pod(name, **{"labels": {"role": "runner"}} | options)
    manifest["metadata"]["ownerReferences"] = [
        {"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": job}
    ]
    return manifest


def test_pods_without_replicas_are_counted_by_family_while_they_need_room():
    cron = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": {}}
    pods = [
        of_job("ci-1", "a", nodeName="plain"),
        of_job("ci-2", "b"),
        of_job("ci-3", "done", nodeName="plain", status={"phase": "Succeeded"}),
        of_job("ci-4", "gated", schedulingGates=[{"name": "queue"}]),
        of_job("nightly-29977920", "c"),
        pod("debug-x7k2p"),
        pod("debug-b4c5d"),
    ]

    counts = counted_pods(snapshot_of(*NODES, *app(2), cron, *pods))

    assert {name: count for (_, name), count in counts.items()} == {
        "Job/ci-": 2,
        "CronJob/nightly": 1,
        "Pod/debug-": 2,
    }


@pytest.mark.parametrize(
    ("serves", "place", "members"),
    [
        ("role=runner", {}, {"Job/ci-": (1, 2)}),
        ("pool", {}, {"Pod/tool": (1, 0.5), "Job/ci-": (0.5, 2)}),
        (
            "pool",
            {"tolerations": [TAINT], "nodeSelector": {"karpenter.sh/nodepool": "ci"}},
            {"Job/ci-": (0.5, 2)},
        ),
    ],
)
def test_a_buffer_serves_the_families_of_its_selector_or_its_nodes_in_its_own_spare_pods(
    serves, place, members
):
    runners = [
        of_job(f"ci-{at}", each, cpu="2", nodeName=each, tolerations=[TAINT])
        for at, each in enumerate(("ci", "plain"))
    ]
    seen = snapshot_of(*NODES, *runners, pod("tool", cpu="500m", nodeName="plain"))
    families = families_of(seen.pods.groups(), seen)
    at_night = snapshot_of(*NODES, pod_template(**place), targeted(template="shape"))
    buffer, chunk = at_night.get(kinds.BUFFER, "default", "spare"), evaluate(at_night)["spare"].chunk

    found = clientele_of(buffer, serves, chunk, families, at_night)

    assert {each.workload: (each.share, each.size) for each in found.members} == members


def test_the_way_into_a_pool_is_its_own_label_and_its_taints():
    samples = [SampleNode(pool, object_of(each)) for pool, each in zip(("", "ci"), NODES, strict=True)]

    selector, tolerations = way_into("ci", samples)

    assert (selector, [each.key for each in tolerations]) == ({"karpenter.sh/nodepool": "ci"}, ["ci"])
