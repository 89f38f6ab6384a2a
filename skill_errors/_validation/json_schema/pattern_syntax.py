"""Rewrite a pattern from ECMA-262's syntax, which JSON Schema uses, for the `regex` package.

Only the syntax listed here gets through, so a stranger cannot use that package's extensions, such
as recursion. Any function here may raise `ValueError` for an invalid pattern.
"""

import json
import re
from collections.abc import Iterator

from .libraries import regex

# Version 1 lets a class hold another. Its full case folding would let "ß" match "ss".
SETTINGS = "(?V1)(?-f)"

_SURROGATE_PAIR = r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w"
_CODE_POINT = r"\\[ux]\{\w{1,6}\}|\\x\w{2}|\\u\w{4}|\\U\w{8}"
_CHARACTER = rf"{_SURROGATE_PAIR}|{_CODE_POINT}|\\c[A-Za-z]|\\[abfnrtv0_\W]|[^\\]"
_SET = r"\\[dDsSwW]|\\[pP](?:\{[\w =:-]+\}|[A-Za-z])"

# The parts of a pattern. The first that fits is taken.
_PARTS = {
    "flags": r"\(\?[-ims]+\)",
    "open": r"\(\?(?:[=!>]|<[=!]|P?<\w+>|[-ims]*:)|\((?![?*])",
    "close": r"\)",
    "repeat": r"[*+?]|\{(?P<least>\d{1,10})(?:,(?P<most>\d{0,10}))?\}",
    "brackets": r"\[(?P<negated>\^?)(?P<members>(?:\\.|[^\]\\])*)\]",
    "reference": r"\\(?P<number>[1-9]\d*)|\\k<(?P<name>\w+)>|\(\?P=(?P<python_name>\w+)\)",
    "or": r"\|",
    "anchor": r"[$^]|\\[AbBzZ]",
    "set": rf"\.|{_SET}",
    # A brace that starts no count is only a brace.
    "character": rf"(?![(\[]|\{{\d+(?:,\d*)?\}})(?:{_CHARACTER})",
    "invalid": ".",
}
# The parts of a class. A dash beside a set, as in `[\w-.]`, is only a dash.
_MEMBERS = {
    "range": rf"(?P<first>{_CHARACTER})-(?P<last>{_CHARACTER})",
    "set": _SET,
    "character": _CHARACTER,
    "invalid": ".",
}

# `regex` would take `\d` and `\w` for Unicode, and its flag for ASCII narrows `\p{L}` too.
_SETS = {
    "d": "0-9",
    "w": "0-9A-Z_a-z",
    "s": "\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff",
}
_REPLACEMENTS = {
    # Its `$` also matches before a last newline. Here `^` lets a line end only under the flag `m`.
    "$": r"(?=\Z|\n^)",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    "[]": "(?!)",
    "[^]": "(?s:.)",
}
_DOT = "[^\n\r\u2028\u2029]"  # its own stops only at "\n"
_DOT_FLAG = re.compile(r"\(\?[im]*s")
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}

# What a group adds to a pattern's size. A run of empty ones takes quadratic time to compile.
_GROUP_SIZE = 30


def translate(pattern: str) -> str:
    """Return the pattern that means the same to `regex`."""
    return SETTINGS + "".join(text for _, text in translated_parts(pattern))


def unrolled_size(pattern: str, limit: int) -> int:
    """Return the pattern's length as `regex` compiles it, with `a{3,}` written out as `aaaa*`.

    Raises:
        ValueError: That is over `limit`.
    """
    size = 0
    last_size = 0  # of the item or group to which a count would apply
    group_starts = []
    for part, text in translated_parts(pattern):
        length = len(text)
        size += length
        match part.lastgroup:
            case "open":
                group_starts.append(size - length)
                size += _GROUP_SIZE
            case "close" if group_starts:
                last_size = size - group_starts.pop()
            case "repeat":
                least, _ = counts(part)
                size += least * last_size
            case "flags":
                pass
            case _:
                last_size = length
        if size > limit:
            raise ValueError("too large")
    return size


def counts(repeat: re.Match[str]) -> tuple[int, int | None]:
    """Return the least and the most times that a part such as `+` or `{2,5}` allows."""
    if repeat[0] in _COUNTS:
        return _COUNTS[repeat[0]]
    most = repeat["least"] if repeat["most"] is None else repeat["most"]
    return int(repeat["least"]), int(most) if most else None


def translated_parts(pattern: str) -> Iterator[tuple[re.Match[str], str]]:
    """Yield each part of a pattern, with the text that stands for it."""
    dot = "." if _DOT_FLAG.search(pattern) else _DOT
    replacements = _REPLACEMENTS | {".": dot}
    for part in _split(pattern, _PARTS):
        yield part, replacements.get(part[0]) or _translated(part)


def _split(text: str, kinds: dict[str, str]) -> Iterator[re.Match[str]]:
    """Yield the parts of `text`. The kind of each is its `lastgroup`."""
    any_kind = "|".join(f"(?P<{kind}>{syntax})" for kind, syntax in kinds.items())
    return re.finditer(any_kind, text, re.ASCII | re.DOTALL)


def _translated(part: re.Match[str]) -> str:
    text = part[0]
    match part.lastgroup:
        case "invalid":
            raise ValueError(f"unexpected {text!r}")
        case "character":
            return _character(text)
        case "range":
            return f"{_character(part['first'])}-{_character(part['last'])}"
        case "set" if members := _SETS.get(text[1].lower()):
            return f"[^{members}]" if text[1].isupper() else f"[{members}]"
        case "brackets":
            members = "".join(map(_translated, _split(part["members"], _MEMBERS)))
            return f"[{part['negated']}{members}]"
        case "reference":
            group = part["number"] or part["name"] or part["python_name"]
            return rf"(?({group})\g<{group}>)"  # a group that took no part counts as empty
    return text


def _character(text: str) -> str:
    """Return one character, which may be written as an escape."""
    if len(text) == 1:
        return regex.escape(text)
    if text.startswith(r"\c"):
        return regex.escape(chr(ord(text[2]) % 32))
    if text.startswith((r"\u{", r"\x{")):
        return regex.escape(chr(int(text[3:-1], 16)))
    if text.startswith(r"\u"):
        return regex.escape(str(json.loads(f'"{text}"')))  # this joins a surrogate pair
    return text
