"""A member that is not allowed is refused, with the name that may have been meant."""

import dataclasses
import difflib

import pytest
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, create_model

from common import brief, refusal
from inputs_support import SAMPLE, descriptor, details
from skill_errors import SkillValidationError, validate_descriptor, validate_inputs

pytest.importorskip("jsonschema_rs")

REFUSED = "Extra inputs are not permitted"
FORBID = ConfigDict(extra="forbid")


def having(*names):
    flag = {"type": "boolean", "description": "", "required": False}
    return validate_descriptor(SAMPLE | {"inputs": [flag | {"name": name} for name in names]})


def closed_model(names):
    fields = {f"f{n}": (bool, Field(False, alias=name)) for n, name in enumerate(names)}
    return create_model("Closed", __config__=FORBID, **fields)


def as_inputs(names, sent):
    return details(having(*names), sent)["violations"]


def under_a_schema(names, sent):
    skill = descriptor("object", closed_model(names).model_json_schema())
    return details(skill, {"x": sent})["violations"]


def under_a_model(names, sent):
    return refusal(closed_model(names), sent).details["violations"]


@pytest.fixture(params=[as_inputs, under_a_schema, under_a_model])
def messages(request):
    return lambda names, sent: [each["message"] for each in request.param(names, sent)]


def test_a_misspelling_does_not_let_the_skill_run_with_the_default():
    skill = descriptor("boolean", name="dry_run", required=False, default=False)
    assert details(skill, {"dry_rn": True})["violations"] == [
        {
            "field": "/inputs/dry_rn",
            "expected": "no such field",
            "actual": "boolean",
            "message": 'Extra inputs are not permitted. Did you mean "dry_run"? It expects boolean',
        }
    ]


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        *((sent, "dry_run") for sent in ["dry_rn", "is_dry_run", "DRY_RUN", "--dry-run", "dryRun"]),
        ("depth", "maxDepth"),
        ("max_depth", "maxDepth"),
        ("GRÖSSE", "größe"),
        ("exclude", "include"),
    ],
)
def test_the_nearest_name_is_asked_about(messages, sent, meant):
    names = ["include", "dry_run", "maxDepth", "größe"]
    assert messages(names, {sent: True}) == [
        f'{REFUSED}. Did you mean "{meant}"? It expects boolean'
    ]


@pytest.mark.parametrize("sent", ["colour", "", "-", "dry_run" * 20])
def test_otherwise_the_names_are_listed(messages, sent):
    listed = f"{REFUSED}. The allowed names are: dry_run, _"
    assert messages(["dry_run", "_"], {sent: True}) == [listed]


def test_where_no_name_is_allowed(messages):
    assert messages([], {"a": True}) == [REFUSED]


def test_a_name_that_was_sent_too_is_not_asked_about(messages):
    given = {"DryRun": True, "dry_run": True}
    assert messages(["dry_run", "dryRun"], given) == [
        f'{REFUSED}. Did you mean "dryRun"? It expects boolean'
    ]
    assert messages(["dry_run"], given) == [f"{REFUSED}. The allowed names are: dry_run"]


def test_a_long_list_of_names_ends_with_a_count(messages):
    (message,) = messages([f"name{n:03}" for n in range(300)], {"?": True})
    assert message.endswith("name046, and 253 more")


def test_comparisons_are_limited_in_one_call(monkeypatch):
    compared, original = [], difflib.SequenceMatcher.set_seq1
    monkeypatch.setattr(
        difflib.SequenceMatcher, "set_seq1", lambda *given: compared.append(1) or original(*given)
    )
    skill = having(*(f"option_{n}" for n in range(2000)))
    found = details(skill, {f"opton_{n}": True for n in range(20_000)})
    assert found["total"] == 20_000
    assert found["violations"][0]["message"].endswith('Did you mean "option_0"? It expects boolean')
    assert len(compared) < 5000


def test_an_unknown_input_that_is_null_is_dropped():
    assert validate_inputs(having("x"), {"X": None}) == {}
    assert brief(as_inputs(["x"], {"X": None, "x": 1})) == [("/inputs/x", "boolean", 1)]


def test_a_key_that_is_not_a_string_is_unknown():
    assert brief(as_inputs(["1"], {1: True})) == [("/inputs/1", "no such field", "boolean")]


def test_a_misspelt_required_input_is_missing_too_and_its_value_is_not_shown():
    assert brief(details(validate_descriptor(SAMPLE), {"Text": "Hello"})["violations"]) == [
        ("/inputs/Text", "no such field", "string of 5 characters"),
        ("/inputs/text", "string", None),
    ]


def test_the_members_of_a_value_are_left_to_its_schema():
    skill = descriptor("object", {"properties": {"dry_run": {"type": "boolean"}}})
    assert validate_inputs(skill, {"x": {"dryRun": True}}) == {"x": {"dryRun": True}}


NAMED = {"properties": {"size": {}, "old": False}}


@pytest.mark.parametrize(
    ("schema", "sent", "ending"),
    [
        ({"allOf": [NAMED], "unevaluatedProperties": False}, "sise", '. Did you mean "size"?'),
        (NAMED | {"additionalProperties": False}, "olds", ". The allowed names are: size"),
        (NAMED, "old", ""),
        (
            NAMED | {"patternProperties": {"^x-": {}}, "additionalProperties": False},
            "colour",
            ". The allowed names are: size, any that matches ^x-",
        ),
    ],
)
def test_the_names_that_a_schema_allows(schema, sent, ending):
    (violation,) = details(descriptor("object", schema), {"x": {sent: 1}})["violations"]
    assert violation["message"] == REFUSED + ending


class Aliased(BaseModel, extra="forbid"):
    dry_run: bool = Field(False, alias="dryRun")
    size: int = Field(0, validation_alias=AliasChoices("length", AliasPath("box", "size")))


@dataclasses.dataclass
class Line:
    __pydantic_config__ = FORBID
    quantity: int = 1


@pytest.mark.parametrize(
    ("hint", "document", "ending"),
    [
        (Aliased, {"dry_run": True}, 'Did you mean "dryRun"? It expects boolean'),
        (Aliased, {"colour": 1}, "The allowed names are: dryRun, length"),
        (list[Line], [{"Quantity": 1}], 'Did you mean "quantity"? It expects integer'),
        (Aliased | Line, {"Quantity": 1}, 'Did you mean "quantity"? It expects integer'),
        (Aliased | Line, {"?": 1}, "The allowed names are: dryRun, length, quantity"),
    ],
)
def test_the_names_that_a_model_allows(hint, document, ending):
    (violation,) = refusal(hint, document).violations
    assert violation.message == f"{REFUSED}. {ending}"


def test_a_descriptors_own_members():
    with pytest.raises(SkillValidationError, match='Did you mean "proof"'):
        validate_descriptor(SAMPLE | {"prof": {}})
