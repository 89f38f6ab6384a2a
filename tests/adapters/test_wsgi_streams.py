"""Streams that fail, on Flask and on the generic WSGI middleware."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import flask
import pytest
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.test import create_environ
from werkzeug.wsgi import ClosingIterator

from common import SECRET
from skill_errors import PermissionDeniedError, render, wsgi
from skill_errors.flask import SkillErrors

SSE = {"Content-Type": "text/event-stream"}
FIRST = b"data: 1\n\n"
DENIED = b"event: error\ndata: %b\n\n" % render(PermissionDeniedError()).body


def on_flask(chunks, headers=SSE, **options):
    app = flask.Flask(__name__)
    app.add_url_rule("/", "stream", lambda: flask.Response(chunks, headers=headers))
    SkillErrors(app, **options)
    return app


def behind_middleware(chunks, headers=SSE, **options):
    app = on_flask(chunks, headers, **options)
    app.wsgi_app = ProxyFix(app.wsgi_app)
    return app


def behind_lazy_middleware(chunks, headers=SSE, **options):
    app = on_flask(chunks, headers, **options)
    inner = app.wsgi_app

    def middleware(*arguments):
        yield from inner(*arguments)

    app.wsgi_app = lambda *arguments: ClosingIterator(middleware(*arguments))
    return app


def generic(chunks, headers=SSE, **options):
    def app(environ, start_response):
        start_response("200 OK", list(headers.items()))
        return chunks

    return wsgi.SkillErrorMiddleware(app, **options)


everywhere = pytest.mark.parametrize(
    "site", [on_flask, behind_middleware, behind_lazy_middleware, generic]
)


def failing(exc, *chunks):
    yield from chunks
    raise exc


def start(app):
    return app(create_environ(), lambda *_: None)


def read_until(expected, app):
    """Read the body as a server does. Return what was sent, and what then reached the server."""
    body, sent = start(app), []
    with pytest.raises(expected) as caught:
        sent.extend(body)
    body.close()
    return b"".join(sent), caught.value


@everywhere
def test_a_protocol_error_is_an_event_and_then_a_dropped_connection(site, caplog):
    exc, seen = PermissionDeniedError(), []
    app = site(failing(exc, FIRST), on_error=lambda _, exc, request: seen.append(exc))
    sent, raised = read_until(BrokenPipeError, app)
    assert (sent, raised.__cause__, seen, caplog.records) == (FIRST + DENIED, exc, [exc], [])


@everywhere
def test_a_crash_is_an_event_and_is_then_left_for_the_server_to_print(site, caplog):
    sent, _ = read_until(KeyError, site(failing(KeyError(SECRET), FIRST)))
    (record,) = caplog.records
    assert json.loads(sent.removeprefix(FIRST + b"event: error\ndata: "))["error"] == {
        "code": "INTERNAL_ERROR",
        "message": "Internal server error",
        "details": {"error_id": record.error_id},
    }
    assert not record.exc_info


@everywhere
@pytest.mark.parametrize(("exc", "reports"), [(KeyError(), 1), (PermissionDeniedError(), 0)])
def test_a_crash_is_reported_even_if_the_client_has_left(site, exc, reports, caplog):
    body = start(site(failing(exc, FIRST)))
    chunks = iter(body)
    assert (next(chunks), next(chunks)[:12]) == (FIRST, b"event: error")
    body.close()
    del chunks, body
    assert [record.exc_info[1] for record in caplog.records if record.exc_info] == [exc] * reports


@everywhere
def test_a_half_sent_event_does_not_pass_for_a_whole_one(site):
    sent, _ = read_until(OSError, site(failing(PermissionDeniedError(), b"data: {", b"")))
    assert sent == b"data: {\nevent: incomplete\n\n" + DENIED


@everywhere
@pytest.mark.parametrize(
    ("headers", "chunk"),
    [
        (SSE | {"Content-Encoding": "gzip"}, gzip.compress(FIRST, mtime=0)),
        ({"Content-Type": "application/jsonl"}, b"{}\n"),
    ],
)
def test_nothing_is_added_to_another_kind_of_stream(site, headers, chunk):
    app = site(failing(PermissionDeniedError(), chunk), headers)
    assert read_until(PermissionDeniedError, app)[0] == chunk


@everywhere
def test_outside_paths_a_crash_gets_no_event(site):
    assert read_until(KeyError, site(failing(KeyError(), FIRST), paths=["/skills"]))[0] == FIRST


@everywhere
def test_a_stream_is_not_read_ahead_and_is_closed_once(site):
    done = []

    class Chunks:
        def __iter__(self):
            yield FIRST
            done.append("read ahead")

        def close(self):
            done.append("closed")

    body = start(site(Chunks()))
    assert next(iter(body)) == FIRST
    body.close()
    assert done == ["closed"]


@everywhere
def test_a_stream_that_succeeds_is_unchanged(site):
    body = start(site(iter([FIRST, b"", FIRST])))
    assert list(body) == [FIRST, b"", FIRST]
    body.close()


def test_flask_may_stream_text_with_its_context():
    app, seen = flask.Flask(__name__), []
    SkillErrors(app, on_error=lambda error, exc, request: seen.append(request.path))

    @flask.stream_with_context
    def events():
        yield f"data: {flask.request.method}\n\n"
        raise PermissionDeniedError

    @app.get("/")
    def stream():
        response = flask.Response(events(), headers=SSE)
        response.call_on_close(lambda: seen.append("closed"))
        return response

    assert (read_until(OSError, app)[0], seen) == (b"data: GET\n\n" + DENIED, ["/", "closed"])


@pytest.mark.parametrize("kind", [bytearray, memoryview])
def test_a_chunk_may_be_any_kind_of_bytes(kind):
    app = on_flask(failing(PermissionDeniedError(), kind(FIRST)))
    assert read_until(OSError, app)[0] == FIRST + DENIED


def test_a_stream_that_after_request_compresses_gets_no_plain_bytes():
    app = on_flask(failing(PermissionDeniedError(), FIRST))

    @app.after_request
    def compress(response):
        response.response = map(gzip.compress, response.response)
        response.content_encoding = "gzip"
        return response

    assert gzip.decompress(read_until(PermissionDeniedError, app)[0]) == FIRST


def test_a_flask_stream_has_begun_once_its_view_returns():
    assert read_until(OSError, on_flask(failing(PermissionDeniedError())))[0] == DENIED


def test_sentry_sees_a_streams_crash_once_and_not_its_protocol_error():
    script = Path(__file__).with_name("monitored_wsgi_stream.py")
    assert subprocess.check_output([sys.executable, script], text=True) == "KeyError\n"
