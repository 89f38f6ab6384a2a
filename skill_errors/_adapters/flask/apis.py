"""The `Api` of flask-restx and of Flask-RESTful, which takes errors before Flask's handlers can."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from flask import Flask, after_this_request, current_app
from werkzeug.exceptions import HTTPException

from skill_errors._core.class_names import is_a
from skill_errors._core.log import warn_of_changed_internals

from .answers import answers_of, current_request
from .extensions import is_stock

_RESTX, _RESTFUL = "flask_restx.Api", "flask_restful.Api"

# The attributes that hold the application's own handling of errors.
_ATTRIBUTES = {
    _RESTX: ("handle_error", "error_handlers", "namespaces", "_default_error_handler"),
    _RESTFUL: ("handle_error", "errors"),
}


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
    """Find each `Api` that has wrapped a method of the application.

    Nothing else leads from an application to its `Api`. Flask-CORS and others wrap the same
    method in plain functions, so we look through those too.
    """
    if not callable(function) or id(function) in seen:
        return []
    seen.add(id(function))
    if is_a(owner := getattr(function, "__self__", None), *_ATTRIBUTES):
        return [owner]
    parts = [function.func, *function.args] if isinstance(function, partial) else []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # the cell is empty
            parts.append(cell.cell_contents)
    return [api for part in parts for api in _apis_in(part, seen)]


def _handle_error(api: Any, original: Callable[[Exception], Any], exc: Exception) -> Any:
    answers = answers_of(current_app)
    if answers is None or _has_own_handler(api, original, exc):
        return original(exc)
    if getattr(api, "serve_challenge_on_401", False):
        after_this_request(lambda sent: api.unauthorized(sent) if sent.status_code == 401 else sent)
    if answers.responder.covers(current_request()) and not _has_catch_all(api, original):
        raise exc  # both extensions then pass it to Flask
    return answers.response(exc) or original(exc)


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
    """List the classes for which the user has given flask-restx a handler."""
    return [
        cls
        for holder in (api, *api.namespaces)
        for cls, handler in holder.error_handlers.items()
        if not is_stock(handler)
    ]
