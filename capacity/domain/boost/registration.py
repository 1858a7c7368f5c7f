"""The configuration that has the API server call Headroom's webhook."""

from base64 import b64encode
from typing import Any

from capacity.domain import names
from capacity.domain.objects import kinds

TIMEOUT_SECONDS = 2
_SYSTEM_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease", names.PLACEHOLDER_NAMESPACE)


def admission_path(cluster: str) -> str:
    return f"/admit/{names.slug_of(cluster)}"


def excluded_namespaces(own_namespace: str) -> list[str]:
    return [*_SYSTEM_NAMESPACES, *filter(None, [own_namespace])]


def webhook_manifest(url: str, ca: bytes, own_namespace: str, trims_others: bool) -> dict[str, Any]:
    outside = {"key": "kubernetes.io/metadata.name", "operator": "NotIn"}
    webhook = {
        "name": "boost.kube-headroom.io",
        "clientConfig": {"url": url, "caBundle": b64encode(ca).decode()},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
        ],
        "namespaceSelector": {"matchExpressions": [outside | {"values": excluded_namespaces(own_namespace)}]},
        "failurePolicy": "Ignore",
        "timeoutSeconds": TIMEOUT_SECONDS,
        "sideEffects": "NoneOnDryRun",
        "admissionReviewVersions": ["v1"],
        "reinvocationPolicy": "IfNeeded" if trims_others else "Never",
    }
    return {
        "apiVersion": kinds.WEBHOOKS.api_version(),
        "kind": kinds.WEBHOOKS.name,
        "metadata": {"name": names.WEBHOOK_CONFIGURATION, "labels": names.MANAGED_BY},
        "webhooks": [webhook],
    }
