"""One table of cases. Every adapter must send the same status, headers and bytes."""

import datetime
import json
import re

import pytest
from django.http import Http404
from pydantic import BaseModel

from common import SECRET, examples, raises
from sites import ABORTS, ROUTED, SITES, drf_exceptions
from skill_errors import (
    AuthRequiredError,
    ExecutionTimeoutError,
    PermissionDeniedError,
    Retry,
    SkillError,
    SkillNotFoundError,
    to_envelope,
    validate,
)
from skill_errors.client import parse_error


class QuotaError(SkillError):
    code = "QUOTA_EXCEEDED"
    status = 429


class Body(BaseModel):
    count: int


def error(code, message, **members):
    return {"error": {"code": code, "message": message, **members}}


def hint(delay, attempts):
    return {"suggested_delay_ms": delay, "max_attempts": attempts}


def check(response, status, envelope, headers):
    body = json.dumps(envelope, separators=(",", ":"), ensure_ascii=False).encode()
    assert response.status_code == status
    assert re.sub(rb'(?<="error_id":")[0-9a-f]{32}', b"0" * 32, response.content) == body
    common = {
        "content-type": "application/json",
        "content-length": str(len(body)),
        "cache-control": "no-store",
    }
    attempts = envelope["error"].get("retry", {}).get("max_attempts")
    if attempts == 0 or (attempts is None and (status == 409 or status >= 500)):
        common["x-should-retry"] = "false"
    sent = dict(response.headers)
    if envelope == CRASH and "connection" in sent:  # only under ASGI, as its own tests check
        common["connection"] = "close"
    if status != 405:
        sent.pop("allow", None)  # DRF adds it to every response
    assert sent == common | headers


ID, WITHHELD = {"error_id": "0" * 32}, {"retry_if_idempotent": True}
CRASH = error("INTERNAL_ERROR", "Internal server error", details=ID)
DENIED = PermissionDeniedError().to_dict()
BEARER = {"www-authenticate": 'Bearer realm="skills"'}
EXAMPLE_HEADERS = {
    401: {"www-authenticate": 'Bearer realm="skills", scope="skill:invoke"'},
    503: {"retry-after": "2"},
    504: {"retry-after": "5"},
}

# name: (what the handler does, options, status, envelope, headers)
CASES = {
    example.code: (
        raises(example),
        {},
        example.status,
        envelope,
        EXAMPLE_HEADERS.get(example.status, {}),
    )
    for example, envelope in examples()
} | {
    "own code": (
        raises(
            QuotaError(
                "Trop de requêtes", retry=Retry(1500, 2), headers=[("X-A", "1\r\n"), ("X-A", "2")]
            )
        ),
        {},
        429,
        error("QUOTA_EXCEEDED", "Trop de requêtes", retry=hint(1500, 2)),
        {"retry-after": "2", "x-a": "1%0D%0A, 2"},
    ),
    "odd details": (
        raises(
            QuotaError(
                details={"day": datetime.date(2026, 1, 2), "nan": float("nan"), "o": object()}
            )
        ),
        {},
        429,
        error(
            "QUOTA_EXCEEDED",
            "Quota exceeded",
            details={"day": "2026-01-02", "nan": None, "o": None},
        ),
        {},
    ),
    "crash": (raises(KeyError(SECRET)), {}, 500, CRASH, {}),
    "bare pydantic error": (lambda _: Body(count="x"), {}, 500, CRASH, {}),
    "known group": (raises(ExceptionGroup("", [PermissionDeniedError()])), {}, 403, DENIED, {}),
    "mixed group": (
        raises(ExceptionGroup("", [PermissionDeniedError(), KeyError()])),
        {},
        500,
        CRASH,
        {},
    ),
    "validate": (
        lambda body: validate(Body, body),
        {},
        400,
        error(
            "VALIDATION_ERROR",
            "Request validation failed",
            details={
                "violations": [
                    {
                        "field": "/count",
                        "expected": "integer",
                        "actual": None,
                        "message": "Required field is missing",
                    }
                ]
            },
        ),
        {},
    ),
    "exceptions option": (
        raises(KeyError("x")),
        {"exceptions": {LookupError: lambda exc: SkillNotFoundError(skill_id=exc.args[0])}},
        404,
        error("SKILL_NOT_FOUND", "Skill 'x' was not found", details={"skill_id": "x"}),
        {},
    ),
    "broken exceptions option": (
        raises(KeyError()),
        {"exceptions": {KeyError: raises(KeyError())}},
        500,
        CRASH,
        {},
    ),
    "auth option": (
        raises(AuthRequiredError("No key")),
        {"auth": {"type": "api_key", "header": "X-Key"}},
        401,
        error(
            "AUTH_REQUIRED", "No key", details={"required_auth_type": "api_key", "header": "X-Key"}
        ),
        {"www-authenticate": 'APIKey realm="skills"'},
    ),
    "edition option": (
        raises(ExecutionTimeoutError("Late", status=408, retry=Retry(0, 0))),
        {"edition": "ssp-1.0"},
        408,
        error("INVOCATION_TIMEOUT", "Late", retry=hint(0, 0)),
        {},
    ),
    "raised outside paths": (
        raises(PermissionDeniedError()),
        {"paths": ["/other"]},
        403,
        DENIED,
        {},
    ),
    "crash inside paths": (raises(KeyError()), {"paths": ["/run"]}, 500, CRASH, {}),
    "received 401": (
        raises(parse_error(401, json.dumps(error("AUTH_REQUIRED", SECRET)))),
        {},
        500,
        CRASH,
        {},
    ),
    "received 429": (
        raises(parse_error(429, json.dumps(error("QUOTA", SECRET)), {"Retry-After": "7"})),
        {},
        502,
        error(
            "ENDPOINT_UNREACHABLE",
            "An upstream service failed",
            details=ID | WITHHELD,
            retry=hint(7000, 0),
        ),
        {},
    ),
    "received bare 504": (
        raises(parse_error(504, SECRET)),
        {},
        504,
        error(
            "EXECUTION_TIMEOUT",
            "An upstream service timed out",
            details=ID | WITHHELD,
            retry=hint(5000, 0),
        ),
        {},
    ),
}

# (status, detail): envelope, headers
FRAMEWORK_CASES = [
    (401, "Log in", error("AUTH_REQUIRED", "Log in"), BEARER),
    (403, None, DENIED, {}),
    (404, None, error("SKILL_NOT_FOUND", "Not found"), {}),
    (409, "Taken", error("CONFLICT", "Taken"), {}),
    (409, {"id": "a"}, error("CONFLICT", "Conflict", details={"id": "a"}), {}),
    (
        422,
        ["a"],
        error("VALIDATION_ERROR", "Request validation failed", details={"errors": ["a"]}),
        {},
    ),
    (500, "Broken", error("INTERNAL_ERROR", "Broken"), {}),
    (502, "Down", error("ENDPOINT_UNREACHABLE", "Down", details=WITHHELD, retry=hint(2000, 0)), {}),
    (503, "Down", error("ENDPOINT_UNREACHABLE", "Down", details=WITHHELD, retry=hint(2000, 0)), {}),
]


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("case", CASES)
def test_raised(site, case):
    action, options, *expected = CASES[case]
    check(SITES[site](action, **options).post(json={}), *expected)


@pytest.mark.parametrize("site", ABORTS)
@pytest.mark.parametrize(("status", "detail", "envelope", "headers"), FRAMEWORK_CASES)
def test_a_frameworks_own_exception(site, status, detail, envelope, headers):
    check(SITES[site](raises(ABORTS[site](status, detail))).post(), status, envelope, headers)


@pytest.mark.parametrize("site", ROUTED)
def test_unknown_route_and_wrong_method(site):
    site = SITES[site](print)
    check(site.get("/nowhere"), 404, error("SKILL_NOT_FOUND", "Not found"), {})
    check(
        site.get("/run"), 405, error("METHOD_NOT_ALLOWED", "Method not allowed"), {"allow": "POST"}
    )


@pytest.mark.parametrize("site", SITES)
def test_success_is_untouched(site):
    response = SITES[site](len).post()
    assert (response.status_code, response.text, response.headers.get("cache-control")) == (
        200,
        "ok",
        None,
    )


@pytest.mark.parametrize("site", ROUTED)
def test_outside_paths_the_framework_answers(site, caplog):
    site = SITES[site](raises(KeyError()), paths=["/skills"])
    for response, status in [
        (site.get("/skillset"), 404),
        (site.get("/run"), 405),
        (site.post(), 500),
    ]:
        assert (response.status_code, '"error"' in response.text) == (status, False)
    assert site.get("/skills/x").json()["error"]["code"] == "SKILL_NOT_FOUND"
    assert "error_id" not in caplog.text


@pytest.mark.parametrize("site", SITES)
def test_a_crash_is_logged_once_under_its_id(site, caplog):
    error_id = SITES[site](raises(KeyError())).post().json()["error"]["details"]["error_id"]
    (record,) = [record for record in caplog.records if record.name == "skill_errors"]
    assert (record.levelname, error_id in record.getMessage()) == ("WARNING", True)
    assert bool(record.exc_info) == site.startswith(("django", "drf", "ninja", "wsgi"))


@pytest.mark.parametrize("site", sorted(set(SITES) - {"fastapi-add_middleware"}))
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pathz": []}, "unknown option 'pathz'"),
        ({"on_error": "nowhere.report"}, "cannot import 'nowhere.report'"),
        ({"exceptions": {"json.Missing": print}}, "cannot import 'json.Missing'"),
        ({"idempotent": "json.decoder"}, "must be a sync function"),
    ],
)
def test_a_bad_option_fails_at_start_up(site, options, message):
    with pytest.raises(Exception, match=message):
        SITES[site](print, **options)


reported = []


def report(error, exc, request):
    reported.append(error.code)


def is_idempotent(request):
    return True


DOTTED_PATHS = {
    "exceptions": {"builtins.KeyError": "skill_errors.ExecutionTimeoutError"},
    "idempotent": f"{__name__}.is_idempotent",
    "on_error": f"{__name__}.report",
}


@pytest.mark.parametrize("site", SITES)
def test_a_class_or_a_function_may_be_a_dotted_path(site):
    reported.clear()
    response = SITES[site](raises(KeyError()), **DOTTED_PATHS).post()
    assert (response.json()["error"]["retry"], reported) == (hint(5000, 3), ["EXECUTION_TIMEOUT"])


def test_dotted_paths_outside_a_response():
    reported.clear()
    envelope = to_envelope(KeyError(), **DOTTED_PATHS, paths=["/skills"])
    assert (envelope["error"]["retry"], reported) == (hint(5000, 0), ["EXECUTION_TIMEOUT"])


@pytest.mark.parametrize("site", ["starlette", "fastapi", "flask", "drf", "ninja"])
@pytest.mark.parametrize(("status", "detail", "envelope", "_"), FRAMEWORK_CASES)
def test_a_frameworks_own_exception_outside_a_response(site, status, detail, envelope, _):
    assert to_envelope(ABORTS[site](status, detail)) == envelope


def test_djangos_and_drfs_exceptions_outside_a_response():
    assert to_envelope(Http404(SECRET)) == SkillNotFoundError("Not found").to_dict()
    error = SkillError.from_dict(to_envelope(drf_exceptions.ValidationError({"a": "Bad"})))
    assert [(v.field, v.message) for v in error.violations] == [("/a", "Bad")]
