"""Retry hints, and the Retry-After header that goes with them."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass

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
