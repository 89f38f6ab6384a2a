"""The middleware, and how it sees the exceptions and streams of the middleware below it."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from copy import copy
from functools import partial
from inspect import ismemberdescriptor
from types import FunctionType, ModuleType
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction, sync_to_async
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response
from django.core.signals import got_request_exception
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.middleware.gzip import GZipMiddleware

from skill_errors._adapters.wsgi import Render, guard_events
from skill_errors._core.introspection import closure_of
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.streams import Ending, mid_stream, takes_error_event

from .csrf import watch_csrf_failures
from .pages import handle_exception, pop_failure, record_crash, replace_page, respond_or_record
from .responses import responder, responder_for

# Django wraps each middleware, and the views, in a function that converts exceptions to responses.
# We call that function a converter, and know it by its code.
_CONVERTER_CODES = convert_exception_to_response.__code__.co_consts
_MAX_SEARCHED = 100_000


class SkillErrorMiddleware:
    """Makes every failure below it leave as the protocol's envelope, under WSGI and ASGI.

    It takes its options from the `SKILL_ERRORS` setting. To learn of CSRF failures, it points
    `settings.CSRF_FAILURE_VIEW` at a view that calls yours.

    A middleware below it must keep `get_response` in an attribute, a slot or a closure, or a
    warning names it at start-up. Below such a one, unknown URLs and bad hosts keep Django's page,
    and a middleware's protocol error is reported as a crash before it is sent.

    Args:
        get_response: The rest of the chain, as Django passes it to any middleware.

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
        self._sees_all = _hook_converters(self)
        got_request_exception.connect(record_crash)

    def __call__(self, request: HttpRequest) -> HttpResponseBase | Awaitable[HttpResponseBase]:
        watch_csrf_failures()
        if self._is_async:
            return self.__acall__(request)
        response: HttpResponseBase = self.get_response(request)
        if failure := pop_failure(request, response, self._sees_all):
            response = replace_page(request, response, failure)
            del failure  # its traceback leads to this frame, which would make a cycle
        return _guard_stream(request, response) if response.streaming else response

    async def __acall__(self, request: HttpRequest) -> HttpResponseBase:
        response: HttpResponseBase = await self.get_response(request)
        if failure := pop_failure(request, response, self._sees_all):
            # In a thread, as Django's own handlers are, since `on_error` may use the database.
            response = await sync_to_async(replace_page)(request, response, failure)
            del failure
        return _guard_stream(request, response) if response.streaming else response

    def process_exception(self, request: HttpRequest, exc: Exception) -> HttpResponse | None:
        """Return the envelope for a view's protocol error. Leave other exceptions to Django."""
        return respond_or_record(request, exc, sees_all=self._sees_all)


def _hook_converters(middleware: object) -> bool:
    """Put a `try` inside each converter below `middleware`. Return whether all were found."""
    # Django has no hook for a middleware's exception before it is signalled and emailed as a
    # crash. Only this handler's own chain is changed, and none of Django's modules or classes.
    seen: set[int] = set()
    while converter := _next_converter(middleware, seen):
        cell = converter.__closure__[converter.__code__.co_freevars.index("get_response")]
        guards_streams = isinstance(middleware, GZipMiddleware)
        cell.cell_contents = _catching(cell.cell_contents, guards_streams)
        middleware = converter.__wrapped__
        if isinstance(getattr(middleware, "__self__", None), BaseHandler):
            return True
    name = getattr(middleware, "__qualname__", type(middleware).__qualname__)
    warn_of_changed_internals(
        f"Django, or of the middleware {name},",
        "some of Django's error pages from below that middleware are left as they are",
    )
    return False


def _next_converter(middleware: object, seen: set[int]) -> Any:
    """Return the converter that `middleware` keeps in an attribute, a slot or a closure."""
    queue = [middleware]
    for value in queue:
        if id(value) in seen or issubclass(type(value), type | ModuleType):
            continue
        seen.add(id(value))
        if type(value) is FunctionType:
            is_converter = value.__code__ in _CONVERTER_CODES and hasattr(value, "__wrapped__")
            if is_converter and "get_response" in value.__code__.co_freevars:
                return value
            queue += closure_of(value).values()
        elif len(queue) < _MAX_SEARCHED:
            queue += _attributes_of(value)
    return None


def _attributes_of(value: object) -> Iterable[object]:
    """Yield the values in an object's `__dict__` and slots. No property is run."""
    yield from getattr(value, "__dict__", {}).values()
    members = [member for cls in type(value).__mro__ for member in vars(cls).values()]
    yield from (getattr(value, slot.__name__, None) for slot in filter(ismemberdescriptor, members))


def _catching(get_response: Any, guards_streams: bool) -> Any:
    """Wrap the next middleware, so that we handle its exceptions before Django does.

    Set `guards_streams` just inside GZipMiddleware, before streams are compressed.
    """

    def call(request: HttpRequest) -> Any:
        try:
            response = get_response(request)
        except Exception as exc:
            return handle_exception(request, exc)
        return _guard_stream(request, response) if guards_streams else response

    async def acall(request: HttpRequest) -> Any:
        try:
            response = await get_response(request)
        except Exception as exc:
            return await sync_to_async(handle_exception)(request, exc)
        return _guard_stream(request, response) if guards_streams else response

    return acall if iscoroutinefunction(get_response) else call


class StreamAbandonedError(asyncio.CancelledError, RequestAborted):
    """Makes Django's ASGI handler stop sending, as if the client had left, and report nothing.

    Django takes the first base class that way before 6.1, and the second since.
    """


def _guard_stream(request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
    """Return `response`, with its content guarded if it is an event stream."""
    if (
        isinstance(response, StreamingHttpResponse)
        # Django reads the other kind of iterator whole, and sends none of it if it fails.
        and response.is_async == isinstance(request, ASGIRequest)
        and not hasattr(response, "_skill_errors_guarded")
        and takes_error_event(response.items())
    ):
        vars(response)["_skill_errors_guarded"] = True
        render = partial(responder_for(request).answer, request=request)
        # The content refers to its response, so reading it from `response` would make a cycle.
        source: Any = copy(response)
        source.make_bytes = lambda chunk: chunk  # `response` encodes it, and once is enough
        chunks = source.streaming_content
        if isinstance(request, ASGIRequest):
            response.streaming_content = _guard_async_events(chunks, render, request)
        else:
            response.streaming_content = guard_events(chunks, render)
    return response


async def _guard_async_events(
    chunks: AsyncIterable[Any], render: Render, request: ASGIRequest
) -> AsyncIterator[Any]:
    """Yield an event stream's chunks. If it fails, take the steps in `_core.streams`."""
    third_last = second_last = last = b""
    try:
        async for chunk in chunks:
            if chunk:
                third_last, second_last, last = second_last, last, chunk
            yield chunk
    except Exception as exc:
        if (rendered := await sync_to_async(render)(mid_stream(exc))) is None:
            raise
        ending = Ending(rendered, (third_last, second_last, last), request.scope)
        with ending.sending(exc):
            yield ending.event
            await asyncio.sleep(ending.pause)
        if ending.reraise:
            raise
        exc.__traceback__ = None  # asgiref's frames hold it in a cycle, with the stream's locals
        raise StreamAbandonedError(f"The stream ended as {rendered.code}") from exc
