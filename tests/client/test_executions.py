"""Failures outside a response: `to_envelope` for workers, `raise_for_failure` for consumers."""

import asyncio
import sys

import pytest

from common import ALWAYS, IF_IDEMPOTENT, NEVER, SECRET, examples, retried
from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ExecutionTimeoutError,
    SkillError,
    SkillNotFoundError,
    to_envelope,
)
from skill_errors.client import parse_error, raise_for_failure


@pytest.mark.parametrize(("error", "envelope"), examples())
def test_a_protocol_error_is_its_envelope(error, envelope):
    assert to_envelope(error, idempotent=True) == envelope


@pytest.mark.parametrize(
    "exc",
    [
        KeyError(SECRET),
        asyncio.CancelledError(SECRET),
        parse_error(401, AuthRequiredError(SECRET).to_dict().__repr__().replace("'", '"')),
    ],
)
def test_a_crash_is_hidden_and_logged_with_its_traceback(exc, caplog):
    envelope = to_envelope(exc, paths=["/elsewhere"])
    (record,) = caplog.records
    assert envelope == SkillError(details={"error_id": record.error_id}).to_dict()
    assert record.exc_info[1] is exc


def test_the_options_apply():
    seen, exc = [], KeyError()
    envelope = to_envelope(
        exc,
        exceptions={KeyError: ExecutionTimeoutError},
        edition="ssp-1.0",
        on_error=lambda error, *rest: seen.append((error.code, *rest)),
    )
    assert envelope["error"]["code"] == "INVOCATION_TIMEOUT"
    assert seen == [("EXECUTION_TIMEOUT", exc, None)]


@pytest.mark.parametrize(
    "document",
    [
        {"status": "running"},
        {"status": "completed", "error": None},
        {"status": []},
        [],
        "{",
        1,
        None,
    ],
)
def test_what_has_not_failed_passes(document):
    assert raise_for_failure(document) is None


@pytest.mark.parametrize(
    "document", [b"{}", '{"status": "failed"}', '\n{"status": "failed"}', object()]
)
def test_what_is_not_parsed_is_refused(document):
    with pytest.raises(TypeError, match="parsed JSON"):
        raise_for_failure(document)


def failure(document):
    with pytest.raises(SkillError) as caught:
        raise_for_failure(document)
    return caught.value


@pytest.mark.parametrize(
    ("document", "code", "repeat"),
    [
        ({"status": "failed"}, "INTERNAL_ERROR", NEVER),
        ({"status": "timeout"}, "EXECUTION_TIMEOUT", IF_IDEMPOTENT),
        ({"status": "timeout", "error": {"code": "SLOW"}}, "SLOW", IF_IDEMPOTENT),
        (
            {"status": "timeout", "error": {"code": "INVOCATION_TIMEOUT"}},
            "EXECUTION_TIMEOUT",
            ALWAYS,
        ),
        ({"status": "failed", **SkillNotFoundError().to_dict()}, "SKILL_NOT_FOUND", NEVER),
        ({"type": "error", "error": {"type": "overloaded"}}, "INTERNAL_ERROR", NEVER),
    ],
)
def test_a_failed_execution(document, code, repeat):
    error = failure(document | {"execution_id": "e1"})
    assert (error.code, retried(error), error.details["execution_id"]) == (code, repeat, "e1")


@pytest.mark.parametrize("member", ["Out of paper", {"message": "Out of paper"}])
def test_the_text_of_an_error_that_is_no_envelope_is_kept(member):
    error = failure({"error": member})
    assert (str(error), error.details) == ("Out of paper", {})


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (AuthRequiredError(SECRET), "INTERNAL_ERROR"),
        (ExecutionTimeoutError(SECRET), "EXECUTION_TIMEOUT"),
    ],
)
def test_a_failed_execution_is_not_relayed(error, code):
    envelope = to_envelope(failure({"execution_id": SECRET, **error.to_dict()}))
    assert (envelope["error"]["code"], SECRET in str(envelope)) == (code, False)


def test_a_message_that_is_no_text_is_left_out():
    assert str(failure({"error": {"message": 5}})) == "Internal server error"


@pytest.mark.parametrize(("status", "logged"), [("timeout", "timeout"), (SECRET, "failed")])
def test_the_log_says_how_an_execution_ended_in_our_own_words(status, logged, caplog):
    to_envelope(failure({"status": status, "error": "No"}))
    assert f"ended as {logged} (error_id" in caplog.text


def test_without_django_a_crash_does_not_load_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "django.http", raising=False)
    assert to_envelope(KeyError())["error"]["code"] == "INTERNAL_ERROR"
    assert "django.http" not in sys.modules


@pytest.mark.parametrize("status", ["accepted", "running", "completed"])
def test_an_error_beside_work_that_goes_on_or_is_done_invites_no_retry(status):
    with pytest.raises(EndpointUnreachableError) as caught:
        raise_for_failure({"status": status, **EndpointUnreachableError().to_dict()})
    assert retried(caught.value) == IF_IDEMPOTENT
