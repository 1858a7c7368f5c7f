from django.urls import path, re_path

from api.errors import unknown_route
from api.resources import (
    boosts,
    buffers,
    changes,
    clusters,
    docs,
    findings,
    hpas,
    nodes,
    timeline,
    vpas,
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
router.register("timeline", timeline.Timeline, "event")
router.register("changes", changes.Changes, "change")

app_name = "api"
urlpatterns = [
    *router.urls,
    path("schema/", docs.OpenApiDocument.as_view(), name="schema"),
    path("docs/", docs.Docs.as_view(), name="docs"),
    re_path("", unknown_route),
]
