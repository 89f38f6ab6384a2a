"""A descriptor's parameters, compiled as the members of one object."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from skill_errors._core.descriptor import Parameter
from skill_errors._validation.paths import Path

from .budget import Budget, check_depth
from .checker import Checker
from .narrowing import Narrower
from .node import Node
from .patterns import Patterns
from .reader import Graph, read_schema

MAX_SUBSCHEMAS = 20_000

_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")


class Parameters:
    """All that is needed to check a call, worked out once for a descriptor.

    Raises:
        ValueError: A parameter's type or schema cannot be used.
    """

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        patterns = Patterns()
        graphs = _read_all(parameters, patterns)
        members = {name: graph.root for name, graph in graphs.items()}
        required = [parameter.name for parameter in parameters if parameter.required]
        unknown = Node({"enum": [], "nullable": True})  # null counts as not sent
        self.root = Node(
            {
                "type": "object",
                "properties": members,
                "required": required,
                "additionalProperties": unknown,
            }
        )
        nodes = [self.root, unknown, *(node for graph in graphs.values() for node in graph.nodes)]

        # A node for each key of `patternProperties`, which accepts the names that match it.
        keys = (key for node in nodes for key in node.keywords.get("patternProperties", ()))
        name_patterns = {key: Node({"pattern": key}) for key in keys}
        self.checker = Checker([*nodes, *name_patterns.values()], patterns.backtracking)
        for node in nodes:
            for key, inner in node.keywords.get("patternProperties", {}).items():
                node.patterned.append((partial(self.checker.accepts, name_patterns[key]), inner))

        self.defaults = {p.name: p.default for p in parameters if "default" in p.model_fields_set}
        self._members = members
        self._secret_parameters = {name for name, graph in graphs.items() if _has_secret(graph)}

    def budget(self, inputs: Any) -> Budget:
        """Return the budget for a call. Raise `SkillValidationError` if it is too deep to start."""
        if self.checker.counts_steps:
            check_depth(inputs)
        return Budget(inputs, self._secret_parameters)

    def is_secret_at(self, path: Path) -> bool:
        """Return whether a parameter's schema takes the value at `path` for a secret."""
        return bool(path) and path[0] in self._secret_parameters and self.root.is_secret_at(path)

    def null_means_not_sent(self, name: str) -> bool:
        """Return whether null is not a value of the input `name`."""
        if name not in self._members:
            return True
        member = self._members[name]
        (schema,) = member.inner("allOf")
        has_null = "null" in member.keywords["type"]
        return not (has_null and self.checker.accepts(schema, None))


def _read_all(parameters: Sequence[Parameter], patterns: Patterns) -> dict[str, Graph]:
    """Return the graph of each parameter by its name, and add their patterns to `patterns`."""
    graphs: dict[str, Graph] = {}
    size = 0
    for parameter in parameters:
        try:
            if parameter.name in graphs:
                raise ValueError("another parameter has the same name")
            graph = graphs[parameter.name] = _read(parameter)
            size += graph.size
            if size > MAX_SUBSCHEMAS:
                raise ValueError(f"it brings the subschemas to over {MAX_SUBSCHEMAS:,}")
            for node in graph.nodes:
                patterns.add(node)
        except ValueError as cause:
            message = f"Parameter {parameter.name!r:.200} of the descriptor cannot be used"
            raise ValueError(f"{message}: {cause}") from None
    return graphs


def _read(parameter: Parameter) -> Graph:
    """Return a graph whose root checks the parameter's type, and has its schema in `allOf`."""
    if parameter.type not in _TYPES:
        raise ValueError(f"its type {parameter.type!r:.200} is not one of {', '.join(_TYPES)}")
    schema = read_schema(parameter.schema_ or {})
    types = [parameter.type]
    # A schema that names null wins over the parameter's type, and then judges null itself.
    if parameter.type != "null" and any(map(_names_null, schema.root.family)):
        types.append("null")
    narrower = Narrower(types)
    narrowed = narrower.narrowed(schema.root) or schema.root
    root = Node({"type": types, "allOf": [narrowed], "nullable": not parameter.required})
    added = [root, *narrower.copies]
    return Graph(root, [*added, *schema.nodes], schema.size + len(added))


def _names_null(node: Node) -> bool:
    return "null" in node.keywords.get("type", ()) or None in node.choices or node.is_nullable


def _has_secret(graph: Graph) -> bool:
    return any(node.is_secret for node in graph.nodes)
