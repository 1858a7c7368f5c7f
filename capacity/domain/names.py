"""The names that Headroom leaves on a cluster. They are stored there, so they never change."""

import re
from hashlib import sha256

PREFIX = "kube-headroom.io/"
FIELD_MANAGER = "headroom"
MANAGED_BY = {"app.kubernetes.io/managed-by": "headroom"}

PLACEHOLDER_NAMESPACE = "headroom-placeholders"
PLACEHOLDER_PRIORITY_CLASS = "headroom-placeholder"
BUFFER_UID_LABEL = PREFIX + "buffer-uid"

ZONE_LABEL = "topology.kubernetes.io/zone"

# The API server calls webhooks in name order: the last one sees the sidecars that the others added.
WEBHOOK_CONFIGURATION = "zz-kube-headroom"

_NOT_IN_SLUG = re.compile(r"[^A-Za-z0-9_-]+")


def slug_of(name: str) -> str:
    """A name that is a slug is its own. The hash keeps `a:b` apart from `a/b`."""
    if not _NOT_IN_SLUG.search(name):
        return name
    return f"{_NOT_IN_SLUG.sub('-', name).strip('-')[:200]}-{sha256(name.encode()).hexdigest()[:8]}".lstrip(
        "-"
    )
