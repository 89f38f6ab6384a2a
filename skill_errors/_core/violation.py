"""Violations as the application makes them, and as it reads and prints them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .choices import one_of
from .listing import MAX_LISTED, MAX_TEXT, SEE_MESSAGE, Listing, escape, is_secret_place, steps

MAX_BYTES = 256 * 1024

_MAX_PRINTED = 5
_MEMBERS = ("field", "path", "expected", "actual", "message", "in")


@dataclass(frozen=True, slots=True)
class Violation:
    """What is wrong at one place.

    Args:
        field: A JSON Pointer into the caller's document, such as "/lines/0".
        expected: A short phrase, such as "integer".
        actual: The caller's value, or None if it is missing. It is sent only if it is plain.
        message: A sentence. What `actual` would not show is taken out of it.
        location: "query", "path", "header" or "cookie" for a parameter, and None for the body.

    Raises:
        ValueError: `field` is not a JSON Pointer.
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
        """Give the wire form: within the size limits, and with only what may be shown."""
        return _listing([self]).listed[0]


def hand_made_details(violations: Iterable[Violation | Mapping[str, Any]]) -> dict[str, Any]:
    """Make the details for violations that the application listed."""
    given = list(violations)
    listing = _listing([_read(item) for item in given[:MAX_LISTED]])
    listing.unlisted = len(given) - len(listing.listed)
    for wire, item in zip(listing.listed, given, strict=False):
        wire |= _other_members(item)
    return listing.details()


def from_other_edition(violations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Give the violations of the ssp/1.0 edition our shape."""
    converted = []
    for item in violations:
        read = _read(item)
        members = {name: getattr(read, name) for name in ("field", "expected", "actual", "message")}
        if read.location:
            members["in"] = read.location
        converted.append(members | _other_members(item))
    return converted


def read_violations(listed: object) -> list[Violation]:
    """Read `details.violations`, whoever wrote it."""
    return [_read(item) for item in _items(listed)]


def summary(details: Mapping[str, Any]) -> str:
    """Give the text that follows the message when a validation error is printed."""
    items, total = _items(details.get("violations")), details.get("total")
    # A `Violation` that was put straight into the details has not been scrubbed yet.
    first = [v.to_dict() if isinstance(v, Violation) else v for v in items[:_MAX_PRINTED]]
    lines = [_line(violation) for violation in read_violations(first)]
    more = max(len(items), total if isinstance(total, int) else 0) - len(lines)
    if more:
        lines.append(f"and {more} more")
    return "".join(f"\n  {line}" for line in lines)


def _listing(violations: list[Violation]) -> Listing:
    # One violation's message may quote the value of another.
    secrets = (v.actual for v in violations if is_secret_place(steps(v.field), v.location))
    listing = Listing([v.actual for v in violations], secrets)
    for v in violations:
        listing.add(
            steps(v.field), _phrase(v.expected), v.actual, str(v.message), location=v.location
        )
    return listing


def _items(listed: object) -> list[Any]:
    if isinstance(listed, list | tuple):
        return list(listed)
    return [] if listed is None else [listed]


def _read(item: object) -> Violation:
    if isinstance(item, Violation):
        return item
    if not isinstance(item, Mapping):
        item = {"message": item}
    # The ssp/1.0 edition calls the pointer `path`, and writes the whole document as "/".
    field = item.get("field", "" if item.get("path") == "/" else item.get("path"))
    if not (isinstance(field, str) and field[:1] in ("", "/")):
        field = "".join(map(escape, _items(field)))
    expected, location = _phrase(item.get("expected")), item.get("in")
    message = _text(item.get("message")) or f"Expected {expected}"
    location = location if isinstance(location, str) else None
    return Violation(field, expected, item.get("actual"), message, location)


def _other_members(item: object) -> dict[str, Any]:
    members = item.items() if isinstance(item, Mapping) else ()
    return {name: value for name, value in members if name not in _MEMBERS}


def _phrase(expected: object) -> str:
    if isinstance(expected, list | tuple) and expected:
        return one_of(expected)
    return "valid value" if expected is None else _text(expected)


def _text(value: object) -> str:
    if isinstance(value, dict | list | bool):
        return json.dumps(value, default=str, ensure_ascii=False, skipkeys=True)
    return "" if value is None else str(value)


def _line(violation: Violation) -> str:
    place = violation.field or "(document)"
    if violation.location:
        place += f" in {violation.location}"
    line = f"{place[:MAX_TEXT]}: {violation.message[:MAX_TEXT]}"
    if violation.expected not in violation.message:
        line += f" (expected {violation.expected[:MAX_TEXT].removesuffix(SEE_MESSAGE)})"
    # A caller's line break or terminal escape must not forge a line of the log.
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
