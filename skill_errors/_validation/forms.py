"""The kinds of value that a schema takes, in enough words for a caller to write one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from skill_errors._core.texts import Choices, Fixed

from .phrases import ANYTHING, MISSING_MESSAGE, PHRASES, either

if TYPE_CHECKING:
    from .outline import Outline

_MAX_LENGTH = 340  # of a description, which must leave room for the rest of its message
_LEVELS = 2  # of members and items

# pydantic's name for each limit, and the error that has the phrase for it.
LIMITS = {
    "pattern": "string_pattern_mismatch",
    "gt": "greater_than",
    "ge": "greater_than_equal",
    "lt": "less_than",
    "le": "less_than_equal",
    "multiple_of": "multiple_of",
    "min_length": "too_short",
    "max_length": "too_long",
}


class Form(NamedTuple):
    """One kind of value. A union has one for each branch."""

    kind: str  # such as `integer` or `one of: a, b`
    limits: Mapping[str, Any]  # by their names in `LIMITS`
    required: Mapping[str, "Outline"]
    positions: Sequence["Outline"]  # of a tuple
    items: "Outline | None"


def describe(outline: "Outline", levels: int = _LEVELS) -> str:
    """Return `object with age (integer, at least 0)`, with as many `levels` as are short enough."""
    if levels not in outline.descriptions:
        text = _any_of(_describe_form(form, levels) for form in outline.forms)
        if len(text) > _MAX_LENGTH:
            text = describe(outline, levels - 1) if levels else ""
        outline.descriptions[levels] = text
    return outline.descriptions[levels]


def labelled(name: str, description: str) -> str:
    """Return `age (integer)`, or only the name if there is nothing to say of its value."""
    return f"{name} ({description})" if description else name


def missing_message(outline: "Outline", expected: str) -> Fixed:
    """Return the message for a missing value, with what `expected` does not say of it."""
    description = describe(outline)
    if description in ("", expected):
        return MISSING_MESSAGE
    return Fixed(f"{MISSING_MESSAGE}. Expected {description}")


def mismatch_message(outline: "Outline", expected: str, usual: str) -> Fixed:
    """Return the `usual` message for a wrong type, with the members or items that are expected."""
    has_contents = any(form.required or form.positions or form.items for form in outline.forms)
    description = describe(outline) if has_contents else ""
    return Fixed(usual.removesuffix(expected) + (description or expected))


def _any_of(descriptions: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(descriptions))
    if ANYTHING in distinct:
        return ""
    others = [each for each in distinct if not isinstance(each, Choices)]
    has_clauses = any(" with " in each or ", " in each for each in others)
    return ", or ".join(distinct) if has_clauses else either(distinct)


def _describe_form(form: Form, levels: int) -> str:
    if isinstance(form.kind, Choices):
        return form.kind
    kind = form.kind + _contents(form, levels - 1) if levels else form.kind
    # Without quotes, a bracket or a comma after a pattern would pass for a part of it.
    values = {**form.limits, "pattern": f"'{form.limits.get('pattern')}'"}
    limits = [PHRASES[LIMITS[name]].format_map(values) for name in form.limits]
    if kind == "string" and "pattern" in form.limits:
        return ", ".join(limits)  # the pattern's phrase is first, and says that it is a string
    return ", ".join([kind, *limits])


def _contents(form: Form, levels: int) -> str:
    parts = form.required or {f"item {index}": item for index, item in enumerate(form.positions)}
    if parts:
        named = (labelled(name, describe(part, levels)) for name, part in parts.items())
        return " with " + " and ".join(named)
    items = describe(form.items, levels) if form.items else ""
    return f" of items ({items})" if items else ""
