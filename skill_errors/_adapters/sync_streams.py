"""Ending a failed event stream whose chunks a WSGI server pulls from an iterator."""

import errno
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from skill_errors._core.log import logger
from skill_errors._core.render import Rendered
from skill_errors._core.streams import FLUSH_SECONDS, error_event


class StreamAbortedError(BrokenPipeError):
    """Makes the server drop the connection after a protocol error's event.

    WSGI has no way but an exception to leave a response unfinished. Most servers take a broken
    pipe quietly, where they would log anything else as a crash.
    """

    _handled_by_sentry = True  # Sentry skips an exception with this mark


class EventStream:
    """Passes `chunks` on. If they fail, it adds the `error` event and then raises to the server.

    Use it only for a response whose headers satisfy `takes_error_event`.

    Args:
        chunks: The body, as bytes or any text. Closing this object closes it.
        answer: Gives the response for an exception, or None to let it pass without an event.
    """

    __slots__ = ("_answer", "_chunks")

    def __init__(
        self, chunks: Iterable[Any], answer: Callable[[Exception], Rendered | None]
    ) -> None:
        self._chunks = chunks
        self._answer = answer

    def __iter__(self) -> Iterator[Any]:
        last = b""
        try:
            for chunk in self._chunks:
                last = chunk or last
                yield chunk
        except Exception as exc:
            if (rendered := self._answer(exc)) is None:
                raise
            try:
                yield error_event(rendered, _as_bytes(last))
            except GeneratorExit:
                if rendered.is_crash:  # the server has stopped reading, so it will not report it
                    logger.error("A stream crashed, and its client has left", exc_info=exc)
                raise
            time.sleep(FLUSH_SECONDS)
            if rendered.is_crash:
                raise
            raise StreamAbortedError(errno.EPIPE, f"The stream ended as {rendered.code}") from exc

    def close(self) -> None:
        """Close the body, as a WSGI server must."""
        if hasattr(self._chunks, "close"):
            self._chunks.close()


def _as_bytes(chunk: object) -> bytes:
    return (
        bytes(chunk) if isinstance(chunk, bytes | bytearray | memoryview) else str(chunk).encode()
    )
