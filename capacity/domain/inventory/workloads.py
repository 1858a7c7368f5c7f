"""The workloads that people name, as plain data."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from capacity.domain.buffers.chunk import chunk_of_workload
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import NotReadyError
from capacity.domain.fit.demand import scheduler_units
from capacity.domain.objects import kinds
from capacity.domain.objects.workloads import Workload


def named_workloads(snapshot: Snapshot) -> Iterator[Workload]:
    """Not the ReplicaSets and Jobs that another workload makes, nor custom owners that nothing scales."""
    for workload in snapshot.workloads.values():
        is_part = workload.kind in ("ReplicaSet", "Job") and workload.metadata.controller
        if not is_part and (
            workload.spec.template or workload.spec.replicas is not None or workload.kind == "CronJob"
        ):
            yield workload


def report_workload(workload: Workload, snapshot: Snapshot) -> dict[str, Any]:
    template, requests = workload.spec.template, {}
    with suppress(NotReadyError):  # It has no containers.
        requests = chunk.requests if (chunk := chunk_of_workload(workload, snapshot)) else {}
    # A scale subresource, all that is read of a custom kind, has neither a template nor readiness.
    counts_ready = template and workload.status and workload.kind not in kinds.WITHOUT_SCALE
    return {
        "namespace": workload.namespace,
        "name": workload.name,
        "kind": workload.kind,
        "api_group": workload.key.group,
        "workload": str(workload.key),
        "replicas": None if workload.kind in kinds.WITHOUT_REPLICAS else workload.desired_replicas,
        "ready_replicas": workload.status.ready_replicas if counts_ready and workload.status else None,
        "pod_cpu": scheduler_units("cpu", requests.get("cpu", 0)),
        "pod_memory": scheduler_units("memory", requests.get("memory", 0)),
    }
