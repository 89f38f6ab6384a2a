"""The WSGI guard, which turns an exception into a response or into a stream's last event."""

import errno
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from http.client import responses
from itertools import chain, islice
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from skill_errors._core.errors import SkillError
from skill_errors._core.headers import Headers
from skill_errors._core.log import report_to_sentry
from skill_errors._core.render import Rendered
from skill_errors._core.streams import Ending, mid_stream, takes_error_event

# `Responder.answer`, with the request already given.
Render = Callable[[Exception], Rendered | None]

# Where our guards are nested, this key of the environ keeps the outer one from a second event.
_STREAM_IS_GUARDED = "skill_errors.stream_is_guarded"


def path_of(environ: WSGIEnvironment) -> str:
    """Return the path below the prefix at which the server runs the site."""
    return str(environ.get("PATH_INFO", "").encode("latin-1").decode(errors="replace"))


def _is_whole(body: object, _: WSGIEnvironment) -> bool:
    return isinstance(body, (list, tuple))


def call_guarded(
    app: WSGIApplication,
    environ: WSGIEnvironment,
    start_response: StartResponse,
    answer: Callable[..., Rendered | None],
    is_ready: Callable[[object, WSGIEnvironment], bool] = _is_whole,
) -> Iterable[bytes]:
    """Call `app`, and send the envelope for what it raises.

    Args:
        answer: Called as `Responder.answer` is, with the environ for the request.
        is_ready: Returns whether a body needs no guard, and is passed on unread.
    """
    # A websocket library takes the socket over, and then tells the server so by raising, or by
    # never calling start_response. Neither is a crash.
    is_websocket = "HTTP_UPGRADE" in environ and environ["HTTP_UPGRADE"].lower() == "websocket"
    held = _HeldStart(start_response)
    body: Iterable[bytes] = ()
    try:
        if is_websocket:
            return app(environ, start_response)
        body = app(environ, held.start_response)
        if held.status and (is_ready(body, environ) or _is_file(body, environ)):
            held.release()
            return body
        rest = iter(body)
        body = _Body(chain(list(islice(rest, 1)), rest), body)  # runs it up to its first chunk
        held.release()
    except BaseException as exc:
        _close(body)
        if held.released or not isinstance(exc, SkillError if is_websocket else Exception):
            raise
        # The server will not see this crash, so our log record has the traceback.
        if (rendered := answer(exc, environ, traceback=True)) is None:
            raise
        if rendered.is_crash:
            report_to_sentry(exc)
        reason = responses.get(rendered.status, "Error")
        start_response(f"{rendered.status} {reason}", rendered.headers)
        return [] if environ.get("REQUEST_METHOD") == "HEAD" else [rendered.body]
    return guard_body(body, held.headers, environ, partial(answer, request=environ))


def _is_file(body: object, environ: WSGIEnvironment) -> bool:
    """Return whether `body` came from `wsgi.file_wrapper`, and must reach the server as it is."""
    if isinstance(wrapper := environ.get("wsgi.file_wrapper"), type):
        return isinstance(body, wrapper)
    return wrapper is not None and hasattr(body, "read")  # uWSGI's function returns the file


class _HeldStart:
    """Holds the status and headers back until the first chunk, while an error can replace them.

    Servers disagree about a second `start_response`, so the real one is called once.
    """

    __slots__ = ("_start", "_write", "headers", "released", "status")

    def __init__(self, start_response: StartResponse) -> None:
        self._start = start_response
        self.status: str | None = None
        self.released = False

    def start_response(
        self, status: str, headers: list[tuple[str, str]], exc_info: Any = None
    ) -> Callable[[bytes], object]:
        if self.released and exc_info:
            raise exc_info[1].with_traceback(exc_info[2])
        self.status, self.headers = status, headers
        return self.write

    def release(self) -> None:
        if self.status is None:
            raise RuntimeError("the application did not call start_response")
        if not self.released:
            self.released = True
            self._write = self._start(self.status, self.headers)

    def write(self, data: bytes) -> None:
        self.release()
        self._write(data)


class _Body:
    """A body that yields `chunks`, and closes the application's own body when it is closed."""

    def __init__(self, chunks: Iterator[bytes], original: Iterable[bytes]) -> None:
        self._chunks = chunks
        self._original = original

    def __iter__(self) -> Iterator[bytes]:
        return self._chunks

    def close(self) -> None:
        _close(self._original)


def _close(body: object) -> None:
    if hasattr(body, "close"):
        body.close()


class StreamAbortedError(BrokenPipeError):
    """Makes the server drop the connection after a protocol error's event.

    WSGI has no way but an exception to leave a response unfinished. Most servers take a broken
    pipe quietly, where they would log anything else as a crash.
    """

    _handled_by_sentry = True  # Sentry skips an exception with this mark, and has no public one


def guard_body(
    body: Iterable[Any], headers: Headers, environ: WSGIEnvironment, render: Render
) -> Iterable[Any]:
    """Return `body`, wrapped in `guard_events` if it is an event stream."""
    if _STREAM_IS_GUARDED in environ or not takes_error_event(headers):
        return body
    environ[_STREAM_IS_GUARDED] = True
    return _Body(guard_events(body, render), body)


def guard_events(chunks: Iterable[Any], render: Render) -> Iterator[Any]:
    """Yield an event stream's chunks. If it fails, take the steps in `_core.streams`."""
    third_last = second_last = last = b""
    try:
        for chunk in chunks:
            if chunk:
                third_last, second_last, last = second_last, last, chunk
            yield chunk
    except Exception as exc:
        if (rendered := render(mid_stream(exc))) is None:
            raise
        ending = Ending(rendered, (third_last, second_last, last))
        with ending.sending(exc):
            yield ending.event
            time.sleep(ending.pause)
        if ending.reraise:
            raise
        raise StreamAbortedError(errno.EPIPE, f"The stream ended as {rendered.code}") from exc
