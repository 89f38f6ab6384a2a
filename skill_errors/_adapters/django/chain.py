"""Seeing the exceptions of the middleware below ours, before Django takes them for crashes.

Django joins each middleware to the next with a link that turns every exception into a response,
and signals and emails those that it does not know. We hand the middleware in our own chain new
links, made by Django's same function, with a `try` inside. Nothing in Django itself is changed.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response

Answer = Callable[[Any, Exception], Any]

_MAX_DISTANCE = 3  # a link may be inside a sync/async adapter, inside a monitor's wrapper


def relink(middleware: object, answer: Answer) -> bool:
    """Offer each exception below `middleware` to `answer`. Tell whether that reached the view."""
    while middleware is not None:
        if isinstance(getattr(middleware, "__self__", None), BaseHandler):
            return True
        holder, middleware = middleware, None
        for owner, name, link in list(_links(holder, _MAX_DISTANCE)):
            middleware = link.__wrapped__
            setattr(owner, name, convert_exception_to_response(_catching(middleware, answer)))
    return False


def _links(holder: object, distance: int) -> Iterator[tuple[object, str, Any]]:
    """Find where `holder` keeps the next link: in an attribute, or in a closure."""
    places: list[tuple[object, str]] = [(holder, name) for name in getattr(holder, "__dict__", ())]
    if type(holder) is FunctionType:
        places += [(cell, "cell_contents") for cell in holder.__closure__ or ()]
    for owner, name in places:
        with suppress(ValueError):  # an empty cell
            value = getattr(owner, name)
            if _is_link(value):
                yield owner, name, value
            elif distance and callable(value) and not issubclass(type(value), type):
                yield from _links(value, distance - 1)


def _is_link(value: object) -> bool:
    return (
        type(value) is FunctionType
        and value.__code__.co_qualname.startswith(convert_exception_to_response.__name__)
        and hasattr(value, "__wrapped__")
    )


def _catching(get_response: Any, answer: Answer) -> Any:
    def call(request: Any) -> Any:
        try:
            return get_response(request)
        except Exception as exc:
            if (response := answer(request, exc)) is None:
                raise
            return response

    async def acall(request: Any) -> Any:
        try:
            return await get_response(request)
        except Exception as exc:
            if (response := answer(request, exc)) is None:
                raise
            return response

    return acall if iscoroutinefunction(get_response) else call
