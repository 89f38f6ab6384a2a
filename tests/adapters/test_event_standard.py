"""Wherever an event stream is cut, a parser that follows the WHATWG standard reads it rightly."""

import sites

# isort: split
import json
import re
from itertools import pairwise

import flask
import httpx
import httpx_sse
import pytest
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import StreamingResponse

from asgi_support import body_of, drive
from django_streams import async_source, read, site_of, sync_source
from skill_errors import PermissionDeniedError, asgi, wsgi
from skill_errors.flask import SkillErrors

SSE = "text/event-stream"
LINE_ENDS = ["\n", "\r", "\r\n"]
LINES = ["data: é", "data: 2", "", ": ping", "", "event: error", "id: 7", "data: {}", ""]


def parse(stream):
    """Return each event's type and data, by "Interpreting an event stream" in the standard."""
    events, kind, data = [], "", []
    for line in re.split("\r\n|\n|\r", stream.decode("utf-8-sig", "replace"))[:-1]:
        field, _, value = line.partition(":")
        if not line:
            events += [(kind or "message", "\n".join(data))] if data else []
            kind, data = "", []
        elif field == "event":
            kind = value.removeprefix(" ")
        elif field == "data":
            data.append(value.removeprefix(" "))
    return events


def parse_with_httpx_sse(stream):
    response = httpx.Response(200, headers={"Content-Type": SSE}, content=stream)
    return [(event.event, event.data) for event in httpx_sse.EventSource(response).iter_sse()]


def check(sent, received):
    *events, (kind, data) = parse(received)
    assert received.startswith(sent)
    assert (kind, json.loads(data)) == ("error", PermissionDeniedError().to_dict())
    assert [event for event in events if event[0] != "incomplete"] == parse(sent)
    if parse(sent + b"\n\n") != parse(sent):
        assert events[-1][0] == "incomplete"
    # httpx-sse departs from the standard in also dispatching the events that have no data.
    with_data = [[e for e in each(received) if e[1]] for each in (parse, parse_with_httpx_sse)]
    assert with_data[0] == with_data[1]


def through_asgi(*steps):
    response = StreamingResponse(async_source(*steps), media_type=SSE)
    return body_of(drive(asgi.SkillErrorMiddleware(response))[0])


def through_wsgi(*steps):
    def app(environ, start_response):
        start_response("200 OK", [("Content-Type", SSE)])
        return sync_source(b"", *steps)

    return read(sites.Site(wsgi.SkillErrorMiddleware(app), {})).body


def through_flask(*steps):
    app = flask.Flask(__name__)
    app.get("/")(lambda: flask.Response(sync_source(*steps), mimetype=SSE))
    SkillErrors(app)
    environ = {"wsgi.url_scheme": "http"}
    return read(sites.Site(lambda given, start: app(given | environ, start), {})).body


ADAPTERS = {
    "asgi": through_asgi,
    "wsgi": through_wsgi,
    "flask": through_flask,
    "django-wsgi": lambda *steps: read(site_of(sync_source(*steps), WSGIHandler)).body,
    "django-asgi": lambda *steps: read(site_of(async_source(*steps), ASGIHandler)).body,
}


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("end", LINE_ENDS)
@pytest.mark.parametrize("size", [1, 100])
def test_a_cut_at_every_byte(adapter, end, size):
    stream = "".join(line + end for line in LINES).encode()
    for cut in range(len(stream) + 1):
        chunks = [stream[:cut][start : start + size] for start in range(0, cut, size)]
        check(stream[:cut], ADAPTERS[adapter](*chunks, PermissionDeniedError()))


@pytest.mark.parametrize("adapter", ["asgi", "wsgi", "django-asgi"])
@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from(LINE_ENDS)), max_size=5),
    st.lists(st.integers(0, 40)),
)
def test_a_cut_at_every_byte_with_mixed_line_ends_and_any_chunks(adapter, lines, splits):
    stream = "".join(line + end for line, end in lines).encode()
    for cut in range(len(stream) + 1):
        chunks = [stream[:cut][a:b] for a, b in pairwise([0, *sorted(splits), None])]
        check(stream[:cut], ADAPTERS[adapter](*chunks, PermissionDeniedError()))


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("end", [a + b for a in LINE_ENDS for b in LINE_ENDS if a + b != "\r\n"])
def test_only_the_error_event_follows_a_whole_event(adapter, end):
    chunks = [b"data: 1", *(character.encode() for character in end), b""]
    received = ADAPTERS[adapter](*chunks, PermissionDeniedError())
    assert received.startswith(b"".join(chunks) + b"event: error\n")
