"""Middleware that refuses a request before any view or query sees it."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from api.throttling import Throttle
from capacity.site.refusals import is_for_api, refuse

_NUL = "\x00"  # PostgreSQL refuses it in any text.


class InputGuard(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        length, most = str(request.META.get("CONTENT_LENGTH") or 0), settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if not (length.isascii() and length.isdecimal()):
            return refuse(request, 400, "Content-Length is not a number.")
        if float(length) > most:
            return refuse(request, 413, f"A request's body may have at most {most:,} bytes.")
        if not request.headers.get("Authorization", "").isascii():
            return refuse(request, 400, "The Authorization header holds more than ASCII.")
        if _NUL in request.path_info:
            return refuse(request, 400, "The path holds a NUL character.")
        for values in (request.GET,) if is_for_api(request) else (request.GET, request.POST):
            for name, each in values.lists():
                if _NUL in "".join([name, *each]):
                    return refuse(request, 400, "It holds a NUL character.", name.replace(_NUL, ""))
        return None


class PageThrottle(MiddlewareMixin):
    """The API counts its own requests, once it knows their token."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        throttle = Throttle()
        if is_for_api(request) or throttle.allow_request(request, None):  # type: ignore[arg-type]
            return None
        seconds = int(throttle.wait() or 0) + 1
        response = refuse(request, 429, f"Try again in {seconds} seconds.")
        response["Retry-After"] = str(seconds)
        return response
