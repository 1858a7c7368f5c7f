"""History records which machines room was on, and no price."""

from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.buffers.report import buffer_row
from capacity.domain.cluster.machines import CAPACITY_TYPE_LABEL
from capacity.domain.inventory.workloads import report_workload
from capacity.domain.names import INSTANCE_TYPE_LABEL
from tests.support.manifests import buffer, node, pod_template
from tests.support.snapshots import NOW, snapshot_of
from tests.support.what_if import running

NODES = [
    node("a", cpu=4, labels={INSTANCE_TYPE_LABEL: "m5"}),
    node("b", cpu=4, labels={INSTANCE_TYPE_LABEL: "m5", CAPACITY_TYPE_LABEL: "spot"}),
    node("c", cpu=2),
]


def test_a_buffer_has_its_share_of_each_machine():
    snapshot = snapshot_of(*NODES, pod_template(), buffer(template="shape", replicas=10))
    (verdict,) = assess_buffers(snapshot, NOW).verdicts
    assert buffer_row(verdict, {}).machines == {"m5": [4, 1], "m5/spot": [4, 1], "": [2, 1]}


def test_a_workload_has_that_of_its_pods():
    snapshot = snapshot_of(*NODES, *running("web", *"aab"))
    (web,) = (each for each in snapshot.workloads.values() if each.kind == "Deployment")
    assert report_workload(web, snapshot).machines == {"m5": [2, 0.5], "m5/spot": [1, 0.25]}
