"""Finding where a message quotes a value: whole, by its start or by its end."""

import json
import re
from bisect import bisect
from collections.abc import Iterable, Iterator

from .credentials import Span
from .names import is_secret_name
from .words import noise

SHORTEST = 4  # a shorter value is in too many messages by chance
SEARCHED = 4096  # characters at the start of a long value; no credential is longer
NEVER_ESCAPED = re.compile(r"[ !#-&(-\[\]-~]{4,}")  # ASCII, less quotes and the backslash

_SHORTEST_PART = 6
_LONG_PHRASE = 16  # this much of a value is not in a message by chance, if it has a space
_LONG_PART = 32  # nor is this much, unless it is the start of a URL
_LONG_URL = 100
_REST_OF_WORD = re.compile(r"[^\W_]{0,40}")
_LETTERS_AND_DIGITS = "abcdefghijklmnopqrstuvwxyz0123456789"


class Quotes:
    """Finds some values in texts, in any letter case, and as `repr` and JSON escape them."""

    def __init__(self, values: Iterable[str], *, are_secret: bool) -> None:
        spellings = [spelling for value in values for spelling in _spellings(value)]
        self._starts = _Starts(spellings, are_secret, is_reversed=False)
        self._ends = _Starts([each[::-1] for each in spellings], are_secret, is_reversed=True)

    def find(self, text: str) -> Iterator[Span]:
        text = fold(text)
        yield from self._starts.find(text)
        for start, end in self._ends.find(text[::-1]):
            yield len(text) - end, len(text) - start


def stands_alone(text: str, start: int, end: int) -> bool:
    """Return whether a span of `text` has no letter or digit on either side."""
    return not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())


def find_short(values: set[str], text: str) -> Iterator[Span]:
    """Yield where `text` has one of the very short, folded `values`, other than inside a word."""
    text = fold(text)
    for start in range(len(text) if values else 0):
        for end in range(start + 1, min(start + SHORTEST, len(text) + 1)):
            if text[start:end] in values and stands_alone(text, start, end):
                yield start, end


def fold(text: str) -> str:
    """Return `text` in lower case, with each character still at its position."""
    return text.replace("İ", "i").lower().replace("ς", "\N{GREEK SMALL LETTER SIGMA}")


def _spellings(value: str) -> list[str]:
    spellings = (value.upper(), json.dumps(value)[1:-1], repr(value)[1:-1], value)
    return [spelling for spelling in spellings if len(spelling) >= SHORTEST]


class _Starts:
    """Finds values and their starts. Given reversed values and texts, it finds their ends."""

    def __init__(self, values: list[str], are_secret: bool, is_reversed: bool) -> None:
        self._are_secret = are_secret
        self._is_reversed = is_reversed
        self._by_folded = {fold(value): value for value in values}
        self._sorted = sorted(self._by_folded)
        self._heads = {folded[:SHORTEST] for folded in self._sorted}

    def find(self, text: str) -> Iterator[Span]:
        end = 0
        for start in range(len(text) if self._heads else 0):
            if start >= end and text[start : start + SHORTEST] in self._heads:
                end = start + self._quoted_length(text[start:])
                if end > start:
                    yield start, end

    def _quoted_length(self, text: str) -> int:
        """Return how many characters at the start of `text` are quoted from a value."""
        after = bisect(self._sorted, text)  # the value that shares the most is next to it
        nearest = self._sorted[max(after - 1, 0) : after + 1]
        shared, folded = max((_shared_length(text, each), each) for each in nearest)
        if shared == len(folded) or self._is_long(text[:shared]):
            return shared
        part = _whole_words(text, shared)
        is_telling = self._gives_away(self._by_folded[folded], len(part))
        whole = next((n for n in range(shared, 0, -1) if text[:n] in self._by_folded), 0)
        return max(whole, len(part) if is_telling else 0)

    def _is_long(self, part: str) -> bool:
        is_url = "://" in part and not self._are_secret
        return len(part) >= (_LONG_URL if is_url else _LONG_PART)

    def _gives_away(self, value: str, length: int) -> bool:
        """Return whether the start of `value` is more than a word or a prefix like `sk_live`."""
        if length < _SHORTEST_PART:
            return False
        part = value[:length]
        rest_of_word = _REST_OF_WORD.findall(value[length : length + 40])[0]
        if noise(self._as_written(part + rest_of_word)):
            return True
        if part.isalpha() and is_secret_name(self._as_written(part)):
            return False  # "password" is what the message is about, even beside `password123`
        has_digit = any(map(str.isdigit, part))
        if self._are_secret:
            return has_digit or " " in part or bool(rest_of_word)
        is_number = not any(map(str.isalpha, value[:_LONG_PART]))
        return is_number or (" " in part and length >= _LONG_PHRASE)

    def _as_written(self, text: str) -> str:
        return text[::-1] if self._is_reversed else text


def _shared_length(a: str, b: str) -> int:
    """Return the length of the start that two strings have in common."""
    return bisect(range(min(len(a), len(b))), False, key=lambda n: a[: n + 1] != b[: n + 1])


def _whole_words(text: str, length: int) -> str:
    """Return as much of `text[:length]` as ends with a whole word of `text`."""
    part, following = text[:length], text[length : length + 1]
    if following and following in _LETTERS_AND_DIGITS:
        part = part.rstrip(_LETTERS_AND_DIGITS)
    return part.rstrip(" -_./:")
