"""Which schemas can be used, the verdicts on values, and the limits on the work."""

import json
import math
import random
import socket
import threading
from pathlib import Path

import pytest
from pydantic import BaseModel, Field

from common import resolve
from inputs_support import INTEGER, PACKAGE, descriptor, details, faults, is_valid, nested
from skill_errors import validate_inputs

jsonschema_rs = pytest.importorskip("jsonschema_rs")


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
        ({"items": {"maximum": math.inf}}, "JSON"),
        ({"const": "\ud83d"}, "not JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_schema_that_cannot_be_used_is_the_descriptors_fault(schema, cause):
    with pytest.raises(ValueError, match=f"Parameter 'x' .*{cause}"):
        validate_inputs(descriptor("array", schema, required=False), {})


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


TREE = {"type": "array", "items": {"$ref": "#"}}
TOO_DEEP = [("/inputs", "less deeply nested value", "object")]
TOO_DEEP_IN_X = [("", "less deeply nested value", "array")]


def test_a_recursive_schema_takes_inputs_up_to_the_limit():
    assert faults("array", TREE, nested(98, "a")) == [("/0" * 98, "array", "a")]
    assert validate_inputs(descriptor("array", TREE), {"x": nested(97, [])})
    assert faults("array", TREE, nested(100_000, [])) == TOO_DEEP_IN_X
    loop = []
    loop += [loop, loop]
    assert faults("array", TREE, loop) == TOO_DEEP_IN_X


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
    monkeypatch.setattr(f"{PACKAGE}.budget.MAX_STEPS", 100)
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


def test_depth_is_measured_in_every_branch_of_the_inputs():
    assert faults("array", TREE, [nested(200, []), []]) == TOO_DEEP_IN_X


def test_depth_is_not_limited_where_the_schema_has_no_reference():
    assert validate_inputs(descriptor("array"), {"x": nested(150, 1)}) == {"x": nested(150, 1)}


@pytest.mark.parametrize(
    ("inputs", "field"),
    [
        ({"a": [], "x": nested(200, [])}, "/inputs/x"),
        ({"x": [], "other": nested(200, [])}, "/inputs/other"),
        (nested(200, []), "/inputs"),
    ],
)
def test_inputs_that_are_too_deep_are_told_so(inputs, field):
    (violation,) = details(descriptor("array", TREE), inputs)["violations"]
    assert violation["field"] == field
    assert "too deep" in violation["message"]


GENERATED = json.loads(Path(__file__).with_name("generated_schemas.json").read_bytes())["cases"]


@pytest.mark.parametrize("case", GENERATED, ids=lambda case: f"{case['tool']} {case['name']}")
def test_a_generated_schema_judges_as_its_generator_does(case):
    for value, verdict in case["values"]:
        assert is_valid("object", case["schema"], value) is verdict


PET = {"type": "object", "required": ["name"], "properties": {"age": INTEGER | {"nullable": True}}}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"items": [INTEGER]}, [1, "a"], ["a"]),
        ({"items": [INTEGER], "additionalItems": False}, [1], [1, 2]),
        ({"items": [], "additionalItems": INTEGER}, [1, 2], ["a"]),
        ({"items": INTEGER, "additionalItems": False}, [1, 2], ["a"]),
        ({"items": [INTEGER, {"$ref": "#/items/0"}]}, [1, 2], [1, "a"]),
        ({"items": {"minimum": 1, "exclusiveMinimum": True}}, [2], [1]),
        ({"items": {"maximum": 1, "exclusiveMaximum": False}}, [1], [2]),
        ({"items": {"minimum": 1, "exclusiveMaximum": True}}, [1], [0]),
        ({"items": {"dependencies": {"a": ["b"]}}}, [{"a": 1, "b": 1}, {}], [{"a": 1}]),
        ({"items": {"dependencies": {"a": {"maxProperties": 1}}}}, [{"a": 1}], [{"a": 1, "b": 1}]),
        ({"items": {"$ref": "#a"}, "definitions": {"a": INTEGER | {"$id": "#a"}}}, [1], ["a"]),
        ({"$id": "#/properties/x", "items": INTEGER}, [1], ["a"]),
        ({"items": {"allOf": [INTEGER], "nullable": True}}, [1, None], ["a"]),
        ({"items": {"const": {"items": [1]}}}, [{"items": [1]}], [{"prefixItems": [1]}]),
        (
            {
                "items": {"$ref": "#/components/schemas/Pet"},
                "components": {"schemas": {"Pet": PET}},
            },
            [{"name": "Rex", "age": None}],
            [{"age": 1}],
        ),
    ],
)
def test_the_keywords_of_draft_07_and_openapi(schema, good, bad):
    before = json.dumps(schema)
    assert is_valid("array", schema, good)
    assert not is_valid("array", schema, bad)
    assert json.dumps(schema) == before


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"items": [1]}, "JSON Schema at '/prefixItems/0'"),
        ({"allOf": {}}, "JSON Schema at '/allOf'"),
        ({"properties": []}, "JSON Schema at '/properties'"),
        ({"dependencies": 1}, "JSON Schema at '/dependencies'"),
        ({"$ref": "#/other/a", "other": {"a": {"minimum": "1"}}}, "at '/other/a/minimum'"),
        ({"$ref": "#/title", "title": "a"}, "does not lead to a subschema"),
        ({"$ref": "#/title/a", "title": "a"}, "does not lead to a subschema"),
        ({"pattern": "^(?=a"}, "invalid or too large"),
    ],
)
def test_older_keywords_and_patterns_are_checked_too(schema, cause):
    with pytest.raises(ValueError, match=f"Parameter 'x' .*{cause}"):
        validate_inputs(descriptor("array", schema), {"x": []})


def test_a_default_of_infinity_does_not_spoil_its_schema():
    class Search(BaseModel):
        radius: float = Field(default=math.inf, gt=0, examples=[math.inf])

    assert is_valid("object", Search.model_json_schema(), {"radius": 1})
    assert not is_valid("object", Search.model_json_schema(), {"radius": 0})
    skill = descriptor("number", {"default": math.inf}, required=False, default=math.inf)
    assert validate_inputs(skill, {}) == {"x": math.inf}
