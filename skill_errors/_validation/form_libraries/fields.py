"""The `expected` phrase for a form library's field."""

import re
from typing import Any

from skill_errors._core.introspection import class_names
from skill_errors._validation.phrases import ANYTHING, PHRASES

# The libraries name their fields alike, but for the "Field" at the end.
_TYPES = {
    "Boolean": PHRASES["bool"],
    "Integer": PHRASES["int"],
    "Float Decimal Number": PHRASES["float"],
    "Char String": PHRASES["str"],
    "Email": "string (email format)",
    "URL Url": PHRASES["url"],
    "UUID": PHRASES["uuid"],
    "Date": PHRASES["date"],
    "Time": PHRASES["time"],
    "DateTime": PHRASES["datetime"],
    "Duration": PHRASES["timedelta"],
    "File Upload": "file",
    "List ListSerializer ManyRelated Tuple": PHRASES["list"],
    "Dict Mapping Nested Serializer BaseForm Schema Model": PHRASES["dict"],
}
_TYPE_OF_CLASS = {name: phrase for names, phrase in _TYPES.items() for name in names.split()}
_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
_INLINE_FLAGS = re.compile(r"\(\?[a-z]+\)")


def type_phrase(field: Any) -> str:
    """Return the type of value that a field takes. Its nearest class that we know decides."""
    names = (name.partition(".")[2].removesuffix("Field") for name in class_names(field))
    return next((_TYPE_OF_CLASS[name] for name in names if name in _TYPE_OF_CLASS), ANYTHING)


def limit_phrase(kind: str, limit: object) -> str:
    """Return the phrase for one `kind` of pydantic's errors, with its limit filled in."""
    return re.sub(r"\{\w+\}", "{}", PHRASES[kind]).format(limit)


def pattern_phrase(compiled: re.Pattern[str], *, is_inverse: bool = False) -> str:
    """Return the phrase for a pattern, with the flags that change what it matches."""
    pattern = str(compiled.pattern)
    flags = "".join(letter for letter, flag in _FLAGS.items() if compiled.flags & flag)
    if flags and not _INLINE_FLAGS.match(pattern):
        pattern = f"(?{flags}){pattern}"
    if is_inverse:
        return f"string not matching {pattern}"
    return limit_phrase("string_pattern_mismatch", pattern)
