"""Compile a descriptor's parameters into a validator, with limits on the work that it may do.

The schemas may be a stranger's. We read them into a graph and resolve each `$ref` ourselves, so
jsonschema-rs sees no address, and a schema that loops or multiplies is refused before it runs.

We ask jsonschema-rs only whether a value is valid. Its own list of errors is built whole, with a
copy of the path in each, so a small call could use up the process's memory.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, cached_property, partial
from itertools import chain
from time import thread_time
from typing import Any
from urllib.parse import unquote, urljoin

from skill_errors._core.descriptor import Parameter
from skill_errors._core.pointers import pointer, steps
from skill_errors._validation.phrases import PHRASES
from skill_errors._validation.refusals import refused_whole

try:
    from jsonschema_rs import Draft202012Validator, FancyRegexOptions, RegexOptions
except ModuleNotFoundError as missing:
    raise ImportError(
        "validate_inputs needs jsonschema-rs: install skill-errors[inputs]", name="jsonschema_rs"
    ) from missing

# Limits on a descriptor.
MAX_DEPTH = 100  # also of the inputs, where a schema has references
MAX_SUBSCHEMAS = 20_000
MAX_CHAIN = 32  # of subschemas that lead to one another, for one value
MAX_APPLIED = 10_000  # subschemas for one value
MAX_PATTERNS = 200
MAX_COMPILE_SECONDS = 2.0  # for its patterns, whose memory grows with that time

# Limits on one call.
MAX_STEPS = 2_000_000  # references followed
MAX_MATCH_SECONDS = 1.0  # in the backtracking engine

ROOT = ("inputs",)
# The `expected` and `message` of the violation for inputs that are beyond the limits.
TOO_DEEP = PHRASES["recursion_loop"], "The inputs are too deep or too large to check"

# The keywords that a value passes or fails as a whole, in the order in which we report them.
_ASSERTIONS = (
    *("const", "enum", "type", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems"),
    *("minProperties", "maxProperties", "contains", "not"),
)
# The assertions that are compiled to other keywords too.
_GROUPS = {"contains": ("contains", "minContains", "maxContains"), "pattern": ("pattern", "meter")}
_UNEVALUATED = {"unevaluatedProperties", "unevaluatedItems"}
# The keywords that hold one subschema, a list of them, or some by name.
_ONE = {"not", "if", "then", "else", "items", "contains", "propertyNames", "additionalProperties"}
_ONE |= _UNEVALUATED
_LISTED = ("allOf", "anyOf", "oneOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas")
_SAME_VALUE = ("allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas", "not")
_KEYWORDS = {*_ASSERTIONS, *_GROUPS["contains"], *_ONE, *_LISTED, *_NAMED}
_KEYWORDS |= {"required", "dependentRequired"}

_CONTAINERS = (dict, list, tuple)
_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")

_LINEAR = RegexOptions(size_limit=2**20, dfa_size_limit=2**18)
_compile = partial(Draft202012Validator, offline=True, pattern_options=_LINEAR)
_METASCHEMA = _compile({"$ref": "https://json-schema.org/draft/2020-12/schema"})  # it is built in


# Reading a schema into a graph.


class Node:
    """A subschema. In its `keywords`, each subschema is a node, and a `$ref` is part of `allOf`."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        self.keywords = keywords
        self.name = str(id(self))
        self.checks = keywords.keys() & _KEYWORDS  # the other keywords are annotations
        self.assertions = [keyword for keyword in _ASSERTIONS if keyword in keywords]
        # References and these keywords are all that can double the work at each level of a value.
        self.counted = not self.checks.isdisjoint(_UNEVALUATED)
        # pydantic marks a `SecretStr` with both, and OpenAPI a password with the second.
        self.marked = keywords.get("writeOnly") or keywords.get("format") == "password"
        # Of the subschemas that it applies to one value: the longest chain, and how many in all.
        self.chain = self.applied = 0

    def inner(self, *keywords: str) -> Iterator["Node"]:
        """Yield the subschemas that these keywords hold."""
        for keyword in filter(self.keywords.get, keywords):
            held = self.keywords[keyword]
            yield from [held] if keyword in _ONE else held.values() if keyword in _NAMED else held

    def all_of(self, keyword: str) -> list[Any]:
        """Return the values of a keyword here and in each subschema reached through `allOf`."""
        return [node.keywords[keyword] for node in self.always if keyword in node.keywords]

    @cached_property
    def always(self) -> list["Node"]:
        """This subschema, and all that always apply to the same value through it."""
        return [self, *dict.fromkeys(n for inner in self.inner("allOf") for n in inner.always)]

    @cached_property
    def family(self) -> list["Node"]:
        """This subschema, and all that may apply to the same value through it."""
        return [self, *dict.fromkeys(n for inner in self.inner(*_SAME_VALUE) for n in inner.family)]

    @cached_property
    def choices(self) -> list[Any]:
        """The only values that it takes, if it lists them."""
        return self.all_of("const")[:1] or next(iter(self.all_of("enum")), [])

    @cached_property
    def tags(self) -> dict[str, "Node"]:
        """The members that have choices. One may tell the branches of a union apart."""
        members = chain.from_iterable(named.items() for named in self.all_of("properties"))
        return {name: inner for name, inner in members if inner.choices}

    @cached_property
    def secret(self) -> bool:
        """Whether it is for a secret, or for a collection of secrets."""
        held = (inner for n in self.family for inner in n.inner("items", "additionalProperties"))
        return self.marked or any(inner.marked for inner in held)


def _read_schema(document: dict[str, Any]) -> list[Node]:
    """Return the nodes of a JSON Schema, with the root first, or raise `ValueError`."""
    nodes: dict[int, Node] = {}  # by the `id` of their place in the document
    addresses: dict[str, Any] = {}
    references: list[tuple[Node, str]] = []

    def read(base: str, path: list[Any], schema: Any, *keys: str | int) -> Node:
        if id(schema) not in nodes:
            keywords = _checked_keywords(schema, [*path, *keys])
            address, _, anchor = str(keywords.get("$id", "")).partition("#")
            base = urljoin(base, address)
            for name in ("", anchor, keywords.get("$anchor"), keywords.get("$dynamicAnchor")):
                addresses.setdefault(f"{base}#{name or ''}", schema)
            node = nodes[id(schema)] = Node(keywords)
            node.keywords = _map_subschemas(keywords, partial(read, base, [*path, *keys]))
            if "$ref" in keywords:
                references.append((node, base))
        return nodes[id(schema)]

    read("", [], _json_copy(document))
    for node, base in references:
        # It may lead to a place that was not read as a subschema, such as OpenAPI's `components`.
        target = read(*_resolve(node.keywords["$ref"], base, addresses))
        target.counted = True
        node.keywords["allOf"] = [target, *node.inner("allOf")]
        node.checks.add("allOf")
    for node in nodes.values():
        _measure(node)
    return list(nodes.values())


def _json_copy(schema: dict[str, Any]) -> Any:
    if _is_too_deep(schema):
        raise ValueError(f"its schema is nested over {MAX_DEPTH} levels deep")
    try:
        return json.loads(json.dumps(schema, ensure_ascii=False, allow_nan=False).encode())
    except (TypeError, ValueError):
        raise ValueError("its schema holds a value that is not JSON") from None


def _is_too_deep(document: Any) -> bool:
    """Return whether it could overflow the stack of jsonschema-rs, which has no guard."""
    level: Iterable[Any] = [document]
    for _ in range(MAX_DEPTH):
        held = {id(value): value for value in level if isinstance(value, _CONTAINERS)}
        if not held:
            return False
        level = chain.from_iterable(c.values() if isinstance(c, dict) else c for c in held.values())
    return True


def _checked_keywords(schema: Any, path: list[Any]) -> dict[str, Any]:
    """Return the keywords of one subschema as 2020-12 writes them, or raise `ValueError`."""
    if isinstance(schema, bool) or schema == {"not": {}}:
        return {} if schema is True else {"enum": []}
    if "$dynamicRef" in schema:
        raise ValueError("$dynamicRef is not supported: use $ref")
    keywords = _upgrade(dict(schema))
    # Its subschemas are checked in their turn. In draft-07, `$id` may have a fragment.
    shallow = _map_subschemas(keywords, lambda inner, *_: isinstance(inner, dict) or inner)
    for fault in _METASCHEMA.iter_errors(shallow | {"$id": ""}):
        place = pointer([*path, *fault.instance_path])
        raise ValueError(f"its schema is not valid JSON Schema at {place!r}")
    return keywords


def _upgrade(keywords: dict[str, Any]) -> dict[str, Any]:
    """Rewrite the keywords of draft-07 and OpenAPI 3.0. `nullable` is applied when compiling."""
    if isinstance(first := keywords.get("items"), list):
        keywords["items"] = keywords.get("additionalItems", True)
        keywords["prefixItems"] = first or [keywords["items"]]  # it may not be empty
    for exclusive, limit in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if type(keywords.get(exclusive)) is bool and keywords.pop(exclusive) and limit in keywords:
            keywords[exclusive] = keywords.pop(limit)
    if isinstance(keywords.get("dependencies"), dict):
        needs = keywords.pop("dependencies").items()
        keywords.setdefault("dependentRequired", {k: v for k, v in needs if type(v) is list})
        keywords.setdefault("dependentSchemas", {k: v for k, v in needs if type(v) is not list})
    return keywords


def _map_subschemas(keywords: dict[str, Any], convert: Callable[..., Any]) -> dict[str, Any]:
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


def _resolve(reference: str, base: str, addresses: dict[str, Any]) -> tuple[str, list[str], Any]:
    """Return the base address, the path and the subschema that a reference leads to."""
    address, _, fragment = reference.partition("#")
    address, fragment = urljoin(base, address), unquote(fragment)
    if f"{address}#" not in addresses:
        raise ValueError(f"$ref {reference!r:.200} is to another document, and none is fetched")
    with suppress(LookupError, TypeError):
        found = addresses[f"{address}#{fragment.partition('/')[0]}"]
        for step in steps(fragment):
            found = found[int(step) if isinstance(found, list) and step.isdecimal() else step]
        if isinstance(found, dict | bool):
            return address, steps(fragment), found
    raise ValueError(f"$ref {reference!r:.200} does not lead to a subschema")


def _measure(node: Node, level: int = 1) -> None:
    """Sum up what `node` applies to one value. Raise `ValueError` for a loop, or too much."""
    if not node.chain and level <= MAX_CHAIN:
        inner = list(node.inner(*_SAME_VALUE))
        for other in inner:
            _measure(other, level + 1)
            node.marked = node.marked or other.marked
        node.chain = 1 + max((other.chain for other in inner), default=0)
        node.applied = 1 + sum(other.applied for other in inner)
    if not 0 < node.chain <= MAX_CHAIN:
        raise ValueError(f"its schema refers to itself, or through over {MAX_CHAIN} subschemas")
    if node.applied > MAX_APPLIED:
        raise ValueError(f"its schema applies over {MAX_APPLIED:,} subschemas to one value")


# Compiling the graph.


class Checker:
    """A descriptor's parameters, compiled so that each subschema and assertion can be tried alone.

    Raises:
        ValueError: A parameter's type or schema cannot be used.
    """

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        # A branch of a union may blame a value that another branch knows to be a secret.
        self.secret_names: set[str] = set()
        self._entries: dict[str, Any] = {}
        self._patterns: dict[str, bool] = {}  # whether each needs the backtracking engine
        self._backtracking = cache(_compile_backtracking)
        self._counts_steps = False
        self._size = 0
        self._deadline = thread_time() + MAX_COMPILE_SECONDS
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
        self.defaults = {p.name: p.default for p in parameters if "default" in p.model_fields_set}
        self.has_budget = self._counts_steps or any(self._patterns.values())
        # One validator serves for all: it gets a value under the name of the entry to apply.
        keywords: Any = {"meter": partial(_Meter, self._backtracking)}
        self._is_valid = _compile({"properties": self._entries}, keywords=keywords).is_valid
        del self._entries

    def start_budget(self, inputs: Any) -> None:
        """Limit the work that `accepts` may do from now on, in this thread or task."""
        if self._counts_steps and _is_too_deep(inputs):
            raise refused_whole(TOO_DEEP[0], inputs, TOO_DEEP[1], root=ROOT)
        _budget.set(_Budget())

    def accepts(self, entry: str, value: Any) -> bool:
        """Return whether `value` meets an entry. An entry that does not exist accepts anything.

        Args:
            entry: A node's name; that and one of its assertions or "items"; "pattern" and one of
                the `patternProperties`; or "null" and a parameter's name, which accepts null if
                that is a value of the parameter rather than a way to leave it out.
            value: Parsed JSON.

        Raises:
            SkillValidationError: The budget is spent, so there is no verdict.
        """
        try:
            valid = self._is_valid({entry: value})
        except ValueError:  # it is not JSON
            valid = False
        if self.has_budget and (spent := _budget.get().spent):
            raise refused_whole(spent[0], {}, spent[1], root=ROOT)
        return valid

    def _add_parameter(self, parameter: Parameter) -> Node:
        if parameter.type not in _TYPES:
            raise ValueError(f"its type {parameter.type!r:.200} is not one of {', '.join(_TYPES)}")
        nodes = _read_schema(parameter.schema_ or {})
        # A schema that names null wins over the parameter's type, and then judges null itself.
        has_null = parameter.type == "null" or any(map(_names_null, nodes[0].family))
        self._entries[f"null{parameter.name}"] = has_null and self._reference(nodes[0], "$ref")
        types = list(dict.fromkeys([parameter.type, "null"])) if has_null else parameter.type
        nodes.append(Node({"type": types, "allOf": nodes[:1], "nullable": not parameter.required}))
        # For each of these keywords, jsonschema-rs compiles every route to a subschema anew.
        self._size += sum(1 + n.applied * len(n.checks & _UNEVALUATED) for n in nodes)
        if self._size > MAX_SUBSCHEMAS:
            raise ValueError(f"it brings the subschemas to over {MAX_SUBSCHEMAS:,}")
        for node in nodes:
            self._add(node)
        return nodes[-1]

    def _add(self, node: Node) -> None:
        """Add the entries for one subschema."""
        schema = _map_subschemas({k: node.keywords[k] for k in node.checks}, self._reference)
        if "pattern" in schema and self._needs_backtracking(schema["pattern"]):
            schema["meter"] = schema.pop("pattern")
        for pattern in schema.get("patternProperties", ()):
            if self._needs_backtracking(pattern):
                raise ValueError(f"patternProperties cannot match {pattern!r:.200} in linear time")
            self._entries[f"pattern{pattern}"] = {"pattern": pattern}
        # The entry for `items` lets a long array be checked in slices.
        for keyword in (*node.assertions, *node.checks & {"items"}):
            group = _GROUPS.get(keyword, [keyword])
            self._entries[node.name + keyword] = {k: schema[k] for k in group if k in schema}
        nullable = node.keywords.get("nullable") is True
        self._entries[node.name] = {"if": {"type": "null"}, "else": schema} if nullable else schema
        named = node.keywords.get("properties", {})
        self.secret_names.update(name for name, inner in named.items() if inner.secret)

    def _reference(self, node: Node, keyword: str, *_: object) -> dict[str, Any]:
        """Return the schema that applies the entry of `node`, where `keyword` holds it."""
        schema: dict[str, Any] = {"$ref": f"#/properties/{node.name}"}
        if node.counted:
            self._counts_steps = True
            schema = {"if": {"meter": None}, "then": schema, "else": False}
        if keyword in ("anyOf", "oneOf") and node.tags:
            # Tags come first, so that no work is done in a branch that the caller did not choose.
            tags = _map_subschemas({"properties": node.tags}, self._reference)
            schema = {"if": tags, "then": schema, "else": False}
        return schema

    def _needs_backtracking(self, pattern: str) -> bool:
        """Return whether it has a look-around or a back-reference, or is very large."""
        if pattern not in self._patterns:
            if len(self._patterns) == MAX_PATTERNS or thread_time() > self._deadline:
                raise ValueError(f"the patterns are over {MAX_PATTERNS} in number, or too large")
            try:
                _compile({"pattern": pattern})
                self._patterns[pattern] = False
            except ValueError:
                self._backtracking(pattern, _SHORT)
                self._patterns[pattern] = True
        return self._patterns[pattern]


def _names_null(node: Node) -> bool:
    types = node.keywords.get("type", ())
    return "null" in types or None in node.choices or node.keywords.get("nullable") is True


# Limiting the work of one call.


class _Budget:
    """The work that one call has done so far."""

    steps = 0
    seconds = 0.0
    spent: tuple[str, str] | None = None  # `expected` and `message` of the refusal


_budget: ContextVar[_Budget] = ContextVar("budget")


class _Meter:
    """Our own keyword. It counts a step or matches a pattern, and fails once the budget is spent.

    The built-in `pattern` has no limit for a whole call, and takes the backtracking limit for a
    mismatch, which `not` would accept.
    """

    def __init__(self, compile_pattern: Any, _parent: Any, pattern: str | None, _path: Any) -> None:
        self._compile, self._pattern = compile_pattern, pattern

    def validate(self, instance: Any) -> None:
        """Raise an exception, of any kind, to make the keyword fail."""
        budget, fault = _budget.get(), None
        budget.steps += 1
        if budget.steps > MAX_STEPS:
            budget.spent = TOO_DEEP
        elif self._pattern and isinstance(instance, str) and not budget.spent:
            validator = self._compile(self._pattern, max(_SHORT, len(str(len(instance)))))
            start = thread_time()
            fault = next(validator.iter_errors(instance), None)
            budget.seconds += thread_time() - start
            # Any fault but a mismatch means that the engine gave up.
            if budget.seconds > MAX_MATCH_SECONDS or (fault and not hasattr(fault.kind, "pattern")):
                message = f"The inputs take too long to match against the pattern {self._pattern}"
                budget.spent = "shorter or fewer strings", message
        if fault or budget.spent:
            raise ValueError


_SHORT = 3  # digits in a string's length, up to which all strings have the same limit
_CLASS_OR_ESCAPE = re.compile(r"(\[(?:\\.|[^\]\\])*\]?|\\[^dDwW])|\\.")
_ASCII = {"-": r"\-", r"\d": "0-9", r"\D": r"\x00-/:-\x{10FFFF}"}
_ASCII |= {r"\w": "0-9A-Z_a-z", r"\W": r"\x00-/:-@\x5B-\x5E`\x7B-\x{10FFFF}"}


def _compile_backtracking(pattern: str, digits: int) -> Any:
    """Compile a pattern for strings whose length has so many digits."""
    backtracks = 10**8 // 10**digits  # each may make a look-around read the whole string again
    size = min(2**24, 2**30 // len(pattern))  # it is for each part, and a long pattern has many
    options = FancyRegexOptions(backtrack_limit=backtracks, size_limit=size, dfa_size_limit=2**18)
    # Beside a look-around, jsonschema-rs would let `\d` and `\w` match outside ASCII. So each is
    # put in a class and written as ranges, and a dash before it is kept from starting a range.
    spelled = _CLASS_OR_ESCAPE.sub(lambda found: found[1] or f"[{found[0]}]", pattern)
    spelled = re.sub(r"-(?=\\[dDwW])|\\.", lambda found: _ASCII.get(found[0], found[0]), spelled)
    try:
        return _compile({"pattern": spelled}, pattern_options=options)
    except ValueError:
        raise ValueError(f"its pattern {pattern!r:.200} is invalid or too large") from None
