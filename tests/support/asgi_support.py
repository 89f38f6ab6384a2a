"""Helpers for the tests of the ASGI, Starlette and FastAPI adapters."""

import asyncio

import fastapi
import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Route

import skill_errors.fastapi
import skill_errors.starlette

ORIGIN = {"Origin": "https://agent.example"}
CORS = Middleware(CORSMiddleware, allow_origins=[ORIGIN["Origin"]])


@pytest.fixture(name="make", params=[Starlette, fastapi.FastAPI])
def make_fixture(request):
    """Make an application of either framework, whose route `/` calls `endpoint`."""

    def make(endpoint=None, *, install=True, routes=(), on_error=None, **keywords):
        routes = [Route("/", endpoint or ok, methods=["GET", "POST"]), *routes]
        app = request.param(routes=routes, **keywords)
        if install:
            make.install(app, on_error=on_error)
        return app

    make.install = (
        skill_errors.starlette if request.param is Starlette else skill_errors.fastapi
    ).install
    return make


async def ok(request):
    await request.body()
    return PlainTextResponse("ok")


async def pass_on(request, call_next):
    response = await call_next(request)
    response.headers["X-Seen"] = "yes"
    return response


PASS_ON = Middleware(BaseHTTPMiddleware, dispatch=pass_on)


def failing(exc):
    def middleware(app):
        async def call(scope, receive, send):
            raise exc

        return call

    return middleware


def code(response):
    return response.json()["error"]["code"]


def drive(app, kind="http", *, spec="2.4", on_send=None, **scope):
    """Call `app` as a server would. Return what it sent, and what it raised."""
    sent, incoming = [], [{"type": "http.request" if kind == "http" else "websocket.connect"}]

    async def receive():
        return incoming.pop() if incoming else await asyncio.Future()

    async def send(message):
        if on_send:
            on_send(message)
        sent.append(message)

    usual = {"type": kind, "method": "GET", "path": "/", "headers": [], "query_string": b""}
    try:
        asyncio.run(app(usual | {"asgi": {"spec_version": spec}} | scope, receive, send))
    except BaseException as exc:
        return sent, exc
    return sent, None


def body_of(sent):
    return b"".join(message.get("body", b"") for message in sent)


def is_finished(sent):
    return "body" in sent[-1] and not sent[-1].get("more_body")


def socket_app(make, exc, accept, **keywords):
    async def endpoint(socket):
        if accept:
            await socket.accept()
        raise exc

    app = make(middleware=[CORS], **keywords)
    app.router.add_websocket_route("/", endpoint)
    return app


def events(*steps, **keywords):
    """Make an endpoint whose event stream sends each step, or raises it if it is an exception."""

    async def chunks():
        for step in steps:
            if isinstance(step, Exception):
                raise step
            yield step

    return lambda request: StreamingResponse(chunks(), media_type="text/event-stream", **keywords)
