"""Finds what a buffer, an HPA or a VPA refers to, and tells what is missing from what is out of sight."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

import msgspec

from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects import kinds, selectors
from capacity.domain.objects.buffers import CapacityBuffer, ScalableRef
from capacity.domain.objects.hpas import HorizontalPodAutoscaler
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject, Malformed
from capacity.domain.objects.vpas import VerticalPodAutoscaler
from capacity.domain.objects.workloads import Workload, WorkloadKey
from capacity.domain.phrases import counted


class NotReadyError(Exception):
    """Why an object cannot be acted on. The message is shown to its author."""


class CannotReadError(NotReadyError):
    """Headroom cannot see what the object refers to, which says nothing about the object."""


class BadSelectorError(NotReadyError):
    """The workload is there, but nobody can tell which pods it selects."""


def find_workload(key: WorkloadKey, snapshot: Snapshot) -> Workload:
    builtin = kinds.find_watched(key.group, key.kind)
    if builtin:
        require_readable(builtin, key.name, key.namespace, snapshot)
    elif _awaits_look_up(key, snapshot):
        raise CannotReadError(f"{key} is not read yet")
    if workload := snapshot.workloads.get(key):
        if not builtin and workload.spec.replicas is None:
            raise NotReadyError(f"{key} has no scale subresource")
        return workload
    unreadable = snapshot.unreadable_workloads.get(key)
    if unreadable and unreadable.state != "not_found":
        raise CannotReadError(f"{key} cannot be read: {unreadable.reason}")
    groups = [each.group for each in kinds.WORKLOADS if each.name == key.kind and each.group != key.group]
    hint = f"; a {key.kind} needs apiGroup: {groups[0] or 'core'}" if groups else ""
    if unreadable and unreadable.reason:
        raise NotReadyError(f"{key} is not found: {unreadable.reason}{hint}")
    raise NotReadyError(f"{key.kind} {key.name} is not found in namespace {key.namespace}{hint}")


def selector_of(workload: Workload) -> selectors.Selector:
    """Read a workload's selector. As for the HPA controller, an empty one selects nothing."""
    try:
        if workload.kind == "ReplicationController":  # Its selector is plain labels, not yet checked.
            msgspec.convert(workload.spec.selector or {}, dict[str, str])
        return workload.selector or selectors.NOTHING
    except (selectors.SelectorError, msgspec.ValidationError) as error:
        raise BadSelectorError(f"the selector of {workload.key} is invalid: {error}") from error


def _awaits_look_up(key: WorkloadKey, snapshot: Snapshot) -> bool:
    if not key.group or snapshot.can_read(kinds.CUSTOM_WORKLOAD) or key in snapshot.unreadable_workloads:
        return False
    # One that is mirrored only as a possible owner of pods has no version, and its scale was not read.
    workload = snapshot.workloads.get(key)
    return not (workload and workload.metadata.resource_version)


def require_readable(kind: Kind[KubeObject], name: str, namespace: str, snapshot: Snapshot) -> None:
    if not snapshot.can_read(kind):
        raise CannotReadError(f"Headroom cannot list {kind.plural}")
    for found, malformed in snapshot.malformed.values():
        if (found, malformed.namespace, malformed.name) == (kind, namespace, name):
            raise NotReadyError(f"{kind.name} {name} is malformed: {malformed.error}")


def unlisted(needed: Iterable[Kind[KubeObject]], snapshot: Snapshot) -> list[str]:
    """Name the kinds that are not listed, as entries of an answer's `unverified`."""
    return [f"{kind.plural}, which Headroom cannot list" for kind in needed if not snapshot.can_read(kind)]


def malformed_kinds(snapshot: Snapshot, matters: Callable[[Kind[KubeObject], Malformed], bool]) -> list[str]:
    """Name the kinds with malformed objects, as entries of an answer's `unverified`."""
    return sorted({f"malformed {each[0].plural}" for each in snapshot.malformed.values() if matters(*each)})


def missing_pods(snapshot: Snapshot) -> list[str]:
    """Name the pods that a dump has lost, as an entry of an answer's `unverified`."""
    if not snapshot.missing_pods:
        return []
    return [f"the room of {counted(snapshot.missing_pods, 'pod')} that the cluster had and the dump lacks"]


def workload_key(namespace: str, ref: ScalableRef) -> WorkloadKey:
    return WorkloadKey(namespace, "" if ref.api_group == "core" else ref.api_group, ref.kind, ref.name)


class CustomKind(NamedTuple):
    namespace: str
    group: str
    kind: str


def custom_kinds_in_use(snapshot: Snapshot) -> dict[CustomKind, set[str]]:
    """List the custom kinds in use, each with its targets' names. The others matter only as owners."""
    wanted: dict[CustomKind, set[str]] = defaultdict(set)
    for target in filter(None, map(_custom_target, snapshot.where(_custom_target))):
        wanted[CustomKind(*target[:3])].add(target.name)
    for owner in (CustomKind(*each) for each in snapshot.owner_kinds if _is_custom(*each[1:])):
        referring = (
            snapshot.in_namespace(kind, owner.namespace) for kind in (kinds.HPA, kinds.VPA, kinds.BUFFER)
        )
        if any(map(_target, chain.from_iterable(referring))):
            wanted.setdefault(owner, set())
    return dict(wanted)


def _target(obj: KubeObject) -> WorkloadKey | None:
    if isinstance(obj, CapacityBuffer):
        return workload_key(obj.namespace, obj.spec.scalable_ref) if obj.spec.scalable_ref else None
    if isinstance(obj, HorizontalPodAutoscaler):
        return WorkloadKey.of_target(obj.namespace, obj.spec.scale_target_ref)
    if isinstance(obj, VerticalPodAutoscaler):
        return WorkloadKey.of_target(obj.namespace, obj.spec.target_ref)
    return None


def _custom_target(obj: KubeObject) -> WorkloadKey | None:
    return key if (key := _target(obj)) and _is_custom(key.group, key.kind) else None


def _is_custom(group: str, kind: str) -> bool:
    """No workload is custom in the core group, and a reference must not make Headroom list Secrets."""
    return bool(group) and not kinds.find_watched(group, kind)
