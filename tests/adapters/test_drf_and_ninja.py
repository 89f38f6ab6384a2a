import datetime
import json
import logging
from typing import Literal

import pytest
from django.core.cache import cache
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.db import connection, transaction
from django.http import Http404, HttpResponse
from django.test import Client, RequestFactory, override_settings
from django.urls import path
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import extend_schema
from drf_spectacular.validation import validate_schema
from ninja import errors as ninja_errors
from ninja import security
from ninja import throttling as ninja_throttling
from ninja.testing import TestClient
from rest_framework import authentication, exceptions, permissions, throttling
from rest_framework import request as drf_request
from rest_framework.views import APIView

import sites
import skill_errors.ninja
from common import SECRET, raises
from sites import drf_site
from skill_errors import PermissionDeniedError, SkillValidationError
from skill_errors._core.log import warn_of_changed_internals
from skill_errors.openapi import error_responses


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
@pytest.mark.parametrize("paths", [None, ["/run"]])
def test_a_failed_request_writes_nothing(rows, name, debug, paths):
    failures = [PermissionDeniedError(), SkillValidationError(), KeyError(), Http404()]
    failures += [sites.ABORTS[name](409, "Taken")] if name in sites.ABORTS else []
    for action, written in [*((raises(exc), 0) for exc in failures), (int, 1)]:
        site = sites.SITES[name](charge_then(action), paths=paths)
        site.settings["DEBUG"] = debug
        assert (site.post().status_code == 200, rows()) == (bool(written), written)


@pytest.mark.parametrize("first", [True, False])
def test_a_ninja_handler_of_ones_own_wins_and_commits(rows, first):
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
    assert (sites.django_site([path("", api.urls)]).post().text, rows()) == ("mine", 1)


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


OAUTH2 = {
    "type": "oauth2",
    "oauth2": {
        "authorization_url": "https://auth.example/authorize",
        "token_url": "https://auth.example/token",
        "scopes": {"skill:invoke": "Invoke"},
    },
}


@pytest.fixture
def warnings_logged(caplog):
    warn_of_changed_internals.cache_clear()
    return lambda: [
        record.getMessage()
        for record in caplog.records
        if record.name == "skill_errors" and record.levelno == logging.WARNING
    ]


class TakenError(exceptions.ValidationError):
    status_code = 409


class NoCreditError(exceptions.APIException):
    status_code = 402
    default_code = "no_credit"


def test_a_drf_validation_error_keeps_its_own_status_and_its_violations():
    response = drf_site(raises(TakenError({"name": ["Taken"]}))).post()
    assert (response.status_code, error(response)["code"]) == (409, "CONFLICT")
    assert error(response)["details"]["violations"][0]["field"] == "/name"


def test_drfs_own_validation_error_is_400_even_if_the_site_made_it_422(monkeypatch):
    monkeypatch.setattr(exceptions.ValidationError, "status_code", 422)
    assert drf_site(raises(exceptions.ValidationError("No"))).post().status_code == 400


@pytest.mark.parametrize("base", [exceptions.APIException, exceptions.ValidationError])
def test_a_drf_exception_below_400_is_not_an_error(base):
    moved = type("Moved", (base,), {"status_code": 303, "default_code": "moved"})
    response = drf_site(raises(moved({"to": "/v2"}))).post()
    assert (response.status_code, response.json()) == (303, {"to": "/v2"})


@pytest.mark.parametrize(
    ("exc", "details"),
    [
        (NoCreditError(), {"code": "no_credit"}),
        (NoCreditError({"left": "0"}), {"code": "no_credit", "left": "0"}),
        (NoCreditError({"code": "mine"}), {"code": "mine"}),
        (NoCreditError(code="card_expired"), {"code": "card_expired"}),
        (exceptions.PermissionDenied(code="suspended"), {"code": "suspended"}),
        (exceptions.PermissionDenied("No"), None),
        (exceptions.APIException(), None),
    ],
)
def test_a_drf_code_that_the_application_chose_is_a_detail(exc, details):
    assert error(drf_site(raises(exc)).post()).get("details") == details


def parse(self, request):
    return HttpResponse(str(request.data))


JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize("body", [b"{", b"\xff", b"NaN", b"[" * 1_000_000])
def test_a_body_that_drf_cannot_parse_is_one_violation(body):
    response = drf_site(parse).post(content=body, headers=JSON)
    assert [v["expected"] for v in error(response)["details"]["violations"]] == ["JSON document"]


@pytest.mark.parametrize(
    "sent", [{"json": {}}, {"data": {"a": "b"}}, {"content": b"{", "headers": JSON}]
)
def test_a_views_own_failure_to_parse_is_not_blamed_on_the_body(sent):
    def post(self, request):
        try:
            json.loads("{")
        except ValueError as exc:
            raise exceptions.ParseError("The filter is not JSON") from exc

    assert error(drf_site(post).post(**sent))["message"] == "The filter is not JSON"
    assert drf_site(raises(RecursionError())).post(**sent).status_code == 500


def test_if_drf_leaves_no_sign_of_a_failed_parser_it_is_still_a_400(monkeypatch):
    def data(self):
        if not vars(self).setdefault("asked", []):
            self.asked.append(True)
            return original.fget(self)
        return None

    original = drf_request.Request.data
    monkeypatch.setattr(drf_request.Request, "data", property(data))
    response = drf_site(parse).post(content=b"{", headers=JSON)
    assert (response.status_code, "details" in error(response)) == (400, False)


def test_simplejwts_expired_token_says_how_to_get_another():
    apps = ["django.contrib.auth", "django.contrib.contenttypes"]
    with override_settings(INSTALLED_APPS=apps, SECRET_KEY="k" * 32):
        from rest_framework_simplejwt.authentication import JWTAuthentication
        from rest_framework_simplejwt.tokens import AccessToken

        token = AccessToken()
        token.set_exp(lifetime=-datetime.timedelta(days=1))
        site = drf_site(authentication_classes=[JWTAuthentication])
        site.settings["SKILL_ERRORS"] = {"auth": OAUTH2}
        response = site.post(headers={"Authorization": f"Bearer {token}"})
    details = error(response)["details"]
    assert response.status_code == 401
    assert details["authorization_url"] == "https://auth.example/authorize"
    assert details["scopes"] == ["skill:invoke"]
    assert details["code"] == "token_not_valid"


def refusing(base, **attributes):
    return type("Auth", (base,), {"authenticate": lambda *_: None, **attributes})()


@pytest.mark.parametrize(
    ("auth", "challenge"),
    [
        (refusing(security.HttpBasicAuth), 'Basic realm="skills"'),
        (refusing(security.APIKeyQuery), 'APIKey realm="skills"'),
        (refusing(security.HttpBearer, openapi_scheme="token"), 'Token realm="skills"'),
        (refusing(security.HttpBearer), 'Bearer realm="skills", scope="skill:invoke"'),
        (lambda request: None, 'Bearer realm="skills", scope="skill:invoke"'),
        (
            [refusing(security.HttpBearer), Key(), Key(), refusing(security.HttpBasicAuth)],
            'Bearer realm="skills", APIKey realm="skills", Basic realm="skills"',
        ),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_ninjas_challenge_is_that_of_the_operations_auth(auth, challenge, is_async):
    async def run(request): ...

    api = sites.ninja_api(auth=refusing(security.APIKeyHeader))
    api.get("/run", operation_id="other")(lambda request: None)
    api.post("/run", auth=auth)(run if is_async else lambda request: None)
    skill_errors.ninja.install(api, auth=OAUTH2)
    response = sites.django_site([path("", api.urls)]).post()
    assert (response.status_code, response.headers["www-authenticate"]) == (401, challenge)


def test_only_ninjas_401_has_a_challenge():
    site = ninja_site(auth=refusing(security.APIKeyCookie))  # fails its CSRF check
    assert (site.post().status_code, "www-authenticate" in site.post().headers) == (403, False)


def view_of(api):
    return next(pattern.callback for pattern in api.urls[0] if str(pattern.pattern) == "run")


def test_if_ninjas_view_hides_its_operations_the_challenge_is_the_usual_one(warnings_logged):
    api = sites.ninja_api(auth=refusing(security.HttpBasicAuth))
    api.post("/run")(lambda request: None)
    skill_errors.ninja.install(api)
    view = view_of(api)
    site = sites.django_site([path("run", lambda request: view(request))])
    for _ in range(2):
        assert site.post().headers["www-authenticate"] == 'Bearer realm="skills"'
    assert len(warnings_logged()) == 1


def test_a_ninja_view_that_is_called_directly_has_the_usual_challenge(warnings_logged):
    api = sites.ninja_api(auth=refusing(security.HttpBasicAuth))
    api.post("/run")(lambda request: None)
    skill_errors.ninja.install(api)
    response = view_of(api)(RequestFactory().post("/run"))
    assert (response["WWW-Authenticate"], warnings_logged()) == ('Bearer realm="skills"', [])


def test_if_ninja_keeps_its_handlers_elsewhere_its_responses_are_left_alone(warnings_logged):
    api = sites.ninja_api()
    api.post("/run")(lambda request: raises(ninja_errors.HttpError(409, "Taken"))())
    handlers = vars(api).pop("_exception_handlers")
    skill_errors.ninja.install(api)
    api._exception_handlers = handlers
    assert sites.django_site([path("", api.urls)]).post().json() == {"detail": "Taken"}
    assert len(warnings_logged()) == 1


def test_if_ninja_rewords_its_parse_error_it_is_still_a_400():
    exc = ninja_errors.HttpError(400, "The body is not JSON")
    exc.__cause__ = ValueError(SECRET)
    response = sites.ninja_site(raises(exc)).post()
    assert error(response) == {"code": "VALIDATION_ERROR", "message": "The body is not JSON"}


def test_a_text_that_starts_like_ninjas_parse_error_is_kept():
    text = "Cannot parse request body as CSV"
    response = sites.ninja_site(raises(ninja_errors.HttpError(400, text))).post()
    assert error(response)["message"] == text


def test_a_second_install_on_ninja_is_refused():
    api = sites.ninja_api()
    skill_errors.ninja.install(api)
    with pytest.raises(RuntimeError, match="already installed"):
        skill_errors.ninja.install(api, edition="ssp-1.0")


@pytest.mark.parametrize(
    ("mount", "paths", "status"),
    [
        ("skills/", ["/skills"], 400),
        ("skills/", ["/skills/v1/run"], 400),
        ("skills/", ["/v1"], 422),
        ("elsewhere", ["/v1"], 400),
        (None, ["/v1"], 400),
        (None, ["/v2"], 400),
    ],
)
def test_ninjas_test_client_follows_paths(mount, paths, status):
    api = sites.ninja_api()

    @api.post("/v1/run")
    def run(request, count: int): ...

    skill_errors.ninja.install(api, paths=paths)
    client = TestClient(api)
    patterns = (
        [path(mount, (client.urls, "ninja", api.urls_namespace))] if mount == "skills/" else []
    )
    urls = mount and type("Urls", (), {"urlpatterns": patterns})
    with override_settings(ROOT_URLCONF=urls):
        assert client.post("/v1/run?count=many").status_code == status


@pytest.mark.parametrize(("paths", "heard"), [(None, "api"), (["/other"], "site")])
@pytest.mark.parametrize("where", ["view", "auth"])
def test_a_crash_on_ninja_follows_the_options_given_to_install(paths, heard, where):
    calls = []
    api = sites.ninja_api(auth=raises(KeyError()) if where == "auth" else None)
    api.post("/run")(lambda request: raises(KeyError())())
    skill_errors.ninja.install(api, paths=paths, on_error=lambda *_: calls.append("api"))
    options = {"on_error": lambda *_: calls.append("site")}
    sites.django_site([path("", api.urls)], SKILL_ERRORS=options).post()
    assert calls == [heard]


def test_a_drf_spectacular_document_with_ones_own_error_is_valid():
    class PlanError(PermissionDeniedError):
        def __init__(self, *, plan: Literal["gold"], seats: tuple[int, int | None]): ...

    class WithErrors(AutoSchema):
        def get_operation(self, *args, **kwargs):
            operation = super().get_operation(*args, **kwargs)
            operation["responses"]["403"] = error_responses(PlanError)[403]
            return operation

    class Run(APIView):
        schema = WithErrors()

        @extend_schema(request=str, responses=str)
        def post(self, request): ...

    validate_schema(SchemaGenerator(patterns=[path("run", Run.as_view())]).get_schema(public=True))


@pytest.mark.parametrize("name", ["drf", "ninja"])
def test_without_atomic_requests_the_callers_own_transaction_is_left_alone(name):
    site = sites.SITES[name](raises(PermissionDeniedError()))
    with override_settings(**site.settings), transaction.atomic():
        assert Client(HTTP_HOST="localhost").post("/run").status_code == 403
        assert not transaction.get_rollback()
    connection.close()


def test_a_group_of_crashes_on_ninja_is_reported_as_it_is():
    group, heard = ExceptionGroup("", [KeyError()]), []
    response = sites.ninja_site(
        raises(group), on_error=lambda _, exc, request: heard.append(exc)
    ).post()
    assert heard == [group]
    assert error(response)["code"] == "INTERNAL_ERROR"


@pytest.mark.parametrize("debug", [False, True])
def test_django_still_logs_its_own_exception_on_ninja(debug, caplog):
    site = sites.ninja_site(raises(RequestDataTooBig()))
    site.settings["DEBUG"] = debug
    site.post()
    logged = [record.name for record in caplog.records if record.name.startswith("django")]
    assert logged == ["django.security.RequestDataTooBig"]


def test_a_served_ninja_api_reads_the_path_from_the_request():
    api = sites.ninja_api()
    api.post("/run")(lambda request: raises(ninja_errors.HttpError(409, "Taken"))())
    skill_errors.ninja.install(api, paths=["/skills/run"])
    assert (
        error(sites.django_site([path("skills/", api.urls)]).post("/skills/run"))["code"]
        == "CONFLICT"
    )
