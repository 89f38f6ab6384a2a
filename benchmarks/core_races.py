"""What needs no framework: validation, rendering, parsing, time limits, retries and import."""

import asyncio
import datetime
import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import jsonschema
import pydantic
import stamina
import tenacity

import work
from harness import Race, Target, awaits, calls
from skill_errors import (
    SkillError,
    deadline,
    render,
    upstream,
    validate,
    validate_descriptor,
    validate_inputs,
)
from skill_errors.client import RetryPolicy, parse_error

DESCRIPTOR = Path(__file__).parent.parent / "tests" / "samples" / "descriptor.json"


def _race(name, *targets, **functions):
    contenders = {key.replace("_", " "): calls(call) for key, call in functions.items()}
    return Race(name, contenders, targets)


def _validation(lines):
    good, bad = work.order(lines, 1), work.order(lines, "many")

    def ours():
        try:
            validate(work.Order, bad)
        except SkillError as error:
            render(error)

    def plain():
        try:
            work.Order.model_validate_json(bad)
        except pydantic.ValidationError as error:
            json.dumps(error.errors(include_url=False))

    yield _race(
        f"validate: {lines} valid lines",
        pydantic=lambda: work.Order.model_validate_json(good),
        ours=lambda: validate(work.Order, good),
    )
    yield _race(f"validate and render: {lines} violations", pydantic=plain, ours=ours)


def _inputs_race(name, at_most, parameters, inputs):
    """Race a compiled jsonschema validator, which only lists its errors."""
    descriptor = validate_descriptor(json.loads(DESCRIPTOR.read_bytes()) | {"inputs": parameters})
    peer = jsonschema.Draft202012Validator(
        {
            "type": "object",
            "properties": {
                p["name"]: {"type": p["type"]} | p.get("schema", {}) for p in parameters
            },
            "required": [p["name"] for p in parameters if p["required"]],
        }
    )

    def ours():
        try:
            return validate_inputs(descriptor, inputs)
        except SkillError as error:
            return error

    return _race(
        f"validate_inputs: {name}",
        Target("jsonschema", at_most),
        ours=ours,
        jsonschema=lambda: list(peer.iter_errors(inputs)),
    )


def _inputs():
    sample = json.loads(DESCRIPTOR.read_bytes())["inputs"]
    yield _inputs_race("the sample's 2 parameters", 0.1, sample, {"text": "Hello", "target": "de"})
    schema = {"items": work.Line.model_json_schema()}
    parameters = [sample[0] | {"name": "lines", "type": "array", "schema": schema}]
    for count in (3, 30, 300):
        lines = [{"sku": f"A-{n}", "quantity": n} for n in range(count)]
        yield _inputs_race(f"{count} valid lines", 0.1, parameters, {"lines": lines})
    for count in (100, 1000):
        lines = [{"sku": f"A-{n}", "quantity": f"{n} boxes"} for n in range(count)]
        yield _inputs_race(f"{count} violations", 0.5, parameters, {"lines": lines})


def _sizes(rows):
    plain = {"rows": [{"id": n, "name": f"row {n}"} for n in range(rows)]}
    dated = {"rows": [{"id": n, "day": datetime.date(2026, 1, 1)} for n in range(rows)]}
    for name, details in (("plain", plain), ("dated", dated)):
        yield _race(
            f"render: {rows} {name} rows of details",
            json=lambda details=details: json.dumps(details, default=str).encode(),
            ours=lambda details=details: render(SkillError(details=details)),
        )
    body = render(SkillError(details=plain)).body
    yield _race(
        f"parse_error: {rows} rows of details",
        json=lambda: json.loads(body),
        ours=lambda: parse_error(500, body),
    )
    descriptor = json.loads(DESCRIPTOR.read_bytes())
    text = json.dumps(descriptor | {"inputs": descriptor["inputs"][:1] * rows}).encode()
    yield _race(
        f"validate_descriptor: {rows} inputs",
        json=lambda: json.loads(text),
        ours=lambda: validate_descriptor(text),
    )


def _recovery():
    response = httpx.Response(200)

    def send():
        return response

    async def asend():
        return response

    async def with_timeout():
        async with asyncio.timeout(1):
            await asend()

    async def then_yield(call):
        await call()
        await asyncio.sleep(0)  # lets the loop drop the cancelled timer

    def guarded():
        with upstream():
            send()

    def suppressed():
        with suppress(OSError):
            send()

    limited = deadline(ms=1000)(asend)
    yield _race("deadline: sync call", bare=send, ours=deadline(ms=1000)(send))
    contenders = {"bare": asend, "asyncio.timeout": with_timeout, "ours": limited}
    yield Race(
        "deadline: async call",
        {name: awaits(lambda call=call: then_yield(call)) for name, call in contenders.items()},
    )
    yield _race("upstream: successful call", bare=send, suppress=suppressed, ours=guarded)
    policy = RetryPolicy()
    yield _race(
        "RetryPolicy.call: successful call",
        ours=lambda: policy.call(send),
        tenacity=tenacity.retry(stop=tenacity.stop_after_attempt(6))(send),
        stamina=stamina.retry(on=OSError)(send),
    )


def _import(statement):
    return lambda: subprocess.run([sys.executable, "-c", statement], check=True)


def races():
    for lines in (3, 100, 1000):
        yield from _validation(lines)
    for rows in (2, 100, 1000):
        yield from _sizes(rows)
    yield from _inputs()
    yield from _recovery()
    yield _race(
        "import, in a new process",
        nothing=_import("pass"),
        pydantic_core=_import("import pydantic_core"),
        ours=_import("import skill_errors"),
    )
