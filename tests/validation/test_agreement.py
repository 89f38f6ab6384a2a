"""`validate` and `validate_inputs` choose the same branch of a union, and hide the same secrets."""

import itertools
from functools import reduce
from operator import or_
from random import Random
from typing import Annotated, Any, Literal

import pytest
from pydantic import ConfigDict, Field, SecretStr, TypeAdapter, create_model

from inputs_support import descriptor
from skill_errors import SkillValidationError, validate, validate_inputs

pytest.importorskip("jsonschema_rs")


NUMBERS = itertools.count()
STRICT = ConfigDict(strict=True)  # JSON Schema converts no value either


def model(**fields):
    return create_model(f"Model{next(NUMBERS)}", __config__=STRICT, **fields)


def checkers(hint):
    """Return a function for each validator, which gives the violations of a value for `hint`."""
    adapter = TypeAdapter(create_model("Call", __config__=STRICT, value=hint))
    skill = descriptor("object", adapter.json_schema())

    def listed(prefix, check, *arguments):
        try:
            check(*arguments)
        except SkillValidationError as error:
            found = error.details["violations"]
            return [each | {"field": each["field"].removeprefix(prefix)} for each in found]
        return []

    return (
        lambda value: listed("/value", validate, adapter, {"value": value}),
        lambda value: listed("/inputs/x/value", validate_inputs, skill, {"x": {"value": value}}),
    )


@pytest.fixture(params=[0, 1], ids=["validate", "validate_inputs"])
def violations(request):
    return lambda hint, value: checkers(hint)[request.param](value)


Mail = model(address=str, subject=str, body=str)
Phone = model(number=str)
Cat = model(size=Literal["s", "m"], type=Literal["cat"])
Dog = model(size=Literal["m", "l"], type=Literal["dog"])
Text = model(type=Literal["text"], text=str)
MAIL = {"address": "a", "subject": "s", "body": "b"}


@pytest.mark.parametrize(
    ("hint", "value", "expected"),
    [
        (Phone | Mail, MAIL | {"body": 1}, [("/body", "string", 1)]),
        (Phone | Mail, {"address": "a"}, [("/subject", "string", None), ("/body", "string", None)]),
        (Mail | Phone, {}, [("/number", "string", None)]),
        (list[Phone] | list[Mail], [MAIL, MAIL | {"body": 1}], [("/1/body", "string", 1)]),
        (model(to=Phone) | model(to=Mail), {"to": MAIL | {"body": 1}}, [("/to/body", "string", 1)]),
        (model(a=int) | model(a=list[int], b=(int, 0)), {"a": ["x"]}, [("/a/0", "integer", "x")]),
        (list[int] | list[str], ["a", "b", None], [("/2", "string", None)]),
        (
            model(a=int) | model(a=str, b=(int, 0)),
            {"a": []},
            [("/a", "integer or string", "array")],
        ),
        (model(a=int, b=str) | model(b=int, a=str), {"a": 1, "b": 1}, [("/b", "string", 1)]),
        (dict[str, str] | model(x=int, y=int), {"x": 1, "y": "a"}, [("/y", "integer", "a")]),
        (model(a=Any, n=int) | model(b=int), {"a": {"b": 1}}, [("/n", "integer", None)]),
        (Dog | Cat, {"type": "cat", "size": "l"}, [("/size", "one of: s, m", "l")]),
        (Cat | Dog, {"size": "l"}, [("/type", "one of: cat, dog", None)]),
        (Text | Phone, {}, [("/number", "string", None)]),
        (Text | Phone, {"text": "hi"}, [("/type", "one of: text", None)]),
        (Text | Phone, {"type": "text", "number": 1}, [("/text", "string", None)]),
        (
            Phone | dict[str, int],
            {"pasword": "hunter2"},
            [("/pasword", "integer", "string of 7 characters")],
        ),
        (dict[str, int] | dict[str, bool], {"a": "x"}, [("/a", "integer or boolean", "x")]),
        (
            model(a=int, n=int) | model(b=int, n=int),
            {"n": "x"},
            [("/n", "integer", "x"), ("", "object with a or b", "object")],
        ),
        (
            model(a=Phone) | model(b=int, c=(int, 0)) | model(d=int, e=int),
            {},
            [("", "object with a or b", "object")],
        ),
        (
            model(to=model(a=int) | model(b=int)) | model(to=model(c=int), n=(int, 0)),
            {"to": {}},
            [("/to", "object with a or b or c", "object")],
        ),
        (model(to=Phone) | model(to=Any, n=int), {"to": {}}, [("/to/number", "string", None)]),
    ],
)
def test_the_closest_branch(violations, hint, value, expected):
    assert [(v["field"], v["expected"], v["actual"]) for v in violations(hint, value)] == expected


@pytest.mark.parametrize(
    ("hint", "expected", "members"),
    [
        (model(email=str) | model(id=Any), "email or id", "email (string) or id"),
        (
            model(x=int, y=int) | model(town=str, street=str),
            "x and y, or town and street",
            "x (integer) and y (integer), or town (string) and street (string)",
        ),
    ],
)
def test_alternative_members_are_named_together(violations, hint, expected, members):
    assert violations(hint, {}) == [
        {
            "field": "",
            "expected": f"object with {expected}",
            "actual": "object",
            "message": f"Required field is missing. Send either {members}",
        }
    ]


Long = Annotated[SecretStr, Field(min_length=20)]


@pytest.mark.parametrize(
    ("hint", "value", "actual"),
    [
        (dict[str, list[SecretStr]], "hunter2", "[redacted]"),
        (dict[str, list[SecretStr]], {"a": "hunter2"}, "[redacted]"),
        (dict[Annotated[str, Field(pattern="^a")], SecretStr], "hunter2", "[redacted]"),
        (dict[Annotated[str, Field(pattern="^a")], Long], {"a": "hunter2"}, "[redacted]"),
        (tuple[SecretStr, SecretStr], "hunter2", "[redacted]"),
        (tuple[SecretStr, ...], "hunter2", "[redacted]"),
        (list[tuple[str, SecretStr]] | None, ["hunter2"], "[redacted]"),
        (list[SecretStr] | dict[str, int], {"a": "hunter2"}, "[redacted]"),
        (model(a=int) | model(a=Long, b=int), {"a": "hunter2"}, "[redacted]"),
        (tuple[int, SecretStr], ["seven", "hunter2"], "seven"),
        (list[model(word=SecretStr)], "seven", "seven"),
        (model(a=model(word=SecretStr), word=int), {"a": {"word": "x"}, "word": "seven"}, "seven"),
    ],
)
def test_secrets_in_containers(violations, hint, value, actual):
    assert [violation["actual"] for violation in violations(hint, value)] == [actual]


# A plan is a type as plain data, so that it can be built with its fields in any order.

SCALARS = {"int": int, "str": str, "bool": bool, "secret": SecretStr}


def random_plan(rng, depth):
    kinds = ["scalar", "choice"] + ["model", "union", "union", "list", "dict", "tuple"] * bool(
        depth
    )
    match kind := rng.choice(kinds):
        case "scalar":
            return kind, rng.choice(list(SCALARS))
        case "choice":
            return kind, tuple(rng.sample("pqrs", rng.choice([1, 1, 2])))
        case "model":
            return random_model(rng, depth)
        case "union":
            models = [random_model(rng, depth) for _ in range(rng.randint(1, 3))]
            return kind, [*models, random_plan(rng, depth - 1)]
        case "tuple":
            return kind, [random_plan(rng, depth - 1) for _ in range(2)]
    return kind, random_plan(rng, depth - 1)


def random_model(rng, depth):
    names = rng.sample("abcde", rng.randint(1, 3))
    fields = {name: (random_plan(rng, depth - 1), rng.random() < 0.75) for name in names}
    return "model", (f"Model{rng.getrandbits(48)}", rng.choice(["ignore", "forbid"]), fields)


def built(plan, rng):
    match plan:
        case "scalar", name:
            return SCALARS[name]
        case "choice", values:
            return Literal[values]
        case "model", (title, extra, fields):
            shuffled = rng.sample(list(fields.items()), len(fields))
            hints = {n: (built(p, rng), ... if needed else None) for n, (p, needed) in shuffled}
            return create_model(title, __config__=ConfigDict(extra=extra, strict=True), **hints)
        case "union", branches:
            return reduce(or_, (built(branch, rng) for branch in branches))
        case "tuple", items:
            return tuple[*(built(item, rng) for item in items)]
    return list[built(plan[1], rng)] if plan[0] == "list" else dict[str, built(plan[1], rng)]


def random_value(plan, rng):
    match plan:
        case "scalar", name:
            number = rng.randrange(10**6)
            return {"int": number, "bool": True}.get(name, f"word {number}")
        case "choice", values:
            return rng.choice(values)
        case "model", (_, _, fields):
            sent = [name for name, (_, needed) in fields.items() if needed or rng.random() < 0.5]
            return {name: random_value(fields[name][0], rng) for name in sent}
        case "union", branches:
            return random_value(rng.choice(branches), rng)
        case "tuple", items:
            return [random_value(item, rng) for item in items]
        case "list", item:
            return [random_value(item, rng) for _ in range(2)]
    return {name: random_value(plan[1], rng) for name in rng.sample("abk", 2)}


def spoil(holder, rng):
    """Replace, rename or remove something that lies in `holder`."""
    step = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if holder[step] and isinstance(holder[step], dict | list) and rng.random() < 0.85:
        spoil(holder[step], rng)
    elif isinstance(holder, dict) and rng.random() < 0.5:
        removed = holder.pop(step)
        if rng.random() < 0.4:
            holder[rng.choice("abcdez")] = removed
    else:
        holder[step] = rng.choice([rng.random(), f"word {rng.randrange(10**6)}", {}])


def compare(seed):
    """Check that both validators agree on some values of one random type. Count the refusals."""
    rng, refused = Random(seed), 0
    plan = random_plan(rng, 3)
    by_pydantic, by_schema = checkers(built(plan, rng))[0], checkers(built(plan, rng))[1]
    for _ in range(20):
        holder = [random_value(plan, rng)]
        for _ in range(rng.randint(1, 2)):
            spoil(holder, rng)
        first, second = (
            {each["field"]: each["actual"] for each in check(holder[0])}
            for check in (by_pydantic, by_schema)
        )
        # `validate` also hides a value that equals a secret, as one of so few choices may.
        for field, actual in second.items():
            if actual in (*"pqrs", "string of 1 character") and first.get(field) == "[redacted]":
                second[field] = "[redacted]"
        assert first == second, (plan, holder[0])
        refused += bool(first)
    return refused


def test_random_types_with_their_fields_in_any_order():
    assert sum(map(compare, range(100))) > 1500
