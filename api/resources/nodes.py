from typing import Any

from rest_framework import serializers

from api.base import RESULT_FIELDS, ResultList, ResultSerializer
from capacity.access.filters import NodeFilters
from capacity.models import Node


class NodeBufferSerializer(serializers.Serializer[Any]):
    namespace = serializers.CharField()
    name = serializers.CharField()
    chunks = serializers.IntegerField()


class DeviceSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    total = serializers.IntegerField()
    used = serializers.IntegerField(allow_null=True)
    buffer = serializers.IntegerField(default=0, help_text="Held for spare pods, on top of those used.")


class NodeSerializer(ResultSerializer):
    buffers = NodeBufferSerializer(many=True)
    devices = DeviceSerializer(many=True, help_text="GPUs and other extended resources.")
    taints = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Node
        fields = (
            *(field for field in RESULT_FIELDS if field != "namespace"),
            *("zone", "state", "version", "labels", "taints", "pods", "buffers"),
            *("pool", "placeholders", "devices"),
            *("cpu", "cpu_used", "cpu_boosted", "cpu_buffer", "cpu_pause", "cpu_free", "cpu_free_percent"),
            *("memory", "memory_used", "memory_buffer", "memory_pause", "memory_free", "memory_free_percent"),
        )


class Nodes(ResultList):
    """Each node's room by requests, in millicores and bytes. It is null where pods cannot be read."""

    model = Node
    serializer_class = NodeSerializer
    filterset_class = NodeFilters
