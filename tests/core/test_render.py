import dataclasses
import datetime
import decimal
import enum
import io
import itertools
import re
import uuid
from typing import Annotated, Any

import pydantic
import pytest
from hypothesis import given, settings

from common import SECRET, sent, strict_loads
from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ExecutionTimeoutError,
    PermissionDeniedError,
    Retry,
    SkillError,
    SkillValidationError,
    Violation,
    render,
)
from strategies import ANY_TEXT, ANYTHING, Box, Crate, Unknown


class Account(pydantic.BaseModel):
    name: str = pydantic.Field(alias="Name")
    score: float = float("nan")
    pin: pydantic.SecretStr = pydantic.SecretStr(SECRET)
    hidden: str = pydantic.Field(SECRET, exclude=True)


class Meeting(pydantic.BaseModel):
    day: Annotated[datetime.date, pydantic.PlainSerializer(lambda d: d.year, when_used="json")]
    extra: Any = None


@dataclasses.dataclass
class Unfinished:
    kept: Any
    unset: int = dataclasses.field(init=False)


class Hostile(dict):
    def items(self):
        raise RuntimeError


def deep(levels):
    value = []
    for _ in range(levels):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (datetime.date(2026, 1, 2), "2026-01-02"),
        (uuid.UUID(int=0), "00000000-0000-0000-0000-000000000000"),
        (decimal.Decimal("1.50"), "1.50"),
        ({1}, [1]),
        ({"a": 1}.keys(), ["a"]),
        (enum.Enum("Colour", {"red": "r"}).red, "r"),
        (Crate(datetime.date(2026, 1, 2)), {"value": "2026-01-02"}),
        (Account(Name="a"), {"Name": "a", "score": None, "pin": "**********"}),
        (Account.model_construct(name="\ud800"), {"Name": "?", "score": None, "pin": "**********"}),
        (Box(value=[Unknown(), 1]), {"value": [None, 1]}),
        ([float("nan"), float("inf"), 1.5], [None, None, 1.5]),
        ([b"\xff", b"ok"], [None, "ok"]),
        ("a\ud800b", "a?b"),
        ({Unknown(): 1, 2: 3}, {"2": 3}),
        (Unknown(), None),
        (ValueError(SECRET), None),
        (Hostile(a=1), None),
        (itertools.count(), None),
        (io.StringIO(SECRET), None),
        (Meeting(day="2026-01-02"), {"day": 2026, "extra": None}),
        (Meeting(day="2026-01-02", extra=Unknown()), {"day": 2026, "extra": None}),
        (Meeting.model_construct(day="soon"), {"day": "soon", "extra": None}),
        (Unfinished([Unknown(), 1]), {"kept": [None, 1], "unset": None}),
        (enum.Enum("Corner", {"top": (0, 1)}).top, [0, 1]),
        ({"a": Unknown(), None: 1, True: 2}, {"a": None, "null": 1, "true": 2}),
    ],
)
def test_a_value_gets_its_usual_form_or_costs_only_itself(value, written):
    assert sent(SkillError(details={"value": value, "kept": 1}))["details"] == {
        "value": written,
        "kept": 1,
    }


def test_cycles_depth_and_dense_graphs():
    loop = {"kept": 1}
    loop["self"] = loop
    shared = [datetime.date(2026, 1, 2)]
    nodes = [[] for _ in range(40)]
    for node in nodes:
        node += nodes
    details = {"loop": loop, "twice": [shared, shared], "deep": deep(5000), "graph": nodes}
    written = sent(SkillError(details=details))["details"]
    assert written["loop"] == {"kept": 1, "self": None}
    assert written["twice"] == [["2026-01-02"], ["2026-01-02"]]


def test_a_dataclass_error_renders():
    @dataclasses.dataclass
    class OddError(PermissionDeniedError):
        user: str

    assert sent(OddError("a"))["code"] == "PERMISSION_DENIED"


@settings(max_examples=300)
@given(ANYTHING, ANY_TEXT)
def test_any_details_render_to_strict_json(value, message):
    keys = ("value", "endpoint_url", "scopes", "required_auth_type")
    rendered = render(AuthRequiredError(message, details=dict.fromkeys(keys, value)))
    assert (rendered.status, strict_loads(rendered.body)["error"]["code"]) == (401, "AUTH_REQUIRED")
    assert dict(rendered.headers)["Content-Length"] == str(len(rendered.body))
    assert b"REPR-OF" not in rendered.body


@settings(max_examples=300)
@given(ANY_TEXT)
def test_any_text_stays_inside_its_header(text):
    headers = render(AuthRequiredError(scopes=[text], headers={"X-Note": text})).headers
    assert len(headers) == 5
    assert all(re.fullmatch("[ -~]*", value) and value == value.strip() for _, value in headers)
    assert re.fullmatch(
        r'Bearer realm="skills"(, scope="[^"\\ ]+")?', dict(headers)["WWW-Authenticate"]
    )


@pytest.mark.parametrize(
    ("error", "extra"),
    [
        (PermissionDeniedError(), []),
        (PermissionDeniedError(retry=Retry(1, 1)), []),
        (
            AuthRequiredError(required_auth_type="api_key"),
            [("WWW-Authenticate", 'APIKey realm="skills"')],
        ),
        (
            AuthRequiredError(scopes={"a": 1, "b": 2}.keys()),
            [("WWW-Authenticate", 'Bearer realm="skills", scope="a b"')],
        ),
        (AuthRequiredError(headers={"www-authenticate": "Basic"}), [("www-authenticate", "Basic")]),
        (ExecutionTimeoutError(), [("Retry-After", "5")]),
        (ExecutionTimeoutError(retry=Retry(1001, 1)), [("Retry-After", "2")]),
        (ExecutionTimeoutError(retry=Retry(1000, 0)), [("x-should-retry", "false")]),
        (SkillError(), [("x-should-retry", "false")]),
        (PermissionDeniedError(headers={"content-length": "1", "Cache-Control": "public"}), []),
        (
            PermissionDeniedError(headers={"ETag": '"v2"', "Expires": "0"}),
            [("ETag", '"v2"'), ("Expires", "0")],
        ),
        (PermissionDeniedError(headers=[("A", "1"), ("a", "2")]), [("a", "1, 2")]),
        (PermissionDeniedError(headers={"A": "x\r\nB: y"}), [("A", "x%0D%0AB: y")]),
        (AuthRequiredError(scopes=[]), [("WWW-Authenticate", 'Bearer realm="skills"')]),
        (
            AuthRequiredError(details={"scopes": "a"}),
            [("WWW-Authenticate", 'Bearer realm="skills", scope="a"')],
        ),
        (ExecutionTimeoutError(retry=Retry(0, 1)), [("Retry-After", "0")]),
        (PermissionDeniedError(headers={"A": "x\ud800"}), [("A", "x%3F")]),
    ],
)
def test_headers(error, extra):
    rendered = render(error)
    assert list(rendered.headers) == [
        ("Content-Type", "application/json"),
        ("Cache-Control", "no-store"),
        ("Content-Length", str(len(rendered.body))),
        *extra,
    ]
    assert rendered.raw_headers == [(k.lower().encode(), v.encode()) for k, v in rendered.headers]


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://u:p@host:8/a?key=1#f", "https://host:8/a"),
        ("https://u:p@w@host/a", "https://host/a"),
        ("https://u:p/w?x#y@host/a", "https://host/a"),
        ("u:p@host/a", "host/a"),
        ("https://[::1]:8/@scope/a?to=a@b", "https://[::1]:8/@scope/a"),
        ("https://host:8/@scope/a", "https://host:8/@scope/a"),
        (pydantic.AnyUrl("https://u:p@host/a?b"), "https://host/a"),
    ],
)
def test_endpoint_url_loses_its_secrets(url, public):
    assert EndpointUnreachableError(endpoint_url=url).details == {"endpoint_url": public}
    assert sent(SkillError(details={"endpoint_url": url}))["details"] == {"endpoint_url": public}


def test_the_other_edition_renames_the_timeout():
    assert b'"INVOCATION_TIMEOUT"' in render(ExecutionTimeoutError(), edition="ssp-1.0").body
    with pytest.raises(ValueError, match="edition"):
        render(SkillError(), edition="2")


def test_violations_made_by_hand_keep_the_same_rules():
    violations = [
        Violation("/user/password", "string", SECRET, f"{SECRET} is too weak"),
        Violation("/x-thing", "integer", SECRET, "bad", location="header"),
        Violation("/a/" + "k" * 600, "string", ["x"], "m" * 600),
    ]
    assert sent(SkillValidationError(violations=violations))["details"]["violations"] == [
        {
            "field": "/user/password",
            "expected": "string",
            "actual": "[redacted]",
            "message": "[redacted] is too weak",
        },
        {
            "field": "/x-thing",
            "expected": "integer",
            "actual": "[redacted]",
            "message": "bad",
            "in": "header",
        },
        {"field": "/a", "expected": "string", "actual": "array", "message": "m" * 500},
    ]


def test_a_dict_assigned_to_headers_is_sent_without_its_bad_names():
    error = SkillError()
    error.headers = {"X-Limit": 5, "a\r\nb": "c"}
    assert render(error).headers[3:] == [("X-Limit", "5"), ("x-should-retry", "false")]


def test_an_endless_iterator_inside_a_model_costs_that_value():
    details = {"box": Box(value=[Box(value=itertools.count()), 1])}
    assert sent(SkillError(details=details))["details"] == {"box": {"value": [{"value": None}, 1]}}


def test_the_other_edition_keeps_the_other_codes():
    assert render(PermissionDeniedError(), edition="ssp-1.0") == render(PermissionDeniedError())


LIMIT = 256 * 1024
LARGE = [{"field": f"/{index}", "message": "m" * 500} for index in range(1000)]


@pytest.mark.parametrize(("more", "total"), [({}, 1000), ({"total": 5000}, 5000)])
def test_a_large_validation_error_keeps_the_first_violations_that_fit(more, total):
    body = render(SkillValidationError(details={"violations": LARGE, **more})).body
    details = strict_loads(body)["error"]["details"]
    assert details == {"violations": LARGE[: len(details["violations"])], "total": total}
    assert LIMIT - 600 < len(body) <= LIMIT


@pytest.mark.parametrize(
    "error",
    [
        SkillError(details={"violations": LARGE}),
        SkillValidationError(details={"other": LARGE}),
        SkillValidationError("m" * LIMIT),
    ],
    ids=["another code", "other details", "message"],
)
def test_nothing_else_is_cut_for_its_size(error):
    assert sent(error) == error.to_dict()["error"]


@pytest.mark.parametrize(
    ("key", "text"), [(None, "null"), (True, "true"), (1.5, "1.5"), ((1, "a"), "1,a"), (b"a", "a")]
)
def test_a_key_has_one_spelling_whatever_is_beside_it(key, text):
    for beside in ({}, {"day": datetime.date(2026, 1, 2)}):
        error = SkillError(details={key: 1, **beside})
        assert (sent(error)["details"][text], error.to_dict()["error"]["details"][text]) == (1, 1)


def test_an_enum_is_a_key_whatever_its_value():
    keys = enum.Enum("Keys", {"A": 1.5, "B": "é"})
    assert sent(SkillError(details=dict.fromkeys(keys, 1)))["details"] == {"1.5": 1, "é": 1}


def test_a_password_may_start_with_a_slash():
    error = SkillError(details={"endpoint_url": "https://user:/abc@host/x"})
    assert sent(error)["details"] == {"endpoint_url": "https://host/x"}
