"""One fault in a caller's document, and the limits on what is said about it."""

import json
import math
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from .secrets import REDACTED, SECRET_LOCATIONS, Scrubber, is_secret_name, names_a_secret

MAX_ACTUAL = 200
MAX_TEXT = 500  # of `field`, `expected` and `message`
MAX_LISTED = 1000
MAX_BYTES = 256 * 1024


@dataclass(frozen=True, slots=True)
class Violation:
    """What is wrong at one place.

    `field` is a JSON Pointer. `location` is "query", "path", "header" or "cookie" for a
    parameter, and None for the body.
    """

    field: str
    expected: str
    actual: Any
    message: str
    location: str | None = None

    def __post_init__(self) -> None:
        if self.field[:1] not in ("", "/"):
            raise ValueError(f"field must be a JSON Pointer such as '/text', not {self.field!r}")

    def to_dict(self) -> dict[str, Any]:
        """Give the wire form: within the size limits, and without the value of a secret."""
        field = self.field
        if len(field) > MAX_TEXT:
            field = field[: field.rindex("/", 0, MAX_TEXT + 1)]
        secret = self.location in SECRET_LOCATIONS or any(
            is_secret_name(name[-MAX_TEXT:]) for name in self.field.split("/")
        )
        message = str(self.message)
        if secret and self.actual is not None:
            actual, message = REDACTED, Scrubber([self.actual]).scrub(message, MAX_TEXT)
        else:
            actual, message = shown(self.actual), message[:MAX_TEXT]
        expected = str(self.expected)[:MAX_TEXT]
        wire = {"field": field, "expected": expected, "actual": actual, "message": message}
        return wire | {"in": self.location} if self.location else wire


def escape(key: object) -> str:
    """Make the step of a JSON Pointer that leads to `key`."""
    return "/" + str(key).replace("~", "~0").replace("/", "~1")


def shown(value: Any) -> Any:
    """Make the `actual` for a value that is not known to be a secret."""
    if isinstance(value, str):
        value = value[:MAX_ACTUAL]
        return REDACTED if '"' in value and names_a_secret(value) else value
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)  # null would say "missing"
    if isinstance(value, list | tuple | set | frozenset):
        return "array"
    if hasattr(value, "get_secret_value"):
        return REDACTED
    if type(value).__module__ in ("datetime", "decimal", "uuid"):
        return shown(to_jsonable_python(value, fallback=lambda _: "object"))
    return "binary data" if isinstance(value, bytes | bytearray) else "object"
