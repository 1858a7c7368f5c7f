"""The buffer's pages. They write to the cluster, and never to the row."""

import time
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html

from capacity.access.visibility import NOT_AN_EDITOR, is_editor
from capacity.admin.base import ClusterFilter, ReadOnlyAdmin
from capacity.admin.buffer_form import BufferForm
from capacity.admin.site import site
from capacity.buffers.authoring import Author, has_power
from capacity.buffers.previews import last_change, preview_draft, shows
from capacity.domain.authoring.draft import Draft, edit_version
from capacity.domain.authoring.gitops import gitops_warning
from capacity.domain.authoring.preview import Preview
from capacity.engine.questions import UnansweredError
from capacity.errors import RefusalError
from capacity.models import Buffer, Cluster

MIRROR_WAIT_SECONDS = 3.0


@admin.register(Buffer, site=site)
class BufferAdmin(ReadOnlyAdmin):
    list_display = (
        "name",
        "namespace",
        "cluster",
        "status",
        "replicas",
        "ready_replicas",
        "source",
        "freshness",
    )
    fields = (*list_display, "reason", "spec")
    list_filter = (ClusterFilter,)

    @admin.display(description="State", ordering="state")
    def status(self, buffer: Buffer) -> str:
        return buffer.state.replace("_", " ").capitalize()

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_editor(request.user)

    has_change_permission = has_delete_permission = has_add_permission

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        if object_id and request.method == "GET" and not is_editor(request.user):
            return super().changeform_view(request, object_id, form_url, extra_context)
        buffer = self._editable(request, object_id)
        is_sent = request.method == "POST"
        form = BufferForm(request.user, buffer, request.POST if is_sent else None, request.GET.dict())
        saves = is_sent and "preview" not in request.GET
        preview: Preview | None = None
        status = 200
        if form.is_valid() and (cluster := form.chosen_cluster):
            draft = form.draft()
            try:
                try:
                    preview = preview_draft(cluster, draft)
                except UnansweredError:
                    if not saves:  # Saving needs no preview.
                        raise
                if saves:
                    author = Author(request.user, cluster, draft)
                    author.update() if buffer else author.create()
                    return self._done(request, cluster, draft, "saved")
            except RefusalError as error:
                form.show(error)
                status = error.status if isinstance(error, UnansweredError) else status
        title = f"Change {buffer.name}" if buffer else "New buffer"
        page = self._page(request, "form", title, buffer, form=form, preview=preview, saves=saves)
        page.status_code = status
        return page

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        buffer, refusal = self._editable(request, object_id), ""
        assert buffer, "the route always has an id"
        version = request.POST.get("version") or edit_version(buffer.uid, buffer.spec, buffer.annotations)
        if request.method == "POST":
            draft = Draft(buffer.namespace, buffer.name, {}, version=version)
            try:
                Author(request.user, buffer.cluster, draft).delete()
                return self._done(request, buffer.cluster, draft, "deleted")
            except RefusalError as error:
                refusal = str(error)
        return self._page(
            request, "delete", f"Delete {buffer.name}", buffer, refusal=refusal, version=version
        )

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        buffer = self._found(request, object_id)
        address = {"cluster": buffer.cluster.name, "namespace": buffer.namespace, "name": buffer.name}
        return redirect(reverse("admin:capacity_change_changelist", query=address))

    def _editable(self, request: HttpRequest, object_id: str | None) -> Buffer | None:
        if not is_editor(request.user):
            raise PermissionDenied(NOT_AN_EDITOR)
        return self._found(request, object_id) if object_id else None

    def _found(self, request: HttpRequest, object_id: str) -> Buffer:
        buffer: Buffer | None = self.get_object(request, object_id)
        if buffer is None:
            raise Http404("There is no such buffer. It may have been deleted.")
        return buffer

    def _page(
        self, request: HttpRequest, page: str, title: str, buffer: Buffer | None, **more: Any
    ) -> HttpResponse:
        context = {
            "title": title,
            "opts": self.opts,
            "buffer": buffer,
            "has_power": has_power(),
            "gitops": gitops_warning(buffer.labels, buffer.annotations) if buffer else "",
        }
        return render(request, f"admin/buffer_{page}.html", site.each_context(request) | context | more)

    def _done(self, request: HttpRequest, cluster: Cluster, draft: Draft, verb: str) -> HttpResponse:
        """The list comes next, so the mirror gets a moment to follow."""
        change = last_change(request.user, cluster.slug, draft.namespace, draft.name)
        rows = Buffer.objects.filter(cluster=cluster, namespace=draft.namespace, name=draft.name)
        deadline = time.monotonic() + MIRROR_WAIT_SECONDS
        while (lags := change and not shows(rows.first(), change)) and time.monotonic() < deadline:
            time.sleep(0.1)
        message = format_html("The buffer {}/{} is {}.", draft.namespace, draft.name, verb)
        if lags:
            message = format_html("{} This list does not show it yet.", message)
        elif rows.exists():
            url = reverse("buffer", args=(cluster.slug, draft.namespace, draft.name))
            message = format_html('{} <a href="{}">Watch it</a>', message, url)
        messages.success(request, message)
        return redirect("admin:capacity_buffer_changelist")
