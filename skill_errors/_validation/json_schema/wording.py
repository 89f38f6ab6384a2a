"""The `expected` and `message` for each way in which a value can fail a subschema."""

from collections.abc import Iterable
from typing import NamedTuple

from skill_errors._core.texts import MAX_TEXT, Choices, Fixed, one_of
from skill_errors._validation.forms import describe, mismatch_message, missing_message
from skill_errors._validation.phrases import (
    ANYTHING,
    CHOICE_MESSAGE,
    MESSAGES,
    MISSING_MESSAGE,
    PHRASES,
    either,
)
from skill_errors._validation.spelling import NOT_ALLOWED

from .node import UNIONS, Node
from .types import listed_types


class Texts(NamedTuple):
    """What a violation says."""

    expected: Fixed
    message: Fixed
    in_brief: str = ""  # what a missing member takes, for a message that names several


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
_BRACKETS = {"[]": "array", "{}": "object"}


def _expecting(phrase: str, message: str | None = None) -> Texts:
    # Choices stay whole, so that they can be merged with those of another branch.
    expected = phrase if isinstance(phrase, Choices) else Fixed(phrase[:MAX_TEXT])
    return Texts(expected, Fixed(message or MESSAGES.get(expected, f"Expected {expected}")))


UNKNOWN = _expecting(PHRASES["extra_forbidden"], NOT_ALLOWED)
NO_MATCH = _expecting("valid value", "The value does not match its schema")
BAD_UNICODE = _expecting(PHRASES["string_unicode"])


def for_keyword(node: Node, keyword: str) -> Texts:
    """Return the texts for a value that fails one keyword of `node`."""
    if keyword in ("const", "enum"):
        return _expecting(one_of(node.choices), CHOICE_MESSAGE)
    if keyword == "type":
        expected, usual, _ = _expecting(_kinds(node))
        return Texts(expected, mismatch_message(node, expected, usual))
    if keyword == "contains":
        least, most = node.keywords.get("minContains", 1), node.keywords.get("maxContains")
        count = f"at least {least}" if most is None else f"{least} to {most}"
        return _expecting(f"array in which {count} of the items match the `contains` schema")
    return _expecting(_PHRASES[keyword].format(node.keywords[keyword]))


def for_tag(branches: Iterable[Node], name: str, is_sent: bool) -> Texts:
    """Return the texts for an object whose member `name` chooses none of `branches`."""
    expected = one_of(choice for branch in branches for choice in branch.literals[name])
    return _expecting(expected, CHOICE_MESSAGE if is_sent else MISSING_MESSAGE)


def for_missing(nodes: Iterable[Node], name: str) -> Texts:
    """Return the texts for an object that lacks the member `name`, which `nodes` may describe."""
    for member in (member for node in nodes for member in node.member(name)):
        if (kinds := _kinds(member)) != ANYTHING:
            expected = _expecting(kinds).expected
            return Texts(expected, missing_message(member, kinds), describe(member, levels=0))
    return _expecting(ANYTHING, MISSING_MESSAGE)


def for_key(texts: Texts) -> Texts:
    """Return the texts for a fault in a member's name, and not in its value."""
    return _expecting(f"key: {texts.expected}", texts.message)


def for_any_of(*branches: Texts) -> Texts:
    """Return the texts for a value that several branches of a union refuse at one place."""
    expected = either(texts.expected for texts in branches)
    if all(texts.message == f"Expected {texts.expected}" for texts in branches):
        return _expecting(expected)
    # That null would do is no help beside a fuller message, and `expected` says so.
    messages = dict.fromkeys(t.message for t in branches if t.message != "Expected null")
    return _expecting(expected, "; or: ".join(messages))


def for_string(text: str, texts: Texts) -> Texts:
    """Return `texts`, with a better message if `text` is the JSON of what was expected."""
    ends = text.lstrip()[:1] + text.rstrip()[-1:]
    kind = _BRACKETS.get(ends)
    if kind and kind in texts.expected.split(" or "):
        return _expecting(texts.expected, f"Input should be an {kind}, not its JSON in a string")
    return texts


def _kinds(node: Node) -> str:
    """Return a phrase for the kind of value that a subschema takes."""
    if node.choices:
        return one_of(node.choices[:MAX_TEXT])
    own = either(listed_types(node.keywords.get("type", [])))
    branches = list(map(_kinds, node.inner(*UNIONS)))
    union = ANYTHING if ANYTHING in branches else either(branches)
    return _first([*map(_kinds, node.inner("allOf")), own, union])


def _first(phrases: Iterable[str]) -> str:
    """Return the first phrase that says anything."""
    return next((phrase for phrase in phrases if phrase not in ("", ANYTHING)), ANYTHING)
