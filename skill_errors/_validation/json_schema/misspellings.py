"""Find the inputs that misspell a parameter, such as `dryRun` for `dry_run`.

Kept as an unknown input, one would let the skill run with the parameter's default.
"""

import re
from collections.abc import Collection
from typing import Any

_SEPARATORS = re.compile(r"[\s_.-]")


class Spellings:
    """The names of a descriptor's parameters."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = frozenset(names)
        self._by_letters: dict[str, list[str]] = {}
        for name in names:
            if letters := _letters(name):
                self._by_letters.setdefault(letters, []).append(name)

    def misspelled(self, sent: dict[Any, Any]) -> dict[str, list[str]]:
        """Return each unknown input that spells parameters which were not sent, with those."""
        found: dict[str, list[str]] = {}
        for name in sent:
            if name in self._names or not isinstance(name, str):
                continue
            for parameter in self._by_letters.get(_letters(name), ()):
                if parameter not in sent:
                    found.setdefault(name, []).append(parameter)
        return found


def _letters(name: str) -> str:
    """Return what is left of a name without its letter case and its separators."""
    return _SEPARATORS.sub("", name).casefold()
