"""A buffer sizes itself on the sandbox, with time sped up, and real pods' waits are measured."""

import time
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.measuring import report
from capacity.domain.names import TARGET_ANNOTATION
from sandbox.cluster import Sandbox
from sandbox.kubelet import Kubelet
from sandbox.node_autoscaler import NodeAutoscaler
from tests.support import manifests
from tests.support.headroom import Headroom
from tests.support.waiting import eventually

MINUTE, ARRIVAL, MINUTES = 4, 10, 180  # Seconds, seconds, and sped-up minutes.
ENVIRONMENT = {"HEADROOM_SIZING_MINUTE_SECONDS": MINUTE, "PYTHONPATH": Path(__file__).parents[1]}
_DAYS = 10


def replicas_at(minute: int, rush: int) -> int:
    """Waves of 3 minutes, which are four times as high in the two hours around the daily `rush`."""
    is_rush = (minute - rush + 60) % 1440 < 120
    return 1 + Random(minute // 3).randint(0, 12 if is_rush else 3)


def run(directory: Path) -> None:
    with Sandbox(directory / "cluster") as box, Kubelet(box.api):
        shape = {"cpu": 2, "memory": "8Gi"}
        delays = {"scale_up_delay": ARRIVAL, "scale_down_after": 2 * MINUTE, "underused_below": 0.6}
        with NodeAutoscaler(box.api, shape=shape, max_nodes=30, **delays) as nodes:
            drive(directory, box)
        report("Closed loop: nodes bought", f"{len(nodes.added)} in {MINUTES} minutes")


def drive(directory: Path, box: Sandbox) -> None:
    """Takes any cluster in which Pending pods get nodes. The run begins half an hour before the rush."""
    box.api.create(manifests.deployment("web", replicas=1, cpu="900m", terminationGracePeriodSeconds=0))
    rush, sizes = int(time.time() / MINUTE) + 110, []
    with Headroom(directory, box, allow="reconcile,inject", env=ENVIRONMENT) as headroom:
        code = f"from benchmarks.closed_loop import make_up_history; make_up_history({rush})"
        headroom.run("manage", "shell", "-c", code).check_returncode()
        buffer = manifests.buffer("web", deployment="web", replicas=1)
        box.api.create(
            buffer | {"metadata": buffer["metadata"] | {"annotations": {TARGET_ANNOTATION: "95%"}}}
        )
        eventually(lambda: headroom.buffer("default", "web")["target"]["state"] == "learnt")
        before = None
        for minute in range(rush - 90 - 5, rush - 90 + MINUTES):
            time.sleep(max((minute + Random(minute).random()) * MINUTE - time.time(), 0))
            before = _rooms(headroom) if minute == rush - 90 else before
            box.api.patch("Deployment", "web", {"spec": {"replicas": replicas_at(minute, rush)}})
            sizes.append(headroom.buffer("default", "web")["replicas"])
        time.sleep(3 * ARRIVAL)
        rooms = _rooms(headroom) - before
        missed = headroom.results("findings/", code="target-missed")
    share = (rooms["free"] + rooms["buffer"] + rooms["preempted"]) / rooms.total()
    report("Closed loop: real pods that found room", f"{share:.1%} of {dict(rooms)}", "about 95%")
    report("Closed loop: its size", f"{sum(sizes) / len(sizes):.1f} on average, and at most {max(sizes)}")
    for finding in missed:
        report("Closed loop: finding", finding["message"])


def make_up_history(rush: int) -> None:
    from capacity.importing.made_up import replace_imported
    from capacity.models import Cluster

    end = int(time.time() / MINUTE) + 1
    minutes = range(end - _DAYS * 1440, end)
    past = {("default", "Deployment/web"): [replicas_at(each, rush) for each in minutes]}
    replace_imported(Cluster.objects.get(), minutes.start, end, past)


def _rooms(headroom: Headroom) -> Counter[str]:
    rows = headroom.results("waits/", workload="Deployment/web")
    return sum((Counter(each["by_room"]) for each in rows), Counter())
