"""Rewriting pydantic's JSON Schema in the keywords that OpenAPI 3.0 and 3.1 share.

We do not know which of the two a document uses. What only one of them can say is left out, so
the result may allow more than the original, but never less.
"""

from typing import Any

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
    """Rewrite `schema`. References would dangle in a document, so `definitions` are inlined."""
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
