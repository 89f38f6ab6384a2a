import dataclasses
import datetime
import enum
import gc
import json
import tracemalloc
import uuid
import weakref
from typing import Annotated, Any, Literal, NamedTuple, get_args

import pydantic
import pytest
from hypothesis import given, settings
from pydantic import AliasPath, BaseModel, ConfigDict, Field, Json, TypeAdapter, create_model
from pydantic_core import PydanticCustomError, core_schema
from typing_extensions import TypedDict

from common import faults, refusal, resolve, sent
from skill_errors import SkillValidationError, render, validate, validate_descriptor
from skill_errors._core.listing import Listing
from skill_errors._core.redaction.values import described
from skill_errors._validation import phrases
from skill_errors._validation.pydantic.error_types import CHOICES, MISSING
from skill_errors._validation.pydantic.report import _Report, list_errors
from skill_errors._validation.pydantic.schema import shape_of
from strategies import CASES


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]


class Point(NamedTuple):
    x: int
    y: int


@dataclasses.dataclass
class Size:
    width: int


class Span(TypedDict):
    start: int


class Counts(BaseModel, extra="allow"):
    __pydantic_extra__: dict[str, Size]


def area(width: int):
    return width**2


class Tree(BaseModel):
    child: "Tree | list[Tree] | int"


class Left(BaseModel):
    next: "Left | Right"


class Right(BaseModel):
    next: "Left | Right"


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]
Colour = enum.Enum("Colour", {"red": "r", "blue": "b, or c"})


def model(hint, config=None, **field):
    return create_model("M", __config__=config, a=(hint, Field(**field)))


def unseen(hint):
    """Make a type whose validator checks `hint`, so that its errors come without their schema."""
    return Annotated[Any, pydantic.AfterValidator(TypeAdapter(hint).validate_python)]


def refuse(value):
    raise ValueError(f"{value} is taken")


def custom(value):
    raise PydanticCustomError("even", "Not even", {"expected": "even number"})


def test_bytes_text_and_parsed_data_give_the_typed_value():
    for data in (b'{"width": 1}', '{"width": 1}', {"width": 1}, bytearray(b'{"width": 1}')):
        assert validate(Size, data) == Size(1)
    assert validate(TypeAdapter(list[int]), b"[1]") == [1]
    assert validate(list[int], "\ufeff[1]") == [1]
    assert validate(Annotated[int, {"unhashable": []}], 1) == 1
    assert validate(model(datetime.date, strict=True), b'{"a": "2026-01-02"}').a.day == 2
    assert (type(validate(int | float, '"1"')), type(validate(float | int, '"1"'))) == (int, float)


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("hint", "document", "violations"),
    [
        (Cat, [], [("", "object", "array")]),
        (Cat, {}, [("/kind", "one of: cat", None), ("/lives", "integer", None)]),
        (list[Size], [{"width": "x" * 300}], [("/0/width", "integer", "string of 300 characters")]),
        (dict[str, int], {"a/b~": {}}, [("/a~1b~0", "integer", "object")]),
        (dict[int, int], {"k": "v"}, [("/k", "key: integer", "k"), ("/k", "integer", "v")]),
        (dict[str, dict[str, int]], {"k": {"[key]": "v"}}, [("/k/[key]", "integer", "v")]),
        (dict[str, model(int, alias="[key]")], {"k": {}}, [("/k/[key]", "integer", None)]),
        (model(int | str), {"a": []}, [("/a", "integer or string", "array")]),
        (model(int | str), {}, [("/a", "integer or string", None)]),
        (model(int | None), {"a": "x"}, [("/a", "integer", "x")]),
        (Literal["1", 2], 1, [("", 'one of: "1", 2', 1)]),
        (Cat | Dog, {"kind": "x", "lives": 1}, [("/kind", "one of: cat, dog", "x")]),
        (str, 10**300, [("", "string", "integer of 301 digits")]),
        (model(Colour), {"a": 1}, [("/a", 'one of: "r", "b, or c"', 1)]),
        (model(pydantic.HttpUrl), {}, [("/a", "string (URI format)", None)]),
        (model(uuid.UUID), {"a": "x"}, [("/a", "string (UUID format)", "x")]),
        (model(int, gt=0), {"a": 0}, [("/a", "greater than 0", 0)]),
        (model(str, pattern="^a"), {"a": "b"}, [("/a", "string matching ^a", "b")]),
        (model(int, alias="A"), {"A": "x"}, [("/A", "integer", "x")]),
        (
            model(int, ConfigDict(loc_by_alias=False), alias="A"),
            {"A": "x"},
            [("/A", "integer", "x")],
        ),
        (
            model(int, validation_alias=AliasPath("b", -1)),
            {"b": [1, "x"]},
            [("/b/1", "integer", "x")],
        ),
        (model(int, validation_alias=AliasPath("b", "c")), {}, [("/b", "object", None)]),
        (model(Json[list[int]]), {"a": '["x"]'}, [("/a", "integer", '["x"]')]),
        (Pet, {"kind": "cat", "lives": "x", "cat": {"lives": 1}}, [("/lives", "integer", "x")]),
        (Pet, {"kind": "cow"}, [("/kind", "one of: cat, dog", "cow")]),
        (Pet, {}, [("/kind", "one of: cat, dog", None)]),
        (Point, [1, "x"], [("/1", "integer", "x")]),
        (Point, [1], [("/1", "integer", None)]),
        (Point, {"x": 1, "y": "x"}, [("/y", "integer", "x")]),
        (tuple[str, ...], ["a", 1], [("/1", "string", 1)]),
        (set[int], [1, "x"], [("/1", "integer", "x")]),
        (Annotated[int, pydantic.AfterValidator(refuse)], 1, [("", "integer (see message)", 1)]),
        (Annotated[int, pydantic.AfterValidator(custom)], 1, [("", "even number", 1)]),
        (
            model(Annotated[list[int], pydantic.BeforeValidator(lambda text: text.split(","))]),
            {"a": "1,x"},
            [("/a", "integer", "1,x")],
        ),
        (
            model(unseen(Pet)),
            {"a": {"kind": "cat", "lives": "x"}},
            [("/a/lives", "integer", "x")],
        ),
        (
            Tree,
            {"child": [{"child": None}]},
            [
                ("/child/0/child", "object or array or integer", None),
            ],
        ),
        (dict[int | bool, int], {"k": 1}, [("/k", "key: integer or boolean", "k")]),
        (dict[int, dict[str, int]], {"k": {"[key]": 1}}, [("/k", "key: integer", "k")]),
        (model(int, validation_alias=AliasPath("b", 0)), {}, [("/b", "array", None)]),
        (model(int, validation_alias=AliasPath("b", 0)), {"b": 1}, [("/b", "array", 1)]),
        (model(int, validation_alias=AliasPath("b", -1)), {"b": ["x"]}, [("/b/0", "integer", "x")]),
        (model(int, validation_alias=AliasPath("b", -2)), {"b": [1]}, [("/b/1", "integer", None)]),
        (
            model(int, ConfigDict(loc_by_alias=False, validate_by_name=True), alias="A"),
            {"a": "x"},
            [("/a", "integer", "x")],
        ),
        (Point, {"x": 1}, [("/y", "integer", None)]),
        (tuple[int, int], [1], [("/1", "integer", None)]),
        (
            create_model("M", a=int, b=(int, Field(default_factory=lambda data: data["a"]))),
            {"a": "x"},
            [("/a", "integer", "x")],
        ),
        (unseen(list[Cat]), [{"kind": "cat"}], [("/0/lives", "any value", None)]),
        (unseen(Pet), {"kind": "cat"}, [("/lives", "any value", None)]),
        (unseen(list[int]), [1, "x"], [("/1", "integer", "x")]),
        (
            Annotated[
                Any,
                pydantic.AfterValidator(
                    lambda _: TypeAdapter(Size).validate_python({"width": "y"})
                ),
            ],
            {"width": 1},
            [("", "integer", "object")],
        ),
        (
            create_model(
                "M", a=(int, Field(validation_alias=AliasPath("b", "c"))), b=dict[str, str]
            ),
            {"b": {"c": "x"}},
            [("/b/c", "integer", "x")],
        ),
        (Annotated[Cat | Dog, pydantic.Discriminator("kind")], 5, [("", "object", 5)]),
        (
            Annotated[
                Annotated[Cat, pydantic.Tag("cat")] | Annotated[Dog, pydantic.Tag("dog")],
                pydantic.Discriminator(lambda _: None),
            ],
            {},
            [("", "value whose kind is one of: cat, dog", "object")],
        ),
        (Span, {}, [("/start", "integer", None)]),
        (Counts, {"a": {}}, [("/a/width", "integer", None)]),
        (area, {}, [("/width", "integer", None)]),
        (tuple[str, Size], ["a", {}], [("/1/width", "integer", None)]),
        (tuple[Size, ...], [{}], [("/0/width", "integer", None)]),
        (dict[Colour, int], {"k": 1}, [("/k", 'key: one of: "r", "b, or c"', "k")]),
        (model(Json[Size]), {}, [("/a", "string holding JSON", None)]),
        (
            model(int, validation_alias=pydantic.AliasChoices("b", "c")),
            {"c": "x"},
            [("/c", "integer", "x")],
        ),
        (
            model(
                int,
                ConfigDict(loc_by_alias=False),
                validation_alias=pydantic.AliasChoices("b", "c"),
            ),
            {"c": "x"},
            [("/c", "integer", "x")],
        ),
        (
            model(int, ConfigDict(loc_by_alias=False), alias="A"),
            {"a": "x"},
            [("/A", "integer", None)],
        ),
        (
            Annotated[Size, pydantic.Tag("one")] | Annotated[dict[str, Cat], pydantic.Tag("many")],
            {"k": {"kind": "cat"}},
            [("/k/lives", "integer", None)],
        ),
        (model(Pet), {"a": {"kind": "cow"}}, [("/a/kind", "one of: cat, dog", "cow")]),
        (tuple[Size, Size], [{"width": 1}], [("/1", "object", None)]),
        (
            unseen(model(Size | int)),
            {"a": {}},
            [("/a/width", "any value", None), ("/a", "integer", "object")],
        ),
        (
            model(Annotated[Pet, pydantic.BeforeValidator(json.loads)]),
            {"a": "{}"},
            [("/a", "object", "string of 2 characters")],
        ),
    ],
)
def test_violations(hint, document, violations, as_json):
    assert faults(hint, json.dumps(document) if as_json else document) == violations


def test_every_pydantic_error_type_has_a_phrase():
    others = {"value_error", "assertion_error", "default_factory_not_called", *CHOICES}
    assert set(get_args(core_schema.ErrorType)) <= {*phrases.PHRASES, *MISSING, *others}


def test_a_validators_text_is_sent():
    error = refusal(Annotated[int, pydantic.AfterValidator(refuse)], 7)
    assert error.details["violations"][0]["message"] == "7 is taken"


def check_pointers(hint, document):
    """Every violation leads to a value that pydantic blamed, and none is left out."""
    adapter = TypeAdapter(hint)
    for data in (json.dumps(document), document)[: 1 if isinstance(document, str) else 2]:
        try:
            adapter.validate_json(data) if isinstance(data, str) else adapter.validate_python(data)
        except pydantic.ValidationError as failure:
            errors = failure.errors()
        else:
            continue
        vague = ("missing", "union_tag_invalid", "union_tag_not_found")
        inputs = [error["input"] for error in errors if error["type"] not in vague]
        found = []
        for violation in refusal(adapter, data).details["violations"]:
            pointer = violation["field"]
            if (
                violation["message"].startswith("Required field is missing")
                and violation["actual"] is None
            ):
                assert isinstance(resolve(document, pointer.rpartition("/")[0]), dict | list)
                with pytest.raises(LookupError):
                    resolve(document, pointer)
                continue
            value = resolve(document, pointer)
            if violation["expected"].startswith("key: "):
                value = pointer.rpartition("/")[2].replace("~1", "/").replace("~0", "~")
            found.append(value)
            assert value in inputs or any(error["type"] in vague for error in errors)
            shown = {dict: "object", list: "array"}.get(type(value), value)
            is_unknown = "no such field" in violation["expected"]
            # A member that is unknown to one alias is hidden in the violation of another too.
            is_repeat = violation["actual"] == "[redacted]" and "extra_forbidden" in str(errors)
            allowed = [described(value) if is_unknown else shown]
            if "'union'" in str(adapter.core_schema):  # perhaps no branch names the member
                allowed.append(described(value))
            assert is_repeat or violation["actual"] in allowed
        # Of a union, only the branches that the caller may have meant are reported.
        assert "'union'" in str(adapter.core_schema) or all(value in found for value in inputs)


@settings(max_examples=500)
@given(CASES)
def test_every_pointer_resolves_to_the_faulty_value(case):
    check_pointers(*case)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        (b" \n", "empty"),
        (b'{"a": 1,\n "b"}', "line 2 column 5"),
        (b"\x89PNG\xff\xfe", "binary"),
        ('{"a": "é"}'.encode("cp1252"), "UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b'"\\ud83d"', "escape"),
        ('"\ud83d"', "UTF-8"),
        (b'{"a": NaN}', "line 1 column 7"),
        (b"1" * 5000, "out of range"),
        (b"[-Infinity]", "line 1 column"),
    ],
)
def test_what_is_not_json_names_the_cause(body, cause):
    (violation,) = sent(refusal(Any, body))["details"]["violations"]
    assert violation["field"] == ""
    assert cause in violation["message"]


def test_odd_numbers_are_shown():
    assert faults(list[int], b"[1e999, NaN]") == [
        ("/0", "finite number", "Infinity"),
        ("/1", "finite number", "NaN"),
    ]
    assert validate(str, b'"NaN"') == "NaN"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_other_unicode_encodings_are_read(encoding):
    assert validate(list[str], '[\r\n"é"]'.encode(encoding)) == ["é"]


def test_a_thousand_are_listed_and_the_rest_counted():
    assert "total" not in sent(refusal(list[int], ["x"] * 1000))["details"]
    details = sent(refusal(list[int], ["x"] * 1001))["details"]
    assert (len(details["violations"]), details["total"]) == (1000, 1001)


@pytest.mark.parametrize("key", ["k" * 55_000, "é" * 400])
def test_the_response_stays_within_its_size(key):
    error = refusal(dict[str, list[int]], {key: ["\0" * 300] * 2000})
    assert len(render(error).body) <= 256 * 1024
    assert all(
        v["field"] == "" or resolve({key: [0] * 2000}, v["field"]) == 0
        for v in error.details["violations"]
    )


def test_errors_that_are_too_many_to_fetch_are_only_counted():
    tracemalloc.start()
    error = refusal(list[int], b"[%snull]" % (b"null," * 200_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (violation,) = error.details["violations"]
    assert (violation["field"], "200001" in violation["message"]) == ("", True)
    assert peak < 10_000_000


@pytest.mark.parametrize("levels", [20, 190])
@pytest.mark.parametrize("parse", [str, json.loads])
def test_a_small_body_with_millions_of_errors_is_refused_before_pydantic_tries(levels, parse):
    body = parse('{"next":' * levels + "1" + "}" * levels)
    assert faults(Left, body) == [("", "less deeply nested value", "object")]


def test_deep_documents_that_are_cheap_to_check_pass():
    class Even(BaseModel):
        odd: "Even | Odd | None"

    class Odd(BaseModel):
        even: "Even | Odd | None"

    Even.model_rebuild()
    assert validate(Even, '{"odd":{"even":' * 40 + "null" + "}}" * 40).odd.even
    assert validate(Tree, '{"child":[' * 40 + "]}" * 40).child


def test_a_recursive_unions_errors_merge():
    assert faults(Left, '{"next":' * 12 + "1" + "}" * 12) == [("/next" * 12, "object", 1)]


@settings(max_examples=500)
@given(CASES)
def test_the_quick_path_gives_what_the_general_one_does(case):
    adapter, document = TypeAdapter(case[0]), case[1]
    try:
        adapter.validate_python(document)
    except pydantic.ValidationError as failure:
        shape, listings = shape_of(adapter.core_schema), []
        # Renaming switches the quick path off. The first pass teaches it the words.
        for rename in (lambda path: path, None):
            listings.append(Listing())
            list_errors(listings[-1], failure.errors(), shape, document, rename=rename)
        assert listings[0].details() == listings[1].details()


class Strict(BaseModel, strict=True):
    day: datetime.datetime
    key: uuid.UUID
    colour: Colour
    pair: tuple[int, int]


def test_parsed_json_gives_what_its_bytes_do():
    document = {
        "day": "2026-01-02T03:04:05",
        "key": str(uuid.uuid4()),
        "colour": "r",
        "pair": [1, 2],
    }
    value = validate(Strict, json.dumps(document))
    assert validate(Strict, document) == value == validate(Strict, dict(value))
    assert faults(Strict, document | {"day": "x"}) == faults(
        Strict, json.dumps(document | {"day": "x"})
    )


def test_the_keys_of_a_strict_dict_are_read_as_jsons():
    assert validate(dict[pydantic.StrictInt, int], {"1": 2}) == {1: 2}


@pytest.mark.parametrize("value", [(1,), {1}, [b"x"], {1: 2}, ["\ud83d"], [Colour.red]])
def test_python_objects_stay_what_they_are(value):
    assert validate(Any, value) is value


@pytest.mark.parametrize(
    ("inner", "choices"),
    [(Literal["a or b", "c", 1], "one of: a or b, c, 1"), (Literal["a"], "one of: a")],
)
def test_choices_are_read_from_a_model_whose_schema_we_lack(inner, choices):
    assert faults(unseen(inner), 7) == [("", choices, 7)]


def test_a_pointer_that_would_be_too_long_stops_at_an_ancestor_and_its_value():
    key = "k" * 300
    document = {key: {key: "x"}}
    assert faults(dict[str, dict[str, int]], document) == [(f"/{key}", "integer", "object")]


def test_errors_of_one_message_at_one_place_of_the_schema_stay_apart():
    document = [{}, {"width": "x"}, {}, {"width": "y"}]
    assert faults(list[Size], document) == [
        ("/0/width", "integer", None),
        ("/1/width", "integer", "x"),
        ("/2/width", "integer", None),
        ("/3/width", "integer", "y"),
    ]


def test_a_usual_error_comes_after_the_union_that_is_before_it():
    hint = list[create_model("M", a=int | bool, b=int)]
    fields = [field for field, _, _ in faults(hint, [{"a": "x", "b": "x"}] * 2)]
    assert fields == ["/0/a", "/0/b", "/1/a", "/1/b"]


def test_choices_that_cannot_be_read_are_given_as_pydantic_wrote_them():
    assert faults(unseen(Literal[Colour.red]), 7) == [("", f"one of: {Colour.red!r}", 7)]


def asserts(value):
    raise AssertionError("Too late")


@pytest.mark.parametrize(
    ("hint", "document", "message"),
    [
        (Pet, {}, "Required field is missing"),
        (Pet, {"kind": "cow"}, "Invalid enum value"),
        (model(int, validation_alias=AliasPath("b", 0)), {"b": 1}, "Input should be an array"),
        (model(int, validation_alias=AliasPath("b", 0)), {}, "Required field is missing"),
        (model(int, gt=0), {"a": 0}, "Input should be greater than 0"),
        (Annotated[int, pydantic.AfterValidator(asserts)], 1, "Too late"),
    ],
)
def test_messages(hint, document, message):
    assert [v.message for v in refusal(hint, document).violations] == [message]


@pytest.mark.parametrize("sent", ["hunter2", {"a": "hunter2"}, ["a", "b", "hunter2"]])
def test_a_validator_cannot_quote_what_has_no_place_in_a_tuple_of_secrets(sent):
    def careless(value):
        raise ValueError(f"Cannot read {value}")

    pair = tuple[pydantic.SecretStr, pydantic.SecretStr]
    hint = model(Annotated[pair, pydantic.BeforeValidator(careless)])
    assert "hunter2" not in str(refusal(hint, {"a": sent}).details)


def test_a_secret_is_found_in_an_object_that_a_validator_makes_a_list_of():
    def careless(value):
        raise ValueError(f"Cannot read {list(value.values())}")

    hint = Annotated[list[model(pydantic.SecretStr)], pydantic.BeforeValidator(careless)]
    assert "hunter2" not in str(refusal(hint, {"first": {"a": "hunter2"}}).details)


def test_parsed_json_reaches_a_validator_as_json():
    hint = Annotated[Any, pydantic.AfterValidator(lambda _, info: info.mode)]
    assert validate(list[hint], [1]) == ["json"]


def test_an_error_that_has_been_met_before_takes_the_quick_path(monkeypatch):
    taken, take = [], _Report.take
    monkeypatch.setattr(_Report, "take", lambda *given: taken.append(1) or take(*given))
    assert len(faults(list[model(int)], [{"a": "x"}, {}] * 50)) == 100
    assert len(taken) == 2


def test_a_pointer_that_is_too_long_does_not_take_the_quick_path():
    key = "k" * 497
    listed = faults(list[model(int, alias=key)], [{key: "x"}] * 12)
    assert [field for field, _, _ in listed[9:]] == [f"/9/{key}", "/10", "/11"]


@pytest.mark.parametrize(
    "check",
    [
        lambda: validate(Size, {}),
        lambda: validate(Size, b"{"),
        lambda: validate(Annotated[int, pydantic.AfterValidator(refuse)], b"1"),
        lambda: validate(Left, '{"next":' * 10 + "1" + "}" * 10),
        lambda: validate(list[int], [None] * 50_001),
        lambda: validate_descriptor({}),
    ],
)
def test_a_refusal_chains_nothing_and_frees_the_callers_locals_at_once(check):
    def handler():
        local = Size(1)
        try:
            check()
        except SkillValidationError as error:
            assert (error.__cause__, error.__context__) == (None, None)
        return weakref.ref(local)

    handler()  # building a schema leaves garbage of pydantic's own
    gc.disable()
    try:
        assert handler()() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("wrap", [lambda hint: hint, TypeAdapter])
def test_a_model_that_is_built_late_reads_parsed_json_as_its_bytes(wrap):
    late = model(datetime.date, ConfigDict(strict=True, defer_build=True))
    assert validate(wrap(late), {"a": "2026-01-02"}).a.day == 2


def test_a_fault_inside_a_string_of_json_says_where_it_is():
    options = create_model("Options", copies=int, pages=int, colour=bool)
    error = refusal(create_model("Job", options=Json[options]), {"options": '{"copies": "many"}'})
    assert [(v.field, v.expected, v.message.partition(",")[0]) for v in error.violations] == [
        ("/options", "integer", "At /copies in this JSON: Input should be a valid integer"),
        ("/options", "integer", "At /pages in this JSON: Required field is missing"),
        ("/options", "boolean", "At /colour in this JSON: Required field is missing"),
    ]
