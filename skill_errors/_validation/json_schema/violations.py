"""List the violations of inputs that are not valid, by following the subschemas that they fail."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.listing import Listing
from skill_errors._core.texts import MAX_TEXT, Fixed, one_of
from skill_errors._validation.paths import Path
from skill_errors._validation.phrases import (
    ANYTHING,
    CHOICE_MESSAGE,
    MESSAGES,
    MISSING_MESSAGE,
    PHRASES,
    either,
)
from skill_errors._validation.refusals import MAX_FETCHED, invalid, refused_whole

from .checker import ROOT, TOO_DEEP, Checker, Node

Texts = tuple[Fixed, Fixed]  # `expected` and `message`

_SLICE = 200  # items of an array that are checked at once
_SURROGATE = re.compile("[\ud800-\udfff]")  # jsonschema-rs fails any check that reads one
_BRACKETS = {"[]": "array", "{}": "object"}


def refusal(checker: Checker, inputs: Any) -> SkillValidationError:
    """Return the error for inputs that `checker` has just found not to be valid."""
    search, listing = _Search(checker), Listing()
    try:
        search.explain(checker.root, inputs, ROOT, False)
    except RecursionError:
        return refused_whole(TOO_DEEP[0], inputs, TOO_DEEP[1], root=ROOT)
    for (path, _), (value, secret, messages) in search.faults.items():
        expected, message = next(iter(messages.items()))
        if len(messages) > 1 and not listing.is_full:
            expected = Fixed(either(messages))
            message = Fixed("; or: ".join(dict.fromkeys(messages.values())))
        ends = value.lstrip()[:1] + value.rstrip()[-1:] if isinstance(value, str) else ""
        if ends in _BRACKETS and _BRACKETS[ends] in expected.split(" or "):
            message = Fixed(f"Input should be an {_BRACKETS[ends]}, not its JSON in a string")
        secret = secret or not checker.secret_names.isdisjoint(path)
        listing.add(path, expected, value, message, secret=secret, unknown=_UNKNOWN[0] in messages)
    return invalid(listing)


class _Search:
    """One walk through the inputs. Each `secret` says whether the schema marks the value as one."""

    def __init__(self, checker: Checker) -> None:
        # By path and `expected`: the value, whether it is secret, and a message for each phrase.
        self.faults: dict[tuple[Path, str], tuple[Any, bool, dict[Fixed, Fixed]]] = {}
        self._accepts = checker.accepts
        self._found = 0  # this counts a fault each time that it is met
        self._explained: set[tuple[Node, Path, bool]] = set()
        self._merging = False  # among several branches of a union
        self._in_key = False
        self._texts = cache(lambda make, *arguments: make(*arguments))

    def explain(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        """Record the faults of a value that `node` does not accept."""
        found, secret = self._found, secret or node.secret
        if node.keywords.get("enum") == []:  # the schema `false`
            return self._add(path, value, secret, _UNKNOWN)
        if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
            return self._add(path, value, secret, _expecting(PHRASES["string_unicode"]))
        for keyword in node.assertions:  # if one stands alone, it is known to fail
            if len(node.checks) == 1 or not self._accepts(node.name + keyword, value):
                self._add(path, value, secret, self._texts(_for_keyword, node, keyword))
                if self._merging or keyword in ("const", "enum", "type"):
                    return None
        if isinstance(value, dict) and not node.checks <= {"allOf", "type"}:
            self._members(node, value, path, secret)
        elif isinstance(value, list | tuple):
            self._items(node, value, path, secret)
        if len(node.family) > 1:
            self._combinations(node, value, path, secret)
        if self._found == found:  # `unevaluatedItems`, say, or a value that is not JSON
            self._add(path, value, secret, _NO_MATCH)
        return None

    def _visit(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        if not self._accepts(node.name, value):
            self.explain(node, value, path, secret)

    def _explain_once(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        """Several routes may lead to one subschema, and their number may double at each level."""
        self._found += 1
        if (node, path, self._in_key) not in self._explained:
            self._explained.add((node, path, self._in_key))
            self.explain(node, value, path, secret)

    def _add(self, path: Path, value: Any, secret: bool, texts: Texts) -> None:
        self._found += 1
        expected = Fixed(f"key: {texts[0]}") if self._in_key else texts[0]
        key = path, "" if self._merging else expected
        self.faults.setdefault(key, (value, secret, {}))[2][expected] = texts[1]
        if len(self.faults) > MAX_FETCHED:
            message = f"The inputs have too many errors to list: over {MAX_FETCHED}"
            raise refused_whole("valid document", {}, message, root=ROOT)

    def _items(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        first, rest = node.keywords.get("prefixItems", ()), node.keywords.get("items")
        for start in range(0, len(value), _SLICE):
            items = value[start : start + _SLICE]
            if start <= len(first) or not self._accepts(f"{node.name}items", items):
                for index, item in enumerate(items, start):
                    if inner := first[index] if index < len(first) else rest:
                        self._visit(inner, item, (*path, index), secret)

    def _members(self, node: Node, value: dict[Any, Any], path: Path, secret: bool) -> None:
        keywords = node.keywords
        for name, member in value.items():
            for inner in self._applying(node, name) or self._unevaluated(node, name):
                self._visit(inner, member, (*path, name), secret)
        required = list(keywords.get("required", ()))
        for name, others in keywords.get("dependentRequired", {}).items():
            required += others if name in value else ()
        for name in required:
            if name not in value:
                self._add((*path, name), None, secret, self._texts(_for_missing, node, name))
        if names := keywords.get("propertyNames"):
            self._in_key = True
            for name in value:
                self._visit(names, name, (*path, name), secret)
            self._in_key = False

    def _applying(self, node: Node, name: Any) -> list[Node]:
        """Return the subschemas that `node` itself applies to its member `name`."""
        named = node.keywords.get("properties", {})
        applying = [named[name]] if name in named else []
        for pattern, inner in node.keywords.get("patternProperties", {}).items():
            if self._accepts(f"pattern{pattern}", name):
                applying.append(inner)
        return applying or list(node.inner("additionalProperties"))

    def _unevaluated(self, node: Node, name: Any) -> Iterable[Node]:
        """Return the `unevaluatedProperties` of `node`, if none of its subschemas takes `name`."""
        keyword = "unevaluatedProperties"
        taken = (keyword in n.checks or self._applying(n, name) for n in node.family[1:])
        return node.inner(keyword) if keyword in node.checks and not any(taken) else ()

    def _combinations(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        keywords, applying = node.keywords, list(node.inner("allOf"))
        if "if" in keywords:
            applying += node.inner("then" if self._accepts(keywords["if"].name, value) else "else")
        if isinstance(value, dict):
            dependent = keywords.get("dependentSchemas", {})
            applying += [inner for name, inner in dependent.items() if name in value]
        # If only one subschema can be at fault, a large value need not be checked again.
        is_sole = len(applying) == 1 and node.checks <= {"allOf", "type"}
        for inner in applying:
            if is_sole or not self._accepts(inner.name, value):
                self._explain_once(inner, value, path, secret)
        for keyword in filter(keywords.get, ("anyOf", "oneOf")):
            passed = sum(self._accepts(branch.name, value) for branch in keywords[keyword])
            if not passed:
                self._union(keywords[keyword], value, path, secret)
            elif passed > 1 and keyword == "oneOf":
                self._add(path, value, secret, self._texts(_for_keyword, node, keyword))

    def _union(self, branches: list[Node], value: Any, path: Path, secret: bool) -> None:
        """Report the branch that the caller chose, or else all that the value might be for."""
        if isinstance(value, dict | list | tuple):
            kind, flat = "object" if isinstance(value, dict) else "array", _flattened(branches)
            branches = [b for b in flat if all(kind in t for t in b.all_of("type"))] or flat
        for name in _tag_names(branches, value) if isinstance(value, dict) else ():
            tags = tuple(branch.tags[name] for branch in branches if name in branch.tags)
            if not (branches := self._chosen(branches, name, value)):
                texts = self._texts(_for_choices, tags, name in value)
                return self._add((*path, name), value.get(name), secret, texts)
        merging = self._merging
        self._merging = merging or len(branches) > 1
        for branch in branches:
            self._explain_once(branch, value, path, secret)
        self._merging = merging
        return None

    def _chosen(self, branches: list[Node], name: str, value: dict[Any, Any]) -> list[Node]:
        """Return the branches that `value` may be for, by its tag `name` or the lack of it."""
        tags = {branch: branch.tags[name] for branch in branches if name in branch.tags}
        choices = [tags[branch].choices if branch in tags else None for branch in branches]
        if choices.count(choices[0]) == len(choices):  # it does not tell them apart
            return branches
        if name not in value:
            # A tag that has a default may be left out.
            needs = {branch: set().union(*branch.all_of("required")) for branch in tags}
            likely = [b for b in branches if b not in tags or needs[b] <= value.keys()]
            return likely or [branch for branch in branches if name not in needs[branch]]
        chosen = [branch for branch, tag in tags.items() if self._accepts(tag.name, value[name])]
        untagged = [b for b in branches if b not in tags and _member(b, name)]
        return chosen or untagged or (list(tags) if len(tags) == 1 else [])


def _flattened(branches: Iterable[Node]) -> list[Node]:
    """Return the branches of a union, with each that is only a union replaced by its own."""
    flat = []
    for node in branches:
        inner = list(node.inner("allOf", "anyOf", "oneOf"))
        is_union = len(node.checks) == 1 and (len(inner) == 1 or "allOf" not in node.checks)
        flat += _flattened(inner) if inner and is_union else [node]
    return flat


def _member(node: Node, name: str) -> list[Node]:
    """Return the subschemas that `properties` always applies to the member `name`."""
    return [named[name] for named in node.all_of("properties") if name in named]


def _tag_names(branches: list[Node], value: dict[Any, Any]) -> list[str]:
    """Return the members that may be tags: first those in every branch, then those sent."""
    counts = Counter(name for branch in branches for name in branch.tags)
    return sorted(counts, key=lambda n: (counts[n] < len(branches), n not in value, -counts[n]))


# The texts of a violation.

_PHRASES = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "greater than {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "multiple of {}",
    "pattern": "string matching {}",
    **dict.fromkeys(("minLength", "minItems", "minProperties"), "length of at least {}"),
    **dict.fromkeys(("maxLength", "maxItems", "maxProperties"), "length of at most {}"),
    "uniqueItems": "array without duplicates",
    "not": "value that does not match the `not` schema",
    "oneOf": "value that matches only one of the `oneOf` schemas",
}
_UNKNOWN = Fixed(PHRASES["extra_forbidden"]), Fixed("Extra inputs are not permitted")
_NO_MATCH = Fixed("valid value"), Fixed("The value does not match its schema")


def _expecting(phrase: str, message: str | None = None) -> Texts:
    if not isinstance(phrase, Fixed) or len(phrase) > MAX_TEXT:  # choices stay fit to be merged
        phrase = Fixed(phrase[:MAX_TEXT])
    return phrase, Fixed(message or MESSAGES.get(phrase, f"Expected {phrase}"))


def _for_keyword(node: Node, keyword: str) -> Texts:
    if keyword in ("const", "enum"):
        return _for_choices([node], sent=True)
    if keyword == "contains":
        least, most = node.keywords.get("minContains", 1), node.keywords.get("maxContains")
        count = f"at least {least}" if most is None else f"{least} to {most}"
        return _expecting(f"array in which {count} of the items match the `contains` schema")
    return _expecting(_PHRASES.get(keyword, "").format(node.keywords[keyword]) or _describe(node))


def _for_choices(nodes: Iterable[Node], sent: bool) -> Texts:
    expected = one_of(choice for node in nodes for choice in node.choices)
    return _expecting(expected, CHOICE_MESSAGE if sent else MISSING_MESSAGE)


def _for_missing(node: Node, name: str) -> Texts:
    return _expecting(_first(map(_describe, _member(node, name))), MISSING_MESSAGE)


def _describe(node: Node) -> str:
    """Return a phrase for the kind of value that a subschema takes."""
    if node.choices:
        return one_of(node.choices[:MAX_TEXT])
    types = node.keywords.get("type", [])
    branches = list(map(_describe, node.inner("anyOf", "oneOf")))
    own = either([types] if isinstance(types, str) else types)
    union = ANYTHING if ANYTHING in branches else either(branches)
    return _first([*map(_describe, node.inner("allOf")), own, union])


def _first(phrases: Iterable[str]) -> str:
    return next((phrase for phrase in phrases if phrase not in ("", ANYTHING)), ANYTHING)
