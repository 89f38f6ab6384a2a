"""OpenAPI descriptions of the errors."""

import inspect
import json
from collections.abc import Callable, Collection, Iterable, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import PydanticUserError, TypeAdapter
from pydantic_core import from_json

from skill_errors._core.errors import (
    EndpointUnreachableError,
    ErrorOptions,
    SkillError,
    SkillValidationError,
    error_for,
)
from skill_errors._core.render import render
from skill_errors._core.retry import IF_IDEMPOTENT, RETRYABLE_CODES, Retry
from skill_errors._core.status import ROWS
from skill_errors._core.violation import Violation

Schema = dict[str, Any]

_SHARED = {
    *("type", "enum", "title", "description"),
    *("format", "pattern", "minLength", "maxLength"),
    *("minimum", "maximum", "multipleOf"),
    *("minItems", "maxItems", "uniqueItems"),
    *("required", "minProperties", "maxProperties"),
}
_INCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


def portable(schema: Schema | bool, definitions: dict[str, Schema]) -> Schema:
    """Return pydantic's `schema` in the keywords that OpenAPI 3.0 and 3.1 share.

    What only one of them can say is left out, so the result may allow more, but never less.
    References would dangle in a document, so `definitions` are inlined.
    """
    if not isinstance(schema, dict):
        return {}
    if "$ref" in schema:
        others = dict(definitions)  # a recursive type ends in a schema that allows anything
        return portable(others.pop(schema["$ref"].rpartition("/")[2], {}), others)
    if schema.get("type") == "null":
        return {"enum": [None]}

    def any_of(choices: list[Schema]) -> Schema:
        return {"anyOf": [portable(choice, definitions) for choice in choices]}

    result = {key: value for key, value in schema.items() if key in _SHARED}
    result |= {_INCLUSIVE[key]: schema[key] for key in _INCLUSIVE if key in schema}
    if isinstance(result.get("type"), list):
        del result["type"]
    if "const" in schema:
        result["enum"] = [schema["const"]]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        result |= any_of(choices)
    if "prefixItems" in schema:
        rest = [schema["items"]] if "items" in schema else []
        result["items"] = any_of(schema["prefixItems"] + rest)
    elif schema.get("type") == "array":
        result["items"] = portable(schema.get("items", {}), definitions)
    if members := schema.get("properties"):
        result["properties"] = {name: portable(s, definitions) for name, s in members.items()}
    if isinstance(values := schema.get("additionalProperties"), dict):
        result["additionalProperties"] = portable(values, definitions)
    return result


# The schema of an error class's envelope, drawn from the types of its constructor.


_COMMON_PARAMETERS = {"self", "message", *ErrorOptions.__optional_keys__}
_NAMED = (inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def envelope_schema(cls: type[SkillError], code: str) -> Schema:
    """Return the schema of the envelope of `cls`, whose code the edition writes as `code`."""
    member: dict[str, Schema] = {
        "code": {"type": "string", "enum": [code]},
        "message": {"type": "string"},
        "details": _object(_detail_schemas(cls)),
        "retry": _member_schema(Retry),
    }
    return {"title": code} | _object({"error": _object(member, "code", "message")}, "error")


def _detail_schemas(cls: type[SkillError]) -> dict[str, Schema]:
    """Return a schema for each keyword of the constructors, and for the details that we add."""
    schemas: dict[str, Schema] = {}
    for base in reversed(cls.__mro__[: cls.__mro__.index(SkillError)]):
        if constructor := vars(base).get("__init__"):
            hints = get_type_hints(constructor)
            for name, parameter in inspect.signature(constructor).parameters.items():
                if name not in _COMMON_PARAMETERS and parameter.kind in _NAMED:
                    schemas[name] = _member_schema(hints.get(name, Any))
    if "violations" in schemas:
        schemas["total"] = {"type": "integer", "description": "The count, if not all are listed."}
    if cls.code in (SkillError.code, *RETRYABLE_CODES):
        schemas["error_id"] = {"type": "string", "description": "Names the failure in the log."}
    if cls.code in RETRYABLE_CODES:
        description = "Repeat the call only if you know that it is safe to run twice."
        schemas[IF_IDEMPOTENT] = {"type": "boolean", "description": description}
    return schemas


def _member_schema(hint: Any) -> Schema:
    """Return the schema of a member's type without null, since an absent member is left out."""
    if get_origin(hint) not in (Union, UnionType):
        return _schema(hint)
    choices = [_schema(choice) for choice in get_args(hint) if choice is not NoneType]
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _schema(hint: Any) -> Schema:
    if get_origin(hint) in (list, set, frozenset, Collection, Iterable, Sequence):
        return {"type": "array", "items": _schema(next(iter(get_args(hint)), Any))}
    if hint in (Violation, Retry):
        members = {name: _member_schema(member) for name, member in get_type_hints(hint).items()}
        if hint is Retry:
            return _object(members, *members)
        location = members.pop("location")
        return _object(members | {"in": location}, *members)
    try:
        schema = TypeAdapter(hint).json_schema(mode="serialization")
    except PydanticUserError:  # a class that pydantic does not know
        return {}
    return portable(schema, schema.get("$defs", {}))


def _object(properties: dict[str, Schema], *required: str) -> Schema:
    schema = {"type": "object", "properties": properties}
    return schema | {"required": list(required)} if required else schema


# OpenAPI's response objects for errors, with their headers and examples.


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
    "x-should-retry": "It is false if the call must not be repeated.",
    "Cache-Control": "Always no-store.",
}


def error_responses(
    *errors: type[SkillError] | SkillError, edition: Literal["blueprint", "ssp-1.0"] = "blueprint"
) -> dict[int | str, dict[str, Any]]:
    """Return OpenAPI response objects for errors, by status. They are valid in 3.0 and 3.1.

    Args:
        errors: Each is a class, or an instance to choose the example and the status. The typed
            parameters of its constructor describe its details.
        edition: The edition that the application writes.

    Raises:
        TypeError: One of `errors` is neither a `SkillError` class nor an instance.
        ValueError: The edition is unknown.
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
        if (schema := envelope_schema(type(error), code)) not in schemas:
            schemas.append(schema)
        name = f"{code}_{len(examples) + 1}" if code in examples else code
        examples[name] = {"summary": error.message, "value": envelope}
        sent = [name for name, _ in rendered.headers if not name.startswith("Content-")]
        for header in [*sent, "Retry-After"] if error.retry or error.status == 429 else sent:
            description = _HEADERS.get(header, "")
            headers[header] = {"description": description, "schema": {"type": "string"}}
    codes = dict.fromkeys(example["value"]["error"]["code"] for example in examples.values())
    schema = schemas[0] if len(schemas) == 1 else {"anyOf": schemas}
    return {
        "description": " or ".join(codes),
        "headers": headers,
        "content": {"application/json": {"schema": schema, "examples": examples}},
    }


# Replacing FastAPI's stock 422 in the OpenAPI document with the 400 that is really sent.


_REF = "#/components/schemas/"


def document_400(document: dict[str, Any], covers: Callable[[str], bool]) -> None:
    """Replace FastAPI's stock 422 in `document` with the 400 that is sent. This is idempotent."""
    for path, operations in document.get("paths", {}).items():
        for operation in operations.values() if covers(path) else ():
            if isinstance(operation, dict) and "responses" in operation:
                _change(operation)
    schemas = document.get("components", {}).get("schemas", {})
    if "HTTPValidationError" in schemas:
        for name in ("HTTPValidationError", "ValidationError"):
            if f'"{_REF}{name}"' not in json.dumps(document, default=str):
                schemas.pop(name, None)


def _change(operation: dict[str, Any]) -> None:
    responses = operation["responses"]
    stock = f"{_REF}HTTPValidationError" in str(responses.get("422"))
    if stock:
        del responses["422"]
    # FastAPI leaves its 422 out where the route declares one, but it validates all the same.
    if not (stock or operation.get("parameters") or operation.get("requestBody")):
        return
    ours = error_responses(SkillValidationError)[400]
    content = responses.setdefault("400", ours).setdefault("content", {})
    media = content.setdefault("application/json", ours["content"]["application/json"])
    if "schema" in media and SkillValidationError.code not in str(media["schema"]):
        media["schema"] = {
            "anyOf": [media["schema"], ours["content"]["application/json"]["schema"]]
        }
    operation["responses"] = dict(sorted(responses.items(), key=lambda item: str(item[0])))
