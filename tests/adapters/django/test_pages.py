"""Which of Django's responses are replaced, and which are left alone."""

import logging
from datetime import datetime
from types import SimpleNamespace

import pytest
from django.core.cache import cache
from django.core.checks import run_checks
from django.core.exceptions import PermissionDenied
from django.core.handlers import base, exception
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import got_request_exception
from django.db import connection
from django.http import (
    Http404,
    HttpResponse,
    HttpResponseNotAllowed,
    StreamingHttpResponse,
)
from django.test import Client, override_settings
from django.urls import path
from django.utils.log import log_response
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import condition, etag, require_GET
from django.views.generic import RedirectView
from django_ratelimit.decorators import ratelimit
from django_ratelimit.exceptions import Ratelimited

import sites
from common import raises
from django_middleware import hook, named
from sites import MIDDLEWARE, django_site
from skill_errors import AuthRequiredError, PermissionDeniedError
from skill_errors._core.log import warn_of_changed_internals
from skill_errors.django import error_response

CSRF = "django.middleware.csrf.CsrfViewMiddleware"
COMMON = "django.middleware.common.CommonMiddleware"


def ok(request):
    return HttpResponse("ok")


def error(response):
    return response.json()["error"]


def handlers(**pages):
    return {name: staticmethod(page) for name, page in pages.items()}


def page_with(status, **headers):
    return lambda *_, **__: HttpResponse("page", status=status, headers=headers)


@pytest.fixture(params=[WSGIHandler, ASGIHandler])
def make(request):
    def make(view=ok, below=(), above=(), **settings):
        patterns = [path("", view), path("folder/", ok)]
        return django_site(patterns, request.param, [*above, MIDDLEWARE, *below], **settings)

    return make


# The application's own responses


OWN = {
    "403": lambda: HttpResponse("mine", status=403),
    "empty 403": lambda: HttpResponse(status=403),
    "empty 404": lambda: HttpResponse(status=404),
    "405 with a text": lambda: HttpResponseNotAllowed(["GET"], "Method not allowed"),
    "405 that allows the method": lambda: HttpResponseNotAllowed(["GET", "POST"]),
    "empty 410": lambda: HttpResponse(status=410),
    "empty 412": lambda: HttpResponse(status=412),
    "500": lambda: HttpResponse("mine", status=500),
}


def is_untouched(response):
    return response.status_code >= 400 and "json" not in response.headers["content-type"]


@pytest.mark.parametrize("build", [*OWN.values(), lambda: HttpResponseNotAllowed(["GET"])])
def test_a_response_that_a_view_returns_again_is_untouched(make, build):
    shared = build()
    site = make(csrf_exempt(lambda request: shared), [CSRF])
    assert [is_untouched(site.post("/")) for _ in range(3)] == [True] * 3


@pytest.mark.parametrize("name", OWN)
@pytest.mark.parametrize("where", ["view", "process_request", "process_exception", "above"])
def test_a_response_that_the_application_logs_is_untouched(make, name, where):
    def mine(request, *_):
        response = OWN[name]()
        log_response("Refused", response=response, request=request)
        return response

    if where == "above":  # Django asks it about the exception after it has asked us
        site = make(raises(KeyError()), above=[hook("process_exception", mine)])
    else:
        site = make(mine) if where == "view" else make(raises(KeyError()), [hook(where, mine)])
    assert is_untouched(site.post("/"))


def test_a_view_that_signals_a_crash_keeps_its_response(make):
    def view(request):
        got_request_exception.send(None, request=request)
        try:
            raise KeyError
        except KeyError:
            got_request_exception.send(None, request=request)
            got_request_exception.send(None)
        return HttpResponse("mine", status=500)

    assert make(view).get("/").text == "mine"


# Django's own pages


@pytest.mark.parametrize("logging_is_off", [False, True])
@pytest.mark.parametrize("where", ["below", "above", "decorator"])
def test_a_csrf_failure_is_an_envelope(make, where, logging_is_off, monkeypatch):
    monkeypatch.setattr(logging.getLogger("django.security.csrf"), "disabled", logging_is_off)
    site = make(csrf_protect(ok)) if where == "decorator" else make(ok, **{where: [CSRF]})
    assert error(site.post("/")) == {
        "code": "PERMISSION_DENIED",
        "message": "CSRF verification failed",
    }


@pytest.mark.parametrize(("status", "sent"), [(403, 403), (400, 400), (200, 403)])
def test_the_sites_csrf_view_counts_as_djangos_page(make, status, sent):
    def view(request, reason):
        return HttpResponse(f"{request.method}: {reason}", status=status)

    options = {"CSRF_FAILURE_VIEW": named(view), "SKILL_ERRORS": {"paths": ["/folder"]}}
    site = make(ok, [CSRF], **options)
    assert site.post("/").text == "POST: CSRF cookie not set."
    assert (site.post("/folder/").status_code, bool(error(site.post("/folder/")))) == (sent, True)


def test_djangos_empty_refusals_are_envelopes(make):
    stale = make(etag(lambda request: "new")(ok)).post("/", headers={"If-Match": '"old"'})
    assert error(stale)["code"] == "PRECONDITION_FAILED"
    assert error(make(RedirectView.as_view()).get("/"))["code"] == "GONE"
    assert error(make(require_GET(ok)).post("/"))["code"] == "METHOD_NOT_ALLOWED"


def test_a_ninja_operations_own_405_is_untouched():
    api = sites.ninja_api()
    api.post("/run")(lambda request: HttpResponseNotAllowed(["GET"], "mine"))
    assert django_site([path("", api.urls)]).post().text == "mine"


def test_what_describes_a_replaced_page_is_dropped(make):
    headers = {"ETag": '"page"', "Expires": "0", "Last-Modified": "0", "X-Request-Id": "7"}
    response = make(urls=handlers(handler404=page_with(404, **headers))).get("/nowhere")
    assert error(response)["code"] == "SKILL_NOT_FOUND"
    assert [name for name in headers if name in response.headers] == ["X-Request-Id"]


def test_a_replaced_page_is_logged_once(make, caplog):
    make(raises(PermissionDenied())).get("/")
    assert [record.name for record in caplog.records] == ["django.request"]


def test_a_middleware_may_make_a_success_of_djangos_404_page(make):
    def serve_as_the_front_end(request, response):
        response.status_code = 200
        return response

    loader = ("django.template.loaders.locmem.Loader", {"404.html": "The front end"})
    engine = "django.template.backends.django.DjangoTemplates"
    templates = [{"BACKEND": engine, "OPTIONS": {"loaders": [loader]}}]
    site = make(ok, [hook("process_response", serve_as_the_front_end)], TEMPLATES=templates)
    response = site.get("/nowhere")
    assert (response.status_code, response.text) == (200, "The front end")


def test_a_412_keeps_the_version_of_the_resource(make):
    view = condition(lambda request: "new", lambda request: datetime(2020, 1, 1))(ok)
    response = make(view).get("/", headers={"If-Match": '"old"'})
    assert error(response)["code"] == "PRECONDITION_FAILED"
    assert response.headers["ETag"] == '"new"'
    assert response.headers["Last-Modified"] == "Wed, 01 Jan 2020 00:00:00 GMT"


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ("no_such_module.view", ["security.E102"]),
        (named(ok), ["security.E101"]),
        (named(page_with(403)), []),
    ],
    ids=["missing", "takes no reason", "good"],
)
def test_django_still_checks_the_sites_csrf_view(view, expected):
    site = django_site([path("", ok)], CSRF_FAILURE_VIEW=view)
    with override_settings(**site.settings):
        before = run_checks(tags=["security"])
        assert Client().get("/", headers={"Host": "localhost"}).status_code == 200
        assert run_checks(tags=["security"]) == before
    assert [message.id for message in before] == expected


# The site's handlers


def test_django_ratelimits_recipe_keeps_its_429(make):
    def handler403(request, exception=None):
        if isinstance(exception, Ratelimited):
            return HttpResponse("Sorry", status=429, headers={"Retry-After": "60"})
        return HttpResponse("Forbidden", status=403)

    cache.clear()
    view = ratelimit(key=lambda *_: "all", rate="0/h", group="test")(ok)
    response = make(view, urls=handlers(handler403=handler403)).get("/")
    assert (response.status_code, response.headers["retry-after"]) == (429, "60")
    assert error(response) == {
        "code": "TOO_MANY_REQUESTS",
        "message": "Too many requests",
        "retry": {"suggested_delay_ms": 60_000, "max_attempts": 3},
    }


@pytest.mark.parametrize(
    ("exc", "handler", "status", "sent", "code"),
    [
        (Http404(), "handler404", 410, 410, "GONE"),
        (Http404(), "handler404", 400, 400, "VALIDATION_ERROR"),
        (Http404(), "handler404", 200, 404, "SKILL_NOT_FOUND"),
        (KeyError(), "handler500", 503, 503, "INTERNAL_ERROR"),
        (KeyError(), "handler500", 200, 500, "INTERNAL_ERROR"),
        (KeyError(), "handler500", 400, 400, "INTERNAL_ERROR"),
    ],
)
def test_a_handlers_error_status_is_kept(make, exc, handler, status, sent, code):
    response = make(raises(exc), urls=handlers(**{handler: page_with(status)})).get("/")
    assert (response.status_code, error(response)["code"]) == (sent, code)


def test_a_handlers_challenge_is_kept(make):
    urls = handlers(handler403=page_with(401, **{"WWW-Authenticate": "Basic"}))
    response = make(raises(PermissionDenied()), urls=urls).get("/")
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Basic")


@pytest.mark.parametrize("status", [300, 302])
def test_a_handlers_redirect_is_untouched(make, status):
    urls = handlers(handler403=page_with(status, Location="/login"))
    assert make(raises(PermissionDenied()), urls=urls).get("/").status_code == status


def test_a_handler_that_crashes_is_a_crash(make):
    urls = handlers(handler403=lambda *_, **__: 1 / 0)
    assert "error_id" in error(make(raises(PermissionDenied()), urls=urls).get("/"))["details"]


# Wherever a middleware keeps the rest of the chain


class Slots:
    __slots__ = ("get_response",)

    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        return self.get_response(request)


class Helped:
    def __init__(self, helper):
        self.itself, self.module, self.helper = self, logging, helper

    def __call__(self, request):
        return self.helper.rest(request)


KEEPERS = {
    "slots": Slots,
    "bound method": lambda get_response: Slots(get_response).__call__,
    "helper object": lambda get_response: Helped(SimpleNamespace(rest=get_response)),
    "closure": lambda get_response: lambda request: get_response(request),
    "itself": lambda get_response: get_response,
}


@pytest.mark.parametrize("keeper", KEEPERS)
def test_we_see_below_any_middleware_that_holds_get_response(make, keeper):
    def below(action):
        return make(ok, [named(KEEPERS[keeper]), hook("process_request", action)])

    assert error(below(raises(PermissionDenied("Staff only"))).get("/"))["message"] == "Staff only"
    assert below(page_with(404)).get("/nowhere").text == "page"
    assert error(below(lambda request: None).get("/nowhere"))["code"] == "SKILL_NOT_FOUND"


def hiding(get_response):
    """Keep `get_response` on a class, where we do not look."""
    return type("Hiding", (), {"__call__": staticmethod(get_response)})()


@pytest.fixture(params=["a middleware hides get_response", "Django's converters change"])
def blind(request, make, monkeypatch):
    """Make a site in which we cannot see Django make its pages."""

    def other_converter(get_response):
        converter = exception.convert_exception_to_response(get_response)
        return type("Converter", (), {"__call__": staticmethod(converter)})()

    warn_of_changed_internals.cache_clear()
    if request.param.startswith("a middleware"):
        return lambda view=ok, below=(): make(view, [named(hiding), *below])
    monkeypatch.setattr(base, "convert_exception_to_response", other_converter)
    return lambda view=ok, below=(): django_site([path("", view)], middleware=[MIDDLEWARE, *below])


@pytest.mark.parametrize(
    ("exc", "status"),
    [(AuthRequiredError(), 401), (KeyError(), 500), (Http404(), 404), (PermissionDenied(), 403)],
)
def test_when_blind_a_views_failure_is_still_an_envelope(blind, exc, status):
    response = blind(raises(exc)).get("/")
    assert (response.status_code, bool(error(response))) == (status, True)


def test_when_blind_a_middlewares_protocol_error_is_still_an_envelope(blind):
    assert (
        blind(ok, [hook("process_view", raises(AuthRequiredError()))]).get("/").status_code == 401
    )


def test_when_blind_a_response_that_may_be_the_applications_is_kept(blind):
    assert is_untouched(blind(ok, [hook("process_request", raises(PermissionDenied()))]).get("/"))
    assert blind(ok, [hook("process_request", page_with(404))]).get("/nowhere").text == "page"
    assert (
        blind(raises(KeyError()), [hook("process_response", page_with(500))]).get("/").text
        == "page"
    )


def test_being_blind_is_logged_once(blind, caplog):
    blind()
    blind()
    assert [record.name for record in caplog.records] == ["skill_errors"]


def test_if_django_stops_marking_what_it_logs_only_its_empty_refusals_are_missed(make, monkeypatch):
    never = property(lambda self: False, lambda self, value: None)
    monkeypatch.setattr(HttpResponse, "_has_been_logged", never, raising=False)
    assert is_untouched(make(require_GET(ok)).post("/"))
    assert error(make(raises(KeyError())).get("/"))["code"] == "INTERNAL_ERROR"
    assert error(make(ok, [CSRF]).post("/"))["code"] == "PERMISSION_DENIED"


def test_if_ninja_rewords_its_405_that_is_untouched(monkeypatch):
    reworded = HttpResponseNotAllowed(["POST"], "Wrong method")
    monkeypatch.setattr("ninja.operation.PathView._not_allowed", lambda self: reworded)
    assert sites.ninja_site(int).get("/run").text == "Wrong method"


# Cookies


COOKIES = [
    "a=1; Secure; Partitioned; Priority=High",
    "a=; Max-Age=0; Path=/old",
    'json={"x": 1}',
    "path=reserved",
    "b[0]=2",
]


def test_cookies_are_sent_as_given(make):
    exc = PermissionDeniedError(headers=[("Set-Cookie", cookie) for cookie in COOKIES])
    sent = make(raises(exc)).get("/").headers.get_list("set-cookie")
    assert [cookie.strip() for cookie in sent] == COOKIES


def test_a_middleware_can_still_change_a_cookie(make):
    def harden(request, response):
        response.cookies["a"]["secure"] = True
        return response

    exc = PermissionDeniedError(headers={"Set-Cookie": "a=1; HttpOnly; Path=/x"})
    response = make(raises(exc), [hook("process_response", harden)]).get("/")
    assert response.headers["set-cookie"].strip() == "a=1; HttpOnly; Path=/x; Secure"


def test_djangos_test_client_reads_a_cookie(make):
    site = make(raises(PermissionDeniedError(headers={"Set-Cookie": 'a="b c"; Partitioned'})))
    with override_settings(**site.settings):
        assert Client(HTTP_HOST="localhost").get("/").cookies["a"].value == "b c"


# on_error


@pytest.fixture
def heard():
    """Options, and the calls of their `on_error`, which uses the database as a site's may."""
    calls = []

    def on_error(error, exc, request):
        connection.cursor().execute("SELECT 1")
        connection.close()
        calls.append((error.code, exc and type(exc).__name__, request.path))

    return {"on_error": on_error}, calls


@pytest.mark.parametrize("name", [name for name in sites.ROUTED if name.startswith(("d", "ninja"))])
@pytest.mark.parametrize(
    ("exc", "code"),
    [
        (AuthRequiredError(), "AUTH_REQUIRED"),
        (KeyError(), "INTERNAL_ERROR"),
        (Http404(), "SKILL_NOT_FOUND"),
        (PermissionDenied(), "PERMISSION_DENIED"),
    ],
)
def test_on_error_hears_once_of_what_a_view_raises(heard, name, exc, code):
    options, calls = heard
    sites.SITES[name](raises(exc), **options).post()
    assert calls == [(code, type(exc).__name__, "/run")]


@pytest.mark.parametrize("name", [name for name in sites.ROUTED if name.startswith(("d", "ninja"))])
def test_on_error_hears_once_of_an_unknown_url_and_a_wrong_method(heard, name):
    options, calls = heard
    site = sites.SITES[name](int, **options)
    site.get("/nowhere")
    site.get("/run")
    assert calls == [
        ("SKILL_NOT_FOUND", "Resolver404", "/nowhere"),
        ("METHOD_NOT_ALLOWED", "MethodNotAllowed" if name == "drf" else None, "/run"),
    ]


def test_on_error_hears_once_of_each_failure_in_a_middleware(heard, make):
    options, calls = heard
    for middleware in (
        CSRF,
        *(hook("process_view", raises(e)) for e in (AuthRequiredError(), KeyError())),
    ):
        make(ok, [COMMON, middleware], SKILL_ERRORS=options).post("/")
    make(ok, [COMMON], SKILL_ERRORS=options).get("/", headers={"Host": "other.example"})
    above = hook("process_request", lambda request: error_response(request, AuthRequiredError()))
    make(above=[above], SKILL_ERRORS=options).get("/")
    assert [call[:2] for call in calls] == [
        ("PERMISSION_DENIED", None),
        ("AUTH_REQUIRED", "AuthRequiredError"),
        ("INTERNAL_ERROR", "KeyError"),
        ("VALIDATION_ERROR", "DisallowedHost"),
        ("AUTH_REQUIRED", "AuthRequiredError"),
    ]


def test_on_error_hears_nothing_of_what_we_do_not_answer(heard, make):
    options, calls = heard
    assert make(ok, [COMMON], SKILL_ERRORS=options).get("/folder").status_code == 301
    make(raises(KeyError()), SKILL_ERRORS=options, DEBUG=True).get("/")
    make(raises(KeyError()), SKILL_ERRORS=options | {"paths": ["/skills"]}).get("/")
    make(page_with(403), SKILL_ERRORS=options).get("/")
    assert calls == []


@pytest.mark.parametrize(
    "build",
    [*OWN.values(), lambda: StreamingHttpResponse([b"mine"], status=404)],
    ids=[*OWN, "stream"],
)
def test_a_response_that_a_middleware_logs_after_the_view_is_untouched(build):
    def mine(request, _):
        response = build()
        log_response("Refused", response=response, request=request)
        return response

    site = django_site([path("", ok)], middleware=[MIDDLEWARE, hook("process_response", mine)])
    assert is_untouched(site.get("/"))


def test_the_404_handler_of_a_requests_own_urlconf_is_heard(make):
    urls = type("Urls", (), {"urlpatterns": [], **handlers(handler404=page_with(410))})
    own_urls = hook("process_request", lambda request: setattr(request, "urlconf", urls))
    assert error(make(ok, [own_urls]).get("/"))["code"] == "GONE"
