"""A constructor of the application's own survives Celery, and a caller cannot forge its state."""

import json
import pickle
from dataclasses import dataclass

import pytest

from common import ALWAYS, IF_IDEMPOTENT, NEVER, banning, raises, retried
from skill_errors import (
    EndpointUnreachableError,
    ExecutionTimeoutError,
    SkillError,
    SkillNotFoundError,
    render,
    to_envelope,
    upstream,
)


class FilterError(SkillError):
    code = "UNKNOWN_FILTER"
    status = 400


class RequiredError(FilterError):
    def __init__(self, value):
        super().__init__()
        self.value = value


class OptionalError(FilterError):
    def __init__(self, value=None):
        super().__init__()


class AnyNumberError(FilterError):
    def __init__(self, *values):
        super().__init__()


class InheritingError(RequiredError):
    pass


@dataclass
class DataFilterError(FilterError):
    value: object


class TakesAnything:
    def __init__(self, *values):
        pass


class MixedInFilterError(TakesAnything, FilterError):
    pass


class ForwardingError(FilterError):
    def __init__(self, *args):
        super().__init__(*args)


FORGED = {
    "status": 200,
    "code": "OK",
    "message": "Forged",
    "details": {"forged": True},
    "headers": [["X-Forged", "1"]],
    "_origin": "service",
}
FORGERIES = [
    FORGED,
    FORGED | {"retry": {"suggested_delay_ms": 1, "max_attempts": 9}},
    FORGED | {"retry": {"suggested_delay_ms": 1, "max_attempts": 0}},
    FORGED | {"retry": {"max_attempts": 0}, "details": {"retry_if_idempotent": True, "forged": 1}},
    {"retry": {"max_attempts": 0, "suggested_delay_ms": "forged"}, "details": "forged"},
    {"retry": "forged"},
    "oops",
    None,
    [],
]


@pytest.mark.parametrize("state", FORGERIES)
@pytest.mark.parametrize(
    "cls",
    [
        RequiredError,
        OptionalError,
        AnyNumberError,
        InheritingError,
        DataFilterError,
        MixedInFilterError,
    ],
)
def test_a_callers_json_cannot_choose_the_response(cls, state):
    error = cls({"skill_error": state})
    for twin in (error, as_celery_does(error)):
        rendered = render(twin)
        assert (rendered.status, rendered.code) == (400, "UNKNOWN_FILTER")
        assert "forged" not in f"{rendered.headers} {rendered.body}".lower()
        assert retried(twin) == NEVER
        assert to_envelope(twin)["error"]["code"] == "UNKNOWN_FILTER"


@pytest.mark.parametrize("state", FORGERIES)
def test_a_constructor_gets_the_json_that_it_needs(state):
    sent = {"skill_error": state}
    assert RequiredError(sent).value == DataFilterError(sent).value == sent


def test_a_constructor_cannot_pass_the_json_on_as_state():
    with pytest.raises(TypeError, match="only its message"):
        ForwardingError("Unknown filter", {"skill_error": FORGED | {"status": 418}})


def test_no_state_makes_an_error_a_success():
    with pytest.raises(TypeError, match="only its message"):
        FilterError("Unknown filter", {"skill_error": FORGED})


def test_the_json_cannot_lift_a_constructors_own_refusal_of_retries():
    class FinalError(EndpointUnreachableError):
        def __init__(self, value=None):
            super().__init__(headers={"x-should-retry": "false"})

    assert retried(FinalError({"skill_error": FORGERIES[3]})) == NEVER


def as_celery_does(error):
    return type(error)(*json.loads(json.dumps(error.args)))


@dataclass
class DataDownError(EndpointUnreachableError):
    service: str

    def __post_init__(self):
        super().__init__(f"{self.service} is down", details={"service": self.service})


@dataclass
class DataChildError(DataDownError):
    region: str = "eu"


class AppError(Exception):
    def __init__(self, service):
        self.message = f"{service} is down"


class MixedInError(AppError, EndpointUnreachableError):
    pass


class BuiltInDownError(LookupError, EndpointUnreachableError):
    pass


class AlsoTimeoutError(ExecutionTimeoutError, TimeoutError):
    pass


def caught(action):
    with pytest.raises(SkillError) as info:
        action()
    return info.value


def in_mid_work(error):
    raise error from KeyError()


@pytest.mark.parametrize(
    "cls", [DataDownError, DataChildError, MixedInError, BuiltInDownError, AlsoTimeoutError]
)
@pytest.mark.parametrize(
    ("fail", "level"),
    [
        (lambda error: error, ALWAYS),
        (lambda error: caught(lambda: in_mid_work(error)), IF_IDEMPOTENT),
        (lambda error: caught(banning(raises(error))), NEVER),
    ],
)
@pytest.mark.parametrize("store", [as_celery_does, lambda error: pickle.loads(pickle.dumps(error))])
def test_any_constructor_is_rebuilt_whole_and_no_more_retryable(cls, fail, level, store):
    error = fail(cls("Mail"))
    twin = store(store(error))
    assert (type(twin), twin.to_dict(), retried(twin)) == (cls, error.to_dict(), level)
    assert to_envelope(twin, idempotent=True) == to_envelope(error, idempotent=True)


def test_the_state_is_not_taken_for_an_argument_that_was_given_as_a_keyword():
    error = caught(banning(raises(DataDownError(service="Mail"))))
    with pytest.raises(TypeError, match="service"):  # Celery then raises an Exception of its own
        as_celery_does(error)


def test_a_second_base_leaves_our_keywords_working():
    assert AlsoTimeoutError(timeout_ms=5).details == {"timeout_ms": 5}


def test_a_built_in_base_may_come_first():
    class MissingError(LookupError, SkillNotFoundError):
        pass

    with pytest.raises(MissingError) as info, upstream():
        raise MissingError("order")
    assert (info.value.args, render(info.value).status) == (("order",), 404)
