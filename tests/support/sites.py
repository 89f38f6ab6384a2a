"""The same one-route site on every adapter. `POST /run` calls `action(body)`."""

import django_setup  # noqa: F401 - must come first

# isort: split
import asyncio
import inspect
import itertools
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import fastapi
import flask
import httpx
import ninja
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse
from django.test import override_settings
from django.urls import path
from django.views.decorators.http import require_POST
from rest_framework import exceptions as drf_exceptions
from rest_framework.views import APIView
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route
from werkzeug.exceptions import default_exceptions

import flask_sites
import skill_errors.asgi
import skill_errors.fastapi
import skill_errors.flask
import skill_errors.ninja
import skill_errors.starlette
import skill_errors.wsgi

MIDDLEWARE = "skill_errors.django.SkillErrorMiddleware"
_serial = itertools.count()


@dataclass
class Site:
    app: Callable
    settings: dict | None = None

    @property
    def is_asgi(self):
        return inspect.iscoroutinefunction(self.app) or inspect.iscoroutinefunction(
            self.app.__call__
        )

    def request(self, method, url, *, raising=False, **keywords):
        async def call():
            transport = httpx.ASGITransport(self.app, raise_app_exceptions=raising)
            async with httpx.AsyncClient(
                transport=transport, base_url="http://localhost"
            ) as client:
                return await client.request(method, url, **keywords)

        with override_settings(**self.settings) if self.settings else nullcontext():
            if self.is_asgi:
                return asyncio.run(call())
            with httpx.Client(
                transport=httpx.WSGITransport(self.app), base_url="http://localhost"
            ) as client:
                return client.request(method, url, **keywords)

    def get(self, url, **keywords):
        return self.request("GET", url, **keywords)

    def post(self, url="/run", **keywords):
        return self.request("POST", url, **keywords)


def django_site(patterns, handler=WSGIHandler, middleware=(MIDDLEWARE,), urls=None, **settings):
    urlconf = type("Urls", (), {"urlpatterns": patterns, **(urls or {})})
    settings |= {"ROOT_URLCONF": urlconf, "MIDDLEWARE": list(middleware)}
    with override_settings(**settings):
        return Site(handler(), settings)


def ninja_api(**keywords):
    return ninja.NinjaAPI(urls_namespace=f"api{next(_serial)}", **keywords)


def drf_site(post=lambda self, request: HttpResponse("ok"), **attributes):
    view = type("View", (APIView,), {"post": post, **attributes})
    return django_site([path("run", view.as_view())])


async def _done(result):
    return await result if inspect.isawaitable(result) else result


def _endpoint(action):
    async def run(request: fastapi.Request):
        await _done(action(await request.body()))
        return Response("ok")

    return run


def starlette(action, **options):
    app = Starlette(routes=[Route("/run", _endpoint(action), methods=["POST"])])
    skill_errors.starlette.install(app, **options)
    return Site(app)


def _fastapi(action):
    app = fastapi.FastAPI()
    app.post("/run")(_endpoint(action))
    return app


def fastapi_installed(action, **options):
    app = _fastapi(action)
    skill_errors.fastapi.install(app, **options)
    return Site(app)


def fastapi_add_middleware(action, **options):
    app = _fastapi(action)
    app.add_middleware(skill_errors.asgi.SkillErrorMiddleware, **options)
    return Site(app)


def flask_site(action, **options):
    app = flask.Flask(__name__)

    @app.post("/run", provide_automatic_options=False)
    def run():
        action(flask.request.get_data())
        return "ok"

    skill_errors.flask.SkillErrors(app, **options)
    return Site(app)


def _django(handler, is_async):
    def build(action, **options):
        def run(request):
            action(request.body)
            return HttpResponse("ok")

        async def arun(request):
            await _done(action(request.body))
            return HttpResponse("ok")

        view = require_POST(arun if is_async else run)
        return django_site([path("run", view)], handler, SKILL_ERRORS=options)

    return build


def drf(action, **options):
    class Run(APIView):
        http_method_names = ["post"]

        def post(self, request):
            action(request.body)
            return HttpResponse("ok")

    return django_site([path("run", Run.as_view())], SKILL_ERRORS=options)


def ninja_site(action, **options):
    api = ninja_api()

    @api.post("/run")
    def run(request):
        action(request.body)
        return HttpResponse("ok")

    with override_settings(SKILL_ERRORS=options):
        skill_errors.ninja.install(api)
    return django_site([path("", api.urls)], SKILL_ERRORS=options)


def asgi(action, **options):
    async def app(scope, receive, send):
        response = await _endpoint(action)(fastapi.Request(scope, receive))
        await response(scope, receive, send)

    return Site(skill_errors.asgi.SkillErrorMiddleware(app, **options))


def wsgi(action, **options):
    def app(environ, start_response):
        start_response("200 OK", [("Content-Type", "text/plain")])
        action(environ["wsgi.input"].read())
        yield b"ok"

    return Site(skill_errors.wsgi.SkillErrorMiddleware(app, **options))


def _extended_flask(build):
    return lambda action, **options: Site(build(action, **options))


SITES = {
    "starlette": starlette,
    "fastapi": fastapi_installed,
    "fastapi-add_middleware": fastapi_add_middleware,
    "flask": flask_site,
    **{name: _extended_flask(build) for name, build in flask_sites.SITES.items()},
    "django-wsgi-sync": _django(WSGIHandler, is_async=False),
    "django-wsgi-async": _django(WSGIHandler, is_async=True),
    "django-asgi-sync": _django(ASGIHandler, is_async=False),
    "django-asgi-async": _django(ASGIHandler, is_async=True),
    "drf": drf,
    "ninja": ninja_site,
    "asgi": asgi,
    "wsgi": wsgi,
}
ROUTED = [name for name in SITES if name not in ("asgi", "wsgi")]
ASYNC = [
    name for name in SITES if name.startswith(("starlette", "fastapi", "asgi")) or "async" in name
]


def _drf_abort(status, detail):
    stock = {401: "NotAuthenticated", 403: "PermissionDenied", 404: "NotFound"}.get(status)
    error = getattr(drf_exceptions, stock or "APIException")(detail)
    error.status_code = status
    return error


# How each framework's users raise a plain HTTP error.
ABORTS = {
    "starlette": HTTPException,
    "fastapi": fastapi.HTTPException,
    "fastapi-add_middleware": fastapi.HTTPException,
    "flask": lambda status, detail: default_exceptions[status](detail),
    **flask_sites.ABORTS,
    "drf": _drf_abort,
    "ninja": ninja.errors.HttpError,
}
