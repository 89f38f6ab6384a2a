"""The error that an HTTP client's or an SDK's exception stands for."""

import re
from collections.abc import Mapping
from enum import Enum
from typing import Any

from skill_errors._core.errors import SkillError
from skill_errors._core.headers import Headers, header_value
from skill_errors._core.http_clients import (
    CLIENTS,
    REQUESTS,
    RESPONSES,
    held_exceptions,
    holds_response,
)
from skill_errors._core.introspection import class_names, is_a
from skill_errors._core.levels import Level, set_level
from skill_errors._core.retry import SHOULD_RETRY

from .resending import may_have_run_before_raising, status_of, was_only_request
from .responses import mark_received, parse_error, read_error, read_event


class _Failure(Enum):
    NO_CONNECTION = "The connection could not be made"
    DROPPED = "The connection failed before a complete response arrived"
    TIMEOUT = "No response arrived in time"
    EVENT = "An error event arrived in the response's stream"
    UNUSABLE = "No response could be used"
    CERTIFICATE = "The server's certificate was rejected"


# The nearest base class decides. None marks the programmer's mistakes.
_FAILURES = {
    "httpx.ConnectError": _Failure.NO_CONNECTION,
    "httpx.ConnectTimeout": _Failure.NO_CONNECTION,
    "httpx.PoolTimeout": _Failure.NO_CONNECTION,
    "httpx.ReadTimeout": _Failure.TIMEOUT,
    "httpx.LocalProtocolError": None,
    "httpx.UnsupportedProtocol": None,
    "httpx.DecodingError": _Failure.UNUSABLE,
    "httpx.TooManyRedirects": _Failure.UNUSABLE,
    "httpx.RequestError": _Failure.DROPPED,
    "requests.ConnectTimeout": _Failure.NO_CONNECTION,
    "requests.Timeout": _Failure.TIMEOUT,
    "requests.ConnectionError": _Failure.DROPPED,
    "requests.ChunkedEncodingError": _Failure.DROPPED,
    "requests.ContentDecodingError": _Failure.UNUSABLE,
    "requests.RetryError": _Failure.UNUSABLE,
    "requests.TooManyRedirects": _Failure.UNUSABLE,
    "aiohttp.ClientConnectorError": _Failure.NO_CONNECTION,
    "aiohttp.ConnectionTimeoutError": _Failure.NO_CONNECTION,
    "aiohttp.ServerTimeoutError": _Failure.TIMEOUT,
    "aiohttp.ServerFingerprintMismatch": _Failure.CERTIFICATE,
    "aiohttp.ClientConnectionError": _Failure.DROPPED,
    "aiohttp.ClientPayloadError": _Failure.DROPPED,
    "aiohttp.ContentTypeError": _Failure.UNUSABLE,
    "aiohttp.TooManyRedirects": _Failure.UNUSABLE,
    "aiohttp.ClientResponseError": _Failure.DROPPED,
    # Once its request is out, urllib lets the standard library's errors through.
    "http.InvalidURL": None,
    "http.HTTPException": _Failure.DROPPED,
    "ssl.SSLError": _Failure.DROPPED,
    "builtins.ConnectionError": _Failure.DROPPED,
    "builtins.TimeoutError": _Failure.TIMEOUT,
    # SDKs wrap urllib3's errors, and botocore lets them out of an event stream.
    "urllib3.ConnectTimeoutError": _Failure.NO_CONNECTION,  # a refusal is a subclass
    "urllib3.MaxRetryError": _Failure.DROPPED,
    "urllib3.ProtocolError": _Failure.DROPPED,
    "urllib3.SSLError": _Failure.DROPPED,
    "urllib3.ReadTimeoutError": _Failure.TIMEOUT,
    # An APIError that has neither a status nor a cause is an error event in a stream.
    "openai.APIResponseValidationError": None,
    "openai.APITimeoutError": _Failure.TIMEOUT,
    "openai.APIConnectionError": _Failure.DROPPED,
    "openai.APIError": _Failure.EVENT,
    "anthropic.APIResponseValidationError": None,
    "anthropic.APIWebhookValidationError": None,
    "anthropic.APITimeoutError": _Failure.TIMEOUT,
    "anthropic.APIConnectionError": _Failure.DROPPED,
    "anthropic.APIError": _Failure.EVENT,
    "botocore.EndpointConnectionError": _Failure.NO_CONNECTION,
    "botocore.ConnectTimeoutError": _Failure.NO_CONNECTION,
    "botocore.ReadTimeoutError": _Failure.TIMEOUT,
    "botocore.ConnectionError": _Failure.DROPPED,
    "botocore.HTTPClientError": _Failure.DROPPED,
    "botocore.IncompleteReadError": _Failure.DROPPED,
    "botocore.EventStreamError": _Failure.EVENT,
    "boto3.RetriesExceededError": _Failure.DROPPED,  # a download that kept breaking off
}

# The HTTP status that gRPC's own documentation gives each code that is the server's failure.
_GRPC_STATUSES = {
    "RESOURCE_EXHAUSTED": 429,
    "UNKNOWN": 500,
    "INTERNAL": 500,
    "DATA_LOSS": 500,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
# AWS sends most of these codes with a 400, but botocore retries them.
_AWS_STATUSES = {
    r".*(Throttl|TooManyRequests|ThroughputExceeded).*|(Request|Bandwidth)LimitExceeded": 429,
    r"(LimitExceeded|TransactionInProgress)Exception|SlowDown|PriorRequestNotComplete": 429,
    r"RequestTimeout(Exception)?": 504,
    r"IDPCommunicationError": 502,
}


def classify(exc: BaseException) -> SkillError | None:
    """Return the error for a client's or an SDK's exception, or None for any other."""
    error: SkillError | None
    if (response := _failed_response(exc)) is not None:
        error = read_error(response)
        error.headers = (*exact_wait(response.headers or ()), *error.headers)
    else:
        error = _error_event(exc) or _rpc_error(exc) or _transport_error(exc)
    if error:
        error.__cause__ = exc
    return error


def may_have_run(exc: BaseException) -> bool:
    """Return False only with proof that no request of the failed call can have run the skill."""
    if class_names(exc)[0].partition(".")[0] not in CLIENTS:
        return True  # an SDK may have retried by itself
    if _failed_response(exc) is not None:
        return may_have_run_before_raising(exc)
    return not (_failure(exc) is _Failure.NO_CONNECTION and was_only_request(exc))


def _failed_response(exc: Any) -> Any:
    """Return the HTTP client's response that an exception is or holds, if it is an error."""
    if is_a(exc, "aiohttp.ClientResponseError"):
        # aiohttp also raises this, with a made-up 400, for a reply that is not HTTP.
        genuine = exc.status >= 400 and not is_a(exc.__cause__, "aiohttp.HttpProcessingError")
        return exc if genuine else None
    response = exc.response if holds_response(exc) else exc
    return response if is_a(response, *RESPONSES) and status_of(response) >= 400 else None


def _error_event(exc: Any) -> SkillError | None:
    """Return the error for an error event that an SDK met in the middle of a stream."""
    body = vars(exc).get("body")
    if not (isinstance(body, Mapping) and is_a(vars(exc).get("request"), *REQUESTS)):
        return None
    if "error" not in body and holds_response(exc):  # the body is a reply that the SDK rejects
        return None
    document = body if "error" in body else {"error": body}  # Anthropic's way, or OpenAI's
    member = document["error"]
    code = member.get("code") if isinstance(member, Mapping) else None
    # A code that we do not know says no more than a broken stream does.
    error = read_event(document, 500 if code == SkillError.code else 502)
    mark_received(error, "an error event in a stream", exc)
    return error


def _rpc_error(exc: Any) -> SkillError | None:
    """Return the error for a reply that boto3 or grpc raised. Theirs hold no client's response."""
    if is_a(exc, "boto3.S3UploadFailedError"):  # boto3 raises it while handling the reply
        return _rpc_error(exc.__context__)
    if is_a(exc, "botocore.ClientError"):
        reply = exc.response.get("ResponseMetadata", {})
        code = str(exc.response.get("Error", {}).get("Code"))
        statuses = (status for codes, status in _AWS_STATUSES.items() if re.fullmatch(codes, code))
        status = next(statuses, reply.get("HTTPStatusCode", 0))
        kind = f"status {reply.get('HTTPStatusCode')}, {code[:100]!a}"
        return _named(parse_error(status, None, reply.get("HTTPHeaders")), kind)
    if is_a(exc, "grpc.RpcError") and hasattr(exc, "code"):
        pushback = dict(list(exc.trailing_metadata() or ())).get("grpc-retry-pushback-ms")
        # By gRPC's rule, a pushback that is negative or no number means "do not retry".
        headers = () if pushback is None else _wait(pushback) or ((SHOULD_RETRY, "false"),)
        code = exc.code().name
        return _named(parse_error(_GRPC_STATUSES.get(code, 400), None, headers), f"gRPC's {code}")
    return None


def _named(error: SkillError | None, kind: str) -> SkillError | None:
    """Have the log name what the service sent, and not the status that we chose for it."""
    if error:
        mark_received(error, kind)
    return error


def exact_wait(headers: Headers) -> tuple[tuple[str, str], ...]:
    """Return the wait in OpenAI's and Azure's retry-after-ms, if any, as a Retry-After header."""
    return _wait(header_value(headers, "retry-after-ms"))


def _wait(milliseconds: str | None) -> tuple[tuple[str, str], ...]:
    """Return a wait in milliseconds as a Retry-After header, or nothing if it is no number."""
    whole = (milliseconds or "").partition(".")[0]
    return (("Retry-After", f"{float(whole) / 1000:.3f}"),) if whole.isdecimal() else ()


def _failure(exc: Any) -> _Failure | None:
    failure = _by_class(exc)
    if failure is None:
        return None
    held = list(held_exceptions(exc))
    if any(is_a(inner, "ssl.SSLCertVerificationError") for inner in held):
        return _Failure.CERTIFICATE
    if is_a(exc, "requests.ConnectionError", "urllib3.MaxRetryError"):  # one class, three failures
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


def _transport_error(exc: BaseException) -> SkillError | None:
    if (failure := _failure(exc)) is None:
        return None
    # As an envelope, because a constructor would add the default hint, which no provider wrote.
    member: dict[str, Any] = {"code": "EXECUTION_TIMEOUT", "message": failure.value}
    if failure is not _Failure.TIMEOUT:
        member = {"code": "ENDPOINT_UNREACHABLE", "details": {"reason": failure.value}}
    error = SkillError.from_dict({"error": member})
    if failure is _Failure.CERTIFICATE:
        set_level(error, Level.NEVER)
    mark_received(error, f"{failure.value.lower()} ({type(exc).__name__})", exc)
    return error
