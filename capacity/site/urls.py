from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("api.urls")),
    path("", include("dashboard.urls")),
]

handler404 = "dashboard.problems.not_found"
