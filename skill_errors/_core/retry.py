"""Retry hints, and every rule that changes one.

A retry repeats the whole request, so it can charge a card twice. An error's hint therefore does
one of three things, which are the members of `Level`:

- It *invites* a retry: `max_attempts` is above 0. Only the application can ask for that, as by
  sending Retry-After, or by raising a timeout or an unreachable error itself.
- It is *withheld*: `max_attempts` is 0, and `details.retry_if_idempotent` is true. Only a consumer
  that knows its call to be safe retries. An error starts out so if it is made by `deadline`,
  `upstream` or the `exceptions` option, or for a framework's 408, 502, 503 or 504.
- It *forbids* a retry: `max_attempts` is 0, and nobody retries.

An error without a hint is judged by its code, and then by its status.

A `deadline` is *declared* if it has `idempotent=True` or an inviting `retry=`. A *ban* is
`retry=Retry(max_attempts=0)` on `deadline` or `upstream`, and makes every hint beneath it forbid.

`decide` runs once, as the response is made. Nothing else turns a withheld hint into an invitation.
"""

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal, TypeVar

from .headers import header_value
from .introspection import chain_of, leaves_of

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

# The attribute of an exception that holds the declared deadlines that it has passed through.
_DECLARED = "_skill_errors_declared"
# The attribute that marks an exception which has passed through a ban.
_BANNED = "_skill_errors_banned"
# The attribute that marks an exception from a stream, which is raised after the view has run.
MID_STREAM = "_skill_errors_mid_stream"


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
    """A retry hint, which tells the consumer that repeating the call is safe, and how soon.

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
        numbers = {"suggested_delay_ms": self.suggested_delay_ms, "max_attempts": self.max_attempts}
        return {name: number for name, number in numbers.items() if number is not None}


TIMEOUT_HINT = Retry(suggested_delay_ms=5000, max_attempts=3)
UNREACHABLE_HINT = Retry(suggested_delay_ms=2000, max_attempts=5)
_DEFAULT_HINT = Retry(suggested_delay_ms=1000, max_attempts=3)


class HintedError(Exception):
    """The attributes of `SkillError` that the rules in this module read and change."""

    code: str
    status: int
    details: dict[str, Any]
    retry: Retry | None
    headers: tuple[tuple[str, str], ...]

    # Who made the error:
    # - "application": the application's own code
    # - "document": `from_dict`, or a function that validates a document
    # - "service": another service, from which we received it
    # - "library": `deadline` or `upstream`
    _origin: Literal["application", "document", "service", "library"] = "application"
    # The `max_attempts` to use if the withheld hint becomes an invitation.
    _attempts: int | None = None


Error = TypeVar("Error", bound=HintedError)
# The hints of declared deadlines. Each key is an object that identifies one `deadline` decorator.
Declarations = Mapping[object, Retry]


# Reading hints


class Level(IntEnum):
    """Who may retry a failed call. A greater level allows more."""

    NEVER = 0  # forbidden
    IF_IDEMPOTENT = 1  # withheld
    ALWAYS = 2  # invited


def level_of(error: HintedError) -> Level:
    """Return who may retry. The status and headers are not read, as `to_dict` loses them."""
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
    return _level_without_hint(error, error.status, by_code=True)


def _level_without_hint(error: HintedError, status: int, by_code: bool) -> Level:
    """Return who may retry by the headers and `status`, and by the code if `by_code` is set."""
    if _header_forbids(error):
        return Level.NEVER
    has_wait = status == 503 and retry_after_ms(error.headers) is not None
    if status == 429 or has_wait or (by_code and error.code in RETRYABLE_CODES):
        return Level.ALWAYS
    # A gateway that sends one of these cannot know whether the skill ran.
    return Level.IF_IDEMPOTENT if status in (408, 502, 503, 504, 529) else Level.NEVER


def _header_forbids(error: HintedError) -> bool:
    return header_value(error.headers, SHOULD_RETRY).lower() == "false"


def _is_forbidden(error: HintedError) -> bool:
    """Return whether a hint or a header forbids a retry. A missing hint does not count."""
    return _header_forbids(error) if error.retry is None else level_of(error) is Level.NEVER


def _has_own_invitation(error: HintedError) -> bool:
    """Return whether the hint invites a retry, and is not just the default for its code."""
    hint = error.retry
    is_default = hint is TIMEOUT_HINT or hint is UNREACHABLE_HINT
    return hint is not None and not is_default and hint.max_attempts != 0


def check_hint(hint: Retry) -> Retry:
    """Return a `retry` argument, or raise if it has another type."""
    if not isinstance(hint, Retry):
        raise TypeError(f"retry must be a Retry, not {type(hint).__name__}")
    return hint


def complete(hint: Retry, default: Retry | None) -> Retry:
    """Return `hint` with both numbers, taking those that it lacks from `default`."""
    if check_hint(hint).suggested_delay_ms is not None and hint.max_attempts is not None:
        return hint
    default = complete(default, None) if default else _DEFAULT_HINT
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


def follow_headers(error: HintedError) -> None:
    """Make the hint agree with the error's own Retry-After and x-should-retry headers."""
    if _header_forbids(error):
        set_level(error, Level.NEVER)
        return
    if (wait := retry_after_ms(error.headers)) is None:
        return
    if (hint := error.retry) and (_has_own_invitation(error) or hint.max_attempts == 0):
        if wait > whole_seconds(hint) * 1000:  # both were given, and the longer one holds
            error.retry = Retry(wait, hint.max_attempts)
    elif error.status in (408, 429) or error.status >= 500:
        error.retry = Retry(wait, 3)


# Changing the hint of an error that has just been made


def set_level(error: HintedError, level: Level) -> None:
    """Make the envelope say `level`, unless it does already. A suggested delay is kept."""
    if level_of(error) is not level:
        _write_level(error, level)


def _write_level(error: HintedError, level: Level) -> None:
    if error.code in FINAL_CODES:
        return
    delay = error.retry.suggested_delay_ms if error.retry else None
    error.retry = Retry(delay, None if level is Level.ALWAYS else 0)
    error.details = {name: v for name, v in error.details.items() if name != IF_IDEMPOTENT}
    if level is Level.IF_IDEMPOTENT:
        error.details[IF_IDEMPOTENT] = True


def follow_status(error: HintedError, status: int, is_envelope: bool) -> None:
    """Derive a hint from a received response's status and headers, if it came without one."""
    if not is_envelope:
        error.retry = None  # the code's default is an invitation, and nobody wrote one
    if error.retry is None:
        set_level(error, _level_without_hint(error, status, by_code=is_envelope))


def withhold(error: HintedError) -> None:
    """Withhold the hint of an error that some consumer would otherwise retry."""
    if level_over_http(error) is not Level.NEVER:
        set_level(error, Level.IF_IDEMPOTENT)


def withhold_by_default(error: HintedError) -> None:
    """Withhold the hint, unless the application wrote an invitation."""
    if not _has_own_invitation(error):
        withhold(error)


def withhold_for_upstream(error: HintedError, failure: HintedError) -> None:
    """Copy into our error the wait that an upstream's `failure` asks for, and invite no retry."""
    wait: float | None = retry_after_ms(failure.headers)
    if wait is None and failure.retry and _has_own_invitation(failure):
        wait = failure.retry.suggested_delay_ms
    if wait is not None:
        error.retry, error._attempts = Retry(wait, 3), 3
    set_level(error, Level.NEVER if _is_forbidden(failure) else Level.IF_IDEMPOTENT)


# Exceptions that leave a `deadline` or an `upstream` block


def note_declarations(exc: BaseException, declarations: Declarations) -> None:
    """Record which declared deadlines an exception is leaving, for `decide` to read."""
    for leaf in leaves_of(exc):
        vars(leaf).pop(_DECLARED, None)
        if declarations:
            vars(leaf)[_DECLARED] = declarations


def apply_ban(exc: BaseException) -> BaseException:
    """Return what to raise in place of `exc`, so that its response forbids a retry."""
    if isinstance(exc, HintedError) and not (exc.code in FINAL_CODES or _is_forbidden(exc)):
        return _forbidding(exc).with_traceback(exc.__traceback__)
    vars(exc)[_BANNED] = True  # an error that is derived from it will forbid a retry
    return exc


def _forbidding(error: Error) -> Error:
    error = copy_of(error)
    _write_level(error, Level.NEVER)
    return error


def copy_of(error: Error) -> Error:
    """Return a copy to change, as the application may raise one instance in many requests."""
    twin = type(error).__new__(type(error), *super(HintedError, error).args)
    vars(twin).update(vars(error))
    return twin


def stored_state(error: HintedError) -> dict[str, Any]:
    """Return the attributes to pickle, without `_DECLARED`, which is valid for one request."""
    return {name: value for name, value in vars(restrict(error)).items() if name != _DECLARED}


# Deciding the hint that is sent


def restrict(error: Error, exc: BaseException | None = None) -> Error:
    """Return `error`, or a copy that is no more retryable than the exceptions behind it.

    A cause that forbids a retry makes the copy forbid one. A cause that is withheld, or is another
    service's error, makes it withheld. An error with an invitation of its own ignores its causes,
    but not a ban that `exc` passed through.

    `exc` is the exception that the error was made for, if that is not the error itself.
    """
    if error.code in FINAL_CODES or error._origin == "service":
        return error
    exc = error if exc is None else exc
    if _BANNED in vars(exc):
        return _forbidding(error)
    has_cause = exc is not error or exc.__cause__ or exc.__context__
    if not has_cause or _has_own_invitation(error) or level_over_http(error) is Level.NEVER:
        return error
    # An error that only rewords an earlier failure is no safer to retry than that failure.
    causes = [cause for cause in chain_of(exc) if cause is not error]
    errors = [cause for cause in causes if isinstance(cause, HintedError)]
    if any(map(_forbids, causes)):
        return _forbidding(error)
    if any(e._origin == "service" or level_of(e) is Level.IF_IDEMPOTENT for e in errors):
        withhold(error := copy_of(error))
    return error


def is_rate_limit(error: HintedError, exc: BaseException | None) -> bool:
    """Return whether this is a 429 with no sign that the view has already run."""
    return error.status == 429 and not any(
        hasattr(each, MID_STREAM) or _forbids(each) for each in chain_of(exc or error)
    )


def _forbids(exc: BaseException) -> bool:
    return _BANNED in vars(exc) or (isinstance(exc, HintedError) and _is_forbidden(exc))


def decide(
    error: Error,
    exc: BaseException | None,
    is_banned: bool,
    declared_hint: Callable[[Declarations], Retry | None],
) -> Error:
    """Return the error with the hint that its response is to have.

    Args:
        error: The error, as it was raised or made.
        exc: The exception that it answers, if there was one.
        is_banned: Whether the request's view, or a running deadline, forbids a retry.
        declared_hint: Takes the declared deadlines that `exc` passed through. Returns a hint if
            one of them is on the request's view, or if the `idempotent` option covers the request.
    """
    error = _forbidding(error) if is_banned else restrict(error, exc)
    if level_over_http(error) is not Level.IF_IDEMPOTENT:
        return error
    if error.retry is None:  # a code of the application's own, with a status such as 503
        withhold(error := copy_of(error))
    # In a group, a deadline counts only if every member passed through it.
    first, *others = (vars(leaf).get(_DECLARED, {}) for leaf in leaves_of(exc or error))
    hint = declared_hint({k: v for k, v in first.items() if all(k in other for other in others)})
    if hint is None:
        return error
    _write_level(error := copy_of(error), Level.ALWAYS)
    usual = complete(Retry(max_attempts=error._attempts), type(error).retry)
    error.retry = complete(hint, complete(error.retry or usual, usual))
    return error


# Pickles of earlier releases


def upgrade(error: HintedError, stored_format: int) -> None:
    """Move what the private attributes of an old pickle said about a retry into its envelope."""
    state = vars(error)
    origins = {"received": "service", "settled": "library"}
    # Neither format tells the application's error from one that was read from a document.
    state["_origin"] = origins.get(state.get("_origin", ""), "document")
    if (declared := state.pop("_declared", None)) and declared.max_attempts == 0:
        state[_BANNED] = True
    if stored_format > 1:
        return
    flag, redirected = state.pop("_repeat", "always"), state.pop("_redirected", False)
    if error.code in FINAL_CODES or (error.retry and error.retry.max_attempts == 0):
        was = Level.NEVER
    elif _level_without_hint(error, error.status, by_code=False) is Level.ALWAYS:
        was = Level.ALWAYS
    elif flag == "if idempotent":
        was = Level.IF_IDEMPOTENT
    else:
        hinted = error.code in RETRYABLE_CODES or error.retry is not None
        was = Level.ALWAYS if hinted and flag == "always" else Level.NEVER
    if redirected:
        was = min(was, Level.IF_IDEMPOTENT)
    # The application's own error never becomes more retryable than its envelope says.
    set_level(error, was if error._origin == "service" else min(was, level_of(error)))
