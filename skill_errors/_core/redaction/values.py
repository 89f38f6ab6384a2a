"""What a violation's `actual` shows of a value that is not secret."""

import json
import math
from typing import Any

from pydantic_core import to_jsonable_python

from .credentials import has_credential

REDACTED = "[redacted]"
ARRAYS = (list, tuple, set, frozenset)
TEXT_LIKE = ("datetime", "decimal", "uuid")  # the modules of types that JSON writes as strings

_MAX_LENGTH = 100
_LARGE = 1e13  # a smaller number has too few digits for a card's
_QUICK_DESCRIPTIONS = {type(None): None, list: "array", dict: "object"}
_KINDS = {bool: "boolean", float: "number", ARRAYS: "array", (bytes, bytearray): "binary data"}


def is_plain(text: str) -> bool:
    """Return whether `text` is short, and has none of the forms that credentials take."""
    return len(text) <= _MAX_LENGTH and not has_credential(text)


def shown(value: Any) -> Any:
    """Return the `actual` for a value that is not secret: itself if plain, else a description."""
    if isinstance(value, str):
        return value if is_plain(value) else described(value)
    if (kind := type(value)) in _QUICK_DESCRIPTIONS:
        return _QUICK_DESCRIPTIONS[kind]
    if isinstance(value, (int, float)):
        if abs(value) < _LARGE or (abs(value) < 1e20 and is_plain(str(int(value)))):
            return value
        if isinstance(value, float) and not math.isfinite(value):
            return json.dumps(value)  # null would say "missing"
    elif kind.__module__ in TEXT_LIKE:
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
