"""The pods that come with a node: DaemonSets' and static ones. No other pod ever gets their room."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import compress

from capacity.domain.admission.chunk import chunk_of_workload, template_of
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import NotReadyError
from capacity.domain.fit.demand import Demand, demand_of_spec
from capacity.domain.fit.domains import Mask
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.fit.taints import CORDONED, UNDER_PRESSURE, tolerating
from capacity.domain.objects import kinds
from capacity.domain.objects.cluster import Node
from capacity.domain.objects.meta import group_of
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.workloads import WorkloadKey

Overhead = Mapping[WorkloadKey, Demand]  # By DaemonSet, or by the pod itself.


_OF_DAEMONS = tolerating(*CORDONED, *UNDER_PRESSURE)


def as_daemon(demand: Demand) -> Demand:
    """Adds the tolerations that the DaemonSet's controller adds."""
    return demand._replace(tolerations=demand.tolerations + _OF_DAEMONS)


def daemon_demands(snapshot: Snapshot) -> Overhead:
    demands = {}
    for workload in snapshot.all(kinds.DAEMON_SET):
        try:
            if chunk := chunk_of_workload(workload, snapshot, from_pods=False):
                demands[workload.key] = chunk.demand
        except NotReadyError:
            continue  # It has no containers, and so makes no pod.
    return demands


def overhead_of(node: Node, pods: Iterable[Pod], daemons: Overhead) -> Overhead:
    return overheads_of([(node, [*pods])], daemons)[0]


def overheads_of(nodes: Sequence[tuple[Node, Sequence[Pod]]], daemons: Overhead) -> list[Overhead]:
    """For each node, these pods of its own, and one of each other DaemonSet that would run on it."""
    table = NodeTable(node for node, _ in nodes)
    runs = [*zip(*(_runs_on(table, each).tolist() for each in daemons.values()), strict=True)]
    # A pool has thousands of machines, and a few nodes that they are like.
    of_daemons = cache(lambda running: dict(compress(daemons.items(), running)))
    own = {id(pod): pod for _, pods in nodes for pod in pods}
    demands = {at: (_key_of(pod), _demand_of(pod)) for at, pod in own.items()}
    return [
        of_daemons(runs[table.index[node.name]] if runs else ()) | dict(demands[id(pod)] for pod in pods)
        for node, pods in nodes
    ]


def _demand_of(pod: Pod) -> Demand:
    template = template_of(pod)
    return demand_of_spec(pod.namespace, template.metadata.labels, template.spec)


def _key_of(pod: Pod) -> WorkloadKey:
    for owner in pod.metadata.owner_references:
        if owner.kind == kinds.DAEMON_SET.name:
            return WorkloadKey(pod.namespace, group_of(owner.api_version), owner.kind, owner.name)
    return WorkloadKey(pod.namespace, "", kinds.POD.name, pod.name)


def _runs_on(nodes: NodeTable, daemon: Demand) -> Mask:
    """A cordon does not keep a DaemonSet's pod away."""
    runs = nodes.matching(daemon.node_rules) & nodes.tolerated(daemon.tolerations)
    for resource, amount in daemon.requests:
        runs &= nodes.allocatable(resource) >= amount
    return runs
