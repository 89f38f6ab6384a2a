"""Our words for what a JSON Schema expects. None of them quotes the caller's value."""

from collections.abc import Iterable

from skill_errors._core.choices import one_of
from skill_errors._core.listing import MAX_TEXT, Fixed
from skill_errors._validation.expected import (
    ANYTHING,
    CHOICE_MESSAGE,
    MESSAGES,
    MISSING_MESSAGE,
    PHRASES,
    either,
)
from skill_errors._validation.field_errors import limit_phrase

from .schema import Node

Words = tuple[Fixed, Fixed]  # `expected` and `message`

# The keywords that mean what one of pydantic's errors does.
_LIKE = {
    "minimum": "greater_than_equal",
    "maximum": "less_than_equal",
    "exclusiveMinimum": "greater_than",
    "exclusiveMaximum": "less_than",
    "multipleOf": "multiple_of",
    "pattern": "string_pattern_mismatch",
    **dict.fromkeys(("minLength", "minItems", "minProperties"), "too_short"),
    **dict.fromkeys(("maxLength", "maxItems", "maxProperties"), "too_long"),
}
_PHRASES = {
    "uniqueItems": "array without duplicates",
    "not": "value that does not match the `not` schema",
    "oneOf": "value that matches only one of the `oneOf` schemas",
}


def expecting(phrase: str, message: str | None = None) -> Words:
    """Make the words for a phrase. Without a `message`, there is no more to say than that."""
    if not isinstance(phrase, Fixed) or len(phrase) > MAX_TEXT:  # choices stay fit to be merged
        phrase = Fixed(phrase[:MAX_TEXT])
    return phrase, Fixed(message or MESSAGES.get(phrase, f"Expected {phrase}"))


def for_keyword(node: Node, keyword: str) -> Words:
    """Give the words for a value that breaks one keyword of `node`."""
    if node.forbidden:
        return expecting(PHRASES["extra_forbidden"], "Extra inputs are not permitted")
    if keyword in ("const", "enum"):
        return for_choices([node], sent=True)
    if keyword in _LIKE:
        return expecting(limit_phrase(_LIKE[keyword], node.keywords[keyword]))
    if keyword == "contains":
        least, most = node.keywords.get("minContains", 1), node.keywords.get("maxContains")
        count = f"at least {least}" if most is None else f"{least} to {most}"
        return expecting(f"array in which {count} of the items match the `contains` schema")
    return expecting(_PHRASES.get(keyword) or _describe(node))


def for_choices(nodes: Iterable[Node], sent: bool) -> Words:
    """Give the words for a value that is none of the fixed values of `nodes`."""
    expected = one_of(choice for node in nodes for choice in node.choices)
    return expecting(expected, CHOICE_MESSAGE if sent else MISSING_MESSAGE)


def for_missing(node: Node, name: str) -> Words:
    """Give the words for a member that `node` requires."""
    return expecting(_first(map(_describe, node.properties(name))), MISSING_MESSAGE)


def _describe(node: Node) -> str:
    """Say what kind of value a subschema takes."""
    if node.choices:
        return one_of(node.choices[:MAX_TEXT])
    types = node.keywords.get("type", [])
    branches = list(map(_describe, node.inner("anyOf", "oneOf")))
    return _first(
        [
            *map(_describe, node.inner("$ref", "allOf")),
            either([types] if isinstance(types, str) else types),
            ANYTHING if ANYTHING in branches else either(branches),
        ]
    )


def _first(phrases: Iterable[str]) -> str:
    return next((phrase for phrase in phrases if phrase not in ("", ANYTHING)), ANYTHING)
