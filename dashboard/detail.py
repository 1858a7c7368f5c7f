"""The base of a page about one stored result."""

from functools import cached_property
from typing import Any, Generic, TypeVar

from django.contrib import messages
from django.db.models import Model, QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from capacity.access.filters import about_name
from capacity.access.visibility import visible
from capacity.models import Cluster, Event
from capacity.models.results import Result
from dashboard.page import Page
from dashboard.scope import RANGES

R = TypeVar("R", bound=Result)
M = TypeVar("M", bound=Model)


class DetailPage(Page, Generic[R]):
    """The URL gives the cluster's slug, and the fields that pick the row within it."""

    model: type[R]
    pickers: tuple[str, ...] = ()
    kind = ""  # As its events name it.
    if_missing = "It may have been deleted."

    @cached_property
    def row(self) -> R:
        fields = dict(self.kwargs)
        cluster = fields.pop("cluster")
        rows = visible(self.request.user, self.model).select_related("cluster")
        if found := rows.filter(cluster__slug=cluster, **fields).first():
            return found
        named = f"{self.model._meta.verbose_name} {'/'.join(fields.values())}"
        raise Http404(f"The cluster {cluster} has no {named}. {self.if_missing}")

    def missing(self, error: Http404) -> HttpResponse:
        """An object that is gone keeps its history."""
        cluster, namespace, name = (self.kwargs.get(each, "") for each in ("cluster", "namespace", "name"))
        kind = self.kwargs.get("kind", self.kind)
        events = visible(self.request.user, Event).select_related("cluster")
        events = events.filter(cluster__slug=cluster, namespace=namespace, kind=kind)
        event = events.filter(about_name(name)).order_by("at").first()
        if event is None:
            return super().missing(error)
        if not self.request.headers.get("HX-Request"):
            messages.warning(self.request, f"{kind} {name} is no longer in the cluster. This is its history.")
        about = {"cluster": event.cluster.name, "namespace": namespace, "kind": kind, "name": name}
        whole = next((key for key, span in RANGES.items() if timezone.now() - event.at < span), "30d")
        return redirect(reverse("timeline", query=about | {"range": whole}))

    def clusters(self) -> list[Cluster]:
        return [self.row.cluster]

    def beside(self, model: type[M], **fields: object) -> QuerySet[M]:
        """Rows in the same cluster and namespace."""
        rows = visible(self.request.user, model).select_related("cluster")
        return rows.filter(cluster=self.row.cluster, namespace=self.row.namespace, **fields)

    def list_url(self, route: str, **query: str) -> str:
        return self.scope.url(route, cluster=self.row.cluster.name, namespace=self.row.namespace, **query)

    def _frame(self) -> dict[str, Any]:
        row = self.row
        crumbs = [(row.cluster.name, self.scope.url(self.section, cluster=row.cluster.name, namespace=""))]
        crumbs += [(row.namespace, self.list_url(self.section))] if row.namespace else []
        return super()._frame() | {"row": row, "crumbs": crumbs, "stale": row.cluster.stale}
