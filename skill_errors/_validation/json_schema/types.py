"""The names that `type` gives to JSON's values. Every integer is a number too."""

from collections.abc import Sequence

_NAMES = {str: "string", bool: "boolean", int: "integer", dict: "object", list: "array"}


def listed_types(types: str | Sequence[str]) -> Sequence[str]:
    """Return the value of a `type` keyword as a list."""
    return [types] if isinstance(types, str) else types


def common_types(first: Sequence[str], second: Sequence[str]) -> list[str]:
    """Return the types of the values that both lists take."""
    common = [name for name in first if name in second]
    has_integers = all("integer" in each or "number" in each for each in (first, second))
    if has_integers and "integer" not in common and "number" not in common:
        return ["integer", *common]
    return common


def has_type(value: object, types: Sequence[str]) -> bool:
    """Return whether a parsed JSON value is of one of `types`."""
    if isinstance(value, float):
        name = "integer" if value.is_integer() else "number"
    else:
        name = _NAMES.get(type(value), "null")
    return name in types or (name == "integer" and "number" in types)
