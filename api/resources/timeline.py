from typing import Any

from django.db.models import QuerySet
from rest_framework import mixins, serializers, viewsets

from api.paging import LatestFirst
from capacity.access.filters import EventFilters
from capacity.access.visibility import visible
from capacity.models import Event


class EventSerializer(serializers.ModelSerializer[Event]):
    cluster = serializers.CharField(source="cluster.name")
    cluster_slug = serializers.CharField(source="cluster.slug")

    class Meta:
        model = Event
        fields = (
            *("cluster", "cluster_slug", "namespace", "at", "category"),
            *("kind", "name", "workload", "message", "details"),
        )


class Timeline(mixins.ListModelMixin, viewsets.GenericViewSet[Any]):
    """Shortfalls, refills, scalings, boosts and edits, the newest first."""

    serializer_class = EventSerializer
    filterset_class = EventFilters
    pagination_class = LatestFirst

    def get_queryset(self) -> QuerySet[Event]:
        return visible(self.request.user, Event).select_related("cluster")
