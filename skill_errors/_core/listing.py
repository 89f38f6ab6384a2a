"""The list of one request's violations, which keeps the caller's secrets out of them."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from .pointers import pointer
from .redaction.messages import Scrubber, Sent
from .redaction.names import SECRET_LOCATIONS, is_secret_name
from .redaction.values import REDACTED, described, shown
from .texts import MAX_TEXT, Fixed, Quoting

MAX_LISTED = 1000
_SEARCHED = 2 * MAX_TEXT  # of a text, so that a secret which lies across the cut is found


_Violation = dict[str, Any]
# A violation, the name of a member that may quote the caller, its whole text, and the value.
_Unscrubbed = tuple[_Violation, str, str, Any]


class Listing:
    """Collects the violations of one request, and keeps its secrets out of them.

    Each text is *scrubbed* of the values that may not be shown, unless it is `Fixed`.

    Args:
        document: What the caller sent.
        secrets: The values that only the schema shows to be secret. They are read only if some
            text needs scrubbing, so a generator may cost nothing.
    """

    def __init__(self, document: Any = None, secrets: Iterable[Any] = ()) -> None:
        self.unlisted = 0
        self._listed: list[_Violation] = []
        self._unscrubbed: list[_Unscrubbed] = []
        self._documents = [document]
        self._secrets = [secrets]
        self._hidden: list[Any] = []

    @property
    def is_full(self) -> bool:
        """Whether any further violation will only be counted."""
        return len(self._listed) >= MAX_LISTED

    def include(self, document: Any = None, secrets: Iterable[Any] = ()) -> None:
        """Add another part of the request. The arguments are those of the constructor."""
        self._documents.append(document)
        self._secrets.append(secrets)

    def hide(self, value: Any) -> None:
        """Keep a value, or all that a container holds, out of every text, even if it is plain."""
        self._hidden.append(value)

    def leave_out(self, count: int = 1) -> None:
        """Count violations for which the list has no room."""
        self.unlisted += count

    def add(
        self,
        path: Sequence[Any],
        expected: str,
        actual: Any,
        message: str,
        location: str | None = None,
        *,
        secret: bool = False,
        unknown: bool = False,
    ) -> None:
        """List a violation, or count it if the list is full.

        Args:
            path: The keys and indexes that lead to the value.
            expected: A short phrase.
            actual: The caller's value as it came, or None if it is missing.
            message: A sentence.
            location: "query", "path", "header" or "cookie" for a parameter.
            secret: Whether the schema marks the value as secret. Names are checked here.
            unknown: Whether the schema lacks this member. It may be a secret under a mistyped
                name, so it is only described.
        """
        if self.is_full:
            self.leave_out()
            return
        secret = secret or location in SECRET_LOCATIONS or any(map(is_secret_name, path))
        if secret and isinstance(message, Quoting):
            message = Fixed(message.with_quote(REDACTED))
        self.add_at(pointer(path), expected, actual, message)
        violation = self._listed[-1]
        if actual is not None and (secret or unknown):
            violation["actual"] = REDACTED if secret else described(actual)
            self.hide(actual)
        if location:
            violation["in"] = location

    def add_at(self, field: str, expected: str, actual: Any, message: str) -> None:
        """Do as `add` does, but sooner, for a known member of the body that is not secret."""
        if violation := self.add_known_public(
            field, expected[:MAX_TEXT], actual, message[:MAX_TEXT]
        ):
            if not isinstance(expected, Fixed):
                self._unscrubbed.append((violation, "expected", expected, actual))
            if not isinstance(message, Fixed):
                self._unscrubbed.append((violation, "message", message, actual))

    def add_known_public(
        self, field: str, expected: str, actual: Any, message: str
    ) -> _Violation | None:
        """Do as `add_at` does, with short texts that are known to quote nothing of the caller's."""
        if len(self._listed) >= MAX_LISTED:
            self.leave_out()
            return None
        if isinstance(actual, str) and ("{" in actual or "=" in actual) and _is_container(expected):
            # The caller wrote an object as text, and the schema may call one of its members secret.
            self.hide(actual)
            actual = described(actual)
        else:
            actual = shown(actual)
        violation = {"field": field, "expected": expected, "actual": actual, "message": message}
        self._listed.append(violation)
        return violation

    def details(self) -> dict[str, Any]:
        """Return the `details` of the error."""
        if self._hidden:
            self._redact_repeats()
        if unscrubbed := [each for each in self._unscrubbed if not _quotes_only_actual(each)]:
            self._scrub(unscrubbed)
        total = {"total": len(self._listed) + self.unlisted} if self.unlisted else {}
        return {"violations": self._listed, **total}

    def _redact_repeats(self) -> None:
        """Hide in every violation a string that is hidden in one."""
        hidden = {value for value in self._hidden if isinstance(value, str) and value}
        for violation in self._listed:
            if violation["actual"] in hidden:
                violation["actual"] = REDACTED

    def _scrub(self, unscrubbed: list[_Unscrubbed]) -> None:
        sent = Sent(
            documents=self._documents,
            refused=[value for *_, value in unscrubbed],
            hidden=self._hidden,
            secrets=[secret for group in self._secrets for secret in group],
        )
        scrubber = Scrubber({_doubtful_part(text) for _, _, text, _ in unscrubbed}, sent)
        scrub = cache(scrubber.scrub)  # the items of a list often share a message
        for violation, member, text, value in unscrubbed:
            safe = scrub(_doubtful_part(text), _as_shown(value, violation), MAX_TEXT)
            whole = text.with_quote(safe) if isinstance(text, Quoting) else safe
            violation[member] = whole[:MAX_TEXT]


def _is_container(expected: str) -> bool:
    return "object" in expected or "array" in expected


def _doubtful_part(text: str) -> str:
    return (text.quote if isinstance(text, Quoting) else text)[:_SEARCHED]


def _as_shown(value: Any, violation: _Violation) -> str:
    """Return `value` as text if the violation's `actual` shows it, or else an empty string."""
    return str(value) if value is not None and violation["actual"] is value else ""


def _quotes_only_actual(unscrubbed: _Unscrubbed) -> bool:
    violation, _, text, value = unscrubbed
    return isinstance(text, Quoting) and text.quote == _as_shown(value, violation)
