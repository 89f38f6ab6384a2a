"""Putting the envelope ahead of Flask's error handlers, or in place of their responses.

Flask goes on choosing the handler. Each is wrapped in a function that asks the responder about it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from flask import Flask
from werkzeug.exceptions import HTTPException

from skill_errors._core.errors import SkillError
from skill_errors._core.introspection import is_a

from .own_handlers import BROAD_CLASSES, call_own_handler
from .translate import (
    Envelope,
    FlaskResponder,
    current_request,
    is_frameworks,
    is_stock,
    is_stock_handler,
)

Handler = Callable[[Exception], Any]


def take_over_handlers(app: Flask, responder: FlaskResponder) -> None:
    """Wrap each error handler, and add ours for the errors that have none."""
    responder.broad_handlers += _broad_handlers(app)
    for table in _tables(app):
        for cls, handler in table.items():
            if is_stock_handler(app, cls, handler):
                table[cls] = partial(_before, responder, partial(_call_stock, responder, handler))
            else:
                table[cls] = partial(_handle_own, app, responder, cls, app.ensure_sync(handler))
    app_wide = app.error_handler_spec[None][None]
    general = dict(app_wide)
    by_default = partial(_before, responder, partial(_leave_to_flask, app, responder))

    def next_in_line(exc: Exception) -> Any:
        """Call the handler that one of ours hides from Flask, if there is one."""
        for cls in type(exc).__mro__:
            if cls in general:
                return general[cls](exc)
        return by_default(exc)

    # We add none for Exception, as Flask reports a crash only if no handler takes it.
    app_wide.setdefault(SkillError, partial(_before, responder, next_in_line))
    ours: tuple[type[Exception], ...] = (HTTPException, *responder.known_exceptions)
    for cls in ours:
        app_wide.setdefault(cls, next_in_line if general else by_default)

    _take_over_error_callback(app, responder)


def _tables(app: Flask) -> list[dict[type[Exception], Any]]:
    # Flask has no public way to read a handler back. It keeps them by blueprint, then by status,
    # then by class, and None stands for any.
    return [table for by_status in app.error_handler_spec.values() for table in by_status.values()]


def _broad_handlers(app: Flask) -> Iterator[object]:
    for table in _tables(app):
        for cls, handler in table.items():
            if cls in BROAD_CLASSES and not is_stock(handler):
                yield handler


def _before(responder: FlaskResponder, fallback: Handler, exc: Exception) -> Any:
    """Return the envelope, or else what `fallback` does."""
    if (response := responder.response(exc)) is None:
        return fallback(exc)
    exc.__traceback__ = None  # an extension's frames hold it in a cycle, with the view's locals
    return response


def _handle_own(
    app: Flask, responder: FlaskResponder, cls: type[Exception], handler: Handler, exc: Exception
) -> Any:
    precedence = responder.precedence(
        exc, current_request(), cls, is_frameworks=is_frameworks(app, cls)
    )
    return call_own_handler(responder, cls, handler, exc, precedence)


def _leave_to_flask(app: Flask, responder: FlaskResponder, exc: Exception) -> Any:
    """Do what Flask does without a handler, except that under `paths` a redirect is not trapped."""
    if isinstance(exc, HTTPException) and (
        not _is_trapped(app, exc) or responder.covers(current_request())
    ):
        return exc
    raise exc


def _is_trapped(app: Flask, exc: HTTPException) -> bool:
    """Return whether Flask's settings ask for `exc` to be raised, where no handler takes it."""
    stands_for_a_crash = getattr(exc, "original_exception", None) is not None
    return app.trap_http_exception(exc) and not stands_for_a_crash


def _call_stock(responder: FlaskResponder, stock: Handler, exc: Exception) -> Any:
    """Leave `exc` to the extension, unless it brings the response that is to be sent."""
    has_response = isinstance(exc, HTTPException) and exc.response is not None
    return exc if has_response and responder.covers(current_request()) else stock(exc)


def _take_over_error_callback(app: Any, responder: FlaskResponder) -> None:
    """Cover APIFlask's authentication, which calls the error processor without raising."""
    if not (is_a(app, "apiflask.APIFlask") and hasattr(app, "error_callback")):
        return
    processor = app.error_callback
    if is_stock(processor):
        handle = partial(_before, responder, processor)
    else:
        responder.broad_handlers.append(processor)
        handle = partial(_handle_own, app, responder, HTTPException, processor)

    def error_callback(exc: Exception) -> Any:
        response = handle(exc)
        if isinstance(response, Envelope):
            del response.www_authenticate  # APIFlask then adds that of the view's own scheme
        return response

    app.error_callback = error_callback
