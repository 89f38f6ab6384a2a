"""One table of event streams: every adapter, on real servers, read by real clients."""

import json
import re
import time
from contextlib import ExitStack
from functools import cache

import anthropic
import httpx
import httpx2
import openai
import pytest

import stream_apps
from common import SECRET, SUPPORT
from servers import serve

ROWS = [
    *(
        (server, "asgi", name)
        for server in ("uvicorn", "granian-asgi", "gunicorn-asgi")
        for name in stream_apps.ASGI
    ),
    *(
        (server, "wsgi", name)
        for server in ("gunicorn", "granian-wsgi")
        for name in stream_apps.WSGI
    ),
    ("hypercorn", "asgi", "starlette"),
    ("hypercorn", "asgi", "django-async"),
]
FAILURES = pytest.mark.parametrize(
    ("do", "code"), [("deny", "PERMISSION_DENIED"), ("crash", "INTERNAL_ERROR")]
)
WHOLE = stream_apps.CHUNK * 2
CRASH = "raise ZeroDivisionError"
TRACEBACK = re.compile(r"(?<!\n)\n(?:  \+ Exception Group )?Traceback")  # not a chained one


@pytest.fixture(scope="module")
def start():
    with ExitStack() as stack:

        @cache
        def start(server, protocol):
            app = f"stream_apps:{protocol}"
            return stack.enter_context(serve(server, app, folder=SUPPORT))

        yield start


@pytest.fixture(params=ROWS, ids=lambda row: f"{row[0]}-{row[2]}")
def skill(request, start):
    server, protocol, name = request.param
    return Skill(start(server, protocol), server, name)


class Skill:
    def __init__(self, server, server_name, name):
        self.url = f"{server.url}/{name}"
        self.server, self.server_name = server, server_name

    def read(self, do):
        """Read as a client that knows nothing of events. Return the bytes, and if they ended."""
        body = b""
        with PLAIN.stream("POST", f"{self.url}/{do}/plain") as response:
            assert response.status_code == 200
            try:
                for chunk in response.iter_bytes():
                    body += chunk
            except httpx.RemoteProtocolError:
                return body, False
        return body, True

    def log_of(self, do):
        """Return what the server logs for one call."""
        self.read("succeed")  # so that an earlier call's lines are out
        before = len(self.server.log())
        self.read(do)
        give_up = time.monotonic() + 10
        while do == "crash" and CRASH not in self.server.log()[before:]:
            assert time.monotonic() < give_up
            time.sleep(0.01)
        self.read("succeed")
        return self.server.log()[before:]


PLAIN = httpx.Client(trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))
HTTP = httpx2.Client(trust_env=False, limits=httpx2.Limits(max_keepalive_connections=0))


def openai_stream(url):
    client = openai.OpenAI(base_url=url, api_key="dummy", max_retries=0, http_client=HTTP)
    return client.chat.completions.create(model="skill", messages=[], stream=True)


def anthropic_stream(url):
    client = anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0, http_client=HTTP)
    return client.messages.create(model="skill", messages=[], max_tokens=1, stream=True)


def test_a_success_is_untouched(skill):
    assert skill.read("succeed") == (WHOLE, True)


@FAILURES
def test_a_plain_client_sees_an_unfinished_response(skill, do, code):
    body, finished = skill.read(do)
    events, _, envelope = body.partition(b"event: error\ndata: ")
    assert not finished
    assert events == WHOLE
    assert json.loads(envelope)["error"]["code"] == code
    assert SECRET.encode() not in body


@FAILURES
def test_the_openai_client_raises_the_error(skill, do, code):
    events = []
    with pytest.raises(openai.APIError) as caught:
        events.extend(openai_stream(f"{skill.url}/{do}"))
    assert (len(events), caught.value.code) == (2, code)


@FAILURES
def test_the_anthropic_client_raises_the_error(skill, do, code):
    events = []
    with pytest.raises(anthropic.APIStatusError) as caught:
        events.extend(anthropic_stream(f"{skill.url}/{do}"))
    assert (len(events), caught.value.body["error"]["code"]) == (2, code)


def test_a_crash_is_logged_once(skill):
    log = skill.log_of("crash")
    assert len(TRACEBACK.findall(log)) == 1
    assert log.count("(error_id ") == 1
    assert log.count("on_error: INTERNAL_ERROR") == 1


def test_an_os_error_is_a_crash_and_no_lost_client(skill):
    before = len(skill.server.log())
    body, finished = skill.read("stall")
    envelope = json.loads(body.partition(b"event: error\ndata: ")[2])
    assert not finished
    assert envelope["error"]["details"]["error_id"] in skill.server.log()[before:]
    give_up = time.monotonic() + 10
    while "raise TimeoutError" not in skill.server.log()[before:]:
        assert time.monotonic() < give_up
        time.sleep(0.01)


def test_a_protocol_error_is_no_crash(skill):
    log = skill.log_of("deny")
    assert log.count("on_error: PERMISSION_DENIED") == 1
    assert "error_id" not in log
    # WSGI can leave a response unfinished only by raising, and granian logs whatever is raised.
    assert "Traceback" not in log or skill.server_name == "granian-wsgi"


def test_only_granian_gets_the_pause(skill):
    assert f"pauses: {skill.server_name.startswith('granian')}" in skill.log_of("deny")


@FAILURES
@pytest.mark.parametrize("name", stream_apps.ASGI)
def test_a2wsgi_is_not_left_waiting(start, name, do, code):
    skill = Skill(start("gunicorn", "bridged"), "gunicorn", name)
    body, _ = skill.read(do)  # a2wsgi may end it cleanly, as it may for a bare application
    assert json.loads(body.removeprefix(WHOLE + b"event: error\ndata: "))["error"]["code"] == code
    assert skill.read("succeed") == (WHOLE, True)  # so the server's one thread is free


@FAILURES
def test_daphne_delivers_the_event(start, do, code):
    with pytest.raises(openai.APIError) as caught:
        list(openai_stream(f"{start('daphne', 'asgi').url}/starlette/{do}"))
    assert caught.value.code == code
