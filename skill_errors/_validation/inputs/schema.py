"""A descriptor's parameters as one graph of subschemas, with its references resolved.

The schemas may be a stranger's. We resolve each `$ref` ourselves, so the JSON Schema library sees
no address, and we can refuse a schema that loops or multiplies before it runs.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import unquote, urljoin

T = TypeVar("T")

MAX_CHAIN = 32  # of subschemas that lead to one another, for one value
MAX_APPLIED = 10_000  # subschemas for one value

# The keywords that hold one subschema, a list of them, or some by name.
_ONE = {"$ref", "not", "if", "then", "else", "items", "contains", "propertyNames"}
_ONE |= {"additionalProperties", "unevaluatedProperties", "unevaluatedItems"}
_LISTED = {"allOf", "anyOf", "oneOf", "prefixItems"}
_NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_SAME_VALUE = ("$ref", "allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas", "not")

# The keywords that a value passes or fails as a whole, in the order in which we report them.
ASSERTIONS = (
    *("const", "enum", "type", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems"),
    *("minProperties", "maxProperties", "contains", "not"),
)


class Node:
    """One subschema. In its `keywords`, each subschema and each `$ref` is another node."""

    def __init__(self, keywords: dict[str, Any], *, forbidden: bool = False) -> None:
        self.keywords = keywords
        self.forbidden = forbidden  # the schema `false`
        self.name = str(id(self))
        # Of the subschemas that it applies to one value: the longest chain, and how many in all.
        self.chain = self.applied = 0

    def inner(self, *keywords: str) -> Iterator["Node"]:
        """List the subschemas that these keywords hold."""
        for keyword in keywords:
            if held := self.keywords.get(keyword):
                yield from (
                    [held] if keyword in _ONE else held.values() if keyword in _NAMED else held
                )

    @cached_property
    def family(self) -> list["Node"]:
        """This subschema, and all that may apply to the same value through it."""
        below = (node for inner in self.inner(*_SAME_VALUE) for node in inner.family)
        return [self, *dict.fromkeys(below)]

    @cached_property
    def required_family(self) -> list["Node"]:
        """This subschema, and all that always apply to the same value through it."""
        below = (node for inner in self.inner("$ref", "allOf") for node in inner.required_family)
        return [self, *dict.fromkeys(below)]

    def properties(self, name: str) -> Iterator["Node"]:
        """List the subschemas that always apply to the member `name`."""
        named = (node.keywords.get("properties", {}) for node in self.required_family)
        return (members[name] for members in named if name in members)

    @cached_property
    def choices(self) -> list[Any]:
        """The only values that it takes, if it lists them."""
        listing = (node.keywords for node in self.required_family)
        lists = ([k["const"]] if "const" in k else k.get("enum") for k in listing)
        return next(filter(None, lists), [])

    @cached_property
    def tags(self) -> dict[str, "Node"]:
        """The members that have choices. One may tell the branches of a union apart."""
        named = (node.keywords.get("properties", {}) for node in self.required_family)
        return {
            name: inner for members in named for name, inner in members.items() if inner.choices
        }

    @cached_property
    def assertions(self) -> list[str]:
        """Those of its keywords that a value passes or fails as a whole."""
        return [keyword for keyword in ASSERTIONS if keyword in self.keywords]

    @cached_property
    def secret(self) -> bool:
        """Whether it is for a secret, or for a collection of secrets."""
        held = (
            inner for node in self.family for inner in node.inner("items", "additionalProperties")
        )
        return self._is_marked or any(inner._is_marked for inner in held)

    @cached_property
    def _is_marked(self) -> bool:
        """Whether it is marked as pydantic marks a `SecretStr`, or OpenAPI a password."""
        marked = self.keywords.get("writeOnly") or self.keywords.get("format") == "password"
        return bool(marked) or any(inner._is_marked for inner in self.inner(*_SAME_VALUE))


def converted(keyword: str, held: Any, convert: Callable[[Any], T]) -> Any:
    """Convert each subschema that a keyword holds. The values of other keywords stay."""
    if keyword in _LISTED:
        return [convert(inner) for inner in held]
    if keyword in _NAMED:
        return {name: convert(inner) for name, inner in held.items()}
    return convert(held) if keyword in _ONE else held


def read_schema(schema: dict[str, Any]) -> list[Node]:
    """Give the nodes of a valid JSON Schema, the root first, or raise `ValueError`."""
    nodes: list[Node] = []
    addresses: dict[str, Node] = {}
    references: list[tuple[Node, str]] = []

    def read(schema: Any, base: str) -> Node:
        node = Node({"enum": []} if schema is False else {}, forbidden=schema is False)
        nodes.append(node)
        if isinstance(schema, bool):
            return node
        if "$dynamicRef" in schema:
            raise ValueError("$dynamicRef is not supported: use $ref")
        base = urljoin(base, schema.get("$id", "").removesuffix("#"))
        addresses.setdefault(f"{base}#", node)
        for keyword, held in schema.items():
            if keyword == "$ref":
                references.append((node, base))
            elif keyword in ("$anchor", "$dynamicAnchor"):
                addresses[f"{base}#{held}"] = node
            else:
                held = converted(keyword, held, lambda inner: read(inner, base))
            node.keywords[keyword] = held
        return node

    read(schema, "")
    for node, base in references:
        node.keywords["$ref"] = _target(node.keywords["$ref"], base, addresses)
    for node in nodes:
        _measure(node)
    return nodes


def _target(reference: str, base: str, addresses: dict[str, Node]) -> Node:
    address, _, fragment = reference.partition("#")
    address, fragment = urljoin(base, address), unquote(fragment)
    if f"{address}#" not in addresses:
        raise ValueError(f"$ref {reference!r:.200} is to another document, and none is fetched")
    anchor, *steps = fragment.split("/")
    found: Any = addresses.get(f"{address}#{anchor}")
    for step in steps:
        found = found.keywords if isinstance(found, Node) else found
        if isinstance(found, list):
            found = found[int(step)] if step.isdecimal() and int(step) < len(found) else None
        else:
            key = step.replace("~1", "/").replace("~0", "~")
            found = found.get(key) if isinstance(found, dict) else None
    if not isinstance(found, Node):
        raise ValueError(f"$ref {reference!r:.200} does not lead to a subschema")
    return found


def _measure(node: Node, level: int = 1) -> None:
    if not node.chain and level <= MAX_CHAIN:
        inner = list(node.inner(*_SAME_VALUE))
        for other in inner:
            _measure(other, level + 1)
        node.chain = 1 + max((other.chain for other in inner), default=0)
        node.applied = 1 + sum(other.applied for other in inner)
    if not 0 < node.chain <= MAX_CHAIN:
        raise ValueError(f"its schema refers to itself, or through over {MAX_CHAIN} subschemas")
    if node.applied > MAX_APPLIED:
        raise ValueError(f"its schema applies over {MAX_APPLIED:,} subschemas to one value")
