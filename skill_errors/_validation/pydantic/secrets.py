"""Finding the values of a document that only its pydantic schema shows to be secret."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from pydantic_core import from_json

from skill_errors._core.redaction.documents import contents
from skill_errors._validation.paths import CONTAINERS, OBJECTS, value_at

from .shape import Shape


def secrets_in(shape: Shape, document: Any) -> Iterator[object]:
    """Yield the values that have a secret type or mark, or a secret name under another alias."""
    work, seen = [(shape, document, False)], {}
    while work:
        shape, value, may_be_reshaped = work.pop()
        if not shape.has_secrets or (key := (shape, id(value), may_be_reshaped)) in seen:
            continue
        seen[key] = value  # kept alive, so that its id is not used again
        may_be_reshaped |= shape.has_validator  # it may make a list of an object's values
        if shape.is_secret:
            yield value
        elif shape.collects_secrets:
            yield from _out_of_place(shape, value)
        below = [(other, value) for other in shape.alternatives]
        if shape.inner and isinstance(value, str):
            with suppress(ValueError, TypeError):
                below.append((shape.inner, inner := from_json(value)))
                yield from contents([inner]).secrets
        if shape.rest and isinstance(value, CONTAINERS):
            items = value.values() if isinstance(value, OBJECTS) else value
            if may_be_reshaped or isinstance(value, OBJECTS) != shape.is_array:
                below += [(shape.rest, item) for item in items]
        for member in chain(*shape.members.values()):
            children = [value_at(value, path) for path in member.paths]
            below += [(member.shape, child) for child in children]
            yield from children if member.secret else ()
        work += [(inner, child, may_be_reshaped) for inner, child in below]


def _out_of_place(collection: Shape, value: Any) -> list[Any]:
    """Return what was sent for a collection of secrets, and has no place in it."""
    if not isinstance(value, CONTAINERS):
        return [value]
    children = value.items() if isinstance(value, OBJECTS) else enumerate(value)
    return [child for step, child in children if not collection.below(step)]
