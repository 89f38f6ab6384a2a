"""What counts as a secret, and how it is kept out of a response."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

REDACTED = "[redacted]"
SECRET_LOCATIONS = ("header", "cookie")

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[^A-Za-z]+")
_SECRET_WORDS = re.compile(
    r"((pass|\bpass )(word|phrase)|secret|credential)s?\b"
    r"|(token|authorization|(api|access|private|secret) ?keys?)$"
)
_JSON_KEY = re.compile(r'"([^"]+)"\s*:')
_QUERY_NAME = re.compile(r"[?&#]([^=&?#]+)=")
_PASSWORD_IN_URL = re.compile(r"[^/:]*:.*@")
_URL = re.compile(
    r"""
    ( (?:[A-Za-z][A-Za-z0-9+.-]*:)?// )?
    (?: [^/?\#]*@                             # user and password
      | [^/?\#:\[]* :(?!\d*(?:[/?\#]|$)) .*@  # a password with an unescaped / ? or hash
    )?
    ( [^?\#]* )
    """,
    re.VERBOSE | re.DOTALL,
)
_PLAIN_RUN = re.compile(r"[ !#-&(-\[\]-~]{4,}")  # ASCII, less quotes and the backslash
_MAX_NAME = 1000
_PREFIX = 4


def is_secret_name(name: str) -> bool:
    """Tell `accessToken` and `X-Api-Key` from `token_url` and `max_tokens`."""
    if len(name) > _MAX_NAME:
        return True  # not worth searching, nor keeping in the cache
    return not name.isdigit() and _is_secret_name(name)


@lru_cache(maxsize=2048)
def _is_secret_name(name: str) -> bool:
    words = _WORD_BREAK.sub(" ", name).strip().lower()
    return bool(_SECRET_WORDS.search(words) or _SECRET_WORDS.search(name.lower()))


def names_a_secret(text: str) -> bool:
    """Tell whether JSON that was sent as a string has a member with a secret name."""
    return any(map(is_secret_name, _JSON_KEY.findall(text)))


def public_url(url: str) -> str:
    """Drop the user, password, query and fragment, even from a URL that does not parse."""
    match = _URL.match(url.strip())
    assert match  # every part of the pattern is optional
    return (match[1] or "") + match[2]


def without_url_secrets(text: str) -> str:
    """Make the first URL in `text` public, if it has a password or a secret in its query."""
    before, _, address = text.partition("://")
    names = _QUERY_NAME.findall(address)
    if _PASSWORD_IN_URL.match(address) or any(map(is_secret_name, names)):
        return f"{before}:{public_url(f'//{address}')}"
    return text


class Scrubber:
    """Takes secret values out of messages, at a cost that does not grow with their number."""

    def __init__(self, secrets: Iterable[object]) -> None:
        self._texts = set(filter(None, map(_text, secrets)))
        self._spellings = {_fold(spelling) for text in self._texts for spelling in _spellings(text)}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for spelling in self._spellings:
            self._lengths[spelling[:_PREFIX]].add(len(spelling))

    def __contains__(self, value: object) -> bool:
        return _text(value) in self._texts

    def scrub(self, message: str, limit: int) -> str:
        """Return at most `limit` characters of `message`, with no secret or start of one."""
        if not self._spellings:
            return message[:limit]
        folded = _fold(message)
        kept: list[str] = []
        hidden_until = -1
        for index, character in enumerate(message[:limit]):
            if length := self._longest_at(folded, index):
                if index > hidden_until:
                    kept.append(REDACTED)
                hidden_until = max(hidden_until, index + length)
            elif index >= hidden_until:
                kept.append(character)
        return "".join(kept)[:limit]

    def _longest_at(self, text: str, start: int) -> int:
        for length in sorted(self._lengths.get(text[start : start + _PREFIX], ()), reverse=True):
            if text[start : start + length] in self._spellings:
                return length
        # A very short secret counts only as a whole word, or no message would stay readable.
        if not text[start - 1 : start].isalnum():
            for end in range(start + _PREFIX - 1, start, -1):
                if text[start:end] in self._spellings and not text[end : end + 1].isalnum():
                    return end - start
        return 0


def _text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return str(value).strip() if type(value) in (int, float) or isinstance(value, str) else ""


def _spellings(text: str) -> list[str]:
    """List the ways in which a validator may quote a value. No escaping changes a plain run."""
    return [text, text.upper(), repr(text)[1:-1], json.dumps(text)[1:-1], *_PLAIN_RUN.findall(text)]


def _fold(text: str) -> str:
    # Positions must hold, and these are the letters whose lower case is longer or varies.
    return text.replace("İ", "i").lower().replace("ς", "\N{GREEK SMALL LETTER SIGMA}")
