"""Whether a call may be repeated: one fact, which the envelope holds."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, Protocol

from .retry import Retry, retry_after_ms

IF_IDEMPOTENT = "retry_if_idempotent"  # the member of `details` that marks a withheld hint

# These codes are never retried, even with a hint.
FINAL_CODES = frozenset(
    (
        "VALIDATION_ERROR",
        "AUTH_REQUIRED",
        "PERMISSION_DENIED",
        "SKILL_NOT_FOUND",
        "VERSION_INCOMPATIBLE",
    )
)
# These need no hint.
RETRYABLE_CODES = ("EXECUTION_TIMEOUT", "ENDPOINT_UNREACHABLE")


class Repeat(IntEnum):
    """Who may repeat a failed call. A greater member allows more."""

    NEVER = 0
    IF_IDEMPOTENT = 1
    YES = 2


class Envelope(Protocol):
    """The members of an error that hold the fact."""

    code: str
    details: dict[str, Any]
    retry: Retry | None


def repeat_of(error: Envelope) -> Repeat:
    """Read the fact. The status and headers play no part, as a queue would lose them."""
    if error.code in FINAL_CODES:
        return Repeat.NEVER
    if error.retry is None:
        by_code = error.code in RETRYABLE_CODES or error.code == "TOO_MANY_REQUESTS"
        return Repeat.YES if by_code else Repeat.NEVER
    if error.retry.max_attempts != 0:
        return Repeat.YES
    return Repeat.IF_IDEMPOTENT if error.details.get(IF_IDEMPOTENT) is True else Repeat.NEVER


def set_repeat(error: Envelope, repeat: Repeat) -> None:
    """Write the fact, unless the envelope already says it. A suggested delay is kept."""
    if repeat_of(error) is repeat or error.code in FINAL_CODES:
        return
    delay = error.retry.suggested_delay_ms if error.retry else None
    error.retry = Retry(delay, None if repeat is Repeat.YES else 0)
    error.details = {name: v for name, v in error.details.items() if name != IF_IDEMPOTENT}
    if repeat is Repeat.IF_IDEMPOTENT:
        error.details[IF_IDEMPOTENT] = True


def limit_repeat(error: Envelope, most: Repeat) -> None:
    """Allow no more than `most`."""
    set_repeat(error, min(repeat_of(error), most))


def repeat_by_status(status: int, headers: Iterable[tuple[str, str]]) -> Repeat:
    """Judge a response that brought no hint, and no code of the protocol."""
    if status == 429 or (status == 503 and retry_after_ms(headers) is not None):
        return Repeat.YES
    # A gateway that sends one of these cannot know whether the skill ran.
    return Repeat.IF_IDEMPOTENT if status in (408, 502, 503, 504) else Repeat.NEVER
