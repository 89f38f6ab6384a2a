"""Match a pattern without backtracking, by following all the ways through it at once.

Each piece of a pattern takes the set of positions in the text at which it may start, and gives
those at which it can end. Two ways that reach one position are then one, so the work cannot
double with each character. A set is an integer, in which bit `n` stands for position `n`.

This is slower than backtracking on most texts, so it is only the second choice.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from time import thread_time

from .libraries import regex

Positions = int


class Text:
    """A string to match, until this thread's processor time reaches `deadline`."""

    def __init__(self, string: str, deadline: float) -> None:
        self.string = string
        self.everywhere: Positions = (1 << len(string) + 1) - 1
        self._deadline = deadline
        self._found: dict[Test, Positions] = {}

    def where(self, test: "Test") -> Positions:
        """Return the positions at which `test` holds."""
        if test not in self._found:
            self.check_time()
            self._found[test] = test.find(self)
        return self._found[test]

    def check_time(self) -> None:
        if thread_time() > self._deadline:
            raise TimeoutError


class Piece(ABC):
    """A pattern, or a part of one."""

    @abstractmethod
    def follow(self, text: Text, starts: Positions, backwards: bool) -> Positions:
        """Return where a match from any of `starts` can end. It may be read from right to left."""

    def is_in(self, text: Text) -> bool:
        return bool(self.follow(text, text.everywhere, backwards=False))


class Test(Piece):
    """What holds at some positions of a text, however they were reached."""

    @abstractmethod
    def find(self, text: Text) -> Positions: ...

    def follow(self, text: Text, starts: Positions, backwards: bool) -> Positions:
        return starts & text.where(self)


@dataclass(eq=False)
class Anchor(Test):
    """Such as `^` or `\\b`, in the syntax of the `regex` package."""

    source: str

    @cached_property
    def _compiled(self) -> "regex.Pattern[str]":
        return regex.compile(self.source, cache_pattern=False)

    def find(self, text: Text) -> Positions:
        bits = ["0"] * (len(text.string) + 1)
        for match in self._compiled.finditer(text.string, concurrent=False):
            bits[match.start()] = "1"
        return int("".join(reversed(bits)), 2)


class Character(Anchor):
    """One character or class, such as `a` or `[0-9]`. It holds at the position before it."""

    def follow(self, text: Text, starts: Positions, backwards: bool) -> Positions:
        return _jump(starts, text.where(self), 1, backwards)

    def follow_any_number(self, text: Text, starts: Positions, backwards: bool) -> Positions:
        """Do as a `*` after this would, in jumps that double in length."""
        runs, length = text.where(self), 1
        while runs:
            starts |= _jump(starts, runs, length, backwards)
            runs &= runs >> length
            length *= 2
        return starts


def _jump(starts: Positions, runs: Positions, length: int, backwards: bool) -> Positions:
    """Cross `length` characters, wherever they begin at one of the positions in `runs`."""
    return (starts >> length) & runs if backwards else (starts & runs) << length


@dataclass(eq=False)
class LookAround(Test):
    inner: Piece
    is_ahead: bool
    is_negative: bool

    def find(self, text: Text) -> Positions:
        # Read backwards from everywhere, a pattern ends at each position where a match starts.
        found = self.inner.follow(text, text.everywhere, backwards=self.is_ahead)
        return text.everywhere ^ found if self.is_negative else found


@dataclass
class Group(Piece):
    branches: list[list[Piece]]

    def follow(self, text: Text, starts: Positions, backwards: bool) -> Positions:
        ends = 0
        for branch in self.branches:
            reached = starts
            for piece in reversed(branch) if backwards else branch:
                if not reached:
                    break
                text.check_time()
                reached = piece.follow(text, reached, backwards)
            ends |= reached
        return ends


@dataclass
class Repeat(Piece):
    inner: Piece
    least: int
    most: int | None

    def follow(self, text: Text, starts: Positions, backwards: bool) -> Positions:
        for _ in range(self.least):
            text.check_time()
            starts = self.inner.follow(text, starts, backwards)
            if not starts:
                return 0
        if self.most is None and isinstance(self.inner, Character):
            return self.inner.follow_any_number(text, starts, backwards)
        ends = newest = starts
        count = self.least
        while newest and count != self.most:
            text.check_time()
            newest = self.inner.follow(text, newest, backwards) & ~ends
            ends |= newest
            count += 1
        return ends
