"""The messages for a name that the schema does not know: what may have been meant by it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from typing import Any

from skill_errors._core.redaction.names import is_secret_name
from skill_errors._core.redaction.values import shown
from skill_errors._core.texts import MAX_TEXT, Fixed

from .forms import describe
from .outline import Outline
from .paths import OBJECTS, Path, value_at
from .phrases import MISSING_MESSAGE

NOT_ALLOWED = Fixed("Extra inputs are not permitted")

_SEPARATORS = re.compile(r"[\s_.-]")
_MAX_NAME = 100  # a longer name is not compared
_MAX_COMPARED = 300_000  # pairs of letters, for one document
_MAX_SEARCHED = 50  # of an object's members, for one that was meant as its tag


class Allowed:
    """The names that an object's members may have, and the patterns that other names may match."""

    def __init__(
        self, members: Mapping[str, Outline], required: Iterable[str], patterns: Iterable[str] = ()
    ) -> None:
        self.members = members
        self.required = set(required) & members.keys()
        self.patterns = list(dict.fromkeys(patterns))

    @cached_property
    def by_letters(self) -> dict[str, list[str]]:
        """The names, by what is left of them without letter case and separators."""
        found: dict[str, list[str]] = {}
        for name in self.members:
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
        entries = [*self.members, *(f"any that matches {pattern}" for pattern in self.patterns)]
        if not entries:
            return NOT_ALLOWED
        message = f"{NOT_ALLOWED}. The allowed names are: {entries[0]}"
        for count, entry in enumerate(entries[1:], 1):
            if len(message) + len(entry) > MAX_TEXT - len(", and 10000 more, "):
                return Fixed(f"{message}, and {len(entries) - count} more")
            message += f", {entry}"
        return Fixed(message)

    def only_lack(self, sent: Mapping[Any, Any]) -> str | None:
        """Return the one required name that `sent` lacks, if it has just one unknown name."""
        unknown = list(islice((name for name in sent if name not in self.members), 2))
        lacking = self.required.difference(sent) if len(unknown) == 1 else ()
        return next(iter(lacking)) if len(lacking) == 1 else None


class Speller:
    """Words the messages for one document. Comparing names is slow, so it does only so much."""

    def __init__(self) -> None:
        self.meant: set[Path] = set()  # the members that it has asked about
        self._pairs_left = _MAX_COMPARED
        self._joined: dict[tuple[Allowed, ...], Allowed] = {}
        self._nearest: dict[tuple[Allowed, str], list[str]] = {}

    def message(self, path: Path, sent: Mapping[Any, Any], *branches: Allowed) -> Fixed:
        """Return the message for the member of the object `sent` that is at `path`."""
        allowed = branches[0] if len(branches) == 1 else self._join(branches)
        name = path[-1]
        is_compared = isinstance(name, str) and len(name) <= _MAX_NAME
        near = self._near(allowed, _letters(name)) if is_compared else []
        # A name that was sent as well is not the one that was meant.
        meant = next((each for each in near if each not in sent), None) or allowed.only_lack(sent)
        if meant is None:
            return allowed.listing
        self.meant.add((*path[:-1], meant))
        question = f'{NOT_ALLOWED}. Did you mean "{meant}"?'
        description = describe(allowed.members[meant])
        return Fixed(f"{question} It expects {description}" if description else question)

    def _join(self, branches: tuple[Allowed, ...]) -> Allowed:
        if branches not in self._joined:
            members = {name: each for branch in branches for name, each in branch.members.items()}
            required = set.intersection(*(branch.required for branch in branches))
            patterns = (pattern for branch in branches for pattern in branch.patterns)
            self._joined[branches] = Allowed(members, required, patterns)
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


def asking_about_tag(document: Any, path: Path, branches: Sequence[Outline]) -> Fixed:
    """Return the message for a union's missing tag, which asks if another member stands for it."""
    tag, sent = str(path[-1]), value_at(document, path[:-1])
    if not isinstance(sent, OBJECTS) or any(map(is_secret_name, path)):
        return MISSING_MESSAGE
    for name, value in islice(sent.items(), _MAX_SEARCHED):
        if not isinstance(name, str) or any(name in branch.known_steps for branch in branches):
            continue
        is_choice = isinstance(value, str) and any(
            value in branch.literals.get(tag, ()) for branch in branches
        )
        # The name is the caller's text, so it is repeated only if it could be shown as a value.
        is_meant = is_choice or _letters(name) == _letters(tag)
        if is_meant and shown(name) == name and not is_secret_name(name):
            return Fixed(f'{MISSING_MESSAGE}. Did you mean "{tag}" where you sent "{name}"?')
    return MISSING_MESSAGE


def _letters(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()
