import json

import pytest

from common import ENVELOPES, brief, resolve
from skill_errors import (
    SkillValidationError,
    VersionIncompatibleError,
    Violation,
    check_version,
    validate_descriptor,
)


def refusal(document):
    with pytest.raises(SkillValidationError) as caught:
        validate_descriptor(document)
    return caught.value


def test_a_descriptor_serialises_back_to_an_equal_document(descriptor):
    descriptor["inputs"][0]["default"] = None
    model = validate_descriptor(descriptor)
    assert model.endpoint.retry.backoff_ms == 1000
    assert model.model_dump() == descriptor
    assert json.dumps(json.loads(model.model_dump_json()), sort_keys=True) == json.dumps(
        descriptor, sort_keys=True
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_file_reads_like_a_clean_one(descriptor, encoding):
    saved = json.dumps(descriptor, indent=2).replace("\n", "\r\n").encode(encoding)
    assert validate_descriptor(saved).model_dump() == descriptor


def test_the_protocols_validation_example(descriptor):
    descriptor["capability_type"] = "unknown_type"
    del descriptor["endpoint"]["url"]
    assert refusal(descriptor).to_dict() == ENVELOPES[0]


def test_the_protocols_version_example_comes_before_any_violation():
    url = ENVELOPES[6]["error"]["details"]["upgrade_url"]
    with pytest.raises(VersionIncompatibleError) as caught:
        validate_descriptor({"protocol": {"version": "2.0.0"}}, upgrade_url=url)
    assert caught.value.to_dict() == ENVELOPES[6]


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("endpoint/timeout_ms", "30000", "number"),
        ("endpoint/timeout_ms", True, "number"),
        ("endpoint/timeout_ms", 0, "at least 1"),
        ("endpoint/retry/backoff_ms", -1, "at least 0"),
        ("endpoint/url", "not a url", "string (URI format)"),
        ("endpoint/url", "localhost:8000/invoke", "string (URI format)"),
        ("endpoint/method", "PATCH", "one of: GET, POST, PUT, DELETE"),
        ("version", "1.4", "string (SemVer format)"),
        ("protocol/version", 1, "string (two or three numbers, as in 1.0.0)"),
        ("created_at", "yesterday", "string (ISO 8601 format)"),
        ("tags", None, "array"),
        ("provider/extra", None, "no such field"),
    ],
)
def test_violations(descriptor, path, value, expected):
    *parents, last = path.split("/")
    place = descriptor
    for key in parents:
        place = place[key]
    place[last] = value
    assert brief(refusal(descriptor).details["violations"]) == [(f"/{path}", expected, value)]


@pytest.mark.parametrize("kind", ["oauth2", "custom"])
def test_an_auth_type_needs_its_member_whatever_else_is_wrong(descriptor, kind):
    descriptor["auth"] = {"type": kind, "header": 5}
    assert brief(refusal(descriptor).details["violations"]) == [
        ("/auth/header", "string", 5),
        (f"/auth/{kind}", "object", None),
    ]


def test_a_later_minor_version_may_add_members(descriptor):
    descriptor["protocol"]["version"] = "1.1"
    descriptor["new"] = descriptor["endpoint"]["new"] = {"a": None}
    assert validate_descriptor(descriptor).model_dump() == descriptor


@pytest.mark.parametrize("form", [dict, json.dumps, lambda document: json.dumps(document).encode()])
def test_over_a_mebibyte_is_refused(descriptor, form):
    error = refusal(form(descriptor | {"description": "x" * 2**20}))
    assert brief(error.details["violations"]) == [("", "document of at most 1 MiB", None)]


@pytest.mark.parametrize("field", ["/inputs", "/tags", "/auth/custom/parameters"])
def test_a_very_long_list_is_one_violation(descriptor, field):
    descriptor["auth"] = {"type": "custom", "custom": {"instructions": "", "parameters": []}}
    resolve(descriptor, field).extend([{}] * 100_000)
    violations = refusal(descriptor).details["violations"]
    assert brief(violations) == [(field, "length of at most 10000", "array")]


def test_check_version():
    assert check_version("1.0") is check_version("1.9.3", supported="1.x.x") is None
    with pytest.raises(VersionIncompatibleError, match=r"consumer version 2\.x$"):
        check_version("1.0.0", supported="2.x.x")
    for malformed in ("1", "v1.0", "1.0\n", "\u0661.0", None):
        with pytest.raises(SkillValidationError):
            check_version(malformed)
    with pytest.raises(ValueError, match="supported"):
        check_version("1.0", supported=">=1")


def test_a_version_may_name_the_protocol():
    assert check_version("ssp/1.0") is None


def test_a_malformed_version_is_a_violation():
    with pytest.raises(SkillValidationError, match=r"^Invalid protocol version") as caught:
        check_version("v1")
    assert caught.value.violations == [
        Violation(
            "", "string (two or three numbers, as in 1.0.0)", "v1", "Invalid protocol version"
        )
    ]


def test_a_dump_may_leave_members_out(descriptor):
    provider = validate_descriptor(descriptor).provider
    assert provider.model_dump(include={"name"}) == {"name": descriptor["provider"]["name"]}


@pytest.mark.parametrize(
    "document",
    [b"{", b"\xff", b" " * (2**20 + 1), dict.fromkeys(map(str, range(50_001)))],
    ids=["not JSON", "not text", "too large", "too many errors"],
)
def test_every_refusal_says_that_it_is_of_a_descriptor(document):
    assert refusal(document).message == "Skill descriptor validation failed"


def test_a_descriptor_of_exactly_a_mebibyte_is_read(descriptor):
    assert validate_descriptor(json.dumps(descriptor).ljust(2**20)).model_dump() == descriptor


def test_nan_is_not_json_even_where_any_value_will_do(descriptor):
    descriptor["inputs"][0]["default"] = float("nan")
    assert refusal(json.dumps(descriptor)).violations[0].expected == "JSON document"
