"""The violations that `validate_inputs` lists."""

from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, SecretStr, TypeAdapter

from common import SECRET, brief
from inputs_support import INTEGER, PACKAGE, descriptor, details, faults, is_valid, nested

pytest.importorskip("jsonschema_rs")

CASES = [
    ("integer", None, True, [("", "integer", True)]),
    ("number", None, float("nan"), [("", "number", "NaN")]),
    ("string", {"enum": ["a", "b"]}, "c", [("", "one of: a, b", "c")]),
    ("string", {"enum": ["a", "b"]}, 1, [("", "one of: a, b", 1)]),
    ("string", {"const": "a", "minLength": 3}, "c", [("", "one of: a", "c")]),
    (
        "number",
        {"minimum": 2, "multipleOf": 2},
        1,
        [("", "at least 2", 1), ("", "multiple of 2", 1)],
    ),
    ("number", {"maximum": 0}, 1, [("", "at most 0", 1)]),
    ("number", {"exclusiveMinimum": 1}, 1, [("", "greater than 1", 1)]),
    ("number", {"exclusiveMaximum": 1}, 1, [("", "less than 1", 1)]),
    ("string", {"maxLength": 1}, "ab", [("", "length of at most 1", "ab")]),
    ("string", {"pattern": "^a{2}$"}, "b", [("", "string matching ^a{2}$", "b")]),
    ("array", {"minItems": 1}, [], [("", "length of at least 1", "array")]),
    ("array", {"uniqueItems": True}, [1, 1], [("", "array without duplicates", "array")]),
    (
        "array",
        {"contains": INTEGER, "minContains": 2},
        [1],
        [("", "array in which at least 2 of the items match the `contains` schema", "array")],
    ),
    (
        "array",
        {"contains": INTEGER, "maxContains": 1},
        [1, 2],
        [("", "array in which 1 to 1 of the items match the `contains` schema", "array")],
    ),
    (
        "array",
        {"prefixItems": [INTEGER], "items": False},
        ("a", 2),
        [("/0", "integer", "a"), ("/1", "no such field", "integer of 1 digit")],
    ),
    ("array", {"prefixItems": [INTEGER]}, ["a", "b"], [("/0", "integer", "a")]),
    ("array", {"unevaluatedItems": False}, [1], [("", "valid value", "array")]),
    ("array", {"items": {"type": ["integer", "null"]}}, ["a"], [("/0", "integer or null", "a")]),
    (
        "object",
        {
            "properties": {"a/b": True},
            "patternProperties": {"^n": INTEGER},
            "additionalProperties": False,
        },
        {"a/b": 1, "n~": "a", "z": 1},
        [("/n~0", "integer", "a"), ("/z", "no such field", "integer of 1 digit")],
    ),
    (
        "object",
        {"allOf": [{"properties": {"a": INTEGER}}], "unevaluatedProperties": False},
        {"a": "x", "b": 1},
        [("/b", "no such field", "integer of 1 digit"), ("/a", "integer", "x")],
    ),
    (
        "object",
        {"propertyNames": {"maxLength": 1}, "required": ["z"]},
        {"ab": 1},
        [("/z", "any value", None), ("/ab", "key: length of at most 1", "ab")],
    ),
    (
        "object",
        {
            "dependentRequired": {"a": ["b"], "c": ["d"]},
            "properties": {"b": {"anyOf": [INTEGER, {"type": "null"}]}},
        },
        {"a": 1},
        [("/b", "integer or null", None)],
    ),
    (
        "object",
        {"dependentSchemas": {"a": {"required": ["b"]}, "c": False}},
        {"a": 1},
        [("/b", "any value", None)],
    ),
    (
        "array",
        {"items": {"if": INTEGER, "then": {"minimum": 5}, "else": {"type": "null"}}},
        [1, "a"],
        [("/0", "at least 5", 1), ("/1", "null", "a")],
    ),
    ("integer", {"not": {"const": 1}}, 1, [("", "value that does not match the `not` schema", 1)]),
    (
        "integer",
        {"oneOf": [INTEGER, True]},
        1,
        [("", "value that matches only one of the `oneOf` schemas", 1)],
    ),
    (
        "array",
        {"items": {"anyOf": [INTEGER, {"type": "string", "minLength": 2, "pattern": "b"}]}},
        ["a", {}],
        [("/0", "integer or length of at least 2", "a"), ("/1", "integer or string", "object")],
    ),
    ("string", {"anyOf": [{"const": "a"}, {"const": "b"}]}, "c", [("", "one of: a, b", "c")]),
    ("integer", {"allOf": [{"minimum": 2}, {"minimum": 2}]}, 1, [("", "at least 2", 1)]),
    ("array", {"items": INTEGER}, [{1, 2}], [("/0", "integer", "array")]),
    ("array", {"items": {"type": "string", "not": {}}}, [1], [("/0", "string", 1)]),
    ("string", {"enum": ["abc"], "minLength": 3}, "c", [("", "one of: abc", "c")]),
    (
        "integer",
        {"$ref": "#/$defs/a", "allOf": [{"minimum": 2}], "$defs": {"a": {}}},
        1,
        [("", "at least 2", 1)],
    ),
    (
        "integer",
        {"anyOf": [True, True], "oneOf": [True, False], "minimum": 2},
        1,
        [("", "at least 2", 1)],
    ),
    (
        "object",
        {"propertyNames": {"maxLength": 1}, "allOf": [{"required": ["z"]}]},
        {"a": 1},
        [("/z", "any value", None)],
    ),
    (
        "object",
        {
            "allOf": [{"unevaluatedProperties": True}],
            "unevaluatedProperties": False,
            "required": ["z"],
        },
        {"a": 1},
        [("/z", "any value", None)],
    ),
    (
        "array",
        {"prefixItems": [{"anyOf": [INTEGER, {"type": "null"}]}, {"minimum": 2, "multipleOf": 2}]},
        ["a", 1],
        [("/0", "integer or null", "a"), ("/1", "at least 2", 1), ("/1", "multiple of 2", 1)],
    ),
    (
        "integer",
        {"anyOf": [{"minimum": 2, "multipleOf": 2}]},
        1,
        [("", "at least 2", 1), ("", "multiple of 2", 1)],
    ),
]


@pytest.mark.parametrize(("type", "schema", "value", "expected"), CASES)
def test_each_keyword(type, schema, value, expected):
    assert faults(type, schema, value) == expected


class Text(BaseModel):
    type: Literal["text"]
    text: str


class Image(BaseModel):
    type: Literal["image"]
    url: str


class Message(BaseModel):
    role: Literal["user"]
    content: str | list[Text | Image]


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ({"type": "image"}, ("/content/0/url", "string", None)),
        ({"type": "input_text"}, ("/content/0/type", "one of: text, image", "input_text")),
        ({}, ("/content/0/type", "one of: text, image", None)),
        ("a", ("/content/0", "object", "a")),
    ],
)
def test_only_the_chosen_branch_of_a_union_is_reported(part, expected):
    message = {"role": "user", "content": [part]}
    assert faults("object", Message.model_json_schema(), message) == [expected]


def test_branches_that_tie_at_one_place_are_merged():
    kinds = [{"properties": {"k": {"const": k}, "n": {"type": k}}} for k in ("null", "string")]
    assert faults("object", {"anyOf": kinds}, {"n": 1}) == [("/n", "null or string", 1)]


def test_secrets_are_not_shown():
    class Login(BaseModel):
        word: SecretStr | None
        words: list[SecretStr]

    other = {"properties": {"word": INTEGER}}
    schema = {"anyOf": [other, Login.model_json_schema()], "additionalProperties": INTEGER}
    given = {"word": 1.5, "words": [7], "password": SECRET, "db": f"pg://a:{SECRET}@db"}
    assert {field: actual for field, _, actual in faults("object", schema, given)} == {
        "/word": "[redacted]",
        "/words": "[redacted]",
        "/words/0": "[redacted]",
        "/password": "[redacted]",
        "/db": "string of 24 characters",
    }


def test_text_that_the_library_cannot_read_is_the_callers_fault():
    (only,) = faults("string", {"pattern": "a+"}, "\ud83d")
    assert only == ("", "string of valid Unicode", "?")


def test_many_violations_are_counted_and_a_long_key_is_not_repeated():
    skill = descriptor("object", {"additionalProperties": {"items": INTEGER}})
    found = details(skill, {"x": {"k" * 400_000: ["a"] * 40_000}})
    assert (found["total"], found["violations"][0]["field"]) == (40_000, "/inputs/x")
    (only,) = details(skill, {"x": {"k": ["a"] * 50_001}})["violations"]
    assert brief([only]) == [("/inputs", "valid document", "object")]
    assert only["message"] == "The inputs have too many errors to list: over 50000"


@pytest.mark.parametrize(
    ("member", "expected"),
    [
        ({"$ref": "#/$defs/a"}, "integer"),
        ({"allOf": [{}, INTEGER]}, "integer"),
        ({"oneOf": [INTEGER, {"type": "null"}]}, "integer or null"),
        ({"anyOf": [INTEGER, {}]}, "any value"),
        ({"allOf": [{"const": 1}]}, "one of: 1"),
    ],
)
def test_a_missing_member_is_described_by_its_schema(member, expected):
    schema = {"required": ["a"], "allOf": [{"properties": {"a": member}}], "$defs": {"a": INTEGER}}
    assert faults("object", schema, {}) == [("/a", expected, None)]


def tagged(*tags, **more):
    return {
        "anyOf": [{"properties": {"k": {"const": tag}}, "required": ["k"], **more} for tag in tags]
    }


@pytest.mark.parametrize(
    ("schema", "value", "message"),
    [
        ({"enum": [{}]}, {"a": 1}, "Invalid enum value"),
        ({"properties": {"a": {"const": 1}}}, {"a": 2}, "Invalid enum value"),
        ({"properties": {"a": {"type": "array"}}}, {"a": 2}, "Input should be an array"),
        ({"additionalProperties": False}, {"a": 1}, "Extra inputs are not permitted"),
        (tagged(1, 2), {"k": 3}, "Invalid enum value"),
        (tagged(1, 2), {}, "Required field is missing"),
        (
            {"properties": {"a": {"anyOf": [INTEGER, {"type": "null"}]}}},
            {"a": {}},
            "Expected integer or null",
        ),
    ],
)
def test_messages_are_those_that_validate_gives(schema, value, message):
    (violation,) = details(descriptor("object", schema), {"x": value})["violations"]
    assert violation["message"] == message


def test_a_member_that_is_the_same_in_every_branch_is_no_tag():
    schema = tagged(1, 1, required=["k", "n"])
    assert faults("object", schema, {"k": 2}) == [("/k", "one of: 1", 2), ("/n", "any value", None)]


@pytest.mark.parametrize("mark", [{"writeOnly": True}, {"format": "password"}])
@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (INTEGER, "a"),
        ({"pattern": "a"}, "\ud83d"),
        ({"items": INTEGER}, ["a"]),
        ({"additionalProperties": INTEGER}, {"k": "a"}),
        ({"unevaluatedProperties": INTEGER}, {"k": "a"}),
        ({"unevaluatedItems": False}, ["a"]),
        ({"propertyNames": INTEGER}, {"k": "a"}),
        ({"allOf": [INTEGER]}, "a"),
        ({"anyOf": [INTEGER, {"type": "null"}]}, "a"),
        ({"oneOf": [True, True]}, "a"),
        (tagged(1, 2), {"k": "a"}),
    ],
)
def test_whatever_lies_beneath_a_secret_is_redacted(mark, schema, value):
    ((_, _, actual),) = faults("array", {"items": mark | {"items": schema}}, [[value]])
    assert actual == "[redacted]"


def test_a_long_list_of_choices_is_cut():
    ((_, expected, _),) = faults("integer", {"anyOf": [{"enum": list(range(999))}]}, -1)
    assert (expected[:12], len(expected)) == ("one of: 0, 1", 500)


@pytest.mark.parametrize(
    ("hint", "kind"), [(list[SecretStr], "array"), (dict[str, SecretStr] | None, "object")]
)
def test_a_scalar_in_place_of_a_collection_of_secrets(hint, kind):
    violations = faults(kind, TypeAdapter(hint).json_schema(), "hunter2")
    assert {actual for _, _, actual in violations} == {"[redacted]"}


@pytest.mark.parametrize(
    ("type", "schema", "value", "kind"),
    [
        ("array", None, '["a", "b"]', "array"),
        ("object", None, ' {"a": 1}\n', "object"),
        ("array", {"type": ["array", "null"]}, "[]", "array"),
        ("object", {"properties": {"a": {"type": "array"}}}, {"a": "[1]"}, "array"),
        ("array", {"items": {"anyOf": [{"type": "object"}, INTEGER]}}, ["{}"], "object"),
        ("array", None, "{}", None),
        ("array", None, "[1", None),
        ("array", None, "", None),
        ("integer", None, "[1]", None),
        ("string", {"maxLength": 1}, "[1]", None),
    ],
)
def test_json_in_a_string_is_refused_by_name(type, schema, value, kind):
    (violation,) = details(descriptor(type, schema), {"x": value})["violations"]
    if kind:
        assert violation["message"] == f"Input should be an {kind}, not its JSON in a string"
    else:
        assert "JSON" not in violation["message"]


class And(BaseModel):
    op: Literal["and"]
    args: list["And | Or | Leaf"]


class Or(BaseModel):
    op: Literal["or"] = "or"
    args: list["And | Or | Leaf"]


class Leaf(BaseModel):
    test: Literal["eq", "gt"]
    value: int


LEAF = {"test": "eq", "value": 1}
FILTERS = [
    TypeAdapter(hint).json_schema()
    for hint in (
        And | Or | Leaf,
        Leaf | Or | And | None,
        Annotated[And | Or, Field(discriminator="op")] | Leaf,
    )
]


@pytest.mark.parametrize("schema", FILTERS)
@pytest.mark.parametrize("depth", [0, 1, 13, 40])
@pytest.mark.parametrize(
    ("wrong", "expected"),
    [
        (LEAF | {"value": "a"}, ("/value", "integer", "a")),
        (LEAF | {"test": "lt"}, ("/test", "one of: eq, gt", "lt")),
        ({"value": 1}, ("/test", "one of: eq, gt", None)),
        ({"op": "and"}, ("/args", "array", None)),
    ],
)
def test_one_wrong_leaf_is_one_violation_where_only_some_branches_have_a_tag(
    schema, depth, wrong, expected
):
    for level in range(depth):
        wrong = {"op": ["and", "or"][level % 2], "args": [LEAF, wrong]}
    assert faults("object", schema, wrong) == [("/args/1" * depth + expected[0], *expected[1:])]


def test_a_wrong_tag_is_blamed_though_another_branch_has_none():
    value = {"op": "xor", "args": [LEAF]}
    assert faults("object", FILTERS[0], value) == [("/op", "one of: and, or", "xor")]


def test_a_branch_that_takes_any_value_for_the_tag_judges_the_other_values():
    free = {"properties": {"k": {"type": "string"}, "n": INTEGER}}
    schema = {"anyOf": [*tagged("a", "b")["anyOf"], free]}
    assert faults("object", schema, {"k": "c", "n": "x"}) == [("/n", "integer", "x")]


def test_a_branch_whose_tag_is_optional_may_be_meant_without_it():
    cat = {"properties": {"coat": {"enum": ["long"]}, "lives": INTEGER}, "required": ["lives"]}
    schema = {"anyOf": [cat, {"required": ["breed"]}]}
    assert [field for field, *_ in faults("object", schema, {"lives": "x"})] == ["/lives"]


@pytest.mark.parametrize("index", [0, 199, 200, 450, 999])
def test_a_fault_is_found_anywhere_in_a_long_array(index):
    value = ["a"] * 250 + [1] * 750
    value[index] = None
    schema = {"prefixItems": [{"type": "string"}] * 250, "items": INTEGER}
    assert [field for field, *_ in faults("array", schema, value)] == [f"/{index}"]


def test_alternative_members_are_described_by_the_object_that_has_them():
    schema = {
        "properties": {"email": {"type": "string"}, "id": INTEGER},
        "oneOf": [{"required": ["email"]}, {"required": ["id"]}],
    }
    (violation,) = details(descriptor("object", schema), {"x": {}})["violations"]
    assert violation["message"].endswith("Send either email (string) or id (integer)")


def when(kind, member):
    return {"if": {"properties": {"kind": {"const": kind}}}, "then": {"required": [member]}}


@pytest.mark.parametrize(
    ("value", "expected"),
    [({}, ("/kind", "one of: a, b", None)), ({"kind": "a"}, ("/n", "integer", None))],
)
def test_a_condition_on_a_missing_member_asks_for_nothing_else(value, expected):
    members = {"kind": {"enum": ["a", "b"]}, "n": INTEGER}
    schema = {
        "properties": members,
        "required": ["kind"],
        "allOf": [when("a", "n"), when("b", "m")],
    }
    assert faults("object", schema, value) == [expected]


def test_a_wrong_type_is_one_violation_however_many_subschemas_refuse_it():
    parts = [{"type": ["string", "null"]}, {"enum": ["a"]}, {"type": "string"}]
    assert faults("array", {"items": {"allOf": parts}}, [1]) == [("/0", "one of: a", 1)]


def test_a_recursive_union_without_a_tag_names_the_one_wrong_value():
    branches = [{"properties": {"next": {"$ref": "#"}, name: INTEGER}} for name in "ab"]
    value = {"a": "x", "b": "y"}
    for _ in range(40):
        value = {"next": value}
    assert faults("object", {"anyOf": branches}, value) == [("/next" * 40 + "/a", "integer", "x")]


def test_an_unknown_member_of_any_depth_does_not_stop_the_choice_of_a_branch():
    schema = {"anyOf": [{"properties": {"a": kind}} for kind in (INTEGER, {"type": "null"})]}
    value = {"a": "x", "other": nested(5000, 1)}
    assert faults("object", schema, value) == [("/a", "integer or null", "x")]


def test_a_named_member_beside_secrets_under_patterned_keys_is_shown():
    schema = {
        "properties": {"n": INTEGER},
        "patternProperties": {"^k": INTEGER | {"writeOnly": True}},
    }
    assert faults("object", schema, {"n": "x", "k1": "hunter2"}) == [
        ("/n", "integer", "x"),
        ("/k1", "integer", "[redacted]"),
    ]


CLOSED = {"additionalProperties": False}


@pytest.mark.parametrize(
    "schema",
    [
        CLOSED,
        {"unevaluatedProperties": False},
        {"additionalProperties": {"not": {}}},
        {"additionalProperties": {"$ref": "#/$defs/no"}, "$defs": {"no": False}},
        {"anyOf": [{"properties": {"a": {}}} | CLOSED, {"additionalProperties": {"type": "null"}}]},
    ],
)
@pytest.mark.parametrize(
    ("value", "actual"), [("hunter2!", "string of 8 characters"), (1234, "integer of 4 digits")]
)
def test_the_value_of_an_unknown_member_is_only_described(schema, value, actual):
    assert [shown for *_, shown in faults("object", schema, {"pasword": value})] == [actual]


def test_an_unknown_member_is_described_even_if_it_is_not_valid_unicode():
    assert faults("object", CLOSED, {"a": "b\ud83d"}) == [
        ("/a", "no such field", "string of 2 characters")
    ]


OPTIONS = [f"option {n}" for n in range(250)]


@pytest.fixture
def questions(monkeypatch):
    """Get an item for each time that jsonschema-rs is asked about a value."""
    from skill_errors._validation.json_schema.checker import Checker

    asked, accepts = [], Checker.accepts
    monkeypatch.setattr(Checker, "accepts", lambda *given: asked.append(1) or accepts(*given))
    return asked


def test_a_large_valid_value_is_not_walked_item_by_item(questions):
    schema = {"properties": {"ids": {"items": INTEGER, "maxItems": 1}, "n": INTEGER}}
    assert len(faults("object", schema, {"ids": list(range(50_000)), "n": "a"})) == 2
    assert len(questions) < 500


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
@pytest.mark.parametrize(
    "branches",
    [
        [{"const": option, "title": option.title()} for option in OPTIONS],
        [{"type": "string", "enum": [option]} for option in OPTIONS],
    ],
    ids=["const", "enum"],
)
def test_a_union_of_choices_is_checked_as_one_enum(keyword, branches, questions):
    wrong = [f"other {n}" for n in range(2000)]
    found = details(descriptor("array", {"items": {keyword: branches}}), {"x": wrong})
    assert len(questions) < 4 * len(wrong)
    assert found == details(descriptor("array", {"items": {"enum": OPTIONS}}), {"x": wrong})


def test_a_wrong_tag_is_not_tried_on_each_branch(questions):
    wrong = [{"k": f"other {n}"} for n in range(1000)]
    assert len(faults("array", {"items": tagged(*OPTIONS)}, wrong)) > 100
    assert len(questions) < 4 * len(wrong)


def test_a_long_list_of_choices_does_not_hide_another_branch():
    branches = [*({"const": option} for option in OPTIONS), {"type": "null"}]
    ((_, expected, _),) = faults("string", {"oneOf": branches}, "a")
    assert expected.startswith("null or one of: option 0, option 1")


@pytest.mark.parametrize(
    ("branches", "good", "bad"),
    [
        ([{"enum": [1, 2]}, {"const": 1.0}], 2, 1),
        ([{"const": 1}, {"const": True}], True, 2),
        ([{"const": 1}, {"const": "a"}, INTEGER], 2, 1),
        ([{"const": 1, "type": "string"}, {"const": 2}], 2, 1),
        ([{"const": 1, "minimum": 2}, {"const": 2}], 2, 1),
        ([{"const": 1, "nullable": True}, {"const": 2}], None, 3),
        ([{"const": [1]}, {"const": {"a": 1}}], [1], [2]),
    ],
)
def test_choices_in_a_union_keep_their_meaning(branches, good, bad):
    assert is_valid("array", {"items": {"oneOf": branches}}, [good])
    assert not is_valid("array", {"items": {"oneOf": branches}}, [bad])


def test_a_secret_choice_in_a_union_stays_secret():
    schema = {"anyOf": [{"const": "a", "writeOnly": True}, {"const": "b"}, {"const": "c"}]}
    assert faults("string", schema, "d") == [("", "one of: a, b, c", "[redacted]")]


def test_failures_in_the_branches_of_a_union_are_limited_too(monkeypatch):
    monkeypatch.setattr(f"{PACKAGE}.search.MAX_EXPLAINED", 100)
    schema = {"items": {"anyOf": [{"minimum": n} for n in range(10)]}}
    assert len(faults("array", schema, [-1] * 9)) == 9
    assert faults("array", schema, [-1] * 11) == [("/inputs", "valid document", "object")]
