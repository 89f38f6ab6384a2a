"""Removing from a message the caller's values that may not be shown, and any credential."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

from .candidates import closest, quotable
from .credentials import Span, credentials_in_message
from .documents import contents
from .parts import (
    bare_digits,
    labelled_parts,
    likeliest_first,
    setting_parts,
    split_parts,
    unescaped_parts,
)
from .quotes import SHORTEST, Quotes, find_short, fold, stands_alone
from .values import ARRAYS, REDACTED, is_plain
from .words import is_ordinary


@dataclass(slots=True)
class Sent:
    """What the caller sent. Each list may have containers as well as scalars."""

    documents: list[Any]  # the parts of the request
    refused: list[Any]  # what the messages are about
    hidden: list[Any]  # never shown, even if plain
    secrets: list[Any]  # secret by their type or location


class Scrubber:
    """Removes what may not be shown from the `messages` of one request.

    A piece from the middle of a value that is not secret is found only if it has the form of a
    credential, or is a labelled one such as a URL's password.
    """

    def __init__(self, messages: Collection[str], sent: Sent) -> None:
        said = "\0".join(messages)
        strings, named = contents(sent.documents, numbers=False)  # a long number has its form
        secrets, nested = contents([*sent.secrets, *named])
        hidden = contents(sent.hidden).scalars
        refused = contents(sent.refused).scalars
        others = closest(quotable(strings, said), said)

        private = quotable(secrets + hidden, said)
        withheld = [value for value in quotable(refused, said) + others if not is_plain(value)]
        parts = [
            *setting_parts(secrets),
            *bare_digits(secrets, said),
            *split_parts(hidden + secrets, said),
            *unescaped_parts(secrets + hidden),
            *labelled_parts(refused),
            *labelled_parts(secrets + hidden),
        ]
        if not is_ordinary(said):
            # In another member, `token=None` in some code does not make "None" a secret.
            labelled = labelled_parts(likeliest_first(strings, said))
            parts += [part for part in labelled if not is_ordinary(part)]

        self._private = Quotes(private + quotable(parts, said), are_secret=True)
        self._withheld = Quotes(withheld, are_secret=False)
        self._short = {fold(value) for value in private if 0 < len(value) < SHORTEST}
        if self._short:  # these count only if their own name or type is secret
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


def _own_values(secrets: Iterable[Any]) -> set[str]:
    """Return the secrets and their items, folded. An object's members go by their own names."""
    distinct = {id(secret): secret for secret in secrets}.values()
    items = chain.from_iterable(each if isinstance(each, ARRAYS) else [each] for each in distinct)
    scalars = contents(item for item in items if not isinstance(item, Mapping)).scalars
    return {fold(scalar.strip()) for scalar in scalars}
