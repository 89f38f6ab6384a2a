"""A failed request's locals are freed without a garbage collection."""

import sites

# isort: split
import gc
import logging
import weakref
from contextlib import suppress

import flask
import httpx
import pytest
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.http import Http404
from django.urls import path
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import StreamingResponse
from starlette.routing import Mount, Route, WebSocketRoute
from werkzeug.middleware.proxy_fix import ProxyFix

import skill_errors.starlette
from asgi_support import CORS, drive
from django_middleware import hook
from django_streams import async_source, read, site_of, sync_source
from skill_errors import PermissionDeniedError, upstream, validate, wsgi
from skill_errors.client import parse_error
from skill_errors.flask import SkillErrors

SSE = "text/event-stream"


class Body(BaseModel):
    count: int


def deny():
    raise PermissionDeniedError


def fail_validation():
    validate(Body, b"{}")


def fail_upstream():
    with upstream():
        httpx.Response(503, request=httpx.Request("GET", "http://localhost/")).raise_for_status()


def crash():
    raise KeyError


def relay_a_refusal():
    raise parse_error(401, b"")


def not_found():
    raise Http404


ERRORS, CRASHES = [deny, fail_validation, fail_upstream], [crash, relay_a_refusal]


class Handler:
    """Fails while it has a local variable, and keeps a weak reference to its value."""

    def __init__(self, fail):
        self.fail = fail

    def __call__(self, *_):
        upload = set()
        self.upload = weakref.ref(upload)
        self.fail()

    @property
    def is_freed(self):
        return self.upload() is None


@pytest.fixture(autouse=True)
def _keep_nothing_and_collect_nothing():
    logging.disable()  # pytest keeps the records, and they keep the exception
    gc.disable()
    yield
    gc.enable()
    logging.disable(logging.NOTSET)


@pytest.mark.parametrize("site", sites.SITES)
@pytest.mark.parametrize("fail", ERRORS)
def test_a_protocol_error(site, fail):
    handler = Handler(fail)
    assert sites.SITES[site](handler).post(json={}).status_code >= 400
    assert handler.is_freed


# Flask, asgiref, DRF and Ninja keep a crash in a cycle of their own, with us or without.
@pytest.mark.parametrize(
    "site", ["starlette", "fastapi", "fastapi-add_middleware", "django-wsgi-sync", "asgi", "wsgi"]
)
@pytest.mark.parametrize("fail", [*CRASHES, not_found])
@pytest.mark.parametrize("paths", [None, ["/elsewhere"]])
def test_a_crash(site, fail, paths):
    handler = Handler(fail)
    with suppress(Exception):
        sites.SITES[site](handler, paths=paths).post(json={})
    assert handler.is_freed


@pytest.mark.parametrize("fail", ERRORS + CRASHES)
def test_a_django_middlewares_failure(fail):
    handler = Handler(fail)
    middleware = [sites.MIDDLEWARE, hook("process_request", handler)]
    sites.django_site([path("", print)], middleware=middleware).get("/")
    assert handler.is_freed


@pytest.mark.parametrize("fail", ERRORS + CRASHES)
def test_a_failure_of_wsgi_middleware_around_flask(fail):
    handler, app = Handler(fail), flask.Flask(__name__)
    SkillErrors(app)
    app.wsgi_app = ProxyFix(handler)
    sites.Site(app).get("/")
    assert handler.is_freed


def serve(app, *args, **keywords):
    async def quiet(*arguments):
        with suppress(Exception):  # asyncio.run would keep it in a cycle
            await app(*arguments)

    assert drive(quiet, *args, **keywords)[0]


@pytest.mark.parametrize("fail", ERRORS + CRASHES)
@pytest.mark.parametrize("where", ["events", "lines", "websocket", "mount"])
def test_on_starlette(fail, where):
    handler = Handler(fail)

    async def endpoint(connection):
        if where in ("websocket", "mount"):
            handler()
        kind = SSE if where == "events" else "application/jsonl"
        return StreamingResponse(async_source(b"\n", handler), media_type=kind)

    routes = [Route("/", endpoint), WebSocketRoute("/", endpoint)]
    if where == "mount":
        routes = [Mount("", Starlette(routes=routes))]
    app = Starlette(routes=routes, middleware=[CORS, Middleware(lambda app: app)])
    skill_errors.starlette.install(app)
    serve(app, "websocket" if where == "websocket" else "http")
    assert handler.is_freed


def flask_stream(chunks):
    app = flask.Flask(__name__)
    app.get("/")(lambda: flask.Response(chunks, mimetype=SSE))
    SkillErrors(app)
    return sites.Site(lambda environ, start: app(environ | {"wsgi.url_scheme": "http"}, start), {})


def wsgi_stream(chunks):
    def app(environ, start_response):
        start_response("200 OK", [("Content-Type", SSE)])
        return chunks

    return sites.Site(wsgi.SkillErrorMiddleware(app), {})


@pytest.mark.parametrize("fail", ERRORS + CRASHES)
@pytest.mark.parametrize("site", [flask_stream, wsgi_stream, lambda c: site_of(c, WSGIHandler)])
def test_a_wsgi_stream(fail, site):
    handler = Handler(fail)
    reading = read(site(sync_source(b"\n", handler)))
    assert reading.error
    reading.raised = None
    assert handler.is_freed


@pytest.mark.parametrize("fail", ERRORS)
def test_a_django_stream_under_asgi(fail):
    handler = Handler(fail)
    assert read(site_of(async_source(b"\n", handler), ASGIHandler)).error
    assert handler.is_freed
