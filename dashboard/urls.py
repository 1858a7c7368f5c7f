from django.contrib.auth.views import LogoutView
from django.urls import path

from dashboard.pages import (
    boost,
    boosts,
    buffer,
    buffers,
    clusters,
    finding,
    findings,
    hpa,
    hpas,
    nodes,
    overview,
    timeline,
    tokens,
    vpa,
    vpas,
    workloads,
)

urlpatterns = [
    path("tokens/", tokens.Tokens.as_view(), name="tokens"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("", overview.Overview.as_view(), name="overview"),
    path("buffers/", buffers.Buffers.as_view(), name="buffers"),
    path("buffers/<slug:cluster>/<str:namespace>/<str:name>/", buffer.BufferPage.as_view(), name="buffer"),
    path("boosts/", boosts.Boosts.as_view(), name="boosts"),
    path("boosts/<slug:cluster>/<str:namespace>/<str:name>/", boost.BoostPage.as_view(), name="boost"),
    path("findings/", findings.Findings.as_view(), name="findings"),
    path("hpas/", hpas.Hpas.as_view(), name="hpas"),
    path("vpas/", vpas.Vpas.as_view(), name="vpas"),
    path("findings/<slug:cluster>/<path:key>/", finding.FindingPage.as_view(), name="finding"),
    path("hpas/<slug:cluster>/<str:namespace>/<str:name>/", hpa.HpaPage.as_view(), name="hpa"),
    path("vpas/<slug:cluster>/<str:namespace>/<str:name>/", vpa.VpaPage.as_view(), name="vpa"),
    path("workloads/", workloads.Workloads.as_view(), name="workloads"),
    path(
        "workloads/<slug:cluster>/<str:namespace>/<str:kind>/<str:name>/",
        workloads.WorkloadPage.as_view(),
        name="workload",
    ),
    path("nodes/", nodes.Nodes.as_view(), name="nodes"),
    path("nodes/<slug:cluster>/<str:name>/", nodes.NodePage.as_view(), name="node"),
    path("timeline/", timeline.Timeline.as_view(), name="timeline"),
    path("clusters/", clusters.Clusters.as_view(), name="clusters"),
]
