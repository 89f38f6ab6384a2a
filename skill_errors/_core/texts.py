"""The `expected` and `message` of a violation, where they come from the schema or from us."""

import json
import re
from collections.abc import Iterable
from enum import Enum

MAX_TEXT = 500  # of `field`, `expected` and `message`
SEE_MESSAGE = " (see message)"  # ends `expected` for a value that a validator refused

# Without quotes, these would be taken for several choices, for none, or for another type.
_AMBIGUOUS = re.compile(
    r'|true|false|null|[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|[\s"].*|.*\s|.*,.*', re.DOTALL
)


class Fixed(str):
    """Text from the schema or from this library. It quotes no value, so it is not scrubbed."""

    __slots__ = ()


class Choices(Fixed):
    """An `expected` such as `one of: a, b`. It keeps its values, so that two can be merged."""

    values: list[object]


def one_of(values: Iterable[object]) -> Choices:
    """Return `one of: a, b`. If any choice could be misread, all are written as JSON."""
    choices = [value.value if isinstance(value, Enum) else value for value in values]
    quoted = any(isinstance(choice, str) and _AMBIGUOUS.fullmatch(choice) for choice in choices)
    write = json.JSONEncoder(default=str, ensure_ascii=False).encode
    written = (c if isinstance(c, str) and not quoted else write(c) for c in choices)
    phrase = Choices("one of: " + ", ".join(dict.fromkeys(written)))
    phrase.values = choices
    return phrase
