"""The last event of a `text/event-stream` that fails after it began."""

from .headers import Headers, listed
from .render import Rendered

# A pause between the event and breaking the connection off. granian writes on another thread,
# and drops what it has not yet written.
FLUSH_SECONDS = 0.05


def takes_error_event(headers: Headers) -> bool:
    """Tell whether plain bytes can be added to a response with these headers, as an event."""
    given = {name.lower(): value.lower() for name, value in listed(headers)}
    return (
        given.get("content-type", "").startswith("text/event-stream")
        and given.get("content-encoding", "identity") == "identity"
        and "content-length" not in given
    )


def error_event(rendered: Rendered, last_chunk: bytes) -> bytes:
    """Write the event for an error. `last_chunk` is the last data sent, or empty if none was."""
    event = b"event: error\ndata: %b\n\n" % rendered.body
    if not last_chunk.strip(b"\r\n") or last_chunk.endswith((b"\n\n", b"\r\r", b"\n\r\n")):
        return event
    # A half-sent event cannot be taken back. Under this name it does not pass for a whole one.
    return b"\nevent: incomplete\n\n" + event
