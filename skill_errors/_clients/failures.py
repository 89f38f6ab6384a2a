"""What an HTTP client's exception says about the call: above all, whether it may have run."""

from collections.abc import Iterator
from enum import Enum
from traceback import walk_tb
from typing import Any

from skill_errors._core.class_names import class_names, is_a
from skill_errors._core.errors import EndpointUnreachableError, ExecutionTimeoutError, SkillError

from .responses import read_error, status_of


class _Failure(Enum):
    UNSENT = "The connection could not be made"
    DROPPED = "The connection failed before a complete response arrived"
    TIMEOUT = "No response arrived in time"
    CERTIFICATE = "The server's certificate was rejected"


# The nearest base class decides. None marks the programmer's mistakes.
_FAILURES = {
    "httpx.ConnectError": _Failure.UNSENT,
    "httpx.ConnectTimeout": _Failure.UNSENT,
    "httpx.PoolTimeout": _Failure.UNSENT,
    "httpx.ReadTimeout": _Failure.TIMEOUT,
    "httpx.LocalProtocolError": None,
    "httpx.UnsupportedProtocol": None,
    "httpx.RequestError": _Failure.DROPPED,
    "requests.ConnectTimeout": _Failure.UNSENT,
    "requests.Timeout": _Failure.TIMEOUT,
    "requests.ConnectionError": _Failure.DROPPED,
    "requests.ChunkedEncodingError": _Failure.DROPPED,
    "requests.ContentDecodingError": _Failure.DROPPED,
    "requests.RetryError": _Failure.DROPPED,
    "requests.TooManyRedirects": _Failure.DROPPED,
    "aiohttp.ClientConnectorError": _Failure.UNSENT,
    "aiohttp.ConnectionTimeoutError": _Failure.UNSENT,
    "aiohttp.ServerTimeoutError": _Failure.TIMEOUT,
    "aiohttp.ServerFingerprintMismatch": _Failure.CERTIFICATE,
    "aiohttp.ClientConnectionError": _Failure.DROPPED,
    "aiohttp.ClientPayloadError": _Failure.DROPPED,
    "aiohttp.ClientResponseError": _Failure.DROPPED,
    # Once its request is out, urllib lets the standard library's errors through.
    "http.InvalidURL": None,
    "http.HTTPException": _Failure.DROPPED,
    "ssl.SSLError": _Failure.DROPPED,
    "builtins.ConnectionError": _Failure.DROPPED,
    "builtins.TimeoutError": _Failure.TIMEOUT,
}


def classify(exc: BaseException) -> SkillError | None:
    """Make the error for an HTTP client's exception, or give None for any other exception."""
    response = _response_in(exc)
    if response is not None:
        if status_of(response) < 400:
            return None
        received = read_error(response)
        received._redirected |= _followed_redirect(exc) and not hasattr(response, "history")
        return received
    failure = _failure(exc)
    if failure is None:
        return None
    if any(is_a(cause, "ssl.SSLCertVerificationError") for cause in _causes(exc)):
        failure = _Failure.CERTIFICATE
    elif failure is _Failure.UNSENT and _followed_redirect(exc):
        failure = _Failure.DROPPED

    error: SkillError
    if failure is _Failure.TIMEOUT:
        error = ExecutionTimeoutError(failure.value)
    else:
        error = EndpointUnreachableError(reason=failure.value)
    if failure is not _Failure.UNSENT:
        error._repeat = "never" if failure is _Failure.CERTIFICATE else "if idempotent"
    error.retry = None
    error._origin = "received"
    error.__cause__ = exc
    return error


def _response_in(exc: Any) -> Any:
    """Find the response behind a client's `raise_for_status()`."""
    if is_a(exc, "httpx.HTTPStatusError", "httpx2.HTTPStatusError", "requests.HTTPError"):
        return exc.response
    if is_a(exc, "aiohttp.ClientResponseError"):
        # aiohttp also raises this, with a made-up 400, for a reply that is not HTTP.
        genuine = exc.status >= 400 and not is_a(exc.__cause__, "aiohttp.HttpProcessingError")
        return exc if genuine else None
    return exc if is_a(exc, "urllib.HTTPError") else None


def _failure(exc: Any) -> _Failure | None:
    if is_a(exc, "urllib.URLError"):
        if is_a(exc.reason, "builtins.ConnectionRefusedError", "socket.gaierror"):
            return _Failure.UNSENT
        # A timeout here may be a stalled write, so it proves nothing.
        return _Failure.DROPPED if isinstance(exc.reason, OSError) else None
    if is_a(exc, "requests.ConnectionError") and exc.args:
        if is_a(getattr(exc.args[0], "reason", None), "urllib3.NewConnectionError"):
            return _Failure.UNSENT
        if is_a(exc.args[0], "urllib3.ReadTimeoutError"):
            return _Failure.TIMEOUT
    names = (name.replace("httpx2.", "httpx.") for name in class_names(exc))
    return next((_FAILURES[name] for name in names if name in _FAILURES), None)


def _causes(exc: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while exc is not None and id(exc) not in seen:
        seen.add(id(exc))
        yield exc
        exc = exc.__cause__ or exc.__context__


def _followed_redirect(exc: BaseException) -> bool:
    """Tell whether an earlier request of this call was answered, and so may have run.

    No client puts that in its exception; only the frames that it passed through know.
    """
    for frame, _ in walk_tb(exc.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in ("httpx", "httpx2", "aiohttp") and frame.f_locals.get("history"):
            return True
        if frame.f_code.co_name in ("resolve_redirects", "http_error_302"):  # requests, urllib
            return True
    return False
