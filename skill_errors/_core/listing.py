"""The list of one request's violations, which keeps the caller's secrets out of them.

To *scrub* a text is to remove those secrets from it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from .pointers import pointer
from .redaction import REDACTED, SECRET_LOCATIONS, described, is_secret_name, scrub, shown
from .texts import MAX_TEXT, Fixed

MAX_LISTED = 1000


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
