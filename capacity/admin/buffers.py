from django.contrib import admin

from capacity.admin.site import site
from capacity.models import Buffer


@admin.register(Buffer, site=site)
class BufferAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ("name", "namespace", "cluster")
