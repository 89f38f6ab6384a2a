"""Seeing the exceptions of the middleware below ours, and the pages that Django makes for them.

Django joins each middleware to the next with a link: a function that turns every exception into
a page, and signals and emails those that it does not know. It offers no hook before that, so we
put a `try` inside each link of our own chain. Django's modules and classes are not changed.
"""

import gc
from types import FunctionType, ModuleType
from typing import Any

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpRequest
from django.middleware.gzip import GZipMiddleware

from skill_errors._core.log import warn_of_changed_internals

from . import streams
from .pages import answer_early, djangos_page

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
        return streams.guard(request, response) if guards_streams else response

    async def acall(request: HttpRequest) -> Any:
        try:
            response = await get_response(request)
        except Exception as exc:
            return await sync_to_async(_respond)(request, exc)
        return streams.guard(request, response) if guards_streams else response

    return acall if iscoroutinefunction(get_response) else call


def _respond(request: HttpRequest, exc: Exception) -> Any:
    return answer_early(request, exc) or djangos_page(request, exc)
