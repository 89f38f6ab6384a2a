"""What our caller is told when a service that we called has failed."""

from . import marks
from .decision import lower
from .errors import EndpointUnreachableError, ExecutionTimeoutError, SkillError
from .levels import Level, has_own_hint, is_forbidden, level_of, set_level
from .log import log_upstream_failure
from .retry import ATTEMPTS_AFTER_A_WAIT, RETRYABLE_CODES, Retry, retry_after_ms


def is_outage(failure: SkillError) -> bool:
    """Return whether another service has failed. If it has refused our call, the bug is ours."""
    return failure.status in (408, 429) or failure.status >= 500 or failure.code in RETRYABLE_CODES


def relay(failure: SkillError, exc: BaseException) -> SkillError:
    """Log another service's outage, and return our 502 or 504, which has nothing of its text.

    `exc` is the exception that told of the failure. The error has the service's wait as its delay.
    Its hint is withheld, until `decide` finds that the request is declared safe, or forbids a
    retry if the service's does.
    """
    details = {"error_id": log_upstream_failure(marks.summary_of(failure), exc)}
    error: SkillError
    if failure.status in (408, 504) or isinstance(failure, ExecutionTimeoutError):
        error = ExecutionTimeoutError("An upstream service timed out", details=details)
    else:
        error = EndpointUnreachableError("An upstream service failed", status=502, details=details)
    marks.set_from_library(error)
    failure = lower(failure)
    if (wait := _wait_of(failure)) is not None:
        error.retry = Retry(wait, ATTEMPTS_AFTER_A_WAIT)
        error._attempts = ATTEMPTS_AFTER_A_WAIT
    set_level(error, Level.NEVER if is_forbidden(failure) else Level.IF_IDEMPOTENT)
    return lower(error, exc)


def _wait_of(failure: SkillError) -> float | None:
    """Return the milliseconds that a service asked us to wait, by its header or by its hint."""
    if (wait := retry_after_ms(failure.headers)) is not None:
        return wait
    if failure.retry and has_own_hint(failure) and level_of(failure) is Level.ALWAYS:
        return failure.retry.suggested_delay_ms
    return None
