"""An input that misspells a parameter is refused, and any other unknown input is kept."""

import itertools

import pytest

from inputs_support import SAMPLE, descriptor, details
from skill_errors import validate_descriptor, validate_inputs
from support import brief

pytest.importorskip("jsonschema_rs")


def having(*names):
    flag = {"type": "boolean", "description": "", "required": False}
    return validate_descriptor(SAMPLE | {"inputs": [flag | {"name": name} for name in names]})


def listed(skill, inputs):
    return brief(details(skill, inputs)["violations"])


def test_a_misspelling_does_not_let_the_skill_run_with_the_default():
    skill = descriptor("boolean", name="dry_run", required=False, default=False)
    assert details(skill, {"dryRun": True})["violations"] == [
        {
            "field": "/inputs/dryRun",
            "expected": "key: dry_run",
            "actual": "boolean",
            "message": "No parameter has this name. Rename it to dry_run",
        }
    ]


@pytest.mark.parametrize(
    ("parameter", "sent"),
    [
        *(("dry_run", sent) for sent in ["DRY_RUN", "dry-run", "dry run", "dry.run", "dryrun"]),
        ("dry_run", "--dry-run"),
        ("dry_run", "dry_run\n"),
        ("maxResults", "max_results"),
        ("address1", "address_1"),
        ("größe", "GRÖSSE"),
        ("имя_файла", "имяФайла"),
        ("文件_名", "文件名"),
    ],
)
def test_another_letter_case_or_other_separators(parameter, sent):
    assert listed(having(parameter), {sent: True}) == [
        (f"/inputs/{sent}", f"key: {parameter}", "boolean")
    ]


@pytest.mark.parametrize(
    ("parameter", "sent"),
    [
        ("dry_run", "dry_runs"),
        ("type", "@type"),
        ("price<", "price>"),
        ("cote", "côté"),
        ("名前", "住所"),
        ("_", "-"),
        ("", "__"),
    ],
)
def test_any_other_unknown_input_is_kept(parameter, sent):
    assert validate_inputs(having(parameter), {sent: True}) == {sent: True}


def test_a_key_that_is_not_a_string_is_refused_only_for_not_being_json():
    assert listed(having("1"), {1: True}) == [("/inputs", "valid value", "object")]


def test_it_is_kept_if_the_parameter_was_sent_too():
    given = {"dry_run": False, "dryRun": True}
    assert validate_inputs(having("dry_run", "other"), given) == given


def test_null_counts_as_sent_only_where_it_is_a_value():
    given = {"x": None, "X": True}
    assert listed(having("x"), given) == [("/inputs/X", "key: x", "boolean")]
    nullable = descriptor("boolean", {"type": ["boolean", "null"]}, required=False)
    assert validate_inputs(nullable, given) == given


def test_a_misspelling_is_refused_whatever_its_value():
    assert listed(having("x"), {"X": None}) == [("/inputs/X", "key: x", None)]


def test_parameters_that_are_spelled_alike_are_not_mistaken_for_each_other():
    skill = having("dry_run", "dryRun")
    assert validate_inputs(skill, {"dryRun": True}) == {"dryRun": True}
    assert listed(skill, {"DryRun": True})[0][1] == "key: dry_run or dryRun"
    assert listed(skill, {"DryRun": True, "dry_run": True})[0][1] == "key: dryRun"


def test_one_renaming_repairs_a_required_parameter():
    skill = validate_descriptor(SAMPLE)
    assert listed(skill, {"Text": "Hello", "target": 1}) == [
        ("/inputs/Text", "key: text", "string of 5 characters"),
        ("/inputs/target", "string", 1),
        ("/inputs/text", "string", None),
    ]
    assert listed(skill, {"text": "Hello", "target": 1}) == [("/inputs/target", "string", 1)]


def test_the_value_for_a_secret_parameter_is_redacted():
    skill = descriptor("string", {"writeOnly": True}, required=False)
    assert listed(skill, {"X": "hunter2"}) == [("/inputs/X", "key: x", "[redacted]")]


def test_the_members_of_a_value_are_left_to_its_schema():
    skill = descriptor("object", {"properties": {"dry_run": {"type": "boolean"}}})
    assert validate_inputs(skill, {"x": {"dryRun": True}}) == {"x": {"dryRun": True}}


def test_many_misspellings_are_counted():
    names = map("".join, itertools.product("aA", repeat=11))
    assert details(having("a_" * 11), dict.fromkeys(names, True))["total"] == 2**11
