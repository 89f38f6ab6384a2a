"""OpenAPI's response objects for errors, with their headers and examples."""

from typing import Any, Literal

from pydantic_core import from_json

from skill_errors._core.errors import EndpointUnreachableError, SkillError, error_for
from skill_errors._core.render import render
from skill_errors._core.status import ROWS
from skill_errors._core.violation import Violation

from .schemas import envelope_schema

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
    """Describe errors as OpenAPI response objects, by status. They are valid in 3.0 and 3.1.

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
