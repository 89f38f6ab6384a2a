"""Find the faults in inputs that are not valid, by following the subschemas that they fail."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from skill_errors._core.errors import SkillValidationError
from skill_errors._validation.paths import Path
from skill_errors._validation.refusals import MAX_FETCHED, refused_whole

from . import unions, wording
from .budget import ROOT, too_deep
from .nesting import CONTAINERS
from .node import UNIONS, Node
from .parameters import Parameters
from .wording import Texts

# One fault may stand for a failure in each branch of a union, so those have a limit of their own.
MAX_EXPLAINED = 10 * MAX_FETCHED

_SLICE = 200  # items of an array that are checked at once
_SURROGATE = re.compile("[\ud800-\udfff]")  # jsonschema-rs fails any check that reads one


class Fault(NamedTuple):
    """What one violation is made from."""

    path: Path
    value: Any
    is_secret: bool  # by the schema
    texts: dict[str, Texts]  # by `expected`; several if branches of a union fail at one place


def find_faults(parameters: Parameters, inputs: Any) -> Iterable[Fault]:
    """Return the faults of inputs that are known not to be valid.

    Raises:
        SkillValidationError: They are too many, or too deep, to find.
    """
    search = _Search(parameters)
    try:
        search.explain(parameters.root, inputs, ROOT, False)
    except RecursionError:
        raise too_deep(inputs) from None
    return search.faults.values()


class _Search:
    """One walk through the inputs. Each `secret` says whether the schema marks the value as one."""

    def __init__(self, parameters: Parameters) -> None:
        self.faults: dict[tuple[Path, str], Fault] = {}  # by path and `expected`
        self._checker = parameters.checker
        self._accepts = parameters.checker.accepts
        self._name_patterns = parameters.name_patterns
        self._found = 0  # this counts a fault each time that it is met
        self._explained: set[tuple[Node, Path, bool]] = set()
        self._merging = False  # among several branches of a union
        self._in_key = False
        # Many items may fail alike, so what depends only on the schema is worked out once.
        self._once = cache(lambda function, *arguments: function(*arguments))

    def explain(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        """Record the faults of a value that `node` does not accept."""
        secret = secret or node.holds_secret
        if node.keywords.get("enum") == []:  # the schema `false`
            self._add(path, value, secret, wording.UNKNOWN)
            return
        if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
            self._add(path, value, secret, wording.BAD_UNICODE)
            return
        found_before = self._found
        for keyword in node.assertions:  # if one stands alone, it is known to fail
            if len(node.checks) == 1 or not self._accepts(node, value, keyword):
                self._add(path, value, secret, self._once(wording.for_keyword, node, keyword))
                if self._merging or keyword in ("const", "enum", "type"):
                    return
        if isinstance(value, dict) and not node.checks <= {"allOf", "type"}:
            self._members(node, value, path, secret)
        elif isinstance(value, list | tuple):
            self._items(node, value, path, secret)
        if len(node.family) > 1:
            self._combinations(node, value, path, secret)
        if self._found == found_before:  # `unevaluatedItems`, say, or a value that is not JSON
            self._add(path, value, secret, wording.NO_MATCH)

    def _visit(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        if not self._accepts(node, value):
            self.explain(node, value, path, secret)

    def _explain_once(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        """Several routes may lead to one subschema, and their number may double at each level."""
        self._found += 1
        if (node, path, self._in_key) not in self._explained:
            self._explained.add((node, path, self._in_key))
            if len(self._explained) > MAX_EXPLAINED:
                raise _too_many()
            self.explain(node, value, path, secret)

    def _add(self, path: Path, value: Any, secret: bool, texts: Texts) -> None:
        self._found += 1
        if self._in_key:
            texts = self._once(wording.for_key, texts)
        key = path, "" if self._merging else texts.expected
        if key not in self.faults:
            self.faults[key] = Fault(path, value, secret, {})
        self.faults[key].texts[texts.expected] = texts
        if len(self.faults) > MAX_FETCHED:
            raise _too_many()

    # Arrays and objects.

    def _items(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        first, rest = node.keywords.get("prefixItems", ()), node.keywords.get("items")
        for start in range(0, len(value), _SLICE):
            items = value[start : start + _SLICE]
            if start > len(first) and self._accepts(node, items, "items"):
                continue
            for index, item in enumerate(items, start):
                inner = first[index] if index < len(first) else rest
                if inner:
                    self._visit(inner, item, (*path, index), secret)

    def _members(self, node: Node, value: dict[Any, Any], path: Path, secret: bool) -> None:
        for name, member in value.items():
            for inner in self._applying(node, name) or self._unevaluated(node, name):
                self._visit(inner, member, (*path, name), secret)
        for name in _required(node, value):
            if name not in value:
                self._add((*path, name), None, secret, self._once(wording.for_missing, node, name))
        if names := node.keywords.get("propertyNames"):
            self._in_key = True
            for name in value:
                self._visit(names, name, (*path, name), secret)
            self._in_key = False

    def _applying(self, node: Node, name: Any) -> list[Node]:
        """Return the subschemas that `node` itself applies to its member `name`."""
        named = node.keywords.get("properties", {})
        applying = [named[name]] if name in named else []
        for pattern, inner in node.keywords.get("patternProperties", {}).items():
            if self._accepts(self._name_patterns[pattern], name):
                applying.append(inner)
        return applying or list(node.inner("additionalProperties"))

    def _unevaluated(self, node: Node, name: Any) -> list[Node]:
        """Return the `unevaluatedProperties` of `node`, if none of its subschemas takes `name`."""
        keyword = "unevaluatedProperties"
        if keyword not in node.checks:
            return []
        others = node.family[1:]
        is_taken = any(keyword in other.checks or self._applying(other, name) for other in others)
        return [] if is_taken else [node.keywords[keyword]]

    # Subschemas for the same value.

    def _combinations(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        applying = list(node.inner("allOf"))
        if condition := node.keywords.get("if"):
            applying += node.inner("then" if self._accepts(condition, value) else "else")
        if isinstance(value, dict):
            dependent = node.keywords.get("dependentSchemas", {})
            applying += [inner for name, inner in dependent.items() if name in value]
        # If only one subschema can be at fault, a large value need not be checked again.
        is_sole = len(applying) == 1 and node.checks <= {"allOf", "type"}
        for inner in applying:
            if is_sole or not self._accepts(inner, value):
                self._explain_once(inner, value, path, secret)
        for keyword in filter(node.keywords.get, UNIONS):
            if not self._accepts(node, value, f"any branch of {keyword}"):
                self._union(tuple(node.keywords[keyword]), value, path, secret)
            elif keyword == "oneOf" and not self._accepts(node, value, keyword):
                self._add(path, value, secret, self._once(wording.for_keyword, node, keyword))

    def _union(self, branches: unions.Branches, value: Any, path: Path, secret: bool) -> None:
        """Report the branch that the caller chose, or else all that the value might be for."""
        if isinstance(value, dict):
            branches = self._once(unions.of_type, branches, "object")
            branches = self._chosen(branches, value, path, secret)
        elif isinstance(value, CONTAINERS):
            branches = self._once(unions.of_type, branches, "array")
        was_merging = self._merging
        self._merging = was_merging or len(branches) > 1
        for branch in branches:
            self._explain_once(branch, value, path, secret)
        self._merging = was_merging

    def _chosen(
        self, branches: unions.Branches, value: dict[Any, Any], path: Path, secret: bool
    ) -> unions.Branches:
        """Return the branches that the tags of `value` choose. If a tag chooses none, report it."""
        counts = self._once(unions.tag_counts, branches)
        for name in unions.likeliest_first(counts, len(branches), value):
            tag = self._once(unions.Tag, branches, name)
            branches = tag.choose(value, self._checker)
            if not branches:
                texts = self._once(wording.for_choices, tag.schemas, name in value)
                self._add((*path, name), value.get(name), secret, texts)
            if len(branches) <= 1:
                break
        return branches


def _too_many() -> SkillValidationError:
    message = f"The inputs have too many errors to list: over {MAX_FETCHED}"
    return refused_whole("valid document", {}, message, root=ROOT)


def _required(node: Node, value: dict[Any, Any]) -> list[str]:
    """Return the members that `node` itself requires of this object."""
    required = list(node.keywords.get("required", ()))
    for name, others in node.keywords.get("dependentRequired", {}).items():
        if name in value:
            required += others
    return required
