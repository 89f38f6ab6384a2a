"""Read a JSON Schema into a graph of nodes.

The schema may be a stranger's. We resolve each `$ref` ourselves, so jsonschema-rs sees no address,
and a schema that loops or multiplies is refused before it runs.
"""

import json
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from skill_errors._core.pointers import steps

from .choices import join_choices
from .dialects import NOT_JSON, read_keywords
from .nesting import MAX_DEPTH, is_too_deep
from .node import SAME_VALUE, UNEVALUATED, Node, map_subschemas

MAX_CHAIN = 32  # of subschemas that lead to one another, for one value
MAX_APPLIED = 10_000  # subschemas for one value

_TOO_LONG = f"its schema refers to itself, or through over {MAX_CHAIN} subschemas"


class Graph(NamedTuple):
    """A schema that has been read."""

    root: Node
    nodes: list[Node]
    size: int  # how many subschemas jsonschema-rs will compile for it


def read_schema(schema: dict[str, Any]) -> Graph:
    """Return the graph of a JSON Schema, or raise `ValueError` if it cannot be used."""
    reader = _Reader()
    root = reader.read("", [], _json_copy(schema))
    reader.link_references()
    nodes = list(reader.nodes.values())
    nodes += [joined for node in nodes for joined in join_choices(node)]
    return Graph(root, nodes, _size(nodes))


def _json_copy(schema: dict[str, Any]) -> Any:
    if is_too_deep(schema):
        raise ValueError(f"its schema is nested over {MAX_DEPTH} levels deep")
    try:
        return json.loads(json.dumps(schema, ensure_ascii=False).encode())
    except (TypeError, ValueError):
        raise ValueError(NOT_JSON) from None


class _Reader:
    """The subschemas of one document. A `base` is the address that a `$ref` is relative to."""

    def __init__(self) -> None:
        self.nodes: dict[int, Node] = {}  # by the `id` of their place in the document
        self._addresses: dict[str, Any] = {}  # the places that `$id` and anchors name
        self._references: list[tuple[Node, str]] = []  # each node with a `$ref`, and its base

    def read(self, base: str, parent: list[Any], schema: Any, *keys: str | int) -> Node:
        """Return the node for `schema`, to which `keys` lead from the path `parent`."""
        if id(schema) in self.nodes:
            return self.nodes[id(schema)]
        path = [*parent, *keys]
        keywords = read_keywords(schema, path)
        address, _, anchor = str(keywords.get("$id", "")).partition("#")
        base = urljoin(base, address)
        for name in ("", anchor, keywords.get("$anchor", ""), keywords.get("$dynamicAnchor", "")):
            self._addresses.setdefault(f"{base}#{name}", schema)
        node = Node(map_subschemas(keywords, partial(self.read, base, path)))
        self.nodes[id(schema)] = node
        if "$ref" in keywords:
            self._references.append((node, base))
        return node

    def link_references(self) -> None:
        """Put the target of each `$ref` first in the `allOf` beside it."""
        for node, base in self._references:
            # It may be in a place that was not read yet, such as OpenAPI's `components`.
            target = self.read(*self._resolve(node.keywords["$ref"], base))
            target.is_referenced = True
            node.keywords["allOf"] = [target, *node.inner("allOf")]
            node.checks.add("allOf")

    def _resolve(self, reference: str, base: str) -> tuple[str, list[str], Any]:
        """Return the base, the path and the subschema that a reference leads to."""
        relative, _, quoted = reference.partition("#")
        address, fragment = urljoin(base, relative), unquote(quoted)
        if f"{address}#" not in self._addresses:
            raise ValueError(f"$ref {reference!r:.200} is to another document, and none is fetched")
        anchor, path = fragment.partition("/")[0], steps(fragment)
        with suppress(LookupError, TypeError):
            found = self._addresses[f"{address}#{anchor}"]
            for step in path:
                is_index = isinstance(found, list) and step.isdecimal()
                found = found[int(step) if is_index else step]
            if isinstance(found, dict | bool):
                return address, path, found
        raise ValueError(f"$ref {reference!r:.200} does not lead to a subschema")


class _Reach(NamedTuple):
    """Of the subschemas that a node applies to one value: the longest chain, and how many."""

    chain: int
    applied: int


def _size(nodes: list[Node]) -> int:
    known: dict[Node, _Reach] = {}
    size = len(nodes)
    for node in nodes:
        # For each of these keywords, jsonschema-rs compiles every route to a subschema anew.
        size += _measure(node, known).applied * len(node.checks & UNEVALUATED)
    return size


def _measure(node: Node, known: dict[Node, _Reach], level: int = 1) -> _Reach:
    """Return what `node` applies to one value. Raise `ValueError` for a loop, or for too much."""
    if node in known:
        return known[node]
    if level > MAX_CHAIN:
        raise ValueError(_TOO_LONG)
    below = [_measure(inner, known, level + 1) for inner in node.inner(*SAME_VALUE)]
    chain = 1 + max((reach.chain for reach in below), default=0)
    applied = 1 + sum(reach.applied for reach in below)
    if chain > MAX_CHAIN:
        raise ValueError(_TOO_LONG)
    if applied > MAX_APPLIED:
        raise ValueError(f"its schema applies over {MAX_APPLIED:,} subschemas to one value")
    known[node] = _Reach(chain, applied)
    return known[node]
