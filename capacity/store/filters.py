"""One filter set a resource. A page and its API route take the same parameters."""

from enum import StrEnum
from functools import reduce
from operator import or_
from typing import Any

import django_filters as filters
from django.db.models import Q, QuerySet

from capacity.domain.boost.record import Outcome
from capacity.domain.boost.tracking import BoostState
from capacity.domain.buffers.result import BufferState
from capacity.domain.findings import Severity


def _one_of(label: str, values: type[StrEnum]) -> filters.ChoiceFilter:
    choices = [(each.value, each.value.replace("_", " ").capitalize()) for each in values]
    return filters.ChoiceFilter(label=label, choices=choices, empty_label="Any")


class SearchFilters(filters.FilterSet):
    searched: tuple[str, ...] = ("name",)

    q = filters.CharFilter(method="search", label="Search", max_length=253)

    def search(self, rows: QuerySet[Any], _name: str, text: str) -> QuerySet[Any]:
        """Rows that hold every word, each in any of the searched fields."""
        for word in text.split():
            rows = rows.filter(reduce(or_, (Q(**{f"{field}__icontains": word}) for field in self.searched)))
        return rows


class ClusterFilters(SearchFilters):
    cluster = filters.CharFilter("name", label="The cluster's name", max_length=512)


class NamespacedFilters(SearchFilters):
    searched: tuple[str, ...] = ("namespace", "name", "workload")

    cluster = filters.CharFilter("cluster__name", label="The cluster's name", max_length=512)
    namespace = filters.CharFilter(max_length=253)
    name = filters.CharFilter(max_length=253)
    workload = filters.CharFilter(label="Workload, as Kind/name", max_length=320)


class BufferFilters(NamespacedFilters):
    state = _one_of("State", BufferState)


class HpaFilters(NamespacedFilters):
    pass


class VpaFilters(NamespacedFilters):
    mode = filters.CharFilter(max_length=64)


class BoostFilters(NamespacedFilters):
    searched = ("namespace", "pod", "workload", "policy", "reason")

    name = None
    pod = filters.CharFilter(max_length=253)
    policy = filters.CharFilter(label="Policy, as Kind/name", max_length=320)
    node = filters.CharFilter(max_length=253)
    outcome = _one_of("Outcome", Outcome)
    state = _one_of("State", BoostState)
    since = filters.IsoDateTimeFilter("at", "gte", label="Pods created at this time or later")
    until = filters.IsoDateTimeFilter("at", "lt", label="Pods created before this time")


class FindingFilters(NamespacedFilters):
    searched = (*NamespacedFilters.searched, "code", "message")

    severity = _one_of("Severity", Severity)
    code = filters.CharFilter(max_length=64)
    kind = filters.CharFilter(max_length=64)
