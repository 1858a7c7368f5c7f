from django.urls import include, path

from capacity.admin.site import site

urlpatterns = [
    path("api/v1/", include("api.urls")),
    path("admin/", site.urls),
    path("", include("dashboard.urls")),
]

handler404 = "dashboard.problems.not_found"
