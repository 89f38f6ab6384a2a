"""The middleware, and how it sees the exceptions and streams of the middleware below it."""

import asyncio
import errno
import gc
import time
import warnings
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from asgiref.sync import async_to_sync, iscoroutinefunction, markcoroutinefunction, sync_to_async
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.middleware.gzip import GZipMiddleware

from skill_errors._adapters.asgi import let_the_server_write
from skill_errors._adapters.wsgi import EventStream, StreamAbortedError
from skill_errors._core.log import logger, warn_of_changed_internals
from skill_errors._core.render import Rendered
from skill_errors._core.streams import FLUSH_SECONDS, error_event, takes_error_event

from .pages import answer_early, djangos_page, failure_behind, listen, replace_page
from .responses import responder, responder_for


class SkillErrorMiddleware:
    """Makes every failure below it leave as the protocol's envelope, under WSGI and ASGI.

    It takes its options from the `SKILL_ERRORS` setting.

    Args:
        get_response: The rest of the chain, as Django gives it to any middleware.

    Raises:
        ImproperlyConfigured: An option is unknown or wrong.
    """

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        responder(None)  # refuses bad settings now, not at the first error
        self.get_response = get_response
        self._is_async = iscoroutinefunction(get_response)
        if self._is_async:
            markcoroutinefunction(self)
        self._sees_pages = watch(self)
        listen()

    def __call__(self, request: HttpRequest) -> HttpResponseBase | Awaitable[HttpResponseBase]:
        if self._is_async:
            return self.__acall__(request)
        response: HttpResponseBase = self.get_response(request)
        if failure := failure_behind(request, response, self._sees_pages):
            response = replace_page(request, response, failure)
        return guard(request, response) if response.streaming else response

    async def __acall__(self, request: HttpRequest) -> HttpResponseBase:
        response: HttpResponseBase = await self.get_response(request)
        if failure := failure_behind(request, response, self._sees_pages):
            # In a thread, as Django's own handlers are, since `on_error` may use the database.
            response = await sync_to_async(replace_page)(request, response, failure)
        return guard(request, response) if response.streaming else response

    def process_exception(self, request: HttpRequest, exc: Exception) -> HttpResponse | None:
        """Answer a view's protocol error. Any other exception is left to Django for now."""
        return answer_early(request, exc, sees_pages=self._sees_pages)


# Seeing the exceptions of the middleware below ours, and the pages that Django makes for them.
#
# Django joins each middleware to the next with a link: a function that turns every exception into
# a page, and signals and emails those that it does not know. It offers no hook before that, so we
# put a `try` inside each link of our own chain. Django's modules and classes are not changed.


_LINK_CODES = convert_exception_to_response.__code__.co_consts
_NEXT = "get_response"  # the variable in which a link keeps the next middleware
_MAX_SEARCHED = 100_000


def watch(middleware: object) -> bool:
    """Watch each link below `middleware`. Tell whether that reached the views."""
    seen: set[int] = set()
    while link := _nearest_link(middleware, seen):
        cell = link.__closure__[link.__code__.co_freevars.index(_NEXT)]
        compresses = isinstance(middleware, GZipMiddleware)
        middleware = link.__wrapped__
        cell.cell_contents = _watched(cell.cell_contents, guards_streams=compresses)
        if isinstance(getattr(middleware, "__self__", None), BaseHandler):
            return True
    name = getattr(middleware, "__qualname__", type(middleware).__qualname__)
    warn_of_changed_internals(
        f"Django, or of the middleware {name},",
        "some of Django's error pages from below that middleware are left as they are",
    )
    return False


def _nearest_link(middleware: object, seen: set[int]) -> Any:
    """Find the link that `middleware` keeps, whether in an attribute, a slot or a closure."""
    queue = [middleware]
    for value in queue:
        if id(value) in seen or issubclass(type(value), type | ModuleType):
            continue
        seen.add(id(value))
        if _is_link(value):
            return value
        if type(value) is FunctionType:  # its globals are not its own
            queue += [*(value.__closure__ or ()), *(value.__defaults__ or ())]
        elif len(queue) < _MAX_SEARCHED:
            queue += filter(gc.is_tracked, gc.get_referents(value))
    return None


def _is_link(value: object) -> bool:
    return (
        type(value) is FunctionType
        and value.__code__ in _LINK_CODES
        and _NEXT in value.__code__.co_freevars
        and hasattr(value, "__wrapped__")
    )


def _watched(get_response: Any, *, guards_streams: bool) -> Any:
    """Wrap the next middleware. `guards_streams` is for the last place where they are plain."""

    def call(request: HttpRequest) -> Any:
        try:
            response = get_response(request)
        except Exception as exc:
            return _respond(request, exc)
        return guard(request, response) if guards_streams else response

    async def acall(request: HttpRequest) -> Any:
        try:
            response = await get_response(request)
        except Exception as exc:
            return await sync_to_async(_respond)(request, exc)
        return guard(request, response) if guards_streams else response

    return acall if iscoroutinefunction(get_response) else call


def _respond(request: HttpRequest, exc: Exception) -> Any:
    return answer_early(request, exc) or djangos_page(request, exc)


# Ending a failed event stream with its `error` event, and leaving it unfinished.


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
