import copy
import gc
import json
import pickle
import random
import socket
import subprocess
import sys
import threading
import weakref
from typing import Literal

import pytest
from pydantic import BaseModel, SecretStr

from skill_errors import SkillValidationError, validate_descriptor, validate_inputs
from skill_errors._validation import inputs as module
from support import ROOT, SECRET, brief, resolve, sent

jsonschema_rs = pytest.importorskip("jsonschema_rs")

SAMPLE = json.loads((ROOT / "tests" / "samples" / "descriptor.json").read_bytes())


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


def nested(levels, value):
    for _ in range(levels):
        value = [value]
    return value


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


INTEGER = {"type": "integer"}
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
        [("/0", "integer", "a"), ("/1", "no such field", 2)],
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
        [("/n~0", "integer", "a"), ("/z", "no such field", 1)],
    ),
    (
        "object",
        {"allOf": [{"properties": {"a": INTEGER}}], "unevaluatedProperties": False},
        {"a": "x", "b": 1},
        [("/b", "no such field", 1), ("/a", "integer", "x")],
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


def test_branches_without_a_tag_are_all_reported():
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


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": {"minimum": 2}}},
        {"$ref": "#/definitions/a/allOf/0", "definitions": {"a": {"allOf": [{"minimum": 2}]}}},
        {"$ref": "#a", "$defs": {"a": {"$anchor": "a", "minimum": 2}}},
        {"$id": "urn:a:b", "$ref": "urn:a:b#/$defs/a", "$defs": {"a": {"minimum": 2}}},
        {
            "$id": "https://example.com/a",
            "$ref": "b",
            "$defs": {"b": {"$id": "b", "$ref": "#/$defs/c", "$defs": {"c": {"minimum": 2}}}},
        },
        {"$ref": "#/$defs/a~0", "$defs": {"a~": {"minimum": 2}}},
        {"$ref": "#a", "$defs": {"a": {"$dynamicAnchor": "a", "minimum": 2}}},
        {"$id": "urn:a:b#", "$ref": "urn:a:b#/$defs/a", "$defs": {"a": {"minimum": 2}}},
    ],
)
def test_references_within_a_schema_work(schema):
    assert faults("integer", schema, 1) == [("", "at least 2", 1)]


def chain(length, times):
    links = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * times} for n in range(length)}
    return {"$ref": "#/$defs/d0", "$defs": links | {f"d{length}": {}}}


def deep_schema(levels):
    return {"items": deep_schema(levels - 1)} if levels else {}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"properties": {"a": {"minimum": "1"}}}, "JSON Schema at '/properties/a/minimum'"),
        ({"$ref": "other.json"}, "another document"),
        ({"$ref": "https://json-schema.org/draft/2020-12/schema"}, "another document"),
        ({"$ref": "#/$defs/none"}, "does not lead to a subschema"),
        ({"$ref": "#/allOf/1", "allOf": [{}]}, "does not lead to a subschema"),
        ({"$ref": "#/const", "const": {"$ref": "other.json"}}, "another document"),
        ({"$dynamicRef": "#a"}, "not supported"),
        ({"$ref": "#"}, "refers to itself"),
        ({"not": {"anyOf": [{"$ref": "#"}]}}, "refers to itself"),
        (chain(1000, 1), "through over 32"),
        (chain(14, 2), "over 10,000 subschemas"),
        (deep_schema(101), "over 100 levels"),
        ({"prefixItems": [{}] * 20_000}, "over 20,000"),
        (
            chain(11, 2) | {"prefixItems": [{"$ref": "#", "unevaluatedItems": False}] * 3},
            "over 20,000",
        ),
        ({"pattern": "("}, "pattern '\\('"),
        ({"patternProperties": {"(?=a)": True}}, "linear time"),
        ({"pattern": "(a{1000}){1000}"}, "too large"),
        ({"allOf": [{"pattern": f"a{n}"} for n in range(201)]}, "patterns are over 200"),
        ({"const": float("nan")}, "not JSON"),
        ({"const": "\ud83d"}, "not JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_schema_that_cannot_be_used_is_the_descriptors_fault(schema, cause):
    with pytest.raises(ValueError, match=f"Parameter 'x' .*{cause}"):
        validate_inputs(descriptor("array", schema, required=False), {})


def test_other_misuse_gets_a_clear_error():
    with pytest.raises(ValueError, match=r"Parameter 'x' .* type 'str' is not one of string"):
        validate_inputs(descriptor("str"), {"x": ""})
    with pytest.raises(ValueError, match=r"Parameter 'text' .* same name"):
        validate_inputs(validate_descriptor(SAMPLE | {"inputs": SAMPLE["inputs"] * 2}), {})
    with pytest.raises(TypeError, match="validate_descriptor"):
        validate_inputs(SAMPLE, {})


def test_nothing_is_fetched_or_read(tmp_path):
    (tmp_path / "a.json").write_text('{"minimum": 5}')
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.json"
        for address in (url, (tmp_path / "a.json").as_uri()):
            for schema in ({"$ref": address}, {"$id": address + "2", "$ref": "a.json"}):
                with pytest.raises(ValueError, match="another document"):
                    validate_inputs(descriptor("integer", schema), {"x": 1})
            assert validate_inputs(descriptor("integer", {"$schema": address}), {"x": 1})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_pattern_does_not_backtrack():
    assert len(faults("string", {"pattern": "^(a+)+$"}, "a" * 100_000 + "!")) == 1


TREE = {"type": "array", "items": {"$ref": "#"}}
TOO_DEEP = [("/inputs", "less deeply nested value", "object")]


def test_a_recursive_schema_takes_inputs_up_to_the_limit():
    assert faults("array", TREE, nested(98, "a")) == [("/0" * 98, "array", "a")]
    assert validate_inputs(descriptor("array", TREE), {"x": nested(97, [])})
    assert faults("array", TREE, nested(100_000, [])) == TOO_DEEP
    loop = []
    loop += [loop, loop]
    assert faults("array", TREE, loop) == TOO_DEEP


def test_the_longest_chain_at_the_greatest_depth_fits_in_a_threads_stack():
    schema = chain(14, 1)
    schema["$defs"]["d14"] = TREE
    skill, results = descriptor("array", schema), []
    usual = threading.stack_size(4 * 2**20)
    thread = threading.Thread(
        target=lambda: results.append(validate_inputs(skill, {"x": nested(97, [])}))
    )
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert results == [{"x": nested(97, [])}]
    assert faults("array", schema, nested(97, 1)) == TOO_DEEP


def test_work_that_doubles_at_each_level_is_bounded():
    links = {f"d{n}": {"anyOf": [{"items": {"$ref": f"#/$defs/d{n + 1}"}}] * 2} for n in range(60)}
    schema = {"$ref": "#/$defs/d0", "$defs": links | {"d60": INTEGER}}
    # Newer versions of the library remember enough to find the fault.
    assert faults("array", schema, nested(60, "a")) in (TOO_DEEP, [("/0" * 60, "integer", "a")])
    assert faults("array", {"anyOf": [TREE, TREE]}, nested(12, 1)) == [("/0" * 12, "array", 1)]


def test_a_call_may_follow_only_so_many_references(monkeypatch):
    monkeypatch.setattr("skill_errors._validation.json_schema.MAX_STEPS", 100)
    schema = {"items": {"$ref": "#/$defs/a"}, "$defs": {"a": INTEGER}}
    assert validate_inputs(descriptor("array", schema), {"x": list(range(100))})
    assert faults("array", schema, list(range(101))) == TOO_DEEP


def test_a_large_tree_of_tagged_branches_is_not_too_costly():
    def tree(levels, leaf):
        children = [tree(levels - 1, leaf) for _ in range(2 if levels < 10 else 1) if levels]
        return {"children": children, "type": "j" if levels else leaf}

    members = {"children": {"items": {"$ref": "#"}}}
    schema = {"anyOf": [{"properties": members | {"type": {"const": k}}} for k in "abcdefghij"]}
    assert validate_inputs(descriptor("object", schema), {"x": tree(20, "a")})
    assert len(faults("object", schema, tree(20, "z"))) == 512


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


def random_value(rng, depth):
    kinds = [lambda: rng.choice([None, True, 0, 1, 2.5, "", "a", "ab"])]
    if depth:
        kinds += [
            lambda: [random_value(rng, depth - 1) for _ in range(rng.randrange(3))],
            lambda: {k: random_value(rng, depth - 1) for k in rng.sample("abc", rng.randrange(3))},
        ]
    return rng.choice(kinds)()


def random_schema(rng, depth):
    def inner():
        return random_schema(rng, depth - 1) if rng.random() < 0.9 else rng.random() < 0.5

    def below():
        return {"$ref": "#"} if rng.random() < 0.2 else inner()

    makers = {
        "type": lambda: rng.sample(["object", "array", "string", "integer", "null"], 2),
        "enum": lambda: [random_value(rng, 1) for _ in range(3)],
        "required": lambda: rng.sample("abc", 1),
        "pattern": lambda: "b",
        **dict.fromkeys(["minimum", "maxLength", "minItems", "maxContains"], lambda: 1),
    }
    if depth:
        makers |= dict.fromkeys(["not", "if", "then", "else", "propertyNames"], inner)
        makers |= dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: [inner(), inner()])
        makers |= dict.fromkeys(["items", "contains", "additionalProperties"], below)
        makers |= dict.fromkeys(["unevaluatedItems", "unevaluatedProperties"], below)
        makers |= dict.fromkeys(["properties", "patternProperties"], lambda: {"a": below()})
        makers |= {"prefixItems": lambda: [below()], "dependentSchemas": lambda: {"a": inner()}}
    return {keyword: makers[keyword]() for keyword in rng.sample(sorted(makers), 3)}


def test_verdicts_are_the_librarys_own_and_pointers_resolve():
    rng, refused = random.Random(1), 0
    for _ in range(300):
        schema = random_schema(rng, 3)
        skills = {list: descriptor("array", schema), dict: descriptor("object", schema)}
        reference = jsonschema_rs.Draft202012Validator(schema, offline=True)
        for value in (random_value(rng, 3) for _ in range(15)):
            if (skill := skills.get(type(value))) is None:
                continue
            if reference.is_valid(value):
                assert validate_inputs(skill, {"x": value}) == {"x": value}
                continue
            refused += 1
            for violation in details(skill, {"x": value})["violations"]:
                field, missing = violation["field"], "is missing" in violation["message"]
                resolve({"inputs": {"x": value}}, field.rpartition("/")[0] if missing else field)
    assert refused > 500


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
        ({"anyOf": [INTEGER, {"type": "null"}]}, {}, "Expected integer; or: Expected null"),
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


def test_a_schema_may_have_as_many_patterns_as_the_limit():
    schema = {"allOf": [{"pattern": f"a|{n}"} for n in range(200)]}
    assert validate_inputs(descriptor("string", schema), {"x": "a"}) == {"x": "a"}


def test_depth_is_measured_in_every_branch_of_the_inputs():
    assert faults("array", TREE, [nested(200, []), []]) == TOO_DEEP


def test_depth_is_not_limited_where_the_schema_has_no_reference():
    assert validate_inputs(descriptor("array"), {"x": nested(150, 1)}) == {"x": nested(150, 1)}


def test_inputs_that_are_too_deep_are_told_so():
    (violation,) = details(descriptor("array", TREE), {"x": nested(200, [])})["violations"]
    assert "too deep" in violation["message"]


def test_a_long_list_of_choices_is_cut():
    ((_, expected, _),) = faults("integer", {"anyOf": [{"enum": list(range(999))}]}, -1)
    assert (expected[:12], len(expected)) == ("one of: 0, 1", 500)
