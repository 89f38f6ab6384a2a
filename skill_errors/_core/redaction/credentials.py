"""Finding what has the form of a credential, in a caller's value or in a message.

Some credentials are *labelled* by the text around them, as in `password=x`, `--password x`,
`Bearer x` and `user:x@host`. The others are long numbers and random tokens.
"""

import re
from collections.abc import Iterator

from .names import is_secret_name
from .words import is_ordinary, is_random, noise

Span = tuple[int, int]

# A shortcut for the commonest values. They are too short and simple for any form below.
_TOO_SIMPLE = re.compile(
    r"""
      [^=:@ ]{0,13}
    | (?: (?! [BbTt](?i:earer|asic|oken)[ ] ) (?: [A-Za-z]{1,12}+ | \d{1,3}+ ) (?:[ ]|\Z) ){1,4}+
    """,
    re.VERBOSE,
)


def has_credential(value: str) -> bool:
    """Return whether a caller's value may hold a credential."""
    if _TOO_SIMPLE.fullmatch(value):
        return False
    return any(labelled(value)) or any(_unlabelled(value))


def credentials_in_message(message: str) -> Iterator[Span]:
    """Yield the credentials in a message. Unlike a value, it may have prose and examples."""
    yield from labelled(_blanked(_PLACEHOLDER, message), is_prose=True)
    yield from _unlabelled(_blanked(_EXAMPLE, message))


_PLACEHOLDER = re.compile(r"<[a-z _-]{1,40}>|\buser(name)?:pass(word)?@host", re.IGNORECASE)
_EXAMPLE = re.compile(
    r"""
      \b (?i: [\da-f]{8} (-[\da-f]{4}){4} [\da-f]{8} ) \b        # a UUID
    | \b (?i: ([\da-f]{0,4}:){3,7} [\da-f]{1,4} ) \b             # a network address
    | \b application/vnd\. [a-z.+-]+                             # a media type
    | (?<![\w.-]) (?<!\d[ ]) \d{1,6}+ ((,[ ]?|/) \d{1,6}+)++ (?![ .-]?\d)  # a list of numbers
    | (?<![^\s"'`(]) (?=[A-Za-z]{0,14}[a-z]{5}) [A-Za-z]{16,19} (?=["'`).,;:!?]*+(\s|\Z))  # a word
    """,
    re.VERBOSE,
)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Return `text` with dots in place of each match, so that the rest keeps its position."""
    return pattern.sub(lambda match: "." * len(match[0]), text)


# Labelled credentials.

_SETTING = re.compile(
    r"""
    (?<![\w-]) (?P<name> [\w-]++ ) \]?
    (?P<sign> \\?["']? \s*+ (?: =[=>]? | :=? ) \s*+ ) (?!=)
    """,
    re.VERBOSE,
)
_VALUE = re.compile(r"""\\?"[^"]{0,500}"|'[^']{0,500}'|\\?["']?[^\s&;,#="']{0,200}""")
_WHOLE_PASSWORD = re.compile(r"""\\?"[^"]{0,500}"|'[^']{0,500}'|\S*""")  # it may hold `&` or `;`
_PASSWORD_SYMBOL = re.compile(r"\w[!$^@]|\w[#%&*]\w")
_API_KEY = re.compile(r"(?<=[?&])key=|(?<=api[ .])key\b", re.IGNORECASE)  # `key` alone is no secret
# The credential in `Bearer x`, or in `Basic x` unless that is prose, such as "basic plan".
_AFTER_SCHEME = re.compile(
    r"""
    \b (?: (?i:bearer) | (?i:basic|token) (?![ ]++(?:[A-Z]?[a-z]+|[A-Z]+|\d+)\b) )
    [ ]++ ( \w [\w.~+/-]* )
    """,
    re.VERBOSE,
)
# The value of a command's option, also where the arguments are written as a list.
_OPTION = re.compile(
    r"""
    (?<![\w-]) (?: (?:-u|--user) [\s"',]{1,4} [^\s:]{1,64}+ : | -- (?P<name>[\w-]++) [\s"',]{1,4} )
    (?P<value> [^\s"'-] [^\s"']{0,200} )
    """,
    re.VERBOSE,
)
_VERSION = r"(?: v?\d+ (?:\.\d+){0,2} | ref | tag | version | latest | sha256 ) (?!\.?\w)"
_CONNECTION_STRING = re.compile(
    rf"""
    (?<![\w+.:/%\\@-])
    (?: [\w+.:-]{{0,40}}? :// [^\s:/@]*+ : (?!\d+(?:[/\s]|\Z)) (?P<password> [^@]{{1,200}}+ ) @
      | [\w+.:-]{{0,40}}? :// (?P<key> [^\s/@]{{1,200}}+ ) @
      # `user:password@host` and `user/password@host`, but not `owner/package@v2`
      | (?!mailto:) (?: [\w.+%\\/-]{{0,100}}+ : | [\w.:-]{{1,100}}+ / ) (?!/)
        (?P<bare_password> [^\s@]{{1,200}}+ ) (?<!/) @ (?! {_VERSION} )
      # An email address and its password, but not `git@host:owner/repo`
      | [\w.+-]{{1,64}}+ @ [\w-]++ \. [\w.-]++ : (?!\d{{1,5}}\b) (?P<login> [^\s/]++ ) (?!/)
      | (?i: server | host | data[ ]source | driver | endpoint ) = [^;]{{1,200}}+ ; [\w ]{{1,40}}+ =
    ) \S*
    """,
    re.VERBOSE,
)
_PUNCTUATION = "\"'`()[]<>.,;:!?"


def labelled(text: str, *, is_prose: bool = False) -> Iterator[Span]:
    """Yield each labelled credential. A connection string's password is also yielded alone.

    In prose, "a Bearer token" and "Invalid token: too old" hold none.
    """
    for match in _AFTER_SCHEME.finditer(text):
        if not is_prose or noise(match[1]):
            yield match.span(1)
    for match in _OPTION.finditer(text) if "-" in text else ():
        is_secret = is_secret_name(match["name"]) if match["name"] else not match["value"].isdigit()
        if is_secret and not (is_prose and is_ordinary(match["value"])):
            yield match.span("value")
    if "=" in text or ":" in text:
        yield from _settings(text, is_prose)
    if "@" in text or ";" in text:
        for match in _CONNECTION_STRING.finditer(text):
            group = match.lastgroup  # the one that holds the password
            if group is None:
                yield _without_punctuation(match)
            elif match[group].strip("."):  # or else it was a placeholder
                yield from (_without_punctuation(match), match.span(group))


def _settings(text: str, is_prose: bool) -> Iterator[Span]:
    """Yield the value in each `name=value` whose name is secret, or whose value is no word."""
    password_end = 0
    for setting in _SETTING.finditer(text):
        sign, start = setting["sign"], setting.end()
        if is_prose and sign.strip() == ":":
            continue
        is_secret = is_secret_name(setting["name"]) or _API_KEY.match(text, setting.start())
        if not is_secret and sign == ":":
            continue  # a tag, as in `python:3.12-slim`
        value = _text_at(_VALUE, text, start)
        if is_secret and start >= password_end:
            password = _text_at(_WHOLE_PASSWORD, text, start)
            password_end = start + len(password)
            if password.strip(_PUNCTUATION + "{}"):
                yield start, password_end
        if value.strip(_PUNCTUATION + "{}") and (is_secret or not _is_word_or_number(value)):
            yield start, start + len(value)


def _text_at(pattern: re.Pattern[str], text: str, start: int) -> str:
    match = pattern.match(text, start)
    return match[0] if match else ""


def _is_word_or_number(value: str) -> bool:
    return is_ordinary(_blanked(_NOTATION, value)) and not _PASSWORD_SYMBOL.search(value)


# Long numbers and random tokens.

_YEAR, _DAY = r"(?:19|20)\d\d", r"[0-3]?\d"
_DATE = rf"{_YEAR}[-/.]{_DAY}[-/.]\d\d? | {_DAY}[-/.]{_DAY}[-/.]{_YEAR} | {_YEAR}[01]\d[0-3]\d(?=T)"
_TIME = r"[0-2]\d [-:.]? \d\d (?: [-:.]? \d\d (?:[.,]\d{1,9})? )? Z?"
_LIMITS = "|".join(str(2**bits - less) for bits in (53, 63, 64) for less in (0, 1))
# These have many digits or symbols, but in an order that chance does not give.
_NOTATION = re.compile(
    rf"""
      (?<![^\W_]) (?<!\d[.-]) (?:{_DATE}) (?:[Tt_ ]{_TIME})? (?![^\W_])
    | \b P (?:\d{{1,3}}[YMWD]){{1,4}} T (?:\d{{1,3}}[HMS]){{1,3}} \b                # a duration
    | (?<![\w.]) \d{{1,3}}\.\d++ (?!\w|[./-]\d)                                     # a fraction
    | (?<![\w.]) (?: [1-9]\d?0{{6,}}+ (?:\.0++)? | 9{{7,}}+ | {_LIMITS} ) (?!\w)    # a limit
    | \[ \^? (?: a-[fz] | A-[FZ] | [01]-9 | [-_.+ ] )++ \] | \{{ \d++ ,? \d*+ \}}   # in a pattern
    | (?: %[A-Za-z] [-/.:T]? ){{3,}} | %20                                # in strftime or a URL
    """,
    re.VERBOSE,
)
_NUMBERS = (
    re.compile(r"\d++(?:([ ./_-])\d++(?:\1\d++)*+)?"),  # with one kind of separator, or none
    re.compile(r"(?<!\d)\d{4,6}+(?:[\W_]{1,3}\d{4,6}+(?!\d)){2,}+"),  # a card's groups, with any
    re.compile(r"(?<!\d)\d\.\d{12,}+e\+\d++"),  # a card number that became a float
)
_LONG_RUN = re.compile(r"[!-~]{16,}")  # as long as the shortest token
_NAME = re.compile(r"[a-z_]{3,12}=(?=\w)")  # in front of a token, and no part of it


def _unlabelled(text: str) -> Iterator[Span]:
    text = _blanked(_NOTATION, text)
    for pattern in _NUMBERS:
        yield from (match.span() for match in pattern.finditer(text) if _is_long_number(match[0]))
    for match in _LONG_RUN.finditer(text):
        if is_random(match[0]):
            start, end = _without_punctuation(match)
            name = _NAME.match(text, start, end)
            yield name.end() if name else start, end


def _is_long_number(number: str) -> bool:
    digits = sum(map(str.isdigit, number))
    # The cards with 14 digits start with 3. Any other 14 may be a date and a time.
    return digits >= 15 or (digits == 14 and number[0] == "3")


def _without_punctuation(match: re.Match[str]) -> Span:
    word = match[0].strip(_PUNCTUATION)
    start = match.start() + match[0].index(word)
    return start, start + len(word)
