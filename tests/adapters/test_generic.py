import importlib
import io
import sys
from wsgiref.util import FileWrapper, setup_testing_defaults
from wsgiref.validate import validator

import fastapi
import flask
import pytest
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from starlette.applications import Starlette
from starlette.middleware.gzip import GZipMiddleware
from werkzeug.middleware.proxy_fix import ProxyFix

import sites
from asgi_support import drive
from common import raises
from skill_errors import PermissionDeniedError, SkillError, asgi, wsgi

TEXT = [("Content-Type", "text/plain")]


def call(app, **environ):
    """Call `app` through the standard library's checker of the WSGI rules."""
    setup_testing_defaults(environ)
    statuses, written = [], []

    def start_response(status, headers, exc_info=None):
        statuses.append(status)
        return written.append

    body = validator(wsgi.SkillErrorMiddleware(app))(environ | {"QUERY_STRING": ""}, start_response)
    try:
        written += body
    finally:
        body.close()
    return statuses, b"".join(written)


@pytest.mark.parametrize(
    ("middleware", "make", "advice"),
    [
        (asgi, Starlette, "skill_errors.starlette.install"),
        (asgi, lambda: GZipMiddleware(fastapi.FastAPI()), "skill_errors.fastapi.install"),
        (asgi, ASGIHandler, "MIDDLEWARE"),
        (wsgi, WSGIHandler, "MIDDLEWARE"),
        (wsgi, lambda: flask.Flask(__name__), "SkillErrors"),
        (wsgi, lambda: ProxyFix(flask.Flask(__name__).wsgi_app), "SkillErrors"),
    ],
)
def test_wrapping_a_whole_framework_names_the_right_call(middleware, make, advice):
    with pytest.raises(TypeError, match=advice):
        middleware.SkillErrorMiddleware(make())


@pytest.mark.parametrize("site", [sites.asgi, sites.wsgi])
def test_outside_paths_a_crash_is_left_to_the_server(site):
    with pytest.raises(KeyError):
        site(raises(KeyError()), paths=["/other"]).post(raising=True)


@pytest.mark.parametrize("fails", [False, True])
def test_the_status_is_given_once_and_the_body_is_closed_once(fails):
    closed = []

    class Body:
        def __iter__(self):
            if fails:
                raise PermissionDeniedError
            yield b"ok"

        def close(self):
            closed.append(True)

    def app(environ, start_response):
        start_response("200 OK", TEXT)
        return Body()

    assert (call(app)[0], closed) == (["403 Forbidden" if fails else "200 OK"], [True])


def test_an_error_after_the_first_chunk_is_raised_on():
    def app(environ, start_response):
        start_response("200 OK", TEXT)
        yield b"first"
        raise PermissionDeniedError

    with pytest.raises(PermissionDeniedError):
        call(app)


def test_write_works_and_ends_the_chance_to_answer():
    def app(environ, start_response):
        start_response("200 OK", TEXT)(b"a")
        if environ["PATH_INFO"] == "/fail":
            raise PermissionDeniedError
        return [b"b"]

    assert call(app) == (["200 OK"], b"ab")
    with pytest.raises(PermissionDeniedError):
        call(app, PATH_INFO="/fail", SCRIPT_NAME="")


def test_the_application_may_change_its_mind():
    def app(environ, start_response):
        start_response("200 OK", TEXT)
        try:
            raise KeyError
        except KeyError:
            start_response("500 Mine", TEXT, sys.exc_info())
        return [b"mine"]

    assert call(app) == (["500 Mine"], b"mine")


def test_a_tuple_reaches_the_server_as_it_is():
    whole = (b"A server may take its length from this.",)

    def app(environ, start_response):
        start_response("200 OK", TEXT)
        return whole

    assert wsgi.SkillErrorMiddleware(app)({}, lambda status, headers: None) is whole


def test_the_servers_file_wrapper_comes_back_unread():
    wrapper = FileWrapper(io.BytesIO(b"file"))

    def app(environ, start_response):
        start_response("200 OK", TEXT)
        return wrapper

    body = wsgi.SkillErrorMiddleware(app)({"wsgi.file_wrapper": FileWrapper}, lambda *_: None)
    assert (body is wrapper, list(body)) == (True, [b"file"])


def test_a_file_comes_back_unread_where_the_wrapper_is_a_function():
    file = io.BytesIO(b"file")

    def app(environ, start_response):
        start_response("200 OK", TEXT)
        return environ["wsgi.file_wrapper"](file, 8192)

    environ = {"wsgi.file_wrapper": lambda file, block_size: file}  # as uWSGI's does
    body = wsgi.SkillErrorMiddleware(app)(environ, lambda *_: None)
    assert (body is file, file.tell()) == (True, 0)


def test_head_has_no_body():
    assert call(raises(PermissionDeniedError()), REQUEST_METHOD="HEAD") == (["403 Forbidden"], b"")


def test_an_empty_first_chunk_is_passed_on_at_once():
    def app(environ, start_response):
        start_response("200 OK", TEXT)
        yield b""
        raise AssertionError("read ahead")

    statuses = []
    body = wsgi.SkillErrorMiddleware(app)({}, lambda status, _: statuses.append(status))
    assert (statuses, next(iter(body))) == (["200 OK"], b"")


def test_on_error_gets_the_environ():
    exc, environ, seen = KeyError(), {}, []
    app = wsgi.SkillErrorMiddleware(raises(exc), on_error=lambda *given: seen.append(given[1:]))
    app(environ, lambda *_: None)
    assert seen == [(exc, environ)]


def test_an_application_that_never_starts_its_response_has_crashed():
    assert call(lambda *_: [])[0] == ["500 Internal Server Error"]


def test_a_websocket_library_may_take_the_socket_over():
    environ = {"HTTP_UPGRADE": "WebSocket"}
    assert wsgi.SkillErrorMiddleware(lambda *_: [])(environ, raises(AssertionError())) == []
    with pytest.raises(ConnectionError):
        call(raises(ConnectionError()), **environ)
    assert call(raises(PermissionDeniedError()), **environ)[0] == ["403 Forbidden"]


def test_after_the_first_chunk_the_application_cannot_change_its_mind():
    def app(environ, start_response):
        start_response("200 OK", TEXT)
        yield b"first"
        start_response("500 Mine", TEXT, (KeyError, KeyError(), None))

    with pytest.raises(KeyError):
        call(app)


def test_a_request_for_a_websocket_may_get_a_plain_response():
    def app(environ, start_response):
        start_response("200 OK", TEXT)
        return [environ["PATH_INFO"].encode()]

    assert call(app, HTTP_UPGRADE="websocket") == (["200 OK"], b"/")


def test_a_status_without_a_name_gets_a_reason_phrase():
    odd = type("Odd", (SkillError,), {"code": "ODD", "status": 499})
    assert call(raises(odd()))[0] == ["499 Error"]


@pytest.mark.parametrize("environ", [{}, {"PATH_INFO": "/\xff"}])
def test_a_path_that_is_absent_or_not_utf8_is_still_under_the_root(environ):
    app = wsgi.SkillErrorMiddleware(raises(KeyError()), paths=["/"])
    assert b"INTERNAL_ERROR" in b"".join(app(environ, lambda *_: None))


@pytest.mark.parametrize(
    ("extra", "package"),
    [
        ("starlette", "starlette"),
        ("fastapi", "fastapi"),
        ("flask", "flask"),
        ("django", "django"),
        ("drf", "rest_framework"),
        ("ninja", "ninja"),
    ],
)
def test_an_adapter_without_its_framework_names_the_extra(extra, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"skill_errors.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf"install skill-errors\[{extra}\]") as caught:
        importlib.import_module(f"skill_errors.{extra}")
    assert caught.value.name == package


def test_a_framework_is_found_beneath_the_name_application():
    def wrapper(environ, start_response): ...

    wrapper.app, wrapper.application = "a name", WSGIHandler()
    with pytest.raises(TypeError, match="MIDDLEWARE"):
        wsgi.SkillErrorMiddleware(wrapper)


@pytest.mark.parametrize(
    ("exc", "scope", "closes"),
    [
        (KeyError(), {}, True),
        (PermissionDeniedError(), {}, False),
        (KeyError(), {"http_version": "2"}, False),
        (KeyError(), {"wsgi_environ": {}}, False),
        (KeyError(), {"aws.event": {}}, False),
        (KeyError(), {"kind": "websocket", "extensions": {"websocket.http.response": {}}}, False),
    ],
)
def test_only_a_crash_on_an_http_1_1_server_closes_the_connection(exc, scope, closes):
    app = asgi.SkillErrorMiddleware(raises(exc))
    sent, _ = drive(app, **{"http_version": "1.1"} | scope)
    assert ((b"connection", b"close") in sent[0]["headers"]) == closes
