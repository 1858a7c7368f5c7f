"""Finds each set of pause pods, and offers the buffer that would hold the same room."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import msgspec

from capacity.domain.authoring.draft import as_yaml
from capacity.domain.boost.owners import replicas_of
from capacity.domain.defaulting import as_admitted
from capacity.domain.findings import Finding, Severity, ref
from capacity.domain.fit.demand import demand_of_pod
from capacity.domain.objects import kinds
from capacity.domain.objects.codec import encode
from capacity.domain.objects.meta import KubeObject
from capacity.domain.objects.pods import Named, Pod, Template, TemplateMetadata
from capacity.domain.objects.workloads import Workload
from capacity.domain.quantity import format_amounts
from capacity.domain.requests import spec_requests
from capacity.domain.snapshot import MAX_OWNER_DEPTH, Snapshot

CODE = "pause-pods"

# The requests and the placement rules. Without a priority, the chunk stands for an ordinary pod.
_CARRIED_OVER = (
    *("containers", "initContainers", "resources", "runtimeClassName", "hostNetwork", "schedulerName"),
    *("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"),
)


class _Group(NamedTuple):
    subject: KubeObject  # Their workload or, where they have none, the first of them.
    template: Template
    replicas: int


def pause_pod_findings(snapshot: Snapshot) -> Iterator[Finding]:
    for group in _groups(snapshot):
        subject, spec = ref(group.subject), group.template.spec
        requests = spec_requests(as_admitted(spec, subject.namespace, snapshot))
        if not (group.replicas and any(requests.values())):
            continue
        name, exists = _buffer_name(group.subject, snapshot)
        is_workload = isinstance(group.subject, Workload)
        who = f"{subject.kind} {subject.name}" + " and the pods like it" * (
            not is_workload and group.replicas > 1
        )
        each = ", ".join(f"{amount} {resource}" for resource, amount in format_amounts(requests).items())
        pods = f"{group.replicas:,} pause pod{'s' * (group.replicas > 1)}"
        first = (
            f"The equivalent buffer {name} exists." if exists else "Apply the equivalent buffer's manifest."
        )
        priority = snapshot.priority_of(spec)
        yield Finding(
            CODE,
            Severity.INFO,
            f"Spare room is held by {who}: {pods} of {each}, at priority {priority}",
            f"{first} Once its Provisioning condition is True, delete {who}. That takes an autoscaler that "
            "reads buffers, or Headroom with --allow inject.",
            (subject,),
            f"{subject.kind}/{subject.name}" if is_workload else "",
            _equivalent_yaml(subject.namespace, name, encode(group.template), group.replicas),
        )


def _groups(snapshot: Snapshot) -> Iterator[_Group]:
    """A workload goes by its template, so it needs no pods. Other pods go by their owner or their like."""
    declared = set()
    for workload in snapshot.pause_workloads.values():
        template = workload.spec.template
        if template and snapshot.priority_of(template.spec) < 0 and _top(workload, snapshot) is workload:
            declared.add(workload.uid)
            if not workload.metadata.deletion_timestamp:
                yield _Group(workload, template, replicas_of(workload))
    others: dict[object, list[Pod]] = defaultdict(list)
    for pod in snapshot.pause_pods.values():
        if pod.is_active and (top := _top(pod, snapshot)).uid not in declared:
            others[demand_of_pod(pod) if top is pod else top.uid].append(pod)
    for pods in others.values():
        pod = min(pods, key=lambda each: each.name)
        yield _Group(
            _top(pod, snapshot), Template(TemplateMetadata(pod.metadata.labels), pod.spec), len(pods)
        )


def _top(obj: KubeObject, snapshot: Snapshot) -> KubeObject:
    """The last workload that is known in its chain of controllers, or else the object itself."""
    for _ in range(MAX_OWNER_DEPTH):
        owner = obj.metadata.controller
        if not (owner and isinstance(parent := snapshot.by_uid(owner.uid), Workload)):
            break
        obj = parent
    return obj


def _buffer_name(subject: KubeObject, snapshot: Snapshot) -> tuple[str, bool]:
    """A name under which the buffer and its template overwrite nothing else, and whether they exist."""
    stem = f"{subject.name[:200].rstrip('.-')}-buffer"
    for number in count(1):
        name = stem if number == 1 else f"{stem}-{number}"
        buffer = snapshot.get(kinds.BUFFER, subject.namespace, name)
        exists = buffer is not None and buffer.spec.pod_template_ref == Named(name)
        if exists or not (buffer or snapshot.get(kinds.POD_TEMPLATE, subject.namespace, name)):
            break
    return name, exists


@lru_cache(maxsize=1024)  # Writing YAML takes milliseconds, and every reconciliation asks again.
def _equivalent_yaml(namespace: str, name: str, template_json: bytes, replicas: int) -> str:
    source, metadata = msgspec.json.decode(template_json), {"name": name, "namespace": namespace}
    labels = source.get("metadata", {}).get("labels")  # Its rules may select its own kind.
    template = {"metadata": {"labels": labels}} if labels else {}
    template["spec"] = {field: source["spec"][field] for field in _CARRIED_OVER if field in source["spec"]}
    return as_yaml(
        {"apiVersion": "v1", "kind": kinds.POD_TEMPLATE.name, "metadata": metadata, "template": template},
        {
            "apiVersion": kinds.BUFFER.api_version(),
            "kind": kinds.BUFFER.name,
            "metadata": metadata,
            "spec": {"podTemplateRef": {"name": name}, "replicas": replicas},
        },
    )
