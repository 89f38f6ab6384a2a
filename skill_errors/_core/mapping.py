"""The error that stands for a framework's HTTP exception."""

from .encoding import plain
from .errors import SkillError, error_for
from .headers import Headers, pairs
from .repeat import Repeat, limit_repeat
from .retry import hint_from_header
from .status import code_for


def http_error(
    status: int, detail: object = None, headers: Headers | None = None
) -> SkillError | None:
    """Make the error for a framework's HTTP exception, or give None below 400.

    Args:
        status: The exception's status, which is kept.
        detail: What the application gave the exception. A text becomes the message, and a
            structure the details. Pass None for the framework's own text.
        headers: The exception's headers. A Retry-After among them becomes the hint.

    Raises:
        ValueError: A header's name is not valid.
    """
    if status < 400:
        return None
    detail = plain(detail)
    error = error_for(code_for(status), detail if detail and isinstance(detail, str) else None)
    error.status = int(status)
    if isinstance(detail, dict | list):
        error.details = detail if isinstance(detail, dict) else {"errors": detail}
    if headers:
        error.headers = pairs(headers)
    if hint := hint_from_header(status, error.headers):
        error.retry = hint
    elif error.retry:  # the code's default, though nobody said that a retry is safe
        limit_repeat(error, Repeat.IF_IDEMPOTENT)
    return error
