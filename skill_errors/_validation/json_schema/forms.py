"""The kinds of value that a subschema takes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from skill_errors._core.texts import MAX_TEXT, one_of
from skill_errors._validation.forms import Form
from skill_errors._validation.outline import Outline
from skill_errors._validation.phrases import ANYTHING, ARRAY, OBJECT

from .types import common_types, listed_types

if TYPE_CHECKING:
    from .node import Node

_FOR_NUMBERS = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
    "multiple_of": "multipleOf",
}
# For each type, the keyword of each limit that applies to it.
_LIMITS = {
    "integer": _FOR_NUMBERS,
    "number": _FOR_NUMBERS,
    "string": {"pattern": "pattern", "min_length": "minLength", "max_length": "maxLength"},
    ARRAY: {"min_length": "minItems", "max_length": "maxItems"},
    OBJECT: {"min_length": "minProperties", "max_length": "maxProperties"},
}
_UNDESCRIBED = Outline()


def forms_of(node: "Node", around: tuple["Node", ...] = ()) -> Iterator[Form]:
    """Yield the forms of `node`, where the subschemas `around` it apply to the value as well."""
    nodes = (*node.always, *around)
    if unions := node.all_of("anyOf") + node.all_of("oneOf"):
        for branch in unions[0]:
            yield from forms_of(branch, nodes)
    elif choices := next((each.choices for each in nodes if each.choices), None):
        yield Form(one_of(choices[:MAX_TEXT]), {}, {}, (), None)
    elif not node.is_false:
        types, *others = [listed_types(each) for each in _values(nodes, "type")] or [[ANYTHING]]
        for other in others:
            types = common_types(types, other)
        yield from (_form(name, nodes) for name in types)


def _form(kind: str, nodes: tuple["Node", ...]) -> Form:
    keywords = {name: held for node in reversed(nodes) for name, held in node.keywords.items()}
    applying = _LIMITS.get(kind, {}).items()
    limits = {name: keywords[keyword] for name, keyword in applying if keyword in keywords}
    if kind == OBJECT:
        members = {n: inner for each in _values(nodes, "properties") for n, inner in each.items()}
        names = (name for required in _values(nodes, "required") for name in required)
        return Form(kind, limits, {n: members.get(n, _UNDESCRIBED) for n in names}, (), None)
    if kind == ARRAY:
        positions = keywords.get("prefixItems", ())
        # To name each position of a tuple is to give its length.
        limits = {name: length for name, length in limits.items() if length != len(positions)}
        return Form(kind, limits, {}, positions, keywords.get("items"))
    if kind == "string" and "format" in keywords:
        kind = f"string ({keywords['format']} format)"
    return Form(kind, limits, {}, (), None)


def _values(nodes: tuple["Node", ...], keyword: str) -> list[Any]:
    return [node.keywords[keyword] for node in nodes if keyword in node.keywords]
