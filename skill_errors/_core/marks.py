"""What we note on an exception as it travels: who made it, and what it passed through.

Each mark is a private attribute. All but the declarations are stored with an error, so their
names and values cannot change.
"""

from collections.abc import Mapping
from typing import Any

from .introspection import leaves_of
from .retry import Retry

# The hints of declared deadlines. Each key is an object that identifies one `deadline` decorator.
Declarations = Mapping[object, Retry]

_ORIGIN = "_origin"  # an error without it was made by the application's own code
_SUMMARY = "_summary"
_BANNED = "_skill_errors_banned"
_MID_STREAM = "_skill_errors_mid_stream"
_DECLARED = "_skill_errors_declared"


# Who made an error.


def set_received(error: Exception, summary: str | None = None) -> None:
    """Note that the error is another service's. `summary` is what we may log of it."""
    vars(error)[_ORIGIN] = "service"
    if summary:
        vars(error)[_SUMMARY] = summary


def is_received(error: Exception) -> bool:
    return getattr(error, _ORIGIN, None) == "service"


def summary_of(error: Exception) -> str:
    """Return what to log if the error is an upstream's failure."""
    return str(vars(error).get(_SUMMARY, f"{type(error).__name__} was raised"))


def set_from_library(error: Exception) -> None:
    """Note that `deadline` or `upstream` made the error, for our own caller."""
    vars(error)[_ORIGIN] = "library"


def is_from_library(error: Exception) -> bool:
    return getattr(error, _ORIGIN, None) == "library"


def set_from_document(error: Exception) -> None:
    """Note that the error was made by reading or validating a document.

    It is sent as our own, unless it leaves an `upstream()` block. There the document is taken to
    be the reply of the service that was called.
    """
    vars(error)[_ORIGIN] = "document"


def is_from_document(error: Exception) -> bool:
    return getattr(error, _ORIGIN, None) == "document"


# What an exception passed through.


def set_banned(exc: BaseException) -> None:
    """Note that `exc` left a `deadline` or an `upstream` block that forbids a retry."""
    vars(exc)[_BANNED] = True


def is_banned(exc: BaseException) -> bool:
    return _BANNED in vars(exc)


def set_mid_stream(exc: BaseException) -> None:
    """Note that a response's stream raised `exc`, and so that the view has run."""
    vars(exc)[_MID_STREAM] = True


def is_mid_stream(exc: BaseException) -> bool:
    return _MID_STREAM in vars(exc)


def set_declarations(exc: BaseException, declarations: Declarations) -> None:
    """Note the declared deadlines that `exc` is leaving, in place of any that it left before."""
    for leaf in leaves_of(exc):
        vars(leaf).pop(_DECLARED, None)
        if declarations:
            vars(leaf)[_DECLARED] = declarations


def pop_declarations(exc: BaseException) -> Declarations:
    """Return the declared deadlines that `exc` left, and forget them, as they end with a request.

    For a group, a deadline counts only if every member left it.
    """
    first, *others = [vars(leaf).get(_DECLARED, {}) for leaf in leaves_of(exc)]
    if not (first or others):
        return {}  # the usual case, with nothing to forget
    set_declarations(exc, {})
    return {key: hint for key, hint in first.items() if all(key in other for other in others)}


def lasting_attributes(exc: BaseException) -> dict[str, Any]:
    """Return the attributes of `exc`, less the one that is valid for a single request."""
    return {name: value for name, value in vars(exc).items() if name != _DECLARED}
