"""Foreseeing a validation that would take exponential time and memory.

pydantic tries every branch of a union, and keeps all their errors. Where such a union holds itself,
each level doubles the work: 200 bytes can cost gigabytes before any error is counted.

Counting the checks gives only an upper bound, since a validator or a discriminator function may
pick the branch. So where the count is high, we time pydantic on the document's smaller parts.
"""

from collections.abc import Iterator
from contextlib import suppress
from time import thread_time
from typing import Any

from pydantic_core import ValidationError, to_json

from skill_errors._validation.paths import ABSENT, value_at

from .shape import Shape

# All in seconds of processor time.
_LIMIT = 3.0
_LIMIT_PER_BYTE = 2e-6
_CHECK = 1e-6  # more than one check takes
_KEPT_ERROR = 30e-6  # more than one takes, as its cost in memory matters most
_QUICK = 0.05  # we may spend this on a part to learn its cost
_WORTH_TIMING = 100 * _CHECK


def is_too_costly(shape: Shape, document: Any, size: int, *, is_json: bool) -> bool:
    """Return whether pydantic would need more than a few seconds for a document of `size` bytes."""
    allowance = _LIMIT_PER_BYTE * size
    with suppress(RecursionError):
        if _Estimate(is_json, 0).of(shape, document) <= _QUICK + allowance:
            return False
        return _Estimate(is_json, _QUICK + allowance).of(shape, document) > _LIMIT + allowance
    return True


class _Estimate:
    """The cost of each part of one document. Parts that cost up to `timed` are measured."""

    def __init__(self, is_json: bool, timed: float) -> None:
        self._is_json = is_json
        self._timed = timed
        self._stop_timing = thread_time() + _LIMIT + timed
        self._known: dict[tuple[Shape, int], float] = {}

    def of(self, shape: Shape, value: Any) -> float:
        if not isinstance(value, dict | list):
            return _CHECK
        if (cost := self._known.get((shape, id(value)))) is None:
            cost = _CHECK
            for inner, child in _checks(shape, value):  # not sum(), which would double the stack
                cost += self.of(inner, child)
            if shape.has_rivals and _WORTH_TIMING < cost <= self._timed:
                cost = self._measured(shape, value, cost)
            self._known[shape, id(value)] = cost
        return cost

    def _measured(self, union: Shape, value: Any, at_most: float) -> float:
        if thread_time() > self._stop_timing:
            return at_most
        validator, text = union.validator(), to_json(value) if self._is_json else None
        started, errors = thread_time(), 0
        try:
            validator.validate_json(text) if text else validator.validate_python(value)
        except ValidationError as failure:
            errors = failure.error_count()
        except Exception:  # a validator needs the rest of the document
            return at_most
        # A pause for garbage collection must not count.
        return min(thread_time() - started, at_most) + errors * _KEPT_ERROR


def _checks(shape: Shape, value: Any) -> Iterator[tuple[Shape, Any]]:
    """Yield the checks that pydantic may make just beneath this one."""
    if shape.tag:
        tags = [value_at(value, path) for path in shape.tag]
        yield from ((branch, value) for tag, branch in shape.branches if tag in tags)
    elif shape.alternatives:
        yield from ((other, value) for other in shape.alternatives)
    elif shape.members:
        for members in shape.members.values():
            if (child := value_at(value, members[0].paths[0])) is not ABSENT:
                yield members[0].shape, child
    elif shape.rest and shape.is_array == isinstance(value, list):
        children = value if isinstance(value, list) else value.values()
        yield from ((shape.rest, child) for child in children)
