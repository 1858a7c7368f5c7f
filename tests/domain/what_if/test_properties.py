"""What holds on the random clusters that the real scheduler is compared on."""

from copy import deepcopy
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.differential.clusters import NAMESPACES, random_cluster
from tests.support.manifests import buffer, deployment
from tests.support.snapshots import evaluate, snapshot_of
from tests.support.what_if import HOSTNAME, ask

seeded = settings(max_examples=80, derandomize=True, database=None, deadline=None)
seeds = st.integers(0, 2**32)


def case_of(seed):
    """A cluster with two workloads and their buffers, their new sizes, and a selector for one node."""
    random, cluster = Random(seed), random_cluster(seed, 0)
    manifests, scales = [*NAMESPACES, *cluster.nodes, *cluster.pods], []
    for name in ("first", "second"):
        workload = deployment(name, "shop", replicas=0)
        workload["spec"]["template"] = random_cluster(random.random(), 0).shape
        manifests += [workload, buffer(name, "shop", deployment=name, replicas=3)]
        scales.append(f"shop/deploy/{name}={random.randrange(30)}")
    named = [
        each["metadata"]["labels"][HOSTNAME]
        for each in cluster.nodes
        if HOSTNAME in each["metadata"]["labels"]
    ]
    return manifests, scales, [f"{HOSTNAME}={each}" for each in random.sample(named, min(1, len(named)))]


@seeded
@given(seeds)
def test_asking_changes_nothing_and_the_order_of_the_input_does_not_matter(seed):
    manifests, scales, lost = case_of(seed)
    snapshot = snapshot_of(*manifests)
    occupancy, results = deepcopy(snapshot.occupancy), evaluate(snapshot)

    report = ask(snapshot, *scales, without=lost)

    for table in ("used", "ports", "pods", "repellers"):
        assert getattr(snapshot.occupancy, table) == getattr(occupancy, table)
    assert evaluate(snapshot) == results
    assert {row["name"]: row["before"] for row in report["buffers"]} == {
        name: result.ready_replicas for name, result in results.items()
    }
    assert ask(Random(seed).sample(manifests, len(manifests)), *reversed(scales), without=lost) == report


@seeded
@given(seeds)
def test_no_core_is_counted_twice(seed):
    manifests, scales, _ = case_of(seed)
    snapshot = snapshot_of(*manifests)
    cpu = {name: result.chunk.demand.cpu for name, result in evaluate(snapshot).items()}

    report = ask(snapshot, *scales)

    before, after = ([zone["cpu"][moment] for zone in report["zones"]] for moment in ("before", "after"))
    taken = sum(row["placed"] * cpu[row["name"]] for row in report["workloads"])
    held = sum(row["after"] * cpu[row["name"]] for row in report["buffers"])
    assert all(amount >= 0 for parts in after for amount in parts.values())
    left = sum(parts["buffer"] + parts["free"] for parts in before) - taken - held
    assert left == sum(parts["free"] for parts in after)
