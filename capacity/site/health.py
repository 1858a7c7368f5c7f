"""`/healthz` and `/readyz`. They come before host checks and logins, as probes carry neither."""

import logging
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from capacity.operations.readiness import reasons_not_ready

_ROUTES = ("/healthz", "/readyz")

# "Not ready yet" is an answer, which Django would log as an error at every probe.
logging.getLogger("django.request").addFilter(
    lambda record: getattr(getattr(record, "request", None), "path_info", "") not in _ROUTES
)


class HealthMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        route = request.path_info.rstrip("/")
        if route not in _ROUTES:
            return self.get_response(request)
        reasons = reasons_not_ready() if route == "/readyz" else []
        body = "\n".join(reasons or ["ok"]) + "\n"
        return HttpResponse(body, "text/plain; charset=utf-8", 503 if reasons else 200)
