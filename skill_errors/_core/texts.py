"""The `expected` and `message` of a violation, by how much of them the caller may have written."""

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


def fixed(text: str) -> Fixed:
    """Return `text` as `Fixed`. `Choices` stay as they are, so that they can still be merged."""
    return text if isinstance(text, Fixed) else Fixed(text)


class Quoting(str):
    """A framework's stock message. Only the part from `start` to `end` may be the caller's."""

    start: int
    end: int

    @property
    def quote(self) -> str:
        return self[self.start : self.end]

    def with_quote(self, quote: str) -> str:
        """Return the message with another text in place of its quote."""
        return self[: self.start] + quote + self[self.end :]


def quoting(message: str, start: int, end: int) -> Quoting:
    """Return a stock message whose quote of the caller lies from `start` to `end`."""
    text = Quoting(message)
    text.start, text.end = start, end
    return text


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
