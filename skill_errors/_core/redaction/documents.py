"""Finding the scalars and the secrets in a caller's documents."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple

from .names import is_secret_name
from .values import ARRAYS, TEXT_LIKE


class Contents(NamedTuple):
    """What some documents hold, the least deeply nested first."""

    scalars: list[str]  # as text
    secrets: list[Any]  # the values and containers that have a secret name or type


def contents(documents: Iterable[Any], *, numbers: bool = True) -> Contents:
    """Return what `documents` hold. A large request is quicker to search without its `numbers`.

    It takes a whole level of nesting at a time, so that most of its loops run in C.
    """
    found = Contents([], [])
    seen: dict[int, Any] = {}  # a parsed document may hold itself
    level = list(documents)
    while level:
        below: list[Any] = []
        kinds = set(map(type, level))
        for kind in kinds:
            values: list[Any]
            values = level if len(kinds) == 1 else [v for v in level if type(v) is kind]
            if issubclass(kind, Mapping):
                objects = _unseen(values, seen)
                below += chain.from_iterable(map(kind.values, objects))
                found.secrets.extend(_under_secret_names(objects))
            elif issubclass(kind, ARRAYS):
                for array in _unseen(values, seen):
                    below += array
            elif hasattr(kind, "get_secret_value"):
                revealed = [value.get_secret_value() for value in values]
                below += revealed
                found.secrets.extend(revealed)
            else:
                found.scalars.extend(_as_text(kind, values, numbers))
        level = below
    return found


def _unseen(containers: list[Any], seen: dict[int, Any]) -> list[Any]:
    unseen = dict(zip(map(id, containers), containers, strict=True))
    for known in unseen.keys() & seen.keys():
        del unseen[known]
    seen |= unseen
    return list(unseen.values())


def _under_secret_names(objects: list[Any]) -> list[Any]:
    names = set(filter(is_secret_name, set().union(*objects)))
    if len(names) <= 1:  # as in most long lists of rows
        return [each[name] for name in names for each in objects if name in each]
    return [value for each in objects for name, value in each.items() if name in names]


def _as_text(kind: type, values: list[Any], numbers: bool) -> Iterable[str]:
    if issubclass(kind, str):
        return values
    if kind in (bytes, bytearray):
        return (value.decode(errors="replace") for value in values)
    if kind.__module__ in TEXT_LIKE:
        return map(str, values)
    if numbers and kind in (int, float):
        return (str(number) for number in values if abs(number) < 1e100)
    return ()
