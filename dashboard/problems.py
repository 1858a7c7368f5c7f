"""Error pages that name the cause and offer a way on."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import Resolver404


def _problem(request: HttpRequest, status: int, title: str, detail: object) -> HttpResponse:
    return render(request, "dashboard/problem.html", {"title": title, "detail": detail}, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _problem(request, 400, "This address is not valid", exception)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _problem(request, 403, "You may not see this", exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "No page has this address." if isinstance(exception, Resolver404) else exception
    return _problem(request, 404, "Not found", detail)
