"""`/healthz` and `/readyz`. They come before host checks and logins, as probes carry neither."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from capacity.services.readiness import reasons_not_ready


class HealthMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        route = request.path_info.rstrip("/")
        if route not in ("/healthz", "/readyz"):
            return self.get_response(request)
        reasons = reasons_not_ready() if route == "/readyz" else []
        body = "\n".join(reasons or ["ok"]) + "\n"
        return HttpResponse(body, "text/plain; charset=utf-8", 503 if reasons else 200)
