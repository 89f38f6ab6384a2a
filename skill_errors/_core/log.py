"""Our log records. Their messages quote no exception, caller or upstream, but a traceback may."""

import logging
import os
from functools import cache

logger = logging.getLogger("skill_errors")


def log_failure(what: str, exc: BaseException | None = None) -> str:
    """Log a failure under a new `error_id`, and return that id. `exc` adds its traceback."""
    error_id = os.urandom(16).hex()
    logger.warning("%s (error_id %s)", what, error_id, exc_info=exc, extra={"error_id": error_id})
    return error_id


@cache
def warn_of_changed_internals(library: str, consequence: str) -> None:
    """Log one warning that a private part of `library` is not what we expected."""
    logger.warning("This version of %s is not as skill_errors expects, so %s", library, consequence)
