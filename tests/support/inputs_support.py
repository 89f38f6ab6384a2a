"""Helpers for the tests of `validate_inputs`."""

import json

import pytest

from common import ROOT, brief, sent
from skill_errors import SkillValidationError, validate_descriptor, validate_inputs

SAMPLE = json.loads((ROOT / "tests" / "samples" / "descriptor.json").read_bytes())
INTEGER = {"type": "integer"}
PACKAGE = "skill_errors._validation.json_schema"


def descriptor(type, schema=None, **more):
    parameter = {"name": "x", "type": type, "description": "", "required": True} | more
    return validate_descriptor(
        SAMPLE | {"inputs": [parameter | ({} if schema is None else {"schema": schema})]}
    )


def details(skill, inputs):
    with pytest.raises(SkillValidationError) as caught:
        validate_inputs(skill, inputs)
    return sent(caught.value)["details"]


def faults(type, schema, value):
    listed = brief(details(descriptor(type, schema), {"x": value})["violations"])
    return [(field.removeprefix("/inputs/x"), *rest) for field, *rest in listed]


def is_valid(type, schema, value):
    try:
        return validate_inputs(descriptor(type, schema), {"x": value}) == {"x": value}
    except SkillValidationError as error:
        assert error.violations[0].field.startswith("/inputs/x")
        return False


def nested(levels, value):
    for _ in range(levels):
        value = [value]
    return value
