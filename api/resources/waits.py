from typing import Any

from django.db.models import Q
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from api.declared import serializer_of
from api.paging import PARAMETERS, RangePaging
from api.parsing import read_query
from api.resources.cost import CostQuerySerializer, chosen_clusters
from capacity.waits.ranking import WaitQuery, Waits


class WaitsQuerySerializer(CostQuerySerializer):
    workload = serializers.CharField(required=False, max_length=320, help_text="As Kind/name.")


class WaitList(GenericAPIView[Any]):
    pagination_class = RangePaging
    sorted_by = {"rank": "index"}
    filter_backends = ()

    @extend_schema(
        operation_id="waits_list",
        parameters=[WaitsQuerySerializer],
        responses=serializer_of(Waits)(many=True),
    )
    def get(self, request: Request) -> Response:
        """How long each workload's pods waited for a node, the most time spent waiting first."""
        chosen = read_query(request, WaitsQuerySerializer, *PARAMETERS)
        narrowed = Q(**{name: chosen[name] for name in ("namespace", "workload") if name in chosen})
        waits = WaitQuery(request.user, chosen_clusters(request, chosen), chosen["window"], narrowed)
        ranking = waits.ranking()

        def described(start: int, stop: int) -> Any:
            return serializer_of(Waits)(waits.describe(ranking[start:stop]), many=True).data

        return RangePaging().respond(request, self, len(ranking), described)
