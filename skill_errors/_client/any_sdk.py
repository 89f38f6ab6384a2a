"""The error for an exception of a library that we do not know, inside `upstream()`."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from skill_errors._core.errors import SkillError
from skill_errors._core.headers import listed
from skill_errors._core.http_clients import is_from_client, wrapped_by
from skill_errors._core.introspection import frames_of, is_a, package_of

from .exceptions import classify, exact_wait
from .responses import mark_received, parse_error

_STATUS_NAMES = ("status_code", "http_status", "status")
# These are the application's answer to its own caller, whatever their status or their cause.
_FRAMEWORK_EXCEPTIONS = (
    "aiohttp.HTTPException",
    "apiflask.HTTPError",
    "bottle.HTTPResponse",
    "django.BadRequest",
    "django.Http404",
    "django.MultiPartParserError",
    "django.PermissionDenied",
    "django.SuspiciousOperation",
    "django.ValidationError",
    "falcon.HTTPError",
    "fastapi.RequestValidationError",
    "litestar.HTTPException",
    "ninja.HttpError",
    "ninja.ValidationError",
    "rest_framework.APIException",
    "sanic.SanicException",
    "starlette.HTTPException",
    "werkzeug.HTTPException",
)


def classify_any(causes: Iterable[Exception]) -> SkillError | None:
    """Return the error for the first of `causes` that tells of another service's failure."""
    for exc in causes:
        if is_a(exc, *_FRAMEWORK_EXCEPTIONS):
            return None
        status = _status_of(exc)
        if status >= 400:
            return _received(status, f"status {status}", exc, _headers_of(exc))
        for held in filter(is_from_client, wrapped_by(exc)):
            if error := classify(held):
                return error
        if is_a(exc, "qdrant_client.ResourceExhaustedResponse"):  # it keeps only the wait of a 429
            wait = str(_attribute(exc, "retry_after_s"))
            return _received(429, "status 429", exc, [("Retry-After", wait)])
        if is_a(exc, "socket.gaierror"):
            return _received(502, "a name did not resolve", exc)
        # Some SDKs raise their own exception, with the reply's 200, while handling the parser's.
        if _is_not_json(exc) or (status and _is_not_json(exc.__context__)):
            return _received(502, "the reply was not JSON", exc)
    return None


def _is_not_json(exc: BaseException | None) -> bool:
    if isinstance(exc, UnicodeDecodeError):  # json.loads raises it for a page in Latin-1
        return "json" in map(package_of, frames_of(exc)[-1:])
    return is_a(exc, "json.JSONDecodeError", "requests.JSONDecodeError")


def _status_of(exc: Exception) -> int:
    """Return the HTTP status that the exception or its `.response` has, or else 0."""
    response = _attribute(exc, "response")
    values = [_attribute(holder, name) for holder in (exc, response) for name in _STATUS_NAMES]
    if response is not None:  # without one, `code` may be any number, such as a database's
        values.append(_attribute(exc, "code"))
    statuses = [int(value) for value in values if isinstance(value, int) and 200 <= value < 600]
    errors = [status for status in statuses if status >= 400]
    return next(iter(errors or statuses), 0)


def _headers_of(exc: Exception) -> list[tuple[str, str]]:
    headers: list[tuple[str, str]] = []
    for holder in (exc, _attribute(exc, "response")):
        with suppress(Exception):  # it has no headers, or something else under that name
            headers += listed(_attribute(holder, "headers"))
    return [*exact_wait(headers), *headers]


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
