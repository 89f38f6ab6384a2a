"""Putting the envelope ahead of the error handlers that would otherwise take its errors.

Flask goes on choosing the handler, so one that the application wrote for a class or a status wins.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from flask import Flask
from werkzeug.exceptions import HTTPException

from .answers import Answers, current_request
from .extensions import is_stock_handler

Handler = Callable[[Exception], Any]


def take_over_handlers(app: Flask, answers: Answers) -> None:
    """Let the envelope come before each catch-all, each stock handler, and Flask's own pages."""

    def envelope_or(fallback: Handler) -> Handler:
        fallback = app.ensure_sync(fallback)
        return lambda exc: answers.response(exc) or fallback(exc)

    # Flask keeps them by blueprint, then by status, then by class. None stands for any.
    tables = app.error_handler_spec
    general = dict(tables[None][None])
    for by_status in tables.values():
        for cls, handler in by_status[None].items():
            if cls is Exception:
                by_status[None][cls] = envelope_or(handler)
            elif is_stock_handler(app, cls, handler):
                by_status[None][cls] = envelope_or(partial(_call_stock, answers, handler))

    def next_in_line(exc: Exception) -> Any:
        """Do what Flask would have done without the handlers that we add."""
        for cls in type(exc).__mro__:
            if cls in general:
                return app.ensure_sync(general[cls])(exc)
        if isinstance(exc, HTTPException):
            return exc
        raise exc

    # We add none for Exception, as Flask reports a crash only if no handler takes it.
    ours: tuple[type[Exception], ...] = (HTTPException, *answers.responder.known_exceptions)
    for cls in ours:
        status = cls.code if issubclass(cls, HTTPException) else None
        tables[None][status].setdefault(cls, envelope_or(next_in_line))

    _take_over_error_callback(app, answers)


def _call_stock(answers: Answers, stock: Handler, exc: Exception) -> Any:
    """Leave `exc` to the extension, unless it brings the response that is to be sent."""
    has_response = isinstance(exc, HTTPException) and exc.response is not None
    return exc if has_response and answers.responder.covers(current_request()) else stock(exc)


def _take_over_error_callback(app: Any, answers: Answers) -> None:
    """Cover APIFlask's authentication, which calls the stock handler without raising."""
    stock = getattr(app, "error_callback", None)
    if stock is None or not is_stock_handler(app, HTTPException, stock):
        return

    def error_callback(exc: Exception) -> Any:
        if (response := answers.response(exc)) is None:
            return stock(exc)
        del response.www_authenticate  # APIFlask then adds the challenge of the view's own scheme
        return response

    app.error_callback = error_callback
