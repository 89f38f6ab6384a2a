"""The keywords of one subschema, whether it is written in 2020-12, draft-07 or OpenAPI 3.0."""

import json
from typing import Any

from skill_errors._core.pointers import pointer

from .libraries import compile_schema
from .node import CHECKS, map_subschemas

NOT_JSON = "its schema holds a value that is not JSON"

_METASCHEMA = compile_schema({"$ref": "https://json-schema.org/draft/2020-12/schema"})  # built in


def read_keywords(schema: Any, path: list[Any]) -> dict[str, Any]:
    """Return the keywords of the subschema at `path` as 2020-12 has them, or raise `ValueError`."""
    if schema is True:
        return {}
    if schema is False or schema == {"not": {}}:
        return {"enum": []}
    if "$dynamicRef" in schema:
        raise ValueError("$dynamicRef is not supported: use $ref")
    keywords = dict(schema)
    _upgrade_items(keywords)
    _upgrade_limit(keywords, "exclusiveMinimum", "minimum")
    _upgrade_limit(keywords, "exclusiveMaximum", "maximum")
    _upgrade_dependencies(keywords)
    _check(keywords, path)
    return keywords


def _upgrade_items(keywords: dict[str, Any]) -> None:
    """In draft-07, `items` may be a list with a subschema for each of the first items."""
    if isinstance(first := keywords.get("items"), list):
        keywords["items"] = keywords.get("additionalItems", True)
        keywords["prefixItems"] = first or [keywords["items"]]  # it may not be empty


def _upgrade_limit(keywords: dict[str, Any], exclusive: str, inclusive: str) -> None:
    """In OpenAPI 3.0, `exclusiveMinimum` is a boolean that qualifies `minimum`."""
    if isinstance(keywords.get(exclusive), bool):
        is_exclusive = keywords.pop(exclusive)
        if is_exclusive and inclusive in keywords:
            keywords[exclusive] = keywords.pop(inclusive)


def _upgrade_dependencies(keywords: dict[str, Any]) -> None:
    """In draft-07, `dependencies` holds both lists of names and subschemas."""
    if isinstance(keywords.get("dependencies"), dict):
        needs = keywords.pop("dependencies").items()
        keywords.setdefault("dependentRequired", {k: v for k, v in needs if type(v) is list})
        keywords.setdefault("dependentSchemas", {k: v for k, v in needs if type(v) is not list})


def _check(keywords: dict[str, Any], path: list[Any]) -> None:
    # Its subschemas are checked in their turn, so `true` stands in for each.
    shallow = map_subschemas(keywords, lambda inner, *_: isinstance(inner, dict) or inner)
    shallow["$id"] = ""  # in draft-07 it may have a fragment
    for fault in _METASCHEMA.iter_errors(shallow):
        place = pointer([*path, *fault.instance_path])
        raise ValueError(f"its schema is not valid JSON Schema at {place!r}")
    # An annotation may hold infinity, as `default` does for pydantic's `default=math.inf`.
    try:
        json.dumps([shallow[keyword] for keyword in shallow.keys() & CHECKS], allow_nan=False)
    except ValueError:
        raise ValueError(NOT_JSON) from None
