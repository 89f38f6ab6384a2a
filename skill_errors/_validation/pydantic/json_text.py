"""Reading and writing a caller's document as JSON text."""

import json
import marshal
from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json

from skill_errors._validation.refusals import unparsed

TEXT = (bytes, str, bytearray)


def as_json(data: Any) -> str | None:
    """Return parsed JSON as text, since pydantic's strict types read only that as JSON."""
    with suppress(ValueError):
        marshal.dumps(data)  # pydantic has no way to refuse all but the built-in types
        text = to_json(data)
        if from_json(text) == data:  # or else it has tuples, sets, bytes or NaN
            return text.decode()
    return None


def decode(data: bytes | bytearray | str, message: str | None = None) -> str:
    """Return JSON as text, or raise the validation error that has `message`."""
    if isinstance(data, str):
        return data.removeprefix("\ufeff")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError as cause:
        raise unparsed(cause, message) from None


def parse(text: str, message: str | None = None, *, allow_nan: bool = True) -> Any:
    """Return the document in `text`, or raise the validation error that has `message`."""
    try:
        return from_json(text.encode(), allow_inf_nan=allow_nan)
    except ValueError as cause:
        raise unparsed(cause if text.strip() else None, message) from None
