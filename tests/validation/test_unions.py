"""A union reports the branch that the caller chose, and cannot cost exponential work."""

import json
from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, BeforeValidator, Discriminator, Field, Json, Tag, create_model
from typing_extensions import TypeAliasType

from common import faults, refusal
from skill_errors import validate
from skill_errors._validation.pydantic.place import Place


class Text(BaseModel):
    type: Literal["text"]
    text: str


class Image(BaseModel):
    detail: Literal["low", "high"] = "low"
    type: Literal["image"]
    url: str


class Audio(BaseModel):
    type: Literal["audio"] = "audio"
    data: str


class System(BaseModel):
    role: Literal["system", "developer"]
    content: str


class User(BaseModel):
    role: Annotated[Literal["user"], BeforeValidator(str.lower)]
    content: str | list[Text | Image]


class Tool(BaseModel):
    role: Literal["tool"]
    content: str
    call_id: str


Message = System | User | Tool
Visual = TypeAliasType("Visual", Text | Image)
Tagged = Annotated[Text | Image, Field(discriminator="type")]
ROLES = "one of: system, developer, user, tool"


@pytest.mark.parametrize(
    ("hint", "document", "violations"),
    [
        (
            Message,
            {"role": "user", "content": [{"type": "input_text", "text": "hi"}]},
            [("/content/0/type", "one of: text, image", "input_text")],
        ),
        (
            Message,
            {"role": "USER", "content": [{"type": "text"}]},
            [("/content/0/text", "string", None)],
        ),
        (Message, {"role": "user", "content": 5}, [("/content", "string or array", 5)]),
        (Message, {"role": "tool"}, [("/content", "string", None), ("/call_id", "string", None)]),
        (Message, {"role": "robot"}, [("/role", ROLES, "robot")]),
        (Message, {}, [("/role", ROLES, None)]),
        (Message, [], [("", "object", "array")]),
        (Message | str, {"role": "robot"}, [("/role", ROLES, "robot")]),
        (
            Text | Image,
            {"type": "image", "url": "u", "detail": "x"},
            [("/detail", "one of: low, high", "x")],
        ),
        (Text | Audio, {}, [("/data", "string", None)]),
        (Visual | Audio, {"type": "audio"}, [("/data", "string", None)]),
        (Visual | Audio, {"type": "image"}, [("/url", "string", None)]),
        (Tagged | Audio, {"type": "audio"}, [("/data", "string", None)]),
        (Tagged | Audio, {"type": "x"}, [("/type", "one of: text, image, audio", "x")]),
        (str | list[int], ["x"], [("/0", "integer", "x")]),
        (
            str | Annotated[list[int], Field(max_length=1)],
            [1, 2],
            [("", "length of at most 1", "array")],
        ),
        (
            create_model("A", a=int) | create_model("B", b=int),
            {},
            [("", "object with a or b", "object")],
        ),
        (
            Literal["Paris, France"] | int | Literal["Rome"],
            [],
            [("", 'integer or one of: "Paris, France", "Rome"', "array")],
        ),
        (Literal["true", "maybe"], "x", [("", 'one of: "true", "maybe"', "x")]),
    ],
)
def test_the_chosen_branch(hint, document, violations):
    assert faults(hint, json.dumps(document)) == violations


def test_each_item_of_a_list_chooses_for_itself():
    document = [{"type": "text"}, {"type": "image"}, {"type": "x"}] * 400
    details = refusal(list[Text | Image], document).details
    fields = [violation["field"] for violation in details["violations"]]
    assert (fields[:3], len(fields), details["total"]) == (
        ["/0/text", "/1/url", "/2/type"],
        1000,
        1200,
    )


def test_a_union_inside_a_string_of_json():
    hint = create_model("Holder", part=Json[Text | Image])
    (violation,) = refusal(hint, {"part": '{"type": "image"}'}).violations
    assert violation.message == "At /url in this JSON: Required field is missing"


def test_no_error_is_lost_when_a_validator_picks_the_branch():
    picking = Annotated[System | Text, BeforeValidator(Tool.model_validate)]
    (violation,) = refusal(picking, {"role": "x", "content": 1, "call_id": "a"}).violations
    assert "Invalid enum value" in violation.message
    assert "valid string" in violation.message


def test_a_union_as_deep_as_pydantic_reads():
    hint = create_model("Link", next="Link | int")
    assert faults(hint, chain(95, "null")) == [("/next" * 95, "object or integer", None)]
    assert len(faults(hint, chain(199, "null"))) == 1


def recursive(wrap=lambda union, **_: union, **field):
    """Make two models, each of which may hold either."""
    left, right = (
        create_model(name, next=("Node", Field(None, **field)), n=(int, Field(0, ge=0)))
        for name in ("Left", "Right")
    )
    node = wrap(left | right, left=left, right=right)
    for model in (left, right):
        model.model_rebuild(_types_namespace={"Node": node})
    return left


def chain(levels, end):
    return '{"next":' * levels + end + "}" * levels


def below_a_function(union, **_):
    plain = Annotated[union, Tag("model")] | Annotated[str, Tag("text")]
    return Annotated[plain, Discriminator(lambda v: "text" if isinstance(v, str) else "model")]


COSTLY = {
    "smart": recursive(),
    "left to right": recursive(union_mode="left_to_right"),
    "a validator that picks nothing": recursive(
        lambda u, **_: Annotated[u, BeforeValidator(lambda v: v)]
    ),
    "below a discriminator function": recursive(below_a_function),
}


@pytest.mark.parametrize("name", COSTLY)
@pytest.mark.parametrize("levels", [20, 40, 190])
@pytest.mark.parametrize("end", ["1", '{"n": -1}'])
def test_a_small_document_with_millions_of_errors_is_refused(name, levels, end):
    (violation,) = refusal(COSTLY[name], chain(levels, end)).violations
    assert (violation.field, "discriminator" in violation.message) == ("", True)


def test_python_objects_are_guarded_too():
    document = json.loads(chain(40, "1")) | {"not JSON": ()}
    assert faults(COSTLY["smart"], document) == [("", "less deeply nested value", "object")]


def test_a_union_of_lists_is_guarded_too():
    nested = TypeAliasType("nested", "list[nested] | tuple[nested, ...] | int")
    assert faults(nested, "[" * 40 + "null" + "]" * 40) == [
        ("", "less deeply nested value", "array")
    ]


def test_a_cycle_is_refused():
    document = {}
    document["next"] = document
    assert faults(COSTLY["smart"], document) == [("", "less deeply nested value", "object")]


def test_a_valid_document_of_half_a_million_checks_is_accepted():
    assert validate(COSTLY["smart"], chain(17, "{}")).next.next


def picks(union, left, **_):
    return Annotated[union, BeforeValidator(left.model_validate)]


def by_function(union, left, right):
    branches = Annotated[left, Tag("left")] | Annotated[right, Tag("right")]
    return Annotated[branches, Discriminator(lambda _: "left")]


@pytest.mark.parametrize("wrap", [picks, by_function])
def test_a_deep_document_whose_branches_are_picked_is_accepted(wrap):
    assert validate(recursive(wrap), chain(60, "{}")).next.next


def test_a_validator_that_needs_its_context_is_not_taken_for_cheap():
    def needs_more(value: Any):
        raise LookupError

    hint = recursive(lambda union, **_: Annotated[union, BeforeValidator(needs_more)])
    assert faults(hint, chain(40, "{}")) == [("", "less deeply nested value", "object")]


def test_a_union_below_a_dict_is_guarded_too():
    hint = recursive(lambda union, **_: dict[str, union])
    document = '{"next":{"k":' * 40 + "1" + "}}" * 40
    assert faults(hint, document) == [("", "less deeply nested value", "object")]


def test_only_the_tagged_branch_counts_towards_the_cost():
    costly = create_model("Costly", type=Literal["costly"], tree=COSTLY["smart"])
    cheap = create_model("Cheap", type=Literal["cheap"], tree=Any)
    hint = Annotated[costly | cheap, Field(discriminator="type")]
    tree = json.loads(chain(40, "1"))
    assert validate(hint, {"type": "cheap", "tree": tree}).tree == tree
    assert faults(hint, {"type": "costly", "tree": tree}) == [
        ("", "less deeply nested value", "object")
    ]


def expression(op_last=False, default=False, **leaf):
    """Return `And | Or | Leaf`, of which only the last has no tag."""
    branches = []
    for op in ("and", "or"):
        fields = [("op", (Literal[op], op if default else ...)), ("args", "list[Node]")]
        branches.append(create_model(op.title(), **dict(fields[:: -1 if op_last else 1])))
    node = branches[0] | branches[1] | create_model("Leaf", field=str, value=int, **leaf)
    for branch in branches:
        branch.model_rebuild(_types_namespace={"Node": node})
    return node


@pytest.mark.parametrize(
    "hint",
    [expression(), expression(op_last=True), expression(default=True)],
    ids=["tag first", "tag last", "default tag"],
)
@pytest.mark.parametrize("depth", [0, 1, 6])
@pytest.mark.parametrize(
    ("leaf", "violations"),
    [
        ({"field": "a", "value": "x"}, [("/value", "integer", "x")]),
        ({}, [("/field", "string", None), ("/value", "integer", None)]),
        ({"op": "or"}, [("/args", "array", None)]),
        ({"op": "or", "field": "a"}, [("/args", "array", None)]),
        ({"op": "xor", "args": []}, [("/op", "one of: and, or", "xor")]),
        ({"op": "eq", "field": "a"}, [("/value", "integer", None)]),
        ([], [("", "object", "array")]),
        (5, [("", "object", 5)]),
    ],
)
def test_where_only_some_branches_have_a_tag(hint, depth, leaf, violations):
    for level in range(depth):
        leaf = {"op": ("and", "or")[level % 2], "args": [{"field": "b", "value": 1}, leaf]}
    assert faults(hint, leaf) == [("/args/1" * depth + at, *rest) for at, *rest in violations]


Plain = create_model("Plain", words=str)
Loose = create_model("Loose", type=str, size=int)
Moded = create_model("Moded", mode=(Literal["x", "y"], "x"), size=int)
Mixed = TypeAliasType("Mixed", Text | Plain)


@pytest.mark.parametrize(
    ("hint", "document", "fields"),
    [
        (Text | Plain, {"type": "text"}, ["/text"]),
        (Text | Plain, {"words": 1}, ["/words"]),
        (Text | Plain, {"type": "x"}, ["/type"]),
        (Text | Loose, {"type": "x"}, ["/size"]),
        (Text | Loose, {"type": "text"}, ["/text"]),
        (Text | dict[str, int], {"type": "text"}, ["/text"]),
        (Text | dict[str, str], {"type": "x", "n": 1}, ["/n"]),
        (Tagged | Plain, {"type": "image"}, ["/url"]),
        (Tagged | Plain, {}, ["/words"]),
        (Mixed | Image, {"type": "image"}, ["/url"]),
        (Mixed | Image, {"type": "text"}, ["/text"]),
        (Mixed | Image, {}, ["/words"]),
        (Moded | Plain, {"size": "x"}, ["/size"]),  # choices alone make no tag
    ],
)
def test_a_valid_value_is_never_blamed(hint, document, fields):
    assert [field for field, _, _ in faults(hint, document)] == fields


@pytest.mark.parametrize(
    ("hint", "text"),
    [
        (expression(), '{"op":"and","args":[' * 10 + "{}" + "]}" * 10),
        (expression(op_last=True), '{"op":"or","args":[' * 10 + "{}" + "]}" * 10),
        (COSTLY["smart"], chain(12, "1")),
    ],
    ids=["tag first", "tag last", "no tag"],
)
def test_few_of_a_deep_unions_thousands_of_errors_are_followed(hint, text, monkeypatch):
    followed, follow = [], Place.follow
    monkeypatch.setattr(Place, "follow", lambda *given: followed.append(1) or follow(*given))
    assert len(faults(hint, text)) <= 2
    assert len(followed) < 100
