"""Looking through nested JSON a level at a time, so that no depth can overflow the stack."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from skill_errors._validation.paths import Path

MAX_DEPTH = 100  # of a schema, and of the inputs where a schema has references
CONTAINERS = (dict, list, tuple)


def is_too_deep(document: Any) -> bool:
    """Return whether it could overflow the stack of jsonschema-rs, which has no guard."""
    level: Iterable[Any] = [document]
    for _ in range(MAX_DEPTH):
        held = {id(value): value for value in level if isinstance(value, CONTAINERS)}
        if not held:
            return False
        level = chain.from_iterable(c.values() if isinstance(c, dict) else c for c in held.values())
    return True


def path_to(text: str, document: Any) -> Path:
    """Return the path to this very string, or to a key that equals it. It is empty if none does."""
    level: list[tuple[Path, Any]] = [((), document)]
    for _ in range(MAX_DEPTH):
        below = []
        for path, container in level:
            members = container.items() if isinstance(container, dict) else enumerate(container)
            for key, value in members:
                if value is text or key == text:
                    return (*path, key)
                if isinstance(value, CONTAINERS):
                    below.append(((*path, key), value))
        level = below
    return ()
