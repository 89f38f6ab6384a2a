"""Fuzz the functions that take strangers' input, unseeded, for a given time each."""

import argparse
import json
import logging
import random
import string
import time

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from common import ENVELOPES, ROOT, SECRET, resolve, strict_loads
from skill_errors import (
    SkillError,
    render,
    to_envelope,
    validate,
    validate_descriptor,
    validate_inputs,
)
from skill_errors._core.tracebacks import safe_traceback
from skill_errors.client import parse_error, raise_for_failure
from strategies import ANY_TEXT, ANYTHING, CASES, JSON, TYPES

# A property takes its settings when it is defined.
settings.register_profile(
    "fuzz", database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("fuzz")

from client import test_policy  # noqa: E402
from core import test_redaction, test_render  # noqa: E402
from validation import test_agreement, test_patterns, test_validate  # noqa: E402

DESCRIPTOR = (ROOT / "tests" / "samples" / "descriptor.json").read_bytes()
SPLICES = st.binary(max_size=4) | st.sampled_from(
    [b"NaN", b"1e999", b"\\ud800", b"null", b"[", b'"', b"\xef\xbb\xbf"]
)


@st.composite
def damaged(draw, originals):
    data = bytearray(draw(originals))
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(data)))
        data[start : start + draw(st.integers(0, 8))] = draw(SPLICES)
    return bytes(data)


@st.composite
def edited_descriptors(draw):
    document = json.loads(DESCRIPTOR)
    for _ in range(draw(st.integers(1, 3))):
        place = document
        while place:
            key = draw(
                st.sampled_from(list(place) if isinstance(place, dict) else range(len(place)))
            )
            if not isinstance(place[key], dict | list) or draw(st.booleans()):
                place[key] = draw(JSON | ANY_TEXT)
                break
            place = place[key]
    return document


def answers_or_refuses(function, *arguments):
    try:
        return function(*arguments)
    except SkillError as error:
        assert len(render(error).body) <= 256 * 1024
        assert strict_loads(render(error).body)["error"]["code"] == error.code
        return error


@given(
    st.integers(400, 599),
    damaged(st.sampled_from([json.dumps(e).encode() for e in ENVELOPES])),
    ANY_TEXT,
)
def damaged_replies(status, body, header):
    error = parse_error(status, body, {"Retry-After": header})
    assert render(error).status == status
    strict_loads(render(error).body)


@given(CASES, st.data())
def damaged_bodies(case, data):
    answers_or_refuses(validate, case[0], data.draw(damaged(st.just(json.dumps(case[1]).encode()))))


@given(TYPES, ANYTHING)
def odd_objects(model, value):
    answers_or_refuses(validate, model, value)


@given(damaged(st.just(DESCRIPTOR)) | edited_descriptors())
def damaged_descriptors(data):
    result = answers_or_refuses(validate_descriptor, data)
    if not isinstance(result, SkillError):
        assert result.model_dump() == (data if isinstance(data, dict) else json.loads(data))
    elif isinstance(data, dict):
        for violation in result.details.get("violations", ()):
            resolve(data, violation["field"].rpartition("/")[0])


SMALL = st.recursive(
    st.sampled_from([None, True, 0, 1, 2.5, "", "a", "bb"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)
JSON_TYPES = st.sampled_from(["string", "number", "integer", "boolean", "object", "array", "null"])
ASSERTIONS = {
    "type": JSON_TYPES,
    "enum": st.lists(SMALL, min_size=1, max_size=2),
    "const": SMALL,
    "pattern": st.sampled_from(["^a", "b+$", "^(?!a)", r"(\w)\1"]),
    "required": st.lists(st.sampled_from("abc"), max_size=2, unique=True),
    "uniqueItems": st.booleans(),
    **dict.fromkeys(["minimum", "maxLength", "minItems", "maxProperties"], st.integers(0, 2)),
}


def some_of(keywords):
    names = st.lists(st.sampled_from(list(keywords)), max_size=3)
    return names.flatmap(lambda chosen: st.fixed_dictionaries({n: keywords[n] for n in chosen}))


def applicators(inner):
    one = "items contains not if then else propertyNames additionalProperties"
    one += " unevaluatedProperties unevaluatedItems"
    named = st.dictionaries(st.sampled_from("abc"), inner, max_size=2)
    several = st.lists(inner, min_size=1, max_size=2)
    return some_of(
        ASSERTIONS
        | dict.fromkeys(one.split(), inner | st.booleans())
        | dict.fromkeys(["properties", "patternProperties", "dependentSchemas"], named)
        | dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems"], several)
    )


SCHEMAS = st.recursive(some_of(ASSERTIONS) | st.just({"items": {"$ref": "#"}}), applicators)


def draft_7_applicators(inner):
    several = st.lists(inner, min_size=1, max_size=2)
    needs = st.dictionaries(st.sampled_from("abc"), inner | ASSERTIONS["required"], max_size=2)
    own = {
        "items": inner | several,
        "additionalItems": inner | st.booleans(),
        "dependencies": needs,
    }
    return some_of(ASSERTIONS | own | {"not": inner, "anyOf": several})


DRAFT_7 = st.recursive(some_of(ASSERTIONS), draft_7_applicators)
ORACLES = SCHEMAS.map(jsonschema.Draft202012Validator) | DRAFT_7.map(jsonschema.Draft7Validator)


def describing(kind, schema, **more):
    parameter = {"name": "p", "type": kind, "description": "", "required": True, "schema": schema}
    return validate_descriptor(json.loads(DESCRIPTOR) | {"inputs": [parameter | more]})


@given(ORACLES, st.lists(SMALL, min_size=5, max_size=5))
def inputs_are_judged_as_jsonschema_does(oracle, values):
    for value in values:
        kinds = ("null", "boolean", "number", "string", "array", "object")
        kind = next(kind for kind in kinds if oracle.is_type(value, kind))
        result = answers_or_refuses(validate_inputs, describing(kind, oracle.schema), {"p": value})
        assert isinstance(result, dict) == oracle.is_valid(value)
        assert isinstance(result, dict) or result.violations
        for violation in getattr(result, "violations", ()):
            resolve({"inputs": {"p": value}}, violation.field.rpartition("/")[0])


@given(JSON_TYPES, ORACLES)
def null_is_a_value_or_counts_as_not_sent(kind, oracle):
    required = describing(kind, oracle.schema)
    is_value = isinstance(answers_or_refuses(validate_inputs, required, {"p": None}), dict)
    assert oracle.is_valid(None) or not is_value
    optional = describing(kind, oracle.schema, required=False, default=1)
    assert validate_inputs(optional, {"p": None}) == {"p": None if is_value else 1}


@given(st.integers(0))
def both_validators_report_alike(seed):
    test_agreement.compare(seed)


@given(st.lists(st.text(), unique=True, max_size=4), st.dictionaries(ANY_TEXT, SMALL, max_size=4))
def unknown_inputs_are_refused(names, inputs):
    flag = {"type": "boolean", "description": "", "required": False}
    parameters = [flag | {"name": name} for name in names]
    skill = validate_descriptor(json.loads(DESCRIPTOR) | {"inputs": parameters})
    result = answers_or_refuses(validate_inputs, skill, inputs)
    unknown = [name for name in inputs if name not in names and inputs[name] is not None]
    if isinstance(result, dict):
        assert not unknown and set(result) <= set(names)
    else:
        assert sum(each.expected == "no such field" for each in result.violations) >= len(unknown)


ODD_KEYWORDS = [
    "$ref",
    "$id",
    "items",
    "additionalItems",
    "dependencies",
    "exclusiveMinimum",
    "nullable",
]


@given(
    JSON_TYPES,
    SCHEMAS | st.dictionaries(st.sampled_from([*ASSERTIONS, *ODD_KEYWORDS]), JSON),
    ANYTHING,
)
def odd_schemas_and_inputs(kind, schema, value):
    try:
        answers_or_refuses(validate_inputs, describing(kind, schema), {"p": value})
    except ValueError as fault:
        assert str(fault).startswith("Parameter 'p'")


@given(ANYTHING, ANY_TEXT, st.integers(400, 599), st.booleans())
def any_failure_has_an_envelope(value, text, status, grouped):
    received = parse_error(status, json.dumps({"error": {"code": text, "message": SECRET}}))
    for exc in (KeyError(SECRET, value), SkillError(text, details={"value": value}), received):
        envelope = to_envelope(ExceptionGroup("", [exc]) if grouped else exc)
        assert SECRET not in json.dumps(envelope, allow_nan=False)
        assert SkillError.from_dict(envelope).to_dict() == envelope


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "status": st.sampled_from(["failed", "timeout", "running"]) | JSON,
            "execution_id": JSON,
            "error": JSON
            | st.fixed_dictionaries(
                {"code": st.sampled_from([e["error"]["code"] for e in ENVELOPES]) | JSON},
                optional={
                    "message": JSON,
                    "retry": JSON,
                    "details": JSON | st.fixed_dictionaries({"violations": JSON}),
                },
            ),
        },
    )
)
def any_status_document_is_read(document):
    error = answers_or_refuses(raise_for_failure, document)
    assert bool(error) == bool(
        document.get("error") or document.get("status") in ("failed", "timeout")
    )
    if error:
        assert SkillError.from_dict(error.to_dict()).retryable == error.retryable
        assert str(error).startswith(error.message)


@given(st.integers(), st.lists(st.text("aAb ", max_size=8), max_size=10))
def patterns_match_as_in_python(seed, texts):
    pattern = test_patterns.random_pattern(random.Random(seed), 2)
    with pytest.MonkeyPatch.context() as patch:  # so that our own matcher gets every text
        for name in ("_TRY_SECONDS", "_TRY_SECONDS_PER_CHARACTER"):
            patch.setattr(f"{test_patterns.PACKAGE}.pattern_timing.{name}", 0)
        test_patterns.assert_judged_as_in_python(f"^(?!~)(?:{pattern})$", texts)


@given(ANY_TEXT, ANY_TEXT, st.text(string.ascii_letters + string.punctuation, max_size=9))
def no_url_is_logged_past_its_host(before, after, path):
    logged = safe_traceback(TimeoutError(f"{before} https://api.example/{path}{SECRET} {after}"))
    assert SECRET not in logged
    assert all(line.startswith("    ") for line in logged.splitlines()[1:])


TARGETS = {
    "render": [
        test_render.test_any_details_render_to_strict_json,
        test_render.test_any_text_stays_inside_its_header,
    ],
    "parse_error": [test_policy.test_no_reply_breaks_the_callers_limits, damaged_replies],
    "validate": [
        test_validate.test_every_pointer_resolves_to_the_faulty_value,
        test_redaction.test_no_planted_secret_is_sent_or_logged,
        damaged_bodies,
        odd_objects,
        test_validate.test_the_quick_path_gives_what_the_general_one_does,
    ],
    "validate_descriptor": [damaged_descriptors],
    "validate_inputs": [
        inputs_are_judged_as_jsonschema_does,
        null_is_a_value_or_counts_as_not_sent,
        odd_schemas_and_inputs,
        unknown_inputs_are_refused,
    ],
    "unions": [both_validators_report_alike],
    "patterns": [patterns_match_as_in_python],
    "tracebacks": [no_url_is_logged_past_its_host],
    "to_envelope": [any_failure_has_an_envelope],
    "raise_for_failure": [any_status_document_is_read],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=180)
    arguments = parser.parse_args()
    logging.disable()  # every crash would print its traceback
    for name in arguments.targets:
        end, rounds = time.monotonic() + arguments.seconds, 0
        while time.monotonic() < end:
            rounds += 1
            for check in TARGETS[name]:
                check()
        print(f"{name}: no finding in {rounds} rounds", flush=True)
