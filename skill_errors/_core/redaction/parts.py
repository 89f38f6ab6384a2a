"""The parts of a value that a validator may quote alone, such as a URL's password."""

import re
from collections.abc import Iterator
from itertools import islice

from .credentials import labelled
from .quotes import NEVER_ESCAPED, SEARCHED
from .words import is_ordinary

_MAX_SEARCHED = 50_000  # characters of all the values, for the searches that are slow
_MAX_PIECES = 10  # of a message, as each is looked for in the whole request
_MAY_HAVE_LABEL = re.compile("[=:@ ]")
_LONGEST_NUMBER = 32  # with its spaces or dashes
_SEPARATORS = " =:@\"'\\\n\r\t"
_DIGITS = re.compile(r"\d{4}")
_LONG_PIECE = re.compile(r"[^\W_]{6,}")
_PRINTED_LIST = re.compile(r"\[(?:'[^']*+'(?:, )?)++\]")
_QUERY = re.compile(r"\?([^\s\0#?=]*+=[^\s\0#]*)")
_SETTING_VALUE = re.compile(r"""=["']?([^\s\0&;#"']+)""")


def labelled_parts(values: list[str]) -> list[str]:
    """Return the passwords and tokens inside the first `values`, which may be quoted alone."""
    parts, room = [], _MAX_SEARCHED
    for value in filter(_MAY_HAVE_LABEL.search, _compound(values)):
        text = value[:SEARCHED]
        parts += [text[start:end].strip("\"'") for start, end in labelled(text)]
        room -= len(text)
        if room <= 0:
            break
    return parts


def likeliest_first(values: list[str], said: str) -> list[str]:
    """Return `values`, led by those that hold a piece of `said` which is no ordinary word."""
    joined = "\0".join(values)
    if len(joined) <= _MAX_SEARCHED:
        return values
    odd = (piece for piece in dict.fromkeys(_LONG_PIECE.findall(said)) if not is_ordinary(piece))
    held = [piece for piece in islice(odd, _MAX_PIECES) if piece in joined]
    return [value for piece in held for value in values if piece in value] + values


def setting_parts(secrets: list[str]) -> list[str]:
    """Return the queries inside `secrets`, and the value in each `name=value`."""
    joined = "\0".join(secrets)
    return _QUERY.findall(joined) + _SETTING_VALUE.findall(joined) if "=" in joined else []


def bare_digits(secrets: list[str], said: str) -> Iterator[str]:
    """Yield the digits alone of each secret that is mostly digits."""
    for secret in secrets if _DIGITS.search(said) else ():
        if len(secret) <= _LONGEST_NUMBER:
            digits = re.sub(r"\D", "", secret)
            if len(digits) >= len(secret) / 2:
                yield digits


def split_parts(secrets: list[str], said: str) -> list[str]:
    """Return what `said` has from the middle of `secrets`, as when a validator splits one up.

    Ordinary words and numbers count only as a whole printed list, such as `['a', 'b']`.
    """
    pieces = {piece for piece in _LONG_PIECE.findall(said) if not is_ordinary(piece)}
    lists = [printed.split("'")[1::2] for printed in set(_PRINTED_LIST.findall(said))]
    searched = "\0".join(secrets)[:_MAX_SEARCHED] if pieces or lists else ""
    parts = [piece for piece in pieces if piece in searched]
    for items in lists:
        if all(item in searched for item in items):
            parts += items
    return parts


def unescaped_parts(values: list[str]) -> list[str]:
    """Return the parts of `values` that stay the same, however a validator escapes the rest."""
    return NEVER_ESCAPED.findall("\0".join(value[:SEARCHED] for value in _compound(values)))


def _compound(values: list[str]) -> list[str]:
    """Return `values`, or none of them if they are all as simple as ids, which have no parts."""
    joined = "".join(values)
    is_simple = joined.isascii() and not any(mark in joined for mark in _SEPARATORS)
    return [] if is_simple else values
