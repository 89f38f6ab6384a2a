import pytest
from django.core.cache import cache
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.db import connection
from django.http import Http404, HttpResponse
from django.urls import path

import sites
from sites import drf_site

# isort: split
from ninja import errors as ninja_errors
from ninja import security
from ninja import throttling as ninja_throttling
from rest_framework import authentication, exceptions, permissions, throttling

import skill_errors.ninja
from skill_errors import PermissionDeniedError
from support import raises


def ninja_site(**keywords):
    api = sites.ninja_api(**keywords)
    api.post("/run")(lambda request: "ok")
    skill_errors.ninja.install(api)
    return sites.django_site([path("", api.urls)])


def error(response):
    return response.json()["error"]


@pytest.fixture
def rows(monkeypatch):
    """A real table, under ATOMIC_REQUESTS."""
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    connection.cursor().execute("CREATE TABLE charge (n)")
    yield lambda: connection.cursor().execute("SELECT count(*) FROM charge").fetchone()[0]
    connection.cursor().execute("DROP TABLE charge")
    connection.close()


def charge_then(action):
    def charge(*_):
        connection.cursor().execute("INSERT INTO charge VALUES (1)")
        return action()

    return charge


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize("name", ["django-wsgi-sync", "drf", "ninja"])
@pytest.mark.parametrize("paths", [None, ["/other"]])
def test_a_failed_request_writes_nothing(rows, name, debug, paths):
    failures = [PermissionDeniedError(), KeyError(), Http404()]
    failures += [sites.ABORTS[name](409, "Taken")] if name in sites.ABORTS else []
    for action, written in [*((raises(exc), 0) for exc in failures), (int, 1)]:
        site = sites.SITES[name](charge_then(action), paths=paths)
        site.settings["DEBUG"] = debug
        assert (site.post().status_code == 200, rows()) == (bool(written), written)


@pytest.mark.parametrize("first", [True, False])
def test_a_ninja_handler_of_ones_own_wins_and_is_rolled_back(rows, first):
    api = sites.ninja_api()

    @api.post("/run")
    def run(request):
        charge_then(raises(ninja_errors.HttpError(409, "Taken")))()

    steps = [
        lambda: api.add_exception_handler(
            ninja_errors.HttpError, lambda *_: HttpResponse("mine", status=409)
        ),
        lambda: skill_errors.ninja.install(api),
    ]
    for step in steps if first else reversed(steps):
        step()
    assert (sites.django_site([path("", api.urls)]).post().text, rows()) == ("mine", 0)


def test_a_ninja_handler_of_ones_own_still_gets_ninjas_list():
    api = sites.ninja_api()

    @api.post("/run")
    def run(request, count: int):
        pass

    skill_errors.ninja.install(api)
    api.add_exception_handler(
        ninja_errors.ValidationError, lambda _, exc: HttpResponse(str(exc.errors[0]["loc"]))
    )
    assert sites.django_site([path("", api.urls)]).post().text == "('query', 'count')"


class Nobody(authentication.BaseAuthentication):
    def authenticate(self, request):
        return None


class Key(security.APIKeyHeader):
    def authenticate(self, request, key):
        return None


def test_missing_credentials_are_401():
    protected = {"permission_classes": [permissions.IsAuthenticated]}
    for site, challenge in [
        (drf_site(authentication_classes=[Nobody], **protected), 'Bearer realm="skills"'),
        (
            drf_site(authentication_classes=[authentication.BasicAuthentication], **protected),
            'Basic realm="api"',
        ),
        (ninja_site(auth=Key()), 'APIKey realm="skills"'),
    ]:
        response = site.post()
        assert (response.status_code, response.headers["www-authenticate"]) == (401, challenge)
        assert error(response)["message"] == "Authentication is required to invoke this skill"


def test_permissions_are_403():
    class Never(permissions.BasePermission):
        message = "Not you"

        def has_permission(self, request, view):
            return False

    assert error(drf_site(permission_classes=[Never]).post()) == {
        "code": "PERMISSION_DENIED",
        "message": "Not you",
    }
    denied = sites.ninja_site(raises(ninja_errors.AuthorizationError())).post()
    assert denied.json() == PermissionDeniedError().to_dict()


def test_a_text_that_starts_like_drfs_own_is_kept():
    response = drf_site(raises(exceptions.NotFound("Not found. Try /v2."))).post()
    assert error(response)["message"] == "Not found. Try /v2."


def test_throttling_gives_a_hint():
    once = type("Once", (throttling.AnonRateThrottle,), {"rate": "1/min"})
    for site in (
        drf_site(throttle_classes=[once]),
        ninja_site(throttle=ninja_throttling.AnonRateThrottle("1/m")),
    ):
        cache.clear()
        assert site.post().status_code == 200
        response = site.post()
        seconds = int(response.headers["retry-after"])
        hint = {"suggested_delay_ms": seconds * 1000, "max_attempts": 3}
        assert error(response) == {
            "code": "TOO_MANY_REQUESTS",
            "message": "Too many requests",
            "retry": hint,
        }
        assert 50 < seconds <= 60


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize("name", ["drf", "ninja"])
@pytest.mark.parametrize(("exc", "status"), [(PermissionDenied(), 403), (RequestDataTooBig(), 400)])
def test_djangos_own_exceptions_keep_their_status(name, debug, exc, status):
    site = sites.SITES[name](raises(exc))
    site.settings["DEBUG"] = debug
    response = site.post()
    assert (response.status_code, bool(error(response))) == (status, True)
