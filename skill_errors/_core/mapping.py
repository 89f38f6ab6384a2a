"""The errors that stand for a framework's exceptions and for other services' failures."""

from .encoding import plain
from .errors import (
    EndpointUnreachableError,
    ExecutionTimeoutError,
    SkillError,
    error_for,
    may_retry,
)
from .headers import Headers, pairs
from .retry import NO_RETRY, complete, hint_from_header
from .status import code_for


def http_error(
    status: int, detail: object = None, headers: Headers | None = None
) -> SkillError | None:
    """Make the error for a framework's HTTP exception, or None below 400.

    `detail` is what the application gave the exception. A text becomes the message, and a
    structure the details.
    """
    if status < 400:
        return None
    detail = None if detail is None else plain(detail)
    error = error_for(code_for(status), detail if detail and isinstance(detail, str) else None)
    error.status = int(status)
    if isinstance(detail, dict | list):
        error.details = detail if isinstance(detail, dict) else {"errors": detail}
    if headers:
        error.headers = pairs(headers)
    if hint := hint_from_header(error.status, error.headers):
        error.retry = hint
    elif status in (408, 502, 504):  # the call may have run
        error.retry = complete(NO_RETRY, error.retry)
    return error


def relay(received: SkillError, *, idempotent: bool = False) -> SkillError | None:
    """Say what another service's error means to our own caller, or None if it is our bug."""
    kind: type[SkillError]
    if isinstance(received, ExecutionTimeoutError):
        kind, status, message = ExecutionTimeoutError, 504, "An upstream service timed out"
    elif (
        received.status == 429 or received.status >= 500 or received.code == "ENDPOINT_UNREACHABLE"
    ):
        kind, status, message = EndpointUnreachableError, 502, "An upstream service failed"
    else:
        return None
    hint = hint_from_header(received.status, received.headers)
    forbidden = received.retry is not None and received.retry.max_attempts == 0
    asked = hint is not None and not (forbidden or received._redirected)
    if not (asked or may_retry(received, idempotent=idempotent)):
        hint = NO_RETRY
    error = kind(message, status=status, retry=hint)
    error._origin = "settled"
    return error
