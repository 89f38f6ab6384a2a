import copy
import pickle
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common import examples, sent
from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ExecutionTimeoutError,
    PermissionDeniedError,
    Retry,
    SkillError,
    SkillNotFoundError,
    SkillValidationError,
    VersionIncompatibleError,
    Violation,
)
from strategies import JSON


class QuotaExceededError(SkillError):
    code = "QUOTA_EXCEEDED"
    status = 429

    def __init__(self, limit):
        super().__init__(details={"limit": limit}, retry=Retry(10, 1), headers={"X-Limit": "5"})


def subclass(base=SkillError, **attributes):
    return type("OwnError", (base,), attributes)


@pytest.mark.parametrize(("error", "envelope"), examples())
def test_the_protocols_examples(error, envelope):
    assert error.to_dict() == envelope
    read = SkillError.from_dict(envelope)
    assert (type(read), read.status, read.to_dict()) == (type(error), error.status, envelope)


@pytest.mark.parametrize(
    ("cls", "status", "retryable", "message"),
    [
        (SkillError, 500, False, "Internal server error"),
        (SkillValidationError, 400, False, "Request validation failed"),
        (AuthRequiredError, 401, False, "Authentication is required to invoke this skill"),
        (PermissionDeniedError, 403, False, "Insufficient permissions to invoke this skill"),
        (SkillNotFoundError, 404, False, "Skill was not found"),
        (ExecutionTimeoutError, 504, True, "Skill execution exceeded the configured timeout"),
        (EndpointUnreachableError, 503, True, "Failed to connect to skill endpoint"),
        (VersionIncompatibleError, 422, False, "Protocol version is not compatible"),
    ],
)
def test_defaults(cls, status, retryable, message):
    error = cls()
    assert (error.status, error.retryable, str(error)) == (status, retryable, message)
    assert "details" not in sent(error)


def test_status_picks_the_other_of_a_pair():
    assert ExecutionTimeoutError(status=408).status == 408
    assert EndpointUnreachableError(status=502).status == 502


@pytest.mark.parametrize(
    ("mistake", "kind"),
    [
        (lambda: AuthRequiredError(status=403), ValueError),
        (lambda: ExecutionTimeoutError(status=503), ValueError),
        (lambda: SkillError(status=409), ValueError),
        (lambda: Retry(suggested_delay_ms=-1), ValueError),
        (lambda: Retry(suggested_delay_ms=float("nan")), ValueError),
        (lambda: Retry(max_attempts=1.5), TypeError),
        (lambda: Retry(max_attempts=True), TypeError),
        (lambda: ExecutionTimeoutError(retry={"max_attempts": 1}), TypeError),
        (lambda: ExecutionTimeoutError(timeout=1), TypeError),
        (lambda: SkillError({"a": 1}), TypeError),
        (lambda: SkillError(details=[1]), TypeError),
        (lambda: SkillError(headers={"a\r\nb": "c"}), ValueError),
        (lambda: Violation("text", "string", 1, "bad"), ValueError),
        (lambda: subclass(code="X", status=200), ValueError),
        (lambda: subclass(status=409), ValueError),
        (lambda: subclass(code="X", status_code=429), TypeError),
        (lambda: subclass(code=5), TypeError),
        (lambda: subclass(AuthRequiredError, status=403), ValueError),
        (lambda: subclass(code="X", status=399), ValueError),
        (lambda: subclass(code="X", status=600), ValueError),
        (lambda: subclass(code="X", status=409)(status=410), ValueError),
        (lambda: Retry(suggested_delay_ms=2**53), ValueError),
    ],
)
def test_a_programmers_mistake_fails_at_once(mistake, kind):
    with pytest.raises(kind):
        mistake()


def test_a_providers_own_code():
    assert sent(QuotaExceededError(5)) == {
        "code": "QUOTA_EXCEEDED",
        "message": "Quota exceeded",
        "details": {"limit": 5},
        "retry": {"suggested_delay_ms": 10, "max_attempts": 1},
    }
    read = QuotaExceededError.from_dict(QuotaExceededError(5).to_dict())
    assert (type(read), read.status) == (QuotaExceededError, 429)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))]
)
@pytest.mark.parametrize(
    "error",
    [
        *(error for error, _ in examples()),
        QuotaExceededError(5),
        ExecutionTimeoutError(status=408),
        SkillError.from_dict({"error": {"code": "CONFLICT", "message": "m"}}),
    ],
)
def test_errors_survive_pickle_and_copy(clone, error):
    twin = clone(error)
    assert (type(twin), vars(twin), str(twin)) == (type(error), vars(error), str(error))


def test_a_partial_hint_is_completed():
    assert ExecutionTimeoutError(retry=Retry(max_attempts=0)).retry == Retry(5000, 0)
    assert ExecutionTimeoutError(retry=Retry(suggested_delay_ms=7)).retry == Retry(7, 3)
    assert not ExecutionTimeoutError(retry=Retry(max_attempts=0)).retryable
    read = SkillError.from_dict(
        {"error": {"code": "X", "message": "m", "retry": {"max_attempts": 2}}}
    )
    assert read.retry == Retry(None, 2)
    assert sent(read)["retry"] == {"suggested_delay_ms": 1000, "max_attempts": 2}


def test_the_callers_details_are_not_changed():
    details = {"a": 1}
    assert SkillNotFoundError(skill_id="x", details=details).details == {"a": 1, "skill_id": "x"}
    assert details == {"a": 1}


def test_both_editions_and_status_documents_are_read():
    status = {"status": "timeout", "error": {"code": "INVOCATION_TIMEOUT", "message": "late"}}
    error = SkillError.from_dict(status)
    assert (type(error), error.code, error.retry) == (
        ExecutionTimeoutError,
        "EXECUTION_TIMEOUT",
        None,
    )
    for details, read in [
        (
            [{"path": "/a", "message": "m"}],
            {
                "violations": [
                    {"field": "/a", "expected": "valid value", "actual": None, "message": "m"}
                ]
            },
        ),
        ([1, 2], {"errors": [1, 2]}),
        ([{"code": 1}], {"errors": [{"code": 1}]}),
        ([], {}),
        ("text", {"value": "text"}),
    ]:
        member = {"code": "VALIDATION_ERROR", "message": "m", "details": details}
        assert SkillError.from_dict({"error": member}).details == read


@pytest.mark.parametrize("document", [None, [], {}, {"error": "x"}, {"error": {"code": 503}}])
def test_from_dict_refuses_what_is_no_envelope(document):
    with pytest.raises(ValueError, match="not an envelope"):
        SkillError.from_dict(document)


@given(
    st.fixed_dictionaries(
        {
            "code": st.sampled_from([e.code for e, _ in examples()]) | st.text(min_size=1),
            "message": st.text(),
        },
        optional={
            "details": st.dictionaries(st.text(), JSON, min_size=1),
            "retry": st.fixed_dictionaries(
                {"suggested_delay_ms": st.integers(0, 10**9), "max_attempts": st.integers(0, 99)}
            ),
        },
    )
)
def test_envelopes_survive_a_round_trip(member):
    error = SkillError.from_dict({"error": member})
    assert error.to_dict()["error"] == sent(error) == member


def test_importing_loads_no_framework_client_or_model():
    program = "import sys, skill_errors, skill_errors.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    unwanted = "starlette fastapi flask django httpx httpx2 requests aiohttp pydantic.main"
    assert not {*unwanted.split(), "skill_errors.descriptor"} & set(loaded)


def test_a_subclasss_defaults():
    class SlowError(ExecutionTimeoutError):
        message = "Mine"
        headers = {"X-Limit": "5"}

    error = SlowError(timeout_ms=4)
    assert (error.message, error.headers) == ("Mine", (("X-Limit", "5"),))


def test_scopes_may_be_one_string():
    assert PermissionDeniedError(required_scopes="a:b c").details == {
        "required_scopes": ["a:b", "c"]
    }


CLASSES = [SkillError, *(type(error) for error, _ in examples())]


@pytest.mark.parametrize("cls", CLASSES)
def test_every_class_takes_a_message_and_the_common_keywords(cls):
    error = cls("Mine", details={"a": 1}, headers={"X-Limit": "5"})
    assert (error.message, error.details, error.headers) == ("Mine", {"a": 1}, (("X-Limit", "5"),))


def test_violations_join_the_other_details():
    assert SkillValidationError(violations=[], details={"a": 1}).details == {
        "a": 1,
        "violations": [],
    }


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"code": "OUT_OF_INK", "status": 400}, "Out of ink"),
        ({"code": "OUT_OF_INK", "status": 599, "message": "Mine"}, "Mine"),
        ({"code": "OUT_OF_INK", "status": 409, "status_code": 409}, "Out of ink"),
        ({"base": SkillNotFoundError}, "Skill was not found"),
        ({"base": VersionIncompatibleError, "message": "Mine"}, "Mine"),
    ],
)
def test_a_subclasss_message(attributes, message):
    assert subclass(**attributes)().message == message


def test_a_subclass_may_be_given_its_own_status():
    assert subclass(code="X", status=409)(status=409).status == 409


def test_a_subclasss_partial_hint_is_completed():
    assert subclass(retry=Retry(max_attempts=1))().retry == Retry(1000, 1)


def test_a_partial_hint_that_is_assigned_later_is_completed_from_the_class():
    error = ExecutionTimeoutError()
    error.retry = Retry(max_attempts=1)
    assert sent(error)["retry"] == {"suggested_delay_ms": 5000, "max_attempts": 1}


def test_a_message_may_be_anything_that_has_its_own_text():
    assert SkillError(ValueError("Mine")).message == "Mine"


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("CONFLICT", 409, "Conflict"),
        ("URI_TOO_LONG", 414, "URI too long"),
        ("HTTP_418", 418, "HTTP 418"),
        ("HTTP_200", 500, "HTTP 200"),
        ("HTTP_600", 500, "HTTP 600"),
        ("OUT_OF_INK", 500, "Out of ink"),
    ],
)
def test_a_code_gives_the_status_and_stands_in_for_a_bad_message(code, status, message):
    error = SkillError.from_dict({"error": {"code": code, "message": 5}})
    assert (error.status, error.message) == (status, message)


@pytest.mark.parametrize(
    ("member", "hint"),
    [
        ({}, Retry()),
        ({"suggested_delay_ms": 5}, Retry(5, None)),
        ({"suggested_delay_ms": -1, "max_attempts": 2.5}, Retry(None, 2)),
        ({"max_attempts": 10**30}, Retry(None, 2**53 - 1)),
        ({"max_attempts": True}, None),
        ({"other": 1}, None),
    ],
)
def test_a_strangers_hint_keeps_the_numbers_that_make_sense(member, hint):
    assert SkillError.from_dict({"error": {"code": "X", "retry": member}}).retry == hint
