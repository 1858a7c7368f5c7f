"""Load: from file names to a snapshot."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from mmap import mmap
from pathlib import Path

import msgspec

from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.findings import Finding
from capacity.domain.intake.documents import ManifestError, has_uid_of_manifest
from capacity.domain.intake.programs import Programs, as_workload
from capacity.domain.intake.slimming import slim_event
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.hpas import PodMetrics
from capacity.domain.objects.kinds import Kind, KindState
from capacity.domain.objects.meta import KubeObject, Slim, group_of
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.pools import Event, NodePool
from capacity.domain.objects.workloads import Workload
from capacity.domain.validation.applied import Applied
from capacity.domain.what_if.verdict import Usage
from capacity.plan import admission
from capacity.plan.entries import (
    EVENT,
    FORMAT,
    FORMAT_VERSION,
    LISTED,
    POD_COUNT,
    POD_USAGE,
    SERVED,
    SERVICE_ACCOUNT,
    UNREAD,
    Entry,
    TypeMeta,
)
from capacity.plan.inventory import Inventory
from capacity.plan.json_reader import open_lists, read_json, read_list
from capacity.plan.reading import UNREADABLE, Reader, as_bad_input, is_scaled_object, name_in
from capacity.plan.records import PodUsage, is_sealed
from capacity.plan.replicas import Run, runs_in
from capacity.plan.sources import Source, read_sources
from capacity.plan.stored import Stored
from capacity.plan.text import InputError
from capacity.plan.validation import is_refused, read_applied, refusals_of
from capacity.plan.yaml_reader import read_yaml

# YAML's flow style also opens with a bracket, but does not quote its keys.
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_OF_TOOLS = ("skaffold", "kustomize.config.k8s.io", "kind.x-k8s.io")  # No cluster serves these groups.
_OF_EVERY_MACHINE = re.compile(r"/(instance|sku)-(type|name|family|category|generation|size|cpu|memory)$")
_HEAD_BYTES = 4096
_STATES = {UNREAD: KindState.FORBIDDEN, LISTED: KindState.SYNCED}
_RECORDS = {FORMAT, POD_COUNT, POD_USAGE, UNREAD, LISTED, SERVED, EVENT, SERVICE_ACCOUNT}
# `helm template` may print this ahead of a chart that it pulled from an OCI registry.
_HELM_PREAMBLE = re.compile(rb"Pulled: .+\nDigest: .+\n")


class _KindRecord(Slim):
    name: str = ""
    read_only_in: list[str] = []


class _PodCount(Slim):
    pods: int


@dataclass
class Loaded:
    snapshot: Snapshot = field(default_factory=Snapshot)
    objects: int = 0  # Of every kind, whether or not a decision reads it.
    # About the files themselves.
    findings: dict[tuple[str, str], list[Finding]] = field(default_factory=dict)
    states: dict[str, KindState] = field(default_factory=dict)  # Where a dump says that it has all, or none.
    dumped_pods: int = 0  # How many the cluster had, where a dump says so.
    passed_over: list[str] = field(default_factory=list)  # The files in folders that are no manifests.
    empty: list[str] = field(default_factory=list)  # The arguments that gave no object.
    is_change: bool = False  # All of the last files are a change. Otherwise, only what has no UID is.
    written: list[Applied] = field(default_factory=list)
    programs: Programs = field(default_factory=Programs)
    usage: Usage = field(
        default_factory=dict
    )  # As in a running Headroom, metrics are no part of the snapshot.

    def refusals(self) -> list[str]:
        """Say what the cluster would refuse of the change. Manifests alone are a change to no cluster."""
        if self.is_change and not self.objects:
            return ["The change has no objects."]
        has_cluster = self.is_change or self.snapshot.count(kinds.NODE)
        return refusals_of(self.written, self.snapshot) if has_cluster else []


def load(arguments: Iterable[str], namespace: str = "default", base: Loaded | None = None) -> Loaded:
    """With a `base`, the files are a change, and are laid over that one's snapshot."""
    loaded = replace(base, objects=0) if base else Loaded()
    lay_over(loaded, _sources_of(arguments, loaded), namespace, is_change=bool(base))
    return _with_states(loaded)


def load_dump(name: str, dump: bytes) -> Loaded:
    """Load a dump that was never written to a file."""
    lay_over(loaded := Loaded(), [Source(name, dump)], "default", is_change=False)
    return _with_states(loaded)


def _with_states(loaded: Loaded) -> Loaded:
    states = dict(loaded.states)
    # Only a cluster's list has it.
    if loaded.snapshot.get(kinds.PRIORITY_CLASS, "", "system-cluster-critical"):
        states[kinds.PRIORITY_CLASS.name] = KindState.SYNCED
    # A pool that a cluster has stored shows a cluster, though it may have no node yet.
    pools = loaded.snapshot.all(kinds.NODE_POOL)
    is_live = any(each.metadata.creation_timestamp or each.status.conditions for each in pools)
    if not (is_live or loaded.snapshot.count(kinds.NODE) or kinds.NODE.name in states):
        states[kinds.NODE.name] = KindState.PENDING  # So the fit is unknown, not zero.
    loaded.snapshot.kind_states = states
    return loaded


def _sources_of(arguments: Iterable[str], loaded: Loaded) -> Iterator[Source]:
    for argument in arguments:
        before = loaded.objects
        yield from read_sources([argument])
        if loaded.objects == before:
            loaded.empty.append("standard input" if argument == "-" else argument)


def lay_over(loaded: Loaded, sources: Iterable[Source], namespace: str, is_change: bool) -> None:
    inventory = Inventory(loaded.snapshot, is_change, loaded.programs)
    loaded.is_change, loaded.written = is_change, []
    for name, data, is_in_folder in sources:
        if is_in_folder and _is_no_manifest(name, data):
            loaded.passed_over.append(name)
            continue
        _File(loaded, inventory, namespace).add(name, data)
        inventory.follow_references()
    inventory.finish()
    if not is_change:
        loaded.snapshot.missing_pods = max(loaded.dumped_pods - loaded.snapshot.count(kinds.POD), 0)


class _File:
    """Adds the objects of one file."""

    def __init__(self, loaded: Loaded, inventory: Inventory, namespace: str) -> None:
        self.loaded, self.inventory, self.namespace = loaded, inventory, namespace
        self.reader = Reader(loaded.snapshot, loaded.programs, namespace)
        self.stored = Stored(self.reader, inventory, loaded.is_change)
        self.is_dump = self.is_of_format_1 = self.is_of_this_format = False

    def add(self, name: str, data: bytes | mmap) -> None:
        with _reading(name):
            entries = _entries_in(name, data)
            self._add_all(islice(entries, 1))  # A dump starts with its format.
            self.stored.is_checked = self.is_of_this_format and is_sealed(data)
            # That format has its like pods together, so none need comparing.
            self._add_all(entries if self.is_of_this_format else runs_in(entries))
        self.loaded.objects += self.stored.count

    def _add_all(self, found: Iterator[Run | Entry]) -> None:
        for outer in self.stored.add(found):
            try:
                for entry, stated in open_lists(outer):
                    if entry is not outer:  # It is an item of a list, which the short path has not seen.
                        self._add_all(iter([entry]))
                    elif not (stated in _RECORDS and self._add_record(entry, stated)):
                        self._add_object(entry, stated)
            except UNREADABLE as error:
                raise as_bad_input(error, outer.place) from error

    def _add_record(self, entry: Entry, stated: TypeMeta) -> bool:
        """Note what a dump says beside its objects, and say whether that is all there is to the entry."""
        loaded = self.loaded
        if stated == FORMAT:
            self.is_dump = loaded.snapshot.is_dumped = True
            self.is_of_this_format = _known_format(entry) == FORMAT_VERSION
            return True
        if stated == POD_COUNT:
            loaded.dumped_pods = codec.decode(entry.json, _PodCount).pods
            return True
        if stated == POD_USAGE:
            usage = codec.decode(entry.json, PodUsage)
            loaded.usage.setdefault(usage.namespace, {}).update(usage.pods)
            loaded.objects += len(usage.pods)
            return True
        if state := _STATES.get(stated):
            record = codec.decode(bytes(entry.json), _KindRecord)
            loaded.states[record.name] = state
            loaded.snapshot.read_only_in[record.name] = record.read_only_in
            self.is_of_format_1 = not self.is_dump
            if self.is_of_format_1:  # That format has no budgets, whatever the cluster had.
                loaded.states.setdefault(kinds.DISRUPTION_BUDGET.name, KindState.PENDING)
        elif stated == SERVED:
            loaded.snapshot.served = _served_in(entry)
        elif stated == EVENT and not loaded.is_change:
            loaded.snapshot.events.append(slim_event(codec.decode(bytes(entry.json), Event)))
        else:
            if stated == SERVICE_ACCOUNT:
                loaded.snapshot.accounts.add(name_in(msgspec.json.decode(entry.json), self.namespace))
            return False
        loaded.objects += 1
        return True

    def _add_object(self, entry: Entry, stated: TypeMeta) -> None:
        loaded, inventory, is_change = self.loaded, self.inventory, self.loaded.is_change
        loaded.objects += 1
        try:
            read = self.reader.decode(entry, stated)
            hooks = _hooks_of(entry, read[1]) if read else ""
            # `helm template` also prints the hooks of a test, a rollback and an uninstall.
            if hooks and not re.search("install|upgrade", hooks):
                return
            if read:
                self.reader.accept(entry, stated, *read)
        except (ManifestError, msgspec.ValidationError):
            if not (is_change and is_refused(entry, stated)):
                raise
            read = None
        if not self.is_dump and (is_change or _is_manifest(entry, read)):
            obj, live = (read[1], inventory.find(*read)) if read else (None, None)
            loaded.written.append(read_applied(entry, stated, self.namespace)._replace(obj=obj, live=live))
        if read is None:
            return
        kind, obj = read
        if isinstance(obj, PodMetrics):
            loaded.usage.setdefault(obj.metadata.namespace, {})[obj.metadata.name] = obj
            return
        if "upgrade" in hooks and stated.kind in ("Job", "Pod"):
            inventory.delete(kind, obj)  # Helm does, and then runs it again.
        if self.is_of_format_1 and isinstance(obj, NodePool):
            _mark_missing_min_values(obj)
        if kind is kinds.BUFFER:
            spec = msgspec.json.decode(entry.json)["spec"]
            loaded.findings[obj.namespace, obj.name] = list(admission.unknown_field_findings(obj, spec))
        if is_change and isinstance(obj, Pod) and not inventory.find(kind, obj):
            is_running = obj.spec.node_name and obj.status.phase == "Running"
            kind, obj = read if is_running else (kinds.CUSTOM_WORKLOAD, as_workload(obj, entry.json))
        inventory.apply(kind, obj, is_implied=is_scaled_object(stated))


def _is_no_manifest(name: str, data: bytes | mmap) -> bool:
    """Say whether a file is plainly something else. One that has two of a manifest's fields is not."""
    count = 0
    try:
        for entry, stated in _objects_in(name, data):
            count += 1
            fields = msgspec.json.decode(entry.json)
            keys = {key.lower() for key in fields} if isinstance(fields, dict) else set()
            has_marks = all(stated) or len(keys & {"apiversion", "kind", "metadata", "spec"}) > 1
            if has_marks and group_of(stated.api_version) not in _OF_TOOLS:
                return False
    except (InputError, msgspec.DecodeError, UnicodeError):
        # Only its name can vouch for a file that cannot be parsed.
        return Path(name).stem.split("-")[0].split(".")[0] in ("values", "tsconfig")
    return bool(count)


def _known_format(entry: Entry) -> object:
    version = msgspec.json.decode(entry.json).get("version")
    if version not in range(1, FORMAT_VERSION + 1):
        known = f"this release reads up to {FORMAT_VERSION}: upgrade Headroom, or dump again with this one"
        raise InputError(entry.place, f"the dump is of format {version!r}, and {known}")
    return version


def _mark_missing_min_values(pool: NodePool) -> None:
    """Format 1 left `minValues` out. `Exists` on a label that every machine has serves no other end."""
    for each in pool.spec.template.spec.requirements:
        if each.operator == "Exists" and not each.min_values and _OF_EVERY_MACHINE.search(each.key):
            each.min_values = None


def _served_in(entry: Entry) -> dict[str, list[str]]:
    try:
        return msgspec.convert(msgspec.json.decode(entry.json).get("kinds"), dict[str, list[str]])
    except msgspec.ValidationError as error:
        raise InputError(entry.place, f"{SERVED.kind}: {error}") from error


def _is_manifest(entry: Entry, read: tuple[Kind[KubeObject], KubeObject] | None) -> bool:
    """Tell what someone wrote from what a cluster gave, in input that mixes them."""
    if read is None:
        metadata = msgspec.json.decode(entry.json).get("metadata")
        return not (isinstance(metadata, dict) and metadata.get("uid"))
    kind, obj = read
    if kind in (kinds.NODE, kinds.POD, kinds.POD_METRICS) or obj.metadata.creation_timestamp:
        return False
    return not obj.metadata.owner_references and has_uid_of_manifest(kind, obj)


@contextmanager
def _reading(place: str) -> Iterator[None]:
    """Report what cannot be read as bad input at that place."""
    try:
        yield
    except UNREADABLE as error:
        raise as_bad_input(error, place) from error


def _objects_in(name: str, data: bytes | mmap) -> Iterator[tuple[Entry, TypeMeta]]:
    with _reading(name):
        for entry in _entries_in(name, data):
            yield from open_lists(entry)


def _entries_in(name: str, data: bytes | mmap) -> Iterator[Entry]:
    return read_list(name, data) or _documents_in(name, data[:])


def _documents_in(name: str, data: bytes) -> Iterator[Entry]:
    data = data.replace(b"\n" + BOM_UTF8, b"\n")  # `cat` leaves each file's mark in.
    if preamble := _HELM_PREAMBLE.match(data):
        data = b"\n\n" + data[preamble.end() :]  # Errors keep their line numbers.
    encoding = json.detect_encoding(data)
    if _JSON_START.match(data[:_HEAD_BYTES].decode(encoding, errors="ignore")):
        text = data.decode(encoding)
        if "\n---" not in text:  # Only YAML separates its documents so.
            return read_json(name, text)
    return read_yaml(name, data)


def _hooks_of(entry: Entry, obj: KubeObject) -> str:
    if obj.metadata.creation_timestamp or not isinstance(obj, Pod | Workload):
        return ""
    return codec.decode(bytes(entry.json), KubeObject).metadata.annotations.get("helm.sh/hook", "")
