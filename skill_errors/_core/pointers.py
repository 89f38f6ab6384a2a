"""JSON Pointers, which say where in a document a violation is."""

from collections.abc import Iterable
from typing import Any

from .texts import MAX_TEXT


def pointer(path: Iterable[Any]) -> str:
    """Return the JSON Pointer for `path`, or for its nearest ancestor that is short enough."""
    field = ""
    for key in path:
        longer = field + escape(str(key)[:MAX_TEXT])
        if len(longer) > MAX_TEXT:
            break
        field = longer
    return field


def escape(key: object) -> str:
    """Return the step of a JSON Pointer that leads to `key`."""
    return "/" + str(key).replace("~", "~0").replace("/", "~1")


def steps(field: str) -> list[str]:
    """Return the keys and indexes in a JSON Pointer, all as strings."""
    return [step.replace("~1", "/").replace("~0", "~") for step in field.split("/")[1:]]
