"""The schema of an error class's envelope, drawn from the types of its constructor."""

import inspect
from collections.abc import Collection, Iterable, Sequence
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from pydantic import PydanticUserError, TypeAdapter

from skill_errors._core.errors import ErrorOptions, SkillError
from skill_errors._core.repeat import IF_IDEMPOTENT, RETRYABLE_CODES
from skill_errors._core.retry import Retry
from skill_errors._core.violation import Violation

from .dialect import Schema, portable

_COMMON_PARAMETERS = {"self", "message", *ErrorOptions.__optional_keys__}
_NAMED = (inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def envelope_schema(cls: type[SkillError], code: str) -> Schema:
    """Describe the envelope of `cls`, whose code the edition writes as `code`."""
    member: dict[str, Schema] = {
        "code": {"type": "string", "enum": [code]},
        "message": {"type": "string"},
        "details": _object(_detail_schemas(cls)),
        "retry": _member_schema(Retry),
    }
    return {"title": code} | _object({"error": _object(member, "code", "message")}, "error")


def _detail_schemas(cls: type[SkillError]) -> dict[str, Schema]:
    """Describe the keywords that the constructors add, and the details that we add ourselves."""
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
    """Describe a member's type without null, since an absent member is left out."""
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
