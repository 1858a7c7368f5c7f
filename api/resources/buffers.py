from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, cast

from drf_spectacular.utils import OpenApiExample, OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import NamedResults, ResultSerializer
from api.declared import serializer_of
from api.errors import ErrorSerializer
from api.paging import PARAMETERS, RangePaging
from api.parsing import read_body, refuse_unknown_parameters
from capacity.access.visibility import visible, visible_cluster
from capacity.buffers.authoring import Author, require_editor, require_scope
from capacity.buffers.previews import caught_up, last_change, row_of
from capacity.domain.authoring.draft import Draft, edit_version
from capacity.domain.authoring.preview import Preview
from capacity.domain.buffers.report import BufferRow, virtual_pods
from capacity.domain.objects import kinds
from capacity.models import Buffer, BufferSample, Cluster


class VersionSerializer(serializers.Serializer[Any]):
    resource_version = serializers.CharField(
        required=False, max_length=64, help_text="As you read it. If the buffer was edited since, 409."
    )


class BufferEditSerializer(VersionSerializer):
    spec = serializers.DictField(
        help_text="As in the CRD. In a PATCH it is merged, and null removes a field."
    )
    annotations = serializers.DictField(
        child=serializers.CharField(allow_null=True, allow_blank=True, trim_whitespace=False),
        required=False,
        help_text="Those under kube-headroom.io/. They are merged, and null removes one.",
    )
    labels = serializers.DictField(
        child=serializers.CharField(allow_blank=True, trim_whitespace=False),
        required=False,
        help_text="Set when the buffer is created. An edit may only send them back unchanged.",
    )


class NewBufferSerializer(BufferEditSerializer):
    cluster = serializers.CharField(max_length=512, help_text="Its name, and not its slug.")
    namespace = serializers.CharField(max_length=63)
    name = serializers.CharField(max_length=253)
    resource_version = None  # type: ignore[assignment]


class DryRunSerializer(serializers.Serializer[Any]):
    dry_run = serializers.ChoiceField(
        ("true", "false"), default="false", help_text="The cluster checks the write, and stores nothing."
    )


class DeletionSerializer(DryRunSerializer, VersionSerializer):
    pass


_ADDRESS = ("cluster", "namespace", "name")
_DRY_RUN_ADVICE = "For a dry run, put ?dry_run=true in the URL."
_SPEC = {"scalableRef": {"apiGroup": "apps", "kind": "Deployment", "name": "checkout"}, "replicas": 2}
_EXAMPLES = {
    NewBufferSerializer: {"cluster": "demo", "namespace": "shop", "name": "sale", "spec": _SPEC},
    BufferEditSerializer: {"spec": _SPEC},
}


class BufferSerializer(ResultSerializer):
    shows = BufferRow
    resource_version = serializers.SerializerMethodField(
        help_text="Changes with the spec and Headroom's annotations, and not with the status."
    )

    def get_resource_version(self, buffer: Buffer) -> str:
        return edit_version(buffer.uid, buffer.spec, buffer.annotations)


class WrittenBufferSerializer(BufferSerializer):
    preview = serializer_of(Preview)(required=False, help_text="Only in a dry run.")


class VirtualPod(NamedTuple):
    name: str
    node: Annotated[str | None, "Null where it is not placed."]
    stale: bool


class SampleSerializer(serializers.ModelSerializer[BufferSample]):
    class Meta:
        model = BufferSample
        fields = ("at", "state", "replicas", "ready_replicas", "placeholders", "chunk_cpu", "chunk_memory")


def _write_options(request: Request, shape: type[DryRunSerializer] = DryRunSerializer) -> dict[str, Any]:
    """Read a write's query. A misspelt or empty parameter is refused, or a trial would be carried out."""
    query = shape(data=request.query_params.dict())
    refuse_unknown_parameters(request, query.fields)
    query.is_valid(raise_exception=True)
    return {**query.validated_data, "dry_run": query.validated_data["dry_run"] == "true"}


def _draft(body: dict[str, Any], **more: Any) -> Draft:
    spec, annotations = body.get("spec", {}), body.get("annotations", {})
    more |= {"labels": body.get("labels"), "version": body.get("resource_version", "")}
    return Draft(body["namespace"], body["name"], spec, annotations, **more)


def _writes(body: Any, status: int, answer: Any = WrittenBufferSerializer) -> Any:
    conflict = OpenApiResponse(
        ErrorSerializer, "The name is taken, or the buffer has changed since it was read."
    )
    responses = {status: answer, 409: conflict}
    examples = (
        [OpenApiExample("Spare pods like a Deployment's", _EXAMPLES[body], request_only=True)] if body else []
    )
    query = DryRunSerializer if body else DeletionSerializer
    return extend_schema(request=body, parameters=[query], responses=responses, examples=examples)


class Buffers(NamedResults):
    """CapacityBuffers: how many spare pods each holds, and how many fit today's nodes."""

    model = Buffer
    made_from = kinds.BUFFER
    serializer_class = BufferSerializer

    def find(self, cluster: str, namespace: str, name: str) -> Buffer | None:
        """Find the buffer. A write shows at once, before the mirror has it."""
        row = super().find(cluster, namespace, name)
        return caught_up(row, last_change(self.request.user, cluster, namespace, name))

    @_writes(NewBufferSerializer, 201)
    def create(self, request: Request) -> Response:
        """Create a buffer in the cluster."""
        body = self._buffer_body(NewBufferSerializer)
        require_scope(request.user, body["cluster"], body["namespace"])  # Or a 400 would tell which exist.
        if (cluster := Cluster.objects.filter(name=body["cluster"]).first()) is None:
            raise ValidationError({"cluster": ["No cluster has this name."]})
        return self._write(Author.create, cluster, _draft(body), 201)

    @_writes(BufferEditSerializer, 200)
    def update(self, request: Request, **_address: str) -> Response:
        """Replace its spec. Fields that Headroom does not know stay."""
        return self._edit(is_patch=False)

    @_writes(BufferEditSerializer, 200)
    def partial_update(self, request: Request, **_address: str) -> Response:
        """Merge into its spec."""
        return self._edit(is_patch=True)

    @_writes(None, 204, None)
    def destroy(self, request: Request, cluster: str, namespace: str, name: str) -> Response:
        """Delete it, with the PodTemplate that it owns. `resource_version` may be in a JSON body instead."""
        require_editor(request.user)
        require_scope(request.user, row := visible_cluster(request.user, cluster), namespace)
        body = read_body(VersionSerializer(data=request.data), advice=_DRY_RUN_ADVICE)
        query = _write_options(request, DeletionSerializer)
        versions = {each["resource_version"] for each in (body, query) if "resource_version" in each}
        if len(versions) > 1:
            raise ValidationError({"resource_version": ["The body and the URL name different versions."]})
        draft = Draft(namespace, name, {}, version=next(iter(versions), ""))
        held = Author(request.user, row, draft, query["dry_run"]).delete()
        warning = {"Warning": '299 headroom "A finalizer holds the buffer until its controller lets go."'}
        return Response(status=204, headers=warning if held else None)

    def _edit(self, is_patch: bool) -> Response:
        body = self._buffer_body(BufferEditSerializer, is_patch)
        cluster = visible_cluster(self.request.user, self.kwargs["cluster"])
        sent = cast(dict[str, Any], self.request.data)
        address = {
            "cluster": cluster.name,
            "cluster_slug": cluster.slug,
            "namespace": self.kwargs["namespace"],
            "name": self.kwargs["name"],
        }
        for part, value in address.items():
            if sent.get(part, value) != value:
                raise ValidationError({part: ["It cannot be changed: create another buffer."]})
        if not body.keys() & {"spec", "annotations"}:
            raise ValidationError({"spec": ["Send a spec, annotations or both."]})
        draft = _draft(body | address, is_patch=is_patch, uid=sent.get("uid"))
        return self._write(Author.update, cluster, draft, 200)

    def _buffer_body(self, shape: type[BufferEditSerializer], partial: bool = False) -> Any:
        """Read a buffer. Only one that was read and is sent back may hold fields that cannot be written."""
        require_editor(self.request.user)
        was_read = isinstance(self.request.data, dict) and "uid" in self.request.data
        tolerated = [*WrittenBufferSerializer().fields] if was_read else _ADDRESS
        return read_body(shape(data=self.request.data, partial=partial), tolerated, _DRY_RUN_ADVICE)

    def _write(
        self, how: Callable[[Author], Preview], cluster: Cluster, draft: Draft, status: int
    ) -> Response:
        is_dry_run = _write_options(self.request)["dry_run"]
        preview = how(Author(self.request.user, cluster, draft, is_dry_run))
        shown = {"preview": serializer_of(Preview)(preview).data} if is_dry_run else {}
        return Response({**BufferSerializer(row_of(cluster, preview)).data, **shown}, status)

    @extend_schema(responses=serializer_of(VirtualPod)(many=True))
    @action(
        detail=True,
        url_path="virtual-pods",
        pagination_class=RangePaging,
        filterset_class=None,
        sorted_by={"name": "index"},
    )
    def virtual_pods(self, request: Request, **_address: str) -> Response:
        """Its spare pods, the placed ones first."""
        buffer = self.get_object()
        refuse_unknown_parameters(request, PARAMETERS)
        total, stale = buffer.replicas or 0, buffer.cluster.stale

        def pods(start: int, stop: int) -> list[dict[str, Any]]:
            found = virtual_pods(buffer.name, total, buffer.placement, start, stop)
            return [VirtualPod(name, node, stale)._asdict() for name, node in found]

        return RangePaging().respond(request, self, total, pods)

    @extend_schema(responses=SampleSerializer(many=True))
    @action(detail=True, order=("-id",), serializer_class=SampleSerializer, filterset_class=None)
    def history(self, request: Request, **_address: str) -> Response:
        """The buffer's samples, the newest first. Each holds until the next."""
        buffer = self.get_object()
        samples = visible(request.user, BufferSample).filter(
            cluster=buffer.cluster, namespace=buffer.namespace, name=buffer.name
        )
        return self.get_paginated_response(SampleSerializer(self.paginate_queryset(samples), many=True).data)
