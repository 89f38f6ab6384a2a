"""What another service's error becomes for our own caller, and the hint of an error that we make.

A retry repeats the whole handler, and we cannot know what that has already done. So only the
provider's declaration invites one. A declaration is a `Retry`, or None if there is none.
"""

from .errors import EndpointUnreachableError, ExecutionTimeoutError, SkillError
from .log import log_failure
from .repeat import RETRYABLE_CODES, Repeat, repeat_of, set_repeat
from .retry import Retry, complete, hint_from_header


def is_outage(received: SkillError) -> bool:
    """Tell the other service's failure from our own mistake in calling it, which is a crash."""
    status = received.status
    return status in (408, 429) or status >= 500 or received.code in RETRYABLE_CODES


def relay(received: SkillError, declared: Retry | None) -> SkillError:
    """Log an outage, and make our own 502 or 504 for it. Nothing of its text is passed on."""
    wait = hint_from_header(received.status, received.headers)
    details = {"error_id": log_failure(f"An upstream failed: {received._summary}")}
    error: SkillError
    if received.status in (408, 504) or isinstance(received, ExecutionTimeoutError):
        error = ExecutionTimeoutError("An upstream service timed out", details=details, retry=wait)
    else:
        message = "An upstream service failed"
        error = EndpointUnreachableError(message, status=502, details=details, retry=wait)
    if received.retry and repeat_of(received) is Repeat.NEVER:  # repeating cannot help
        set_repeat(error, Repeat.NEVER)
    return settle(error, declared)


def settle(error: SkillError, declared: Retry | None) -> SkillError:
    """Give an error that we made the hint that the declaration allows. A ban is never lifted."""
    error._origin = "settled"
    if repeat_of(error) is not Repeat.NEVER:
        set_repeat(error, Repeat.IF_IDEMPOTENT if declared is None else Repeat.YES)
        if declared is not None:
            error.retry = complete(declared, error.retry)
    return error
