"""A descriptor's parameters as one graph of subschemas, with its references resolved.

The schemas may be a stranger's. We resolve each `$ref` ourselves, so the JSON Schema library sees
no address, and we can refuse a schema that loops or multiplies before it runs.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import cache, cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote, urljoin

from skill_errors._core.violation import pointer

from .patterns import as_subschemas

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


# The compiled form of a descriptor's parameters. jsonschema-rs gives every verdict.
#
# We ask it only whether a value is valid. Its own list of errors is built whole, with a copy of the
# path in each, so a small call could use up the process's memory.


try:
    import jsonschema_rs
except ModuleNotFoundError as missing:
    raise ImportError(
        "validate_inputs needs jsonschema-rs: install skill-errors[inputs]", name="jsonschema_rs"
    ) from missing

if TYPE_CHECKING:
    from skill_errors._core.descriptor import Parameter

MAX_DEPTH = 100  # of a schema, and of the inputs where a schema has references
MAX_SUBSCHEMAS = 20_000
MAX_PATTERNS = 200
MAX_STEPS = 2_000_000  # references followed in one call

_CONTAINERS = (dict, list, tuple)
_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
# This engine never backtracks, so matching takes linear time.
_PATTERNS = jsonschema_rs.RegexOptions(size_limit=2**20, dfa_size_limit=2**18)

_CONTAINS = ("contains", "minContains", "maxContains")
_UNEVALUATED = ("unevaluatedProperties", "unevaluatedItems")
_KEYWORDS = {
    *(*ASSERTIONS, *_CONTAINS, *_UNEVALUATED, "required", "dependentRequired", "dependentSchemas"),
    *("properties", "patternProperties", "additionalProperties", "propertyNames"),
    *("prefixItems", "items", "allOf", "anyOf", "oneOf", "if", "then", "else"),
}

_steps_left: ContextVar[list[int]] = ContextVar("steps_left")


class TooCostlyError(Exception):
    """Checking the inputs would take too long, or too much of the stack."""


class Checker:
    """Tells whether a value meets any one subschema of the parameters, or one of its keywords.

    Raises:
        ValueError: A parameter's type or schema cannot be used.
    """

    def __init__(self, parameters: Sequence["Parameter"]) -> None:
        # A branch of a union may blame a value that another branch knows to be a secret.
        self.secret_names: set[str] = set()
        self._entries: dict[str, Any] = {}
        self._patterns: set[str] = set()
        self._metered = False
        self._size = 0
        members: dict[str, Node] = {}
        for parameter in parameters:
            try:
                if parameter.name in members:
                    raise ValueError("another parameter has the same name")
                members[parameter.name] = self._add_parameter(parameter)
            except ValueError as cause:
                message = f"Parameter {parameter.name!r:.200} of the descriptor cannot be used"
                raise ValueError(f"{message}: {cause}") from None
        required = [parameter.name for parameter in parameters if parameter.required]
        self.root = Node({"type": "object", "properties": members, "required": required})
        self._add(self.root)
        # One validator serves for all: we give it a value under the name of the entry to apply.
        self._is_valid = _compile({"properties": self._entries}).is_valid
        del self._entries

    def is_valid(self, inputs: Any) -> bool:
        """Tell whether `inputs` are known to be valid."""
        try:
            if not self._metered:
                return self._is_valid({self.root.name: inputs})
            self.allow_work(inputs)
            return self.accepts(self.root.name, inputs)
        except (TooCostlyError, ValueError):
            return False

    def allow_work(self, inputs: Any) -> None:
        """Limit the work that `accepts` may do from now on, in this thread or task."""
        if self._metered:
            _check_depth(inputs)
            _steps_left.set([MAX_STEPS])

    def accepts(self, entry: str, value: Any) -> bool:
        """Apply an entry: a node's name, that and a keyword, or "pattern" and a pattern."""
        try:
            valid = self._is_valid({entry: value})
        except ValueError:  # it is not JSON
            valid = False
        if self._metered and _steps_left.get()[0] < 0:
            raise TooCostlyError
        return valid

    def _add_parameter(self, parameter: "Parameter") -> Node:
        if parameter.type not in _TYPES:
            raise ValueError(f"its type {parameter.type!r:.200} is not one of {', '.join(_TYPES)}")
        nodes = read_schema(_checked_copy(parameter.schema_)) if parameter.schema_ else []
        typed = Node({"type": parameter.type} | ({"allOf": nodes[:1]} if nodes else {}))
        for node in (*nodes, typed):
            self._add(node)
            # For each of these keywords, the library compiles every route to a subschema anew.
            self._size += 1 + node.applied * len(node.keywords.keys() & _UNEVALUATED)
        if self._size > MAX_SUBSCHEMAS:
            raise ValueError(f"it brings the subschemas to over {MAX_SUBSCHEMAS:,}")
        return typed

    def _add(self, node: Node) -> None:
        schema = {
            keyword: converted(keyword, held, self._link)
            for keyword, held in node.keywords.items()
            if keyword in _KEYWORDS
        }
        for target in node.inner("$ref"):
            schema["allOf"] = [*schema.get("allOf", ()), self._link(target, metered=True)]
        for keyword in schema.keys() & ("anyOf", "oneOf"):
            schema[keyword] = list(map(self._tags_first, node.inner(keyword), schema[keyword]))
        self._entries[node.name] = schema
        for keyword in node.assertions:
            together = _CONTAINS if keyword == "contains" else (keyword,)
            self._entries[node.name + keyword] = {k: schema[k] for k in together if k in schema}
        named = node.keywords.get("properties", {})
        self.secret_names.update(name for name, inner in named.items() if inner.secret)
        for pattern in schema.get("patternProperties", ()):
            self._add_pattern(pattern)
        if "pattern" in schema:
            parts = as_subschemas(schema.pop("pattern"))
            for part in parts:
                self._add_pattern(part.get("not", part)["pattern"])
            schema["allOf"] = [*schema.get("allOf", ()), *parts]
            self._entries[f"{node.name}pattern"] = {"allOf": parts}

    def _add_pattern(self, pattern: str) -> None:
        if pattern in self._patterns:
            return
        self._patterns.add(pattern)
        if len(self._patterns) > MAX_PATTERNS:
            raise ValueError(f"it brings the patterns to over {MAX_PATTERNS}")
        entry = self._entries[f"pattern{pattern}"] = {"pattern": pattern}
        try:
            _compile(entry)
        except ValueError:
            raise ValueError(
                f"its pattern {pattern!r:.200} is invalid or too large, or it cannot be matched in "
                "linear time, as with a back-reference, or a look-around that is not at its start"
            ) from None

    def _tags_first(self, branch: Node, link: dict[str, Any]) -> dict[str, Any]:
        """Keep the library out of a branch that the caller did not choose."""
        tags = {name: self._link(tag) for name, tag in branch.tags.items()}
        return {"if": {"properties": tags}, "then": link, "else": False} if tags else link

    def _link(self, node: Node, metered: bool = False) -> dict[str, Any]:
        link = {"$ref": f"#/properties/{node.name}"}
        # Only these can make the work double at each level of the inputs.
        if metered or node.keywords.keys() & _UNEVALUATED:
            self._metered = True
            return {"if": {"meter": True}, "then": link, "else": False}
        return link


class _Meter:
    """A keyword that fails once the allowed work is done, so that no further link is followed."""

    def __init__(self, *_: Any) -> None:
        pass

    def validate(self, instance: Any) -> None:
        left = _steps_left.get()
        left[0] -= 1
        if left[0] < 0:
            raise TooCostlyError


def _check_depth(document: Any) -> None:
    """Refuse what would overflow the library's stack, which has no guard."""
    level: Iterable[Any] = [document]
    for _ in range(MAX_DEPTH):
        containers = {id(value): value for value in level if isinstance(value, _CONTAINERS)}
        if not containers:
            return
        level = chain.from_iterable(
            c.values() if isinstance(c, dict) else c for c in containers.values()
        )
    raise TooCostlyError


def _checked_copy(schema: Mapping[str, Any]) -> Any:
    try:
        _check_depth(schema)
        copy = json.loads(json.dumps(schema, ensure_ascii=False, allow_nan=False).encode())
        _metaschema().validate(copy)
    except TooCostlyError:
        raise ValueError(f"its schema is nested over {MAX_DEPTH} levels deep") from None
    except jsonschema_rs.ValidationError as fault:
        place = pointer(fault.instance_path)
        raise ValueError(f"its schema is not valid JSON Schema 2020-12 at {place!r}") from None
    except (TypeError, ValueError):
        raise ValueError("its schema holds a value that is not JSON") from None
    return copy


@cache
def _metaschema() -> jsonschema_rs.Validator:
    return _compile({"$ref": "https://json-schema.org/draft/2020-12/schema"})  # it is built in


def _compile(schema: dict[str, Any]) -> jsonschema_rs.Validator:
    return jsonschema_rs.Draft202012Validator(
        schema, offline=True, pattern_options=_PATTERNS, keywords={"meter": _Meter}
    )
