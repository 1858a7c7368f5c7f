"""The base of every page. A page fills its template's `live` block, which refreshes in place."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views import View
from django_filters import ChoiceFilter, FilterSet

from capacity.access.visibility import NO_ROLE, has_access
from capacity.models import Cluster
from dashboard.notices import Kinds, Notice, notices
from dashboard.problems import bad_request, forbidden, not_found
from dashboard.scope import RANGES, Scope, require_valid
from dashboard.tables import Column, Table, page_of, sorted_rows


class Action(NamedTuple):
    label: str
    url: str


class Page(View):
    template: str
    title: str
    section: str  # The sidebar's route that it belongs under.
    kinds: Kinds = ()  # Those without which the page tells less than the truth.
    # The parts of the scope that it offers; also "range".
    pickers: tuple[str, ...] = ("cluster", "namespace")

    def content(self) -> dict[str, Any]:
        raise NotImplementedError

    def action(self) -> Action | None:
        """The button beside the title."""
        return None

    def clusters(self) -> Sequence[Cluster]:
        return self.scope.clusters

    @cached_property
    def scope(self) -> Scope:
        return Scope.of(self.request)

    @cached_property
    def notices(self) -> list[Notice]:
        return notices(self.clusters(), self.kinds)

    def get(self, request: HttpRequest, **_address: str) -> HttpResponse:
        try:
            if not has_access(request.user):
                raise PermissionDenied(NO_ROLE)
            return render(request, self.template, self._frame() | self.content())
        except PermissionDenied as error:
            return forbidden(request, error)
        except BadRequest as error:
            return bad_request(request, error)
        except Http404 as error:
            return self.missing(error)

    def missing(self, error: Http404) -> HttpResponse:
        return not_found(self.request, error)

    def _frame(self) -> dict[str, Any]:
        query = self.request.GET
        return {
            "view": self,
            "title": self.title,
            "action": self.action(),
            "scope": self.scope,
            "notices": self.notices,
            "ranges": RANGES,
            "kept_by_pickers": {name: query[name] for name in query if name not in (*self.pickers, "page")},
        }


class ListPage(Page):
    """A searchable, sortable and paged table of one model."""

    template = "dashboard/list.html"
    model: type[Model]
    filters: type[FilterSet]
    columns: Sequence[Column]
    default_sort = "name"
    name_field = "name"

    def rows(self) -> QuerySet[Any]:
        return self.scope.rows(self.model)

    def columns_for(self, shown: Sequence[Any]) -> Sequence[Column]:
        return self.columns

    def table(self, rows: QuerySet[Any]) -> Table:
        sort = self.request.GET.get("sort") or self.default_sort
        page = page_of(sorted_rows(rows, self.columns, sort, self.name_field), self.request.GET.get("page"))
        return Table.of(self.title, self.columns_for([*page]), page, self.scope, page=page, sort=sort)

    def listed(self, matching: QuerySet[Any]) -> tuple[QuerySet[Any], dict[str, Any]]:
        """The rows to list of those that match the filters, and what else the page shows about them."""
        return matching, {}

    def content(self) -> dict[str, Any]:
        query = self.request.GET
        filters = self.filters(query, self.rows())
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
