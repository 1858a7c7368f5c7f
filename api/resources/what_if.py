from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.resources.buffers import CauseSerializer
from capacity.domain.what_if.question import WhatIfError, read_question
from capacity.domain.what_if.report import WhatIfState
from capacity.models import Cluster
from capacity.services.what_if import ask, require_whole_clusters
from capacity.store.visibility import Viewer, visible

_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}


@extend_schema_field({"oneOf": [_TEXT, _TEXTS]})
class TextsField(serializers.Field[Any, Any, Any, Any]):
    default_error_messages = {"invalid": "Send a string or a list of strings."}

    def to_internal_value(self, data: Any) -> list[str]:
        texts = [*filter(None, [data])] if isinstance(data, str) else data
        if not (isinstance(texts, list) and all(isinstance(each, str) for each in texts)):
            self.fail("invalid")
        return texts


@extend_schema_field(
    {"oneOf": [_TEXT, _TEXTS, {"type": "object", "additionalProperties": {"type": "integer"}}]}
)
class ScalesField(TextsField):
    default_error_messages = {"invalid": 'Send ["shop/Deployment/web=20"] or {{"shop/Deployment/web": 20}}.'}

    def to_internal_value(self, data: Any) -> list[str]:
        if isinstance(data, dict):
            return [f"{workload}={replicas}" for workload, replicas in data.items()]
        return super().to_internal_value(data)


class QuestionSerializer(serializers.Serializer[Any]):
    cluster = serializers.CharField(
        required=False, allow_null=True, max_length=512, help_text="Its name. Needed where there are several."
    )
    scale = ScalesField(required=False, allow_null=True, help_text="Each as NAMESPACE/KIND/NAME=N.")
    hpa_max = serializers.BooleanField(default=False, help_text="Take every HPA to its maximum.")
    without_nodes = TextsField(
        required=False, allow_null=True, help_text="Label selectors. A node that matches any is lost."
    )


def _texts(help_text: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), help_text=help_text)


def _state() -> serializers.CharField:
    return serializers.CharField(help_text=f"One of {', '.join(WhatIfState)}.")


class WhatIfWorkloadSerializer(serializers.Serializer[Any]):
    namespace = serializers.CharField()
    kind = serializers.CharField()
    name = serializers.CharField()
    workload = serializers.CharField()
    state = _state()
    current_replicas = serializers.IntegerField(allow_null=True, help_text="Its pods today, if it is scaled.")
    replicas = serializers.IntegerField(allow_null=True, help_text="What it is scaled to.")
    hpa = serializers.CharField(allow_blank=True, help_text="The HPA whose maximum that is.")
    new = serializers.IntegerField()
    displaced = serializers.IntegerField()
    removed = serializers.IntegerField()
    pending = serializers.IntegerField(help_text="Its pods that wait for a node already, if it is scaled.")
    needed = serializers.IntegerField()
    placed = serializers.IntegerField(allow_null=True)
    short = serializers.IntegerField(allow_null=True)
    refused = serializers.IntegerField(help_text="Pods that the API server would not create.")
    refusal = serializers.CharField(allow_blank=True)
    shortfall = CauseSerializer(many=True)
    shortfall_kind = serializers.CharField(allow_blank=True)
    shortfall_message = serializers.CharField(allow_blank=True)
    unverified = _texts("What is not evaluated.")


class WhatIfBufferSerializer(serializers.Serializer[Any]):
    namespace = serializers.CharField()
    name = serializers.CharField()
    replicas = serializers.IntegerField()
    before = serializers.IntegerField(help_text="Chunks that fit today.")
    after = serializers.IntegerField()
    drained = serializers.IntegerField()
    unverified = _texts("What is not evaluated.")


class AddedInZoneSerializer(serializers.Serializer[Any]):
    zone = serializers.CharField(allow_blank=True)
    like = serializers.CharField(help_text="The node that they are copies of.")
    nodes = serializers.IntegerField()


class AddedShapeSerializer(serializers.Serializer[Any]):
    like = serializers.CharField(help_text="A node of this shape.")
    instance_type = serializers.CharField(allow_blank=True)
    allocatable = serializers.DictField(child=serializers.CharField())
    nodes = serializers.IntegerField()
    zones = AddedInZoneSerializer(many=True)


class MoreNodesSerializer(serializers.Serializer[Any]):
    nodes = serializers.IntegerField()
    placed = serializers.IntegerField(help_text="How many of the short pods they take.")
    closes_gap = serializers.BooleanField()
    cut_short = serializers.BooleanField(help_text="The search stopped at its limit.")
    shapes = AddedShapeSerializer(many=True)


class RoomPartsSerializer(serializers.Serializer[Any]):
    used = serializers.IntegerField()
    placed = serializers.IntegerField(help_text="By new, displaced and pending pods.")
    buffer = serializers.IntegerField()
    free = serializers.IntegerField()
    lost = serializers.IntegerField()


class RoomChangeSerializer(serializers.Serializer[Any]):
    before = RoomPartsSerializer()
    after = RoomPartsSerializer()


class WhatIfZoneSerializer(serializers.Serializer[Any]):
    zone = serializers.CharField(allow_blank=True)
    nodes = serializers.IntegerField()
    lost_nodes = serializers.IntegerField()
    cpu = RoomChangeSerializer(help_text="Millicores.")
    memory = RoomChangeSerializer(help_text="Bytes.")


class WhatIfSerializer(serializers.Serializer[Any]):
    cluster = serializers.CharField()
    stale = serializers.BooleanField(help_text="The answer may be out of date.")
    summary = serializers.CharField()
    advice = _texts("What would close the gap, and what it drains.")
    state = _state()
    reason = serializers.CharField(allow_blank=True, help_text="Why the state is unknown.")
    needed = serializers.IntegerField(allow_null=True, help_text="New and displaced pods.")
    placed = serializers.IntegerField(allow_null=True, help_text="Those of them that find a node.")
    short = serializers.IntegerField(
        allow_null=True, help_text="The others, and the scaled workloads' pods that stay pending."
    )
    lost_nodes = serializers.IntegerField(allow_null=True)
    workloads = WhatIfWorkloadSerializer(many=True)
    buffers = WhatIfBufferSerializer(many=True)
    more_nodes = MoreNodesSerializer(allow_null=True, help_text="Null where no pod lacks a node.")
    zones = WhatIfZoneSerializer(many=True)
    depends_on_order = serializers.BooleanField()
    unverified = _texts("What is not evaluated, besides each workload's own.")
    notes = _texts("How the question was taken.")


class WhatIf(APIView):
    @extend_schema(request=QuestionSerializer, responses=WhatIfSerializer)
    def post(self, request: Request) -> Response:
        """Would it fit? Scale workloads, take HPAs to their maximum, or lose nodes. Nothing is written."""
        require_whole_clusters(request.user)
        body = QuestionSerializer(data=request.data)
        body.is_valid(raise_exception=True)
        # A misspelt field would be the answer to another question.
        for name in sorted(body.initial_data.keys() - body.fields.keys()):
            raise ValidationError(
                {name: [f"There is no such field. The body takes {', '.join(body.fields)}."]}
            )
        asked = body.validated_data
        cluster = _cluster(request.user, asked.get("cluster"))
        try:
            question = read_question(
                asked.get("scale") or (), asked["hpa_max"], asked.get("without_nodes") or ()
            )
            return Response(WhatIfSerializer(ask(cluster, question)).data)
        except WhatIfError as error:
            raise ValidationError({error.field: [f"{error}."]}) from error


def _cluster(user: Viewer, name: str | None) -> Cluster:
    clusters = [each for each in visible(user, Cluster) if name in (None, each.name)]
    if len(clusters) == 1:
        return clusters[0]
    if clusters:
        raise ValidationError({"cluster": [f"Name one of {', '.join(map(str, clusters))}."]})
    raise ValidationError(
        {"cluster": [f"No cluster is named {name}." if name else "No cluster is connected yet."]}
    )
