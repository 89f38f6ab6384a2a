"""Retry hints, and the rules for who may retry a failed call."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Protocol

LARGEST = 2**53 - 1  # the largest integer that every JSON reader keeps exact

_SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")


def check_number(name: str, value: object, *, least: float = 0, whole: bool = False) -> None:
    """Refuse an argument that is not a finite number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, int | float) or (whole and value % 1):
        raise TypeError(f"{name} must be a {'whole ' if whole else ''}number, not {value!r}")
    if not least <= value <= LARGEST:
        raise ValueError(f"{name} must be finite and at least {least}, not {value!r}")


def check_idempotent(value: object) -> None:
    """Refuse the likes of "false", which would count as true."""
    if type(value) is not bool:
        raise TypeError(f"idempotent must be True or False, not {value!r}")


@dataclass(frozen=True, slots=True)
class Retry:
    """The provider's word that a call may be repeated.

    An error fills in a number that is left out.

    Args:
        suggested_delay_ms: The first wait. Retry number n waits this times `2**(n-1)`.
        max_attempts: The number of retries after the failed call, so 0 means "do not retry".

    Raises:
        TypeError, ValueError: A number is negative, not finite, or of another type.
    """

    suggested_delay_ms: float | None = None
    max_attempts: int | None = None

    def __post_init__(self) -> None:
        if self.suggested_delay_ms is not None:
            check_number("suggested_delay_ms", self.suggested_delay_ms)
        if self.max_attempts is not None:
            check_number("max_attempts", self.max_attempts, whole=True)
            object.__setattr__(self, "max_attempts", int(self.max_attempts))  # JSON may say 3.0

    def to_dict(self) -> dict[str, float]:
        """Give the wire form."""
        numbers = {"suggested_delay_ms": self.suggested_delay_ms, "max_attempts": self.max_attempts}
        return {name: number for name, number in numbers.items() if number is not None}


_USUAL = Retry(suggested_delay_ms=1000, max_attempts=3)


def check_hint(hint: Retry) -> Retry:
    """Refuse a `retry` argument of another type."""
    if not isinstance(hint, Retry):
        raise TypeError(f"retry must be a Retry, not {type(hint).__name__}")
    return hint


def complete(hint: Retry, default: Retry | None) -> Retry:
    """Fill in the numbers that `hint` lacks: a hint that we write has both."""
    delay, attempts = check_hint(hint).suggested_delay_ms, hint.max_attempts
    if delay is not None and attempts is not None:
        return hint
    default = complete(default, None) if default else _USUAL
    return Retry(
        default.suggested_delay_ms if delay is None else delay,
        default.max_attempts if attempts is None else attempts,
    )


def read_hint(member: object) -> Retry | None:
    """Read a stranger's `retry` member, keeping only the numbers that make sense."""
    if not isinstance(member, dict):
        return None
    delay = _sensible(member.get("suggested_delay_ms"))
    attempts = _sensible(member.get("max_attempts"))
    if member and delay is None and attempts is None:
        return None
    return Retry(delay, None if attempts is None else int(attempts))


def _sensible(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and value >= 0:
        return min(value, LARGEST)
    return None


def retry_after_ms(headers: Iterable[tuple[str, str]]) -> int | None:
    """Give the wait that Retry-After asks for, or None if it is absent or garbage."""
    text = next((value.strip() for name, value in headers if name.lower() == "retry-after"), "")
    if not text:
        return None
    seconds = float(text) if _SECONDS.fullmatch(text) else _seconds_until(text)
    return None if seconds is None else round(min(seconds * 1000, LARGEST))


def hint_from_header(status: int, headers: Iterable[tuple[str, str]]) -> Retry | None:
    """Turn the Retry-After of a 429 or a 5xx into a hint."""
    delay = retry_after_ms(headers) if status == 429 or status >= 500 else None
    return None if delay is None else Retry(suggested_delay_ms=delay, max_attempts=3)


def _seconds_until(date: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz  # slow to import, and seldom needed

    try:
        parts = parsedate_tz(date)
        return None if parts is None else max(mktime_tz(parts) - time.time(), 0)
    except (ValueError, OverflowError, IndexError):
        return None


# Whether a call may be repeated: one fact, which the envelope holds.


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


# Opening the errors that earlier releases pickled.


FORMAT = 2  # format 1, of release 0.1.0, has no number in it


def upgrade_format_1(error: Any) -> None:
    """Move what private flags and the status said about a retry into the envelope."""
    flag = vars(error).pop("_repeat", "always")
    redirected = vars(error).pop("_redirected", False)
    if error.code in FINAL_CODES or (error.retry and error.retry.max_attempts == 0):
        was = Repeat.NEVER
    elif error.status == 429 or (error.status == 503 and retry_after_ms(error.headers) is not None):
        was = Repeat.YES
    elif flag == "if idempotent":
        was = Repeat.IF_IDEMPOTENT
    else:
        hinted = error.code in RETRYABLE_CODES or error.retry is not None
        was = Repeat.YES if hinted and flag == "always" else Repeat.NEVER
    if redirected:
        was = min(was, Repeat.IF_IDEMPOTENT)
    # A provider's own error gains no hint, as that would change what it sends.
    (set_repeat if error._origin == "received" else limit_repeat)(error, was)
