"""Violations: how they are listed, read and printed.

To *scrub* a text is to remove the caller's secrets from it, as `redaction.scrub` does.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from .redaction import REDACTED, SECRET_LOCATIONS, described, is_secret_name, scrub, shown

MAX_TEXT = 500  # of `field`, `expected` and `message`
MAX_LISTED = 1000
MAX_BYTES = 256 * 1024
SEE_MESSAGE = " (see message)"  # ends `expected` for a value that a validator refused


class Fixed(str):
    """Text from the schema or from this library. It quotes no value, so it is not scrubbed."""

    __slots__ = ()


class Listing:
    """Collects the violations of one request, and keeps its secrets out of them.

    Args:
        document: What the caller sent. Its values that have a secret name, or that are not plain,
            are removed from every text that is not `Fixed`.
        secrets: The values that only the schema shows to be secret. They are read only if some
            text needs scrubbing, so a generator may cost nothing.
    """

    def __init__(self, document: Any = None, secrets: Iterable[Any] = ()) -> None:
        self.listed: list[dict[str, Any]] = []
        self.unlisted = 0
        self.unscrubbed: set[str] = set()  # the texts that `details` will scrub
        self._sent = [document]
        self._secrets = [secrets]
        self.hidden: list[Any] = []  # values, or containers, to remove from texts even if plain

    @property
    def is_full(self) -> bool:
        """Whether any further violation will only be counted."""
        return len(self.listed) >= MAX_LISTED

    def include(self, document: Any = None, secrets: Iterable[Any] = ()) -> None:
        """Add another part of the request. The arguments are those of the constructor."""
        self._sent.append(document)
        self._secrets.append(secrets)

    def add(
        self,
        path: Sequence[Any],
        expected: str,
        actual: Any,
        message: str,
        location: str | None = None,
        secret: bool = False,
        unknown: bool = False,
    ) -> None:
        """List a violation, or count it if the list is full.

        Args:
            path: The keys and indexes that lead to the value.
            expected: A short phrase. It is scrubbed unless it is `Fixed`.
            actual: The caller's value as it came, or None if it is missing.
            message: A sentence. It is scrubbed unless it is `Fixed`.
            location: "query", "path", "header" or "cookie" for a parameter.
            secret: Whether the schema marks the value as secret. Names are checked here.
            unknown: Whether the schema lacks this member. It may be a secret under a mistyped
                name, so it is only described.
        """
        if self.is_full:
            self.unlisted += 1
            return
        self.append(pointer(path), self.text(expected), actual, self.text(message))
        secret = secret or location in SECRET_LOCATIONS or any(map(is_secret_name, path))
        if actual is not None and (secret or unknown):
            self.listed[-1]["actual"] = REDACTED if secret else described(actual)
            self.hidden.append(actual)
        if location:
            self.listed[-1]["in"] = location

    def append(self, field: str, expected: str, actual: Any, message: str) -> None:
        """List a violation with no check for secret names. Pass its texts through `text` first."""
        self.listed.append(
            {"field": field, "expected": expected, "actual": shown(actual), "message": message}
        )

    def text(self, text: str) -> str:
        """Return `text` as it is listed, and mark it for scrubbing unless it is `Fixed`."""
        if isinstance(text, Fixed):
            return text[:MAX_TEXT]
        text = text[: 2 * MAX_TEXT]  # the extra text lets us find a secret across the cut
        self.unscrubbed.add(text)
        return text

    def details(self) -> dict[str, Any]:
        """Return the `details` of the error. A string hidden in one violation is hidden in all."""
        if self.unscrubbed:
            secrets = [secret for group in self._secrets for secret in group]
            safe = scrub(self.unscrubbed, MAX_TEXT, self._sent, self.hidden, secrets)
            for violation in self.listed:
                for name in ("expected", "message"):
                    violation[name] = safe.get(violation[name], violation[name])
        if self.hidden:
            hidden = {value for value in self.hidden if isinstance(value, str) and value}
            for violation in self.listed:
                if violation["actual"] in hidden:
                    violation["actual"] = REDACTED
        total = {"total": len(self.listed) + self.unlisted} if self.unlisted else {}
        return {"violations": self.listed, **total}


# JSON Pointers.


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


# The phrase for a fixed set of values.


# Without quotes, these would be taken for several choices, for none, or for another type.
_AMBIGUOUS = re.compile(
    r'|true|false|null|[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|[\s"].*|.*\s|.*,.*', re.DOTALL
)


class Choices(Fixed):
    """An `expected` such as `one of: a, b`. It keeps its values, so that two can be merged."""

    values: list[object]


def one_of(values: Iterable[object]) -> Choices:
    """Return `one of: a, b`. If any choice could be misread, all are written as JSON."""
    choices = [value.value if isinstance(value, Enum) else value for value in values]
    quoted = any(isinstance(choice, str) and _AMBIGUOUS.fullmatch(choice) for choice in choices)
    write = json.JSONEncoder(default=str, ensure_ascii=False).encode
    written = (c if isinstance(c, str) and not quoted else write(c) for c in choices)
    phrase = Choices("one of: " + ", ".join(dict.fromkeys(written)))
    phrase.values = choices
    return phrase


# Violations as the application makes them, and as it reads and prints them.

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
    """Return the `details` for violations that the application listed."""
    listing, given = Listing(), list(violations)
    listing.unlisted = len(given[MAX_LISTED:])
    for item in given[:MAX_LISTED]:
        v = _read(item)
        path = steps(v.field)
        # One violation's message may quote the value of another, so each is included under
        # its name. For `/tokens/0`, that is `tokens`.
        name = next((step for step in reversed(path) if not step.isdigit()), "")
        listing.include({name: v.actual}, [v.actual] if v.location in SECRET_LOCATIONS else ())
        listing.add(path, _phrase(v.expected), v.actual, str(v.message), location=v.location)
        listing.listed[-1] |= _other_members(item)
    return listing.details()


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
