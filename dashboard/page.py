"""The bases of pages. A page fills its template's `live` block, which refreshes in place."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views import View
from django_filters import ChoiceFilter

from capacity.access.filters import FILTERS, about_name
from capacity.access.visibility import NO_ROLE, has_access, is_limited_to_namespaces, visible
from capacity.models import Boost, Cluster, Event
from capacity.models.results import Result
from dashboard.notices import Kinds, Notice, notices
from dashboard.ranges import DEFAULT_RANGE, RANGES, label_of
from dashboard.scope import Scope, require_valid
from dashboard.tables import Column, Table, page_of, sorted_rows


class Action(NamedTuple):
    label: str
    url: str


class Page(View):
    """A page, whose route names its template and its entry in the sidebar."""

    title: str
    kinds: Kinds = ()  # Those without which the page tells less than the truth.
    # The parts of the scope that it offers; also "range".
    pickers: tuple[str, ...] = ("cluster", "namespace")

    def content(self) -> dict[str, Any]:
        raise NotImplementedError

    def action(self) -> Action | None:
        """Return the button beside the title."""
        return None

    def ranges(self) -> list[str]:
        """List the ranges that its menu offers. The URL takes any other too."""
        return [*RANGES]

    def clusters(self) -> Sequence[Cluster]:
        return self.scope.clusters

    @property
    def route(self) -> str:
        return self.request.resolver_match.view_name if self.request.resolver_match else ""

    @property
    def section(self) -> str:
        return self.route

    @cached_property
    def scope(self) -> Scope:
        return Scope.of(self.request)

    @cached_property
    def notices(self) -> list[Notice]:
        return notices(self.clusters(), self.kinds)

    def dispatch(self, request: HttpRequest, *args: Any, **address: str) -> HttpResponseBase:
        if not has_access(request.user):
            raise PermissionDenied(NO_ROLE)
        return super().dispatch(request, *args, **address)

    def get(self, request: HttpRequest, **_address: str) -> HttpResponse:
        return self.respond()

    def respond(self) -> HttpResponse:
        return render(self.request, f"dashboard/{self.route}.html", self._frame() | self.content())

    def _frame(self) -> dict[str, Any]:
        query, chosen = self.request.GET, self.scope.range or DEFAULT_RANGE
        return {
            "view": self,
            "title": self.title,
            "action": self.action(),
            "scope": self.scope,
            "notices": self.notices,
            "stale": any(each.stale for each in self.clusters()),
            "ranges": [
                (each, label_of(each), each == chosen) for each in dict.fromkeys([*self.ranges(), chosen])
            ],
            "kept_by_pickers": {name: query[name] for name in query if name not in (*self.pickers, "page")},
        }


class ListPage(Page):
    """A searchable, sortable and paged table of one model."""

    model: type[Model]
    columns: Sequence[Column]
    default_sort = "name"
    name_field = "name"
    cluster_wide = ""  # Why its rows are of no one namespace, where they are not.

    def rows(self) -> QuerySet[Any]:
        if not self.cluster_wide:
            return self.scope.rows(self.model)
        if is_limited_to_namespaces(self.request.user):
            raise PermissionDenied(f"{self.cluster_wide}, and this account is limited to some.")
        return self.scope.across_namespaces(self.model)

    def columns_for(self, shown: Sequence[Any]) -> Sequence[Column]:
        return self.columns

    def table(self, rows: QuerySet[Any]) -> Table:
        sort = self.request.GET.get("sort") or self.default_sort
        page = page_of(sorted_rows(rows, self.columns, sort, self.name_field), self.request.GET.get("page"))
        return Table.of(self.title, self.columns_for([*page]), page, self.scope, sort=sort)

    def listed(self, matching: QuerySet[Any]) -> tuple[QuerySet[Any], dict[str, Any]]:
        """Pick the rows to list from those that match the filters, and what else to show about them."""
        return matching, {}

    def content(self) -> dict[str, Any]:
        query = self.request.GET
        filters = FILTERS[self.model](query, self.rows())
        chosen = require_valid(filters.form)
        rows, about_rows = self.listed(filters.qs)
        menus = [name for name, each in filters.filters.items() if isinstance(each, ChoiceFilter)]
        active = {
            name: value
            for name, value in chosen.items()
            if value not in (None, "") and name not in self.pickers
        }
        return about_rows | {
            "table": self.table(rows),
            "menus": [filters.form[name] for name in menus],
            "chips": {name: value for name, value in active.items() if name not in ("q", *menus)},
            "kept_by_filters": {name: query[name] for name in query if name not in ("q", "page", *menus)},
            "filtered": bool(active),
            "unfiltered_url": self.scope.url(self.section),
        }


class Verdict(NamedTuple):
    """The answer at the top of a page."""

    status: str  # It gives the tone.
    headline: str
    detail: str


R = TypeVar("R", bound=Result | Boost)
M = TypeVar("M", bound=Model)


class DetailPage(Page, Generic[R]):
    """A page about one row. The URL gives the cluster's slug, and the fields that pick the row."""

    model: type[R]
    pickers: tuple[str, ...] = ()
    kind = ""  # As its events name it.
    if_missing = "It may have been deleted, or be outside your account's limits."

    @cached_property
    def row(self) -> R:
        fields = dict(self.kwargs)
        cluster = fields.pop("cluster")
        rows = visible(self.request.user, self.model).select_related("cluster")
        if found := rows.filter(cluster__slug=cluster, **fields).first():
            return found
        named = f"{self.model._meta.verbose_name} {'/'.join(fields.values())}"
        raise Http404(f"The cluster {cluster} has no {named}. {self.if_missing}")

    @property
    def section(self) -> str:
        """Name its list, whose route is the plural of its own."""
        return f"{self.route}s"

    def respond(self) -> HttpResponse:
        try:
            return super().respond()
        except Http404:
            if history := self._history():
                return history
            raise

    def _history(self) -> HttpResponse | None:
        """Redirect to the history of an object that is gone, if it has any."""
        cluster, namespace, name = (self.kwargs.get(each, "") for each in ("cluster", "namespace", "name"))
        kind = self.kwargs.get("kind", self.kind)
        events = visible(self.request.user, Event).select_related("cluster")
        events = events.filter(cluster__slug=cluster, namespace=namespace, kind=kind)
        event = events.filter(about_name(name)).order_by("at").first()
        if event is None:
            return None
        if not self.request.headers.get("HX-Request"):
            messages.warning(self.request, f"{kind} {name} is no longer in the cluster. This is its history.")
        about = {"cluster": event.cluster.name, "namespace": namespace, "kind": kind, "name": name}
        whole = next((key for key, span in RANGES.items() if timezone.now() - event.at < span), "30d")
        return redirect(reverse("timeline", query=about | {"range": whole}))

    def clusters(self) -> list[Cluster]:
        return [self.row.cluster]

    def beside(self, model: type[M], **fields: object) -> QuerySet[M]:
        """Query the rows in the same cluster and namespace."""
        rows = visible(self.request.user, model).select_related("cluster")
        return rows.filter(cluster=self.row.cluster, namespace=self.row.namespace, **fields)

    def list_url(self, route: str, **query: str) -> str:
        return self.scope.url(route, cluster=self.row.cluster.name, namespace=self.row.namespace, **query)

    def _frame(self) -> dict[str, Any]:
        row = self.row
        crumbs = [(row.cluster.name, self.scope.url(self.section, cluster=row.cluster.name, namespace=""))]
        crumbs += [(row.namespace, self.list_url(self.section))] if row.namespace else []
        return super()._frame() | {"row": row, "crumbs": crumbs, "title": self.kwargs.get("name")}
