"""The one place where violations get their wire form, and lose what they must not show."""

from collections.abc import Iterable, Sequence
from typing import Any

from .scrubber import Scrubber
from .secrets import REDACTED, SECRET_LOCATIONS, hidden_in, is_secret_name, shown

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
