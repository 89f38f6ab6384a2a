"""A successful event stream on Django, under WSGI and ASGI."""

from django_races import OURS  # configures Django

# isort: split
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.http import StreamingHttpResponse
from django.test import override_settings
from django.urls import path

from harness import Race, Target, asgi, wsgi

EVENTS = 1000


def _events():
    for number in range(EVENTS):
        yield f"data: {number}\n\n"


async def _async_events():
    for number in range(EVENTS):
        yield f"data: {number}\n\n"


def _view(request):
    return StreamingHttpResponse(_events(), content_type="text/event-stream")


async def _async_view(request):
    return StreamingHttpResponse(_async_events(), content_type="text/event-stream")


urlpatterns = [path("sync", _view), path("async", _async_view)]


def _contender(middleware, handler, drive, url):
    with override_settings(MIDDLEWARE=middleware):
        repeat = drive(handler(), url, 200)

    def with_our_urls(count):
        settings.ROOT_URLCONF = __name__
        repeat(count)

    return with_our_urls


def races():
    for title, *how in (
        ("Django", WSGIHandler, wsgi, "/sync"),
        ("Django under ASGI", ASGIHandler, asgi, "/async"),
    ):
        contenders = {"bare": _contender([], *how), "ours": _contender([OURS], *how)}
        yield Race(f"{title}: stream of {EVENTS:,} events", contenders, (Target("bare", 1.1),))
