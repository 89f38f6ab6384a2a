"""A violation as the application makes it, and as it reads and prints it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .listing import MAX_LISTED, Listing
from .pointers import escape, steps
from .redaction.names import SECRET_LOCATIONS
from .texts import MAX_TEXT, SEE_MESSAGE, one_of
from .texts import Choices as Choices  # pickles of release 0.3.0 look for it in this module

MAX_BYTES = 256 * 1024  # of the violations in one response
_MAX_PRINTED = 5
_MEMBERS = ("field", "path", "expected", "actual", "message", "in")


@dataclass(frozen=True, slots=True)
class Violation:
    """What is wrong at one place.

    Args:
        field: A JSON Pointer into the caller's document, such as "/lines/0".
        expected: A short phrase, such as "integer".
        actual: The caller's value, or None if it is missing. It is redacted if its name or
            location marks it as secret, and only described if it is long or like a credential.
        message: A sentence. A value that `actual` does not show is removed from it too.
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
        """Return the violation as it is sent: within the size limits, and without secrets."""
        return dict(hand_made_details([self])["violations"][0])


def hand_made_details(violations: Iterable[Violation | Mapping[str, Any]]) -> dict[str, Any]:
    """Return the `details` for violations that the application listed.

    Raises:
        TypeError: They are a validator's own errors.
    """
    listing, given = Listing(), list(violations)
    listing.leave_out(len(given[MAX_LISTED:]))
    for item in given[:MAX_LISTED]:
        _refuse_validators_error(item)
        v = _read(item)
        path = steps(v.field)
        # One violation's message may quote the value of another, so each is included under
        # its name. For `/tokens/0`, that is `tokens`.
        name = next((step for step in reversed(path) if not step.isdigit()), "")
        listing.include({name: v.actual}, [v.actual] if v.location in SECRET_LOCATIONS else ())
        listing.add(path, _phrase(v.expected), v.actual, str(v.message), location=v.location)
    details = listing.details()
    for violation, item in zip(details["violations"], given, strict=False):
        violation |= _other_members(item)
    return details


def _refuse_validators_error(item: object) -> None:
    """A validator's own error holds the caller's input where no secret would be taken out."""
    is_pydantics = isinstance(item, Mapping) and ("loc" in item or "input" in item)
    if is_pydantics or not isinstance(item, Violation | Mapping | str):
        raise TypeError(
            "violations must be Violation objects, as a validator's own errors can hold secrets. "
            "For pydantic's errors, raise skill_errors.validation_error(exc) instead"
        )


def from_other_edition(violations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return violations of the ssp/1.0 edition, which have `path`, with `field` instead."""
    return [
        {"field": v.field, "expected": v.expected, "actual": v.actual, "message": v.message}
        | ({"in": v.location} if v.location else {})
        | _other_members(item)
        for item, v in zip(violations, map(_read, violations), strict=True)
    ]


def read_violations(listed: object) -> list[Violation]:
    """Return `details.violations` as objects. Another service may have written it badly."""
    return [_read(item) for item in _items(listed)]


def summary(details: Mapping[str, Any]) -> str:
    """Return the text that follows the message when a validation error is printed."""
    items, total = _items(details.get("violations")), details.get("total")
    # A `Violation` that was put straight into the details has not been scrubbed yet.
    first = [v.to_dict() if isinstance(v, Violation) else v for v in items[:_MAX_PRINTED]]
    lines = [_line(violation) for violation in read_violations(first)]
    if more := max(len(items), total if isinstance(total, int) else 0) - len(lines):
        lines.append(f"and {more} more")
    return "".join(f"\n  {line}" for line in lines)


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
    place = " in ".join(filter(None, (violation.field or "(document)", violation.location)))
    line = f"{place[:MAX_TEXT]}: {violation.message[:MAX_TEXT]}"
    if violation.expected not in violation.message:
        line += f" (expected {violation.expected[:MAX_TEXT].removesuffix(SEE_MESSAGE)})"
    # A caller's line break or terminal escape must not forge a line of the log.
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
