from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.views import APIView

from api.declared import serializer_of
from api.parsing import read_body, refuse_unknown_parameters
from capacity.access.visibility import Viewer, visible
from capacity.domain.objects import codec
from capacity.domain.what_if.question import WhatIfError, read_drain, read_question
from capacity.models import Cluster
from capacity.what_if import asking
from capacity.what_if.asking import ask, require_whole_clusters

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


class DrainQuestionSerializer(serializers.Serializer[Any]):
    nodes = serializers.CharField(help_text="A label selector. The nodes that match are replaced in turn.")
    batch = serializers.IntegerField(default=1, min_value=1, help_text="The nodes that are drained at once.")
    surge = serializers.IntegerField(
        default=0, min_value=0, help_text="New nodes that join before each batch."
    )


class QuestionSerializer(serializers.Serializer[Any]):
    cluster = serializers.CharField(
        required=False, allow_null=True, max_length=512, help_text="Its name. Needed where there are several."
    )
    scale = ScalesField(required=False, allow_null=True, help_text="Each as NAMESPACE/KIND/NAME=N.")
    hpa_max = serializers.BooleanField(default=False, help_text="Take every HPA to its maximum.")
    without_nodes = TextsField(
        required=False, allow_null=True, help_text="Label selectors. A node that matches any is lost."
    )
    drain = DrainQuestionSerializer(required=False, allow_null=True)
    manifests = serializers.CharField(
        default="", allow_blank=True, trim_whitespace=False, help_text="YAML or JSON to apply, as one text."
    )
    namespace = serializers.CharField(default="", allow_blank=True, help_text="For manifests that name none.")


class WhatIf(APIView):
    @extend_schema(
        request=QuestionSerializer,
        responses=serializer_of(asking.WhatIf),
        examples=[OpenApiExample("Every HPA at its maximum", {"hpa_max": True}, request_only=True)],
    )
    def post(self, request: Request) -> HttpResponse:
        """Would it fit? Scale workloads, lose or drain nodes, or apply manifests. Nothing is written."""
        require_whole_clusters(request.user)
        refuse_unknown_parameters(request, ())
        asked = read_body(QuestionSerializer(data=request.data))
        cluster = _cluster(request.user, asked.get("cluster"))
        try:
            question = read_question(
                asked.get("scale") or (),
                asked["hpa_max"],
                asked.get("without_nodes") or (),
                asked["manifests"],
                asked["namespace"],
                read_drain(**asked["drain"]) if asked.get("drain") else None,
            )
            # A serializer would give the same, and take a second for the thousands of rows of a lost zone.
            return HttpResponse(codec.encode_unsorted(ask(cluster, question)), "application/json")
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
