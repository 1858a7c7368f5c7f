"""Pods that a controller wants and has not created, and what keeps it from that."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from capacity.domain.admission.chunk import chunk_of_workload
from capacity.domain.admission.quotas import QuotaLedger
from capacity.domain.admission.refusals import pod_refusal
from capacity.domain.admission.replacements import charged
from capacity.domain.causes import Cause, CauseCode, Remedy
from capacity.domain.cluster.owners import topmost_owner
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.inventory.workloads import Refused
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.pools import Event
from capacity.domain.objects.workloads import OVER_QUOTA, REFUSALS, Workload, WorkloadStatus
from capacity.domain.simulation.wording import explain
from capacity.domain.why.coverage import has_events, is_read
from capacity.domain.why.question import Subject
from capacity.domain.why.report import Lacking, Stage

_PREAMBLE = re.compile(
    r"(\(combined from similar events\): )?"
    r"(Error creating( job)?: |[Cc]reate \w+ \S+ (for Pod \S+ )?in StatefulSet \S+ failed error: )?"
    r'(pods "[^"]*" is forbidden: )?'
)
# A webhook or a policy may say anything, so those come first.
_REFUSALS = (
    ("denied (the )?request", CauseCode.REFUSED, Remedy.CHANGE_POD),
    ("failed calling webhook", CauseCode.REFUSED, Remedy.MEND_WEBHOOK),
    (OVER_QUOTA, CauseCode.QUOTA, Remedy.RAISE_QUOTA),
    ("violates PodSecurity", CauseCode.REFUSED, Remedy.MEET_POD_SECURITY),
    ("serviceaccount .* not found", CauseCode.REFUSED, Remedy.CREATE_ACCOUNT),
    ("no PriorityClass with name|RuntimeClass .* not found", CauseCode.REFUSED, Remedy.CREATE_CLASS),
)


class _Complaint(NamedTuple):
    message: str
    at: datetime | None = None  # A condition has none: it stands until the controller succeeds.


class _Lack(NamedTuple):
    pods: int
    cause: Cause
    complaint: _Complaint | None


def uncreated_rows(subject: Subject, snapshot: Snapshot) -> Iterator[Lacking]:
    events: dict[tuple[str, str, str], list[Event]] = defaultdict(list)
    for each in (each for each in snapshot.events if each.reason in REFUSALS):
        about = each.involved_object
        events[about.namespace or each.namespace, about.kind, about.name].append(each)
    for key, workload in snapshot.workloads.items():
        # A manifest says what is wanted later, and not what is lacking now.
        maker = snapshot.edited.get(key, workload)
        lack = maker and _lack_of(maker, events.get((key.namespace, key.kind, key.name), []), snapshot)
        if maker and lack and subject.covers(maker, snapshot):
            count, cause, complaint = lack
            yield Lacking(
                namespace=key.namespace,
                workload=topmost_owner(maker, snapshot.by_uid) or str(key),
                state=Stage.NOT_CREATED,
                pods=count,
                **explain(cause)._asdict(),
                node_note="None is sought for a pod that does not exist.",
                said=complaint.message if complaint else "",
                said_at=complaint.at if complaint else None,
            )


def refused_pods(workload: Workload, snapshot: Snapshot) -> Iterator[Refused]:
    """Yield what a quota or admission keeps this workload from making, itself or through its parts."""
    for maker in (workload, *(each for each in snapshot.owned_by(workload) if isinstance(each, Workload))):
        if (lack := _lack_of(maker, [], snapshot)) and lack.cause.code != CauseCode.CONTROLLER:
            yield Refused(lack.pods, **explain(lack.cause)._asdict())


def _lack_of(maker: Workload, events: list[Event], snapshot: Snapshot) -> _Lack | None:
    if maker.metadata.deletion_timestamp or not kinds.find_watched(maker.key.group, maker.kind):
        return None
    complaint = _complaint_of(maker, events, snapshot)
    count = _missing(maker, bool(complaint), snapshot)
    cause = _cause(maker, count, complaint, snapshot) if count > 0 else None
    return _Lack(count, cause, complaint) if cause else None


def _complaint_of(maker: Workload, events: list[Event], snapshot: Snapshot) -> _Complaint | None:
    """Find the controller's last word. An Event from before its newest pod or Job is out of date."""
    made = [*snapshot.owned_by(maker), *filter(None, [snapshot.newest_child(maker)])] if events else []
    times = [at for each in (maker, *made) if (at := each.metadata.creation_timestamp)]
    current = [
        _Complaint(each.message, each.last_timestamp)
        for each in events
        if each.involved_object.uid in ("", maker.uid)
        and all((each.last_timestamp or at) >= at for at in times)
    ]
    if current:
        return max(current, key=lambda each: each.at.timestamp() if each.at else 0)
    conditions = maker.status.conditions if maker.status else ()
    return next((_Complaint(each.message) for each in conditions if each.is_refusal), None)


def _missing(maker: Workload, has_complained: bool, snapshot: Snapshot) -> int:
    """Count the pods that it should have made by itself."""
    if maker.spec.suspend or not (maker.status or has_complained):
        return 0
    status, wanted = maker.status or WorkloadStatus(), maker.desired_replicas
    counted_by_it = status.replicas
    match maker.kind:
        case "CronJob":
            return int(has_complained)
        case "Deployment":
            if sets := [each for each in snapshot.owned_by(maker) if isinstance(each, Workload)]:
                lacks_a_set = any(
                    each.is_refusal and each.type == "Progressing" for each in status.conditions
                )
                return wanted if lacks_a_set else wanted - sum(each.desired_replicas for each in sets)
            return max(wanted - status.replicas, int(has_complained and wanted > 0))
        case "DaemonSet":
            wanted, counted_by_it = status.desired_number_scheduled, status.current_number_scheduled
            if has_complained and counted_by_it >= wanted:  # A rollout that surges keeps the old pods.
                return wanted - status.updated_number_scheduled
        case "Job":
            if any(each.ends_a_job for each in status.conditions):
                return 0
            completions, counted_by_it = maker.spec.completions, status.active
            left = wanted * (not status.succeeded) if completions is None else completions - status.succeeded
            wanted = min(wanted, left)
    active = sum(each.count for each in snapshot.pods.groups_under(maker.uid) if each.model.is_active)
    # A status stands still while its controller is down, so the pods decide where all are known.
    has_all = snapshot.is_dumped and is_read(kinds.POD, maker.namespace, snapshot)
    return wanted - (active if has_all else max(active, counted_by_it))


def _cause(maker: Workload, count: int, complaint: _Complaint | None, snapshot: Snapshot) -> Cause | None:
    """Find what stops it. None if that is a pod without a node, which has a row of its own."""
    foreseen = _foreseen(maker, count, snapshot)
    if complaint:
        said = _as_said(complaint.message)
        return foreseen if foreseen and _is_alike(foreseen, said) else said
    if pod := _awaited(maker, snapshot):
        if pod.metadata.deletion_timestamp:
            remedy, detail = Remedy.END_NAMESAKE, f"its controller waits for {pod.name} to end"
        elif pod.spec.node_name:
            remedy, detail = (
                Remedy.MEND_EARLIER_POD,
                f"it starts its pods in order, and {pod.name} is not ready",
            )
        else:
            return None
        return Cause(CauseCode.CONTROLLER, remedy, names=(pod.name,), detail=detail)
    why = "has given no reason" if has_events(maker.namespace, snapshot) else "its Events could not be read"
    detail = f"the controller of {maker.key} has not created them, and {why}"
    return foreseen or Cause(CauseCode.CONTROLLER, Remedy.CHECK_CONTROLLER, detail=detail)


def _is_alike(foreseen: Cause, said: Cause) -> bool:
    """Say whether both are one refusal. Any rule may ask for a change of the pod, so that proves nothing."""
    return said.remedy in foreseen.remedies and said.remedy is not Remedy.CHANGE_POD


def _as_said(message: str) -> Cause:
    known = (each[1:] for each in _REFUSALS if re.search(each[0], message))
    code, remedy = next(known, (CauseCode.REFUSED, Remedy.CHANGE_POD))
    detail = " ".join(_PREAMBLE.sub("", message, count=1).split()).rstrip(".")
    return Cause(code, remedy, detail=detail or "its controller does not say why")


def _foreseen(maker: Workload, count: int, snapshot: Snapshot) -> Cause | None:
    """Find what would refuse its next pod, as a what-if does."""
    if not (maker.spec.template and maker.spec.template.spec.containers):
        return None
    # Only these keep one template, so that their pods show what admission adds to the next.
    if not (chunk := chunk_of_workload(maker, snapshot, from_pods=maker.kind in ("ReplicaSet", "Job"))):
        return None
    deadline = maker.spec.template.spec.active_deadline_seconds
    spec = replace(chunk.template.spec, active_deadline_seconds=deadline)
    fits = QuotaLedger().fits(*charged(spec, maker.namespace, snapshot))
    spent = next((each.refusal(count) for each in fits if not each.fits), None)
    return pod_refusal(spec, maker.namespace, snapshot) or spent


def _awaited(maker: Workload, snapshot: Snapshot) -> Pod | None:
    """Find the pod that must end or get ready before the next is made."""
    if maker.kind == "Deployment" and maker.spec.strategy and maker.spec.strategy.type == "Recreate":
        made = [pod for each in snapshot.owned_by(maker) for pod in snapshot.children_of(each)]
    else:
        made = snapshot.children_of(maker) if maker.kind in ("StatefulSet", "DaemonSet") else []
    pods = sorted((each for each in made if isinstance(each, Pod)), key=oldest_first)
    ending = (pod for pod in pods if pod.metadata.deletion_timestamp)
    unready = (pod for pod in pods if maker.starts_pods_in_order and not pod.is_ready)
    return next(ending, None) or next(unready, None)
