"""Our log records. Their messages quote no exception, caller or upstream, but a traceback may."""

import logging
import os
import sys
from functools import cache

from .tracebacks import safe_traceback

_FAILURE = "%s (error_id %s)"


def logger() -> logging.Logger:
    """Return our logger. It is made late, as `dictConfig` disables the loggers that exist."""
    return logging.getLogger("skill_errors")


def log_failure(what: str, exc: BaseException | None = None) -> str:
    """Log a failure under a new `error_id`, and return that id. `exc` adds its traceback."""
    error_id = os.urandom(16).hex()
    logger().warning(_FAILURE, what, error_id, exc_info=exc, extra={"error_id": error_id})
    return error_id


def log_upstream_failure(what: str, exc: BaseException) -> str:
    """Do as `log_failure` does, with the traceback as text that holds no secret of the call.

    From `exc_info`, a monitor would read the frames' variables, which hold the client's keys.
    """
    error_id = os.urandom(16).hex()
    if (log := logger()).isEnabledFor(logging.WARNING):
        path, line, function, _ = log.findCaller()
        arguments, extra = (f"An upstream failed: {what}", error_id), {"error_id": error_id}
        record = log.makeRecord(
            log.name, logging.WARNING, path, line, _FAILURE, arguments, None, function, extra
        )
        record.exc_text = safe_traceback(exc)
        log.handle(record)
    return error_id


def report_to_sentry(exc: BaseException) -> None:
    """Show Sentry, if it is in use, a crash that we cannot raise on to it. It reads no log."""
    if sentry := sys.modules.get("sentry_sdk"):
        sentry.capture_exception(exc)  # it drops an exception that it has already reported


@cache
def warn_of_changed_internals(library: str, consequence: str) -> None:
    """Log one warning that a private part of `library` is not what we expected."""
    logger().warning(
        "This version of %s is not as skill_errors expects, so %s", library, consequence
    )
