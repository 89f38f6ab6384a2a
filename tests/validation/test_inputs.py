"""What `validate_inputs` returns and raises, and how it keeps a compiled descriptor."""

import contextlib
import copy
import gc
import pickle
import subprocess
import sys
import weakref

import pytest

from common import brief
from inputs_support import INTEGER, PACKAGE, SAMPLE, descriptor, details, faults, nested
from skill_errors import SkillValidationError, validate_descriptor, validate_inputs
from skill_errors._validation.json_schema import inputs as module

pytest.importorskip("jsonschema_rs")


def test_valid_inputs_come_back_as_a_new_dict_with_the_defaults():
    skill, given = validate_descriptor(SAMPLE), {"text": "Hello"}
    assert validate_inputs(skill, given) == {"text": "Hello", "target": "fr"}
    assert given == {"text": "Hello"}
    assert validate_inputs(skill, {"text": "", "target": "de"}) == {"text": "", "target": "de"}


def test_a_default_is_copied_and_may_be_null_or_absent():
    skill = descriptor("array", required=False, default=[[1]])
    validate_inputs(skill, {})["x"][0].append(2)
    assert validate_inputs(skill, {}) == {"x": [[1]]}
    assert validate_inputs(descriptor("array", required=False, default=None), {}) == {"x": None}
    assert validate_inputs(descriptor("array", required=False), {}) == {}


def test_every_violation_is_listed_with_its_message():
    assert details(validate_descriptor(SAMPLE), {"target": 5})["violations"] == [
        {
            "field": "/inputs/target",
            "expected": "string",
            "actual": 5,
            "message": "Expected string",
        },
        {
            "field": "/inputs/text",
            "expected": "string",
            "actual": None,
            "message": "Required field is missing. Expected string, length of at most 500",
        },
    ]


@pytest.mark.parametrize(("given", "actual"), [(None, None), ([], "array"), ("a", "a")])
def test_inputs_must_be_an_object(given, actual):
    listed = details(validate_descriptor(SAMPLE), given)["violations"]
    assert brief(listed) == [("/inputs", "object", actual)]


def test_other_misuse_gets_a_clear_error():
    with pytest.raises(ValueError, match=r"Parameter 'x' .* type 'str' is not one of string"):
        validate_inputs(descriptor("str"), {"x": ""})
    with pytest.raises(ValueError, match=r"Parameter 'text' .* same name"):
        validate_inputs(validate_descriptor(SAMPLE | {"inputs": SAMPLE["inputs"] * 2}), {})
    with pytest.raises(TypeError, match="validate_descriptor"):
        validate_inputs(SAMPLE, {})


def test_a_used_descriptor_is_still_plain_data_and_is_freed():
    skill = validate_descriptor(SAMPLE)
    validate_inputs(skill, {"text": ""})
    checker = weakref.ref(module._compiled[id(skill)].parameters)
    validate_inputs(skill, {"text": ""})
    assert module._compiled[id(skill)].parameters is checker()
    assert pickle.loads(pickle.dumps(skill)) == copy.deepcopy(skill) == validate_descriptor(SAMPLE)
    del skill
    gc.collect()
    assert checker() is None


def test_a_descriptor_that_is_changed_after_use_is_compiled_again():
    skill = validate_descriptor(copy.deepcopy(SAMPLE))
    validate_inputs(skill, {"text": "ab"})
    skill.inputs[0].schema_["maxLength"] = 1
    assert details(skill, {"text": "ab"})["violations"][0]["expected"] == "length of at most 1"
    skill.inputs[1].default = "de"
    del skill.inputs[0]
    assert validate_inputs(skill, {}) == {"target": "de"}


@pytest.mark.parametrize("library", ["jsonschema_rs", "regex"])
def test_a_library_is_loaded_late_and_its_absence_names_the_extra(library):
    program = f"""
import sys, skill_errors._validation.json_schema.inputs as inputs, skill_errors
assert not {{{library!r}, "pydantic.main"}} & set(sys.modules)
sys.modules[{library!r}] = None
inputs.validate_inputs(skill_errors.validate_descriptor({SAMPLE!r}), {{}})
"""
    stderr = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert stderr.endswith("needs jsonschema-rs and regex: install skill-errors[inputs]\n")


NAMING_NULL = [
    {"type": ["string", "null"]},
    {"anyOf": [{"type": "string"}, {"type": "null"}]},
    {"oneOf": [{"type": "string"}, {"const": None}]},
    {"enum": ["a", None]},
    {"type": "string", "enum": ["a"], "nullable": True},
    {"$ref": "#/$defs/a", "$defs": {"a": {"type": ["string", "null"]}}},
]
NOT_TAKING_NULL = [
    None,
    {"minLength": 1},
    {"type": "string", "nullable": False},
    {"not": {"type": "null"}},
    {"type": ["string", "null"], "enum": ["a"]},
]


@pytest.mark.parametrize("required", [True, False])
@pytest.mark.parametrize("schema", NAMING_NULL)
def test_a_schema_that_names_null_wins_over_the_type(schema, required):
    skill = descriptor("string", schema, required=required, default="a")
    assert validate_inputs(skill, {"x": None}) == {"x": None}
    assert details(skill, {"x": 1})["violations"][0]["actual"] == 1


@pytest.mark.parametrize("schema", NOT_TAKING_NULL)
def test_otherwise_null_counts_as_not_sent_if_the_parameter_is_optional(schema):
    given = {"x": None, "other": None}
    assert validate_inputs(descriptor("string", schema, required=False), given) == {}
    skill = descriptor("string", schema, required=False, default="a")
    assert validate_inputs(skill, given) == {"x": "a"}
    assert given == {"x": None, "other": None}
    assert [field for field, *_ in faults("string", schema, None)] == [""]


def test_a_parameter_of_type_null_keeps_it():
    assert validate_inputs(descriptor("null", required=False), {"x": None}) == {"x": None}
    assert faults("null", None, 1) == [("", "null", 1)]


def test_a_default_of_null_can_be_sent_on():
    skill = descriptor("string", {"minLength": 1}, required=False, default=None)
    assert validate_inputs(skill, validate_inputs(skill, {})) == {"x": None}


def test_null_is_not_blamed_beside_another_fault():
    listed = details(validate_descriptor(SAMPLE), {"text": 1, "target": None})["violations"]
    assert brief(listed) == [("/inputs/text", "string", 1)]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"items": INTEGER}, ["a"]),
        ({"items": INTEGER}, ["a"] * 50_001),
        ({"items": {"anyOf": [INTEGER, {"type": "array", "$ref": "#"}]}}, [["a"]]),
        ({"items": {"$ref": "#"}}, nested(200, [])),
        ({"items": {"pattern": "^(?=a)"}}, ["b"]),
        ({"items": {"pattern": r"^(a|a?)+\1$"}}, ["a" * 40 + "!"]),
        ({"$ref": "other.json"}, []),
    ],
    ids=["fault", "too many", "union", "too deep", "mismatch", "too slow", "unusable"],
)
def test_a_failure_frees_the_callers_frame_and_inputs_at_once(schema, value, monkeypatch):
    monkeypatch.setattr(f"{PACKAGE}.budget.MAX_MATCH_SECONDS", 0.1)

    class Inputs(dict):
        pass

    def call():
        inputs = Inputs(x=value)
        watched.append(weakref.ref(inputs))
        validate_inputs(skill, inputs)

    skill, watched = descriptor("array", schema), []
    gc.disable()
    try:
        with contextlib.suppress(SkillValidationError, ValueError):
            call()
            pytest.fail("The inputs were accepted")
        assert watched[0]() is None
    finally:
        gc.enable()
