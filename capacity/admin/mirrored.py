"""What the cluster owns and Headroom only shows."""

from django.contrib import admin

from capacity.admin.base import ClusterFilter, ReadOnlyAdmin
from capacity.admin.site import site
from capacity.models import Cluster, Finding, Hpa, Vpa, Workload

_PLACE = ("name", "namespace", "cluster")


@admin.register(Cluster, site=site)
class ClusterAdmin(ReadOnlyAdmin):
    list_display = fields = ("name", "version", "powers", "synced_at", "freshness")
    search_fields = ordering = ("name",)
    list_filter = ()


@admin.register(Workload, site=site)
class WorkloadAdmin(ReadOnlyAdmin):
    list_display = fields = (*_PLACE, "kind", "replicas", "ready_replicas", "freshness")
    list_filter = (ClusterFilter, "kind")


@admin.register(Hpa, site=site)
class HpaAdmin(ReadOnlyAdmin):
    list_display = (*_PLACE, "workload", "current_replicas", "foreign_pod_count", "freshness")
    fields = (*list_display, "min_replicas", "max_replicas", "strategy", "selector", "error")


@admin.register(Vpa, site=site)
class VpaAdmin(ReadOnlyAdmin):
    list_display = (*_PLACE, "workload", "mode", "freshness")
    fields = (*list_display, "recommendation", "requests", "boost_policy", "error")


@admin.register(Finding, site=site)
class FindingAdmin(ReadOnlyAdmin):
    list_display = ("code", "severity", "kind", *_PLACE, "freshness")
    fields = (*list_display, "message", "fix")
    list_filter = (ClusterFilter, "severity")
    search_fields = ("namespace", "name", "code", "message")
    ordering = ("rank", "namespace", "name")
