"""The error that an HTTP client's or an SDK's exception stands for."""

from collections.abc import Iterator
from enum import Enum
from typing import Any

from skill_errors._core.errors import EndpointUnreachableError, ExecutionTimeoutError, SkillError
from skill_errors._core.introspection import class_names, is_a
from skill_errors._core.retry import Repeat, limit_repeat

from .resending import may_have_run_before_raising, status_of, was_only_request
from .responses import mark_received, parse_error, read_error


class _Failure(Enum):
    NO_CONNECTION = "The connection could not be made"
    DROPPED = "The connection failed before a complete response arrived"
    TIMEOUT = "No response arrived in time"
    CERTIFICATE = "The server's certificate was rejected"


# The nearest base class decides. None marks the programmer's mistakes.
_FAILURES = {
    "httpx.ConnectError": _Failure.NO_CONNECTION,
    "httpx.ConnectTimeout": _Failure.NO_CONNECTION,
    "httpx.PoolTimeout": _Failure.NO_CONNECTION,
    "httpx.ReadTimeout": _Failure.TIMEOUT,
    "httpx.LocalProtocolError": None,
    "httpx.UnsupportedProtocol": None,
    "httpx.RequestError": _Failure.DROPPED,
    "requests.ConnectTimeout": _Failure.NO_CONNECTION,
    "requests.Timeout": _Failure.TIMEOUT,
    "requests.ConnectionError": _Failure.DROPPED,
    "requests.ChunkedEncodingError": _Failure.DROPPED,
    "requests.ContentDecodingError": _Failure.DROPPED,
    "requests.RetryError": _Failure.DROPPED,
    "requests.TooManyRedirects": _Failure.DROPPED,
    "aiohttp.ClientConnectorError": _Failure.NO_CONNECTION,
    "aiohttp.ConnectionTimeoutError": _Failure.NO_CONNECTION,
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
    # An APIError that has neither a status nor a cause is an error event in a stream.
    "openai.APIResponseValidationError": None,
    "openai.APITimeoutError": _Failure.TIMEOUT,
    "openai.APIError": _Failure.DROPPED,
    "anthropic.APIResponseValidationError": None,
    "anthropic.APIWebhookValidationError": None,
    "anthropic.APITimeoutError": _Failure.TIMEOUT,
    "anthropic.APIError": _Failure.DROPPED,
    "botocore.EndpointConnectionError": _Failure.NO_CONNECTION,
    "botocore.ConnectTimeoutError": _Failure.NO_CONNECTION,
    "botocore.ReadTimeoutError": _Failure.TIMEOUT,
    "botocore.ConnectionError": _Failure.DROPPED,
    "botocore.HTTPClientError": _Failure.DROPPED,
    "botocore.IncompleteReadError": _Failure.DROPPED,
    "botocore.EventStreamError": _Failure.DROPPED,
    "boto3.RetriesExceededError": _Failure.DROPPED,  # a download that kept breaking off
}
_SDK_FAILURES = ("openai.APIError", "anthropic.APIError", "botocore.BotoCoreError")


def classify(exc: BaseException) -> SkillError | None:
    """Make the error for a client's or an SDK's exception, or give None for any other."""
    if (response := _response_in(exc)) is not None:
        if status_of(response) < 400:
            return None
        error = read_error(response)
        proven = not may_have_run_before_raising(exc)
    elif answered := sdk_error(exc):
        error, proven = answered, False  # an SDK may have retried by itself
    elif failure := _failure(exc):
        error = _transport_error(failure, exc)
        proven = (
            failure is _Failure.NO_CONNECTION
            and not is_a(exc, *_SDK_FAILURES)
            and was_only_request(exc)
        )
    else:
        return None
    if not proven:
        limit_repeat(error, Repeat.IF_IDEMPOTENT)
    error.__cause__ = exc
    return error


def held_exceptions(exc: BaseException) -> Iterator[BaseException]:
    """Give `exc`, and the exceptions that it wraps.

    `__context__` is left out, as it may be an earlier failure that the caller was handling.
    """
    work: list[Any] = [exc]
    seen = set()
    while work:
        held = work.pop()
        if isinstance(held, BaseException) and id(held) not in seen:
            seen.add(id(held))
            yield held
            work += [held.__cause__, *held.args, getattr(held, "reason", None)]
            if is_a(held, "botocore.BotoCoreError"):
                work.append(vars(held)["kwargs"].get("error"))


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
    failure = _by_class(exc)
    if failure is None:
        return None
    held = list(held_exceptions(exc))
    if any(is_a(inner, "ssl.SSLCertVerificationError") for inner in held):
        return _Failure.CERTIFICATE
    if is_a(exc, "requests.ConnectionError"):  # it has this one class for three failures
        if any(is_a(inner, "urllib3.ReadTimeoutError") for inner in held):
            return _Failure.TIMEOUT
        if any(is_a(inner, "urllib3.NewConnectionError") for inner in held):
            return _Failure.NO_CONNECTION
    if is_a(exc, "openai.APIError", "anthropic.APIError"):  # httpx's exception says more
        return _by_class(exc.__cause__) or failure
    return failure


def _by_class(exc: Any) -> _Failure | None:
    if is_a(exc, "urllib.URLError"):
        if is_a(exc.reason, "builtins.ConnectionRefusedError", "socket.gaierror"):
            return _Failure.NO_CONNECTION
        # A timeout here may be a stalled write, so it proves nothing.
        return _Failure.DROPPED if isinstance(exc.reason, OSError) else None
    names = (name.replace("httpx2.", "httpx.") for name in class_names(exc))
    return next((_FAILURES[name] for name in names if name in _FAILURES), None)


def _transport_error(failure: _Failure, exc: BaseException) -> SkillError:
    error: SkillError
    if failure is _Failure.TIMEOUT:
        error = ExecutionTimeoutError(failure.value)
    else:
        error = EndpointUnreachableError(reason=failure.value)
    error.retry = None  # the default hint is a provider's word, and no provider has spoken
    if failure is _Failure.CERTIFICATE:
        limit_repeat(error, Repeat.NEVER)
    mark_received(error, f"{failure.value.lower()} ({type(exc).__name__})", exc)
    return error


# The status and the wait that an SDK's exception stands for.


# The HTTP status that gRPC's own documentation gives each code that is the server's failure.
_GRPC_STATUSES = {
    "RESOURCE_EXHAUSTED": 429,
    "UNKNOWN": 500,
    "INTERNAL": 500,
    "DATA_LOSS": 500,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
# Most of AWS's services throttle with a 400, whose code holds one of these.
_AWS_THROTTLING = ("Throttl", "TooManyRequests", "ThroughputExceeded", "RequestLimitExceeded")


def sdk_error(exc: Any) -> SkillError | None:
    """Make the error for an answer that openai, anthropic, boto3 or grpc raised."""
    if is_a(exc, "openai.APIStatusError", "anthropic.APIStatusError") and exc.status_code >= 400:
        error = read_error(exc.response)
        error.headers = (*_wait(exc.response.headers.get("retry-after-ms")), *error.headers)
        return error
    if is_a(exc, "boto3.S3UploadFailedError"):  # boto3 raises it while handling the answer
        return sdk_error(exc.__context__)
    if is_a(exc, "botocore.ClientError"):
        answer = exc.response.get("ResponseMetadata", {})
        code = str(exc.response.get("Error", {}).get("Code"))
        throttled = any(word in code for word in _AWS_THROTTLING)
        status = 429 if throttled else answer.get("HTTPStatusCode", 0)
        return parse_error(status, None, answer.get("HTTPHeaders"))
    if is_a(exc, "grpc.RpcError") and hasattr(exc, "code"):
        pushback = dict(list(exc.trailing_metadata() or ())).get("grpc-retry-pushback-ms")
        return parse_error(_GRPC_STATUSES.get(exc.code().name, 400), None, _wait(pushback))
    return None


def _wait(milliseconds: str | None) -> tuple[tuple[str, str], ...]:
    """Write a wait in milliseconds as a Retry-After header."""
    whole = (milliseconds or "").partition(".")[0]
    return (("Retry-After", f"{float(whole) / 1000:.3f}"),) if whole.isdecimal() else ()
