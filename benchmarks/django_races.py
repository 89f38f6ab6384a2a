"""Django under WSGI and ASGI, DRF and Ninja."""

import json

import django
from django.conf import settings

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["localhost"],
    REST_FRAMEWORK={"UNAUTHENTICATED_USER": None, "DEFAULT_AUTHENTICATION_CLASSES": []},
)
django.setup()

from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse, JsonResponse
from django.test import override_settings
from django.urls import path
from django.utils.deprecation import MiddlewareMixin
from drf_standardized_errors.handler import exception_handler as standardized
from ninja import NinjaAPI
from rest_framework import exceptions, serializers, views
from rest_framework.response import Response

import skill_errors.drf
import skill_errors.ninja
import work
from harness import Race, Target, asgi, wsgi

PEER = "drf-standardized-errors"
OURS = "skill_errors.django.SkillErrorMiddleware"


def _ready():
    return HttpResponse(work.READY, status=403, content_type="application/json")


def _hand_response(request, exc):
    if isinstance(exc, work.HandError):
        return JsonResponse(exc.envelope(), status=exc.status, headers=work.NO_STORE)
    return None


class ByHand(MiddlewareMixin):
    def process_exception(self, request, exc):
        return _hand_response(request, exc)


class Line(serializers.Serializer):
    sku = serializers.CharField()
    quantity = serializers.IntegerField()


class Order(serializers.Serializer):
    customer = serializers.CharField()
    lines = Line(many=True)


def _drf(name, handler, fail):
    class View(views.APIView):
        def get_exception_handler(self):
            return handler

        def get(self, request, what):
            return Response({"ok": True}) if what == "ok" else fail()

        def post(self, request, what):
            Order(data=request.data).is_valid(raise_exception=True)

    return path(f"drf/{name}/<what>", View.as_view())


def _drf_denied():
    raise exceptions.PermissionDenied(work.details())


def _ninja(name, setup, fail):
    api = NinjaAPI(urls_namespace=name)

    @api.get("/ok")
    def ok(request):
        return {"ok": True}

    @api.get("/error")
    def error(request):
        return fail()

    @api.post("/order")
    def order(request, order: work.Order):
        return {"ok": True}

    setup(api)
    return path(f"ninja/{name}/", api.urls)


FAIL = {"bare": _ready, "ours": work.deny, "by hand": work.deny_by_hand}


def _view(request, name, what):
    if what == "ok":
        return JsonResponse({"ok": True})
    return FAIL[name]() if what == "error" else work.crash()


async def _async_view(request, name, what):
    return _view(request, name, what)


# One URL tree for each contender, so that none pays for the others' patterns.
def _urls(name, drf_handler, drf_fail, ninja_setup):
    class Urls:
        urlpatterns = [
            path("sync/<name>/<what>", _view),
            path("async/<name>/<what>", _async_view),
            _drf(name, drf_handler, drf_fail),
            _ninja(name, ninja_setup, drf_fail),
        ]

    return Urls


URLS = {
    "bare": _urls("bare", views.exception_handler, _ready, id),
    "ours": _urls(
        "ours", skill_errors.drf.exception_handler, work.deny, skill_errors.ninja.install
    ),
    "by hand": _urls(
        "by hand",
        lambda exc, context: _hand_response(None, exc),
        work.deny_by_hand,
        lambda api: api.add_exception_handler(work.HandError, _hand_response),
    ),
    PEER: _urls(PEER, standardized, _drf_denied, id),
}
MIDDLEWARE = {"ours": [OURS], "by hand": [f"{__name__}.ByHand"]}


def _race(title, names, url, status, *targets, body=None):
    handler, drive = (ASGIHandler, asgi) if url.startswith("/async") else (WSGIHandler, wsgi)

    def contender(name):
        with override_settings(MIDDLEWARE=MIDDLEWARE.get(name, [])):
            repeat = drive(handler(), url.format(name), status, body)

        def with_its_urls(count):
            settings.ROOT_URLCONF = URLS[name]
            repeat(count)

        return with_its_urls

    return Race(title, {name: contender(name) for name in names}, targets)


def races():
    for title, prefix in (
        ("Django", "/sync"),
        ("Django under ASGI", "/async"),
        ("DRF", "/drf"),
        ("Ninja", "/ninja"),
    ):
        names = [*FAIL, PEER] if title == "DRF" else FAIL
        yield _race(f"{title}: success", names, prefix + "/{}/ok", 200, Target("bare", 1.05))
        yield _race(f"{title}: raised 403", names, prefix + "/{}/error", 403, Target("by hand", 1))
    yield _race("Django: unknown route", ("bare", "ours"), "/none", 404)
    yield _race("Django: crash", ("bare", "ours"), "/sync/{}/crash", 500)
    for count in (3, 100, 1000):
        lines = [{"sku": f"A-{n}", "quantity": f"{n} boxes"} for n in range(count)]
        body, bad = json.dumps({"customer": "c-1", "lines": lines}).encode(), (400, 422)
        names = ("bare", "ours", PEER)
        yield _race(
            f"DRF: {count} violations", names, "/drf/{}/order", bad, Target(PEER, 1), body=body
        )
        yield _race(
            f"Ninja: {count} violations", ("bare", "ours"), "/ninja/{}/order", bad, body=body
        )
