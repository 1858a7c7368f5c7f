from typing import Any

from rest_framework import serializers

from api.base import RESULT_FIELDS, NamedResults, ResultSerializer
from capacity.access.filters import HpaFilters
from capacity.models import Hpa


class ForeignPodSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    owner = serializers.CharField(allow_blank=True, allow_null=True, help_text="As Kind/name.")
    phase = serializers.CharField(allow_blank=True)


class ProposalsSerializer(serializers.Serializer[Any]):
    """Replicas before bounds and behaviour. Null where the metric fails."""

    label_selector = serializers.IntegerField(allow_null=True)
    owner_reference = serializers.IntegerField(allow_null=True)


class HpaSerializer(ResultSerializer):
    foreign_pods = ForeignPodSerializer(many=True)
    proposals = ProposalsSerializer()
    unreadable_owners = serializers.ListField(
        child=serializers.CharField(), help_text="With any, selection falls back to labels."
    )
    metrics = serializers.ListField(child=serializers.DictField(), help_text="Each under both selections.")

    class Meta:
        model = Hpa
        fields = (
            *RESULT_FIELDS,
            *("workload", "min_replicas", "max_replicas", "current_replicas", "desired_replicas"),
            *("strategy", "mode", "error", "selector", "selected_pods", "foreign_pod_count", "foreign_pods"),
            *("unreadable_owners", "suggested_label", "proposals", "metrics", "stale_metrics"),
            *("patch", "decision", "scaled_by", "reason"),
        )


class Hpas(NamedResults):
    """HorizontalPodAutoscalers: the pods that each counts, and what it proposes by label and by owner."""

    model = Hpa
    serializer_class = HpaSerializer
    filterset_class = HpaFilters
