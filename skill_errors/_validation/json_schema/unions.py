"""Work out which branches of a union the caller meant, so that only those are reported."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from .checker import Checker
from .node import UNIONS, Node

Branches = tuple[Node, ...]


def of_type(branches: Branches, type_name: str) -> Branches:
    """Return the branches that take this JSON type, or all of them if none does."""
    flat = _flattened(branches)
    fitting = [node for node in flat if all(type_name in types for types in node.all_of("type"))]
    return tuple(fitting or flat)


def _flattened(branches: Iterable[Node]) -> list[Node]:
    """Return the branches of a union, with each that is only a union replaced by its own."""
    flat = []
    for node in branches:
        inner = list(node.inner("allOf", *UNIONS))
        is_union = len(node.checks) == 1 and (len(inner) == 1 or "allOf" not in node.checks)
        flat += _flattened(inner) if inner and is_union else [node]
    return flat


def tag_counts(branches: Branches) -> Counter[str]:
    """Return the members that may be tags, each with the number of branches that have it."""
    return Counter(name for branch in branches for name in branch.tags)


def likeliest_first(counts: Counter[str], total: int, value: dict[Any, Any]) -> list[str]:
    """Return the names of the tags: first those in all `total` branches, then those sent."""
    return sorted(counts, key=lambda name: (counts[name] < total, name not in value, -counts[name]))


class Tag:
    """A member with fixed choices, such as `type`, that may tell some branches apart."""

    def __init__(self, branches: Branches, name: str) -> None:
        self._name = name
        self._branches = branches
        self._tagged = {branch: branch.tags[name] for branch in branches if name in branch.tags}
        self.schemas = tuple(self._tagged.values())
        untagged = [branch for branch in branches if branch not in self._tagged]
        self._with_any_value = [branch for branch in untagged if branch.member(name)]
        self._required = {branch: set().union(*branch.all_of("required")) for branch in branches}
        is_same_in_all = all(tag.choices == self.schemas[0].choices for tag in self.schemas)
        self._tells_apart = bool(self.schemas) and (bool(untagged) or not is_same_in_all)

    def choose(self, value: dict[Any, Any], checker: Checker) -> Branches:
        """Return the branches that `value` may be for. There are none if its tag is to blame."""
        if not self._tells_apart:
            return self._branches
        if self._name in value:
            return tuple(self._for_tag(value[self._name], checker))
        return tuple(self._without_tag(value))

    def _for_tag(self, sent: Any, checker: Checker) -> list[Node]:
        chosen = [
            branch
            for branch, tag in self._tagged.items()
            # The first test is the quicker, but to Python `True` is 1.
            if sent in tag.choices and checker.accepts(tag, sent)
        ]
        only_tagged = list(self._tagged) if len(self._tagged) == 1 else []
        return chosen or self._with_any_value or only_tagged

    def _without_tag(self, value: dict[Any, Any]) -> list[Node]:
        sent = set(value)
        likely = [
            branch
            for branch, required in self._required.items()
            if branch not in self._tagged or required <= sent
        ]
        # A tag that has a default may be left out.
        return likely or [b for b, required in self._required.items() if self._name not in required]
