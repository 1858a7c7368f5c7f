"""How long a slow pod takes to start on a real kubelet, with a boost and without."""

import sys
from datetime import datetime
from functools import partial

from benchmarks.measuring import interleaved, report_ratio
from tests.node import cluster
from tests.support.boosts import record_on, startup_cpu_boost
from tests.support.chart import NAMESPACE, RELEASE


def _seconds_to_ready(app: str) -> float:
    """From the pod's creation, by its own timestamps, which are whole seconds."""
    cluster.apply(cluster.slow_pod("timed", app))
    cluster.kubectl("wait", "--for=condition=Ready", "pod/timed", f"--timeout={cluster.PATIENCE}s")
    pod = cluster.get("pod", "timed")
    assert (record_on(pod) or {}).get("outcome") == {"boosted": "full", "plain": None}[app]
    cluster.kubectl("delete", "pod", "timed")
    return (
        cluster.ready_at(pod) - datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    ).total_seconds()


def main(rounds: int) -> None:
    cluster.make_namespaces()
    try:
        cluster.install(powers=["boost"])
        cluster.boost_when_ready(
            startup_cpu_boost("boosted", cluster.APPS, percent=400, seconds=0, condition="Ready")
        )
        sides = interleaved(
            rounds, partial(_seconds_to_ready, "plain"), partial(_seconds_to_ready, "boosted")
        )
        report_ratio("Start on a real kubelet, at 100m / boosted to 500m", *sides, "s", "")
    finally:
        cluster.helm("uninstall", RELEASE, "--no-hooks", "--ignore-not-found")
        cluster.kubectl("delete", "namespace", NAMESPACE, cluster.APPS, "--wait=false")


main(int(sys.argv[1]))
