from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.declared import serializer_of
from api.parsing import read_query
from capacity.access.visibility import visible
from capacity.advice.report import advise_on, has_bursts
from capacity.advice.self_sizing import (
    GroupAdvice,
    Sizing,
    advise_group,
    arrival_of,
    family_as_workload,
    served_by,
)
from capacity.cost.report import MachinePrice
from capacity.domain.advice.backtest import DEFAULT_SHARE, LONGEST_ARRIVAL
from capacity.domain.cost.idle import Prices
from capacity.domain.history.arrivals import ArrivalTime
from capacity.domain.self_sizing.targets import (
    DEFAULT_TARGET,
    HIGHEST_TARGET,
    LOWEST_TARGET,
    TargetError,
    parse_serves,
)
from capacity.models import Cluster, Workload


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


class TrialSerializer(serializers.Serializer[Any]):
    size = serializers.IntegerField(help_text="Spare pods.")
    absorbed_earlier = serializers.IntegerField()
    absorbed_later = serializers.IntegerField()
    idle_core_hours = serializers.FloatField(source="idle.core_hours", help_text="Over `observed_seconds`.")
    idle_gib_hours = serializers.FloatField(source="idle.gib_hours")
    cost = serializers.FloatField(allow_null=True, help_text="Null unless all of that room has a price.")


class BacktestSerializer(serializers.Serializer[Any]):
    earlier = serializers.IntegerField(help_text="The bursts that the size is fitted to.")
    later = serializers.IntegerField(help_text="The bursts that it is scored on.")
    recommended = TrialSerializer()
    today = TrialSerializer()
    curve = TrialSerializer(many=True)


class AdviceSerializer(serializers.Serializer[Any]):
    stale = serializers.BooleanField(source="workload.cluster.stale")
    share = serializers.IntegerField(source="advice.share")
    since = serializers.DateTimeField()
    observed_seconds = serializers.IntegerField(source="advice.observed_seconds")
    bursts = serializers.IntegerField(source="advice.burst_count")
    bursts_lacking = serializers.IntegerField(source="advice.bursts_lacking")
    seconds_lacking = serializers.IntegerField(
        source="advice.seconds_lacking", allow_null=True, help_text="For those bursts, at the pace so far."
    )
    arrival = serializer_of(ArrivalTime)(
        allow_null=True, help_text="Null if none is given, or seen by this account."
    )
    backtest = BacktestSerializer(
        source="advice.backtest", allow_null=True, help_text="Null while bursts or `arrival` are lacking."
    )
    self_sizing = serializer_of(Sizing)(
        allow_null=True, help_text="Null while two days of history or `arrival` are lacking."
    )
    prices = serializer_of(Prices)(allow_null=True)
    machine_prices = serializer_of(MachinePrice)(many=True, help_text="Of the types that the cost rests on.")
    cautions = serializers.ListField(source="advice.cautions", child=serializers.CharField())


class SizingAdvice(APIView):
    @extend_schema(parameters=[AdviceQuerySerializer], responses=AdviceSerializer)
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
        return Response(AdviceSerializer(advise_on(request.user, workload, *asked)).data)


class GroupSizingAdvice(APIView):
    @extend_schema(parameters=[GroupQuerySerializer], responses=serializer_of(GroupAdvice))
    def get(self, request: Request, cluster: str) -> Response:
        """What one buffer that sizes itself would have held for a pool, or for the pods of a selector."""
        chosen, user = read_query(request, GroupQuerySerializer), request.user
        if not (row := visible(user, Cluster).filter(slug=cluster).first()):
            raise NotFound(f"There is no cluster {cluster}.")
        served = served_by(user, row, chosen["pool"], chosen["namespace"], chosen["selector"])
        arrival = arrival_of(user, row, chosen.get("arrival_seconds"), chosen["pool"])
        return Response(serializer_of(GroupAdvice)(advise_group(row, served, chosen["target"], arrival)).data)
