"""The error for an exception of a library that we do not know, inside `upstream()`."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from skill_errors._core.errors import SkillError
from skill_errors._core.headers import listed
from skill_errors._core.introspection import is_a

from .exceptions import exact_wait
from .responses import mark_received, parse_error

_STATUS_NAMES = ("status_code", "http_status", "status")
# These have a status too, but it is the application's answer to its own caller.
_FRAMEWORK_EXCEPTIONS = (
    "aiohttp.HTTPException",
    "apiflask.HTTPError",
    "bottle.HTTPResponse",
    "falcon.HTTPError",
    "litestar.HTTPException",
    "ninja.HttpError",
    "rest_framework.APIException",
    "sanic.SanicException",
    "starlette.HTTPException",
    "werkzeug.HTTPException",
)
_NOT_JSON = ("json.JSONDecodeError", "requests.JSONDecodeError")


def classify_any(causes: Iterable[Exception]) -> SkillError | None:
    """Return the error for the first of `causes` that tells of another service's failure."""
    for exc in causes:
        if is_a(exc, *_FRAMEWORK_EXCEPTIONS):
            return None
        if error := _by_status(exc):
            return error
        if is_a(exc, "socket.gaierror"):
            return _received(502, "a name did not resolve", exc)
        if is_a(exc, *_NOT_JSON):
            return _received(502, "the reply was not JSON", exc)
    return None


def _by_status(exc: Exception) -> SkillError | None:
    """Return the error for an HTTP status that the exception has, or that its `.response` has."""
    holders = (exc, _attribute(exc, "response"))
    values = (_attribute(holder, name) for holder in holders for name in _STATUS_NAMES)
    status = next((value for value in values if isinstance(value, int) and 400 <= value < 600), 0)
    if not status:
        return None
    headers: list[tuple[str, str]] = []
    for holder in holders:
        with suppress(Exception):  # it has no headers, or something else under that name
            headers += listed(_attribute(holder, "headers"))
    return _received(int(status), f"status {status:d}", exc, [*exact_wait(headers), *headers])


def _attribute(holder: object, name: str) -> Any:
    with suppress(Exception):  # it may be a property, which may raise anything
        return getattr(holder, name)
    return None


def _received(
    status: int, kind: str, exc: Exception, headers: Iterable[tuple[str, str]] = ()
) -> SkillError:
    error = parse_error(status, None, headers)
    assert error is not None
    mark_received(error, f"{kind} ({type(exc).__name__})", exc)
    return error
