from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.declared import serializer_of
from api.parsing import read_query
from capacity.access.visibility import visible, visible_cluster
from capacity.advice.report import WorkloadAdvice, advise_on, has_bursts
from capacity.advice.self_sizing import (
    GroupAdvice,
    advise_group,
    arrival_of,
    family_as_workload,
    served_by,
)
from capacity.domain.advice.fixed_size import DEFAULT_SHARE, LONGEST_ARRIVAL
from capacity.domain.self_sizing.targets import (
    DEFAULT_TARGET,
    HIGHEST_TARGET,
    LOWEST_TARGET,
    TargetError,
    parse_serves,
)
from capacity.models import Workload


class TargetQuerySerializer(serializers.Serializer[Any]):
    target = serializers.FloatField(
        min_value=LOWEST_TARGET,
        max_value=HIGHEST_TARGET,
        default=DEFAULT_TARGET,
        help_text="The percentage of new pods that should find room at once, for `self_sizing`.",
    )
    arrival_seconds = serializers.IntegerField(
        min_value=1, max_value=LONGEST_ARRIVAL, required=False, help_text="In place of the observed time."
    )


class AdviceQuerySerializer(TargetQuerySerializer):
    share = serializers.IntegerField(
        min_value=1, max_value=100, default=DEFAULT_SHARE, help_text="The percentage of bursts to absorb."
    )


class GroupQuerySerializer(TargetQuerySerializer):
    pool = serializers.CharField(default="")
    namespace = serializers.CharField(default="")
    selector = serializers.CharField(default="", help_text="Of pods in that namespace, such as app=runner.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if [bool(attrs[name]) for name in ("pool", "namespace", "selector")] not in ([1, 0, 0], [0, 1, 1]):
            raise serializers.ValidationError({"pool": "Name a pool, or a namespace and a selector."})
        try:
            parse_serves(attrs["selector"])
        except TargetError as error:
            raise serializers.ValidationError({"selector": str(error)}) from error
        return attrs


class SizingAdvice(APIView):
    @extend_schema(parameters=[AdviceQuerySerializer], responses=serializer_of(WorkloadAdvice))
    def get(self, request: Request, cluster: str, namespace: str, kind: str, name: str) -> Response:
        """What a buffer that sizes itself would have held, and the fixed size that absorbs its bursts."""
        chosen = read_query(request, AdviceQuerySerializer)
        rows = visible(request.user, Workload).select_related("cluster")
        workload = rows.filter(cluster__slug=cluster, namespace=namespace, kind=kind, name=name).first()
        workload = workload or family_as_workload(request.user, cluster, namespace, kind, name)
        if workload is None:
            raise NotFound(f"The cluster {cluster} has no workload {namespace}/{kind}/{name}.")
        if not has_bursts(workload):
            raise NotFound(f"A {kind} has a pod on each node, so there is no advice for it.")
        asked = chosen["share"], chosen.get("arrival_seconds"), chosen["target"]
        return Response(serializer_of(WorkloadAdvice)(advise_on(request.user, workload, *asked)).data)


class GroupSizingAdvice(APIView):
    @extend_schema(parameters=[GroupQuerySerializer], responses=serializer_of(GroupAdvice))
    def get(self, request: Request, cluster: str) -> Response:
        """What one buffer that sizes itself would have held for a pool, or for the pods of a selector."""
        chosen, user = read_query(request, GroupQuerySerializer), request.user
        row = visible_cluster(user, cluster)
        served = served_by(user, row, chosen["pool"], chosen["namespace"], chosen["selector"])
        arrival = arrival_of(user, row, chosen.get("arrival_seconds"), chosen["pool"])
        return Response(serializer_of(GroupAdvice)(advise_group(row, served, chosen["target"], arrival)).data)
