"""Which of a caller's values may be shown, and how the others are removed from a message.

A value is *secret* if its name or its type says so. Any other value is shown only if it is
*plain*, which means that it has none of the forms that credentials take.
"""

import json
import math
import re
from bisect import bisect
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import chain, product
from typing import Any

from pydantic_core import to_jsonable_python

REDACTED = "[redacted]"
SECRET_LOCATIONS = ("header", "cookie")


# Secret names.

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[^A-Za-z]+")
_SECRET_NAME = re.compile(
    r"""
    # These make a name secret wherever they stand.
      ( pass\ ?(word|phrase|code) | passwd | secret | credential | mnemonic
      | \b(pwd | pw | [th]?otp | cvv | cvc | csc | ssn | jwt | iban | dsn)
      | social\ ?security | security\ ?answer | (seed|recovery)\ ?phrase
      | (card | \bcc | account | passport | identity | licen[cs]e | insurance)\ ?(number|num|no)
      | \b(national | tax(payer)?)\ ?(id|number)
      | conn(ection)?\ ?str(ing)? | \b(database|db)\ ?ur[il]
      ) s?\b
    # These do so only at its end, because `token_url` and `api_key_id` are not secret.
    | ( token | authorization | bearer | cookies? | signatures? | \b(pass | pins? | pan | sig | sid)
      | (credit|debit)\ ?card | sess(ion)?\ ?ids? | session
      | (access | refresh | auth | api | bearer | session | id)\ ?tokens
      | ( api | access | private | priv | signing | encryption | decryption | master | session
        | auth | licen[cs]e | subscription | account | client | app | consumer | service | shared
        | hmac | ssh | aes | recovery
        )\ ?keys?
      | ( one\ ?time | verification | confirmation | security | recovery | backup | reset | access
        | auth(orization|entication)? | \b(m?fa | sms | pin) | factor
        )\ ?codes?
      )
      (\ ?(value | string | text | hash | data | header | number | pem))?$
    # These do so only alone. A form's `confirm` repeats its password.
    | ^(card | cc | confirm(ation)?)$
    """,
    re.VERBOSE,
)


def is_secret_name(name: object) -> bool:
    """Return True for names such as `accessToken` and `X-Api-Key`, but not for `token_url`."""
    if not isinstance(name, str):
        return False
    if len(name) > 1000:
        return True  # not worth searching, nor keeping in the cache
    # An object may have thousands of ids as its keys, such as `user-17` or a UUID.
    is_id = len(name) > 15 and not name.strip("0123456789abcdef-")
    return not is_id and _is_secret_name(name.rstrip("0123456789"))


@lru_cache(maxsize=2048)
def _is_secret_name(name: str) -> bool:
    spaced = _WORD_BREAK.sub(" ", name).strip().lower()
    return bool(_SECRET_NAME.search(spaced) or _SECRET_NAME.search(name.lower()))


# Plain values.

_MAX_LENGTH = 100
_SHORTEST_CARD = 14
_MAX_NOISE = 9  # allows for the names of language models, such as "Llama-70B-GPTQ"
_LARGE = 10.0 ** (_SHORTEST_CARD - 1)
_ARRAYS = (list, tuple, set, frozenset)
_QUICK_DESCRIPTIONS = {type(None): None, list: "array", dict: "object"}
_KINDS = {bool: "boolean", float: "number", _ARRAYS: "array", (bytes, bytearray): "binary data"}
_TEXT_LIKE = ("datetime", "decimal", "uuid")  # the modules of types that JSON writes as strings

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d([.,]\d{1,9})?)?(Z|[+-][\d:]{2,5})?")
# Matches 15 digits, or 14 that start with 3 as a card's do. Any other 14 may be a timestamp.
_MANY_DIGITS = re.compile(r"\D*+(?:3|\d\D*+\d)(?:\D*+\d){13}")
_FEW_WORDS = re.compile(r"(?:(?![BbTt](?i:earer|asic|oken) )[A-Za-z]{0,12}+\d{0,3}+(?: |\Z)){1,4}+")
_LONG_RUN = re.compile(r"[!-~]{16,}")  # as long as the shortest token
# A number, a short abbreviation, or words in any letter case that could be spoken.
_READABLE = re.compile(
    r"""
      [0-9]+ | [a-z]{1,4} | https
    | (?! .*([b-df-hj-np-tv-xz]{5} | [B-DF-HJ-NP-TV-XZ]{5} | [A-Za-z]{12}[0-9]) )
      ( (?=[A-Z]*[AEIOUY]) [A-Z]{1,14}
      | (?=.?[a-z]*[aeiouy]|[AEIOU]) [A-Za-z][a-z]{1,14}
        ( (?=.[a-z]*[aeiouy]|[AEIOU]) [A-Z][a-z]{2,14} | A[st]|By|I[dfns]|O[fnr]|To|Up )*
      ) [0-9]{0,4}
    """,
    re.VERBOSE,
)
# The credential in `Bearer x`, or in `Basic x` unless that is prose. For speed, the pattern
# starts at the space and looks behind it.
_AFTER_SCHEME = re.compile(
    r"""
    [ ] (?: (?<=(?i:bearer)[ ]) | (?<=(?i:basic|token)[ ]) (?!(?:[A-Z]?[a-z]+|[A-Z]+|\d+)\b) )
    [ ]*+ ( \w [\w.~+/-]* )
    """,
    re.VERBOSE,
)


def is_plain(text: str) -> bool:
    """Return whether `text` has none of the forms that credentials take."""
    if (length := len(text)) > _MAX_LENGTH or "=" in text or "{" in text:
        return False
    if "@" in text and (":" in text or "/" in text.rpartition("@")[0]):
        return False
    if length < _SHORTEST_CARD and (" " not in text or text[0] not in "BbTt"):
        return True  # too short for any other form, and not `Bearer x`
    if _FEW_WORDS.fullmatch(text):
        return True
    text = _TIMESTAMP.sub(" ", text)
    return not (_MANY_DIGITS.match(text) or _AFTER_SCHEME.search(text) or _is_random(text, 0.25))


def _is_random(text: str, share: float) -> bool:
    """Return whether over `share` of some long run, without spaces, is not words and numbers."""
    for run in _LONG_RUN.findall(text):
        noise = "".join(part[0] for part in _noise(run))
        if len(noise) > min(_MAX_NOISE, len(run) * share) and len(set(noise)) > 2:  # not "xxxx..."
            return True
    return False


def _noise(text: str) -> list[re.Match[str]]:
    """Return the runs of letters and digits in `text` that are neither words nor numbers."""
    return [run for run in re.finditer("[A-Za-z0-9]+", text) if not _READABLE.fullmatch(run[0])]


def shown(value: Any) -> Any:
    """Return the `actual` for a value that is not secret: itself if plain, else a description."""
    if isinstance(value, str):
        return value if is_plain(value) else described(value)
    if (kind := type(value)) in _QUICK_DESCRIPTIONS:
        return _QUICK_DESCRIPTIONS[kind]
    if isinstance(value, (int, float)):
        if abs(value) < _LARGE or (abs(value) < 10 * _LARGE and is_plain(str(int(value)))):
            return value
        if isinstance(value, float) and not math.isfinite(value):
            return json.dumps(value)  # null would say "missing"
    elif kind.__module__ in _TEXT_LIKE:
        return shown(to_jsonable_python(value, fallback=lambda _: "object"))
    return described(value)


def described(value: Any) -> str:
    """Return the type and size of `value`, such as "string of 47 characters"."""
    if isinstance(value, str):
        return f"string of {len(value)} character{'s' * (len(value) != 1)}"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and not isinstance(value, bool):
        # Python refuses to write a very long integer as text, and a logarithm can be off by one.
        estimate = round(math.log10(abs(value) or 1))
        digits = estimate + ((abs(value) or 1) >= 10**estimate)
        return f"integer of {digits} digit{'s' * (digits != 1)}"
    kinds = (name for kind, name in _KINDS.items() if isinstance(value, kind))  # type: ignore[arg-type]
    return next(kinds, REDACTED if hasattr(value, "get_secret_value") else "object")


# Removing a caller's values from messages.

Span = tuple[int, int]

_HEAD = 4  # values are indexed by this many first characters
_SHORTEST_START = 6  # a credential that is cut short is recognised from this length on
_LONG_QUOTE = 32  # this much of a value is never in a message by chance
_SEARCHED = 4096  # only this much of a value is searched for, as no credential is longer
_MANY = 1000  # above this many strings in a request, we skip those that cannot be quoted
_NEVER_ESCAPED = re.compile(r"[ !#-&(-\[\]-~]{4,}")  # ASCII, less quotes and the backslash
# The parts of a value that a validator may quote alone. Each pattern comes with a character that
# it needs, so that most texts are ruled out quickly.
_PARTS = (
    ("=", re.compile(r"""=["']?([^\s\0&;#"']+)""")),
    ("?", re.compile(r"\?([^\s\0#?=]*+=[^\s\0#]*)")),
    ("@", re.compile(r"[:/]([^\s\0:/@]++)@")),
    (" ", _AFTER_SCHEME),
)


def scrub(
    texts: Collection[str], limit: int, sent: list[Any], hidden: list[Any], secrets: list[Any]
) -> dict[str, str]:
    """Return each text as it may be sent: without the caller's values, and cut to `limit`.

    A value is found in any letter case, quoted or escaped. Whatever has the form of a credential
    is removed too. A piece from the middle of a value is found only if it is a URL's password or
    query, the value in `name=value`, or a Bearer or Basic token. For speed, in a request of over
    1,000 strings, the quoted start of a credential is missed if it looks like an ordinary word.

    Args:
        texts: The messages. Pass more than `limit` characters, so that a value at the cut is found.
        limit: The most characters to keep.
        sent: Documents. Their values are removed if they have a secret name, or are not plain.
        hidden: Values, or containers, that are removed even if plain, unless they are very short.
        secrets: Values, or arrays of them, that are removed however short they are.
    """
    strings, named = search(sent, numbers=False)  # a long number is found by its form
    private, below = search([*hidden, *secrets, *named])
    private = list({value[:_SEARCHED] for value in private})
    # The items of a secret array are removed at any length. An object's members go by their keys.
    own = {id(v): v if isinstance(v, _ARRAYS) else [v] for v in (*secrets, *named, *below)}
    short = search([value for value in chain(*own.values()) if not isinstance(value, Mapping)])[0]
    said = "\0".join(texts)
    private += _parts(private) + _NEVER_ESCAPED.findall("\0".join(private))
    private = _starting_in(said, private) if len(private) > _MANY else private
    quotes = _Quotes(_quotable(strings, said) + private, short)
    return {text: _without(text, chain(quotes.find(text), _forms(text)), limit) for text in texts}


def search(level: list[Any], numbers: bool = True) -> tuple[list[str], list[Any]]:
    """Return the scalars in some documents, as text, and the values with a secret name or type.

    It takes a whole level of nesting at a time, so that most of its loops run in C.
    """
    strings: list[str] = []
    secrets: list[Any] = []
    seen: dict[int, Any] = {}
    while level:
        below: list[Any] = []
        for kind in (kinds := set(map(type, level))):
            values: Any = level if len(kinds) == 1 else [v for v in level if type(v) is kind]
            if issubclass(kind, str):
                strings += values
            elif issubclass(kind, (*_ARRAYS, Mapping)):
                fresh = {id(value): value for value in values if id(value) not in seen}
                seen |= fresh
                for each in fresh.values():
                    below += each.values() if kind is dict or isinstance(each, Mapping) else each
                keys = chain(*fresh.values()) if issubclass(kind, Mapping) else ()
                if names := set(filter(is_secret_name, set(keys))):
                    secrets += [v for each in fresh.values() for k, v in each.items() if k in names]
            elif hasattr(kind, "get_secret_value"):
                below += (revealed := [value.get_secret_value() for value in values])
                secrets += revealed
            elif kind in (bytes, bytearray):
                strings += (value[:_SEARCHED].decode(errors="replace") for value in values)
            elif kind.__module__ in _TEXT_LIKE:
                strings += map(str, values)
            elif numbers and kind in (int, float):
                strings += (str(n) for n in values if abs(n) < 1e100)
        level = below
    return strings, secrets


def _quotable(strings: list[str], said: str) -> list[str]:
    """Return the strings that are not plain, and their parts, if the text `said` may quote them."""
    has_long = max(map(len, strings), default=0) > _MAX_LENGTH
    strings = [value[:_SEARCHED] for value in strings] if has_long else strings
    parts = _parts(strings)
    if len(strings) > _MANY and not (_SUSPECT.search(said) or _noise(said)):
        # A text of ordinary words cannot quote a short credential.
        strings = [value for value in strings if len(value) > _MAX_LENGTH] if has_long else []
    strings = [value for value in _starting_in(said, strings) if not is_plain(value)]
    return _starting_in(said, parts) + strings


def _starting_in(said: str, values: list[str]) -> list[str]:
    """Return the values whose start is in `said`, or all of them if they are few."""
    if len(values) <= len(said) // _HEAD:  # indexing the text would take longer
        return values
    said = _fold(said)
    heads = {said[start : start + _HEAD] for start in range(len(said))}
    escaped = [value for value in values if not _NEVER_ESCAPED.match(value)] if "\\" in said else []
    return escaped + [value for value in values if value.lstrip()[:_HEAD].lower() in heads]


def _parts(strings: list[str]) -> list[str]:
    """Return the passwords, tokens, queries and settings inside `strings`."""
    joined = "\0".join(strings)
    return [part for mark, pattern in _PARTS if mark in joined for part in pattern.findall(joined)]


class _Quotes:
    """Finds where a text quotes one of `values` or its start, or one of the `short` secrets."""

    def __init__(self, values: list[str], short: list[str]) -> None:
        self._short = {_fold(value.strip()) for value in short if 0 < len(value.strip()) < _HEAD}
        self._values = {
            _fold(spelling): value
            for value in {value[:_SEARCHED].strip() for value in values}
            for spelling in {value, value.upper(), repr(value)[1:-1], json.dumps(value)[1:-1]}
            if len(spelling) >= _HEAD
        }
        self._sorted = sorted(self._values)
        self._heads = {spelling[:_HEAD] for spelling in self._sorted}

    def find(self, text: str) -> Iterator[Span]:
        text, end = _fold(text), 0
        for start in range(len(text) if self._heads else 0):
            is_head = start >= end and text[start : start + _HEAD] in self._heads
            if is_head and (end := start + self._length(text[start:])) > start:
                yield start, end
        # A very short value counts only where it stands alone, or no text would stay readable.
        for start, length in product(range(len(text) if self._short else 0), range(1, _HEAD)):
            beside = text[start - 1 : start] + text[start + length : start + length + 1]
            if text[start : start + length] in self._short and not any(map(str.isalnum, beside)):
                yield start, start + length

    def _length(self, text: str) -> int:
        """Return how many characters at the start of `text` are quoted from a value."""
        after = bisect(self._sorted, text)  # the spelling that shares the most is next to it
        nearest = self._sorted[max(after - 1, 0) : after + 1]
        shared, spelling = max((_shared(text, each), each) for each in nearest)
        # A quote of a value's start counts if it ends at a word boundary, and if it includes a
        # random-looking part, not just a prefix such as `sk_live_`.
        is_cut = shared >= _SHORTEST_START and not text[shared : shared + 1].isalnum()
        noise = _noise(self._values[spelling][:_LONG_QUOTE]) if is_cut else []
        if shared >= _LONG_QUOTE or (noise and noise[0].start() < shared):
            return shared
        return next((n for n in range(shared, 0, -1) if text[:n] in self._values), 0)


def _shared(a: str, b: str) -> int:
    """Return the length of the start that two strings have in common."""
    return bisect(range(min(len(a), len(b))), False, key=lambda n: a[: n + 1] != b[: n + 1])


def _fold(text: str) -> str:
    """Return `text` in lower case, with each character still at its position."""
    return text.replace("İ", "i").lower().replace("ς", "\N{GREEK SMALL LETTER SIGMA}")


def _without(text: str, spans: Iterator[Span], limit: int) -> str:
    """Return the first `limit` characters of `text`, with each span redacted."""
    kept, end = "", 0
    for start, stop in sorted(span for span in spans if span[0] < limit):
        if start > end or not kept:
            kept += text[end:start] + REDACTED
        end = max(end, stop)
    return (kept + text[end:limit])[:limit]


# Credentials that a message holds, whether or not the caller sent them.

# A quick test, which every form below passes.
_SUSPECT = re.compile(r"""[=@{]|["']:|\d{4}|(?<!\S)\S{16}|[BbTt](?i:earer|asic|oken)""")
# UUIDs, network addresses and timestamps, which validators give as examples.
_EXAMPLE = re.compile(
    rf"(?i)\b([\da-f]{{8}}(-[\da-f]{{4}}){{4}}[\da-f]{{8}}|([\da-f]{{0,4}}:){{3,7}}[\da-f]{{1,4}}"
    rf"|{_TIMESTAMP.pattern})\b|mailto:"
)
_PUNCTUATION = "\"'`()[]<>.,;:!?"
_CONNECTION_STRING = re.compile(
    r"""
      [^:]*+ : (?!//) [^@]*+ @ | [^:]*+ :// [^:/]*+ : (?!\d+/) [^@]*+ @  # user:password@host
    | [^:]*+ :// [^/@]*+ @ | [^/:]++ / [^/@]++ @                 # key@host, user/password@host
    | [^=]*+ = [^;]*+ ; [^=]++ = | .*? [?&]key=.                 # a list of settings, an API key
    """,
    re.VERBOSE,
)
_SETTING = re.compile(r"""(?<![\w-])([\w-]+)(?:=|["']: ?)(?=("[^"]*"|'[^']*'|[^\s=]\S{0,500}))""")
_CARD = re.compile(r"(?<![\d.])(\d{4}([ -]?\d){11,}|3\d{3}([ -]?\d){10}|\d\.\d{12,}e\+\d+)(\.0\b)?")


def _forms(text: str) -> Iterator[Span]:
    """Yield the spans that have the form of a token, a connection string or a card number."""
    if not _SUSPECT.search(text):
        return
    yield from (match.span(2) for match in _SETTING.finditer(text) if is_secret_name(match[1]))
    tokens = (match for match in _AFTER_SCHEME.finditer(text) if len(match[1]) >= _SHORTEST_START)
    yield from (match.span(1) for match in tokens if _noise(match[1]))
    text = _EXAMPLE.sub(lambda match: "." * len(match[0]), text)
    yield from (match.span() for match in _CARD.finditer(text))
    for match in re.finditer(r"\S+", text):
        word = match[0].strip(_PUNCTUATION)
        is_prose = len(word) < 20 and word.isalpha() and re.search("[a-z]{5}", word)
        pieces = re.sub(r"[/?&#=]", " ", word) if "://" in word else word  # a URL's, one by one
        if _CONNECTION_STRING.match(word) or (not is_prose and _is_random(pieces, 0.5)):
            start = match.start() + match[0].index(word)
            yield start, start + len(word)
