"""Join the branches of a union that only list values, so that they cost what an `enum` does.

Generators write a `oneOf` of `const` to give each choice a title, and it may have hundreds.
"""

from collections import defaultdict

from .nesting import CONTAINERS
from .node import UNIONS, Node


def join_choices(node: Node) -> list[Node]:
    """Rewrite the unions of `node` in place, and return the new nodes that they now hold."""
    added = []
    for keyword in filter(node.keywords.get, UNIONS):
        branches = node.keywords[keyword]
        listing = [branch for branch in branches if _only_lists_scalars(branch)]
        values = [value for branch in listing for value in branch.choices]
        # `oneOf` refuses a value that two branches list, and one `enum` would not.
        if len(listing) < 2 or len(set(values)) < len(values):
            continue
        joined = _join_by_type(listing)
        others = [branch for branch in branches if not _only_lists_scalars(branch)]
        node.keywords[keyword] = [*others, *joined]
        added += joined
    return added


def _only_lists_scalars(node: Node) -> bool:
    if node.checks - {"type"} not in ({"const"}, {"enum"}) or node.is_nullable or node.is_secret:
        return False
    return bool(node.choices) and not any(isinstance(value, CONTAINERS) for value in node.choices)


def _join_by_type(branches: list[Node]) -> list[Node]:
    """Return a node with all the choices for each `type` that these branches have."""
    groups = defaultdict(list)
    for branch in branches:
        groups[str(branch.keywords.get("type"))].append(branch)
    return [_join(group) for group in groups.values()]


def _join(branches: list[Node]) -> Node:
    keywords = {"enum": [value for branch in branches for value in branch.choices]}
    if "type" in branches[0].keywords:
        keywords["type"] = branches[0].keywords["type"]
    return Node(keywords)
