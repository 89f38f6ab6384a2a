"""Foreseeing a validation that would take exponential time and memory.

pydantic tries every model of a union, and keeps all their errors. Where such a union holds
itself, each level doubles the work: 200 bytes can cost gigabytes before any error is counted.
"""

from collections.abc import Iterator
from typing import Any

from .locate import ABSENT, value_at
from .shape import Shape

_FREE_CHECKS = 200_000
_CHECKS_PER_BYTE = 10


def is_too_costly(shape: Shape, document: Any, size: int) -> bool:
    """Count the checks that pydantic is sure to make, one level at a time, without making them."""
    left = _FREE_CHECKS + _CHECKS_PER_BYTE * size
    level = {(shape, id(document)): (document, 1)}
    while level and left >= 0:
        beneath: dict[tuple[Shape, int], tuple[Any, int]] = {}
        for (shape, _), (value, times) in level.items():
            left -= times
            for inner, child in _checks(shape, value):
                key = (inner, id(child))
                beneath[key] = (child, times + beneath[key][1] if key in beneath else times)
        level = beneath
    return left < 0


def _checks(shape: Shape, value: Any) -> Iterator[tuple[Shape, Any]]:
    if not isinstance(value, dict | list):
        return
    if shape.tag is not None:
        tags = [value_at(value, path) for path in shape.tag]
        yield from ((branch, value) for tag, branch in shape.branches if tag in tags)
    elif shape.rivals and isinstance(value, dict):
        yield from ((branch, value) for branch in shape.rivals)
    elif shape.branches:
        fitting = [b for _, b in shape.branches if b.rest and b.is_array == isinstance(value, list)]
        yield from ((branch, value) for branch in fitting[:1])
    elif shape.members:
        for members in shape.members.values():
            if (child := value_at(value, members[0].paths[0])) is not ABSENT:
                yield members[0].shape, child
    elif shape.rest and shape.is_array == isinstance(value, list):
        yield from (
            (shape.rest, child) for child in (value if isinstance(value, list) else value.values())
        )
