"""How an event stream ends if it fails after its response has begun.

The status has been sent by then, so every adapter takes these steps:

1. Ask the `Responder` for the envelope of `mid_stream(exc)`. If there is none, as for a crash
   outside `paths`, or if `takes_error_event` is false, let the exception go on to the server.
2. Send `Ending.event`, an `error` event whose data is the envelope. Where adapters are nested,
   only the innermost does, which the others learn from `was_just_sent`.
3. Wait for `Ending.pause` seconds.
4. Leave the response unfinished, so that a client which ignores the event still sees a failure.
   If `Ending.reraise` is set, raise the exception again. Otherwise stop so that no crash is
   logged: return under ASGI, and under WSGI and Django raise an exception that is taken for a
   lost client.
"""

import sys
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR

from . import marks
from .headers import Headers, listed
from .introspection import chain_of, frames_of
from .log import logger, report_to_sentry
from .render import Rendered

_BYTES = (bytes, bytearray, memoryview)  # Flask and Django send any other chunk as text
_SENT = "_skill_errors_event"  # the attribute of an exception that holds the event sent for it


def takes_error_event(headers: Headers) -> bool:
    """Return whether a response is an event stream to which plain bytes can be added."""
    given = {name.lower(): value.lower() for name, value in listed(headers)}
    return (
        given.get("content-type", "").startswith("text/event-stream")
        and given.get("content-encoding", "identity") == "identity"
        and "content-length" not in given
    )


def is_bridged(scope: Container[str]) -> bool:
    """Return whether a2wsgi or Mangum runs the ASGI application, in place of a server."""
    return "wsgi_environ" in scope or "aws.event" in scope


def mid_stream(exc: Exception) -> Exception:
    """Return `exc`, marked as raised by a stream, and so after the view has run."""
    marks.set_mid_stream(exc)
    return exc


def note_if_from_body(exc: Exception) -> None:
    """Mark a hook's or a middleware's exception, if it came from reading the view's stream.

    No framework says so, but a generator among the exception's frames is the sign of it.
    """
    if any(frame.f_code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR) for frame in frames_of(exc)):
        marks.set_mid_stream(exc)


def was_just_sent(exc: Exception, last_chunk: bytes) -> bool:
    """Return whether the last chunk is the event that an inner adapter sent for this failure."""
    return any(vars(each).get(_SENT) == last_chunk for each in chain_of(exc))


class Ending:
    """What to send and what to raise for one failed stream.

    Args:
        rendered: The response that the failure would have had before the stream began.
        last_chunks: Enough of the last chunks to hold the last three bytes that were sent.
        scope: The ASGI scope, if there is one.
    """

    def __init__(
        self, rendered: Rendered, last_chunks: Iterable[object], scope: Container[str] = ()
    ) -> None:
        self._is_crash = rendered.is_crash
        self.event = _close_open_event(last_chunks) + b"event: error\ndata: %b\n\n" % rendered.body
        # granian writes on another thread, and drops what is unwritten when the response breaks
        # off. Nothing in its ASGI scope names it.
        self.pause = 0.05 if "granian" in sys.modules else 0
        # The server and monitors must see a crash. a2wsgi and Mangum would hang without the end.
        self.reraise = rendered.is_crash or is_bridged(scope)

    @contextmanager
    def sending(self, exc: Exception) -> Iterator[None]:
        """Surround steps 2 and 3. If they are cut short, log the crash that cannot be raised."""
        vars(exc)[_SENT] = self.event
        try:
            yield
        except BaseException:  # the generator was closed, or the task was cancelled
            if self._is_crash:
                logger().error("A stream crashed, and its client has left", exc_info=exc)
                report_to_sentry(exc)
            raise


def _close_open_event(last_chunks: Iterable[object]) -> bytes:
    """Return the bytes that end a partly sent event, or none if the last event was whole.

    Such an event cannot be taken back, so it is renamed `incomplete`. By the WHATWG standard, a
    line ends with CRLF, LF or CR, an empty line ends an event, and its last `event` field counts.
    """
    sent = b"".join(c if isinstance(c, _BYTES) else str(c).encode() for c in last_chunks)
    tail = (b"\n\n" + sent[-3:]).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if tail.endswith(b"\n\n"):
        return b""
    return b"event: incomplete\n\n" if tail.endswith(b"\n") else b"\nevent: incomplete\n\n"
