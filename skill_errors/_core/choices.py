"""The phrase for a fixed set of values."""

import json
import re
from collections.abc import Iterable
from enum import Enum

from .listing import Fixed

# Without quotes, these would be taken for several choices, for none, or for another type.
_AMBIGUOUS = re.compile(
    r'|true|false|null|[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|[\s"].*|.*\s|.*,.*', re.DOTALL
)


class Choices(Fixed):
    """The phrase, which keeps its values so that two such phrases can be merged."""

    values: list[object]


def one_of(values: Iterable[object]) -> Choices:
    """Make `one of: a, b`. If any choice could be misread, all are written as JSON."""
    choices = [value.value if isinstance(value, Enum) else value for value in values]
    quoted = any(isinstance(choice, str) and _AMBIGUOUS.fullmatch(choice) for choice in choices)
    words = (
        choice
        if isinstance(choice, str) and not quoted
        else json.dumps(choice, default=str, ensure_ascii=False)
        for choice in choices
    )
    phrase = Choices("one of: " + ", ".join(dict.fromkeys(words)))
    phrase.values = choices
    return phrase
