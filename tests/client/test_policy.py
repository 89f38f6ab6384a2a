import asyncio
import json
import random
import time
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common import raises, retried
from skill_errors import ExecutionTimeoutError, SkillError, check_deadline, deadline, http_error
from skill_errors.client import RetryPolicy, parse_error, raise_for_error
from strategies import JSON


def received(status, code=None, retry_after=None, **hint):
    member = {"code": code, "message": "m", "retry": hint or None}
    headers = {"Retry-After": retry_after} if retry_after else None
    return parse_error(status, json.dumps({"error": member}) if code else "<html>", headers)


def waits(error, **options):
    policy = RetryPolicy(**options)
    return [delay for n in range(1, 20) if (delay := policy.delay_ms(error, n)) is not None]


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (502, b"<html>nginx</html>", "ENDPOINT_UNREACHABLE"),
        (504, b"upstream request timeout", "EXECUTION_TIMEOUT"),
        (503, b'{"error": {"code": 503}}', "ENDPOINT_UNREACHABLE"),
        (422, b"", "VALIDATION_ERROR"),
        (499, None, "HTTP_499"),
        (500, b"\xff\x00\xfe", "INTERNAL_ERROR"),
        (408, b'{"error": {"code": "INVOCATION_TIMEOUT", "message": "m"}}', "EXECUTION_TIMEOUT"),
        (402, '\ufeff{"error": {"code": "UNPAID", "message": "m"}}'.encode(), "UNPAID"),
    ],
)
def test_parse_error_keeps_the_status(status, body, code):
    error = parse_error(status, body)
    assert (error.status, error.code) == (status, code)


def test_parse_error_on_success_and_on_deep_bodies():
    assert parse_error(399, b'{"error": {"code": "X"}}') is None
    assert parse_error(500, b"[" * 10**6).code == "INTERNAL_ERROR"


@pytest.mark.parametrize(
    ("error", "plainly", "if_idempotent"),
    [
        (received(401, "AUTH_REQUIRED", "1", max_attempts=3), False, False),
        (received(404, "SKILL_NOT_FOUND", max_attempts=3), False, False),
        (received(504, "EXECUTION_TIMEOUT"), True, True),
        (received(504, "EXECUTION_TIMEOUT", max_attempts=0), False, False),
        (received(409, "BUSY", max_attempts=1), True, True),
        (received(409, "BUSY"), False, False),
        (received(409), False, False),
        (received(409, retry_after="1"), False, True),
        (received(409, "idempotency_key_in_use", "1"), False, True),
        (received(409, "BUSY", "1", max_attempts=0), False, False),
        (parse_error(409, "", {"x-should-retry": "true"}), False, True),
        (parse_error(409, "", {"x-should-retry": "false", "Retry-After": "1"}), False, False),
        *((received(status), False, True) for status in (520, 521, 522, 523, 524, 529)),
        (parse_error(522, "", {"x-should-retry": "false"}), False, False),
        (received(525), False, False),
        (http_error(522), False, False),
        (received(429), True, True),
        (received(429, "QUOTA", max_attempts=0), False, False),
        (received(503, retry_after="1"), True, True),
        (received(503, retry_after="garbage"), False, True),
        (received(502, retry_after="1"), False, True),
        (received(408), False, True),
        (received(504), False, True),
        (received(500), False, False),
        (received(429, "QUOTA"), True, True),
        (received(503, "Unavailable", "1"), True, True),
        (received(408, "Timeout"), False, True),
        (received(504, "Timeout"), False, True),
        (received(400, "TOO_MANY_REQUESTS"), False, False),
        (http_error(429), True, True),
        (http_error(503), False, True),
        (received(500, retry_after="1"), False, False),
    ],
)
def test_what_is_retried(error, plainly, if_idempotent):
    assert (error.retryable, bool(waits(error))) == (plainly, plainly)
    for twin in (error, SkillError.from_dict(error.to_dict())):
        assert retried(twin) == (plainly, if_idempotent)


@pytest.mark.parametrize(
    ("error", "options", "expected"),
    [
        (received(429), {}, [1000, 2000, 4000, 8000, 16000]),
        (received(429), {"max_delay_ms": 3000, "max_retries": 3}, [1000, 2000, 3000]),
        (received(429), {"max_retries": 2.0}, [1000, 2000]),
        (http_error(503), {"idempotent": True, "max_retries": 3}, [2000, 4000, 8000]),
        (received(429), {"max_delay_ms": 500, "max_retries": 1}, [500]),
        (received(429, retry_after="3"), {"max_retries": 3}, [3000, 3000, 4000]),
        (received(429, retry_after="61"), {}, []),
        (received(429, retry_after="9" * 400), {}, []),
        (received(429, retry_after="Fri, 01 Jan 2100 00:00:00 GMT"), {}, []),
        (received(429, retry_after="Thu, 01 Jan 1970 00:00:00 GMT"), {"max_retries": 1}, [1000]),
        (received(429, "X", "1", suggested_delay_ms=100, max_attempts=3), {}, [100, 200, 400]),
        (received(429, "X", "2", suggested_delay_ms=100, max_attempts=1), {}, [2000]),
        (
            received(429, "X", suggested_delay_ms=0, max_attempts=10**30),
            {"max_retries": 3},
            [1, 2, 4],
        ),
        (received(429, "X", suggested_delay_ms=10**400), {}, []),
        (received(429, "X", suggested_delay_ms=float("nan"), max_attempts=1), {}, [1000]),
        (received(429, retry_after="60"), {"max_retries": 1}, [60_000]),
        (received(429, "X", "2", suggested_delay_ms=1001, max_attempts=1), {}, [1001]),
        (received(429), {"initial_delay_ms": 0, "max_delay_ms": 0, "max_retries": 1}, [0]),
    ],
)
def test_backoff(error, options, expected):
    assert waits(error, **options) == expected


def test_jitter_is_upward_and_within_the_limits():
    error = received(429)
    assert RetryPolicy().delay_ms(error, 1, chance=1) == 1250
    assert RetryPolicy(max_delay_ms=1100).delay_ms(error, 1, chance=1) == 1100
    assert RetryPolicy().delay_ms(error, 1, chance=1, left_ms=1100) == 1000
    assert RetryPolicy().delay_ms(error, 1, left_ms=1000) is None


NUMBER = JSON | st.floats() | st.integers(-(10**400), 10**400)
REPLY = st.binary() | st.fixed_dictionaries(
    {
        "code": st.sampled_from(["EXECUTION_TIMEOUT", "X"]) | JSON,
        "message": JSON,
        "details": JSON,
        "retry": JSON
        | st.fixed_dictionaries({"suggested_delay_ms": NUMBER, "max_attempts": NUMBER}),
    }
).map(lambda member: json.dumps({"error": member}))


@settings(max_examples=300)
@given(st.integers(400, 599), REPLY, st.text() | st.integers().map(str) | st.floats().map(str))
def test_no_reply_breaks_the_callers_limits(status, body, retry_after):
    error = parse_error(status, body, [("retry-after", retry_after)])
    delays = waits(error, idempotent=True)
    assert (error.status, len(delays) <= 5) == (status, True)
    assert all(0 < delay <= 60_000 for delay in delays)
    queued = SkillError.from_dict(error.to_dict())
    patient = RetryPolicy(idempotent=True, max_delay_ms=2**53 - 1)
    assert queued.retryable == error.retryable
    assert (patient.delay_ms(queued, 1) is None) == (patient.delay_ms(error, 1) is None)


def busy():
    return SimpleNamespace(status_code=429, content=b"", headers={})


def test_call_really_waits_and_reports_each_retry():
    seen, started = [], time.monotonic()
    policy = RetryPolicy(
        initial_delay_ms=10, max_retries=2, jitter=0, on_retry=lambda *a: seen.append(a)
    )
    with pytest.raises(SkillError, match="Too many"):
        policy.call(busy)
    assert [(error.status, n, delay) for error, n, delay in seen] == [(429, 1, 10), (429, 2, 20)]
    assert time.monotonic() - started >= 0.03


def test_call_does_not_sleep_past_either_deadline():
    slow = {"initial_delay_ms": 50_000, "on_retry": lambda *_: pytest.fail("it would have slept")}
    with pytest.raises(SkillError, match="Too many"):
        RetryPolicy(deadline_ms=10_000, **slow).call(busy)
    with pytest.raises(SkillError, match="Too many"):
        deadline(ms=10_000)(RetryPolicy(**slow).call)(busy)


def test_on_retry_may_use_the_deadline_up():
    calls = []
    policy = RetryPolicy(initial_delay_ms=1, deadline_ms=50, on_retry=lambda *_: time.sleep(0.05))
    with pytest.raises(SkillError, match="Too many"):
        policy.call(lambda: calls.append(1) or busy())
    assert calls == [1]


def test_our_own_deadlines_error_is_not_retried():
    late = deadline(ms=1, idempotent=True)(lambda: time.sleep(0.002) or check_deadline())
    with pytest.raises(ExecutionTimeoutError):
        RetryPolicy(on_retry=pytest.fail).call(late)


def test_a_raised_protocol_error_is_retried_too():
    outcomes = [SimpleNamespace(status_code=200), received(504, ExecutionTimeoutError.code)]

    def send():
        if isinstance(outcome := outcomes.pop(), Exception):
            raise outcome
        return outcome

    assert RetryPolicy(initial_delay_ms=1).call(send).status_code == 200


@pytest.mark.parametrize(
    "options",
    [
        {"initial_delay_ms": -1},
        {"max_retries": 1.5},
        {"jitter": -1},
        {"on_retry": 1},
        {"on_retry": asyncio.sleep},
        {"idempotent": "false"},
        {"max_delay_ms": -1},
        {"deadline_ms": -1},
    ],
)
def test_a_bad_policy_fails_at_once(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        RetryPolicy(**options)


def call(policy, send):
    return policy.call(send)


def acall(policy, send):
    async def asend():
        return send()

    return asyncio.run(policy.acall(asend))


def busy_once():
    errors = [received(429)]
    return lambda: raises(errors.pop())() if errors else SimpleNamespace(status_code=200)


@pytest.mark.parametrize("run", [call, acall])
def test_a_wait_that_fits_the_deadline_is_made_with_jitter(run, monkeypatch):
    monkeypatch.setattr(random, "random", lambda: 1)
    seen = []
    policy = RetryPolicy(
        initial_delay_ms=4, deadline_ms=3000, on_retry=lambda *a: seen.append(a[2])
    )
    assert run(policy, busy_once()).status_code == 200
    assert seen == [5]


@pytest.mark.parametrize("run", [call, acall])
def test_a_bug_in_the_function_is_not_retried(run):
    with pytest.raises(KeyError):
        run(RetryPolicy(idempotent=True, on_retry=pytest.fail), raises(KeyError()))


@pytest.mark.parametrize("body", ["content", "data"])
def test_the_response_of_a_frameworks_test_client_is_read(body):
    response = SimpleNamespace(status_code=400, headers={}, **{body: b'{"error": {"code": "X"}}'})
    with pytest.raises(SkillError) as caught:
        raise_for_error(response)
    assert caught.value.code == "X"


def test_what_is_no_response_is_refused():
    with pytest.raises(TypeError, match="expected an HTTP response, not dict"):
        RetryPolicy().call(dict)
