"""Knowing other libraries' classes without importing them."""

from functools import lru_cache


def class_names(value: object) -> tuple[str, ...]:
    """List the class of `value` and its bases, nearest first, each as "package.Class"."""
    return _names(type(value))  # type: ignore[arg-type]


def is_a(value: object, *names: str) -> bool:
    """Do as `isinstance` does, for classes named "package.Class"."""
    return _is_any(type(value), names)  # type: ignore[arg-type]


@lru_cache(maxsize=1024)
def _is_any(cls: type, names: tuple[str, ...]) -> bool:
    return not set(names).isdisjoint(_names(cls))


@lru_cache(maxsize=256)
def _names(cls: type) -> tuple[str, ...]:
    return tuple(f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in cls.__mro__)
