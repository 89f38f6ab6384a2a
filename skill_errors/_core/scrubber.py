"""Taking what must not be shown out of a text that may quote it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from .secrets import REDACTED, is_secret_name, looks_generated

Span = tuple[int, int]

# A long value is looked for block by block, so the work at each place in a text is bounded.
_BLOCK = 32
_PREFIX = 4
_NEVER_ESCAPED = re.compile(r"[ !#-&(-\[\]-~]{4,}")  # ASCII, less quotes and the backslash
_PASSWORD_IN_URL = re.compile(r":([^:@/\s]{4,})@")

_WORD = re.compile(r"\S+")
_PUNCTUATION = "\"'`()[]<>.,;:!?"
_LIST_OF_SETTINGS = re.compile(r"[?&;#][\w.-]+=[^=]")
_SETTING = re.compile(r"""(?<![\w-])([\w-]+)(?:=|["']: ?)(?=("[^"]*"|'[^']*'|[^\s=]\S{0,500}))""")
_CARD_NUMBER = re.compile(r"(?<![\d.])\d{4}(?:[ -]?\d){11,}")


class Scrubber:
    """Hides the values that it was given, and anything that has the form of a credential."""

    def __init__(self) -> None:
        self._blocks: set[str] = set()
        self._lengths: dict[str, set[int]] = defaultdict(set)  # of the blocks with each prefix

    def add(self, value: str, secret: bool) -> None:
        """Hide `value`, in any letter case, quoted or escaped. Of a `secret`, hide parts too."""
        value = value.strip()
        spellings = {value, value.upper(), repr(value)[1:-1], json.dumps(value)[1:-1]}
        spellings.update(_PASSWORD_IN_URL.findall(value))
        if secret:
            spellings.update(_NEVER_ESCAPED.findall(value))
        for spelling in set(map(_fold, filter(None, spellings))):
            blocks = [spelling[end - _BLOCK : end] for end in range(_BLOCK, len(spelling), _BLOCK)]
            for block in (*blocks, spelling[-_BLOCK:]):
                self._blocks.add(block)
                self._lengths[block[:_PREFIX]].add(len(block))

    def scrub(self, text: str, limit: int) -> str:
        """Give at most `limit` characters of `text`, without what is hidden or any start of it."""
        kept: list[str] = []
        end = 0
        for start, stop in sorted([*self._quotes(text, limit), *_credentials(text, limit)]):
            if start > end or not kept:
                kept += [text[end:start], REDACTED]
            end = max(end, stop)
        return ("".join(kept) + text[end:limit])[:limit]

    def _quotes(self, text: str, limit: int) -> Iterator[Span]:
        """Find the given values, where they start before `limit`."""
        if not self._blocks:
            return
        text = _fold(text[: limit + _BLOCK + 1])
        for start in range(min(len(text), limit)):
            for length in self._lengths.get(text[start : start + _PREFIX], ()):
                if length >= _PREFIX and text[start : start + length] in self._blocks:
                    yield start, start + length
            # A very short value counts only as a whole word, or no text would stay readable.
            if not text[start - 1 : start].isalnum():
                for end in range(start + 1, start + _PREFIX):
                    if text[start:end] in self._blocks and not text[end : end + 1].isalnum():
                        yield start, end


def _credentials(text: str, limit: int) -> Iterator[Span]:
    """Find tokens, connection strings and card numbers, where they start before `limit`."""
    for match in _WORD.finditer(text):
        word = match[0].strip(_PUNCTUATION)
        start = match.start() + match[0].index(word)
        if start >= limit:
            break
        if "@" in word.partition(":")[2] or _LIST_OF_SETTINGS.search(word) or looks_generated(word):
            yield start, start + len(word)
    text = text[: 2 * limit]
    settings = (match.span(2) for match in _SETTING.finditer(text) if is_secret_name(match[1]))
    cards = (match.span() for match in _CARD_NUMBER.finditer(text))
    yield from (span for span in (*settings, *cards) if span[0] < limit)


def _fold(text: str) -> str:
    # Positions must hold, and these are the letters whose lower case is longer or varies.
    return text.replace("İ", "i").lower().replace("ς", "\N{GREEK SMALL LETTER SIGMA}")
