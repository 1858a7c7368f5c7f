"""The workloads that people name, as plain data."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Annotated

from capacity.domain.admission.chunk import Chunk, chunk_of_workload
from capacity.domain.admission.defaults import limit_range_items
from capacity.domain.admission.edits import pod_template_of
from capacity.domain.boosts.options import Options
from capacity.domain.boosts.policies import Policies
from capacity.domain.boosts.wanted import wanted_boosts
from capacity.domain.cluster.machines import Shares, shares_of
from capacity.domain.cluster.owners import controllers_above
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import NotReadyError
from capacity.domain.fit.demand import scheduler_units
from capacity.domain.objects import kinds
from capacity.domain.objects.boosts import StartupCPUBoost
from capacity.domain.objects.cluster import Node
from capacity.domain.objects.meta import KubeObject
from capacity.domain.objects.workloads import Workload, WorkloadKey
from capacity.domain.reports import Big, Mark, Name, Report, Stored, WorkloadName


class Refused(Report):
    pods: int
    cause_code: str
    cause: str
    fix: str


class WorkloadReport(Report, kw_only=True):
    namespace: Name
    name: Name
    kind: Annotated[str, Stored(64)]
    api_group: Annotated[str, Stored(253)]
    workload: Annotated[WorkloadName, "Kind/name: other lists take it as `?workload=`."]
    replicas: int | None
    ready_replicas: int | None
    pod_cpu: Annotated[Big, "Millicores that one pod requests."] = 0
    pod_memory: Annotated[Big, "Bytes that one pod requests."] = 0
    machines: Annotated[Shares, Mark.UNLISTED]
    boost_policies: Annotated[list[dict[str, str]], Mark.UNLISTED]
    refused: Annotated[list[Refused], "Its pods that a quota or admission keeps from being created."] = []


def named_workloads(workloads: Iterable[Workload]) -> Iterator[Workload]:
    """Leave out the ReplicaSets and Jobs that a workload makes, and custom owners that nothing scales."""
    for workload in workloads:
        is_part = workload.kind in ("ReplicaSet", "Job") and workload.metadata.controller
        if not is_part and (
            workload.spec.template or workload.spec.replicas is not None or workload.kind == "CronJob"
        ):
            yield workload


def workloads_touched(changed: Collection[KubeObject], snapshot: Snapshot) -> set[WorkloadKey]:
    """Find the workloads that came, changed or went, and those above such a workload or pod."""
    found = (
        each
        for obj in changed
        for each in (obj, *(owner for _, owner in controllers_above(obj, snapshot.by_uid)))
    )
    # A VPA changes with each recommendation, so its effect on these waits for the next look at all.
    boosted = {obj.namespace for obj in changed if isinstance(obj, StartupCPUBoost)}
    selected = (key for key in snapshot.workloads if key.namespace in boosted) if boosted else ()
    return {*selected, *(each.key for each in found if isinstance(each, Workload))}


def report_workload(
    workload: Workload, snapshot: Snapshot, refused: Iterable[Refused] = ()
) -> WorkloadReport:
    template, chunk = workload.spec.template, None
    with suppress(NotReadyError):  # It has no containers.
        chunk = chunk_of_workload(workload, snapshot)
    requests = chunk.requests if chunk else {}
    # A scale subresource, all that is read of a custom kind, has neither a template nor readiness.
    counts_ready = template and workload.status and workload.kind not in kinds.WITHOUT_SCALE
    return WorkloadReport(
        namespace=workload.namespace,
        name=workload.name,
        kind=workload.kind,
        api_group=workload.key.group,
        workload=str(workload.key),
        replicas=None if workload.kind in kinds.WITHOUT_REPLICAS else workload.desired_replicas,
        ready_replicas=workload.status.ready_replicas if counts_ready and workload.status else None,
        pod_cpu=scheduler_units("cpu", requests.get("cpu", 0)),
        pod_memory=scheduler_units("memory", requests.get("memory", 0)),
        machines=shares_of(requests, _nodes_under(workload, snapshot)),
        boost_policies=[*_boost_policies(workload, chunk, snapshot)],
        refused=[*refused],
    )


def _nodes_under(workload: Workload, snapshot: Snapshot) -> Iterator[tuple[Node, int]]:
    """List the nodes of its pods and of its ReplicaSets', each with their number."""
    pods = Counter[str]()
    for owner in (workload, *snapshot.owned_by(workload)):
        for group in snapshot.pods.groups_under(owner.uid):
            pods.update(group.nodes if group.model.is_active else ())
    return ((node, pods[name]) for name in sorted(pods) if (node := snapshot.get(kinds.NODE, "", name)))


def _boost_policies(workload: Workload, chunk: Chunk | None, snapshot: Snapshot) -> Iterator[dict[str, str]]:
    """List the StartupCPUBoosts that select its pods, the oldest first, each with why it does nothing."""
    namespace = workload.namespace
    if not (boosts := snapshot.in_namespace(kinds.STARTUP_CPU_BOOST, namespace)):
        return
    if not (template := pod_template_of(workload) or snapshot.newest_pod(workload)):
        return
    sources = snapshot.in_namespace(kinds.VPA, namespace), boosts
    policies = snapshot.cached(f"policies in {namespace}", sources, lambda: Policies(*sources, Options()))
    matching = policies.matching(namespace, template.metadata.labels, str(workload.key))
    spec, ranges = (chunk.template if chunk else template).spec, limit_range_items(snapshot, namespace)
    for each in (each for each in matching if not each.workload):
        if each is not matching[0]:
            idle = f"{matching[0]} comes first."
        elif not (each.error or wanted_boosts(each.source, spec, ranges, 0)):
            idle = "It matches no container that can be boosted."
        else:
            idle = ""
        yield {"name": each.source.name, "error": each.error, "idle": idle}
