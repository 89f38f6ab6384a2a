"""Hooking into a Flask application."""

from collections.abc import Callable
from contextlib import suppress
from functools import partialmethod
from threading import Lock
from typing import Any

from flask import Flask, Response
from werkzeug.exceptions import HTTPException

from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.streams import note_if_from_body

from .apis import take_over_apis
from .handlers import take_over_handlers
from .translate import FlaskResponder, current_request
from .wsgi_guard import guard_stream, guard_wsgi_app, note_route

# A request enters by one of these. A server that was given `app.wsgi_app` uses only the second.
_ENTRY_POINTS = ("__call__", "preprocess_request")


def install(app: Flask, responder: FlaskResponder) -> None:
    """Hook into `app`. Most of that waits until set-up is complete, so its order is free."""

    def finish() -> None:
        try:
            take_over_handlers(app, responder)
        except (AttributeError, LookupError, TypeError):
            warn_of_changed_internals("Flask", "its own errors and crashes keep their pages")
        take_over_apis(app, responder)
        guard_wsgi_app(app, responder)

    _guard_dispatch(app, responder)
    before_first_request(app, finish)


def _guard_dispatch(app: Flask, responder: FlaskResponder) -> None:
    """Handle the failures that reach no error handler.

    Flask would take an error for a crash if it came from `after_request` or from an error handler,
    and it never sees one that comes from a streamed body. It has no hook for either.
    """
    dispatch = app.full_dispatch_request
    finalize: Callable[..., Response] = app.finalize_request

    def full_dispatch_request(*context: Any) -> Response:
        try:
            response = dispatch(*context)
        except Exception as exc:
            note_if_from_body(exc)  # an `after_request` function may have read a stream
            if (envelope := responder.response(exc)) is None:
                raise
            # The `after_request` functions see the envelope too, and one may raise again.
            with suppress(HTTPException, *responder.known_exceptions):
                return finalize(*context, envelope)
            return envelope
        finally:
            if responder.has_middleware:
                note_route(current_request())
        if not response.is_sequence:
            guard_stream(response, current_request(), responder)
        return response

    app.full_dispatch_request = full_dispatch_request  # type: ignore[method-assign]


def before_first_request(app: Flask, function: Callable[[], None]) -> None:
    """Call `function` just before `app` serves its first request. Later requests pay nothing.

    Flask has no hook for that. Python looks `__call__` up on the class, so the application gets a
    subclass of its own, which is left empty once `function` has run.
    """
    base = app.__class__
    subclass = type(base.__name__, (base,), {"__module__": base.__module__})
    lock = Lock()

    def enter(self: Flask, name: str, *args: Any, **kwargs: Any) -> Any:
        with lock:
            if name in vars(subclass):  # or else another thread came first
                function()
                for entry_point in _ENTRY_POINTS:
                    delattr(subclass, entry_point)
        return getattr(base, name)(self, *args, **kwargs)

    for entry_point in _ENTRY_POINTS:
        setattr(subclass, entry_point, partialmethod(enter, entry_point))
    app.__class__ = subclass
