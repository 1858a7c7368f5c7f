from typing import Any

from django.urls import path, re_path
from rest_framework.routers import SimpleRouter

from api.base import NamedResults
from api.errors import unknown_route
from api.resources import (
    advice,
    boosts,
    buffers,
    clusters,
    cost,
    docs,
    history,
    results,
    waits,
    what_if,
)


class Router(SimpleRouter):
    def __init__(self) -> None:
        super().__init__(use_regex_path=False)

    def get_lookup_regex(self, viewset: Any, lookup_prefix: str = "") -> str:
        if issubclass(viewset, NamedResults):
            return "<slug:cluster>/<str:namespace>/<str:name>"
        return super().get_lookup_regex(viewset, lookup_prefix)


router = Router()
router.register("clusters", clusters.Clusters, "cluster")
router.register("buffers", buffers.Buffers, "buffer")
router.register("boosts", boosts.Boosts, "boost")
router.register("hpas", results.Hpas, "hpa")
router.register("vpas", results.Vpas, "vpa")
router.register("findings", results.Findings, "finding")
router.register("workloads", results.Workloads, "workload")
router.register("nodes", results.Nodes, "node")
router.register("pools", results.Pools, "pool")
router.register("failures", results.Failures, "failure")
router.register("timeline", history.Timeline, "event")
router.register("changes", history.Changes, "change")

app_name = "api"
urlpatterns = [
    *router.urls,
    path("what-if/", what_if.WhatIf.as_view(), name="what_if"),
    path(
        "workloads/<slug:cluster>/<str:namespace>/<str:kind>/<str:name>/advice/",
        advice.SizingAdvice.as_view(),
        name="advice",
    ),
    path("advice/<slug:cluster>/", advice.GroupSizingAdvice.as_view(), name="group_advice"),
    path("waits/", waits.WaitList.as_view(), name="waits"),
    path("cost/", cost.Cost.as_view(), name="cost"),
    path("schema/", docs.OpenApiDocument.as_view(), name="schema"),
    path("docs/", docs.Docs.as_view(), name="docs"),
    re_path("", unknown_route),
]
