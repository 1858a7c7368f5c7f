from django.db.models import QuerySet
from rest_framework import serializers, viewsets

from api.declared import serializer_of
from capacity.access.filters import ClusterFilters
from capacity.access.visibility import is_limited_to_namespaces, visible
from capacity.models import Cluster
from capacity.models.mirror import KindReport

_COUNT = "Null before the first sync, and for users limited to namespaces."


class ClusterSerializer(serializers.ModelSerializer[Cluster]):
    powers = serializers.ListField(child=serializers.CharField())
    kinds = serializers.DictField(source="kind_reports", child=serializer_of(KindReport)(), read_only=True)
    nodes = serializers.SerializerMethodField(help_text=_COUNT)
    pods = serializers.SerializerMethodField(help_text=_COUNT)

    class Meta:
        model = Cluster
        fields = (
            *("name", "slug", "version", "stale", "stale_reason", "synced_at", "reconciled_at"),
            *("nodes", "pods", "powers", "kinds"),
        )

    def get_nodes(self, cluster: Cluster) -> int | None:
        return None if is_limited_to_namespaces(self.context["request"].user) else cluster.nodes

    def get_pods(self, cluster: Cluster) -> int | None:
        return None if is_limited_to_namespaces(self.context["request"].user) else cluster.pods


class Clusters(viewsets.ReadOnlyModelViewSet[Cluster]):
    """The mirrored clusters, how current each is, and which kinds Headroom can read there."""

    serializer_class = ClusterSerializer
    filterset_class = ClusterFilters
    order = ("name",)
    lookup_field = "slug"
    lookup_value_converter = "slug"

    def get_queryset(self) -> QuerySet[Cluster]:
        return visible(self.request.user, Cluster)
