"""Telling what a person wrote from what a random generator did.

A *piece* is a run of ASCII letters and digits. It is *noise* unless it reads as a word or a number.
"""

import re

_PIECE = re.compile(r"[A-Za-z0-9]+")
_ACRONYM = re.compile(r"[Hh]ttps?|HTTPS?|HTML|JSON|SQL|URL|XML")  # often joined to a word
_UNSPEAKABLE = r".*(?:[b-df-hj-np-tv-xz]{5}|[B-DF-HJ-NP-TV-XZ]{5})"
# Two or more words after an acronym, or a word after a very short one, as in `NoSchedule`.
_CAPITALISED = r"(?:[A-Z](?=[a-z]*[aeiouy])[a-z]{4,14})"
_COMPOUND = rf"[A-Z]{{2,4}}{_CAPITALISED}{{2,}} | (?:No|On|In|Is){_CAPITALISED}+"
_READABLE = re.compile(
    rf"""
      [0-9]{{1,14}} | [a-z]{{1,4}} | (?!{_UNSPEAKABLE}) (?:{_COMPOUND})
    | (?: YY | MM | DD | HH | SS | yy | mm | dd | hh | ss | uu | [TZ] ){{1,10}}  # a date's format
    # Words in any letter case that could be spoken, perhaps with a number at the end.
    | (?! {_UNSPEAKABLE} | .*[A-Za-z]{{12}}[0-9] )
      ( (?=[A-Z]*[AEIOUY]) [A-Z]{{1,14}}
      | (?=.?[a-z]*[aeiouy]|[AEIOU]) [A-Za-z][a-z]{{1,14}}
        ( (?=.[a-z]*[aeiouy]|[AEIOU]) [A-Z][a-z]{{2,14}} | A[st]|By|I[dfns]|O[fnr]|To|Up )*
      ) [0-9]{{0,4}}
    """,
    re.VERBOSE,
)
# This is stricter, as a short random text is often readable by chance.
_WORD = re.compile(
    rf"""
    (?!{_UNSPEAKABLE}) (?=.*[aeiouyAEIOUY])
    ( [A-Z]{{4,14}} | [A-Za-z][a-z]{{2,14}} ([A-Z][a-z]{{3,14}})* | {_COMPOUND} )
    """,
    re.VERBOSE,
)
# Such as `v2`, `x86`, `SHA256` and `512Mi`.
_CODE = re.compile(r"[A-Z]{1,3}[0-9]{0,3}|[a-z]{1,3}[0-9]{1,3}|[0-9]{1,4}[A-Za-z]{1,2}")
_ABBREVIATION = re.compile(rf"[a-z]{{1,4}}|[A-Z]{{1,4}}|[A-Z][a-z]{{1,3}}|{_CODE.pattern}")
_FILLER = re.compile(r"(.)\1{3,}")  # such as "xxxx"
_SHORTEST_WORD = 4  # a shorter one is often there by chance
_MAX_NOISE = 9  # allows for the names of language models, such as "Llama-70B-GPTQ"
_PASSWORD_SYMBOL = re.compile(r"[!#$%&*+=?@^`{|}~;<>\\]")
_URL_SYMBOLS = set("?=&")
# Four or more groups of one length, as in a licence key.
_GROUPS = re.compile(
    "|".join(
        rf"(?<![^\W_])[^\W_]{{{length}}}(?:[-:._][^\W_]{{{length}}}){{3,}}(?![^\W_])"
        for length in range(2, 7)
    )
)


def noise(text: str) -> list[str]:
    """Return the pieces of `text` that are neither words nor numbers."""
    return [piece for piece in _pieces(text) if not _READABLE.fullmatch(piece)]


def is_ordinary(text: str) -> bool:
    """Return whether `text` has only words, numbers and short codes. `hunter2` is none of these."""
    longer = (piece for piece in _pieces(text) if len(piece) > 2 and not piece.isdigit())
    return all(_WORD.fullmatch(piece) or _ABBREVIATION.fullmatch(piece) for piece in longer)


def is_random(run: str) -> bool:
    """Return whether a long run of characters, without spaces, looks like a token."""
    if not _PIECE.search(run):
        return False
    pieces = [piece for piece in noise(run) if not _FILLER.fullmatch(piece)]
    if pieces and any(noise(groups) for groups in _GROUPS.findall(run)):
        return True
    symbols = set(_PASSWORD_SYMBOL.findall(run))
    if _is_name(run):
        pieces = [piece for piece in pieces if not _CODE.fullmatch(piece)]
        symbols = symbols - _URL_SYMBOLS if pieces else set()
    amount = sum(map(len, pieces))
    return amount > _MAX_NOISE or amount + len(symbols) > len(run) / 4


def _is_name(run: str) -> bool:
    """Return whether `run` has enough words for a name or a path, which may well hold codes."""
    words = [p for p in _pieces(run) if len(p) >= _SHORTEST_WORD and _WORD.fullmatch(p)]
    return len(words) >= 2 and sum(map(len, words)) >= len(run) / 4


def _pieces(text: str) -> list[str]:
    return _PIECE.findall(_ACRONYM.sub(" ", text))
