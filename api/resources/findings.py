from rest_framework import serializers

from api.base import RESULT_FIELDS, ResultList, ResultSerializer
from capacity.access.filters import FindingFilters
from capacity.models import Finding


class FindingSerializer(ResultSerializer):
    objects = serializers.JSONField(source="involved", help_text="The first is the one that it is about.")

    class Meta:
        model = Finding
        fields = (
            *RESULT_FIELDS,
            *("kind", "workload", "code", "severity", "message", "fix", "manifest", "objects"),
        )


class Findings(ResultList):
    """What an operator should know and what to do about it, the most severe first."""

    model = Finding
    order = ("rank", "namespace", "name", "cluster__name")
    sorted_by = {"severity": "rank"}
    serializer_class = FindingSerializer
    filterset_class = FindingFilters
