from django.urls import path, re_path

from api.errors import unknown_route
from api.resources import (
    advice,
    boosts,
    buffers,
    changes,
    clusters,
    cost,
    docs,
    findings,
    hpas,
    nodes,
    pools,
    timeline,
    vpas,
    waits,
    what_if,
    workloads,
)
from api.routing import Router

router = Router()
router.register("clusters", clusters.Clusters, "cluster")
router.register("buffers", buffers.Buffers, "buffer")
router.register("boosts", boosts.Boosts, "boost")
router.register("hpas", hpas.Hpas, "hpa")
router.register("vpas", vpas.Vpas, "vpa")
router.register("findings", findings.Findings, "finding")
router.register("workloads", workloads.Workloads, "workload")
router.register("nodes", nodes.Nodes, "node")
router.register("pools", pools.Pools, "pool")
router.register("timeline", timeline.Timeline, "event")
router.register("changes", changes.Changes, "change")

app_name = "api"
urlpatterns = [
    *router.urls,
    path("what-if/", what_if.WhatIf.as_view(), name="what_if"),
    path(
        "workloads/<slug:cluster>/<str:namespace>/<str:kind>/<str:name>/advice/",
        advice.SizingAdvice.as_view(),
        name="advice",
    ),
    path("waits/", waits.WaitList.as_view(), name="waits"),
    path("cost/", cost.Cost.as_view(), name="cost"),
    path("schema/", docs.OpenApiDocument.as_view(), name="schema"),
    path("docs/", docs.Docs.as_view(), name="docs"),
    re_path("", unknown_route),
]
