from typing import Any

from rest_framework.routers import SimpleRouter

from api.base import NamedResults


class Router(SimpleRouter):
    def __init__(self) -> None:
        super().__init__(use_regex_path=False)

    def get_lookup_regex(self, viewset: Any, lookup_prefix: str = "") -> str:
        if issubclass(viewset, NamedResults):
            return "<slug:cluster>/<str:namespace>/<str:name>"
        return super().get_lookup_regex(viewset, lookup_prefix)
