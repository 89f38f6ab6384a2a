"""The same shop on every adapter: a site that had exception handlers before it had skills.

`POST /shop/run?count=1` and `POST /skills/run?count=1` both call `shop.action()`.
"""

import django_setup  # noqa: F401 - must come first

# isort: split
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import apiflask
import fastapi
import flask
import flask_restx
import ninja
from django.core.exceptions import BadRequest, PermissionDenied
from django.db import connection
from django.http import Http404, HttpResponse
from django.test import override_settings
from django.urls import path
from django.views.decorators.http import require_POST
from fastapi.exceptions import RequestValidationError
from rest_framework import exceptions as drf_exceptions
from rest_framework import serializers
from rest_framework.views import APIView
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route
from werkzeug import exceptions as werkzeug_exceptions

import skill_errors.asgi
import skill_errors.drf
import skill_errors.fastapi
import skill_errors.flask
import skill_errors.ninja
import skill_errors.starlette
from sites import MIDDLEWARE, Site, django_site, ninja_api
from skill_errors import SkillError

AREAS = ("shop", "skills")


class DeclinedError(Exception):
    """The shop has a handler for it."""


class OutOfStockError(Exception):
    """The shop has a handler for it, and it is in `exceptions` too."""


class DatabaseDownError(Exception):
    """It is only in `exceptions`."""


@dataclass
class Shop:
    """What to build, and what then happens in it."""

    action: Callable
    options: dict | None  # None for the shop without us
    has_handlers: bool = True
    ours_first: bool = False
    in_handler: Callable = lambda exc: None
    ran: list = field(default_factory=list)

    def page(self, name, exc):
        """Do the work of a handler, and return the text and status of its page."""
        self.ran.append(name)
        write(name)
        self.in_handler(exc)
        return f"{name} page", 500 if name == "crash" else 418

    def view(self):
        write("view")
        self.action()

    def set_up(self, add_handler, handled, install):
        """Add a handler for each of `handled`, before or after our call."""
        handled = {**handled, DeclinedError: "declined", OutOfStockError: "stock"}
        steps = [partial(add_handler, *each) for each in handled.items() if self.has_handlers]
        if self.options is not None:
            steps.insert(0 if self.ours_first else len(steps), lambda: install(**self.options))
        for step in steps:
            step()


def write(who):
    if connection.settings_dict["ATOMIC_REQUESTS"]:
        connection.cursor().execute("INSERT INTO writes VALUES (%s)", [who])


def _starlette(shop, cls=Starlette, how="install"):
    app = cls()

    async def run(request):
        if not request.query_params["count"].isdecimal():
            raise HTTPException(400)
        shop.view()
        return Response("ok")

    async def operation(count: int):
        shop.view()
        return Response("ok")

    for area in AREAS:
        if cls is Starlette:
            app.router.routes.append(Route(f"/{area}/run", run, methods=["POST"]))
        else:
            app.post(f"/{area}/run")(operation)

    def add_handler(key, name):
        def handler(request, exc):
            return Response(*shop.page(name, exc))

        async def async_handler(request, exc):
            return handler(request, exc)

        app.add_exception_handler(key, handler if cls is Starlette else async_handler)

    served = Starlette() if how == "mount" else app
    if how == "mount":
        served.mount("", app)
    install = partial(skill_errors.starlette.install, served)
    if how == "add_middleware":
        install = partial(app.add_middleware, skill_errors.asgi.SkillErrorMiddleware)
    handled = {HTTPException: "http", 404: "404", RequestValidationError: "invalid"}
    shop.set_up(add_handler, handled | {Exception: "crash"}, install)
    return Site(served)


def _flask_view(shop):
    if not flask.request.args["count"].isdecimal():
        flask.abort(400)
    shop.view()
    return flask.Response("ok")


def _flask(shop, cls=flask.Flask, crash_key=Exception, in_blueprint=False):
    app, blueprint = cls(__name__), flask.Blueprint("pages", __name__)
    for area in AREAS:
        blueprint.add_url_rule(f"/{area}/run", area, lambda: _flask_view(shop), methods=["POST"])

    def add_handler(key, name):
        if cls is apiflask.APIFlask and name == "http":
            app.error_processor(partial(shop.page, name))
        else:
            owner = blueprint if in_blueprint and key != 404 else app
            owner.register_error_handler(key, partial(shop.page, name))

    handled = {werkzeug_exceptions.HTTPException: "http", 404: "404", crash_key: "crash"}
    shop.set_up(add_handler, handled, partial(skill_errors.flask.SkillErrors, app))
    app.register_blueprint(blueprint)
    return Site(app)


def _restx(shop):
    app = flask.Flask(__name__)
    api = flask_restx.Api(app, catch_all_404s=True)

    class Run(flask_restx.Resource):
        def post(self):
            return _flask_view(shop)

    api.add_resource(Run, *(f"/{area}/run" for area in AREAS))

    def add_handler(key, name):
        def handler(exc):
            text, status = shop.page(name, exc)
            return {"message": text}, status

        (api.errorhandler if key is Exception else api.errorhandler(key))(handler)

    handled = {werkzeug_exceptions.HTTPException: "http", Exception: "crash"}
    shop.set_up(add_handler, handled, partial(skill_errors.flask.SkillErrors, app))
    return Site(app)


def _django_page(shop, name, request, exception=None):
    text, status = shop.page(name, exception)
    return HttpResponse(text, status=status)


def _django_site(shop, patterns, urls=None):
    if shop.options is None:
        return django_site(patterns, middleware=(), urls=urls)
    return django_site(patterns, middleware=[MIDDLEWARE], urls=urls, SKILL_ERRORS=shop.options)


def _django(shop):
    @require_POST
    def run(request):
        if not request.GET["count"].isdecimal():
            raise BadRequest
        shop.view()
        return HttpResponse("ok")

    def page(name, status):
        return lambda request, exception=None: HttpResponse(
            shop.page(name, exception)[0], status=status
        )

    names = {400: "invalid", 403: "http", 404: "404", 500: "crash"}
    urls = {f"handler{status}": page(name, status) for status, name in names.items()}
    patterns = [path(f"{area}/run", run) for area in AREAS]
    return _django_site(shop, patterns, urls if shop.has_handlers else None)


def _drf(shop):
    from rest_framework.views import exception_handler as stock_handler

    def shops_handler(exc, context):
        names = {DeclinedError: "declined", OutOfStockError: "stock"}
        name = "http" if isinstance(exc, drf_exceptions.APIException) else names.get(type(exc))
        page = _django_page(shop, name or "crash", None, exc)
        stock_handler(exc, context)  # as most do, and it rolls back
        return page

    def both_handlers(exc, context):
        """The manual's recipe for a site that has an EXCEPTION_HANDLER of its own."""
        if isinstance(exc, SkillError):
            return skill_errors.drf.exception_handler(exc, context)
        response = shops_handler(exc, context)
        if context["request"].path_info.startswith("/skills/"):
            return skill_errors.drf.exception_handler(exc, context)
        return response

    class Run(APIView):
        def post(self, request):
            serializers.IntegerField().run_validation(request.query_params["count"])
            shop.view()
            return HttpResponse("ok")

        def get_exception_handler(self):
            if shop.options is None:
                return shops_handler if shop.has_handlers else stock_handler
            return both_handlers if shop.has_handlers else skill_errors.drf.exception_handler

    return _django_site(shop, [path(f"{area}/run", Run.as_view()) for area in AREAS])


def _ninja(shop):
    api = ninja_api()
    for area in AREAS:

        @api.post(f"/{area}/run")
        def run(request, count: int):
            shop.view()
            return HttpResponse("ok")

    def install(**options):
        with override_settings(SKILL_ERRORS=options):
            skill_errors.ninja.install(api)

    def add_handler(cls, name):
        api.add_exception_handler(cls, partial(_django_page, shop, name))

    handled = {ninja.errors.HttpError: "http", ninja.errors.ValidationError: "invalid"}
    shop.set_up(add_handler, handled | {Http404: "404", Exception: "crash"}, install)
    return _django_site(shop, [path("", api.urls)])


SHOPS = {
    "starlette": _starlette,
    "fastapi": partial(_starlette, cls=fastapi.FastAPI),
    "fastapi-mounted": partial(_starlette, cls=fastapi.FastAPI, how="mount"),
    "fastapi-add_middleware": partial(_starlette, cls=fastapi.FastAPI, how="add_middleware"),
    "flask": _flask,
    "flask-500": partial(_flask, crash_key=500),
    "flask-blueprint": partial(_flask, in_blueprint=True),
    "flask-apiflask": partial(_flask, cls=apiflask.APIFlask),
    "flask-restx": _restx,
    "django": _django,
    "drf": _drf,
    "ninja": _ninja,
}

# The class of the exception by which each framework's users refuse a request with a 403.
FORBIDDEN = {
    "starlette": partial(HTTPException, 403),
    "fastapi": partial(fastapi.HTTPException, 403),
    "flask": werkzeug_exceptions.Forbidden,
    "django": PermissionDenied,
    "drf": drf_exceptions.PermissionDenied,
    "ninja": ninja.errors.AuthorizationError,
}
