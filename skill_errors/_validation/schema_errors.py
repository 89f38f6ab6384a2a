"""From a JSON Schema and the value that fails it to the protocol's violations."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.violation import MAX_TEXT, Fixed, Listing, one_of

from .document_errors import MAX_FETCHED, invalid, refused_whole
from .expected import (
    ANYTHING,
    CHOICE_MESSAGE,
    MESSAGES,
    MISSING_MESSAGE,
    PHRASES,
    either,
)
from .field_errors import limit_phrase
from .json_schema import Checker, Node, TooCostlyError
from .shape import Path

Words = tuple[Fixed, Fixed]  # `expected` and `message`

# The keywords that mean what one of pydantic's errors does.
_LIKE = {
    "minimum": "greater_than_equal",
    "maximum": "less_than_equal",
    "exclusiveMinimum": "greater_than",
    "exclusiveMaximum": "less_than",
    "multipleOf": "multiple_of",
    "pattern": "string_pattern_mismatch",
    **dict.fromkeys(("minLength", "minItems", "minProperties"), "too_short"),
    **dict.fromkeys(("maxLength", "maxItems", "maxProperties"), "too_long"),
}
_PHRASES = {
    "uniqueItems": "array without duplicates",
    "not": "value that does not match the `not` schema",
    "oneOf": "value that matches only one of the `oneOf` schemas",
}


def expecting(phrase: str, message: str | None = None) -> Words:
    """Make the words for a phrase. Without a `message`, there is no more to say than that."""
    if not isinstance(phrase, Fixed) or len(phrase) > MAX_TEXT:  # choices stay fit to be merged
        phrase = Fixed(phrase[:MAX_TEXT])
    return phrase, Fixed(message or MESSAGES.get(phrase, f"Expected {phrase}"))


def for_keyword(node: Node, keyword: str) -> Words:
    """Give the words for a value that breaks one keyword of `node`."""
    if node.forbidden:
        return expecting(PHRASES["extra_forbidden"], "Extra inputs are not permitted")
    if keyword in ("const", "enum"):
        return for_choices([node], sent=True)
    if keyword in _LIKE:
        return expecting(limit_phrase(_LIKE[keyword], node.keywords[keyword]))
    if keyword == "contains":
        least, most = node.keywords.get("minContains", 1), node.keywords.get("maxContains")
        count = f"at least {least}" if most is None else f"{least} to {most}"
        return expecting(f"array in which {count} of the items match the `contains` schema")
    return expecting(_PHRASES.get(keyword) or _describe(node))


def for_choices(nodes: Iterable[Node], sent: bool) -> Words:
    """Give the words for a value that is none of the fixed values of `nodes`."""
    expected = one_of(choice for node in nodes for choice in node.choices)
    return expecting(expected, CHOICE_MESSAGE if sent else MISSING_MESSAGE)


def for_missing(node: Node, name: str) -> Words:
    """Give the words for a member that `node` requires."""
    return expecting(_first(map(_describe, node.properties(name))), MISSING_MESSAGE)


def _describe(node: Node) -> str:
    """Say what kind of value a subschema takes."""
    if node.choices:
        return one_of(node.choices[:MAX_TEXT])
    types = node.keywords.get("type", [])
    branches = list(map(_describe, node.inner("anyOf", "oneOf")))
    return _first(
        [
            *map(_describe, node.inner("$ref", "allOf")),
            either([types] if isinstance(types, str) else types),
            ANYTHING if ANYTHING in branches else either(branches),
        ]
    )


def _first(phrases: Iterable[str]) -> str:
    return next((phrase for phrase in phrases if phrase not in ("", ANYTHING)), ANYTHING)


# Finding each fault in inputs that are not valid, by following the subschemas that they fail.


_ROOT = ("inputs",)
_SURROGATE = re.compile("[\ud800-\udfff]")  # the library fails any check that reads one
_NO_MATCH = expecting("valid value", "The value does not match its schema")


def refusal(checker: Checker, inputs: Any) -> SkillValidationError:
    """Make the error for inputs that `checker` did not accept."""
    search, listing = _Search(checker), Listing()
    try:
        checker.allow_work(inputs)
        search.visit(checker.root, inputs, _ROOT, False)
    except (TooCostlyError, RecursionError):
        message = "The inputs are too deep or too large to check against their schema"
        return refused_whole(PHRASES["recursion_loop"], inputs, message, root=_ROOT)
    except _TooManyError:
        message = f"The inputs have too many errors to list: over {MAX_FETCHED}"
        return refused_whole("valid document", inputs, message, root=_ROOT)
    for (path, _), (value, secret, said) in search.faults.items():
        expected, message = next(iter(said.items()))
        if len(said) > 1 and not listing.is_full:
            expected = Fixed(either(said))
            message = Fixed("; or: ".join(dict.fromkeys(said.values())))
        secret = secret or not checker.secret_names.isdisjoint(path)
        listing.add(path, expected, value, message, secret=secret)
    return invalid(listing)


class _TooManyError(Exception):
    pass


class _Search:
    def __init__(self, checker: Checker) -> None:
        # By path and `expected`: the value, whether it is secret, and a message for each phrase.
        self.faults: dict[tuple[Path, str], tuple[Any, bool, dict[Fixed, Fixed]]] = {}
        self._accepts = checker.accepts
        self._found = 0  # this counts a fault each time that it is met
        self._failed: set[tuple[Node, Path, bool]] = set()
        self._merging = False  # among several branches of a union
        self._in_key = False
        self._words = cache(lambda make, *arguments: make(*arguments))

    def visit(self, node: Node, value: Any, path: Path, secret: bool) -> bool:
        """Find the faults of a value. Tell whether it has any."""
        if self._accepts(node.name, value):
            return False
        found, secret = self._found, secret or node.secret
        if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
            self._add(path, value, secret, expecting(PHRASES["string_unicode"]))
            return True
        for keyword in node.assertions:
            if not self._accepts(node.name + keyword, value):
                self._add(path, value, secret, self._words(for_keyword, node, keyword))
                if self._merging or keyword in ("const", "enum", "type"):
                    return True
        if isinstance(value, dict):
            self._members(node, value, path, secret)
        elif isinstance(value, list | tuple):
            first, rest = node.keywords.get("prefixItems", ()), node.keywords.get("items", ())
            for index, item in enumerate(value if rest else value[: len(first)]):
                inner = first[index] if index < len(first) else rest
                self.visit(inner, item, (*path, index), secret)
        if len(node.family) > 1:
            self._combinations(node, value, path, secret)
        if self._found == found:  # `unevaluatedItems`, say, or a value that is not JSON
            self._add(path, value, secret, _NO_MATCH)
        return True

    def _add(self, path: Path, value: Any, secret: bool, words: Words) -> None:
        self._found += 1
        expected = Fixed(f"key: {words[0]}") if self._in_key else words[0]
        key = path, "" if self._merging else expected
        if (fault := self.faults.get(key)) is None:
            if len(self.faults) == MAX_FETCHED:
                raise _TooManyError
            fault = self.faults[key] = value, secret, {}
        fault[2][expected] = words[1]

    def _members(self, node: Node, value: dict[Any, Any], path: Path, secret: bool) -> None:
        keywords = node.keywords
        for name, member in value.items():
            for inner in self._applying(node, name):
                self.visit(inner, member, (*path, name), secret)
        required = list(keywords.get("required", ()))
        for name, others in keywords.get("dependentRequired", {}).items():
            required += others if name in value else ()
        for name in required:
            if name not in value:
                self._add((*path, name), None, secret, self._words(for_missing, node, name))
        if unevaluated := keywords.get("unevaluatedProperties"):
            for name, member in value.items():
                if not any(self._evaluates(other, name, node) for other in node.family):
                    self.visit(unevaluated, member, (*path, name), secret)
        if names := keywords.get("propertyNames"):
            self._in_key = True
            for name in value:
                self.visit(names, name, (*path, name), secret)
            self._in_key = False

    def _applying(self, node: Node, name: Any) -> list[Node]:
        """List the subschemas that `node` itself applies to its member `name`."""
        keywords = node.keywords
        named = keywords.get("properties", {})
        applying = [named[name]] if name in named else []
        for pattern, inner in keywords.get("patternProperties", {}).items():
            if self._accepts(f"pattern{pattern}", name):
                applying.append(inner)
        return applying or list(node.inner("additionalProperties"))

    def _evaluates(self, node: Node, name: Any, outer: Node) -> bool:
        takes_the_rest = node is not outer and "unevaluatedProperties" in node.keywords
        return takes_the_rest or bool(self._applying(node, name))

    def _combinations(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        keywords, applying = node.keywords, list(node.inner("$ref", "allOf"))
        if "if" in keywords:
            applying += node.inner("then" if self._accepts(keywords["if"].name, value) else "else")
        if isinstance(value, dict):
            dependent = keywords.get("dependentSchemas", {})
            applying += [inner for name, inner in dependent.items() if name in value]
        for inner in applying:
            self._visit_once(inner, value, path, secret)
        for keyword in filter(keywords.get, ("anyOf", "oneOf")):
            passed = sum(self._accepts(branch.name, value) for branch in keywords[keyword])
            if not passed:
                self._union(keywords[keyword], value, path, secret)
            elif passed > 1 and keyword == "oneOf":
                self._add(path, value, secret, self._words(for_keyword, node, keyword))

    def _visit_once(self, node: Node, value: Any, path: Path, secret: bool) -> None:
        """Several routes may lead to one subschema, and their number may double at each level."""
        if (node, path, self._in_key) in self._failed:
            self._found += 1
        elif self.visit(node, value, path, secret):
            self._failed.add((node, path, self._in_key))

    def _union(self, branches: list[Node], value: Any, path: Path, secret: bool) -> None:
        """Report the branch that the caller chose, or else all that the value might be for."""
        if isinstance(value, dict | list | tuple):
            branches = [branch for branch in branches if self._takes(branch, value)] or branches
        for name in branches[0].tags if isinstance(value, dict) else ():
            if tags := _distinct_tags(branches, name, name in value):
                branches = [
                    branch
                    for branch, tag in zip(branches, tags, strict=True)
                    if name in value and self._accepts(tag.name, value[name])
                ]
                if not branches:
                    words = self._words(for_choices, tags, name in value)
                    self._add((*path, name), value.get(name), secret, words)
                    return
        merging = self._merging
        self._merging = merging or len(branches) > 1
        for branch in branches:
            self._visit_once(branch, value, path, secret)
        self._merging = merging

    def _takes(self, node: Node, value: Any) -> bool:
        typed = (member for member in node.required_family if "type" in member.keywords)
        return all(self._accepts(f"{member.name}type", value) for member in typed)


def _distinct_tags(branches: list[Node], name: str, sent: bool) -> tuple[Node, ...]:
    """Give each branch's subschema for `name`, if its fixed values tell the branches apart."""
    for branch in branches:
        required = (name in node.keywords.get("required", ()) for node in branch.required_family)
        if name not in branch.tags or not (sent or any(required)):
            return ()
    tags = tuple(branch.tags[name] for branch in branches)
    return tags if any(tag.choices != tags[0].choices for tag in tags) else ()
