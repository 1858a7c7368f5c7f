"""The ConfigMap in which Cluster Autoscaler reports on itself, in its YAML format."""

from datetime import UTC, datetime
from typing import NamedTuple

import yaml

from sandbox.api import Object
from sandbox.builders import timestamp
from sandbox.objects import is_ready


class GroupState(NamedTuple):
    name: str
    members: tuple[str, ...]
    upcoming: int
    maximum: int
    drain_candidates: int


def status_config_map(group: GroupState, nodes: list[Object]) -> Object:
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f +0000 UTC")
    own = _sections(group, [node for node in nodes if node["metadata"]["name"] in group.members])
    own["health"].update(
        cloudProviderTarget=len(group.members) + group.upcoming, minSize=0, maxSize=group.maximum
    )
    status = {
        "time": now,
        "autoscalerStatus": "Running",
        "clusterWide": _sections(group, nodes),
        "nodeGroups": [{"name": group.name, **own}],
    }
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": "cluster-autoscaler-status",
            "namespace": "kube-system",
            "annotations": {"cluster-autoscaler.kubernetes.io/last-updated": now},
        },
        "data": {"status": yaml.safe_dump(status, sort_keys=False)},
    }


def _sections(group: GroupState, nodes: list[Object]) -> Object:
    probed = {"lastProbeTime": timestamp()}
    counts = {
        "registered": {"total": len(nodes), "ready": sum(map(is_ready, nodes)), "notStarted": 0},
        "longUnregistered": 0,
        "unregistered": 0,
    }
    candidates = {"status": "CandidatesPresent", "candidates": group.drain_candidates}
    return {
        "health": {"status": "Healthy", "nodeCounts": counts, **probed},
        "scaleUp": {"status": "InProgress" if group.upcoming else "NoActivity", **probed},
        "scaleDown": {**(candidates if group.drain_candidates else {"status": "NoCandidates"}), **probed},
    }
