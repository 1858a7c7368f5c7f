from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from dashboard.pages import boost, boosts, buffer, buffers, clusters, findings, hpas, overview, vpas

urlpatterns = [
    path("login/", LoginView.as_view(template_name="dashboard/login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("", overview.Overview.as_view(), name="overview"),
    path("buffers/", buffers.Buffers.as_view(), name="buffers"),
    path("buffers/<slug:cluster>/<str:namespace>/<str:name>/", buffer.BufferPage.as_view(), name="buffer"),
    path("boosts/", boosts.Boosts.as_view(), name="boosts"),
    path("boosts/<slug:cluster>/<str:namespace>/<str:name>/", boost.BoostPage.as_view(), name="boost"),
    path("findings/", findings.Findings.as_view(), name="findings"),
    path("hpas/", hpas.Hpas.as_view(), name="hpas"),
    path("vpas/", vpas.Vpas.as_view(), name="vpas"),
    path("clusters/", clusters.Clusters.as_view(), name="clusters"),
]
