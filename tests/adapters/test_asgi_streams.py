"""Event streams on the ASGI guard, message by message. tests/live has them on real servers."""

import asyncio
import sys
import zlib
from collections.abc import AsyncIterable

import fastapi
import pytest
import sse_starlette
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.routing import Mount, Route

import skill_errors.fastapi
import skill_errors.starlette
from asgi_support import (
    CORS,
    PASS_ON,
    body_of,
    drive,
    events,
    is_finished,
    make_fixture,  # noqa: F401
)
from common import SECRET, raises
from skill_errors import PermissionDeniedError, render
from skill_errors.asgi import SkillErrorMiddleware

FIRST = b"data: 1\n\n"
DENIED = b"event: error\ndata: %b\n\n" % render(PermissionDeniedError()).body


def copies_the_scope(app):
    async def call(scope, receive, send):
        await app(dict(scope), receive, send)

    return call


def compresses(app):
    """Compress event streams too, which GZipMiddleware leaves alone."""

    async def call(scope, receive, send):
        compressor = zlib.compressobj(wbits=31)

        async def compress(message):
            if "status" in message:
                headers = [*message["headers"], (b"content-encoding", b"gzip")]
                await send({**message, "headers": headers})
            else:
                body = compressor.compress(message["body"]) + compressor.flush(zlib.Z_SYNC_FLUSH)
                await send({**message, "body": body})

        await app(scope, receive, compress)

    return call


LAYERS = pytest.mark.parametrize(
    "middleware", [[], [PASS_ON], [PASS_ON, Middleware(copies_the_scope), CORS, PASS_ON]]
)
SPECS = pytest.mark.parametrize("spec", ["2.3", "2.4"])


@LAYERS
@SPECS
@pytest.mark.parametrize("before", [[], [FIRST], [FIRST, b""]])
def test_a_protocol_error_is_one_event_and_is_not_raised(make, middleware, spec, before):
    app = make(events(*before, PermissionDeniedError()), middleware=middleware)
    sent, raised = drive(app, spec=spec)
    assert body_of(sent) == b"".join(before) + DENIED
    assert (is_finished(sent), raised) == (False, None)


@LAYERS
@pytest.mark.parametrize("debug", [False, True])
def test_a_crash_is_one_event_and_is_raised_on(make, middleware, debug):
    exc = KeyError(SECRET)
    sent, raised = drive(make(events(FIRST, exc), middleware=middleware, debug=debug))
    assert body_of(sent).count(b"INTERNAL_ERROR") == 1
    assert SECRET.encode() not in body_of(sent)
    assert (is_finished(sent), raised) == (False, exc)


def test_the_frameworks_exception_keeps_its_code(make):
    assert body_of(drive(make(events(HTTPException(403))))[0]) == DENIED


@pytest.mark.parametrize("where", ["route", "mount"])
def test_behind_a_routes_own_middleware(make, where):
    endpoint = events(FIRST, PermissionDeniedError())
    route = Route("/x", endpoint, middleware=[PASS_ON] * (where == "route"))
    mount = Mount("/m", routes=[route], middleware=[PASS_ON] * (where == "mount"))
    sent, _ = drive(make(routes=[mount]), path="/m/x")
    assert (body_of(sent), is_finished(sent)) == (FIRST + DENIED, False)


@pytest.mark.parametrize("half", [b"data: {", memoryview(b"data: {")])
def test_half_an_event_does_not_swallow_the_error_event(make, half):
    sent, _ = drive(make(events(half, b"", PermissionDeniedError())))
    assert body_of(sent) == b"data: {\nevent: incomplete\n\n" + DENIED


@pytest.mark.parametrize("own", [b"event: error\ndata: mine\n\n", b"id: 1\r\nevent:error\r\n\r\n"])
def test_the_applications_own_error_event_does_not_replace_ours(make, own):
    seen = []
    app = make(events(own, PermissionDeniedError()), on_error=lambda *given: seen.append(given))
    sent, raised = drive(app)
    assert (body_of(sent), raised, len(seen)) == (own + DENIED, None, 1)


def test_outside_paths_a_crash_gets_no_event(make):
    app = make(events(FIRST, KeyError()), install=False)
    make.install(app, paths=["/skills"])
    assert body_of(drive(app)[0]) == FIRST


def decompressed(sent):
    return zlib.decompressobj(wbits=31).decompress(body_of(sent))


@pytest.mark.parametrize("exc", [PermissionDeniedError(), KeyError()])
def test_the_event_is_compressed_with_the_rest(make, exc):
    sent, _ = drive(make(events(FIRST, exc), middleware=[Middleware(compresses)]))
    assert decompressed(sent).startswith(FIRST + b"event: error\n")


def test_a_stream_that_is_compressed_before_we_see_it_gets_no_event(make):
    exc = PermissionDeniedError()
    route = Route("/x", events(FIRST, exc), middleware=[Middleware(compresses)])
    sent, raised = drive(make(routes=[route]), path="/x")
    assert (decompressed(sent), is_finished(sent), raised) == (FIRST, False, exc)


@LAYERS
@SPECS
def test_a_success_waits_for_no_later_event_or_background_task(make, middleware, spec):
    arrived, ended = asyncio.Event(), asyncio.Event()

    async def chunks():
        yield FIRST
        await asyncio.wait_for(arrived.wait(), 5)

    async def task():
        await asyncio.wait_for(ended.wait(), 5)

    def on_send(message):
        if "body" in message:
            (arrived if message["more_body"] else ended).set()

    response = StreamingResponse(
        chunks(), media_type="text/event-stream", background=BackgroundTask(task)
    )
    app = make(lambda request: response, middleware=middleware)
    sent, raised = drive(app, spec=spec, on_send=on_send)
    assert (body_of(sent), is_finished(sent), raised) == (FIRST, True, None)


@LAYERS
def test_a_failed_background_task_adds_no_event(make, middleware):
    exc = PermissionDeniedError()
    app = make(events(FIRST, background=BackgroundTask(raises(exc))), middleware=middleware)
    sent, raised = drive(app)
    assert (body_of(sent), is_finished(sent), raised) == (FIRST, True, exc)


def fastapi_sse(count, exc, middleware, turns=0):
    sse = pytest.importorskip("fastapi.sse")
    app = fastapi.FastAPI(middleware=middleware)
    skill_errors.fastapi.install(app)

    @app.get("/", response_class=sse.EventSourceResponse)
    async def stream() -> AsyncIterable[int]:
        for number in range(count):
            yield number
        for _ in range(turns):
            await asyncio.sleep(0)
        if exc:
            raise exc

    return app


@LAYERS
@SPECS
@pytest.mark.parametrize("count", [0, 1, 10])
@pytest.mark.parametrize("turns", [0, 1, 2, 3, 5, 50])  # its tasks race, so the moment matters
def test_fastapis_own_stream_never_ends_cleanly_after_a_failure(middleware, spec, count, turns):
    sent, raised = drive(fastapi_sse(count, PermissionDeniedError(), middleware, turns), spec=spec)
    if sent[0]["status"] == 200:
        assert (body_of(sent).endswith(DENIED), is_finished(sent)) == (True, False)
    else:  # it failed before the start had passed the middleware
        assert (sent[0]["status"], body_of(sent)) == (403, render(PermissionDeniedError()).body)
    assert raised is None


@LAYERS
@SPECS
def test_fastapis_own_stream_ends_when_it_succeeds(middleware, spec):
    sent, _ = drive(fastapi_sse(2, None, middleware), spec=spec)
    assert (body_of(sent), is_finished(sent)) == (b"data: 0\n\ndata: 1\n\n", True)


def bare_stream(exc):
    async def app(scope, receive, send):
        headers = [(b"content-type", b"text/event-stream")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": FIRST, "more_body": True})
        raise exc

    return SkillErrorMiddleware(app)


def leaves_at(data, exc):
    def on_send(message):
        if data in message.get("body", b""):
            raise exc

    return on_send


def test_a_client_that_leaves_is_no_crash(caplog):
    gone = OSError()
    raised = drive(bare_stream(KeyError()), on_send=leaves_at(FIRST, gone))[1]
    assert (raised, caplog.text) == (gone, "")


def test_a_client_that_has_left_hides_no_crash():
    exc = KeyError()
    assert drive(bare_stream(exc), on_send=leaves_at(b"error", OSError()))[1] is exc


@pytest.mark.parametrize(("exc", "reports"), [(KeyError(), 1), (PermissionDeniedError(), 0)])
def test_a_task_that_is_cancelled_in_the_pause_stops(exc, reports, monkeypatch, caplog):
    def cancel(message):
        if b"error" in message.get("body", b""):
            asyncio.current_task().cancel()

    monkeypatch.setitem(sys.modules, "granian", None)
    assert type(drive(bare_stream(exc), on_send=cancel)[1]) is asyncio.CancelledError
    assert [record.exc_info[1] for record in caplog.records if record.exc_info] == [exc] * reports


def test_a_client_that_has_stopped_reading_gets_no_event():
    sent, _ = drive(bare_stream(sse_starlette.sse.SendTimeoutError()))
    assert body_of(sent) == FIRST


def test_the_generic_middleware_outside_a_middleware_leaves_the_stream_open(make):
    middleware = [Middleware(SkillErrorMiddleware), PASS_ON]
    app = make(events(FIRST, PermissionDeniedError()), install=False, middleware=middleware)
    sent, _ = drive(app)
    assert (body_of(sent), is_finished(sent)) == (FIRST + DENIED, False)


def test_a_stream_of_a_stated_length_gets_no_event(make):
    endpoint = events(FIRST, PermissionDeniedError(), headers={"Content-Length": "100"})
    assert body_of(drive(make(endpoint))[0]) == FIRST


def test_a_response_without_headers_gets_no_event():
    async def app(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})
        raise PermissionDeniedError

    sent, raised = drive(SkillErrorMiddleware(app))
    assert (len(sent), type(raised)) == (1, PermissionDeniedError)


@pytest.mark.parametrize("spec", ["2.3", "2.4"])
def test_an_os_error_in_a_stream_is_a_crash(make, spec, caplog):
    exc = TimeoutError()
    sent, raised = drive(make(events(b"data: 1\n\n", exc)), spec=spec)
    assert (b"INTERNAL_ERROR" in body_of(sent), raised) == (True, exc)
    assert "Unhandled TimeoutError" in caplog.text


def test_outside_paths_starlette_still_takes_it_for_a_lost_client(make):
    app = make(events(b"data: 1\n\n", TimeoutError()), install=False)
    make.install(app, paths=["/skills"])
    sent, raised = drive(app)
    assert (body_of(sent), type(raised)) == (b"data: 1\n\n", ClientDisconnect)


def test_an_os_error_from_the_servers_send_is_a_lost_client(make, caplog):
    app = make(events(b"data: 1\n\n", b"data: 2\n\n"))
    _, raised = drive(app, on_send=leaves_at(b"data: 2", BrokenPipeError()))
    assert (type(raised), caplog.records) == (ClientDisconnect, [])
