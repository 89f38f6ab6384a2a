"""The `Api` of flask-restx or Flask-RESTful, which takes errors before Flask's handlers can."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from flask import Flask, after_this_request, current_app
from werkzeug.exceptions import HTTPException

from skill_errors._core.introspection import closure_of, is_a
from skill_errors._core.log import warn_of_changed_internals

from .own_handlers import BROAD_CLASSES, call_own_handler
from .translate import FlaskResponder, current_request, is_frameworks, is_stock, responder_of

_RESTX, _RESTFUL = "flask_restx.Api", "flask_restful.Api"

# The attributes that hold the application's own handling of errors.
_ATTRIBUTES = {
    _RESTX: ("handle_error", "error_handlers", "namespaces", "_default_error_handler"),
    _RESTFUL: ("handle_error", "errors"),
}


def take_over_apis(app: Flask, responder: FlaskResponder) -> None:
    """Make each `Api` of `app` hand its errors back to Flask, unless the user handles them."""
    apis = _apis_in(app.handle_user_exception, set())
    views = [getattr(view, "view_class", None) for view in app.view_functions.values()]
    if not apis and any(hasattr(view, "mediatypes") for view in views):  # an Api sets that
        _warn()
    for api in apis:
        names = _ATTRIBUTES[_RESTX if is_a(api, _RESTX) else _RESTFUL]
        if not all(hasattr(api, name) for name in names):
            _warn()
            continue
        if getattr(api.handle_error, "func", None) is not _handle_error:  # apps may share an Api
            api.handle_error = partial(_handle_error, api, api.handle_error)
        responder.broad_handlers += _broad_handlers(api)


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
    if (responder := responder_of(current_app)) is None:
        return original(exc)
    request = current_request()
    if (handled := _handled_class(api, original, exc)) is None:
        _add_challenge(api)
        if responder.covers(request):
            raise exc  # both extensions then pass it to Flask
        return responder.response(exc) or original(exc)
    precedence = responder.precedence(
        exc, request, handled, is_frameworks=is_frameworks(current_app, handled)
    )
    if any(precedence):
        _add_challenge(api)
    # Unless flask-restx has a handler for the error's class, `original` signals even a 404 as a
    # crash. So it is then called only for a crash.
    is_for_class = is_a(api, _RESTX) and handled is not Exception and is_stock(original)
    if precedence.replace_response and not is_for_class:
        precedence = precedence._replace(envelope_first=True)
    return call_own_handler(responder, handled, original, exc, precedence)


def _add_challenge(api: Any) -> None:
    if getattr(api, "serve_challenge_on_401", False):
        after_this_request(lambda sent: api.unauthorized(sent) if sent.status_code == 401 else sent)


def _handled_class(api: Any, handle_error: object, exc: Exception) -> type[Exception] | None:
    """Return the nearest class of `exc` that the user has made the `Api` handle, if any."""
    handled: set[type] = set()
    if not is_stock(handle_error):  # a subclass's method
        handled |= {HTTPException, Exception}
    if is_a(api, _RESTX):
        handled |= {cls for cls, _ in _restx_handlers(api)}
    elif type(exc).__name__ in api.errors:
        handled.add(type(exc))
    return next((cls for cls in type(exc).__mro__ if cls in handled), None)


def _broad_handlers(api: Any) -> Iterator[object]:
    if not is_stock(type(api).handle_error):
        yield type(api).handle_error
    if is_a(api, _RESTX):
        yield from (handler for cls, handler in _restx_handlers(api) if cls in BROAD_CLASSES)


def _restx_handlers(api: Any) -> Iterator[tuple[type[Exception], object]]:
    """Yield each handler that the user has given flask-restx, after its class."""
    if api._default_error_handler:
        yield Exception, api._default_error_handler
    for holder in (api, *api.namespaces):
        yield from (item for item in holder.error_handlers.items() if not is_stock(item[1]))
