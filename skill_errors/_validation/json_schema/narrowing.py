"""Take out of a parameter's schema what its type refuses, so that no violation offers it."""

from collections.abc import Sequence

from .node import UNIONS, Node
from .types import common_types, has_type, listed_types


class Narrower:
    """Narrows subschemas to `types`. It changes copies, as a `$ref` may share the originals."""

    def __init__(self, types: Sequence[str]) -> None:
        self.copies: list[Node] = []
        self._types = types
        self._narrowed: dict[Node, Node | None] = {}

    def narrowed(self, node: Node) -> Node | None:
        """Return a node that takes the same values of these types, or None if it takes none."""
        if node not in self._narrowed:
            # A branch for a secret stays, since it is what keeps the value out of `actual`.
            must_stay = node.is_nullable or node.collects_secrets
            self._narrowed[node] = self._narrow(node) or (node if must_stay else None)
        return self._narrowed[node]

    def _narrow(self, node: Node) -> Node | None:
        keywords = node.keywords
        if "const" in keywords and not has_type(keywords["const"], self._types):
            return None
        parts = [self.narrowed(part) for part in node.inner("allOf")]
        left: dict[str, Sequence[object]] = {"allOf": parts} if parts else {}
        if "type" in keywords:
            left["type"] = common_types(listed_types(keywords["type"]), self._types)
        if "enum" in keywords:
            left["enum"] = [value for value in keywords["enum"] if has_type(value, self._types)]
        for keyword in keywords.keys() & UNIONS:
            left[keyword] = list(filter(None, map(self.narrowed, keywords[keyword])))
        if None in parts or not all(left.values()):
            return None
        # A single type may have been written without its list.
        if all(held in (keywords[name], [keywords[name]]) for name, held in left.items()):
            return node
        copy = Node(keywords | left)
        copy.is_referenced = node.is_referenced
        self.copies.append(copy)
        return copy
