"""Opening the errors that earlier releases pickled."""

from typing import Any

from .repeat import FINAL_CODES, RETRYABLE_CODES, Repeat, limit_repeat, set_repeat
from .retry import retry_after_ms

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
