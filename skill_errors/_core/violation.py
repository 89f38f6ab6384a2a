"""One fault in a caller's document, and the limits on what is said about it."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from .secrets import (
    REDACTED,
    SECRET_LOCATIONS,
    Scrubber,
    is_secret_name,
    names_a_secret,
    without_url_secrets,
)

MAX_ACTUAL = 200
MAX_TEXT = 500  # of `field`, `expected` and `message`
MAX_LISTED = 1000
MAX_BYTES = 256 * 1024
_LARGEST_SHOWN = 10**MAX_ACTUAL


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
        return wire_form(
            self.field, str(self.expected), self.actual, str(self.message), self.location
        )


def wire_form(
    field: str, expected: str, actual: Any, message: str, location: str | None
) -> dict[str, Any]:
    """Make a violation's wire form from its parts, hiding what their names show to be secret."""
    if actual is not None and (
        location in SECRET_LOCATIONS or any(map(is_secret_name, field.split("/")))
    ):
        actual, message = REDACTED, Scrubber([actual]).scrub(message, MAX_TEXT)
    if len(field) > MAX_TEXT:
        field = field[: field.rindex("/", 0, MAX_TEXT + 1)]
    wire = {
        "field": field,
        "expected": expected[:MAX_TEXT],
        "actual": shown(actual),
        "message": message[:MAX_TEXT],
    }
    return wire | {"in": location} if location else wire


def escape(key: object) -> str:
    """Make the step of a JSON Pointer that leads to `key`."""
    return "/" + str(key).replace("~", "~0").replace("/", "~1")


def shown(value: Any, among_secrets: bool = False) -> Any:
    """Make the `actual` for a value that is not known to be a secret.

    JSON that was sent as a string is hidden if it names a secret, or if it is `among_secrets`:
    in a document that has secrets which their names do not give away.
    """
    if isinstance(value, str):
        if "://" in value:
            value = without_url_secrets(value)
        if len(value) > MAX_ACTUAL:
            value = value[:MAX_ACTUAL]
        if '"' in value and (
            names_a_secret(value) or (among_secrets and value.lstrip()[0] in "{[")
        ):
            return REDACTED
        return value
    if value is None or isinstance(value, int):
        return "very large integer" if value and abs(value) > _LARGEST_SHOWN else value
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)  # null would say "missing"
    if isinstance(value, list | tuple | set | frozenset):
        return "array"
    if hasattr(value, "get_secret_value"):
        return REDACTED
    if type(value).__module__ in ("datetime", "decimal", "uuid"):
        return shown(to_jsonable_python(value, fallback=lambda _: "object"))
    return "binary data" if isinstance(value, bytes | bytearray) else "object"


def violation_details(violations: list[Any]) -> dict[str, Any]:
    """List violations in their wire form, with a count if there are too many."""
    if len(violations) > MAX_LISTED:
        return {"violations": violations[:MAX_LISTED], "total": len(violations)}
    return {"violations": violations}


def hand_made_details(violations: Iterable[Violation]) -> dict[str, Any]:
    """Make the details for violations that the application listed."""
    return violation_details([v.to_dict() if isinstance(v, Violation) else v for v in violations])


def from_other_edition(violations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Give the violations of the ssp/1.0 edition our wire form."""
    return [{"field" if k == "path" else k: v for k, v in item.items()} for item in violations]


def read_violations(listed: object) -> list[Violation]:
    """Read `details.violations`."""
    return [
        Violation(v["field"], v.get("expected"), v.get("actual"), v.get("message"), v.get("in"))
        for v in (listed if isinstance(listed, list) else ())
    ]


def summary(details: dict[str, Any]) -> str:
    """Give the text that follows the message when a validation error is printed."""
    return "".join(
        f"\n  {v.field}: {v.message}" for v in read_violations(details.get("violations"))[:5]
    )
