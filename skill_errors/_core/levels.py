"""Who may retry an error, as its hint says, and how to make the hint say something else."""

from enum import IntEnum
from typing import Any, TypeVar

from .headers import header_value
from .retry import (
    ATTEMPTS_AFTER_A_WAIT,
    FINAL_CODES,
    IF_IDEMPOTENT,
    RETRYABLE_CODES,
    SHOULD_RETRY,
    Retry,
    retry_after_ms,
    whole_seconds,
)


class Level(IntEnum):
    """Who may retry a failed call. A greater level allows more."""

    # The hint forbids a retry, with a `max_attempts` of 0, or the error is one that nobody retries.
    NEVER = 0
    # The hint is withheld: `max_attempts` is 0, and `details.retry_if_idempotent` is true. Only a
    # consumer that knows its call to be safe retries.
    IF_IDEMPOTENT = 1
    # The hint invites a retry: `max_attempts` is above 0.
    ALWAYS = 2


class HintedError(Exception):
    """The attributes of `SkillError` that the rules for retries read and change."""

    code: str
    status: int
    details: dict[str, Any]
    retry: Retry | None
    headers: tuple[tuple[str, str], ...]

    # Whether the class's `retry` was set by the application, and is not the protocol's default.
    _class_has_own_hint = False
    # The `max_attempts` to use if a withheld hint becomes an invitation.
    _attempts: int | None = None


Error = TypeVar("Error", bound=HintedError)


def has_own_hint(error: HintedError) -> bool:
    """Return whether the error has a hint other than the protocol's default for its code."""
    # The default is only ever a class attribute, so the answer is the same after a pickle.
    is_set = "retry" in vars(error) or error._class_has_own_hint
    return is_set and error.retry is not None


def level_of(error: HintedError) -> Level:
    """Return who may retry by the envelope alone, which has neither the status nor the headers."""
    if error.code in FINAL_CODES:
        return Level.NEVER
    if error.retry is None:
        by_code = error.code in RETRYABLE_CODES or error.code == "TOO_MANY_REQUESTS"
        return Level.ALWAYS if by_code else Level.NEVER
    if error.retry.max_attempts != 0:
        return Level.ALWAYS
    return Level.IF_IDEMPOTENT if error.details.get(IF_IDEMPOTENT) is True else Level.NEVER


def level_over_http(error: HintedError) -> Level:
    """Return who may retry the error's response. Without a hint, its status and headers count."""
    if error.retry is not None or error.code in FINAL_CODES:
        return level_of(error)
    return level_without_hint(error, error.status, trust_code=True)


def level_without_hint(error: HintedError, status: int, *, trust_code: bool) -> Level:
    """Return who may retry by the headers and `status`, and by the code if it is to be trusted."""
    if _has_forbidding_header(error):
        return Level.NEVER
    has_wait = status == 503 and retry_after_ms(error.headers) is not None
    if status == 429 or has_wait or (trust_code and error.code in RETRYABLE_CODES):
        return Level.ALWAYS
    # A gateway that sends one of these cannot know whether the skill ran.
    return Level.IF_IDEMPOTENT if status in (408, 502, 503, 504, 529) else Level.NEVER


def is_forbidden(error: HintedError) -> bool:
    """Return whether a hint or a header forbids a retry. A missing hint does not count."""
    if error.retry is None:
        return _has_forbidding_header(error)
    return level_of(error) is Level.NEVER


def _has_forbidding_header(error: HintedError) -> bool:
    return header_value(error.headers, SHOULD_RETRY).lower() == "false"


def copy_of(error: Error) -> Error:
    """Return a copy to change, as the application may raise one instance in many requests."""
    given = super(HintedError, error).args  # `SkillError.args` adds the state, by making a copy
    twin = type(error).__new__(type(error), *given)
    vars(twin).update(vars(error))
    return twin


# The functions below change their argument, so they are for a new error or a copy.


def set_level(error: HintedError, level: Level) -> None:
    """Make the envelope say `level`, unless it does already. A suggested delay is kept."""
    if error.code in FINAL_CODES or level_of(error) is level:
        return
    delay = error.retry.suggested_delay_ms if error.retry else None
    error.retry = Retry(delay, None if level is Level.ALWAYS else 0)
    error.details = {name: v for name, v in error.details.items() if name != IF_IDEMPOTENT}
    if level is Level.IF_IDEMPOTENT:
        error.details[IF_IDEMPOTENT] = True


def withhold(error: HintedError) -> None:
    """Withhold the hint, unless nobody may retry the error anyway."""
    if level_over_http(error) is not Level.NEVER:
        set_level(error, Level.IF_IDEMPOTENT)


def forbid(error: HintedError) -> None:
    """Make the hint forbid a retry. An error that has no hint gets one, unless it is a refusal."""
    if error.code not in FINAL_CODES:
        error.retry = error.retry or Retry()  # or `set_level` would leave it without any hint
        set_level(error, Level.NEVER)


def follow_headers(error: HintedError) -> None:
    """Make the hint agree with the error's own Retry-After and x-should-retry headers."""
    if _has_forbidding_header(error):
        set_level(error, Level.NEVER)
        return
    if (wait := retry_after_ms(error.headers)) is None:
        return
    if error.retry and has_own_hint(error):
        if wait > whole_seconds(error.retry) * 1000:  # both were given, and the longer one holds
            error.retry = Retry(wait, error.retry.max_attempts)
    elif error.status in (408, 429) or error.status >= 500:
        error.retry = Retry(wait, ATTEMPTS_AFTER_A_WAIT)
