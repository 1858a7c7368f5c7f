from api.base import RESULT_FIELDS, ResultList, ResultSerializer
from capacity.access.filters import WorkloadFilters
from capacity.models import Workload


class WorkloadSerializer(ResultSerializer):
    class Meta:
        model = Workload
        fields = (
            *RESULT_FIELDS,
            *("kind", "api_group", "workload", "replicas", "ready_replicas", "pod_cpu", "pod_memory"),
        )
        extra_kwargs = {
            "workload": {"help_text": "Kind/name: other lists take it as `?workload=`."},
            "pod_cpu": {"help_text": "Millicores that one pod requests."},
            "pod_memory": {"help_text": "Bytes that one pod requests."},
        }


class Workloads(ResultList):
    """Deployments, StatefulSets and the other workloads, less those that another workload makes."""

    model = Workload
    serializer_class = WorkloadSerializer
    filterset_class = WorkloadFilters
