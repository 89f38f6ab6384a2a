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
# Django spends far longer on text, so bytes show our own cost most clearly.
TEMPLATES = {"text": "data: %d\n\n", "bytes": b"data: %d\n\n"}


def _events(kind):
    for number in range(EVENTS):
        yield TEMPLATES[kind] % number


async def _async_events(kind):
    for number in range(EVENTS):
        yield TEMPLATES[kind] % number


def _view(request, kind):
    return StreamingHttpResponse(_events(kind), content_type="text/event-stream")


async def _async_view(request, kind):
    return StreamingHttpResponse(_async_events(kind), content_type="text/event-stream")


urlpatterns = [path("sync/<kind>", _view), path("async/<kind>", _async_view)]


def _contender(middleware, handler, drive, url):
    with override_settings(MIDDLEWARE=middleware):
        repeat = drive(handler(), url, 200)

    def with_our_urls(count):
        settings.ROOT_URLCONF = __name__
        repeat(count)

    return with_our_urls


def races():
    for title, handler, drive, view in (
        ("Django", WSGIHandler, wsgi, "sync"),
        ("Django under ASGI", ASGIHandler, asgi, "async"),
    ):
        for kind in TEMPLATES:
            how = (handler, drive, f"/{view}/{kind}")
            contenders = {"bare": _contender([], *how), "ours": _contender([OURS], *how)}
            name = f"{title}: stream of {EVENTS:,} events as {kind}"
            yield Race(name, contenders, (Target("bare", 1.1),))
