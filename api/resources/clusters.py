from typing import Any

from django.db.models import F, QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers, viewsets

from capacity.domain.objects.kinds import KindState
from capacity.models import Cluster
from capacity.store.filters import ClusterFilters
from capacity.store.visibility import visible


class KindSerializer(serializers.Serializer[Any]):
    state = serializers.ChoiceField([each.value for each in KindState])
    message = serializers.CharField(allow_blank=True)


class ClusterSerializer(serializers.ModelSerializer[Cluster]):
    powers = serializers.ListField(child=serializers.CharField())
    kinds = serializers.SerializerMethodField()

    class Meta:
        model = Cluster
        fields = (
            *("name", "slug", "version", "stale", "stale_reason", "synced_at", "reconciled_at"),
            *("nodes", "pods", "powers", "kinds"),
        )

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
    lookup_field = "slug"
    lookup_value_converter = "slug"

    def get_queryset(self) -> QuerySet[Cluster]:
        return visible(self.request.user, Cluster).annotate(position=F("name"))
