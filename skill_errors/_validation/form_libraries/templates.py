"""Recognising a stock message by its template, so that only the caller's part is scrubbed."""

import re
from collections.abc import Iterable
from functools import lru_cache

from skill_errors._core.texts import Fixed, quoting

_PLACEHOLDER = re.compile(r"\{(\w+)[^{}]*\}|%\((\w+)\)[sdr]")
# What these placeholders stand for comes from the schema, or is the name of a type.
_FROM_SCHEMA = re.compile(
    r"""
      (min|max)(_\w+)? | limit_value | equal | choices | labels | regex | format | field_names
    | allowed_extensions | offset | valid_value\d | protocol | timezone | slug_name
    | (data|input|obj)_?type
    """,
    re.VERBOSE,
)
_LONGEST = 2000  # characters of a message to match


def stock_message(message: str, templates: Iterable[str]) -> str | None:
    """Return `message` as `Fixed` or `Quoting`, or None if none of `templates` can have made it."""
    if len(message) > _LONGEST:  # it quotes a long value, which is never shown
        message = message[: _LONGEST // 2] + message[-_LONGEST // 2 :]
    for template in templates:
        if message == template:
            return Fixed(message)
        pattern = _pattern(template)
        if match := pattern and pattern.fullmatch(message):
            if not match.lastindex:
                return Fixed(message)
            return quoting(message, match.start(1), match.end(match.lastindex))
    return None


@lru_cache(maxsize=1024)
def _pattern(template: str) -> re.Pattern[str] | None:
    """Return a pattern with a group for each placeholder that may stand for the caller's value."""
    if not _PLACEHOLDER.sub("", template).strip():
        return None  # it would match any message
    pattern, end = "", 0
    for placeholder in _PLACEHOLDER.finditer(template):
        is_from_schema = _FROM_SCHEMA.fullmatch(placeholder[1] or placeholder[2])
        pattern += re.escape(template[end : placeholder.start()])
        pattern += ".*?" if is_from_schema else "(.*)"
        end = placeholder.end()
    return re.compile(pattern + re.escape(template[end:]), re.DOTALL)
