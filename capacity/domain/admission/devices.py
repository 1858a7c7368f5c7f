"""The ExtendedResourceToleration plugin, which lets a pod that asks for a GPU onto nodes tainted for GPUs.

No API says whether it is on, so this goes by the pods that ask for such a resource, and by the provider.
"""

from capacity.domain import names
from capacity.domain.admission.defaults import with_field_defaults
from capacity.domain.admission.witnesses import template_behind
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.taints import tolerates
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import oldest_first
from capacity.domain.objects.pods import Pod, PodSpec, Toleration
from capacity.domain.objects.quantity import is_extended
from capacity.domain.objects.requests import pod_requests, spec_requests

PLUGIN = "ExtendedResourceToleration"
# On a placeholder: the resources that it was created without a toleration for.
UNTOLERATED_ANNOTATION = names.PREFIX + "untolerated"
# GKE, EKS and AKS have it on, and label their nodes so.
_PROVIDERS = ("cloud.google.com/gke-", "eks.amazonaws.com/", "alpha.eksctl.io/", "kubernetes.azure.com/")


def toleration_for(resource: str) -> Toleration:
    return Toleration(resource, "Exists", effect="NoSchedule")


def untolerated(spec: PodSpec) -> list[str]:
    """List the extended resources that the plugin would add a toleration for."""
    asked = sorted(filter(is_extended, spec_requests(spec)))
    return [each for each in asked if toleration_for(each) not in spec.tolerations]


def kept_off_nodes(spec: PodSpec, resources: list[str], snapshot: Snapshot) -> list[str]:
    """Pick the untolerated resources whose taint is on today's nodes, or on those of a pool at zero."""
    if not resources:
        return []
    taints = snapshot.node_table.taints.union(
        *(each.spec.template.spec.taints for each in snapshot.all(kinds.NODE_POOL)),
        *(each.node.spec.taints for each in snapshot.supply.remembered),
    )
    return [
        resource
        for resource in resources
        if any(
            (taint.key, taint.effect) == (resource, "NoSchedule") and not tolerates(spec.tolerations, taint)
            for taint in taints
        )
    ]


def adds_tolerations(snapshot: Snapshot) -> bool | None:
    """Say whether the plugin is on, or None where nothing shows it."""

    def by_pods() -> bool | None:
        pods = sorted(snapshot.pods.where(_has_devices), key=oldest_first, reverse=True)
        return next((shown for pod in pods if (shown := _shown_by(pod, snapshot)) is not None), None)

    if (shown := snapshot.memo("", PLUGIN, by_pods)) is not None:
        return shown
    return any(key.startswith(_PROVIDERS) for key in snapshot.node_table.label_keys) or None


def _shown_by(pod: Pod, snapshot: Snapshot) -> bool | None:
    if untolerated(pod.spec):
        # A pod that is only a manifest has not been through admission.
        return False if pod.metadata.creation_timestamp and not pod.is_mirror else None
    if pod.is_placeholder:
        return bool(pod.metadata.annotations.get(UNTOLERATED_ANNOTATION)) or None
    template = template_behind(pod, snapshot)
    # A toleration that its author wrote proves nothing.
    return template is None or bool(untolerated(with_field_defaults(template.spec))) or None


def _has_devices(pod: Pod) -> bool:
    return any(amount > 0 and is_extended(name) for name, amount in pod_requests(pod).items())
