"""Whether the envelope or one of the application's own exception handlers answers a failure.

`paths` divides an application in two. Outside it, the handlers answer as they did without us.
Under it, a *site-wide* handler, which is one for `Exception`, a status or a class of the
framework's, is still called, as it may count or report the failure. But the envelope replaces its
response. Where `paths` is not given the handlers answer, because the site may depend on them.
"""

from collections.abc import Callable, Container
from typing import NamedTuple, TypeVar

from .errors import SkillError
from .log import logger

Response = TypeVar("Response")


class Precedence(NamedTuple):
    """What to do about the handler that the framework chose. If neither is set, it answers.

    Attributes:
        envelope_first: Try `respond` first, and call the handler only if that returns None.
        replace_response: After calling the handler, send the envelope in place of its response.
    """

    envelope_first: bool
    replace_response: bool


def precedence(
    exc: Exception,
    handled: type[Exception],
    mapped: Container[type],
    *,
    is_frameworks: bool,
    is_under_paths: bool,
) -> Precedence:
    """Weigh a handler against our own claim to `exc`. The nearest class decides.

    Args:
        exc: What was raised.
        handled: The class for which the handler was registered.
        mapped: The classes in the `exceptions` option, if that applies to the request.
        is_frameworks: Whether the framework defines `handled`.
        is_under_paths: Whether `paths` is given, and covers the request.
    """
    claimed = (handled, SkillError, ExceptionGroup)
    nearest = next((cls for cls in type(exc).__mro__ if cls in claimed or cls in mapped), handled)
    is_catch_all, is_ours_nearer = handled is Exception, nearest is not handled
    if not is_under_paths:
        return Precedence(envelope_first=is_ours_nearer or is_catch_all, replace_response=False)
    is_mapped = nearest in mapped
    return Precedence(
        # A catch-all would report a mapped exception as a crash. Any other handler still gets it.
        envelope_first=is_ours_nearer and (is_catch_all or not is_mapped),
        replace_response=is_catch_all or is_frameworks or is_mapped,
    )


def respond_despite(
    raised: Exception, exc: Exception, respond: Callable[[Exception], Response | None]
) -> Response | None:
    """Return the envelope for `exc`, whose handler was to be replaced and has raised `raised`.

    If there is none, as for a crash, let `raised` go on, so that the framework reports it.
    """
    if isinstance(raised, SkillError) and (chosen := respond(raised)) is not None:
        return chosen
    response = respond(exc)
    if response is not None and raised is not exc:
        logger().warning("The handler for %s failed", type(exc).__name__, exc_info=raised)
    return response


def name_of(handler: object) -> str:
    """Return the dotted name by which a developer can find a handler."""
    function = getattr(handler, "func", handler)  # of a partial
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{getattr(function, '__module__', None)}.{name}"
