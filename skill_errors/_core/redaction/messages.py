"""Removing from a message the caller's values that may not be shown, and any credential."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any

from .credentials import Span, credentials_in_message, labelled
from .documents import contents
from .quotes import NEVER_ESCAPED, SHORTEST, Quotes, find_short, fold, stands_alone
from .values import ARRAYS, REDACTED, is_plain
from .words import is_ordinary

_MANY = 1000  # strings
_START, _END = 4096, 1000  # how much of a long value is searched for; no credential is longer
_LONGEST_NUMBER = 32  # with its spaces or dashes
_SEPARATORS = " =:@\"'\\\n\r\t"
_DIGITS = re.compile(r"\d{4}")
_QUERY = re.compile(r"\?([^\s\0#?=]*+=[^\s\0#]*)")
_SETTING_VALUE = re.compile(r"""=["']?([^\s\0&;#"']+)""")


@dataclass(slots=True)
class Sent:
    """What the caller sent. Each list may have containers as well as scalars."""

    documents: list[Any] = field(default_factory=list)  # the parts of the request
    refused: list[Any] = field(default_factory=list)  # what the messages are about
    hidden: list[Any] = field(default_factory=list)  # never shown, even if plain
    secrets: list[Any] = field(default_factory=list)  # secret by their type or location


class Scrubber:
    """Removes what may not be shown from the `messages` of one request.

    A piece from the middle of a value is found only if it has the form of a credential, or is a
    labelled one such as a URL's password.
    """

    def __init__(self, messages: Collection[str], sent: Sent) -> None:
        said = "\0".join(messages)
        strings, named = contents(sent.documents, numbers=False)  # a long number has its form
        secrets, nested = contents([*sent.secrets, *named])
        hidden = contents(sent.hidden).scalars
        refused = contents(sent.refused).scalars
        others = _worth_searching(strings, said)

        private = _quotable(secrets + hidden, said)
        withheld = [value for value in _quotable(refused + others, said) if not is_plain(value)]
        parts = [
            *_parts_of_secrets(secrets),
            *_bare_digits(secrets, said),
            *_unescaped_parts(secrets + hidden),
            *_labelled_parts(secrets + hidden + refused),
        ]
        if not is_ordinary(said):
            # In another member, `token=None` in some code does not make "None" a secret.
            parts += [part for part in _labelled_parts(others) if not is_ordinary(part)]

        self._private = Quotes(private + _quotable(parts, said), are_secret=True)
        self._withheld = Quotes(withheld, are_secret=False)
        self._short = {fold(value) for value in private if 0 < len(value) < SHORTEST}
        if self._short:
            self._short &= _own_values([*sent.secrets, *named, *nested])

    def scrub(self, message: str, shown: str, limit: int) -> str:
        """Return up to `limit` characters of a message, about a value that may be `shown`."""
        doubtful = [*self._withheld.find(message), *credentials_in_message(message)]
        private = [*self._private.find(message), *find_short(self._short, message)]
        if not (doubtful or private):
            return message[:limit]
        is_removed = [False] * len(message)
        # The value that is shown stays whole, unless it has a secret in it.
        for spans, remove in ((doubtful, True), (_places(shown, message), False), (private, True)):
            for start, end in spans:
                is_removed[start:end] = [remove] * (end - start)
        kept, start = "", 0
        for remove, characters in groupby(is_removed[:limit]):
            end = start + len(list(characters))
            kept += REDACTED if remove else message[start:end]
            start = end
        return kept[:limit]


def _places(value: str, message: str) -> Iterator[Span]:
    """Yield where `message` has `value`, other than inside a word."""
    start = message.find(value) if value else -1
    while start >= 0:
        end = start + len(value)
        if stands_alone(message, start, end):
            yield start, end
        start = message.find(value, end)


def _worth_searching(strings: list[str], said: str) -> list[str]:
    """Return the strings of a request to look for. Ordinary words quote no id of a long list."""
    return strings[:_MANY] if len(strings) > _MANY and is_ordinary(said) else strings


def _quotable(values: list[str], said: str) -> list[str]:
    """Return the values whose start or end may be in `said`, stripped and shortened."""
    if len(values) > len(said) // SHORTEST:  # or else indexing the text would take longer
        values = _with_an_end_in(fold(said), values)
    return [_shortened(value.strip()) for value in set(values)]


def _with_an_end_in(said: str, values: list[str]) -> list[str]:
    lengths = range(1, SHORTEST + 1)
    pieces = {said[start : start + n] for start in range(len(said)) for n in lengths}
    escaped = [v for v in values if not NEVER_ESCAPED.fullmatch(v)] if "\\" in said else []
    return escaped + [
        value
        for value in map(str.strip, values)
        if value[:SHORTEST].lower() in pieces
        or value[-SHORTEST:].lower() in pieces
        or not value.isascii()  # its other letter case may be spelt differently
    ]


def _shortened(value: str) -> str:
    return value if len(value) <= _START + _END else value[:_START] + value[-_END:]


def _labelled_parts(values: list[str]) -> list[str]:
    """Return the passwords and tokens inside `values`, which a validator may quote alone."""
    return [
        text[start:end].strip("\"'")
        for text in {value[:_START] for value in _compound(values)}
        for start, end in labelled(text)
    ]


def _parts_of_secrets(secrets: list[str]) -> list[str]:
    """Return the queries inside `secrets`, and the value in each `name=value`."""
    joined = "\0".join(secrets)
    return _QUERY.findall(joined) + _SETTING_VALUE.findall(joined) if "=" in joined else []


def _bare_digits(secrets: list[str], said: str) -> Iterator[str]:
    """Yield the digits alone of each secret that is mostly digits."""
    for secret in secrets if _DIGITS.search(said) else ():
        if len(secret) <= _LONGEST_NUMBER:
            digits = re.sub(r"\D", "", secret)
            if len(digits) >= len(secret) / 2:
                yield digits


def _unescaped_parts(values: list[str]) -> list[str]:
    """Return the parts of `values` that stay the same, however a validator escapes the rest."""
    return NEVER_ESCAPED.findall("\0".join(value[:_START] for value in _compound(values)))


def _compound(values: list[str]) -> list[str]:
    """Return `values`, or none of them if they are all as simple as ids, which have no parts."""
    joined = "".join(values)
    is_simple = joined.isascii() and not any(mark in joined for mark in _SEPARATORS)
    return [] if is_simple else values


def _own_values(secrets: Iterable[Any]) -> set[str]:
    """Return the secrets and their items, folded. An object's members go by their own names."""
    distinct = {id(secret): secret for secret in secrets}.values()
    items = chain.from_iterable(each if isinstance(each, ARRAYS) else [each] for each in distinct)
    scalars = contents(item for item in items if not isinstance(item, Mapping)).scalars
    return {fold(scalar.strip()) for scalar in scalars}
