from typing import Any

from django.db.models import QuerySet
from rest_framework import mixins, serializers, viewsets

from api.paging import NewestFirst
from capacity.access.filters import ChangeFilters
from capacity.access.visibility import visible
from capacity.models import Change


class ChangeSerializer(serializers.ModelSerializer[Change]):
    cluster = serializers.CharField(source="cluster.name")

    class Meta:
        model = Change
        fields = (
            "id",
            "at",
            "cluster",
            "namespace",
            "name",
            "action",
            "user",
            "before",
            "after",
            "confirmed",
        )


class Changes(mixins.ListModelMixin, viewsets.GenericViewSet[Any]):
    """Who created, changed or deleted which buffer through Headroom, the newest first."""

    model = Change
    serializer_class = ChangeSerializer
    filterset_class = ChangeFilters
    pagination_class = NewestFirst

    def get_queryset(self) -> QuerySet[Change]:
        return visible(self.request.user, Change).select_related("cluster")
