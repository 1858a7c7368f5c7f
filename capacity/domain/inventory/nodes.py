"""How each node's CPU and memory are divided: used, boosted, held by buffers or pause pods, and free."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from capacity.domain.boost.loans import cpu_on_loan
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.held_room import Holders
from capacity.domain.names import ZONE_LABEL
from capacity.domain.objects import kinds
from capacity.domain.objects.cluster import Node

RESOURCES = ("cpu", "memory")


class NodeState(StrEnum):
    NOT_READY = "not_ready"
    CORDONED = "cordoned"
    READY = "ready"


class PlacedBuffer(NamedTuple):
    namespace: str
    name: str
    chunk_cpu: int
    chunk_memory: int
    placement: Mapping[str, int]


def report_nodes(snapshot: Snapshot, buffers: Iterable[PlacedBuffer]) -> Iterator[dict[str, Any]]:
    nodes, used = snapshot.node_table, snapshot.occupancy.used
    knows_pods = snapshot.can_read(kinds.POD)
    boosted: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for pod in snapshot.boosted_pods.values():
        if not pod.is_finished:
            boosted["cpu"][pod.spec.node_name] += cpu_on_loan(pod)
    paused: defaultdict[str, Counter[str]] = defaultdict(
        Counter, {name: Counter(each) for name, each in Holders.pause_pods(snapshot).occupancy.used.items()}
    )
    held: defaultdict[str, Counter[str]] = defaultdict(Counter)
    chunks: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for buffer in buffers:
        for name, count in buffer.placement.items():
            held["cpu"][name] += count * buffer.chunk_cpu
            held["memory"][name] += count * buffer.chunk_memory
            chunks[name].append({"namespace": buffer.namespace, "name": buffer.name, "chunks": count})

    allocatable = {resource: nodes.allocatable(resource).tolist() for resource in RESOURCES}
    for position, node in enumerate(nodes.nodes):
        name = node.name
        report = _describe(node) | {
            "pods": used.get("pods", {}).get(name, 0) + paused["pods"][name] if knows_pods else None,
            "buffers": chunks[name],
        }
        for resource in RESOURCES:
            total, requested = allocatable[resource][position], used.get(resource, {}).get(name, 0)
            report[resource] = total
            for part, amount in _divide(
                total, requested, boosted[resource][name], held[resource][name], paused[resource][name]
            ).items():
                report[f"{resource}_{part}"] = amount if knows_pods else None
        yield report


def _divide(total: int, requested: int, boosted: int, held: int, paused: int) -> dict[str, int]:
    room = max(total - requested, 0)
    # Chunks may lie in pause pods' room, and a placement may be a moment older than the pods that took it.
    held = min(held + paused, room)
    return {
        "used": min(requested - boosted, 2**63 - 1),
        "boosted": boosted,
        "buffer": held,
        "pause": min(paused, room),
        "free": room - held,
        "free_percent": 100 * (room - held) // total if total else 0,
    }


def _describe(node: Node) -> dict[str, Any]:
    state = NodeState.CORDONED if node.spec.unschedulable else NodeState.READY
    return {
        "name": node.name,
        "zone": node.metadata.labels.get(ZONE_LABEL, ""),
        "state": (state if node.is_ready else NodeState.NOT_READY).value,
        "version": node.status.node_info.kubelet_version,
        "labels": node.metadata.labels,
        "taints": [f"{each.key}={each.value}".rstrip("=") + f":{each.effect}" for each in node.spec.taints],
    }
