"""The workloads that a question gives a new size."""

from dataclasses import dataclass, field
from difflib import get_close_matches

from capacity.domain.hpa.review import find_target
from capacity.domain.objects import kinds
from capacity.domain.objects.workloads import Workload, WorkloadKey
from capacity.domain.snapshot import Snapshot
from capacity.domain.targets import CannotReadError, NotReadyError, find_workload
from capacity.domain.what_if.ownership import controllers_of
from capacity.domain.what_if.question import Question, Scale, WhatIfError

_SHORT_NAMES = {
    "deploy": "deployment",
    "sts": "statefulset",
    "rs": "replicaset",
    "rc": "replicationcontroller",
    "ds": "daemonset",
    "cj": "cronjob",
}


@dataclass(frozen=True)
class Target:
    workload: Workload
    replicas: int
    hpa: str = ""  # The one whose maximum this is.


@dataclass
class Scaling:
    targets: dict[WorkloadKey, Target] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)


def full_name(key: WorkloadKey) -> str:
    return f"{key.namespace}/{key}"


def is_from_files(snapshot: Snapshot) -> bool:
    """Files may leave out what the cluster has, so there an absence proves nothing."""
    return kinds.POD.name not in snapshot.kind_states


def scaling_of(question: Question, snapshot: Snapshot) -> Scaling:
    """A size that is asked for by name wins over an HPA's maximum."""
    scaling = _hpas_at_maximum(snapshot) if question.hpa_max else Scaling()
    for scale in question.scales:
        workload = _find(scale, snapshot)
        earlier = scaling.targets.get(workload.key)
        if earlier and not earlier.hpa and earlier.replicas != scale.replicas:
            raise WhatIfError("scale", f"{scale} is scaled to both {earlier.replicas} and {scale.replicas}")
        scaling.targets[workload.key] = Target(workload, scale.replicas)
    for key, target in [*scaling.targets.items()]:
        above = (each for each in controllers_of(target.workload, snapshot) if each != key)
        if outer := next((each for each in above if each in scaling.targets), None):
            del scaling.targets[key]
            scaling.notes.append(f"{full_name(key)} follows its controller, {outer}, which is scaled too.")
    return scaling


def _hpas_at_maximum(snapshot: Snapshot) -> Scaling:
    """Of two HPAs on one target, the higher maximum counts."""
    scaling = Scaling()
    for hpa in sorted(snapshot.all(kinds.HPA), key=lambda each: (each.namespace, each.name)):
        name = f"{hpa.namespace}/{hpa.name}"
        try:
            workload = find_target(hpa, snapshot)
        except NotReadyError as error:
            if isinstance(error, CannotReadError) or is_from_files(snapshot):
                scaling.unverified.append(f"HPA {name}, as {error}")
            else:
                scaling.notes.append(f"HPA {name} scales nothing: {error}.")
            continue
        earlier = scaling.targets.get(workload.key)
        if earlier is None or earlier.replicas < hpa.spec.max_replicas:
            scaling.targets[workload.key] = Target(workload, hpa.spec.max_replicas, hpa.name)
    if not snapshot.count(kinds.HPA) and is_from_files(snapshot):
        scaling.unverified.append("HPAs, as the input has none")
    elif not snapshot.count(kinds.HPA) and snapshot.can_read(kinds.HPA):
        scaling.notes.append("There is no HPA to take to its maximum.")
    return scaling


def _find(scale: Scale, snapshot: Snapshot) -> Workload:
    key = _key_of(scale, snapshot)
    try:
        workload = find_workload(key, snapshot)
    except NotReadyError as error:
        raise WhatIfError("scale", f"{scale}: {error}{_suggestion(key, snapshot)}") from error
    if workload.kind in kinds.WITHOUT_REPLICAS:
        raise WhatIfError("scale", f"{scale}: a {workload.kind} has no replicas to scale")
    if workload.kind == "ReplicaSet" and (owner := workload.metadata.controller):
        raise WhatIfError("scale", f"{scale}: {owner.kind}/{owner.name} sets its size, so scale that")
    return workload


def _key_of(scale: Scale, snapshot: Snapshot) -> WorkloadKey:
    """Reads a kind as kubectl does: `Deployment`, `deploy`, `deployments.apps` or `deployments.v1.apps`."""
    typed, _, group = scale.kind.lower().partition(".")
    typed = _SHORT_NAMES.get(typed, typed)

    def is_meant(kind: str, of_group: str) -> bool:
        in_group = not group or of_group in (group, group.partition(".")[2])
        return in_group and typed in (kind.lower(), f"{kind.lower()}s", f"{kind.lower()}es")

    for builtin in kinds.WORKLOADS:
        key = WorkloadKey(scale.namespace, builtin.group, builtin.name, scale.name)
        if is_meant(builtin.name, builtin.group):
            return key
    known = (*snapshot.workloads, *snapshot.unreadable_workloads)
    named = (key for key in known if (key.namespace, key.name) == (scale.namespace, scale.name))
    custom = sorted({key for key in named if is_meant(key.kind, key.group)})
    if len(custom) > 1:
        spellings = " or ".join(f"{key.kind}.{key.group}" for key in custom)
        raise WhatIfError("scale", f"{scale}: several groups have this kind, so write {spellings}")
    if not custom:
        raise WhatIfError("scale", f"{scale}: no {scale.kind} of this name is known in {scale.namespace}")
    return custom[0]


def _suggestion(key: WorkloadKey, snapshot: Snapshot) -> str:
    if key in snapshot.workloads:
        return ""
    nearby = {
        each.name: each
        for each in sorted(snapshot.workloads, key=lambda each: (each.namespace == key.namespace, each))
        if each.kind != "ReplicaSet" and (each.namespace == key.namespace or each.name == key.name)
    }
    close = get_close_matches(key.name, nearby, n=1)
    return f"; there is {full_name(nearby[close[0]])}" if close else ""
