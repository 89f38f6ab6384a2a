"""What `validate_inputs` returns and raises, and how it keeps a compiled descriptor."""

import copy
import gc
import pickle
import subprocess
import sys
import weakref

import pytest

from inputs_support import SAMPLE, descriptor, details
from skill_errors import validate_descriptor, validate_inputs
from skill_errors._validation import inputs as module
from support import brief

pytest.importorskip("jsonschema_rs")


def test_valid_inputs_come_back_as_a_new_dict_with_the_defaults():
    skill, given = validate_descriptor(SAMPLE), {"text": "Hello", "other": 1}
    assert validate_inputs(skill, given) == {"text": "Hello", "other": 1, "target": "fr"}
    assert given == {"text": "Hello", "other": 1}
    assert validate_inputs(skill, {"text": "", "target": "de"}) == {"text": "", "target": "de"}


def test_a_default_is_copied_and_may_be_null_or_absent():
    skill = descriptor("array", required=False, default=[[1]])
    validate_inputs(skill, {})["x"][0].append(2)
    assert validate_inputs(skill, {}) == {"x": [[1]]}
    assert validate_inputs(descriptor("array", required=False, default=None), {}) == {"x": None}
    assert validate_inputs(descriptor("array", required=False), {}) == {}


def test_every_violation_is_listed_in_our_words():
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
            "message": "Required field is missing",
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
    checker = weakref.ref(module._compiled[id(skill)][0])
    validate_inputs(skill, {"text": ""})
    assert module._compiled[id(skill)][0] is checker()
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


def test_the_library_is_loaded_late_and_its_absence_names_the_extra():
    program = f"""
import sys, skill_errors._validation.inputs as inputs, skill_errors
assert not {{"jsonschema_rs", "pydantic.main"}} & set(sys.modules)
sys.modules["jsonschema_rs"] = None
inputs.validate_inputs(skill_errors.validate_descriptor({SAMPLE!r}), {{}})
"""
    stderr = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert stderr.endswith("needs jsonschema-rs: install skill-errors[inputs]\n")
