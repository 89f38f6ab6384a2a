"""OpenAPI descriptions of the errors, drawn from the classes that write the envelopes."""

import inspect
from collections.abc import Collection, Iterable, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter
from pydantic_core import from_json

from ._core.errors import EndpointUnreachableError, ErrorOptions, SkillError, error_for
from ._core.render import render
from ._core.retry import Retry
from ._core.status import ROWS
from ._core.violation import Violation

__all__ = ["error_responses"]

_EXAMPLE_DETAILS: dict[str, dict[str, Any]] = {
    "VALIDATION_ERROR": {
        "violations": [Violation("/text", "string", 5, "Input should be a string")]
    },
    "AUTH_REQUIRED": {"required_auth_type": "api_key", "header": "X-API-Key"},
    "PERMISSION_DENIED": {"required_scopes": ["skill:invoke"], "current_scopes": ["skill:read"]},
    "SKILL_NOT_FOUND": {"skill_id": "com.example.unknown"},
    "EXECUTION_TIMEOUT": {"timeout_ms": 30_000, "elapsed_ms": 30_001},
    "VERSION_INCOMPATIBLE": {"descriptor_version": "2.0.0", "consumer_supported_range": "1.x.x"},
}
_HEADERS = {
    "Retry-After": "Seconds to wait, if the call may be repeated.",
    "WWW-Authenticate": "How to authenticate.",
    "Cache-Control": "Always no-store.",
}


def error_responses(
    *errors: type[SkillError] | SkillError, edition: Literal["blueprint", "ssp-1.0"] = "blueprint"
) -> dict[int | str, dict[str, Any]]:
    """Describe errors as OpenAPI response objects, by status.

    Pass a class, or an instance to choose the example and the status.
    """
    by_status: dict[int, list[SkillError]] = {}
    for given in errors:
        for error in [given] if isinstance(given, SkillError) else _examples(given):
            by_status.setdefault(error.status, []).append(error)
    return {status: _response(by_status[status], edition) for status in sorted(by_status)}


def _examples(cls: type[SkillError]) -> list[SkillError]:
    if not (isinstance(cls, type) and issubclass(cls, SkillError)):
        raise TypeError(f"expected a SkillError class or instance, not {cls!r}")
    if cls is EndpointUnreachableError:  # upstream() sends the other status
        return [cls(status=status) for status in ROWS[cls.code]]
    if cls.__module__ == SkillError.__module__:
        return [cls(**_EXAMPLE_DETAILS.get(cls.code, {}))]
    return [error_for(cls.code, None, cls)]  # its constructor may need arguments


def _response(errors: list[SkillError], edition: str) -> dict[str, Any]:
    schemas: list[dict[str, Any]] = []
    examples: dict[str, Any] = {}
    headers: dict[str, Any] = {}
    for error in errors:
        rendered = render(error, edition=edition)
        envelope = from_json(rendered.body)
        code = envelope["error"]["code"]
        if (schema := _envelope_schema(type(error), code)) not in schemas:
            schemas.append(schema)
        name = f"{code}_{len(examples) + 1}" if code in examples else code
        examples[name] = {"summary": error.message, "value": envelope}
        sent = [name for name, _ in rendered.headers if not name.startswith("Content-")]
        for header in [*sent, "Retry-After"] if error.retry or error.status == 429 else sent:
            headers[header] = {
                "description": _HEADERS.get(header, ""),
                "schema": {"type": "string"},
            }
    codes = dict.fromkeys(example["value"]["error"]["code"] for example in examples.values())
    schema = schemas[0] if len(schemas) == 1 else {"anyOf": schemas}
    return {
        "description": " or ".join(codes),
        "headers": headers,
        "content": {"application/json": {"schema": schema, "examples": examples}},
    }


def _envelope_schema(cls: type[SkillError], code: str) -> dict[str, Any]:
    member = {
        "code": {"type": "string", "enum": [code]},
        "message": {"type": "string"},
        "details": _object(_detail_schemas(cls)),
        "retry": _schema(Retry),
    }
    return {"title": code} | _object({"error": _object(member, "code", "message")}, "error")


def _detail_schemas(cls: type[SkillError]) -> dict[str, Any]:
    """Take the details from the keywords that the constructors add to the common ones."""
    schemas: dict[str, Any] = {}
    for base in reversed(cls.__mro__[: cls.__mro__.index(SkillError)]):
        if constructor := vars(base).get("__init__"):
            hints = get_type_hints(constructor)
            for name, parameter in inspect.signature(constructor).parameters.items():
                common = name in ("self", "message", *ErrorOptions.__optional_keys__)
                if not common and parameter.kind in (
                    parameter.KEYWORD_ONLY,
                    parameter.POSITIONAL_OR_KEYWORD,
                ):
                    schemas[name] = _schema(hints.get(name, Any))
    if "violations" in schemas:
        schemas["total"] = {"type": "integer", "description": "The count, if not all are listed."}
    if cls.code == SkillError.code:
        schemas["error_id"] = {"type": "string", "description": "Names the crash in the log."}
    return schemas


def _schema(hint: Any) -> dict[str, Any]:
    """Describe a type inline, and without null: an absent member is left out."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        choices = [_schema(choice) for choice in arguments if choice is not NoneType]
        return choices[0] if len(choices) == 1 else {"anyOf": choices}
    if origin in (list, set, frozenset, Collection, Iterable, Sequence):
        return {"type": "array", "items": _schema(arguments[0])}
    if hint in (Violation, Retry):
        members = {name: _schema(member) for name, member in get_type_hints(hint).items()}
        if hint is Retry:
            return _object(members, *members)
        location = members.pop("location")
        return _object(members | {"in": location}, *members)
    schema = TypeAdapter(hint).json_schema(mode="serialization")
    definitions = schema.pop("$defs", {})
    return dict(_inline(schema, definitions))


def _inline(node: Any, definitions: dict[str, Any]) -> Any:
    """Resolve references, which would dangle inside an OpenAPI document."""
    if isinstance(node, list):
        return [_inline(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("$ref"), str):
        others = dict(definitions)
        return _inline(others.pop(node["$ref"].rpartition("/")[2], {}), others)
    return {key: _inline(value, definitions) for key, value in node.items()}


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties}
    return schema | {"required": list(required)} if required else schema
