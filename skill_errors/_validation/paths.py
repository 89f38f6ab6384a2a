"""Paths of keys and indexes into a caller's document."""

from collections.abc import Mapping
from typing import Any

Path = tuple[Any, ...]

ABSENT: Any = object()  # the value of a member that was not sent
OBJECTS = (dict, Mapping)  # the first is far quicker to check
CONTAINERS = (list, tuple, *OBJECTS)


def holds(value: object, step: object) -> bool:
    """Return whether `value` is the kind of container that `step` can lead into."""
    return isinstance(value, OBJECTS) or (isinstance(value, (list, tuple)) and type(step) is int)


def value_at(value: Any, path: Path) -> Any:
    """Return what a document has at `path`, or ABSENT."""
    for step in path:
        if isinstance(value, OBJECTS):
            value = value.get(step, ABSENT)
        else:
            is_inside = holds(value, step) and -len(value) <= step < len(value)
            value = value[step] if is_inside else ABSENT
    return value
