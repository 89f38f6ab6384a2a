"""Event streams on Django, DRF and Ninja, read as a server reads them."""

import sites

# isort: split
import asyncio
import errno
import sys
from contextlib import suppress

import django
import ninja
import pytest
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.http import Http404, StreamingHttpResponse
from django.test import Client, override_settings
from django.urls import path
from rest_framework.views import APIView

import skill_errors.ninja
from common import SECRET
from django_streams import FIRST, async_source, read, site_of, sync_source
from skill_errors import PermissionDeniedError, render

OURS, GZIP = sites.MIDDLEWARE, "django.middleware.gzip.GZipMiddleware"


@pytest.fixture(params=[WSGIHandler, ASGIHandler])
def handler(request):
    return request.param


@pytest.fixture
def source(handler):
    """The kind of iterator that this handler can stream."""
    return async_source if handler is ASGIHandler else sync_source


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")  # for the TypeError
@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize(
    ("make", "code"),
    [
        (PermissionDeniedError, "PERMISSION_DENIED"),
        (lambda: Http404(SECRET), "SKILL_NOT_FOUND"),
        (lambda: KeyError(SECRET), "INTERNAL_ERROR"),
        (lambda: TypeError(SECRET), "INTERNAL_ERROR"),  # Django takes this for a wrong iterator
    ],
)
def test_a_failed_stream_gets_its_event_and_is_unfinished(handler, source, make, code, debug):
    reading = read(site_of(source(FIRST, make()), handler, DEBUG=debug))
    assert reading.text.startswith(FIRST + "event: error\n")
    assert reading.error["code"] == code
    assert SECRET not in reading.text
    assert not reading.finished


def test_the_server_gets_a_crash_itself(handler, source):
    crash = KeyError()
    assert read(site_of(source(FIRST, crash), handler)).raised is crash


def test_an_asgi_server_gets_no_exception_for_a_protocol_error():
    assert read(site_of(async_source(FIRST, PermissionDeniedError()), ASGIHandler)).raised is None


def test_a_wsgi_server_gets_a_broken_pipe_for_a_protocol_error():
    raised = read(site_of(sync_source(FIRST, PermissionDeniedError()), WSGIHandler)).raised
    assert isinstance(raised, BrokenPipeError)
    assert raised.errno == errno.EPIPE  # by which gunicorn knows to be quiet


@pytest.mark.parametrize("make", [PermissionDeniedError, KeyError])
@pytest.mark.parametrize("middleware", [[OURS], [OURS, GZIP]])
def test_on_error_is_called_once(handler, source, make, middleware):
    calls, exc = [], make()
    options = {"on_error": lambda error, exc, request: calls.append((exc, request.path))}
    read(site_of(source(FIRST, exc), handler, middleware, SKILL_ERRORS=options))
    assert calls == [(exc, "/")]


def test_a_half_sent_event_is_closed_first(handler, source):
    reading = read(site_of(source("data: hal", "", KeyError()), handler))
    assert reading.text.startswith("data: hal\nevent: incomplete\n\nevent: error\n")


def test_a_success_is_unchanged(handler, source):
    reading = read(site_of(source(FIRST, b"data: 2\n\n"), handler))
    assert (reading.text, reading.finished) == (FIRST + "data: 2\n\n", True)


def test_each_event_leaves_before_the_next_is_made(handler, source):
    taken = []
    assert read(site_of(source("a", lambda: len(taken)), handler), taken.append).text == "a1"


@pytest.mark.parametrize(
    ("handler", "other"), [(WSGIHandler, async_source), (ASGIHandler, sync_source)]
)
def test_a_stream_that_django_buffers_fails_as_it_does_without_us(handler, other):
    exc = PermissionDeniedError()
    with pytest.warns(Warning, match="StreamingHttpResponse must consume"):
        reading = read(site_of(other(FIRST, exc), handler))
    assert (reading.body, reading.finished, reading.raised) == (b"", False, exc)


@pytest.mark.parametrize(
    "keywords", [{"content_type": "text/csv"}, {"SKILL_ERRORS": {"paths": ["/skills"]}}]
)
def test_a_crash_in_another_kind_of_stream_or_outside_paths_passes(handler, source, keywords):
    crash = KeyError()
    reading = read(site_of(source(FIRST, crash), handler, **keywords))
    assert (reading.text, reading.raised) == (FIRST, crash)


@pytest.mark.parametrize("middleware", [[OURS, GZIP], [GZIP, OURS]])
def test_a_compressed_stream_is_never_corrupt(handler, source, middleware):
    reading = read(site_of(source(FIRST, PermissionDeniedError()), handler, middleware))
    assert "content-encoding" in reading.headers
    assert not reading.finished
    # Before 6.1, Django may hold every event back in its compressor, so that none arrives.
    if reading.text or django.VERSION >= (6, 1):
        assert reading.error["code"] == "PERMISSION_DENIED"


def test_a_stream_that_the_view_compressed_gets_no_event(handler, source):
    def view(request):
        headers = {"Content-Type": "text/event-stream", "Content-Encoding": "br"}
        return StreamingHttpResponse(source(b"\x00", KeyError()), headers=headers)

    assert b"error" not in read(sites.django_site([path("", view)], handler)).body


class Closable:
    def __init__(self, *steps):
        self.steps, self.closed = steps, 0

    def __iter__(self):
        return sync_source(*self.steps)

    def close(self):
        self.closed += 1


@pytest.mark.parametrize("steps", [[FIRST], [FIRST, PermissionDeniedError()]])
def test_the_source_is_closed_once(steps):
    source = Closable(*steps)
    read(site_of(source, WSGIHandler))
    assert source.closed == 1


@pytest.mark.parametrize(("make", "logged"), [(KeyError, [KeyError]), (PermissionDeniedError, [])])
def test_a_client_that_leaves_in_the_pause_hides_no_crash(make, logged, monkeypatch, caplog):
    def leave(chunk):
        asyncio.current_task().cancel()  # as Django does when it hears of the disconnect

    monkeypatch.setitem(sys.modules, "granian", None)
    with suppress(asyncio.CancelledError):
        assert read(site_of(async_source(make()), ASGIHandler), leave).raised is None
    assert [record.exc_info[0] for record in caplog.records if record.exc_info] == logged


def test_djangos_test_client_sees_the_event():
    with override_settings(**site_of(sync_source(KeyError()), WSGIHandler).settings):
        content = Client(HTTP_HOST="localhost").get("/").streaming_content
        assert next(content).startswith(b"event: error\n")
        with pytest.raises(KeyError):
            next(content)


def test_drf(handler, source):
    class Events(APIView):
        def get(self, request):
            chunks = source(FIRST, PermissionDeniedError())
            return StreamingHttpResponse(chunks, content_type="text/event-stream")

    reading = read(sites.django_site([path("", Events.as_view())], handler))
    assert (reading.error["code"], reading.finished) == ("PERMISSION_DENIED", False)


@pytest.mark.skipif(not hasattr(ninja, "SSE"), reason="this Ninja has no streams of its own")
@pytest.mark.parametrize(
    ("exc", "code"),
    [(ninja.errors.HttpError(409, "Taken"), "CONFLICT"), (KeyError(), "PERMISSION_DENIED")],
)
def test_ninjas_own_streams_follow_its_exceptions_and_options(handler, source, exc, code):
    def events(request):
        yield from sync_source(1, exc)

    async def async_events(request):
        for item in events(request):
            yield item

    api = sites.ninja_api()
    api.get("/", response=ninja.SSE[int])(events if source is sync_source else async_events)
    skill_errors.ninja.install(api, exceptions={KeyError: PermissionDeniedError})
    reading = read(sites.django_site([path("", api.urls)], handler))
    assert reading.text.startswith(FIRST)
    assert (reading.error["code"], reading.finished) == (code, False)


def test_a_stream_that_fails_at_once_is_only_the_event(handler, source):
    error = PermissionDeniedError()
    assert (
        read(site_of(source(error), handler)).body
        == b"event: error\ndata: %b\n\n" % render(error).body
    )
