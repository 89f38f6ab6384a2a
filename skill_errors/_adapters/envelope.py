"""The envelope for a failure that has no response of its own to go into."""

from typing import Any, Unpack

from pydantic_core import from_json

from skill_errors._core.options import Options
from skill_errors._core.responder import Responder


def to_envelope(exc: BaseException, **options: Unpack[Options]) -> dict[str, Any]:
    """Give the body that a handler raising `exc` would have sent, as a dict.

    It is for workers, background tasks and streams of JSON lines. A crash is hidden, and logged
    with its traceback. Another service's error is not relayed.

    Args:
        exc: What was raised.
        options: The options that you gave the adapter. `paths` plays no part, and `on_error`
            gets None for the request.

    Raises:
        TypeError, ValueError: An option is unknown or wrong.
    """
    responder = Responder(**(options | Options(paths=None)))
    rendered = responder.respond(exc, None) if isinstance(exc, Exception) else None
    envelope: dict[str, Any] = from_json((rendered or responder.crash(exc, traceback=True)).body)
    return envelope
