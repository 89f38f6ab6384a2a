"""Read a valid pattern into the pieces that match it without backtracking."""

import re
from functools import cache
from typing import NamedTuple

from .pattern_positions import Anchor, Character, Group, LookAround, Piece, Repeat
from .pattern_syntax import SETTINGS, counts, translated_parts

_LOOK_AROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_SCOPED_FLAGS = re.compile(r"\(\?([-ims]+):")
_ANY_TEXT = Repeat(Character("(?s)."), 0, None)
_ALWAYS = Group([[]])


class Tree(NamedTuple):
    """A pattern that has been read.

    Only backtracking can follow a back-reference, an atomic group or a possessive count. These are
    loosened, so that a tree which is not exact matches all that its pattern does, and more.
    """

    root: Piece
    is_exact: bool


def read_tree(pattern: str) -> Tree:
    """Return the tree of a pattern that the `regex` package has accepted."""
    reader = _Reader(pattern)
    root = reader.group(SETTINGS)
    return Tree(root, is_exact=reader.loosened == 0)


class _Reader:
    def __init__(self, pattern: str) -> None:
        self.loosened = 0  # parts so far
        self._parts = translated_parts(pattern)
        self._character = cache(Character)  # so that a text is searched once for each

    def group(self, flags: str) -> Group:
        """Read up to the end of the group, or of the pattern."""
        branches: list[list[Piece]] = [[]]
        previous = None
        for part, source in self._parts:
            pieces = branches[-1]
            match part.lastgroup:
                case "close":
                    break
                case "or":
                    branches.append([])
                case "flags":
                    flags += source
                case "open":
                    pieces.append(self._opened(source, flags))
                case "anchor":
                    pieces.append(Anchor(flags + source))
                case "reference":
                    self.loosened += 1
                    pieces.append(_ANY_TEXT)
                case "repeat" if previous != "repeat":
                    pieces.append(Repeat(pieces.pop(), *counts(part)))
                case "repeat":
                    # A lazy count finds a match wherever a greedy one does. A possessive may not.
                    if source != "?":
                        self.loosened += 1
                case _:
                    pieces.append(self._character(flags + source))
            previous = part.lastgroup
        return Group(branches)

    def _opened(self, opening: str, flags: str) -> Piece:
        if opening == "(?>":
            self.loosened += 1
        if scoped := _SCOPED_FLAGS.fullmatch(opening):
            flags += f"(?{scoped[1]})"
        loosened_before = self.loosened
        inner = self.group(flags)
        if opening not in _LOOK_AROUNDS:
            return inner
        is_negative = "!" in opening
        if is_negative and self.loosened > loosened_before:
            return _ALWAYS  # to forbid a looser pattern would be stricter
        return LookAround(inner, is_ahead="<" not in opening, is_negative=is_negative)
