"""From one entry to the object that a cluster would store for it."""

from typing import NamedTuple

import msgspec

from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.intake.documents import ManifestError, describe, read_manifest, read_well_formed
from capacity.domain.intake.programs import Programs, read_in_full
from capacity.domain.intake.signs import section
from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject, group_of
from capacity.domain.objects.workloads import WorkloadKey
from capacity.plan import admission, keda, limits
from capacity.plan.custom_objects import only_others_have_pods
from capacity.plan.entries import Entry, TypeMeta
from capacity.plan.text import InputError

UNREADABLE = (UnicodeError, ManifestError, msgspec.DecodeError, RecursionError)


class Reader(NamedTuple):
    snapshot: Snapshot
    programs: Programs
    namespace: str  # For an object that names none.

    def decode(self, entry: Entry, stated: TypeMeta) -> tuple[Kind[KubeObject], KubeObject] | None:
        """Return None for a kind that no decision reads."""
        if misspelling := admission.type_refusal(*stated):
            raise ManifestError(misspelling)
        is_plain = not admission.needs_manifest(*stated)
        if is_plain and (read := read_well_formed(*stated, entry.json, self.namespace)):
            return read
        manifest = msgspec.json.decode(entry.json)
        if isinstance(manifest, dict):
            manifest |= {"apiVersion": stated.api_version, "kind": stated.kind}
            if refusal := next(admission.manifest_refusals(manifest), None):
                raise ManifestError(f"{describe(manifest)}: {refusal}")
            if is_scaled_object(stated):
                manifest = keda.hpa_of(manifest)
        home, name = name_in(manifest, "")
        key = WorkloadKey(home, group_of(stated.api_version), stated.kind, name)
        is_custom = "." in key.group and not kinds.find_watched(key.group, key.kind)
        others_have_pods = is_custom and only_others_have_pods(key, self.snapshot)
        return read_manifest(manifest, self.namespace, others_have_pods)

    def accept(self, entry: Entry, stated: TypeMeta, kind: Kind[KubeObject], obj: KubeObject) -> None:
        """Refuse what no decision can go on with, and note what the struct has no fields for."""
        if refusal := admission.refusal_of(obj):
            raise ManifestError(f"{stated.kind} {obj.name}: {refusal}")
        read_in_full(kind, obj, entry.json, self.programs)


def as_bad_input(error: Exception, place: str) -> InputError:
    if isinstance(error, UnicodeError):
        return InputError(place, f"this is not UTF-8 or UTF-16 text: {error}")
    return InputError(place, limits.TOO_DEEP if isinstance(error, RecursionError) else str(error))


def is_scaled_object(stated: TypeMeta) -> bool:
    return stated.kind == keda.SCALED_OBJECT[1] and group_of(stated.api_version) == keda.SCALED_OBJECT[0]


def name_in(manifest: object, namespace: str) -> tuple[str, str]:
    metadata = section(manifest, "metadata")
    return str(metadata.get("namespace") or namespace), str(metadata.get("name"))
