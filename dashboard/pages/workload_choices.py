"""The workloads that the what-if form suggests for what is typed. A large cluster has too many to list."""

from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet, Value
from django.db.models.functions import Concat
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from capacity.access.visibility import NO_ROLE, has_access, visible
from capacity.domain.objects.kinds import WITHOUT_REPLICAS
from capacity.models import Workload
from dashboard.scope import Scope, require_valid

MOST_CHOICES = 50


class TypedForm(forms.Form):
    q = forms.CharField(required=False, max_length=512)


def workload_choices(scope: Scope, typed: str = "") -> QuerySet[Any, Any]:
    rows = visible(scope.user, Workload).filter(cluster__in=scope.clusters).exclude(kind__in=WITHOUT_REPLICAS)
    if typed:
        rows = rows.alias(path=Concat("namespace", Value("/"), "workload")).filter(path__icontains=typed)
    return rows.order_by("namespace", "name").values("namespace", "workload", "replicas")[:MOST_CHOICES]


@require_safe
def suggest_workloads(request: HttpRequest) -> HttpResponse:
    if not has_access(request.user):
        raise PermissionDenied(NO_ROLE)
    choices = workload_choices(Scope.of(request), require_valid(TypedForm(request.GET))["q"])
    return render(request, "dashboard/parts/workload_choices.html", {"workloads": choices})
