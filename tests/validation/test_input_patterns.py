"""The schemas that pydantic and zod generate work as a descriptor's parameters."""

import itertools
import re

import pytest
from pydantic import SecretStr, TypeAdapter

from skill_errors import SkillValidationError, validate_descriptor, validate_inputs

pytest.importorskip("jsonschema_rs")


@pytest.fixture
def check(descriptor):
    """Gives a function that lists the violations of one value."""

    def with_schema(schema, kind="string"):
        parameter = {"name": "p", "type": kind, "description": "", "required": True}
        typed = validate_descriptor(descriptor | {"inputs": [parameter | {"schema": schema}]})

        def violations(value):
            try:
                validate_inputs(typed, {"p": value})
            except SkillValidationError as error:
                return error.violations
            return []

        return violations

    return with_schema


@pytest.mark.parametrize(
    "pattern",
    [
        r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$",
        r"^(?!\.)(?!.*\.\.)[a.1]+$",
        r"^(?=.*a)(?=.*\d).{3,}$",
        r"^(?=a|[)|]|\))(a|\)).",
        r"^(?!a)",
    ],
)
def test_look_aheads_at_the_start_mean_what_they_do_in_python(check, pattern):
    violations = check({"pattern": pattern})
    for text in ("".join(c) for n in range(4) for c in itertools.product("a.1)", repeat=n)):
        expected = [] if re.search(pattern, text) else [f"string matching {pattern}"]
        assert [violation.expected for violation in violations(text)] == expected


def test_a_pattern_says_nothing_of_a_number(check):
    assert check({"pattern": "^(?!a)"}, "number")(1) == []


@pytest.mark.parametrize(
    ("hint", "kind"), [(list[SecretStr], "array"), (dict[str, SecretStr] | None, "object")]
)
def test_a_scalar_in_place_of_a_collection_of_secrets(check, hint, kind):
    violations = check(TypeAdapter(hint).json_schema(), kind)("hunter2")
    assert {violation.actual for violation in violations} == {"[redacted]"}
