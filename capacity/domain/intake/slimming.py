"""Drops what decoding alone cannot: list entries and annotations that no decision reads.

What goes is large, private, or changes without meaning anything, so rows stay small and quiet.
"""

import re
from functools import lru_cache
from hashlib import sha256

from msgspec.structs import replace

from capacity.domain import names
from capacity.domain.admission.known_injectors import NAMESPACE_ANNOTATIONS, POD_ANNOTATIONS
from capacity.domain.fit.unverified import without_counts
from capacity.domain.misspellings import has_near_prefix, is_meant_as_accept
from capacity.domain.objects.boost_record import STARTUP_CPU_BOOST_KEY
from capacity.domain.objects.boosts import NO_CLIENT, MutatingWebhookConfiguration
from capacity.domain.objects.buffers import CapacityBuffer
from capacity.domain.objects.cluster import Node
from capacity.domain.objects.codec import encode
from capacity.domain.objects.devices import POD_CLAIM_ANNOTATION
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject, Metadata
from capacity.domain.objects.pods import (
    DIGESTED,
    ClaimTemplate,
    Pod,
    PodSpec,
    PodTemplate,
    Template,
    TemplateMetadata,
)
from capacity.domain.objects.pools import (
    POOL_LABEL,
    REGISTRATION_HEALTHY,
    AutoscalerStatus,
    CapacityQuota,
    Event,
    NodeClaim,
    NodePool,
    ProvisioningRequest,
)
from capacity.domain.objects.storage import DEFAULT_CLASS_ANNOTATIONS, SELECTED_NODE_ANNOTATION
from capacity.domain.objects.workloads import Workload

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_ADDRESS = re.compile(r'\bhttps?://[^\s"]+')
_LONGEST_MESSAGE = 1000
_KEPT_CONDITIONS = ("PodScheduled", "Ready", "PodResizePending")
_ANNOTATED_BY_USERS = (
    "CapacityBuffer",
    "HorizontalPodAutoscaler",
    "VerticalPodAutoscaler",
    "StartupCPUBoost",
)
_KEPT_ANNOTATIONS = (
    names.PREFIX,
    *names.VPA_BOOST_ANNOTATION_PREFIXES,
    names.KEDA_PAUSED,
    STARTUP_CPU_BOOST_KEY,
    *names.CONSUMES_BOOKING,
    names.MIRROR_POD_ANNOTATION,
)
# Autoscalers read theirs from the PodTemplate that Headroom writes for a buffer.
_KEPT_IN_TEMPLATES = (*_KEPT_ANNOTATIONS, "cluster-autoscaler.kubernetes.io/", "karpenter.sh/")
_ABOUT_EVICTION = {names.DO_NOT_DISRUPT, names.SAFE_TO_EVICT, names.SAFE_VOLUMES, names.DAEMON_POD}
_KEPT_BY_KIND = {
    "CapacityBuffer": ("argocd.argoproj.io/tracking-id", "meta.helm.sh/"),
    "Namespace": (
        *names.NODE_SELECTOR_ANNOTATIONS,
        names.TOLERATIONS_ANNOTATION,
        names.USER_IDS_ANNOTATION,
        names.ALLOWED_TOLERATIONS_ANNOTATION,
        *NAMESPACE_ANNOTATIONS,
    ),
    "Node": (names.DO_NOT_DISRUPT, names.SCALE_DOWN_DISABLED),
    "Pod": tuple(_ABOUT_EVICTION),
    "PersistentVolumeClaim": (names.CLASS_ANNOTATION, SELECTED_NODE_ANNOTATION),
    "PersistentVolume": (names.CLASS_ANNOTATION,),
    "ResourceClaim": (POD_CLAIM_ANNOTATION,),
    "StorageClass": DEFAULT_CLASS_ANNOTATIONS,
}


def slim(kind: Kind[KubeObject], obj: KubeObject) -> None:
    """Trim a freshly decoded object in place. One from a dump is trimmed already, and stays as it is."""
    metadata = obj.metadata
    if metadata.annotations:
        metadata.annotations = _kept_annotations(kind, metadata.annotations)
    # Their version guards writes.
    if metadata.resource_version and not isinstance(obj, (CapacityBuffer, PodTemplate)):
        metadata.resource_version = ""
    if isinstance(obj, Pod):
        _slim_pod(obj)
    elif isinstance(obj, Workload):
        obj.kind, obj.api_version = obj.kind or kind.name, obj.api_version or kind.api_version()
        _slim_workload(obj)
    elif isinstance(obj, Node):
        obj.status.conditions = tuple(each for each in obj.status.conditions if each.type == "Ready")
        obj.spec.provider_id = _digested(obj.spec.provider_id) if POOL_LABEL in metadata.labels else ""
        obj.status.allocatable = obj.allocatable
        obj.status.capacity = {
            name: each for name, each in obj.capacity.items() if each != obj.allocatable.get(name)
        }
    elif isinstance(obj, CapacityBuffer):
        _slim_buffer(obj)
    elif isinstance(obj, AutoscalerStatus):
        obj.read()
    elif isinstance(obj, MutatingWebhookConfiguration):
        _slim_webhooks(obj)
    elif isinstance(obj, NodePool):
        kept = "Ready", REGISTRATION_HEALTHY
        obj.status.conditions = tuple(each for each in obj.status.conditions if each.type in kept)
    elif isinstance(obj, NodeClaim):
        obj.status.provider_id = _digested(obj.status.provider_id)
    elif isinstance(obj, ProvisioningRequest | CapacityQuota):
        obj.status.conditions = tuple(replace(each, message="") for each in obj.status.conditions)
    elif isinstance(obj, PodTemplate):
        _slim_template(obj.template)


def slim_event(event: Event) -> Event:
    metadata = Metadata(event.name, namespace=event.namespace, uid=event.uid)
    at = event.last_timestamp or event.metadata.creation_timestamp
    return replace(event, metadata=metadata, message=_without_addresses(event.message), last_timestamp=at)


def _without_addresses(message: str) -> str:
    """A failed call quotes its webhook's address, whose path may be a secret."""
    if "failed calling webhook" in message:
        message = _ADDRESS.sub("...", message)
    return message[:_LONGEST_MESSAGE]


def acceptance_in(annotations: dict[str, str]) -> dict[str, str]:
    """Keep only what accepts findings, for an object whose other annotations nothing reads."""
    misspelt = dict.fromkeys(filter(is_meant_as_accept, annotations), "")
    return misspelt | {key: value for key, value in annotations.items() if key == names.ACCEPT_ANNOTATION}


def _kept_annotations(kind: Kind[KubeObject], annotations: dict[str, str]) -> dict[str, str]:
    kept = _kept_keys(kind.name, *annotations)
    return {key: annotations[key] if is_read else "" for key, is_read in kept} if kept else {}


@lru_cache(maxsize=256)  # A kind's objects have few sets of keys.
def _kept_keys(kind: str, *keys: str) -> list[tuple[str, bool]]:
    """List those to keep, each with whether its value is read."""
    prefixes = _KEPT_ANNOTATIONS + _KEPT_BY_KIND.get(kind, ())
    # A misspelt prefix gets a finding, which needs only the key.
    is_misspelt = has_near_prefix if kind in _ANNOTATED_BY_USERS else is_meant_as_accept
    return [(key, is_read) for key in keys if (is_read := key.startswith(prefixes)) or is_misspelt(key)]


def _slim_buffer(buffer: CapacityBuffer) -> None:
    buffer.metadata.managed_fields = tuple(
        replace(entry, fields_v1={"f:status": entry.fields_v1["f:status"]})
        for entry in buffer.metadata.managed_fields
        if "f:status" in entry.fields_v1
    )


def _slim_webhooks(configuration: MutatingWebhookConfiguration) -> None:
    for webhook in configuration.webhooks:
        if configuration.name == names.WEBHOOK_CONFIGURATION and webhook.client_config.url:
            webhook.client_digest = _digest(encode(webhook.client_config))
        webhook.client_config = NO_CLIENT


def _slim_workload(workload: Workload) -> None:
    spec = workload.spec
    if (status := workload.status) and status.conditions:
        status.conditions = tuple(
            replace(each, message=_without_addresses(each.message) if each.is_refusal else "")
            for each in status.conditions
            if each.is_refusal or each.ends_a_job
        )
    if spec.template:
        _slim_template(spec.template)
    if spec.job_template:
        _digest_annotations(spec.job_template.metadata)
        _slim_template(spec.job_template.spec.template)
    for claim in spec.volume_claim_templates:
        _slim_claim(claim)


def _slim_pod(pod: Pod) -> None:
    if local := [each.name for each in pod.spec.volumes if each.is_on_local_disk]:
        pod.status.local_volumes = tuple(local)
    _slim_spec(pod.spec)
    # A boost, which leaves other annotations, may wait for any condition.
    if _ABOUT_EVICTION.issuperset(pod.metadata.annotations):
        pod.status.conditions = tuple(
            [each for each in pod.status.conditions if each.type in _KEPT_CONDITIONS]
        )
    for condition in pod.status.conditions:
        kept = without_counts(condition.message) if condition.reason == "Unschedulable" else ""
        condition.message, condition.observed_generation = kept, None
    for status in pod.status.container_statuses + pod.status.init_container_statuses:
        if not status.restart_count:
            status.state = status.last_state = None


def _slim_template(template: Template) -> None:
    _digest_annotations(template.metadata)
    _slim_spec(template.spec)


def _digest_annotations(metadata: TemplateMetadata) -> None:
    """Leave only a digest of each value that nothing reads, which is enough to see that it changed."""
    annotations = metadata.annotations
    annotations.pop(_LAST_APPLIED, None)
    for key, value in annotations.items():
        if not (_is_read_in_templates(key) or value.startswith(DIGESTED)):
            annotations[key] = _digest_of_text(value)


@lru_cache(maxsize=1024)
def _is_read_in_templates(key: str) -> bool:
    return key in POD_ANNOTATIONS or key.startswith(_KEPT_IN_TEMPLATES)


def _digested(provider_id: str) -> str:
    """It may name the cloud's account, and is only compared."""
    if not provider_id or provider_id.startswith(DIGESTED):
        return provider_id
    return _digest_of_text(provider_id)


@lru_cache(maxsize=64)  # A workload and its ReplicaSets have the same annotations.
def _digest_of_text(text: str) -> str:
    return DIGESTED + _digest(text.encode(errors="backslashreplace"))


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:12]


def _slim_claim(claim: ClaimTemplate) -> None:
    annotations = claim.metadata.annotations.items()
    claim.metadata.annotations = {key: value for key, value in annotations if key == names.CLASS_ANNOTATION}


def _slim_spec(spec: PodSpec) -> None:
    if spec.volumes:
        spec.volumes = tuple(volume for volume in spec.volumes if volume.affects_scheduling)
        for volume in spec.volumes:
            if volume.ephemeral:
                _slim_claim(volume.ephemeral.volume_claim_template)
    if not spec.host_network:
        for container in spec.containers + spec.init_containers:
            if container.ports:
                container.ports = tuple(port for port in container.ports if port.host_port)
