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
    work, seen = [(shape, document)], {}
    while work:
        shape, value = work.pop()
        if not shape.has_secrets or (shape, id(value)) in seen:
            continue
        seen[shape, id(value)] = value  # kept alive, so that its id is not used again
        if shape.is_secret:
            yield value
        elif shape.collects_secrets:
            yield from _out_of_place(shape, value)
        if shape.inner and isinstance(value, str):
            with suppress(ValueError, TypeError):
                work.append((shape.inner, inner := from_json(value)))
                yield from contents([inner]).secrets
        work += [(other, value) for other in shape.alternatives]
        if shape.rest and isinstance(value, CONTAINERS):
            children = value.values() if isinstance(value, OBJECTS) else value
            work += [(shape.rest, child) for child in children]
        for member in chain(*shape.members.values()):
            children = [value_at(value, path) for path in member.paths]
            work += [(member.shape, child) for child in children]
            yield from children if member.secret else ()


def _out_of_place(collection: Shape, value: Any) -> list[Any]:
    """Return what was sent for a collection of secrets, and has no place in it."""
    if not isinstance(value, CONTAINERS):
        return [value]
    children = value.items() if isinstance(value, OBJECTS) else enumerate(value)
    return [child for step, child in children if not collection.below(step)]
