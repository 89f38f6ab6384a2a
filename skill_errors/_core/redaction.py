"""Which of a caller's values may be shown, and how the others are taken out of a text."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from pydantic_core import to_jsonable_python

REDACTED = "[redacted]"
SECRET_LOCATIONS = ("header", "cookie")

_MAX_LENGTH = 100
_MAX_DIGITS = 14  # a timestamp has that many, and a card number has more
_MAX_NAME = 1000
_SHORTEST_TOKEN = 20
_MAX_NOISE = 9  # a model's name has a few odd characters, such as "70B" and "GPTQ"
_ARRAYS = (list, tuple, set, frozenset)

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

_MANY_DIGITS = re.compile(rf"(?:\D*+\d){{{_MAX_DIGITS + 1}}}")
_LONG_RUN = re.compile(rf"[!-~]{{{_SHORTEST_TOKEN},}}")
_PART = re.compile(r"[A-Za-z0-9]+")
_READABLE = re.compile(
    r"""
      [0-9]+ | [a-z]{1,4}
    | ( (?=[A-Z]*[AEIOUY]) [A-Z]{1,15}
      | (?=.?[a-z]*[aeiouy]|[AEIOU]) [A-Za-z][a-z]{1,14}
        ( (?=.[a-z]*[aeiouy]|[AEIOU]) [A-Z][a-z]{1,14} )*
      ) [0-9]{0,4}
    """,
    re.VERBOSE,
)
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


def is_secret_name(name: object) -> bool:
    """Tell `accessToken` and `X-Api-Key` from `token_url` and `max_tokens`."""
    if not isinstance(name, str):
        return False
    if len(name) > _MAX_NAME:
        return True  # not worth searching, nor keeping in the cache
    return not name.isdigit() and _is_secret_name(name)


@lru_cache(maxsize=2048)
def _is_secret_name(name: str) -> bool:
    words = _WORD_BREAK.sub(" ", name).strip().lower()
    return bool(_SECRET_NAME.search(words) or _SECRET_NAME.search(name.lower()))


def is_plain(text: str) -> bool:
    """Tell whether `text` has none of the forms that credentials take."""
    if "=" in text or "{" in text or ("@" in text and ":" in text):
        return False
    return len(text) <= _MAX_DIGITS or (
        len(text) <= _MAX_LENGTH
        and not _MANY_DIGITS.match(text)
        and (len(text) < _SHORTEST_TOKEN or not looks_generated(text))
    )


def looks_generated(text: str) -> bool:
    """Tell whether `text` has a long run, without spaces, that is not made of words and numbers."""
    for run in _LONG_RUN.findall(text):
        noise = "".join(part for part in _PART.findall(run) if not _READABLE.fullmatch(part))
        if len(noise) > _MAX_NOISE and len(set(noise)) > 2:  # "xxxx..." is only padding
            return True
    return False


def shown(value: Any) -> Any:
    """Make the `actual` for a value that no name or type marks as a secret."""
    if isinstance(value, str):
        if is_plain(value):
            return value
        return f"string of {len(value)} character{'s' * (len(value) > 1)}"
    if value is None:
        return None
    if isinstance(value, int):
        return value if abs(value) < 10**_MAX_DIGITS else f"integer of {_digits(value)} digits"
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)  # null would say "missing"
    if isinstance(value, _ARRAYS):
        return "array"
    if hasattr(value, "get_secret_value"):
        return REDACTED
    if type(value).__module__ in ("datetime", "decimal", "uuid"):
        return shown(to_jsonable_python(value, fallback=lambda _: "object"))
    return "binary data" if isinstance(value, bytes | bytearray) else "object"


def _digits(number: int) -> int:
    # Python refuses to write a very long integer as text, and a logarithm can be off by one.
    estimate = round(math.log10(abs(number)))
    return estimate + int(abs(number) >= 10**estimate)


def hidden_in(document: Any, secret: bool = False) -> Iterator[tuple[str, bool]]:
    """Give the text of each scalar that must not be shown, and whether it is a known secret."""
    work, seen = [(document, secret)], set()
    while work:
        value, secret = work.pop()
        if isinstance(value, str):
            if secret or not is_plain(value):
                yield value, secret
        elif value is None or isinstance(value, bool):
            continue
        elif isinstance(value, int | float):
            if (secret or shown(value) is not value) and abs(value) < 10**_MAX_LENGTH:
                yield str(value), secret
        elif isinstance(value, bytes | bytearray):
            yield value.decode(errors="replace"), secret
        elif isinstance(value, (*_ARRAYS, Mapping)):
            if (id(value), secret) in seen:
                continue
            seen.add((id(value), secret))
            if isinstance(value, Mapping):
                work += [(item, secret or is_secret_name(key)) for key, item in value.items()]
            else:
                work += [(item, secret) for item in value]
        elif hasattr(value, "get_secret_value"):
            work.append((value.get_secret_value(), True))
        elif type(value).__module__ in ("datetime", "decimal", "uuid"):
            work.append((str(value), secret))


def public_url(url: str) -> str:
    """Drop the user, password, query and fragment, even from a URL that does not parse."""
    match = _URL.match(url.strip())
    assert match  # every part of the pattern is optional
    return (match[1] or "") + match[2]


# Taking what must not be shown out of a text that may quote it.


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
