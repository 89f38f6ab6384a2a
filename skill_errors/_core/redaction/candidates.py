"""Narrowing the many values of a large request to the few that a message may quote."""

from bisect import bisect
from collections.abc import Iterator

from .quotes import NEVER_ESCAPED, SEARCHED, SHORTEST, fold

_MANY = 1000  # values; up to this many, it is quick enough to look for each
_SEARCHED_END = 1000  # characters at the end of a long value


def quotable(values: list[str], said: str) -> list[str]:
    """Return the values whose start or end may be in `said`, stripped and shortened."""
    if len(values) > len(said) // SHORTEST:  # or else indexing the text would take longer
        values = _with_an_end_in(fold(said), values)
    return [_shortened(value.strip()) for value in set(values)]


def closest(values: list[str], said: str) -> list[str]:
    """Of many values that start or end alike, as URLs do, return those that `said` has most of.

    Whatever it has of any other value is then a part of one of these too.
    """
    if len(values) <= _MANY + len(said):
        return values
    text = said.upper()
    by_start = {value.upper(): value for value in values}
    by_end = {upper[::-1]: value for upper, value in by_start.items()}
    found = {*_neighbours(by_start, text), *_neighbours(by_end, text[::-1])}
    return [*found, *_escaped(values, said)]


def _neighbours(values: dict[str, str], text: str) -> Iterator[str]:
    """Yield, for each place in `text`, the values whose keys sort next to what starts there."""
    keys = sorted(values)
    for start in range(len(text)):
        after = bisect(keys, text[start : start + SEARCHED])
        yield from (values[key] for key in keys[max(after - 1, 0) : after + 1])


def _with_an_end_in(said: str, values: list[str]) -> list[str]:
    lengths = range(1, SHORTEST + 1)
    pieces = {said[start : start + n] for start in range(len(said)) for n in lengths}
    return _escaped(values, said) + [
        value
        for value in map(str.strip, values)
        if value[:SHORTEST].lower() in pieces
        or value[-SHORTEST:].lower() in pieces
        or not value.isascii()  # its other letter case may be spelt differently
    ]


def _escaped(values: list[str], said: str) -> list[str]:
    """Return the values that `said` may spell otherwise, as `repr` and JSON do."""
    return [v for v in values if not NEVER_ESCAPED.fullmatch(v)] if "\\" in said else []


def _shortened(value: str) -> str:
    if len(value) <= SEARCHED + _SEARCHED_END:
        return value
    return value[:SEARCHED] + value[-_SEARCHED_END:]
