"""Making an application with 1,000 routes, and serving its first request. Imports do not count."""

import django_races  # configures Django, which DRF and Ninja need as they load

# isort: split
from functools import cache, partial
from itertools import count

from django.core.handlers.wsgi import WSGIHandler
from django.http import JsonResponse
from django.test import override_settings
from django.urls import path
from fastapi import APIRouter, FastAPI
from flask import Flask
from ninja import NinjaAPI
from rest_framework.response import Response
from rest_framework.views import APIView
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import skill_errors.fastapi
import skill_errors.flask
import skill_errors.ninja
import skill_errors.starlette
from harness import Race, Target, asgi, calls, wsgi

GROUPS, IN_A_GROUP = 20, 50
PATHS = [f"/g{group}/r{number}" for group in range(GROUPS) for number in range(IN_A_GROUP)]
_serial = count()


def _first_request(drive, app):
    drive(app, PATHS[-1], 200)(1)


def _starlette(is_ours):
    async def endpoint(request):
        return JSONResponse({"ok": True})

    app = Starlette(routes=[Route(each, endpoint) for each in PATHS])
    if is_ours:
        skill_errors.starlette.install(app)
    _first_request(asgi, app)


async def _operation(limit: int = 10):
    return {"ok": True}


def _fastapi(is_ours):
    app = FastAPI()
    for each in PATHS:
        app.get(each)(_operation)
    if is_ours:
        skill_errors.fastapi.install(app)
    _first_request(asgi, app)


@cache  # made beforehand, as their cost would hide any work that FastAPI puts off and we force
def _routers():
    routers = [APIRouter() for _ in range(GROUPS)]
    for router in routers:
        for number in range(IN_A_GROUP):
            router.get(f"/r{number}")(_operation)
    return routers


def _fastapi_with_routers(is_ours):
    app = FastAPI()
    for group, router in enumerate(_routers()):
        app.include_router(router, prefix=f"/g{group}")
    if is_ours:
        skill_errors.fastapi.install(app)
    _first_request(asgi, app)


def _flask(is_ours):
    app = Flask(__name__)
    for each in PATHS:
        app.add_url_rule(each, each, lambda: {"ok": True})
    if is_ours:
        skill_errors.flask.SkillErrors(app)
    _first_request(wsgi, app)


def _serve_django(patterns, is_ours):
    urls = type("Urls", (), {"urlpatterns": patterns})
    with override_settings(ROOT_URLCONF=urls, MIDDLEWARE=[django_races.OURS] if is_ours else []):
        _first_request(wsgi, WSGIHandler())


def _django(is_ours):
    def view(request):
        return JsonResponse({"ok": True})

    _serve_django([path(each[1:], view) for each in PATHS], is_ours)


def _drf(is_ours):
    class View(APIView):  # its exception handler is not loaded until a request fails
        def get(self, request):
            return Response({"ok": True})

    _serve_django([path(each[1:], View.as_view()) for each in PATHS], is_ours)


def _ninja(is_ours):
    api = NinjaAPI(urls_namespace=f"startup{next(_serial)}")
    for each in PATHS:
        api.get(each)(lambda request: {"ok": True})
    if is_ours:
        skill_errors.ninja.install(api)
    _serve_django([path("", api.urls)], is_ours)


def races():
    for title, start in (
        ("Starlette", _starlette),
        ("FastAPI", _fastapi),
        ("FastAPI with included routers", _fastapi_with_routers),
        ("Flask", _flask),
        ("Django", _django),
        ("DRF", _drf),
        ("Ninja", _ninja),
    ):
        contenders = {"bare": calls(partial(start, False)), "ours": calls(partial(start, True))}
        yield Race(f"{title}: start-up", contenders, (Target("bare", 2),))
