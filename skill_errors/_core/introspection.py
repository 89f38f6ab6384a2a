"""Looking at exceptions, classes and functions, without importing the libraries that made them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from traceback import walk_tb
from types import FrameType
from typing import Any


def class_names(value: object) -> tuple[str, ...]:
    """Return the class of `value` and its bases, nearest first, each as "package.Class"."""
    return _names(type(value))  # type: ignore[arg-type]


def is_a(value: object, *names: str) -> bool:
    """Return what `isinstance` would, for classes named as "package.Class"."""
    return _is_any(type(value), names)  # type: ignore[arg-type]


@lru_cache(maxsize=1024)
def _is_any(cls: type, names: tuple[str, ...]) -> bool:
    return not set(names).isdisjoint(_names(cls))


@lru_cache(maxsize=256)
def _names(cls: type) -> tuple[str, ...]:
    return tuple(f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in cls.__mro__)


def frames_of(exc: BaseException) -> list[FrameType]:
    """Return the frames that `exc` passed through, the outermost first."""
    return [frame for frame, _ in walk_tb(exc.__traceback__)]


def package_of(frame: FrameType) -> str:
    """Return the name of the package whose code a frame runs."""
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def closure_of(function: object) -> dict[str, Any]:
    """Return the variables that a function closes over, by name. Other objects have none."""
    variables = {}
    for index, cell in enumerate(getattr(function, "__closure__", None) or ()):
        with suppress(ValueError):  # the variable is not bound yet
            variables[function.__code__.co_freevars[index]] = cell.cell_contents  # type: ignore[attr-defined]
    return variables


def methods_of(view_class: object, http_method: str) -> list[object]:
    """Return the methods through which a class-based view serves a request."""
    # A DRF viewset passes the name of its action instead, which keeps its case.
    name = http_method.lower() if http_method.isupper() else http_method
    if name == "head" and not hasattr(view_class, name):
        name = "get"
    return [getattr(view_class, each, None) for each in ("dispatch", "dispatch_request", name)]


def chain_of(exc: BaseException) -> Iterator[BaseException]:
    """Yield `exc`, and each exception behind it: causes, contexts and the members of groups."""
    work: list[BaseException | None] = [exc]
    seen = set()
    while work:
        if (each := work.pop()) is not None and id(each) not in seen:
            seen.add(id(each))
            yield each
            work += [each.__context__, each.__cause__]
            if isinstance(each, BaseExceptionGroup):
                work += each.exceptions


def leaves_of(exc: BaseException) -> list[BaseException]:
    """Return the exceptions in a group and in its subgroups, or else just `exc`."""
    if isinstance(exc, BaseExceptionGroup):
        return [leaf for member in exc.exceptions for leaf in leaves_of(member)]
    return [exc]


def raise_instead(
    exc: BaseException,
    replace: Callable[[BaseException], BaseException],
    cause: BaseException | None,
) -> None:
    """Apply `replace` to `exc`, or to each exception in a group. Raise the result if it differs."""
    replaced = _replace_leaves(exc, replace)
    try:
        if replaced is not exc:
            raise replaced from cause
    finally:
        del replaced  # its traceback holds this frame, and the cycle would keep the request alive


def _replace_leaves(
    exc: BaseException, replace: Callable[[BaseException], BaseException]
) -> BaseException:
    if not isinstance(exc, BaseExceptionGroup):
        return replace(exc)
    members = tuple(_replace_leaves(member, replace) for member in exc.exceptions)
    return exc if members == exc.exceptions else BaseExceptionGroup(exc.message, members)
