from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers, viewsets

from capacity.access.filters import ClusterFilters
from capacity.access.visibility import is_limited_to_namespaces, visible
from capacity.domain.objects.kinds import KindState
from capacity.models import Cluster

_COUNT = "Null before the first sync, and for users limited to namespaces."


class KindSerializer(serializers.Serializer[Any]):
    state = serializers.ChoiceField([each.value for each in KindState])
    message = serializers.CharField(allow_blank=True)


class ClusterSerializer(serializers.ModelSerializer[Cluster]):
    powers = serializers.ListField(child=serializers.CharField())
    kinds = serializers.SerializerMethodField()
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

    @extend_schema_field(serializers.DictField(child=KindSerializer()))
    def get_kinds(self, cluster: Cluster) -> dict[str, dict[str, str]]:
        return {
            kind: {"state": state.value, "message": cluster.kinds.get(kind, {}).get("message", "")}
            for kind, state in cluster.kind_states.items()
        }


class Clusters(viewsets.ReadOnlyModelViewSet[Cluster]):
    """The mirrored clusters, how current each is, and which kinds Headroom can read there."""

    serializer_class = ClusterSerializer
    filterset_class = ClusterFilters
    order = ("name",)
    lookup_field = "slug"
    lookup_value_converter = "slug"

    def get_queryset(self) -> QuerySet[Cluster]:
        return visible(self.request.user, Cluster)
