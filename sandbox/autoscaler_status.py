"""The ConfigMap in which Cluster Autoscaler reports on itself, in its YAML format."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5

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


def status_config_map(groups: Sequence[GroupState], nodes: list[Object]) -> Object:
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f +0000 UTC")
    status = {
        "time": now,
        "autoscalerStatus": "Running",
        "clusterWide": _sections(groups[0], nodes),
        "nodeGroups": [_group(each, nodes) for each in groups],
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


def _group(group: GroupState, nodes: list[Object]) -> Object:
    """Named as EKS names a managed group."""
    own = _sections(group, [node for node in nodes if node["metadata"]["name"] in group.members])
    own["health"].update(
        cloudProviderTarget=len(group.members) + group.upcoming, minSize=0, maxSize=group.maximum
    )
    return {"name": f"eks-{group.name}-{uuid5(NAMESPACE_URL, group.name)}", **own}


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
