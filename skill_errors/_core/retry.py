"""The retry hint, and how it is read from an envelope or from a Retry-After header."""

import math
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from .headers import header_value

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
RETRYABLE_CODES = ("EXECUTION_TIMEOUT", "ENDPOINT_UNREACHABLE")  # these need no hint
SHOULD_RETRY = "x-should-retry"  # the OpenAI and Anthropic clients obey this header

_LARGEST = 2**53 - 1  # the largest integer that every JSON reader keeps exact
_SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")


def check_number(name: str, value: object, *, least: float = 0, whole: bool = False) -> None:
    """Raise unless the argument is a finite number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, int | float) or (whole and value % 1):
        raise TypeError(f"{name} must be a {'whole ' if whole else ''}number, not {value!r}")
    if not least <= value <= _LARGEST:
        raise ValueError(f"{name} must be finite and at least {least}, not {value!r}")


def check_idempotent(value: object) -> None:
    """Raise unless the argument is a bool. The text "false" would count as true."""
    if type(value) is not bool:
        raise TypeError(f"idempotent must be True or False, not {value!r}")


@dataclass(frozen=True, slots=True)
class Retry:
    """A retry hint, which tells the consumer whether it may repeat the call, and how soon.

    A number that is left out is taken from the error class's default.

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

    def to_dict(self) -> dict[str, Any]:
        """Return the envelope's `retry` member."""
        member: dict[str, Any] = {}
        if self.suggested_delay_ms is not None:
            member["suggested_delay_ms"] = self.suggested_delay_ms
        if self.max_attempts is not None:
            member["max_attempts"] = self.max_attempts
        return member


# The protocol's default hints, which its examples have.
TIMEOUT_HINT = Retry(suggested_delay_ms=5000, max_attempts=3)
UNREACHABLE_HINT = Retry(suggested_delay_ms=2000, max_attempts=5)
ATTEMPTS_AFTER_A_WAIT = 3  # for a hint that is made from Retry-After
_USUAL_NUMBERS = Retry(suggested_delay_ms=1000, max_attempts=3)  # for any other code


def check_hint(hint: Retry) -> Retry:
    """Return a `retry` argument, or raise if it has another type."""
    if not isinstance(hint, Retry):
        raise TypeError(f"retry must be a Retry, not {type(hint).__name__}")
    return hint


def complete(hint: Retry, default: Retry | None) -> Retry:
    """Return `hint` with both numbers, taking those that it lacks from `default`."""
    if check_hint(hint).suggested_delay_ms is not None and hint.max_attempts is not None:
        return hint
    default = complete(default, None) if default else _USUAL_NUMBERS
    return replace(default, **hint.to_dict())


def read_hint(member: object) -> Retry | None:
    """Return the hint in an envelope's `retry` member, without any number that makes no sense."""
    if not isinstance(member, dict):
        return None
    delay = _sensible(member.get("suggested_delay_ms"))
    attempts = _sensible(member.get("max_attempts"))
    if member and delay is None and attempts is None:
        return None
    return Retry(delay, None if attempts is None else int(attempts))


def _sensible(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and value >= 0:
        return min(value, _LARGEST)
    return None


# Retry-After


def retry_after_ms(headers: Iterable[tuple[str, str]]) -> int | None:
    """Return the wait that Retry-After asks for, or None if it is absent or garbage."""
    if not (text := header_value(headers, "retry-after")):
        return None
    seconds = float(text) if _SECONDS.fullmatch(text) else _seconds_until(text)
    return None if seconds is None else round(min(seconds * 1000, _LARGEST))


def _seconds_until(date: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz  # slow to import, and seldom needed

    try:
        parts = parsedate_tz(date)
        return None if parts is None else max(mktime_tz(parts) - time.time(), 0)
    except (ValueError, OverflowError, IndexError):
        return None


def whole_seconds(hint: Retry) -> int:
    """Return the hint's delay as Retry-After writes it."""
    return math.ceil((hint.suggested_delay_ms or 0) / 1000)
