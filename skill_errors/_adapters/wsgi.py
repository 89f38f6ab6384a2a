"""WSGI: holding the status back until the first chunk, while an error can still replace it.

Servers disagree about a second `start_response`, so the real one is called once.
"""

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
from skill_errors._core.log import logger
from skill_errors._core.render import Rendered
from skill_errors._core.streams import FLUSH_SECONDS, error_event, takes_error_event

# Called as `Responder.answer` is, with the environ for the request.
Answer = Callable[..., Rendered | None]

# Where our guards are nested, this key of the environ keeps the outer one from a second event.
_STREAM_IS_GUARDED = "skill_errors.stream_is_guarded"


def path_of(environ: WSGIEnvironment) -> str:
    """Give the path below the prefix at which the server runs the site."""
    return str(environ.get("PATH_INFO", "").encode("latin-1").decode(errors="replace"))


def call_guarded(
    app: WSGIApplication,
    environ: WSGIEnvironment,
    start_response: StartResponse,
    answer: Answer,
    ready: type = list,
) -> Iterable[bytes]:
    """Call `app`, and answer what it raises. A body of the type `ready` is passed on unread."""
    if environ.get("HTTP_UPGRADE", "").lower() == "websocket":
        # A websocket library takes the socket over, and then tells the server so by raising, or
        # by never calling start_response. Neither is a crash.
        try:
            return app(environ, start_response)
        except SkillError as exc:
            return _send(exc, environ, start_response, answer)
    held = _Held(start_response)
    body = None
    try:
        body = app(environ, held.start_response)
        if held.status and (isinstance(body, ready) or _is_file(body, environ)):
            held.release()
            return body
        body = _Body(body)
        body.pull_first_chunk()
        held.release()
    except BaseException as exc:
        if hasattr(body, "close"):
            body.close()  # type: ignore[union-attr]
        if held.released or not isinstance(exc, Exception):
            raise
        return _send(exc, environ, start_response, answer)
    return with_error_event(body, held.headers, environ, partial(answer, request=environ))


def with_error_event(
    body: Iterable[Any],
    headers: Headers,
    environ: WSGIEnvironment,
    answer: Callable[[Exception], Rendered | None],
) -> Iterable[Any]:
    """Make an event stream end with an `error` event if it fails. Other bodies pass as they are."""
    if _STREAM_IS_GUARDED in environ or not takes_error_event(headers):
        return body
    environ[_STREAM_IS_GUARDED] = True
    return EventStream(body, answer)


def _send(
    exc: Exception, environ: WSGIEnvironment, start_response: StartResponse, answer: Answer
) -> list[bytes]:
    """Answer `exc`, or raise it on if it is not ours."""
    # The server will not see a crash that we answer, so our record has the traceback.
    if (rendered := answer(exc, environ, traceback=True)) is None:
        raise exc
    start_response(f"{rendered.status} {responses.get(rendered.status, 'Error')}", rendered.headers)
    return [] if environ.get("REQUEST_METHOD") == "HEAD" else [rendered.body]


def _is_file(body: object, environ: WSGIEnvironment) -> bool:
    """A server uses sendfile only if it gets its own wrapper back."""
    wrapper = environ.get("wsgi.file_wrapper")
    return isinstance(wrapper, type) and isinstance(body, wrapper)


class _Held:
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
    __slots__ = ("_chunks", "_source")

    def __init__(self, source: Iterable[bytes]) -> None:
        self._source = source

    def pull_first_chunk(self) -> None:
        rest = iter(self._source)
        self._chunks = chain(list(islice(rest, 1)), rest)

    def __iter__(self) -> Iterator[bytes]:
        return self._chunks

    def close(self) -> None:
        if hasattr(self._source, "close"):
            self._source.close()


# Ending a failed event stream whose chunks a WSGI server pulls from an iterator.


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
