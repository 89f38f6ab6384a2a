"""Making sure that a retry does not send a file that the first attempt has read."""

from collections.abc import Iterator
from contextlib import suppress
from os import SEEK_END
from typing import Any

from skill_errors._core.class_names import is_a

_REPEATABLE = (bytes, bytearray, memoryview, str, list, tuple, type(None))


def rewind(outcome: Any) -> bool:
    """Rewind the file that a failed call sent, and tell whether its body can be sent again.

    `outcome` is the call's response or exception. Only httpx and requests show us the body.
    """
    for request in _requests(outcome):
        source = _source(request)
        # A file that the caller has closed was opened for this attempt alone.
        if not (isinstance(source, _REPEATABLE) or getattr(source, "closed", False)):
            try:
                source.seek(-int(request.headers["Content-Length"]), SEEK_END)
            except (AttributeError, KeyError, OSError, TypeError, ValueError):
                return False
    return True


def _requests(outcome: Any) -> Iterator[Any]:
    response = getattr(outcome, "response", outcome)
    for holder in (outcome, *getattr(response, "history", ())):
        with suppress(AttributeError, RuntimeError):  # httpx raises if there is no request
            yield holder.request


def _source(request: Any) -> Any:
    if is_a(request, "requests.PreparedRequest"):
        return request.body
    if not is_a(request, "httpx.Request", "httpx2.Request"):
        return None
    if type(request.stream).__name__ in ("ByteStream", "MultipartStream"):  # these start afresh
        return None
    return getattr(request.stream, "_stream", request.stream)
