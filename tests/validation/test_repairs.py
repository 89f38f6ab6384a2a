"""A violation's message says enough for the caller to repair the call at the first attempt."""

import re
from datetime import date
from typing import Annotated, Any, Literal, NotRequired

import pytest
from pydantic import BaseModel, Field, SecretStr, TypeAdapter, create_model
from typing_extensions import TypedDict

from common import refusal
from inputs_support import INTEGER, descriptor, details, faults, is_valid

pytest.importorskip("jsonschema_rs")

MISSING = "Required field is missing"
REFUSED = "Extra inputs are not permitted"


def closed(**fields):
    return create_model("_".join(fields), __config__={"extra": "forbid"}, **fields)


def by_pydantic(holder, document):
    return refusal(holder, document).details["violations"]


def by_schema(holder, document):
    skill = descriptor("object", TypeAdapter(holder).json_schema())
    return details(skill, {"x": document})["violations"]


@pytest.fixture(params=[by_pydantic, by_schema])
def messages(request):
    """Return the messages for a value of some type, or for none if it is left out."""

    def listed(hint, *value):
        document = {"value": value[0]} if value else {}
        return sorted(each["message"] for each in request.param(closed(value=hint), document))

    return listed


Count = Annotated[int, Field(ge=1, le=50)]
Attendee = closed(email=Annotated[str, Field(pattern="@")], optional=(bool, False))
Insert = closed(op=Literal["insert"], line=int)
Delete = closed(op=Literal["delete"], lines=(int, 1))
Tagged = Annotated[Insert | Delete, Field(discriminator="op")]


class Tree(BaseModel):
    children: list["Tree"]


class Point(TypedDict):
    x: int
    label: NotRequired[str]


CONTAINERS = [
    (Attendee, "object with email (string matching '@')"),
    (Point, "object with x (integer)"),
    (closed(userId=Any, day=date), "object with userId and day (string (date format))"),
    (closed(user=(int, Field(alias="userId"))), "object with userId (integer)"),
    (list[Count], "array of items (integer, at least 1, at most 50)"),
    (list[Attendee], "array of items (object with email (string matching '@'))"),
    (tuple[int, str], "array with item 0 (integer) and item 1 (string)"),
    (tuple[int, ...], "array of items (integer)"),
    (Tree, "object with children (array of items (object))"),
]


@pytest.mark.parametrize(("hint", "description"), CONTAINERS)
def test_a_container_is_described_if_it_is_missing_or_of_another_type(messages, hint, description):
    assert messages(hint, "ana") == [f"Input should be an {description}"]
    assert messages(hint) == [f"{MISSING}. Expected {description}"]


def test_each_branch_of_a_union_is_described(messages):
    branches = (
        "object with op (one of: insert) and line (integer), or object with op (one of: delete)"
    )
    assert messages(Tagged) == [f"{MISSING}. Expected {branches}"]


def test_a_long_description_loses_detail_and_is_never_cut(messages):
    wide = closed(**{f"member_{n}": int for n in range(40)})
    assert messages(wide, 1) == ["Input should be an object"]
    assert messages(list[wide], 1) == ["Input should be an array of items (object)"]


@pytest.mark.parametrize(
    ("hint", "more"),
    [
        (int, ""),
        (Any, ""),
        (Literal["a", "b"], ""),
        (Count, ". Expected integer, at least 1, at most 50"),
        (Count | Literal["all"], ". Expected integer, at least 1, at most 50, or one of: all"),
        (Annotated[str, Field(pattern=re.compile("^a"))], ". Expected string matching '^a'"),
        (Annotated[str, Field(max_length=3)], ". Expected string, length of at most 3"),
    ],
)
def test_a_missing_value_has_its_limits(messages, hint, more):
    assert messages(hint) == [MISSING + more]


def test_a_missing_string_has_its_format():
    (violation,) = by_schema(closed(day=date), {})
    assert violation["expected"] == "string"
    assert violation["message"] == f"{MISSING}. Expected string (date format)"


def test_the_name_that_was_meant_comes_with_its_limits(messages):
    assert messages(closed(max_results=(Count, 10)), {"maxResults": 100}) == [
        f'{REFUSED}. Did you mean "max_results"? It expects integer, at least 1, at most 50'
    ]


@pytest.mark.parametrize(
    ("sent", "is_asked"),
    [({"q": "a", "page": 1}, True), ({"q": "a"}, False), ({"q": "a", "z": 1, "page": 1}, False)],
)
def test_one_unknown_name_is_taken_for_the_one_that_is_missing(messages, sent, is_asked):
    asked = 'Did you mean "query"? It expects string'
    ending = asked if is_asked else "The allowed names are: query, page"
    assert messages(closed(query=str, page=int), sent)[0] == f"{REFUSED}. {ending}"


@pytest.mark.parametrize("union", [Tagged, Insert | Delete])
@pytest.mark.parametrize(
    ("stray", "more"),
    [
        ({"type": "insert"}, '. Did you mean "op" where you sent "type"?'),
        ({"Op": "add"}, '. Did you mean "op" where you sent "Op"?'),
        ({"type": "add"}, ""),
        ({"password": "insert"}, ""),
        ({"postgres://ana:hunter2@db/x": "insert"}, ""),
    ],
)
def test_a_stray_member_is_taken_for_a_missing_tag(messages, union, stray, more):
    assert messages(union, {"line": 1} | stray) == [MISSING + more]


def test_nothing_is_asked_about_the_members_of_a_secret(messages):
    assert messages(closed(password=Tagged), {"password": {"type": "insert"}}) == [MISSING]
    assert messages(Tagged | SecretStr, {"type": "insert"}) == [MISSING]


def test_a_misspelt_name_chooses_among_alternative_members(messages):
    assert messages(closed(any_of=int) | closed(all_of=Count), {"allOf": 1}) == [
        f'{REFUSED}. Did you mean "all_of"? It expects integer, at least 1, at most 50',
        f"{MISSING}. Send all_of (integer, at least 1, at most 50)",
    ]


LIMIT = {"anyOf": [INTEGER | {"maximum": 9}, {"const": "all"}]}


@pytest.mark.parametrize(
    ("type", "schema", "value", "expected"),
    [
        ("integer", LIMIT, "all", "integer"),
        ("integer", LIMIT, 10, "at most 9"),
        ("string", LIMIT, 1, "one of: all"),
        ("integer", {"$ref": "#/$defs/limit", "$defs": {"limit": LIMIT}}, "all", "integer"),
        ("integer", {"type": "number"}, 1.5, "integer"),
        ("integer", {"type": ["string", "integer"]}, "a", "integer"),
        ("number", {"enum": [1, 2.5, True, "a"]}, 3, "one of: 1, 2.5"),
    ],
)
def test_nothing_is_expected_that_the_parameters_type_refuses(type, schema, value, expected):
    assert faults(type, schema, value) == [("", expected, value)]


def test_the_parameters_type_does_not_apply_where_its_schema_recurs():
    schema = {"anyOf": [INTEGER, {"type": "array", "items": {"$ref": "#"}}]}
    assert is_valid("array", schema, [1, [2]])
    assert faults("array", schema, ["a"]) == [("/0", "integer or array", "a")]


@pytest.mark.parametrize(
    ("hint", "value", "message"),
    [
        (str, 1, "Expected string or null"),
        (Count, 0, "Expected at least 1 or null"),
        (Literal["a", "b"], "c", "Invalid enum value"),
        (list[str], "a", "Input should be an array of items (string)"),
    ],
)
def test_null_gets_no_message_of_its_own(hint, value, message):
    (violation,) = by_schema(closed(value=hint | None), {"value": value})
    assert violation["message"] == message
