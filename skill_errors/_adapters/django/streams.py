"""Ending a failed event stream with its `error` event, and leaving it unfinished."""

import asyncio
import errno
import time
import warnings
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

from skill_errors._adapters.asgi import let_the_server_write
from skill_errors._adapters.sync_streams import EventStream, StreamAbortedError
from skill_errors._core.log import logger
from skill_errors._core.render import Rendered
from skill_errors._core.streams import FLUSH_SECONDS, error_event, takes_error_event

from .responses import responder_for

_GUARDED = "_skill_errors_guarded"


class StreamAbandonedError(asyncio.CancelledError, RequestAborted):
    """Makes Django's ASGI handler stop sending, as if the client had left, and report nothing.

    Django takes the first base class that way before 6.1, and the second since.
    """


def guard(request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
    """Watch `response` for a failure if it is an event stream, and give it back."""
    if (
        not isinstance(response, StreamingHttpResponse)
        or hasattr(response, _GUARDED)
        or not takes_error_event(response.items())
    ):
        return response
    setattr(response, _GUARDED, True)

    def answer(exc: Exception) -> Rendered | None:
        return responder_for(request).answer(exc, request)

    # Going through the public attribute would encode every chunk twice.
    chunks: Any = getattr(response, "_iterator", None) or response.streaming_content
    if response.is_async:
        response.streaming_content = _async_events(chunks, answer, response.make_bytes)
    else:
        response.streaming_content = iter(EventStream(chunks, answer))
    is_buffered = response.is_async != isinstance(request, ASGIRequest)
    if is_buffered and type(response) is StreamingHttpResponse:
        response.__class__ = _BufferedStream
    return response


async def _async_events(
    chunks: AsyncIterable[Any],
    answer: Callable[[Exception], Rendered | None],
    make_bytes: Callable[[Any], bytes],
) -> AsyncIterator[Any]:
    """Do for an async iterator what `EventStream` does for a sync one."""
    last = b""
    try:
        async for chunk in chunks:
            last = chunk or last
            yield chunk
    except Exception as exc:
        if (rendered := await sync_to_async(answer)(exc)) is None:
            raise
        try:
            yield error_event(rendered, make_bytes(last))
        except GeneratorExit:
            if rendered.is_crash:  # Django has stopped reading, so the server will not report it
                logger.error("A stream crashed, and its client has left", exc_info=exc)
            raise
        await let_the_server_write()
        if rendered.is_crash:
            raise
        raise StreamAbandonedError(f"The stream ended as {rendered.code}") from exc


class _BufferedStream(StreamingHttpResponse):
    """A sync stream under ASGI, or an async one under WSGI.

    Django reads such a stream to its end before it sends any of it, and drops it all if it
    fails. This reads it in the same way, but sends what came before the failure.
    """

    def __iter__(self) -> Iterator[bytes]:
        content: Any = self.streaming_content
        if not self.is_async:
            yield from content
            return
        _warn_of_buffering("asynchronous", "synchronous")
        chunks: list[bytes] = []

        async def read() -> None:
            try:
                async for chunk in content:
                    chunks.append(chunk)
            except StreamAbandonedError as exc:
                raise StreamAbortedError(errno.EPIPE, str(exc)) from exc.__cause__

        try:
            async_to_sync(read)()
        except Exception:
            yield from chunks
            time.sleep(FLUSH_SECONDS)
            raise
        yield from chunks

    async def __aiter__(self) -> AsyncIterator[bytes]:
        content: Any = self.streaming_content
        if self.is_async:
            async for chunk in content:
                yield chunk
            return
        _warn_of_buffering("synchronous", "asynchronous")
        chunks: list[bytes] = []
        failure: BaseException | None = None
        try:
            await sync_to_async(chunks.extend)(content)
        except StreamAbortedError as exc:
            failure = StreamAbandonedError(exc.strerror)
        except Exception as exc:
            failure = exc
        for chunk in chunks:
            yield chunk
        if failure:
            await let_the_server_write()
            raise failure


def _warn_of_buffering(given: str, needed: str) -> None:
    """Give Django's warning, which begins with the words that a site's filters look for."""
    text = f"StreamingHttpResponse must consume {given} iterators whole. Make this one {needed}."
    warnings.warn(text, Warning, stacklevel=3)
