"""All of a workload's pod template. Decisions read little of it, but any change starts a rollout."""

from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import asdict

from capacity.domain.intake.census import POD, WORKLOADS, unread_in
from capacity.domain.intake.signs import section
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject
from capacity.domain.objects.pods import Pod, PodTemplate, Template, TemplateMetadata
from capacity.domain.objects.workloads import ARGO_ROLLOUT, Workload, WorkloadSpec

ROLLING_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "Rollout")

# What the API server fills in, and a manifest may leave out.
_DEFAULTS = {
    "apiVersion": "v1",
    "defaultMode": 0o644,
    "dnsPolicy": "ClusterFirst",
    "expirationSeconds": 3600,
    "failureThreshold": 3,
    "path": "/",
    "periodSeconds": 10,
    "protocol": "TCP",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "scheme": "HTTP",
    "successThreshold": 1,
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "timeoutSeconds": 1,
}
# The API server spells these anew. Those that bear on the fit are compared by their meaning.
_RESPELT = ("divisor", "ephemeral", "hostPort", "overhead", "resources", "sizeLimit")
# The API server drops most fields that are false or 0. It keeps these, where that differs from unset.
_KEPT_AT_ZERO = frozenset(
    {
        *("allowPrivilegeEscalation", "privileged", "readOnlyRootFilesystem", "runAsNonRoot"),
        *("runAsUser", "runAsGroup", "fsGroup", "hostUsers", "shareProcessNamespace", "setHostnameAsFQDN"),
        *("automountServiceAccountToken", "enableServiceLinks", "optional", "defaultMode", "mode"),
        *("terminationGracePeriodSeconds", "tolerationSeconds"),
    }
)


class _WithSpec(msgspec.Struct):
    spec: object = None


_spec_in = msgspec.json.Decoder(_WithSpec).decode


class Programs:
    """Puts off the digests of a file's workloads, as only those that a later one replaces are compared."""

    def __init__(self) -> None:
        self._due: dict[int, tuple[Workload, bytes]] = {}  # By the workload's id, with its pod spec as JSON.

    def put_off(self, workload: Workload, pod: dict[str, Any]) -> None:
        self._due[id(workload)] = workload, codec.encode_unsorted(pod)

    def digest(self, *workloads: Workload) -> None:
        for workload in workloads:
            if due := self._due.pop(id(workload), None):
                workload.program = _program_of(msgspec.json.decode(due[1]))


def read_in_full(
    kind: Kind[KubeObject],
    obj: KubeObject,
    json: bytes | msgspec.Raw | memoryview,
    later: Programs | None = None,
) -> None:
    """Notes on a workload or a PodTemplate what its struct has no fields for. A dump has that already."""
    if isinstance(obj, PodTemplate) and not obj.unread_in_pods:
        obj.unread_in_pods = unread_in(section(msgspec.json.decode(json), "template", "spec"), POD)
    if not isinstance(obj, Workload) or obj.program or obj.unread or obj.unread_in_pods:
        return
    is_made_by_another = obj.kind in ("ReplicaSet", "Job") and obj.metadata.owner_references
    if is_made_by_another or not (kind in kinds.WORKLOADS or obj.key[1:3] == ARGO_ROLLOUT):
        return
    spec = section(asdict(_spec_in(json)), "spec")
    pod = section(section(spec, "jobTemplate", "spec") or spec, "template", "spec")
    obj.unread, obj.unread_in_pods = unread_in(spec, WORKLOADS[obj.kind]), unread_in(pod, POD)
    if obj.kind not in ROLLING_KINDS:
        return
    if later and obj.metadata.creation_timestamp and kind in kinds.WORKLOADS:
        later.put_off(obj, pod)
    else:
        obj.program = _program_of(pod)


def _program_of(pod_spec: dict[str, Any]) -> str:
    pod = {name: each for name, each in pod_spec.items() if each is not None}
    pod.setdefault("serviceAccountName", pod.pop("serviceAccount", ""))
    return sha256(codec.encode(_stated(pod))).hexdigest()[:12]


def as_workload(pod: Pod, json: bytes | msgspec.Raw) -> Workload:
    """Restate a bare Pod as a workload of one."""
    template = Template(TemplateMetadata(pod.metadata.labels, pod.metadata.annotations), pod.spec)
    spec = WorkloadSpec(replicas=1, template=template)
    unread = unread_in(section(msgspec.json.decode(json), "spec"), POD)
    return Workload(pod.metadata, "v1", kinds.POD.name, spec, unread_in_pods=unread)


def _stated(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_stated, value)]
    if not isinstance(value, dict):
        return value
    defaults = _DEFAULTS | (
        {"imagePullPolicy": _pull_policy(str(value["image"]))} if "image" in value else {}
    )
    fields = ((key, each) for key, each in value.items() if key not in _RESPELT and each != defaults.get(key))
    return {
        key: kept for key, each in fields if (kept := _stated(each)) or (key in _KEPT_AT_ZERO and kept == 0)
    }


def _pull_policy(image: str) -> str:
    name, _, digest = image.rpartition("/")[2].partition("@")
    tag = name.partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"
