from rest_framework import serializers

from api.base import RESULT_FIELDS, NamedResults, ResultSerializer
from capacity.access.filters import VpaFilters
from capacity.models import Vpa


class VpaSerializer(ResultSerializer):
    target = serializers.CharField(source="workload")

    class Meta:
        model = Vpa
        fields = (
            *RESULT_FIELDS,
            *("target", "workload", "mode", "recommendation", "requests"),
            *("fits_a_node", "boost_policy", "error"),
        )


class Vpas(NamedResults):
    """VerticalPodAutoscalers."""

    model = Vpa
    serializer_class = VpaSerializer
    filterset_class = VpaFilters
