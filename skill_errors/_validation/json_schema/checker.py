"""Compile nodes for jsonschema-rs, so that each subschema and assertion can be tried alone.

We ask jsonschema-rs only whether a value is valid. Its own list of errors is built whole, with a
copy of the path in each, so a small call could use up the process's memory.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from .budget import PatternKeyword, StepKeyword, current_budget
from .libraries import compile_schema
from .node import UNEVALUATED, UNIONS, Node, map_subschemas
from .pattern_timing import TimedPattern

_STEP = "countedStep"
_PATTERN = "timedPattern"
# The assertions that take more than their own keyword.
_GROUPS = {"contains": ("contains", "minContains", "maxContains"), "pattern": ("pattern", _PATTERN)}


class Checker:
    """Says whether a value meets a node.

    Args:
        nodes: All the nodes that it will be asked about, and all that these hold.
        backtracking: Those of their patterns that jsonschema-rs cannot match, compiled.
    """

    def __init__(self, nodes: Sequence[Node], backtracking: Mapping[str, TimedPattern]) -> None:
        self.counts_steps = any(map(_is_counted, nodes))
        self.needs_budget = self.counts_steps or bool(backtracking)
        # One validator serves for all: it gets a value under the name of the schema to apply.
        schemas = {
            node.name + part: schema
            for node in nodes
            for part, schema in _parts(node, backtracking)
        }
        keywords: Any = {_STEP: StepKeyword, _PATTERN: partial(PatternKeyword, backtracking)}
        self._is_valid = compile_schema({"properties": schemas}, keywords=keywords).is_valid

    def accepts(self, node: Node, value: Any, part: str = "") -> bool:
        """Return whether `value` meets `node`, or a part of it.

        Args:
            node: The subschema.
            value: Parsed JSON.
            part: One of its assertions, or another name from `_parts`.

        Raises:
            SkillValidationError: The budget is spent, so there is no verdict.
        """
        try:
            is_valid = self._is_valid({node.name + part: value})
        except ValueError:  # it is not JSON
            is_valid = False
        if self.needs_budget:
            current_budget().raise_if_spent()
        return is_valid


def _parts(node: Node, backtracking: Container[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each part of `node` that can be tried alone, with its schema. "" is the whole."""
    checks = {keyword: node.keywords[keyword] for keyword in node.checks}
    schema = map_subschemas(checks, _reference)
    if schema.get("pattern") in backtracking:
        schema[_PATTERN] = schema.pop("pattern")
    yield "", {"if": {"type": "null"}, "else": schema} if node.is_nullable else schema
    for assertion in node.assertions:
        group = _GROUPS.get(assertion, [assertion])
        yield assertion, {keyword: schema[keyword] for keyword in group if keyword in schema}
    if "items" in schema:  # this lets a long array be checked in slices
        yield "items", {"items": schema["items"]}
    for keyword in schema.keys() & UNIONS:
        yield f"any branch of {keyword}", {"anyOf": schema[keyword]}
    if "oneOf" in schema:
        yield "oneOf", {"oneOf": schema["oneOf"]}


def _reference(node: Node, keyword: str, *_: object) -> dict[str, Any]:
    """Return the schema that applies `node`, where `keyword` holds it."""
    schema: dict[str, Any] = {"$ref": f"#/properties/{node.name}"}
    if _is_counted(node):
        schema = {"if": {_STEP: True}, "then": schema, "else": False}
    if keyword in UNIONS and node.tags:
        # Tags come first, so that no work is done in a branch that the caller did not choose.
        tags = map_subschemas({"properties": node.tags}, _reference)
        schema = {"if": tags, "then": schema, "else": False}
    return schema


def _is_counted(node: Node) -> bool:
    """References and these keywords are all that can double the work at each level of a value."""
    return node.is_referenced or not node.checks.isdisjoint(UNEVALUATED)
