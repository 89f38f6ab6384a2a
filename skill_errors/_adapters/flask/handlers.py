"""Putting the envelope ahead of the error handlers that would otherwise take its errors.

Flask goes on choosing the handler, so one that the application wrote for a class or a status wins.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from flask import Flask, after_this_request, current_app
from werkzeug.exceptions import HTTPException

from skill_errors._core.introspection import closure_of, is_a
from skill_errors._core.log import warn_of_changed_internals

from .translate import FlaskResponder, current_request, is_stock, is_stock_handler, responder_of

Handler = Callable[[Exception], Any]

# These classes take errors before Flask's handlers can.
_RESTX, _RESTFUL = "flask_restx.Api", "flask_restful.Api"

# The attributes that hold the application's own handling of errors.
_ATTRIBUTES = {
    _RESTX: ("handle_error", "error_handlers", "namespaces", "_default_error_handler"),
    _RESTFUL: ("handle_error", "errors"),
}


def take_over_handlers(app: Flask, responder: FlaskResponder) -> None:
    """Let the envelope come before each catch-all, each stock handler, and Flask's own pages."""

    def handle(fallback: Handler, exc: Exception) -> Any:
        if (response := responder.response(exc)) is None:
            return app.ensure_sync(fallback)(exc)
        exc.__traceback__ = None  # an extension's frames hold it in a cycle, with the view's locals
        return response

    # Flask has no public way to read a handler back. It keeps them by blueprint, then by status,
    # then by class, and None stands for any.
    tables = app.error_handler_spec
    general = dict(tables[None][None])
    for by_status in tables.values():
        for cls, handler in by_status[None].items():
            if cls is Exception:
                by_status[None][cls] = partial(handle, handler)
            elif is_stock_handler(app, cls, handler):
                by_status[None][cls] = partial(handle, partial(_call_stock, responder, handler))

    def next_in_line(exc: Exception) -> Any:
        """Do what Flask would have done without the handlers that we add."""
        for cls in type(exc).__mro__:
            if cls in general:
                return app.ensure_sync(general[cls])(exc)
        if isinstance(exc, HTTPException) and not _is_trapped(app, exc):
            return exc
        raise exc

    # We add none for Exception, as Flask reports a crash only if no handler takes it.
    ours: tuple[type[Exception], ...] = (HTTPException, *responder.known_exceptions)
    for cls in ours:
        status = cls.code if issubclass(cls, HTTPException) else None
        tables[None][status].setdefault(cls, partial(handle, next_in_line))

    _take_over_error_callback(app, responder)


def _is_trapped(app: Flask, exc: HTTPException) -> bool:
    """Return whether Flask's settings ask for `exc` to be raised, where no handler takes it."""
    stands_for_a_crash = getattr(exc, "original_exception", None) is not None
    return app.trap_http_exception(exc) and not stands_for_a_crash


def _call_stock(responder: FlaskResponder, stock: Handler, exc: Exception) -> Any:
    """Leave `exc` to the extension, unless it brings the response that is to be sent."""
    has_response = isinstance(exc, HTTPException) and exc.response is not None
    return exc if has_response and responder.covers(current_request()) else stock(exc)


def _take_over_error_callback(app: Any, responder: FlaskResponder) -> None:
    """Cover APIFlask's authentication, which calls the stock handler without raising."""
    stock = getattr(app, "error_callback", None)
    if stock is None or not is_stock_handler(app, HTTPException, stock):
        return

    def error_callback(exc: Exception) -> Any:
        if (response := responder.response(exc)) is None:
            return stock(exc)
        del response.www_authenticate  # APIFlask then adds the challenge of the view's own scheme
        return response

    app.error_callback = error_callback


def take_over_apis(app: Flask) -> None:
    """Make each `Api` of `app` hand its errors back to Flask, unless the user handles them."""
    apis = _apis_in(app.handle_user_exception, set())
    views = [getattr(view, "view_class", None) for view in app.view_functions.values()]
    if not apis and any(hasattr(view, "mediatypes") for view in views):  # an Api sets that
        _warn()
    for api in apis:
        names = _ATTRIBUTES[_RESTX if is_a(api, _RESTX) else _RESTFUL]
        if not all(hasattr(api, name) for name in names):
            _warn()
        elif getattr(api.handle_error, "func", None) is not _handle_error:  # apps may share an Api
            api.handle_error = partial(_handle_error, api, api.handle_error)


def _warn() -> None:
    warn_of_changed_internals("flask-restx or Flask-RESTful", "its errors keep its own format")


def _apis_in(function: object, seen: set[int]) -> list[Any]:
    """Return each `Api` that has wrapped a method of the application.

    Nothing else leads from an application to its `Api`. Flask-CORS and others wrap the same
    method in plain functions, so we look through those too.
    """
    if not callable(function) or id(function) in seen:
        return []
    seen.add(id(function))
    if is_a(owner := getattr(function, "__self__", None), *_ATTRIBUTES):
        return [owner]
    parts = [function.func, *function.args] if isinstance(function, partial) else []
    parts += closure_of(function).values()
    return [api for part in parts for api in _apis_in(part, seen)]


def _handle_error(api: Any, original: Callable[[Exception], Any], exc: Exception) -> Any:
    responder = responder_of(current_app)
    if responder is None or _has_own_handler(api, original, exc):
        return original(exc)
    if getattr(api, "serve_challenge_on_401", False):
        after_this_request(lambda sent: api.unauthorized(sent) if sent.status_code == 401 else sent)
    if responder.covers(current_request()) and not _has_catch_all(api, original):
        raise exc  # both extensions then pass it to Flask
    return responder.response(exc) or original(exc)


def _has_own_handler(api: Any, handle_error: object, exc: Exception) -> bool:
    if isinstance(exc, HTTPException) and not is_stock(handle_error):  # a subclass's method
        return True
    if is_a(api, _RESTFUL):
        return type(exc).__name__ in api.errors
    return any(isinstance(exc, cls) for cls in _handled_classes(api) if cls is not Exception)


def _has_catch_all(api: Any, handle_error: object) -> bool:
    if not is_stock(handle_error):
        return True
    return is_a(api, _RESTX) and bool(
        api._default_error_handler or Exception in _handled_classes(api)
    )


def _handled_classes(api: Any) -> list[type[Exception]]:
    """Return the classes for which the user has given flask-restx a handler."""
    return [
        cls
        for holder in (api, *api.namespaces)
        for cls, handler in holder.error_handlers.items()
        if not is_stock(handler)
    ]
