from api.base import RESULT_FIELDS, NamedResults, ResultSerializer
from capacity.models import Hpa
from capacity.store.filters import HpaFilters


class HpaSerializer(ResultSerializer):
    class Meta:
        model = Hpa
        fields = (
            *RESULT_FIELDS,
            "workload",
            "min_replicas",
            "max_replicas",
            "current_replicas",
            "desired_replicas",
        )


class Hpas(NamedResults):
    """HorizontalPodAutoscalers."""

    model = Hpa
    serializer_class = HpaSerializer
    filterset_class = HpaFilters
