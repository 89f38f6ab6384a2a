"""The branches of a JSON Schema's union, in the form that the rule for all unions needs."""

from collections.abc import Iterable
from typing import Any

from .checker import Checker
from .node import UNIONS, Node

Branches = tuple[Node, ...]


def of_type(branches: Branches, type_name: str) -> Branches:
    """Return the branches that take an "object" or an "array"."""
    return tuple(dict.fromkeys(node for node in _flattened(branches) if _takes(node, type_name)))


def _takes(node: Node, type_name: str) -> bool:
    kind = dict if type_name == "object" else list
    if node.is_false or (node.choices and not any(isinstance(c, kind) for c in node.choices)):
        return False
    unions = (branches for keyword in UNIONS for branches in node.all_of(keyword))
    return all(type_name in types for types in node.all_of("type")) and all(
        any(_takes(branch, type_name) for branch in branches) for branches in unions
    )


def _flattened(branches: Iterable[Node]) -> list[Node]:
    """Return the branches of a union, with each that is only a union replaced by its own."""
    flat = []
    for node in branches:
        inner = list(node.inner("allOf", *UNIONS))
        is_union = len(node.checks) == 1 and (len(inner) == 1 or "allOf" not in node.checks)
        flat += _flattened(inner) if inner and is_union else [node]
    return flat


def refuses_member(checker: Checker, value: dict[Any, Any], node: Node, name: str) -> bool:
    """Return whether `node` refuses the member `name` of `value`, or needs it and lacks it."""
    if name not in value:
        return any(name in required for required in node.all_of("required"))
    sent, choices = value[name], node.literals.get(name)
    if choices and sent is not None and sent not in choices:
        return True  # this test is the quicker, but to Python `True` is 1
    return not all(checker.accepts(member, sent) for member in node.member(name))
