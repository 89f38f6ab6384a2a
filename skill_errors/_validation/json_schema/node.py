"""A schema as a graph, with a node for each subschema."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from skill_errors._core.redaction.names import marks_secret

# The keywords that a value passes or fails as a whole, in the order in which we report them.
_ASSERTIONS = (
    *("const", "enum", "type", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems"),
    *("minProperties", "maxProperties", "contains", "not"),
)
UNIONS = ("anyOf", "oneOf")
UNEVALUATED = {"unevaluatedProperties", "unevaluatedItems"}
# The keywords whose subschemas apply to the value itself, and not to its members or items.
SAME_VALUE = ("allOf", *UNIONS, "if", "then", "else", "dependentSchemas", "not")

# The keywords that hold one subschema, a list of them, or some by name.
_ONE = {"not", "if", "then", "else", "items", "contains", "propertyNames", "additionalProperties"}
_ONE |= UNEVALUATED
_LISTED = ("allOf", *UNIONS, "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas")

# The keywords that can refuse a value. The others are annotations.
CHECKS = {*_ASSERTIONS, *_ONE, *_LISTED, *_NAMED}
CHECKS |= {"minContains", "maxContains", "required", "dependentRequired"}


class Node:
    """A subschema. In its `keywords`, each subschema is a node, and a `$ref` is part of `allOf`."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        self.keywords = keywords
        self.name = str(id(self))
        self.checks = keywords.keys() & CHECKS
        self.assertions = [keyword for keyword in _ASSERTIONS if keyword in keywords]
        self.is_nullable = keywords.get("nullable") is True
        self.is_referenced = False  # by a `$ref`

    def inner(self, *keywords: str) -> Iterator["Node"]:
        """Yield the subschemas that these keywords hold."""
        for keyword in filter(self.keywords.get, keywords):
            held = self.keywords[keyword]
            if keyword in _ONE:
                yield held
            elif keyword in _NAMED:
                yield from held.values()
            else:
                yield from held

    def all_of(self, keyword: str) -> list[Any]:
        """Return the values of a keyword here and in each subschema reached through `allOf`."""
        return [node.keywords[keyword] for node in self.always if keyword in node.keywords]

    def member(self, name: str) -> list["Node"]:
        """Return the subschemas that `properties` always applies to the member `name`."""
        return [named[name] for named in self.all_of("properties") if name in named]

    @cached_property
    def always(self) -> list["Node"]:
        """This subschema, and all that always apply to the same value through it."""
        reached = (node for inner in self.inner("allOf") for node in inner.always)
        return [self, *dict.fromkeys(reached)]

    @cached_property
    def family(self) -> list["Node"]:
        """This subschema, and all that may apply to the same value through it."""
        reached = (node for inner in self.inner(*SAME_VALUE) for node in inner.family)
        return [self, *dict.fromkeys(reached)]

    @cached_property
    def choices(self) -> list[Any]:
        """The only values that it takes, if it lists them."""
        return self.all_of("const")[:1] or next(iter(self.all_of("enum")), [])

    @cached_property
    def tags(self) -> dict[str, "Node"]:
        """The members that have choices. One may tell the branches of a union apart."""
        members = (member for named in self.all_of("properties") for member in named.items())
        return {name: inner for name, inner in members if inner.choices}

    @cached_property
    def is_secret(self) -> bool:
        """Whether it is for a secret."""
        if marks_secret(self.keywords):
            return True
        return any(inner.is_secret for inner in self.inner(*SAME_VALUE))

    @cached_property
    def holds_secret(self) -> bool:
        """Whether it is for a secret, or for a collection of secrets."""
        collected = ("items", "additionalProperties")
        held = (inner for node in self.family for inner in node.inner(*collected))
        return self.is_secret or any(inner.is_secret for inner in held)


def map_subschemas(keywords: dict[str, Any], convert: Callable[..., Any]) -> dict[str, Any]:
    """Return `keywords` with each subschema replaced by `convert(subschema, *keys_to_it)`."""
    mapped = dict(keywords)
    for keyword, held in keywords.items():
        if keyword in _ONE:
            mapped[keyword] = convert(held, keyword)
        elif keyword in _LISTED and isinstance(held, list):
            mapped[keyword] = [convert(inner, keyword, index) for index, inner in enumerate(held)]
        elif keyword in (*_NAMED, "$defs", "definitions") and isinstance(held, dict):
            mapped[keyword] = {name: convert(inner, keyword, name) for name, inner in held.items()}
    return mapped
