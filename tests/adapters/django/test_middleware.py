import logging
import sys

import pytest
from asgiref.sync import SyncToAsync
from django.core import exceptions, mail
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import got_request_exception
from django.http import Http404, HttpResponse, HttpResponseNotAllowed
from django.urls import path
from django.utils.translation import gettext_lazy
from django.views import View

from common import SECRET, raises
from django_middleware import hook, named
from sites import MIDDLEWARE, django_site
from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ExecutionTimeoutError,
    SkillError,
)
from skill_errors.client import parse_error
from skill_errors.django import error_response

COMMON = "django.middleware.common.CommonMiddleware"


def function_style(get_response):
    def middleware(request):
        response = get_response(request)
        response.set_cookie("seen", "yes")
        return response

    return middleware


def ok(request):
    return HttpResponse("ok")


@pytest.fixture(params=[WSGIHandler, ASGIHandler])
def make(request):
    def make(view=ok, below=(), **settings):
        patterns = [path("", view), path("folder/", ok)]
        return django_site(patterns, request.param, [MIDDLEWARE, *below], **settings)

    return make


@pytest.fixture
def reports():
    """Count the crash signals, and the emails to ADMINS."""
    signals, mail.outbox = [], []

    def note(**_):
        signals.append(1)

    got_request_exception.connect(note)
    yield lambda: (len(signals), len(mail.outbox))
    got_request_exception.disconnect(note)


def error(response):
    return response.json()["error"]


@pytest.mark.parametrize(
    ("exc", "count"),
    [
        (KeyError(), 1),
        (EndpointUnreachableError(), 0),
        (ExecutionTimeoutError(), 0),
        (Http404(), 0),
    ],
)
@pytest.mark.parametrize("where", ["view", "process_request", "process_view", "process_response"])
def test_only_a_crash_is_signalled_and_emailed(make, reports, exc, count, where):
    below = [COMMON, named(function_style)]
    site = (
        make(raises(exc), below)
        if where == "view"
        else make(ok, [*below, hook(where, raises(exc))])
    )
    response = site.get("/")
    assert (bool(error(response)), response.cookies["seen"]) == (True, "yes")
    assert response.headers["content-length"] == str(len(response.content))
    assert reports() == (count, count)


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize(
    ("exc", "status", "message"),
    [
        (Http404(SECRET), 404, "Not found"),
        (exceptions.PermissionDenied(gettext_lazy("Staff only")), 403, "Staff only"),
        (exceptions.BadRequest(SECRET), 400, "Request validation failed"),
        (exceptions.SuspiciousOperation(SECRET), 400, "Request validation failed"),
        (exceptions.RequestDataTooBig(SECRET), 400, "The request body is too large"),
        (AuthRequiredError(gettext_lazy("Log in")), 401, "Log in"),
    ],
)
def test_djangos_exceptions_wherever_they_are_raised(make, debug, exc, status, message):
    for site in (
        make(raises(exc), DEBUG=debug),
        make(ok, [hook("process_request", raises(exc))], DEBUG=debug),
    ):
        response = site.get("/")
        assert (response.status_code, error(response)["message"]) == (status, message)


@pytest.mark.parametrize("debug", [False, True])
def test_unknown_url_wrong_method_csrf_and_bad_host(make, debug, caplog):
    class Only(View):
        def get(self, request):
            return HttpResponse()

    below = [
        "django.middleware.gzip.GZipMiddleware",
        "corsheaders.middleware.CorsMiddleware",
        named(function_style),
        COMMON,
        "django.middleware.csrf.CsrfViewMiddleware",
    ]
    site = make(Only.as_view(), below, DEBUG=debug, CORS_ALLOW_ALL_ORIGINS=True)
    origin = {"Origin": "https://agent.example"}
    for response, code in [
        (site.get("/nowhere", headers=origin), "SKILL_NOT_FOUND"),
        (site.request("TRACE", "/", headers=origin), "METHOD_NOT_ALLOWED"),
        (site.post("/", headers=origin), "PERMISSION_DENIED"),
        (site.get("/", headers=origin | {"Host": "other.example"}), "VALIDATION_ERROR"),
    ]:
        assert (error(response)["code"], "ALLOWED_HOSTS" in response.text) == (code, False)
        assert response.headers["access-control-allow-origin"] == "*"
        assert "seen=yes" in response.headers["set-cookie"]
        assert ("allow" in response.headers) == (code == "METHOD_NOT_ALLOWED")
    assert any(record.name == "django.security.DisallowedHost" for record in caplog.records)
    assert site.get("/folder").status_code == 301


def test_debug_keeps_the_debugger_for_a_crash(make):
    response = make(raises(KeyError()), DEBUG=True).get("/")
    assert (response.status_code, "Traceback" in response.text) == (500, True)


@pytest.mark.parametrize("status", [400, 403, 404, 405, 500])
def test_own_responses_are_never_rewritten(make, status):
    def mine(*_):
        return (
            HttpResponseNotAllowed([], "mine")
            if status == 405
            else HttpResponse("mine", status=status)
        )

    assert make(mine).get("/").text == "mine"
    assert make(ok, [hook("process_request", mine)]).get("/nowhere").text == "mine"
    assert make(raises(KeyError()), [hook("process_response", mine)]).get("/").text == "mine"
    assert (
        make(raises(AuthRequiredError()), [hook("process_exception", mine)]).get("/").text == "mine"
    )


def test_paths_keeps_the_sites_error_pages(make):
    def page(request, exception=None):
        return HttpResponse("page", status=404 if exception else 500)

    urls = {"handler404": staticmethod(page), "handler500": staticmethod(page)}
    site = make(raises(KeyError()), urls=urls, SKILL_ERRORS={"paths": ["/skills"]})
    assert (site.get("/").text, site.get("/x").text) == ("page", "page")
    assert error(site.get("/skills/x"))["code"] == "SKILL_NOT_FOUND"
    assert error(make(raises(KeyError()), urls=urls).get("/"))["code"] == "INTERNAL_ERROR"


def test_error_response_serves_middleware_above_ours(reports):
    exc = EndpointUnreachableError(headers=[("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")])
    above = hook("process_request", lambda request: error_response(request, exc))
    response = django_site([], middleware=[above, MIDDLEWARE]).get("/")
    assert (response.status_code, dict(response.cookies), reports()) == (
        503,
        {"a": "1", "b": "2"},
        (0, 0),
    )


@pytest.mark.parametrize("status", [200, 400])
def test_a_views_response_under_asgi_takes_no_extra_thread_hop(status):
    async def view(request):
        return HttpResponse(status=status)

    def hops(middleware):
        site, calls = django_site([path("", view)], ASGIHandler, middleware), []
        sys.setprofile(lambda frame, *_: calls.append(frame.f_code))
        try:
            site.get("/")
        finally:
            sys.setprofile(None)
        return calls.count(SyncToAsync.__init__.__code__) + calls.count(
            SyncToAsync.__call__.__code__
        )

    assert hops([MIDDLEWARE]) == hops([]) > 0


@pytest.mark.parametrize(
    ("exc", "line"),
    [
        (EndpointUnreachableError(), "Service Unavailable: /"),
        (SkillError(), "Internal Server Error: /"),
    ],
)
def test_a_deliberate_5xx_is_logged_as_a_warning(make, exc, line, caplog):
    make(raises(exc)).get("/")
    (record,) = [record for record in caplog.records if record.name == "django.request"]
    assert (record.levelno, record.getMessage(), record.request.path) == (
        logging.WARNING,
        line,
        "/",
    )


def test_error_response_takes_another_services_refusal_for_a_crash(caplog):
    received, heard = parse_error(401, b""), []
    above = hook("process_request", lambda request: error_response(request, received))
    options = {"on_error": lambda _, exc, request: heard.append((exc, request.path))}
    response = django_site([], middleware=[above, MIDDLEWARE], SKILL_ERRORS=options).get("/")
    assert (error(response)["code"], heard) == ("INTERNAL_ERROR", [(received, "/")])
    assert caplog.records[0].exc_info[1] is received
