"""Asks a cluster what no watch tells: whether it can resize and grow. Keeps the webhook registered."""

from contextlib import suppress

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from capacity.config import Power, config
from capacity.domain import names
from capacity.domain.boost.registration import admission_path, webhook_manifest
from capacity.domain.boost.surroundings import (
    NodePool,
    Survey,
    cluster_autoscaler_can_grow,
    karpenter_can_grow,
)
from capacity.domain.findings import ObjectRef
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.boosts import MutatingWebhookConfiguration
from capacity.engine import jobs
from capacity.engine.leases import HeldLease
from capacity.engine.writes import ClusterWriter
from capacity.kube.client import Client, KubeError, client_for
from capacity.kube.discovery import discover
from capacity.kube.objects import apply, delete
from capacity.kube.paths import api_path, path_of
from capacity.kube.reading import list_raw
from capacity.mirror.snapshots import current_snapshot
from capacity.models import Cluster


def survey(cluster: Cluster, lease: HeldLease) -> None:
    if not cluster.is_listed_and_current:
        return
    with current_snapshot(cluster) as snapshot:
        registered = snapshot.get(kinds.WEBHOOKS, "", names.WEBHOOK_CONFIGURATION)
    client = client_for(cluster.name)
    try:
        found = Survey("resize" in discover(client, "", "Pod").subresources, *_find_autoscaler(client))
    except KubeError:
        return  # The watcher reports the outage.
    with ClusterWriter(cluster, jobs.SURVEY, lease) as writer:
        found.webhook_registered = Power.BOOST in config().allow and _register(writer, cluster, registered)
    if codec.to_document(found) != cluster.survey:
        with lease.fenced():
            Cluster.objects.filter(pk=cluster.pk).update(survey=codec.to_document(found))
        jobs.request(jobs.RECONCILE, cluster.name)


def unregister_webhook(client: Client) -> None:
    with suppress(KubeError):
        raw = client.get(path_of(kinds.WEBHOOKS, "", names.WEBHOOK_CONFIGURATION), timeout=2)
        found = codec.decode(raw, MutatingWebhookConfiguration)
        # Another Headroom may have registered its own since.
        if any(each.client_config.url.startswith(config().webhook_url) for each in found.webhooks):
            delete(client, kinds.WEBHOOKS, found)


def _register(
    writer: ClusterWriter, cluster: Cluster, registered: MutatingWebhookConfiguration | None
) -> bool:
    """Whether the API server has it. Without a URL, whoever installed Headroom has registered it."""
    settings = config()
    if not settings.webhook_url:
        return registered is not None
    url = settings.webhook_url.rstrip("/") + admission_path(cluster.name)
    ca = (settings.webhook_cert_dir / "tls.crt").read_bytes()
    manifest = webhook_manifest(url, ca, settings.namespace, settings.trim_other_boosts)
    (wanted,) = codec.convert(manifest, MutatingWebhookConfiguration).webhooks
    # Some platforms rewrite the selector, and would do so again after every correction.
    if registered and [
        replace(each, namespace_selector=wanted.namespace_selector) for each in registered.webhooks
    ] == [wanted]:
        return True
    subject = ObjectRef(kinds.WEBHOOKS.name, "", names.WEBHOOK_CONFIGURATION)
    writer.attempt("register the webhook", subject, lambda to: apply(to, kinds.WEBHOOKS, manifest))
    return False


def _find_autoscaler(client: Client) -> tuple[str, bool]:
    """Its name, and whether it can still add a node. One that may not be read counts as none."""
    found: dict[str, bool | None] = {}
    with suppress(KubeError):
        path = api_path("v1", "configmaps", config().autoscaler_namespace, names.AUTOSCALER_STATUS)
        status = msgspec.json.decode(client.get(path)).get("data", {}).get("status", "")
        found["Cluster Autoscaler"] = cluster_autoscaler_can_grow(status, timezone.now())
    with suppress(KubeError, msgspec.ValidationError):
        pages = list_raw(client, api_path("karpenter.sh/v1", "nodepools"))
        found["Karpenter"] = karpenter_can_grow(
            [codec.decode(item, NodePool) for items, _ in pages for item in items]
        )
    return " and ".join(name for name, grows in found.items() if grows is not None), any(found.values())
