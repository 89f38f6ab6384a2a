"""One streaming skill on every adapter. `POST /<name>/<what to do>/...` calls it.

Its events have a form that both the OpenAI and the Anthropic client read.
"""

import django_setup  # noqa: F401 - must come first

# isort: split
import asyncio
import json
from collections.abc import AsyncIterable
from functools import cache, partial

import a2wsgi
import fastapi
import flask
import sse_starlette
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.http import StreamingHttpResponse
from django.urls import path
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import StreamingResponse
from starlette.routing import Mount, Route

import skill_errors.asgi
import skill_errors.fastapi
import skill_errors.flask
import skill_errors.starlette
import skill_errors.wsgi
from common import SECRET
from skill_errors import PermissionDeniedError, render
from skill_errors._core.streams import Ending

SSE = "text/event-stream"
ROUTE = "/{name}/{do}/{rest:path}"
EVENT = "content_block_delta"
DATA = {"type": EVENT, "index": 0, "delta": {"type": "text_delta", "text": "word"}}
CHUNK = f"event: {EVENT}\ndata: {json.dumps(DATA)}\n\n".encode()


def finish(do):
    if do == "deny":
        raise PermissionDeniedError
    if do == "crash":
        raise ZeroDivisionError(SECRET)
    if do == "stall":
        raise TimeoutError(SECRET)


def chunks(do):
    yield CHUNK
    yield CHUNK
    finish(do)


async def async_chunks(do, chunk=CHUNK):
    for _ in range(2):
        yield chunk
        await asyncio.sleep(0.01)  # FastAPI drops the events that are queued when one fails
    finish(do)


def on_error(error, exc, request):
    print(f"on_error: {error.code}, pauses: {bool(Ending(render(error), []).pause)}", flush=True)


async def pass_on(request, call_next):
    return await call_next(request)


PASS_ON = Middleware(BaseHTTPMiddleware, dispatch=pass_on)
LAYERS = [Middleware(CORSMiddleware), PASS_ON, Middleware(GZipMiddleware, minimum_size=1), PASS_ON]


def starlette(middleware, response=StreamingResponse):
    async def endpoint(request):
        return response(async_chunks(request.path_params["do"]), media_type=SSE)

    return Starlette(routes=[Route(ROUTE, endpoint, methods=["POST"])], middleware=middleware)


def fastapi_sse(middleware):
    from fastapi.sse import EventSourceResponse, ServerSentEvent

    app = fastapi.FastAPI(middleware=middleware)

    @app.post(ROUTE, response_class=EventSourceResponse)
    async def endpoint(do: str) -> AsyncIterable[ServerSentEvent]:
        async for event in async_chunks(do, ServerSentEvent(event=EVENT, data=DATA)):
            yield event

    return app


def fastapi_response(middleware):
    app = fastapi.FastAPI(middleware=middleware)

    @app.post(ROUTE)
    def endpoint(do: str):
        return StreamingResponse(chunks(do), media_type=SSE)

    return app


def installed(app):
    is_fastapi = isinstance(app, fastapi.FastAPI)
    (skill_errors.fastapi if is_fastapi else skill_errors.starlette).install(app, on_error=on_error)
    return app


def added(app):
    app.add_middleware(skill_errors.asgi.SkillErrorMiddleware, on_error=on_error)
    return app


def generic_asgi(middleware):
    async def app(scope, receive, send):
        headers = [(b"content-type", SSE.encode())]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        async for chunk in async_chunks(scope["path"].split("/")[2]):
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    for cls, args, keywords in reversed(middleware):
        app = cls(app, *args, **keywords)
    return skill_errors.asgi.SkillErrorMiddleware(app, on_error=on_error)


def generic_wsgi():
    def app(environ, start_response):
        start_response("200 OK", [("Content-Type", SSE)])
        return chunks(environ["PATH_INFO"].split("/")[2])

    return skill_errors.wsgi.SkillErrorMiddleware(app, on_error=on_error)


def flask_app():
    app = flask.Flask(__name__)

    @app.post("/<name>/<do>/<path:rest>")
    def view(name, do, rest):
        return flask.Response(chunks(do), mimetype=SSE)

    skill_errors.flask.SkillErrors(app, on_error=on_error)
    return app


def django_view(request, name, do, rest):
    stream = async_chunks if name == "django-async" else chunks
    return StreamingHttpResponse(stream(do), content_type=SSE)


urlpatterns = [path("<name>/<do>/<path:rest>", django_view)]


def django(handler):
    settings.ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
    settings.MIDDLEWARE = ["skill_errors.django.SkillErrorMiddleware"]
    settings.ROOT_URLCONF = __name__
    settings.SKILL_ERRORS = {"on_error": on_error}
    return handler()


_TAKE_MIDDLEWARE = {
    "starlette": lambda layers: installed(starlette(layers)),
    "sse-starlette": lambda layers: installed(starlette(layers, sse_starlette.EventSourceResponse)),
    "fastapi": lambda layers: installed(fastapi_response(layers)),
    "mounted": lambda layers: installed(
        Starlette(routes=[Mount("", starlette(layers), middleware=layers)], middleware=layers)
    ),
    "generic": generic_asgi,
}
if hasattr(fastapi, "sse"):
    _TAKE_MIDDLEWARE["fastapi-sse"] = lambda layers: installed(fastapi_sse(layers))
    _TAKE_MIDDLEWARE["fastapi-sse-added"] = lambda layers: added(fastapi_sse(layers))

ASGI = {
    name + suffix: partial(make, layers)
    for name, make in _TAKE_MIDDLEWARE.items()
    for suffix, layers in (("", []), ("-layered", LAYERS))
}
ASGI["django-async"] = partial(django, ASGIHandler)
WSGI = {"generic": generic_wsgi, "flask": flask_app, "django": partial(django, WSGIHandler)}


@cache
def _built(make):
    return make()


async def asgi(scope, receive, send):
    if scope["type"] == "http":
        make = ASGI.get(scope["path"].split("/")[1], ASGI["starlette"])
        await _built(make)(scope, receive, send)


def wsgi(environ, start_response):
    make = WSGI.get(environ["PATH_INFO"].split("/")[1], flask_app)
    return _built(make)(environ, start_response)


bridged = a2wsgi.ASGIMiddleware(asgi)
