"""The message for a member that is not allowed: the name that may have been meant, or all names."""

import re
from collections.abc import Container, Iterable
from difflib import get_close_matches
from functools import cached_property

from skill_errors._core.texts import MAX_TEXT, Fixed

NOT_ALLOWED = Fixed("Extra inputs are not permitted")

_SEPARATORS = re.compile(r"[\s_.-]")
_MAX_NAME = 100  # a longer name is not compared
_MAX_COMPARED = 300_000  # pairs of letters, for one document


class Allowed:
    """The names that an object's members may have, and the patterns that other names may match."""

    def __init__(self, names: Iterable[str], patterns: Iterable[str] = ()) -> None:
        self.names = list(dict.fromkeys(names))
        self.patterns = list(dict.fromkeys(patterns))

    @cached_property
    def by_letters(self) -> dict[str, list[str]]:
        """The names, by what is left of them without letter case and separators."""
        found: dict[str, list[str]] = {}
        for name in self.names:
            if len(name) <= _MAX_NAME and (letters := _letters(name)):
                found.setdefault(letters, []).append(name)
        return found

    @cached_property
    def size(self) -> int:
        """The number of letters with which a name is compared."""
        return sum(map(len, self.by_letters))

    @cached_property
    def listing(self) -> Fixed:
        """The message that lists as many of the names as fit."""
        entries = self.names + [f"any that matches {pattern}" for pattern in self.patterns]
        if not entries:
            return NOT_ALLOWED
        message = f"{NOT_ALLOWED}. The allowed names are: {entries[0]}"
        for count, entry in enumerate(entries[1:], 1):
            if len(message) + len(entry) > MAX_TEXT - len(", and 10000 more, "):
                return Fixed(f"{message}, and {len(entries) - count} more")
            message += f", {entry}"
        return Fixed(message)


class Speller:
    """Words the messages for one document. Comparing names is slow, so it does only so much."""

    def __init__(self) -> None:
        self._pairs_left = _MAX_COMPARED
        self._joined: dict[tuple[Allowed, ...], Allowed] = {}
        self._nearest: dict[tuple[Allowed, str], list[str]] = {}

    def message(self, name: object, sent: Container[object], *branches: Allowed) -> Fixed:
        """Return the message for the member `name` of the object `sent`."""
        allowed = branches[0] if len(branches) == 1 else self._join(branches)
        if isinstance(name, str) and len(name) <= _MAX_NAME:
            # A name that was sent as well is not the one that was meant.
            for near in self._near(allowed, _letters(name)):
                if near not in sent:
                    return Fixed(f'{NOT_ALLOWED}. Did you mean "{near}"?')
        return allowed.listing

    def _join(self, branches: tuple[Allowed, ...]) -> Allowed:
        if branches not in self._joined:
            names = (name for branch in branches for name in branch.names)
            patterns = (pattern for branch in branches for pattern in branch.patterns)
            self._joined[branches] = Allowed(names, patterns)
        return self._joined[branches]

    def _near(self, allowed: Allowed, letters: str) -> list[str]:
        """Return the allowed names that resemble these letters, the nearest first."""
        if letters in allowed.by_letters:
            return allowed.by_letters[letters]
        if (allowed, letters) not in self._nearest and self._pairs_left > 0:
            self._pairs_left -= max(len(letters), 10) * allowed.size
            matches = get_close_matches(letters, allowed.by_letters)
            self._nearest[allowed, letters] = [n for m in matches for n in allowed.by_letters[m]]
        return self._nearest.get((allowed, letters), [])


def _letters(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()
