"""Violations: how they are made, redacted, read and printed."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from .redaction import REDACTED, SECRET_LOCATIONS, Scrubber, hidden_in, is_secret_name, shown

MAX_TEXT = 500  # of `field`, `expected` and `message`
MAX_LISTED = 1000
SEE_MESSAGE = " (see message)"  # ends `expected` for a value that a validator refused


class Fixed(str):
    """Words that come from the schema or from us. They quote no value, so they are sent whole."""

    __slots__ = ()


class Listing:
    """The violations of one request or document.

    Args:
        document: What the caller sent. Its values that have a secret name, or that are not plain,
            are taken out of every text.
        secrets: The values, or containers of values, that only the schema shows to be secret.
            They are not read until a text needs scrubbing, so a generator may cost nothing.
    """

    __slots__ = ("_hidden", "_redacted", "_unread", "listed", "unlisted")

    def __init__(self, document: Any = None, secrets: Iterable[Any] = ()) -> None:
        self.listed: list[dict[str, Any]] = []
        self.unlisted = 0
        self._unread = [(document, secrets)]
        self._hidden: Scrubber | None = None
        self._redacted: dict[int, Any] = {}

    @property
    def is_full(self) -> bool:
        """Whether any further violation will only be counted."""
        return len(self.listed) >= MAX_LISTED

    def include(self, document: Any = None, secrets: Iterable[Any] = ()) -> None:
        """Take in another part of the request, before its violations are added."""
        self._unread.append((document, secrets))

    def add(
        self,
        path: Sequence[Any],
        expected: str,
        actual: Any,
        message: str,
        *,
        location: str | None = None,
        secret: bool = False,
    ) -> None:
        """List a violation, or count it if the list is full.

        Args:
            path: The keys and indexes that lead to the value.
            expected: A short phrase. It is scrubbed unless it is `Fixed`.
            actual: The caller's value as it came, or None if it is missing.
            message: A sentence. It is scrubbed unless it is `Fixed`.
            location: "query", "path", "header" or "cookie" for a parameter.
            secret: Whether the schema says that the value is a secret. Names need no such word.
        """
        if self.is_full:
            self.unlisted += 1
            return
        if actual is not None and (secret or is_secret_place(path, location)):
            if id(actual) not in self._redacted:  # a large value may be blamed many times
                self._redacted[id(actual)] = actual
                self.include(secrets=[actual])
            actual = REDACTED
        self.append(pointer(path), self.scrub(expected), actual, self.scrub(message))
        if location:
            self.listed[-1]["in"] = location

    def append(self, field: str, expected: str, actual: Any, message: str) -> None:
        """List a violation that has no secret place, and whose texts are safe and short."""
        self.listed.append(
            {"field": field, "expected": expected, "actual": shown(actual), "message": message}
        )

    def scrub(self, text: str) -> str:
        """Give as much of `text` as may be sent."""
        if isinstance(text, Fixed):
            return text[:MAX_TEXT]
        return self._scrubber().scrub(text, MAX_TEXT)

    def details(self) -> dict[str, Any]:
        """Give the `details` of the error. What is redacted in one violation is so in all."""
        if self._redacted:
            hidden = {
                value for value in self._redacted.values() if value and isinstance(value, str)
            }
            for violation in self.listed:
                if violation["actual"] in hidden:
                    violation["actual"] = REDACTED
        if self.unlisted:
            return {"violations": self.listed, "total": len(self.listed) + self.unlisted}
        return {"violations": self.listed}

    def _scrubber(self) -> Scrubber:
        scrubber = self._hidden = self._hidden or Scrubber()
        while self._unread:
            document, secrets = self._unread.pop()
            for value, secret in {*hidden_in(document), *hidden_in(list(secrets), secret=True)}:
                scrubber.add(value, secret)
        return scrubber


def is_secret_place(path: Sequence[Any], location: str | None) -> bool:
    """Tell whether the names alone show that a value is a secret."""
    return location in SECRET_LOCATIONS or any(map(is_secret_name, path))


def pointer(path: Iterable[Any]) -> str:
    """Make the JSON Pointer for `path`, or for its nearest ancestor that is short enough."""
    field = ""
    for key in path:
        longer = field + escape(str(key)[:MAX_TEXT])
        if len(longer) > MAX_TEXT:
            break
        field = longer
    return field


def escape(key: object) -> str:
    """Make the step of a JSON Pointer that leads to `key`."""
    return "/" + str(key).replace("~", "~0").replace("/", "~1")


def steps(field: str) -> list[str]:
    """Read a JSON Pointer."""
    return [step.replace("~1", "/").replace("~0", "~") for step in field.split("/")[1:]]


# The phrase for a fixed set of values.


# Without quotes, these would be taken for several choices, for none, or for another type.
_AMBIGUOUS = re.compile(
    r'|true|false|null|[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|[\s"].*|.*\s|.*,.*', re.DOTALL
)


class Choices(Fixed):
    """The phrase, which keeps its values so that two such phrases can be merged."""

    values: list[object]


def one_of(values: Iterable[object]) -> Choices:
    """Make `one of: a, b`. If any choice could be misread, all are written as JSON."""
    choices = [value.value if isinstance(value, Enum) else value for value in values]
    quoted = any(isinstance(choice, str) and _AMBIGUOUS.fullmatch(choice) for choice in choices)
    words = (
        choice
        if isinstance(choice, str) and not quoted
        else json.dumps(choice, default=str, ensure_ascii=False)
        for choice in choices
    )
    phrase = Choices("one of: " + ", ".join(dict.fromkeys(words)))
    phrase.values = choices
    return phrase


# Violations as the application makes them, and as it reads and prints them.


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
