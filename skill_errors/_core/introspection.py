"""Recognising other libraries' classes and code without importing them."""

from functools import lru_cache
from traceback import walk_tb
from types import FrameType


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


# Reading where an exception has been, for what other libraries do not put in it.


def frames_of(exc: BaseException) -> list[FrameType]:
    """List the frames that `exc` passed through, the outermost first."""
    return [frame for frame, _ in walk_tb(exc.__traceback__)]


def package_of(frame: FrameType) -> str:
    """Name the package whose code a frame runs."""
    return str(frame.f_globals.get("__name__")).partition(".")[0]
