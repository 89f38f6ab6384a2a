"""The compiled form of a descriptor's parameters. jsonschema-rs gives every verdict.

We ask it only whether a value is valid. Its own list of errors is built whole, with a copy of the
path in each, so a small call could use up the process's memory.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any

from skill_errors._core.listing import pointer

from .patterns import as_subschemas
from .schema import ASSERTIONS, Node, converted, read_schema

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
