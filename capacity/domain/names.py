"""The names that Headroom leaves on a cluster. They are stored there, so they never change."""

PREFIX = "kube-headroom.io/"
FIELD_MANAGER = "headroom"
MANAGED_BY = {"app.kubernetes.io/managed-by": "headroom"}

PLACEHOLDER_NAMESPACE = "headroom-placeholders"
PLACEHOLDER_PRIORITY_CLASS = "headroom-placeholder"
BUFFER_UID_LABEL = PREFIX + "buffer-uid"

ZONE_LABEL = "topology.kubernetes.io/zone"
