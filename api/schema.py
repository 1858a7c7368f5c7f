"""Adds to the OpenAPI document what drf-spectacular cannot infer."""

from typing import Any

from drf_spectacular.openapi import AutoSchema

from api.errors import ErrorSerializer
from capacity.models import Boost, Buffer, Node

# Each is a field called `state`, so the settings give each a name of its own.
BOOST_STATES, BUFFER_STATES, NODE_STATES = (
    each._meta.get_field("state").choices for each in (Boost, Buffer, Node)
)


class Schema(AutoSchema):
    def get_response_serializers(self) -> Any:
        responses: Any = super().get_response_serializers()
        if not isinstance(responses, dict):
            responses = {200: responses}
        if self.method in ("POST", "PUT", "PATCH"):
            responses = {415: ErrorSerializer} | responses
        return dict.fromkeys((400, 401, 403, 404, 413, 429, 503), ErrorSerializer) | responses

    def _get_response_for_code(self, serializer: Any, *args: Any, **kwargs: Any) -> Any:
        if serializer is ErrorSerializer:  # A list route's error is not a list.
            schema = self.resolve_serializer(ErrorSerializer(), "response").ref
            return {"description": "An error.", "content": {"application/json": {"schema": schema}}}
        return super()._get_response_for_code(serializer, *args, **kwargs)
