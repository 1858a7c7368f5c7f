from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import RESULT_FIELDS, NamedResults, ResultSerializer
from api.paging import NewestFirst, RangePaging
from capacity.domain.buffers.report import virtual_pods
from capacity.models import Buffer, BufferSample
from capacity.store.filters import BufferFilters
from capacity.store.visibility import visible


class CauseSerializer(serializers.Serializer[Any]):
    cause = serializers.CharField()
    nodes = serializers.IntegerField()


class ZoneSerializer(serializers.Serializer[Any]):
    zone = serializers.CharField(allow_blank=True)
    nodes = serializers.IntegerField()
    placed = serializers.IntegerField()


class BufferSerializer(ResultSerializer):
    shortfall = CauseSerializer(many=True)
    zones = ZoneSerializer(many=True)
    unverified = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Buffer
        fields = (
            *RESULT_FIELDS,
            *("state", "ready", "reason", "replicas", "ready_replicas", "limited_by_quota", "sizing"),
            *("workload", "source", "chunk", "shortfall", "shortfall_kind", "shortfall_message", "zones"),
            *("unverified", "depends_on_order", "placeholders", "on_loan", "controller", "injector"),
            *("spec", "conditions", "uid", "resource_version", "labels", "annotations"),
        )
        extra_kwargs = {
            "placeholders": {"help_text": "Placeholder pods that are running."},
            "on_loan": {"help_text": "Chunks whose room startup boosts have borrowed."},
        }


class VirtualPodSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    node = serializers.CharField(allow_null=True, help_text="Null where it is not placed.")
    stale = serializers.BooleanField()


class SampleSerializer(serializers.ModelSerializer[BufferSample]):
    class Meta:
        model = BufferSample
        fields = ("at", "state", "replicas", "ready_replicas", "placeholders", "chunk_cpu", "chunk_memory")


class Buffers(NamedResults):
    """CapacityBuffers: how many chunks each holds, and how many of them fit today's nodes."""

    model = Buffer
    serializer_class = BufferSerializer
    filterset_class: type[BufferFilters] | None = BufferFilters

    @extend_schema(responses=VirtualPodSerializer(many=True))
    @action(detail=True, url_path="virtual-pods", pagination_class=RangePaging, filterset_class=None)
    def virtual_pods(self, request: Request, **_address: str) -> Response:
        """One virtual pod for each chunk, the placed ones first."""
        buffer = self.get_object()
        total, stale = buffer.replicas or 0, buffer.cluster.stale

        def pods(start: int, stop: int) -> list[dict[str, Any]]:
            found = virtual_pods(buffer.name, total, buffer.placement, start, stop)
            return [{"name": name, "node": node, "stale": stale} for name, node in found]

        return RangePaging().respond(request, total, pods)

    @extend_schema(responses=SampleSerializer(many=True))
    @action(detail=True, pagination_class=NewestFirst, filterset_class=None)
    def history(self, request: Request, **_address: str) -> Response:
        """The buffer's samples, the newest first. Each holds until the next."""
        buffer = self.get_object()
        samples = visible(request.user, BufferSample).filter(
            cluster=buffer.cluster, namespace=buffer.namespace, name=buffer.name
        )
        return self.get_paginated_response(SampleSerializer(self.paginate_queryset(samples), many=True).data)
