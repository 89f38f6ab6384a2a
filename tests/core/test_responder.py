import asyncio
import email.utils
import subprocess
import sys
import time
from types import MappingProxyType

import pytest

from common import ENVELOPES, SECRET, raises, sent, strict_loads
from skill_errors import (
    AuthRequiredError,
    ExecutionTimeoutError,
    PermissionDeniedError,
    Responder,
    Retry,
    SkillNotFoundError,
    http_error,
    validate_descriptor,
)
from skill_errors.client import parse_error


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (400, "VALIDATION_ERROR"),
        (422, "VALIDATION_ERROR"),
        (408, "EXECUTION_TIMEOUT"),
        (413, "CONTENT_TOO_LARGE"),
        (418, "HTTP_418"),
        (499, "HTTP_499"),
        (500, "INTERNAL_ERROR"),
        (502, "ENDPOINT_UNREACHABLE"),
    ],
)
def test_a_status_gets_a_code_and_is_kept(status, code):
    assert (http_error(status).code, http_error(status).status) == (code, status)


@pytest.mark.parametrize(
    ("status", "retry_after", "hint"),
    [
        (429, "7", Retry(7000, 3)),
        (500, "0.5", Retry(500, 3)),
        (503, "soon", Retry(2000, 0)),
        (429, None, None),
        (409, "7", None),
        (503, None, Retry(2000, 0)),
        (502, None, Retry(2000, 0)),
        (504, None, Retry(5000, 0)),
        (408, "7", Retry(5000, 0)),
        (503, "Thu, 01 Jan 1970 00:00:00 GMT", Retry(0, 3)),
        (429, "Fri, 01 Jan 99999999999 00:00:00 GMT", None),
    ],
)
def test_a_frameworks_hint(status, retry_after, hint):
    assert http_error(status, None, retry_after and {"Retry-After": retry_after}).retry == hint


def test_retry_after_may_be_a_date():
    date = email.utils.formatdate(time.time() + 60, usegmt=True)
    assert 50_000 < http_error(503, None, {"retry-after": date}).retry.suggested_delay_ms <= 60_000


def test_a_frameworks_detail():
    assert http_error(399) is None
    assert sent(http_error(409, "Taken")) == {"code": "CONFLICT", "message": "Taken"}
    assert sent(http_error(409, {"a": 1}))["details"] == {"a": 1}
    assert sent(http_error(409, [1]))["details"] == {"errors": [1]}
    assert sent(http_error(409, object()))["message"] == "Conflict"


@pytest.mark.parametrize(
    "options",
    [
        {"path": ["/a"]},
        {"paths": "/a"},
        {"paths": ["a"]},
        {"paths": ["/a/*"]},
        {"edition": "1.0"},
        {"exceptions": [KeyError]},
        {"exceptions": {KeyError: 5}},
        {"exceptions": {"KeyError": print}},
        {"exceptions": {Exception: print}},
        {"on_error": 5},
        {"on_error": asyncio.sleep},
        {"auth": "api_key"},
        {"auth": {"type": "apikey"}},
        {"auth": {"type": "oauth2"}},
        {"auth": {"type": "api_key", "heder": "X"}},
        {"paths": "/"},
        {"paths": 5},
    ],
)
def test_a_bad_option_fails_at_once(options):
    with pytest.raises((TypeError, ValueError), match=f"(?i){next(iter(options))}"):
        Responder(**options)


def test_paths_are_whole_segments():
    covers = Responder(paths=["/api", "/v2/skills/"]).covers
    assert all(map(covers, ["/api", "/api/", "/api/x", "/v2/skills"]))
    assert not any(map(covers, ["/", "/apiary", "/v2", "/x/api"]))


def test_auth_fills_in_an_error_without_changing_it(descriptor):
    given = descriptor["auth"]
    for auth in (given, MappingProxyType(given), validate_descriptor(descriptor).auth):
        error, responder = AuthRequiredError(), Responder(auth=auth)
        assert strict_loads(responder.respond(error).body) == ENVELOPES[1]
        assert error.details == {}
        own = AuthRequiredError(required_auth_type="api_key")
        assert strict_loads(responder.respond(own).body) == own.to_dict()


def test_the_nearest_mapped_class_wins():
    mapping = {LookupError: lambda _: SkillNotFoundError(), KeyError: lambda _: AuthRequiredError()}
    respond = Responder(exceptions=mapping).respond
    assert (respond(IndexError()).status, respond(KeyError()).status) == (404, 401)
    assert respond(ValueError()) is None


@pytest.mark.parametrize("function", [raises(ValueError()), lambda _: "no error"])
def test_a_broken_mapping_leaves_a_crash_and_says_why(function, caplog):
    assert Responder(exceptions={KeyError: function}).respond(KeyError()) is None
    assert "The function for KeyError" in caplog.text


def test_a_group_is_known_only_if_every_leaf_is():
    respond = Responder().respond
    nested = ExceptionGroup("", [PermissionDeniedError()])
    assert respond(ExceptionGroup("", [ExecutionTimeoutError(), nested])).status == 403
    assert respond(ExceptionGroup("", [nested, KeyError()])) is None


def test_a_crash_is_logged_under_its_id(caplog):
    error = strict_loads(Responder().crash(KeyError(SECRET)).body)["error"]
    (record,) = caplog.records
    assert (record.name, record.levelname) == ("skill_errors", "WARNING")
    assert error["details"]["error_id"] in record.getMessage()
    assert "KeyError" in record.getMessage()
    assert SECRET not in caplog.text + str(error)


def test_mapping_to_a_class_sends_nothing_of_the_exception():
    rendered = Responder(exceptions={KeyError: SkillNotFoundError}).respond(KeyError(SECRET))
    assert strict_loads(rendered.body) == SkillNotFoundError().to_dict()


def test_auth_fills_in_beside_other_details(descriptor):
    rendered = Responder(auth=descriptor["auth"]).respond(
        AuthRequiredError(scopes=["a"], details={"why": "old"})
    )
    assert strict_loads(rendered.body)["error"]["details"] == ENVELOPES[1]["error"]["details"] | {
        "scopes": ["a"],
        "why": "old",
    }


def test_a_custom_method_brings_its_instructions():
    auth = {"type": "custom", "custom": {"instructions": "Sign it.", "parameters": []}}
    assert strict_loads(Responder(auth=auth).respond(AuthRequiredError()).body)["error"][
        "details"
    ] == {
        "required_auth_type": "custom",
        "instructions": "Sign it.",
    }


@pytest.mark.parametrize(
    ("kind", "error", "challenge"),
    [
        (
            "oauth2",
            PermissionDeniedError(required_scopes=["a", "b"]),
            'Bearer realm="skills", error="insufficient_scope", scope="a b"',
        ),
        (
            "oauth2",
            PermissionDeniedError(required_scopes="a", headers={"www-authenticate": "Mine"}),
            "Mine",
        ),
        ("oauth2", PermissionDeniedError(), None),
        ("api_key", PermissionDeniedError(required_scopes=["a"]), None),
        ("oauth2", AuthRequiredError(scopes=["s" * 2001]), 'Bearer realm="skills"'),
        (
            "oauth2",
            AuthRequiredError(scopes=["s" * 2000]),
            f'Bearer realm="skills", scope="{"s" * 2000}"',
        ),
    ],
    ids=range(6),
)
def test_challenges(descriptor, kind, error, challenge):
    headers = Responder(auth=descriptor["auth"] | {"type": kind}).respond(error).headers
    assert {name.lower(): value for name, value in headers}.get("www-authenticate") == challenge


@pytest.mark.parametrize(
    ("path", "debug", "answered"), [("/a", False, True), ("/a", True, False), ("/b", False, False)]
)
def test_a_crash_is_answered_under_paths_unless_a_debugger_wants_it(path, debug, answered):
    answer = Responder(paths=["/a"]).answer
    assert bool(answer(KeyError(), path, debug=debug)) == answered
    assert answer(AuthRequiredError(), path, debug=debug).is_crash is False


def test_a_failing_on_error_is_logged_and_changes_nothing(caplog):
    rendered = Responder(on_error=raises(KeyError())).respond(PermissionDeniedError())
    assert strict_loads(rendered.body) == PermissionDeniedError().to_dict()
    assert [record.exc_info[0] for record in caplog.records] == [KeyError]


def test_an_outage_beside_a_crash_is_logged_only_as_the_crash(caplog):
    assert Responder().answer(ExceptionGroup("", [parse_error(503, b""), KeyError()])).is_crash
    assert len(caplog.records) == 1


def test_auth_tells_only_of_the_method_that_it_names(descriptor):
    custom = {"instructions": "Sign it.", "parameters": []}
    auth = descriptor["auth"] | {"type": "api_key", "header": "X-Key", "custom": custom}
    error = strict_loads(Responder(auth=auth).respond(AuthRequiredError()).body)["error"]
    assert error["details"] == {"required_auth_type": "api_key", "header": "X-Key"}


@pytest.mark.parametrize("method", ["answer", "respond", "resolve"])
def test_without_a_request_the_path_is_the_root(method):
    responder = Responder(lambda exc, request: SkillNotFoundError(), paths=["/"])
    assert getattr(responder, method)(KeyError()).status == 404


def test_each_part_of_a_group_is_translated_with_the_request():
    responder = Responder(lambda exc, request: SkillNotFoundError(request), paths=["/a"])
    assert responder.resolve(ExceptionGroup("", [KeyError()]), "/a/b").message == "/a/b"


def test_an_upstreams_408_is_our_timeout_whatever_its_code():
    assert Responder().resolve(parse_error(408, '{"error": {"code": "Slow"}}')).status == 504


def test_a_protocol_error_may_be_mapped_to_another():
    responder = Responder(exceptions={PermissionDeniedError: SkillNotFoundError})
    assert responder.respond(PermissionDeniedError()).status == 404


def test_logging_that_is_configured_after_the_import_keeps_our_records():
    program = (
        "import logging.config, skill_errors; responder = skill_errors.Responder(); "
        "logging.config.dictConfig({'version': 1}); responder.answer(KeyError())"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "Unhandled KeyError (error_id" in ran.stderr
