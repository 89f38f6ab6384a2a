"""Strict JSON from any value. What cannot be written becomes null, and the rest is kept."""

import dataclasses
import marshal
import math
from collections import deque
from collections.abc import Iterator, KeysView, ValuesView
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from functools import partial
from types import MappingProxyType
from typing import Any
from uuid import UUID

from pydantic_core import SchemaSerializer, to_json, to_jsonable_python

from .violation import Violation

_write = SchemaSerializer({"type": "any"}, {"ser_json_inf_nan": "null"}).to_json

_MAX_DEPTH = 150
_COMMON = frozenset((date, datetime, Decimal, UUID))
_OBJECTS = (dict, MappingProxyType)
_ARRAYS = (list, tuple, set, frozenset, deque, KeysView, ValuesView)


def encode(value: object) -> bytes:
    """Return `value` as UTF-8 JSON. Never fails."""
    try:
        # marshal is only a quick check that the value holds nothing but built-in types. pydantic
        # has no such option, and would read an open file or run an endless iterator.
        marshal.dumps(value)  # type: ignore[arg-type]
        text = _write(value)
    except Exception:
        return to_json(plain(value))
    # pydantic writes the key None as Python does, and `plain` as JSON does.
    return text if text.find(b'"None":') < 0 else to_json(plain(value))


def plain(value: object) -> Any:
    """Return a copy of `value` in JSON's own types. Never fails."""
    return _Copier().copy(value, 0)


class _Copier:
    def __init__(self) -> None:
        self._entered: dict[int, object] = {}
        self._cycles = 0
        self._iterators = 0

    def copy(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if value is None or kind is int or kind is bool or (kind is str and value.isascii()):
            return value
        if id(value) in self._entered or depth > _MAX_DEPTH:
            self._cycles += 1
            return None
        self._entered[id(value)] = value
        cycles = self._cycles
        try:
            return self._convert(value, depth + 1)
        except Exception:
            return None
        finally:
            # An object in a cycle stays marked, so later references to it become null. Following
            # them all could take exponential time.
            if cycles == self._cycles:
                del self._entered[id(value)]

    def _convert(self, value: Any, depth: int) -> Any:
        if type(value) in _COMMON:  # the last line would do, but these are worth a short cut
            return to_jsonable_python(value)
        if isinstance(value, _OBJECTS):
            members = {self._key(key): self.copy(item, depth) for key, item in value.items()}
            members.pop(None, None)
            return members
        if isinstance(value, _ARRAYS):
            return [self.copy(item, depth) for item in value]
        if isinstance(value, Enum):
            return self.copy(value.value, depth)
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else None
        if hasattr(type(value), "casefold"):  # text, Django's lazy translations included
            return str(value).encode(errors="replace").decode()
        if isinstance(value, Iterator):
            self._iterators += 1
            return None
        if hasattr(type(value), "__pydantic_fields__"):
            return self._model(value, depth)
        return self.copy(_unpack(value), depth)

    def _model(self, model: Any, depth: int) -> Any:
        """Return a model's JSON form. If that fails, its Python form loses only the bad field."""
        dump = partial(
            model.__pydantic_serializer__.to_python, model, by_alias=True, warnings=False
        )
        iterators = self._iterators
        fields = None
        with suppress(Exception):
            fields = self.copy(dump(), depth)
            if self._iterators == iterators:  # JSON mode would run an iterator, perhaps for ever
                return self.copy(dump(mode="json", fallback=plain), depth)
        return fields

    def _key(self, key: Any) -> str | None:
        if type(key) is str and key.isascii():
            return key
        if type(key) is tuple:  # as pydantic writes it
            return ",".join(self._key(part) or "" for part in key)
        simple = self.copy(key, _MAX_DEPTH - 1)  # one level, for an enum's value
        if simple is None and key is not None:
            return None
        return simple if isinstance(simple, str) else to_json(simple).decode()


def _unpack(value: Any) -> Any:
    """Return a simpler form of a value that is no container. Raise for an unknown object."""
    if isinstance(value, Violation):
        return value.to_dict()
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return to_jsonable_python(value)
