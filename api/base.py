"""What the resources share: visibility, a stable order, and the address of an object."""

from typing import Any

from django.db.models import Model, QuerySet, TextField, Value
from django.db.models.functions import Concat
from rest_framework import mixins, serializers, viewsets
from rest_framework.exceptions import NotFound

from capacity.store.visibility import visible

RESULT_FIELDS = ("cluster", "cluster_slug", "stale", "namespace", "name")


class ResultSerializer(serializers.ModelSerializer[Any]):
    cluster = serializers.CharField(source="cluster.name")
    cluster_slug = serializers.CharField(source="cluster.slug")
    stale = serializers.BooleanField(source="cluster.stale", help_text="The row may be out of date.")


class ResultList(mixins.ListModelMixin, viewsets.GenericViewSet[Any]):
    model: type[Model]
    order: tuple[str, ...] = ("namespace", "name")

    def get_queryset(self) -> QuerySet[Any]:
        # DRF's cursor holds one value, and loses its place among many rows that share it.
        parts = [part for field in (*self.order, "cluster_id", "key") for part in (field, Value(" "))]
        rows = visible(self.request.user, self.model).select_related("cluster")
        return rows.annotate(position=Concat(*parts, output_field=TextField()))


class NamedResults(mixins.RetrieveModelMixin, ResultList):
    """A list whose objects are at `{cluster}/{namespace}/{name}/`."""

    name_field = "name"

    def get_object(self) -> Any:
        cluster, namespace, name = (self.kwargs[part] for part in ("cluster", "namespace", "name"))
        rows = self.get_queryset().filter(cluster__slug=cluster, namespace=namespace)
        found = rows.filter(**{self.name_field: name}).first()
        if found is None:
            raise NotFound(
                f"The cluster {cluster} has no {self.model._meta.verbose_name} {namespace}/{name}."
            )
        return found
