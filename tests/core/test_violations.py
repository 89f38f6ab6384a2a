"""What a violation shows, whoever made it, and how it is read and printed."""

import datetime
import decimal
import json
import random
import string
import uuid

import pytest
from pydantic import SecretStr, ValidationError, create_model

from common import ROOT, SECRET, faults, refusal, sent
from skill_errors import SkillError, SkillValidationError, Violation, validate_descriptor

VALUES = json.loads((ROOT / "tests" / "samples" / "values.json").read_bytes())


def wire(actual, message="Bad", field="/a", expected="integer", location=None):
    error = SkillValidationError(violations=[Violation(field, expected, actual, message, location)])
    return sent(error)["details"]["violations"][0]


@pytest.mark.parametrize(
    "value",
    [
        *VALUES["plain values"],
        "x" * 100,
        10**14 - 1,
        "meta-llama/Llama-3.1-70B-Instruct",
        "America/Argentina/Buenos_Aires",
        "getCustomerAccountBalance",
        "APPLICATION_NOT_CONFIGURED",
        "Qwen2.5-72B-Instruct",
        "2024-02-30 10:00:00.123456+01:00",
        "token bucket",
        "about 33 of them",
        "@scope/package",
    ],
)
def test_a_plain_value_is_shown_whole_and_may_be_quoted(value):
    violation = wire(value, f"Not {value} here")
    assert (violation["actual"], violation["message"]) == (value, f"Not {value} here")


@pytest.mark.parametrize(
    "value",
    [
        *VALUES["withheld values"],
        "word, " * 16 + "words",
        "bearer abcdef",
        "Authorization: Basic dXNlcjpwYXNz",
        30569309025904,
        "See https://example.com or write to: b@c.example",
    ],
)
def test_any_other_is_described_and_not_quoted(value):
    violation = wire(value, f"Not {value}", expected=f"not {value!r}")
    size = len(str(value).removesuffix(".0"))
    described = (
        f"string of {size} characters" if isinstance(value, str) else f"integer of {size} digits"
    )
    assert (violation["actual"], violation["message"]) == (described, "Not [redacted]")
    assert str(value) not in violation["expected"]


@pytest.mark.parametrize(
    ("value", "actual"),
    [
        (-(10**14) - 1, "integer of 15 digits"),
        (10**15 - 2, "integer of 15 digits"),
        (10**30, "integer of 31 digits"),
        (10**30 - 1, "integer of 30 digits"),
        (True, True),
        ((1,), "array"),
        (b"x", "binary data"),
        (SecretStr("x"), "[redacted]"),
        (datetime.date(2026, 1, 2), "2026-01-02"),
        (decimal.Decimal("4111111111111111"), "string of 16 characters"),
        (object(), "object"),
        (uuid.UUID(int=0), "string of 36 characters"),
        (datetime.UTC, "object"),
    ],
)
def test_other_kinds_of_value(value, actual):
    assert wire(value)["actual"] == actual


@pytest.mark.parametrize("name", VALUES["secret names"])
def test_a_secret_name_hides_what_is_at_or_below_it(name):
    assert wire("abcd", "Not abcd", f"/{name}/0") == wire(
        "[redacted]", "Not [redacted]", f"/{name}/0"
    )
    assert faults(dict[str, list[int]], {name: ["x"]})[0][2] == "[redacted]"


@pytest.mark.parametrize("name", VALUES["visible names"])
def test_a_visible_name(name):
    assert wire("x", field=f"/{name}")["actual"] == "x"


@pytest.mark.parametrize("location", ["header", "cookie"])
def test_headers_and_cookies_are_secret(location):
    assert wire("x", location=location)["actual"] == "[redacted]"


@pytest.mark.parametrize(
    ("message", "left"),
    [
        (f"Unsupported: postgres://app:{SECRET}@db/main.", "Unsupported: [redacted]."),
        (f"Tried https://a.example/?key={SECRET}", "Tried https://a.example/?key=[redacted]"),
        ("Not (key-Zk3v9QpLm2Xr7TnB4wYc8HsD)", "Not ([redacted])"),
        ("Card 4111 1111 1111 1111 is spent", "Card [redacted] is spent"),
        ("Card 4111 1111 1111 1111, 12/25", "Card [redacted], 12/25"),
        ("Card 1-4111 1111 1111 1111", "Card 1-[redacted]"),
        (f"Got pwd={SECRET} and n=1", "Got pwd=[redacted] and n=1"),
        (f"Got {{'pwd': '{SECRET} x'}}", "Got {'pwd': [redacted]}"),
        ("Card 3056 930902 5904 or 4.111111111111111e+18", "Card [redacted] or [redacted]"),
        ("Got Bearer n0tReal and Zk3v9QpLm2Xr7TnB", "Got Bearer [redacted] and [redacted]"),
        ("Not scott/n0tReal@db nor https://n0tReal@db/a", "Not [redacted] nor [redacted]"),
        ("Not Server=db;User=app", "Not [redacted]"),
        ("Not https://a.example/hooks/Zk3v9QpLm2Xr7TnB4wYc", "Not [redacted]"),
        ("Write to bob@example.com about n=1", "Write to bob@example.com about n=1"),
        (f"pwd={SECRET} " + "ab " * 200, ("pwd=[redacted] " + "ab " * 200)[:496]),
        ("ab " * 163 + "4111 1111 1111 1111 is spent", "ab " * 163 + "[redacted]"),
    ],
)
def test_a_credential_that_is_not_the_value_is_taken_out_too(message, left):
    assert wire(None, message)["message"] == left


def test_one_violation_does_not_quote_the_secret_of_another():
    error = SkillValidationError(
        violations=[
            {"field": "/a", "message": f"Like {SECRET}", "hint": "kept"},
            Violation("/password", "string", SECRET, "Weak"),
        ]
    )
    first = error.details["violations"][0]
    assert (first["message"], first["hint"]) == ("Like [redacted]", "kept")


def test_the_cut_of_a_long_message_leaves_no_start_of_a_secret():
    message = wire(SECRET, "ab " * 165 + SECRET, "/password")["message"]
    assert message == "ab " * 165 + "[reda"


def test_past_the_thousandth_they_are_only_counted():
    details = SkillValidationError(violations=[Violation("", "a", 1, "b")] * 1002).details
    assert (len(details["violations"]), details["total"]) == (1000, 1002)


@pytest.mark.parametrize(
    ("details", "violation"),
    [
        (
            [{"path": "/", "expected": ["a", "b"], "actual": "c"}],
            Violation("", "one of: a, b", "c", "Expected one of: a, b"),
        ),
        (
            {"violations": [Violation("/q", "integer", "x", "Bad", "query").to_dict()]},
            Violation("/q", "integer", "x", "Bad", "query"),
        ),
        (
            [{"path": ["a/b", 0], "expected": {"min": 1}, "message": "Bad", "in": "query"}],
            Violation("/a~1b/0", '{"min": 1}', None, "Bad", "query"),
        ),
        ({"violations": "Bad"}, Violation("", "valid value", None, "Bad")),
        (
            [{"field": "/a", "expected": ["é"], "in": 5}],
            Violation("/a", "one of: é", None, "Expected one of: é"),
        ),
        (
            [
                {
                    "path": ["~"],
                    "expected": {"é": datetime.date(2026, 1, 2), (): 1},
                    "message": "Bad",
                }
            ],
            Violation("/~0", '{"é": "2026-01-02"}', None, "Bad"),
        ),
        (
            [{"path": "", "expected": ["é,", datetime.date(2026, 1, 2)], "message": "Bad"}],
            Violation("", 'one of: "é,", "2026-01-02"', None, "Bad"),
        ),
    ],
)
def test_violations_have_one_shape_from_anywhere(details, violation):
    error = SkillError.from_dict({"error": {"code": "VALIDATION_ERROR", "details": details}})
    assert error.violations == [violation]


@pytest.mark.parametrize(
    "listed",
    [
        pytest.param(lambda exc: exc.errors(), id="errors()"),
        pytest.param(lambda exc: json.loads(exc.json()), id="json()"),
        pytest.param(lambda exc: exc.errors(include_input=False), id="without the input"),
        pytest.param(lambda exc: [{"field": "", "input": exc.errors()[0]["input"]}], id="renamed"),
        pytest.param(lambda exc: [exc], id="an exception"),
    ],
)
def test_a_validators_own_errors_are_refused(listed):
    with pytest.raises(ValidationError) as failure:
        create_model("Login", user=str).model_validate({"password": SECRET})
    with pytest.raises(TypeError, match=r"skill_errors\.validation_error") as refused:
        SkillValidationError(violations=listed(failure.value))
    assert SECRET not in str(refused.value)


def test_violations_that_were_stored_as_json_can_be_given_again():
    stored = [{"field": "/a", "expected": "integer", "actual": "x", "message": "Bad", "rule": 1}]
    assert SkillValidationError(violations=stored).details == {"violations": stored}


def test_an_error_without_violations():
    error = SkillValidationError("No")
    assert (error.violations, str(error)) == ([], "No")


def test_a_bad_descriptor_names_its_fields_when_printed(descriptor):
    with pytest.raises(SkillValidationError) as caught:
        validate_descriptor(descriptor | {"access": "open"})
    assert str(caught.value).splitlines() == [
        "Skill descriptor validation failed",
        "  /access: Invalid enum value (expected one of: public, restricted, private)",
    ]


def test_only_the_first_few_are_printed():
    assert str(refusal(list[int], ["x"] * 1005)).splitlines()[5:] == [
        "  /4: Input should be a valid integer, unable to parse string as an integer",
        "  and 1000 more",
    ]


def test_a_callers_line_break_cannot_forge_a_line_of_the_log():
    error = SkillValidationError(violations=[Violation("/a\nb", "text", 1, "No text", "query")])
    assert str(error).splitlines()[1:] == ["  /a\\nb in query: No text"]


def test_an_error_id_is_printed():
    assert str(SkillError(details={"error_id": "a1"})) == "Internal server error (error_id a1)"


@pytest.mark.parametrize(
    ("secret", "quoted"),
    [
        ("straße", "STRASSE"),
        ("İzmir", "izmir"),
        ("οδος", "ΟΔΟΣ"),
        ("é\n", "É"),
        ("é\né", "é\\né"),
        ("é\né", "\\u00e9\\n\\u00e9"),
        ("first'second", "second"),
        (b"abcd\xff", "abcd"),
        (decimal.Decimal("12.5"), "12.5"),
        (datetime.date(2026, 1, 2), "2026-01-02"),
        (["abcd", None, True], "abcd"),
        (["abcd", ["efgh"]], "abcd"),
        (["abcd", {"a": "efgh"}], "abcd"),
        (["abcd", *[["efgh"]] * 2], "abcd"),
        ([["abcd"], ["efgh"]], "abcd"),
        (uuid.UUID("a" * 32), "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
        ("οδος", "οδοσ"),
    ],
)
def test_a_secret_is_known_in_any_spelling_and_any_container(secret, quoted):
    assert wire(secret, f"Not {quoted} here", "/password")["message"] == "Not [redacted] here"


@pytest.mark.parametrize(
    ("secret", "message", "left"),
    [
        ("ab", "ab a abc cab", "[redacted] a abc cab"),
        ("abcdef", "abcdxy", "abcdxy"),
        ("abcd", "Not abcdabcd", "Not [redacted]"),
        ("abcd", "İİİİ abcd is bad", "İİİİ [redacted] is bad"),
        ("abcd", "ßßßß abcd is bad", "ßßßß [redacted] is bad"),
        (True, "True is bad", "True is bad"),
    ],
)
def test_only_the_secret_is_taken_out(secret, message, left):
    assert wire(secret, message, "/password")["message"] == left


def test_a_secret_by_type_is_not_quoted_under_any_name():
    assert wire(SecretStr("abcd"), "Not abcd")["message"] == "Not [redacted]"


def test_a_headers_value_is_not_quoted_by_an_earlier_violation():
    violations = [
        Violation("/a", "text", 1, "Like abcd"),
        Violation("/b", "text", "abcd", "Bad", "header"),
    ]
    assert SkillValidationError(violations=violations).violations[0].message == "Like [redacted]"


def test_a_long_secret_that_starts_just_before_the_cut_is_found():
    secret = "correct horse battery staple and more"
    assert wire(secret, "ab " * 166 + secret, "/password")["message"] == "ab " * 166 + "[r"


def test_a_name_that_is_too_long_to_search_counts_as_secret():
    assert wire("x", field="/" + "k" * 1001)["actual"] == "[redacted]"


@pytest.mark.parametrize(
    ("field", "kept"),
    [
        ("/a~1b/~0~01", "/a~1b/~0~01"),
        ("/a/" + "k" * 497, "/a/" + "k" * 497),
        ("/a/" + "k" * 498, "/a"),
    ],
    ids=["escapes", "longest", "too long"],
)
def test_a_pointer_is_kept_up_to_the_limit(field, kept):
    assert wire(1, field=field)["field"] == kept


def test_the_other_editions_own_members_are_kept():
    error = SkillError.from_dict({"error": {"code": "X", "details": [{"path": "/a", "rule": 1}]}})
    assert error.details["violations"][0]["rule"] == 1


@pytest.mark.parametrize(
    ("violation", "line"),
    [
        (
            Violation("/password", "text", SECRET, f"No text: {SECRET}"),
            "/password: No text: [redacted]",
        ),
        (Violation("", "text (see message)", 1, "Déjà vu"), "(document): Déjà vu (expected text)"),
    ],
)
def test_a_violation_that_was_put_straight_into_the_details_is_printed_safely(violation, line):
    assert str(SkillValidationError("No", details={"violations": [violation]})) == f"No\n  {line}"


def test_a_secret_name_may_be_in_any_mix_of_cases():
    assert wire("x", field="/pAsSwOrD")["actual"] == "[redacted]"


@pytest.mark.parametrize(
    "alphabet",
    [
        string.ascii_letters + string.digits,
        string.ascii_letters + string.digits + "-_",
        string.ascii_lowercase + string.digits,
        string.ascii_uppercase + "234567",
        string.ascii_lowercase,
        "0123456789abcdef",
    ],
)
def test_a_random_token_of_16_characters_is_described(alphabet):
    rng = random.Random(0)
    tokens = ["".join(rng.choices(alphabet, k=16)) for _ in range(500)]
    assert {actual for *_, actual in faults(list[None], tokens)} == {"string of 16 characters"}


@pytest.mark.parametrize(
    "message",
    [
        "Use a UUID such as 123e4567-e89b-12d3-a456-426614174000.",
        "Use a UUID other than 00000000-0000-0000-0000-000000000000",
        "See https://docs.example.com/errors?code=12&lang=en#step=2",
        "See https://datatracker.ietf.org/doc/html/rfc3339#section-5.6",
        "See https://example.com:8080/users/bob@example.com or https://example.com/@bob",
        "Write to mailto:help@example.com, or clone git@example.com:org/repo.git",
        "Use an address like 2001:0db8:85a3:0000:0000:8a2e:0370:7334 or 00:1A:2B:3C:4D:5E",
        "Use a time like 2024-01-01T10:00:00.123456Z, as text/plain;charset=utf-8",
        "A misconfiguration of HttpResponseBase: a Bearer token is needed, as Bearer <token>",
        "Use postgres://<user>:<password>@db/main, and pass api_key=<your key>",
        "Use the format YYYY-MM-DDTHH:MM:SSZ or %Y-%m-%dT%H:%M:%S, to match ^[A-Z]{3}-[0-9]{4}$",
        "Use port 8080, 8443, 9090 or 9443, and a rate of 16000/22050/44100/48000",
        "The years are 2021, 2022, 2023, 2024. Call +14155552671, +442071838750, +551155256325",
        "Keys start with sk_live_ and are not a password",
    ],
)
@pytest.mark.parametrize(
    "value",
    [
        "9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d",
        "https://docs.example.com/?key=n0tReal",
        "sk_live_Zk3v9QpLm2Xr7TnB",
    ],
)
def test_a_validators_examples_are_left_as_written(message, value):
    assert wire(value, message)["message"] == message


@pytest.mark.parametrize(
    ("value", "actual"),
    [
        ("hunter2!", "string of 8 characters"),
        ("", "string of 0 characters"),
        ("a", "string of 1 character"),
        (1234, "integer of 4 digits"),
        (0, "integer of 1 digit"),
        (0.5, "number"),
        (True, "boolean"),
        (None, None),
        (["hunter2!"], "array"),
    ],
)
def test_an_unknown_members_value_is_described(value, actual):
    hint = create_model("Login", __config__={"extra": "forbid"})
    assert faults(list[hint], [{"pasword": value}] * 2) == [
        (f"/{n}/pasword", "no such field", actual) for n in (0, 1)
    ]
